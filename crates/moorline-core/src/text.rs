//! Untrusted text, made safe to show.

use std::borrow::Cow;
use std::fmt::Write;

pub use moorline_text::{escape, excerpt, is_invisible, nearest, quote};

/// The same JSON text with the invisible characters of its strings as `\u` escapes.
pub fn visible_json(json: &str) -> Cow<'_, str> {
    let hidden = |c: char| c >= '\u{7f}' && is_invisible(c);
    if json.is_ascii() && !json.contains('\u{7f}') || !json.contains(hidden) {
        return Cow::Borrowed(json);
    }
    let mut out = String::with_capacity(json.len() + 16);
    for c in json.chars() {
        if hidden(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(out, "\\u{unit:04x}");
            }
        } else {
            out.push(c);
        }
    }
    Cow::Owned(out)
}

/// Whether `text` has what may be a key: a UUID, or a run of at least `length` letters and digits
/// that no word would be.
pub fn looks_random(text: &str, length: usize) -> bool {
    let mixed = |run: &str| {
        let capitals = run.chars().filter(char::is_ascii_uppercase).count();
        let has_digit = run.contains(|c: char| c.is_ascii_digit());
        run.len() >= length && (has_digit || (run.len() / 3..run.len()).contains(&capitals))
    };
    let runs: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    let uuid = |five: &[&str; 5]| {
        five.map(str::len) == [8, 4, 4, 4, 12]
            && five.concat().bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    runs.iter().copied().any(mixed) || runs.array_windows().any(uuid)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn visible_json_is_the_same_value() {
        let json = serde_json::to_string("a\u{e0041}\u{9b}é").unwrap();
        assert_eq!(visible_json(&json), r#""a\udb40\udc41\u009bé""#);
    }
}
