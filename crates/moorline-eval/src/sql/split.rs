//! Splits SQL into statements and tokens, as each database does.

use crate::budget::Spent;

/// The most tokens in one text. Strings and comments may be of any length.
const MAX_TOKENS: usize = 100_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Token<'a> {
    /// A keyword, a name or a number.
    Word(&'a str),
    /// A string or a quoted name. It holds a stand-in, since what was quoted does not matter.
    Quoted(&'static str),
    Symbol(char),
    /// White space or a comment.
    Space,
    /// A comment that MySQL runs as code, if its version is recent enough.
    Executable,
    /// The database would refuse the statement that has this, such as a string without an end.
    Invalid,
}

const STRING: Token<'static> = Token::Quoted("'0'");

pub(super) type Statement<'a> = Vec<Token<'a>>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Database {
    Sqlite,
    Postgres,
    Mysql,
}

/// The rules of one database, under one setting.
#[derive(Clone, Copy)]
pub(super) struct Lexer {
    database: Database,
    /// The quotes inside which a backslash escapes the next character.
    escapes_in: &'static str,
}

pub(super) const LEXERS: [Lexer; 6] = [
    Lexer { database: Database::Sqlite, escapes_in: "" },
    Lexer { database: Database::Postgres, escapes_in: "" },
    // With `standard_conforming_strings` off.
    Lexer { database: Database::Postgres, escapes_in: "'" },
    Lexer { database: Database::Mysql, escapes_in: "'\"" },
    // With `ANSI_QUOTES`.
    Lexer { database: Database::Mysql, escapes_in: "'" },
    // With `NO_BACKSLASH_ESCAPES`.
    Lexer { database: Database::Mysql, escapes_in: "" },
];

/// A token, and the text after it.
type Step<'a> = (Token<'a>, &'a str);

impl Lexer {
    /// The statements that the database might run. One that it would refuse at sight is left out.
    pub fn statements(self, text: &str) -> Result<Vec<Statement<'_>>, Spent> {
        let tokens = self.tokens(text)?;
        let statements = tokens.split(|token| *token == Token::Symbol(';'));
        Ok(statements.filter(|tokens| self.might_run(tokens)).map(<[_]>::to_vec).collect())
    }

    fn might_run(self, tokens: &[Token<'_>]) -> bool {
        if tokens.contains(&Token::Executable) {
            return true;
        }
        let first = tokens.iter().find(|token| **token != Token::Space);
        let count = |symbol| tokens.iter().filter(|token| **token == Token::Symbol(symbol)).count();
        // What is left of a nested comment, where comments do not nest.
        let ends_comment = self.database != Database::Postgres
            && tokens.windows(2).any(|pair| pair == [Token::Symbol('*'), Token::Symbol('/')]);
        matches!(first, Some(Token::Word(_) | Token::Symbol('(')))
            && !tokens.contains(&Token::Invalid)
            && count('[') == count(']')
            && !ends_comment
    }

    fn tokens(self, mut text: &str) -> Result<Vec<Token<'_>>, Spent> {
        let mut tokens = Vec::new();
        // PostgreSQL joins `E'a'` with a string on the next line, and keeps the escapes on.
        let mut in_escape_string = false;
        while let Some(first) = text.chars().next() {
            let rest = text.get(first.len_utf8()..).unwrap_or_default();
            let (token, after) = match first {
                '\'' if in_escape_string => quoted(rest, '\'', true, STRING),
                _ => self.comment(text).unwrap_or_else(|| self.token(first, rest, text)),
            };
            in_escape_string = match token {
                Token::Word("e" | "E") => {
                    self.database == Database::Postgres && after.starts_with('\'')
                }
                Token::Space | STRING => in_escape_string,
                _ => false,
            };
            if token != Token::Space || tokens.last() != Some(&Token::Space) {
                tokens.push(token);
            }
            if tokens.len() > MAX_TOKENS {
                return Err(Spent);
            }
            text = after;
        }
        Ok(tokens)
    }

    /// The comment at the start of `text`, if there is one.
    fn comment(self, text: &str) -> Option<Step<'_>> {
        let is_mysql = self.database == Database::Mysql;
        if let Some(rest) = text.strip_prefix("/*") {
            let runs = is_mysql && (rest.starts_with('!') || rest.starts_with("M!"));
            let token = if runs { Token::Executable } else { Token::Space };
            return Some(match self.database {
                Database::Postgres => nested_comment(rest),
                _ => (token, rest.split_once("*/").map_or("", |(_, after)| after)),
            });
        }
        let rest = match text.strip_prefix("--") {
            // To MySQL, `1--1` is a subtraction.
            Some(rest) if is_mysql && rest.starts_with(|c: char| c > ' ' && c != '\x7f') => None,
            Some(rest) => Some(rest),
            None => text.strip_prefix('#').filter(|_| is_mysql),
        }?;
        let is_end = |c| c == '\n' || (c == '\r' && self.database == Database::Postgres);
        Some((Token::Space, rest.split_once(is_end).map_or("", |(_, after)| after)))
    }

    /// `text` is `first` and then `rest`.
    fn token<'a>(self, first: char, rest: &'a str, text: &'a str) -> Step<'a> {
        let escapes = self.escapes_in.contains(first);
        match (first, self.database) {
            (' ' | '\t'..='\r', _) | ('\u{feff}', Database::Sqlite) => (Token::Space, rest),
            ('\'', _) => quoted(rest, first, escapes, STRING),
            ('"', _) => quoted(rest, first, escapes, Token::Quoted("\"q\"")),
            ('`', Database::Postgres) | ('[', Database::Mysql) => (Token::Invalid, rest),
            ('`', _) => quoted(rest, first, false, Token::Quoted("`q`")),
            ('[', Database::Sqlite) => quoted(rest, ']', false, Token::Quoted("[q]")),
            ('$', Database::Postgres) if let Some(step) = dollar_quoted(text) => step,
            ('$' | '@' | ':' | '#', Database::Sqlite) if let Some(step) = tcl_variable(rest) => {
                step
            }
            // An old spelling of NULL, which a keyword may follow without a space.
            ('\\', Database::Mysql) if let Some(after) = rest.strip_prefix('N') => (STRING, after),
            _ if is_in_word(first) => {
                let (word, after) =
                    text.split_at(text.find(|c| !is_in_word(c)).unwrap_or(text.len()));
                (Token::Word(word), after)
            }
            _ => (Token::Symbol(first), rest),
        }
    }
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '$') || !c.is_ascii()
}

/// `rest` follows the opening quote. A doubled quote reads as two tokens side by side, which ends
/// at the same place.
fn quoted<'a>(rest: &'a str, end: char, escapes: bool, token: Token<'a>) -> Step<'a> {
    let mut chars = rest.chars();
    while let Some(c) = chars.next() {
        if c == end {
            return (token, chars.as_str());
        }
        if c == '\\' && escapes {
            chars.next();
        }
    }
    (Token::Invalid, "")
}

/// `rest` follows the first `/*`.
fn nested_comment(mut rest: &str) -> Step<'_> {
    let mut depth = 1_usize;
    while depth > 0 {
        if let Some(after) = rest.strip_prefix("*/") {
            (depth, rest) = (depth - 1, after);
        } else if let Some(after) = rest.strip_prefix("/*") {
            (depth, rest) = (depth + 1, after);
        } else {
            let mut chars = rest.chars();
            if chars.next().is_none() {
                return (Token::Invalid, "");
            }
            rest = chars.as_str();
        }
    }
    (Token::Space, rest)
}

/// PostgreSQL's `$tag$text$tag$`, if `text` starts with one.
fn dollar_quoted(text: &str) -> Option<Step<'_>> {
    let after_dollar = text.strip_prefix('$')?;
    let tag_length = after_dollar.find(|c| c == '$' || !is_in_word(c))?;
    let (delimiter, rest) = text.split_at_checked(tag_length + 2)?;
    if !delimiter.ends_with('$') || after_dollar.starts_with(|c: char| c.is_ascii_digit()) {
        return None;
    }
    Some(rest.split_once(delimiter).map_or((Token::Invalid, ""), |(_, after)| (STRING, after)))
}

/// To SQLite, `$name(';)` is one parameter, whatever is in the brackets. `rest` follows the `$`.
fn tcl_variable(rest: &str) -> Option<Step<'_>> {
    if !rest.starts_with(is_in_word) {
        return None;
    }
    let index = rest.trim_start_matches(is_in_word).trim_start_matches("::").strip_prefix('(')?;
    let end = index.find([')', ' ', '\t', '\n', '\x0b', '\x0c', '\r']).unwrap_or(index.len());
    let after = index.get(end..)?;
    Some(after.strip_prefix(')').map_or((Token::Invalid, after), |after| (STRING, after)))
}
