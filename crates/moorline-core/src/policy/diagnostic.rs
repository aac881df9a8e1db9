//! Policy mistakes, underlined in their line.

use std::path::Path;

use serde_saphyr::Location;

use super::quoting::mask_secrets;
use crate::{Error, text};

const MAX_SHOWN: usize = 20;
/// How many characters of a long line are shown on each side of the mistake.
const MARGIN: usize = 100;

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
        let source = &mask_secrets(&source.replace("\r\n", "\n").replace('\r', "\n"));
        self.0.sort_by_key(|mistake| (mistake.line, mistake.column));
        self.0.dedup_by_key(|mistake| (mistake.line, mistake.column, mistake.message.clone()));
        let mut parts: Vec<_> =
            self.0.iter().take(MAX_SHOWN).map(|mistake| mistake.render(path, source)).collect();
        if self.0.len() > MAX_SHOWN {
            parts.push(format!("and {} more mistakes", self.0.len() - MAX_SHOWN));
        }
        Error::PolicyValidation(parts.join("\n\n"))
    }
}

impl Mistake {
    fn render(&self, path: &Path, source: &str) -> String {
        let Self { line, column, width, message, fix } = self;
        let skipped = column.saturating_sub(MARGIN + 1);
        let shown: String = source
            .lines()
            .nth(line - 1)
            .unwrap_or_default()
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

/// The fix for a word that is none of `choices`.
pub fn choose<'a>(word: &str, choices: impl Iterator<Item = &'a str> + Clone) -> String {
    match text::nearest(word, choices.clone()) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("write one of: {}", choices.collect::<Vec<_>>().join(", ")),
    }
}
