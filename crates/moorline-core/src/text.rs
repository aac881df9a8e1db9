//! Untrusted text, made safe to show.

use std::borrow::Cow;
use std::fmt::Write;

/// Whether a terminal or an editor would act on `c`, or show nothing for it.
pub fn is_invisible(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
            | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..='\u{e0fff}')
}

/// `text` on one line, with every invisible character spelled out, as in `\u{202e}`.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if is_invisible(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    Cow::Owned(out)
}

/// The first `most` characters of `text`, escaped, with an ellipsis if it was cut.
pub fn excerpt(text: &str, most: usize) -> String {
    match text.char_indices().nth(most).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{}…", escape(start)),
        None => escape(text).into_owned(),
    }
}

/// A name for use in a sentence: escaped, of bounded length, in backticks.
pub fn quote(text: &str) -> String {
    format!("`{}`", excerpt(text, 160))
}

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

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.chars().take(200).flat_map(char::to_lowercase).collect();
    candidates
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, &candidate.to_lowercase()), candidate))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_what_a_terminal_would_obey() {
        assert_eq!(escape("a\u{1b}[2Jb\n\u{202e}é😀"), "a\\u{1b}[2Jb\\n\\u{202e}é😀");
        assert_eq!(excerpt("ééé", 2), "éé…");
    }

    #[test]
    fn visible_json_is_the_same_value() {
        let json = serde_json::to_string("a\u{e0041}\u{9b}é").unwrap();
        assert_eq!(visible_json(&json), r#""a\udb40\udc41\u009bé""#);
    }
}
