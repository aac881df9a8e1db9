//! Reduces text to the words that the vocabulary is made of.

use unicode_normalization::char::is_combining_mark;

use crate::spelling::plain;

/// `text` in plain letters, without accents, emoji or invisible characters.
pub fn normalize(text: &str) -> String {
    let mut normal = String::with_capacity(text.len());
    for c in text.chars() {
        match plain(c) {
            c if c.is_ascii() => normal.push(c),
            '、' => normal.push(','),
            '«' | '»' | '「' | '」' | '„' => normal.push('"'),
            '\u{2010}'..='\u{2015}' | '。' | '→' => normal.push(' '),
            c if c.is_whitespace() => normal.push(' '),
            c if c.is_alphanumeric() && !is_combining_mark(c) => normal.push(c),
            _ => {}
        }
    }
    normal
}

/// The words of a normalized term, in lower case: `getUser_id` has "get", "user" and "id".
pub fn words(term: &str) -> Vec<String> {
    let mut words = vec![String::new()];
    let mut previous = ' ';
    for c in term.chars().filter(|c| *c != '\'') {
        let starts_word = !previous.is_alphanumeric()
            || (previous.is_ascii_lowercase() && c.is_ascii_uppercase())
            || is_ideograph(previous) != is_ideograph(c);
        if c.is_alphanumeric() {
            match words.last_mut() {
                Some(word) if word.is_empty() || !starts_word => word.push(c.to_ascii_lowercase()),
                _ => words.push(c.to_ascii_lowercase().to_string()),
            }
        }
        previous = c;
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Whether `c` is Chinese or Japanese.
pub fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}')
}
