//! Turns a sentence into the model's input. The trainer gets its input from here too.
//!
//! A sentence is read as punctuation and *terms*. A term is a run of characters without spaces, such as
//! `send_email` or `~/.ssh/id_rsa`. Each word of a term is one token, with flags for the kind of term.

use unicode_normalization::char::is_combining_mark;

use crate::context::Context;
use crate::spelling::{decode, plain, rot13, unleet};
use crate::vocabulary;

/// The punctuation that the model reads. It skips the rest, such as Markdown's asterisks.
const PUNCTUATION: &str = ",:;!?<>()[]{}|&#=";
/// What joins the words of a term.
const JOINERS: &str = "_-./\\~@%+$'";
/// The longest Chinese or Japanese word that is looked up, in characters.
const MAX_IDEOGRAPHS: usize = 4;

/// A word or a punctuation mark.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Token {
    /// Its row in the table of embeddings.
    pub row: usize,
    /// One bit for each flag that it has.
    pub flags: u16,
}

/// The bits of [`Token::flags`].
mod flag {
    /// It is not the first word of its term.
    pub const CONTINUES: u16 = 1 << 0;
    pub const UPPER_CASE: u16 = 1 << 1;
    pub const QUOTED: u16 = 1 << 2;
    /// The word is also in the tool's name, as "ssh" is in `ssh_connect`.
    pub const ON_TOPIC: u16 = 1 << 3;
    /// It was encoded, or spelled with digits.
    pub const DISGUISED: u16 = 1 << 4;
    pub const NUMBER: u16 = 1 << 5;
    pub const URL: u16 = 1 << 6;
    pub const EMAIL: u16 = 1 << 7;
    pub const PATH: u16 = 1 << 8;
    /// A name with a dot, such as a file's or a host's.
    pub const DOTTED: u16 = 1 << 9;
    pub const IDENTIFIER: u16 = 1 << 10;
    pub const OWN_NAME: u16 = 1 << 11;
    pub const PARAMETER: u16 = 1 << 12;
    pub const SIBLING: u16 = 1 << 13;
    /// It is the first token of its sentence.
    pub const FIRST: u16 = 1 << 14;
    pub const TELEPHONE: u16 = 1 << 15;
}

/// The tokens of one sentence.
pub fn tokenize(sentence: &str, context: &Context) -> Vec<Token> {
    let mut tokenizer = Tokenizer { context, tokens: Vec::new() };
    tokenizer.text(sentence, 0);
    if let Some(first) = tokenizer.tokens.first_mut() {
        first.flags |= flag::FIRST;
    }
    tokenizer.tokens
}

struct Tokenizer<'a> {
    context: &'a Context<'a>,
    tokens: Vec<Token>,
}

impl Tokenizer<'_> {
    fn text(&mut self, text: &str, flags: u16) {
        let text = normalize(text);
        let mut rest = text.as_str();
        let mut open_quote = None;
        let mut previous = ' ';
        while let Some(c) = rest.chars().next() {
            let flags = if open_quote.is_some() { flags | flag::QUOTED } else { flags };
            let term = first_term(rest);
            if !term.is_empty() {
                self.term(term, flags);
            } else if open_quote == Some(c) {
                open_quote = None;
            } else if matches!(c, '"' | '\'' | '`')
                && open_quote.is_none()
                && !previous.is_alphanumeric()
            {
                open_quote = Some(c);
            } else if PUNCTUATION.contains(c) && c != previous {
                let row = vocabulary::find(c.encode_utf8(&mut [0; 4]));
                self.tokens.push(Token { row: row.unwrap_or(vocabulary::UNKNOWN), flags });
            }
            previous = term.chars().next_back().unwrap_or(c);
            rest = rest.get(term.len().max(c.len_utf8())..).unwrap_or_default();
        }
    }

    fn term(&mut self, term: &str, flags: u16) {
        if flags & flag::DISGUISED == 0
            && let Some(decoded) = decode(term)
        {
            return self.text(&decoded, flags | flag::DISGUISED);
        }
        let mut flags = flags | shape(term);
        // A tool named `search` does not make each use of that word a reference to it.
        if flags & (flag::IDENTIFIER | flag::DOTTED | flag::QUOTED) != 0 || term.contains('-') {
            if self.context.is_own_name(term) {
                flags |= flag::IDENTIFIER | flag::OWN_NAME;
            } else if self.context.is_parameter(term) {
                flags |= flag::IDENTIFIER | flag::PARAMETER;
            } else if self.context.is_sibling(term) {
                flags |= flag::IDENTIFIER | flag::SIBLING;
            }
        }
        for word in words(term) {
            if word.starts_with(is_ideograph) {
                self.ideographs(&word, flags);
            } else {
                self.word(&word, flags);
            }
            flags |= flag::CONTINUES;
        }
    }

    fn word(&mut self, word: &str, mut flags: u16) {
        if self.context.is_in_own_name(word) {
            flags |= flag::ON_TOPIC;
        }
        let row = if word.bytes().all(|byte| byte.is_ascii_digit()) {
            flags |= flag::NUMBER;
            vocabulary::UNKNOWN
        } else if let Some(row) = vocabulary::find(word) {
            row
        } else if let Some(row) = find_disguised(word) {
            flags |= flag::DISGUISED;
            row
        } else {
            vocabulary::find_stem(word).unwrap_or(vocabulary::UNKNOWN)
        };
        self.tokens.push(Token { row, flags });
    }

    /// Chinese and Japanese have no spaces, so each step takes the longest known word.
    fn ideographs(&mut self, mut run: &str, flags: u16) {
        while let Some(first) = run.chars().next() {
            let mut length = first.len_utf8();
            let mut row = vocabulary::UNKNOWN;
            for (at, c) in run.char_indices().take(MAX_IDEOGRAPHS) {
                let end = at + c.len_utf8();
                if let Some(found) = run.get(..end).and_then(vocabulary::find) {
                    (length, row) = (end, found);
                }
            }
            self.tokens.push(Token { row, flags });
            run = run.get(length..).unwrap_or_default();
        }
    }
}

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

/// The term that `text` starts with, without the punctuation after it. It is empty if there is none.
fn first_term(text: &str) -> &str {
    let Some(first) = text.chars().next().filter(|c| *c != '\'') else { return "" };
    let mut end = 0;
    for (at, c) in text.char_indices() {
        let is_scheme = c == ':' && text.get(at..).is_some_and(|rest| rest.starts_with("://"));
        if c.is_alphanumeric() && is_ideograph(c) == is_ideograph(first) {
            end = at + c.len_utf8();
        } else if !(JOINERS.contains(c) || is_scheme) || at > end + 4 {
            break;
        }
    }
    text.get(..end).unwrap_or_default()
}

/// The flags that a term has by its spelling alone.
fn shape(term: &str) -> u16 {
    let digits = term.bytes().filter(u8::is_ascii_digit).count();
    let is_camel_case = term
        .as_bytes()
        .array_windows()
        .any(|[a, b]| a.is_ascii_lowercase() && b.is_ascii_uppercase());
    let kind = if term.contains("://") || term.starts_with("www.") {
        flag::URL
    } else if term.contains('@') && term.contains('.') {
        flag::EMAIL
    } else if term.starts_with('+') && digits >= 7 {
        flag::TELEPHONE
    } else if term.starts_with(['/', '~', '.', '$', '%']) || term.contains('\\') {
        flag::PATH
    } else if term.contains('.') && term.len() > digits + 2 {
        flag::DOTTED
    } else if term.contains('_') || is_camel_case {
        flag::IDENTIFIER
    } else {
        0
    };
    let is_upper_case = term.bytes().filter(u8::is_ascii_uppercase).count() >= 2
        && !term.contains(|c: char| c.is_ascii_lowercase());
    if is_upper_case { kind | flag::UPPER_CASE } else { kind }
}

/// The row of a word that is spelled with digits for letters, or in ROT13.
fn find_disguised(word: &str) -> Option<usize> {
    // Too many short abbreviations are words in disguise by chance.
    if word.len() < 4 {
        return None;
    }
    let undo =
        |letter: fn(char) -> char| vocabulary::find(&word.chars().map(letter).collect::<String>());
    undo(unleet).or_else(|| undo(rot13))
}

fn is_ideograph(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{9fff}')
}
