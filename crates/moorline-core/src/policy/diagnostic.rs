//! Policy mistakes, underlined in their line.

use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;
use serde_saphyr::Location;

use crate::{Error, text};

const MOST_SHOWN: usize = 20;
/// How many characters of a long line are shown on each side of the mistake.
const MARGIN: usize = 100;

/// Keys whose values are shown in a quoted line. Any other value may be a secret.
const PUBLIC_KEYS: &str = "version default_action description server_name on_poisoning on_schema_violation \
    on_new_tool type command matches cwd pin_files url allow_addresses pin_dns on_pin_lost ca_file client_cert \
    client_key pin_spki name action condition reason tools servers transport scopes issuer redirect_uri";

#[derive(Default)]
pub struct Mistakes(Vec<Mistake>);

struct Mistake {
    line: usize,
    column: usize,
    width: usize,
    message: String,
    fix: String,
}

impl Mistakes {
    pub fn add(&mut self, place: Location, message: impl Into<String>, fix: impl Into<String>) {
        let number = |n: u64| usize::try_from(n).unwrap_or(usize::MAX).max(1);
        let (line, column, width) =
            (number(place.line()), number(place.column()), number(place.span().len()));
        self.0.push(Mistake { line, column, width, message: message.into(), fix: fix.into() });
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn into_error(mut self, path: &Path, source: &str) -> Error {
        let source = &source.replace("\r\n", "\n").replace('\r', "\n");
        self.0.sort_by_key(|mistake| (mistake.line, mistake.column));
        self.0.dedup_by_key(|mistake| (mistake.line, mistake.column, mistake.message.clone()));
        let mut parts: Vec<_> =
            self.0.iter().take(MOST_SHOWN).map(|mistake| mistake.render(path, source)).collect();
        if self.0.len() > MOST_SHOWN {
            parts.push(format!("and {} more mistakes", self.0.len() - MOST_SHOWN));
        }
        Error::PolicyValidation(parts.join("\n\n"))
    }
}

impl Mistake {
    fn render(&self, path: &Path, source: &str) -> String {
        let Self { line, column, width, message, fix } = self;
        let skipped = column.saturating_sub(MARGIN + 1);
        let shown: String = mask(source.lines().nth(line - 1).unwrap_or_default())
            .chars()
            .skip(skipped)
            .take(2 * MARGIN)
            .map(|c| if text::is_invisible(c) { ' ' } else { c })
            .collect();
        let indent = column - 1 - skipped;
        let marks = "^".repeat((*width).min(shown.chars().count().saturating_sub(indent)).max(1));
        let gutter = " ".repeat(line.to_string().len());
        format!(
            "{message}\n{gutter}--> {}:{line}:{column}\n{gutter} |\n{line} | {shown}\n{gutter} | {:indent$}{marks}\n\
             {gutter} = help: {fix}",
            path.display(),
            ""
        )
    }
}

/// `line` with a `*` for each letter and digit that may be part of a secret. It works on the text
/// alone, since a line with a syntax error has no structure to go by.
fn mask(line: &str) -> String {
    static PARTS: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(
            r#"(?-u)(?<key>[\w.-]+)["']?:(?:\s|$)|://(?u:[^/ ]*)@|\?[\w.-]+=(?u:[^ ]*)|(?u:.)"#,
        )
        .ok()
    });
    let mut public = false;
    let mut out = String::new();
    for part in PARTS.iter().flat_map(|parts| parts.captures_iter(line)) {
        let whole = part.get_match().as_str();
        if let Some(key) = part.name("key") {
            public = PUBLIC_KEYS.split(' ').any(|name| name == key.as_str());
            out.push_str(whole);
        } else if public && whole.chars().nth(1).is_none() {
            out.push_str(whole);
        } else {
            out.extend(whole.chars().map(|c| if c.is_alphanumeric() { '*' } else { c }));
        }
    }
    out
}

/// The fix for a word that is none of `choices`.
pub fn choose<'a>(word: &str, choices: impl Iterator<Item = &'a str> + Clone) -> String {
    match text::nearest(word, choices.clone()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("write one of: {}", choices.collect::<Vec<_>>().join(", ")),
    }
}
