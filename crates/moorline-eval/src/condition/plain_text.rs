//! Finds where a condition tests a path, a URL or SQL as plain text, which another spelling gets past.
//!
//! What an argument holds is guessed from its name and from the text that it is compared with.

use cel::Value;

use super::node::{Loop, Node};

/// An argument that is tested as plain text, though a function understands it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PlainTextTest {
    /// The argument's own name, such as `path`.
    pub argument: String,
    /// What it seems to hold.
    pub content: Content,
}

/// Text that has many spellings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Content {
    /// For `inside`.
    Path,
    /// For `url`.
    Url,
    /// For `readOnlySql`.
    Sql,
}

const PATH_NAMES: &str = "path paths filepath dir dirs directory directories folder folders cwd";
const MAYBE_PATH_NAMES: &str = "file files filename source src destination dest target root";
const URL_NAMES: &str = "url urls uri uris href";
const MAYBE_SQL_NAMES: &str = "query queries q statement statements stmt";
const SQL_VERBS: &str = "select insert update delete drop alter create truncate";

/// `grants` says whether a call gains by making the condition true.
pub(super) fn find(root: &Node, grants: bool) -> Vec<PlainTextTest> {
    let mut search = Search { variables: vec![None], tests: Vec::new(), understood: Vec::new() };
    search.visit(root, grants);
    // `inside(args.path, 'docs') && !args.path.contains('.env')` only narrows a sound test.
    search.tests.retain(|test| !search.understood.contains(&test.argument.as_str()));
    search.tests
}

struct Search<'a> {
    /// For `args` and each loop's variables, the argument that it is an item of.
    variables: Vec<Option<&'a str>>,
    tests: Vec<PlainTextTest>,
    /// The arguments that the condition gives to one of the three functions.
    understood: Vec<&'a str>,
}

/// How an argument is compared with a constant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Comparison {
    Start,
    End,
    Part,
    Pattern,
    Whole,
}

impl<'a> Search<'a> {
    fn visit(&mut self, node: &'a Node, grants: bool) {
        match node {
            Node::Constant(_) | Node::Variable(_) | Node::Tool(_) => {}
            Node::List(items) => self.visit_all(items, grants),
            Node::Map(entries) => self.visit_all(entries.as_flattened(), grants),
            Node::Index(operands) | Node::Has(operands) | Node::Logic(_, operands) => {
                self.visit_all(&**operands, grants);
            }
            Node::Choice(parts) => self.visit_all(&**parts, grants),
            Node::Loop(range, kind) => self.visit_loop(range, kind, grants),
            Node::Matches { text, pattern, .. } => {
                self.note(text, Comparison::Pattern, pattern);
                self.visit(text, grants);
            }
            Node::Call(function, operands) => {
                self.note_call(function.name(), operands, grants);
                self.visit_all(operands, grants != (function.name() == "!"));
            }
        }
    }

    fn visit_all(&mut self, nodes: &'a [Node], grants: bool) {
        nodes.iter().for_each(|node| self.visit(node, grants));
    }

    fn visit_loop(&mut self, range: &'a Node, kind: &'a Loop, grants: bool) {
        self.visit(range, grants);
        let outer = self.variables.len();
        let item = self.argument(range);
        if let Loop::Reduce { start, .. } = kind {
            self.visit(start, grants);
            self.variables.push(None);
        }
        self.variables.push(item);
        match kind {
            Loop::Logic(_, body) | Loop::ExistsOne(body) | Loop::Reduce { step: body, .. } => {
                self.visit(body, grants);
            }
            Loop::Collect { keep, item } => {
                self.visit_all(keep.as_slice(), grants);
                self.visit(item, grants);
            }
        }
        self.variables.truncate(outer);
    }

    fn note_call(&mut self, function: &str, operands: &'a [Node], grants: bool) {
        let comparison = match function {
            "inside" | "url" | "readOnlySql" => {
                let argument = operands.first().and_then(|it| self.argument(it));
                self.understood.extend(argument);
                return;
            }
            "startsWith" => Comparison::Start,
            "endsWith" => Comparison::End,
            "contains" | "indexOf" => Comparison::Part,
            // A list of what is allowed is sound. A list of what is not lets other spellings pass.
            "==" | "in" if !grants => Comparison::Whole,
            "!=" if grants => Comparison::Whole,
            _ => return,
        };
        match operands {
            [subject, Node::Constant(Value::List(items))] => {
                for item in items.iter() {
                    if let Value::String(text) = item {
                        self.note(subject, comparison, text);
                    }
                }
            }
            [subject, Node::Constant(Value::String(text))] => self.note(subject, comparison, text),
            // As in `['/a/', '/b/'].exists(p, args.path.startsWith(p))`, where only the name tells.
            [subject, _] if comparison != Comparison::Whole => self.note(subject, comparison, ""),
            _ => {}
        }
    }

    fn note(&mut self, subject: &'a Node, comparison: Comparison, text: &str) {
        if let Some(argument) = self.argument(subject)
            && let Some(content) = guess(argument, comparison, text)
            && !self.tests.iter().any(|test| test.argument == argument)
        {
            self.tests.push(PlainTextTest { argument: argument.to_owned(), content });
        }
    }

    /// The name of the argument that `node` is, or is an item or a piece of.
    fn argument(&self, node: &'a Node) -> Option<&'a str> {
        match node {
            Node::Variable(index) => *self.variables.get(*index)?,
            Node::Index(operands) => match &**operands {
                [container, _] if container.is_call_of("url") => None,
                [_, Node::Constant(Value::String(name))] => Some(name),
                [container, _] => self.argument(container),
            },
            Node::Call(function, operands) => match function.name() {
                "lowerAscii" | "upperAscii" | "trim" | "string" | "replace" | "split" => {
                    self.argument(operands.first()?)
                }
                _ => None,
            },
            _ => None,
        }
    }
}

fn guess(argument: &str, comparison: Comparison, text: &str) -> Option<Content> {
    let name = words_of_name(argument);
    let is_named = |names: &str| name.last().is_some_and(|last| is_in(last, names));
    let start = text.trim_start_matches("(?i)").trim_start_matches('^');
    let is_anchored = matches!(comparison, Comparison::Start | Comparison::Whole)
        || (comparison == Comparison::Pattern && text.contains('^'));
    // No function tests an extension, and `$.a` is a path into JSON.
    let is_extension = matches!(comparison, Comparison::End | Comparison::Pattern)
        && !is_anchored
        && !text.contains('/')
        && !text.contains(r"\.\.");
    let is_whole_word = comparison == Comparison::Whole && !text.contains(['/', ' ']);

    if is_whole_word {
        None
    } else if name.iter().any(|word| word == "sql") || is_sql(text, is_named(MAYBE_SQL_NAMES)) {
        Some(Content::Sql)
    } else if is_anchored && start.starts_with("file:") {
        Some(Content::Path)
    } else if is_anchored && start.starts_with("http") && start.contains("://") {
        Some(Content::Url)
    } else if is_named(URL_NAMES) {
        Some(Content::Url).filter(|_| !is_extension || is_domain(text))
    } else if is_named(PATH_NAMES) {
        Some(Content::Path).filter(|_| !is_extension && !name.iter().any(|word| word == "json"))
    } else if is_named(MAYBE_PATH_NAMES) {
        Some(Content::Path).filter(|_| text.contains('/') || text.contains(".."))
    } else {
        // One slash may be a chat command, such as `/help`.
        let is_folder =
            start.starts_with("~/") || start.starts_with('/') && start.matches('/').count() > 1;
        Some(Content::Path).filter(|_| is_anchored && is_folder)
    }
}

/// Under a name that does not suggest SQL, only an upper-case statement counts: `update` is also
/// the name of an action, and `DELETE` of an HTTP method.
fn is_sql(text: &str, is_named_so: bool) -> bool {
    let text = text.replace(r"\b", " ").replace(r"\s", " ");
    let mut words = text.split(|c: char| !c.is_ascii_alphabetic());
    if is_named_so {
        return words.any(|word| is_in(&word.to_ascii_lowercase(), SQL_VERBS));
    }
    ["SELECT", "DROP TABLE", "DELETE FROM", "INSERT INTO"].iter().any(|it| text.contains(it))
}

/// Whether the end of a URL is compared with a host's name, and not with a file's extension.
fn is_domain(text: &str) -> bool {
    text.trim_start_matches(['\\', '.']).contains('.')
}

/// `repo_path` and `repoPath` have the words `repo` and `path`.
fn words_of_name(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut previous = ' ';
    for c in name.chars() {
        if c.is_ascii_uppercase() && previous.is_ascii_lowercase() {
            spaced.push(' ');
        }
        spaced.push(c.to_ascii_lowercase());
        previous = c;
    }
    spaced
        .split(|c: char| !c.is_ascii_alphabetic())
        .filter(|it| !it.is_empty())
        .map(str::to_owned)
        .collect()
}

fn is_in(word: &str, list: &str) -> bool {
    list.split(' ').any(|it| it == word)
}
