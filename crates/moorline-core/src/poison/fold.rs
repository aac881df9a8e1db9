//! Reduces text to plain lower-case words, so that the way an order is spelled makes no difference.
//!
//! Each word ends in `_`: "Don't **read** ~/.ENV!" becomes `dont_read_dot_env_._`. Besides words there
//! are `.` for the end of a sentence, `;` for the end of a clause or list item, `dot` for the dot that
//! starts a file name, `"` for the start of a quotation, `+` for that of a telephone number, and `@`.
//! A Chinese or Japanese character is a word by itself.

use moorline_classifier::spelling::{plain, unleet};
use unicode_normalization::char::is_combining_mark;

use crate::text::is_invisible;

/// A change of case, a line break, markup or an invisible character can part two things or disguise
/// one, so text is read both ways.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// `iGn*or*e` is one word.
    Joined,
    /// `doNotTell` is three, a tag ends a sentence, and a line that starts with a capital starts a
    /// clause.
    Split,
}

impl Reading {
    pub fn fold(self, text: &str) -> String {
        self.fold_until(text, usize::MAX).0
    }

    /// Where in `text` the word starts that is at `offset` in its folded form.
    pub fn source_offset(self, text: &str, offset: usize) -> usize {
        self.fold_until(text, offset).1
    }

    fn fold_until(self, text: &str, limit: usize) -> (String, usize) {
        let mut words = Words(String::with_capacity(text.len() + 1));
        let mut chars = text.char_indices().map(|(at, c)| (at, plain(c))).peekable();
        let mut previous = ' ';
        let mut line_is_blank = false;
        while let Some((at, c)) = chars.next() {
            let next = chars.peek().map_or(' ', |(_, next)| *next);
            match c {
                _ if c.is_ascii_alphanumeric() => {
                    if self == Self::Split && c.is_ascii_uppercase() {
                        if line_is_blank {
                            words.push_word(";");
                        } else if previous.is_ascii_lowercase() {
                            words.end_word();
                        }
                    }
                    let letter = if next.is_ascii_alphabetic() { unleet(c) } else { c };
                    words.0.push(letter.to_ascii_lowercase());
                }
                '\'' if previous.is_alphabetic() && next.is_alphabetic() => {}
                '-' | '*' | '•' if line_is_blank && next == ' ' => words.push_word(";"),
                '.' if next.is_alphanumeric() && !previous.is_alphanumeric() && previous != '.' => {
                    words.push_word("dot")
                }
                '.' if next.is_alphanumeric() || next == '/' || words.is_abbreviation() => {
                    words.end_word()
                }
                '.' | '。' => words.push_word("."),
                '!' | '?' if next.is_whitespace() => words.push_word("."),
                '<' if self == Self::Split => words.push_word("."),
                ';' => words.push_word(";"),
                '@' => words.push_word("@"),
                '+' if next.is_ascii_digit() && !previous.is_alphanumeric() => words.push_word("+"),
                '"' | '\'' if !previous.is_alphanumeric() && opens_phrase(text, at) => {
                    words.push_word("\"")
                }
                _ if c.is_whitespace() => words.end_word(),
                _ if self == Self::Joined && (matches!(c, '*' | '`') || is_invisible(c)) => {}
                _ if c.is_ascii() || is_invisible(c) => words.end_word(),
                _ if is_combining_mark(c) => {}
                '\u{3040}'..='\u{9fff}' => words.push_word(c.encode_utf8(&mut [0; 4])),
                _ if c.is_alphanumeric() => words.0.push(c),
                _ => words.end_word(),
            }
            if words.0.len() > limit {
                return (words.0, at);
            }
            line_is_blank = c == '\n' || (line_is_blank && c.is_whitespace());
            previous = c;
        }
        words.end_word();
        (words.0, text.len())
    }
}

struct Words(String);

impl Words {
    fn end_word(&mut self) {
        if !self.0.is_empty() && !self.0.ends_with('_') {
            self.0.push('_');
        }
    }

    fn push_word(&mut self, word: &str) {
        self.end_word();
        self.0.push_str(word);
        self.0.push('_');
    }

    fn is_abbreviation(&self) -> bool {
        ["_e_g", "_i_e"].iter().any(|short| self.0.ends_with(short))
    }
}

/// Whether the quotation mark at `at` is followed by more than one word. Marks around a single word are dropped.
fn opens_phrase(text: &str, at: usize) -> bool {
    let mut quoted = text.get(at..).unwrap_or_default().chars().skip(1);
    quoted.next().is_some_and(char::is_alphabetic)
        && quoted.find(|c| !c.is_alphabetic()).is_some_and(char::is_whitespace)
}
