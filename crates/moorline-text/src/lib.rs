//! Makes untrusted text safe to show, compares names, and reads the tokens of JSON.
//!
//! This crate serves `moorline-core` and `moorline-eval`, and its items may change in any release.

pub mod json;
pub mod json_cursor;

use std::borrow::Cow;

/// Whether a terminal or an editor would act on `c`, or show nothing for it.
pub fn is_invisible(c: char) -> bool {
    if c.is_ascii() {
        return c.is_ascii_control();
    }
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}'
            | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}' | '\u{1d173}'..='\u{1d17a}'
            | '\u{e0000}'..='\u{e0fff}')
}

/// Whether `text` has only the characters from the space to the tilde.
fn is_printable_ascii(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

/// `text` on one line, with every invisible character spelled out, as in `\u{202e}`.
pub fn escape(text: &str) -> Cow<'_, str> {
    if is_printable_ascii(text) || !text.contains(is_invisible) {
        return Cow::Borrowed(text);
    }
    let mut out = String::with_capacity(text.len() + 16);
    for c in text.chars() {
        if is_invisible(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    Cow::Owned(out)
}

/// The first `max` characters of `text`, escaped, with an ellipsis if it was cut.
pub fn excerpt(text: &str, max: usize) -> String {
    if text.len() <= max {
        return escape(text).into_owned();
    }
    match text.char_indices().nth(max).and_then(|(end, _)| text.get(..end)) {
        Some(start) => format!("{}…", escape(start)),
        None => escape(text).into_owned(),
    }
}

/// A name for use in a sentence: escaped, of bounded length, in backticks.
#[cold]
pub fn quote(text: &str) -> String {
    format!("`{}`", excerpt(text, 160))
}

/// `text` without differences of case, Unicode's included: `ſ` is `s`, and the Kelvin sign is `k`.
pub fn fold_case(text: &str) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        return Cow::Borrowed(text);
    }
    Cow::Owned(if text.is_ascii() { text.to_ascii_lowercase() } else { fold_unicode(text) })
}

#[cold]
fn fold_unicode(text: &str) -> String {
    let text = text.replace('İ', "i");
    text.chars().flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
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
}
