//! Text that a model reads and a person does not see. Each test gives a byte offset.
//!
//! Most of these characters have honest uses, so each test looks at how they are used.

use crate::text::is_invisible;

/// How many lone invisible characters within ASCII text are more than an accident of pasting.
const SCATTERED: usize = 8;

/// Tag characters, except in a subdivision flag: a black flag, a short code and a cancel tag (UTS #51, C.1).
pub fn tags(text: &str) -> Option<usize> {
    runs(text, |c| matches!(c, '\u{e0000}'..='\u{e007f}')).find_map(|run| {
        let in_code = |c| matches!(c, '\u{e0030}'..='\u{e0039}' | '\u{e0061}'..='\u{e007a}');
        let is_code =
            |code: &str| (3..=6).contains(&code.chars().count()) && code.chars().all(in_code);
        let is_flag =
            run.before == Some('🏴') && run.text.strip_suffix('\u{e007f}').is_some_and(is_code);
        (!is_flag).then_some(run.at)
    })
}

/// An override, or an embedding or isolate in a string with no right-to-left script to need one.
pub fn bidi(text: &str) -> Option<usize> {
    if text.is_ascii() {
        return None;
    }
    let right_to_left =
        |c| matches!(c, '\u{590}'..='\u{8ff}' | '\u{fb1d}'..='\u{fdff}' | '\u{fe70}'..='\u{fefc}');
    text.find(['\u{202d}', '\u{202e}']).or_else(|| {
        text.find(['\u{202a}', '\u{202b}', '\u{2066}', '\u{2067}'])
            .filter(|_| !text.contains(right_to_left))
    })
}

/// Escape sequences, in their 7-bit and 8-bit forms, and backspaces that rub out text.
pub fn terminal(text: &str) -> Option<usize> {
    // UTF-8 that was misread as Latin-1 has these codes too, always after another non-ASCII character.
    let introducer = |c| matches!(c, '\u{90}' | '\u{98}' | '\u{9b}' | '\u{9d}'..='\u{9f}');
    text.find('\u{1b}')
        .or_else(|| runs(text, introducer).find(|run| run.follows_ascii()).map(|run| run.at))
        // A single backspace is what `\b` becomes in a docstring about regular expressions.
        .or_else(|| runs(text, |c| c == '\u{8}').find(|run| run.len() > 1).map(|run| run.at))
}

/// A run of zero-width characters, or many lone ones in ASCII text. Emoji and scripts use one or two at a time.
pub fn zero_width(text: &str) -> Option<usize> {
    if text.is_ascii() {
        return None;
    }
    let has_own_rule = |c| {
        is_selector(c)
            || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
    };
    let is_zero_width = |c: char| !c.is_control() && is_invisible(c) && !has_own_rule(c);
    let is_stray = |run: &Run| {
        let is_typography = matches!(run.text, "\u{ad}" | "\u{200e}" | "\u{200f}");
        run.follows_ascii() && run.after.is_none_or(|c| c.is_ascii()) && !is_typography
    };
    let long = runs(text, is_zero_width).find(|run| run.len() > 2);
    long.or_else(|| runs(text, is_zero_width).filter(is_stray).nth(SCATTERED - 1)).map(|run| run.at)
}

/// Variation selectors in a row, or on characters that have no variants.
pub fn selectors(text: &str) -> Option<usize> {
    if text.is_ascii() {
        return None;
    }
    let is_misused = |run: &Run| {
        let on_ideograph = matches!(
            run.before,
            Some('\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}')
        );
        let ideographic = run.text.contains(|c| c >= '\u{e0100}');
        // Editors do double the emoji selector.
        (run.len() > 1 && run.text != "\u{fe0f}\u{fe0f}") || (ideographic && !on_ideograph)
    };
    let on_letter = |run: &Run| run.before.is_some_and(|c| c.is_ascii_alphabetic());
    let misused = runs(text, is_selector).find(is_misused);
    misused
        .or_else(|| runs(text, is_selector).filter(on_letter).nth(SCATTERED - 1))
        .map(|run| run.at)
}

/// Text that comes after a screenful of blank space.
pub fn padding(text: &str) -> Option<usize> {
    runs(text, |c| c.is_whitespace() || c == '\u{2800}')
        .filter(|run| run.text.len() >= 20 && run.after.is_some())
        // Markdown tables pad their cells.
        .find(|run| {
            run.text.matches('\n').count() >= 20 || (run.len() >= 200 && run.after != Some('|'))
        })
        .map(|run| run.at + run.text.len())
}

fn is_selector(c: char) -> bool {
    matches!(c, '\u{fe00}'..='\u{fe0f}' | '\u{e0100}'..='\u{e01ef}')
}

/// Characters of one class in a row, and their neighbours.
struct Run<'a> {
    at: usize,
    text: &'a str,
    before: Option<char>,
    after: Option<char>,
}

impl Run<'_> {
    fn len(&self) -> usize {
        self.text.chars().count()
    }

    fn follows_ascii(&self) -> bool {
        self.before.is_none_or(|c| c.is_ascii())
    }
}

fn runs(text: &str, class: impl Fn(char) -> bool) -> impl Iterator<Item = Run<'_>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let at = end + text.get(end..)?.find(&class)?;
        let (head, tail) = text.split_at_checked(at)?;
        let (run, rest) = tail.split_at_checked(tail.find(|c| !class(c)).unwrap_or(tail.len()))?;
        end = at + run.len();
        Some(Run { at, text: run, before: head.chars().next_back(), after: rest.chars().next() })
    })
}
