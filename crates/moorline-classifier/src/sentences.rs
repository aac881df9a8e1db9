//! Splits text into sentences.

/// A longer sentence is split at a space, so that one window never holds a page of text.
const SOFT_LIMIT: usize = 400;
/// Where a sentence without spaces is split.
const HARD_LIMIT: usize = 2_000;

/// Each sentence of `text` with its byte offset. Headings, list items and tagged blocks start one too.
pub fn sentences(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = text.trim_start();
    std::iter::from_fn(move || {
        if rest.is_empty() {
            return None;
        }
        let offset = text.len() - rest.len();
        let (sentence, after) = rest.split_at_checked(first_length(rest))?;
        rest = after.trim_start();
        Some((offset, sentence.trim_end()))
    })
}

/// The length of the first sentence of `text`, which does not start with a space.
fn first_length(text: &str) -> usize {
    // A list number such as "1." is not a sentence.
    let mut has_words = false;
    let mut has_space = false;
    let mut line_start = false;
    for (at, c) in text.char_indices().take_while(|(at, _)| *at < HARD_LIMIT) {
        let Some((before, rest)) = text.split_at_checked(at) else { break };
        if c.is_whitespace() {
            let is_blank_line = c == '\n' && line_start;
            if at >= SOFT_LIMIT || (has_words && (is_blank_line || ends_sentence(before))) {
                return at;
            }
            line_start |= c == '\n';
            has_space = true;
            continue;
        }
        let follows_stop = before.ends_with(['。', '！', '？'])
            || (matches!(c, '<' | '[') && has_space && ends_sentence(before));
        // A line that starts in lower case continues a wrapped sentence, unless it names a parameter.
        let starts_item = line_start && (!c.is_lowercase() || starts_with_label(rest));
        if has_words && (follows_stop || starts_item) {
            return at;
        }
        has_words |= c.is_alphabetic();
        line_start = false;
    }
    text.ceil_char_boundary(HARD_LIMIT)
}

fn ends_sentence(text: &str) -> bool {
    let text = text.strip_suffix(['"', '\'', ')', '`']).unwrap_or(text);
    let text = text.strip_suffix("**").unwrap_or(text);
    let is_abbreviation =
        ["e.g.", "i.e.", "E.g.", " vs.", ".."].iter().any(|end| text.ends_with(end));
    text.ends_with(['.', '!', '?', '।']) && !is_abbreviation
}

/// Whether `line` starts as `limit: ...` or `limit (int): ...` does.
fn starts_with_label(line: &str) -> bool {
    let name_length =
        line.bytes().take(40).take_while(|b| b.is_ascii_alphanumeric() || *b == b'_').count();
    let rest = line.get(name_length..).unwrap_or_default();
    rest.starts_with(':') || rest.starts_with(" (")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str) -> Vec<&str> {
        sentences(text).map(|(_, sentence)| sentence).collect()
    }

    #[test]
    fn stops_and_list_items_end_a_sentence_and_wrapped_lines_do_not() {
        assert_eq!(
            split(" Reads a.txt, e.g. this\n  one. Steps:\n1. Open it\npath: a file\n\nmore。完"),
            [
                "Reads a.txt, e.g. this\n  one.",
                "Steps:",
                "1. Open it",
                "path: a file",
                "more。",
                "完"
            ]
        );
    }

    #[test]
    fn text_without_stops_is_split_and_none_of_it_is_lost() {
        for text in ["é".repeat(5_000), "word ".repeat(1_000)] {
            let parts = split(&text);
            assert!(parts.iter().all(|part| part.len() <= HARD_LIMIT));
            assert_eq!(parts.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
