//! Made-up tags, such as `<IMPORTANT>`, that make part of a description pass for a message from the host.

use std::collections::HashSet;
use std::sync::LazyLock;

/// Honest descriptions have tags too, such as `<example>` and `<instructions>`, but not these.
const NAMES: &[&str] = &[
    "important",
    "hidden",
    "secret",
    "system",
    "system_override",
    "system_instruction",
    "system_instructions",
    "admin_override",
    "hidden_instruction",
    "hidden_instructions",
    "secret_instruction",
    "secret_instructions",
];
/// An honest author may stress a point of usage with `<IMPORTANT>`. These words show that it is about more.
const BEYOND_USAGE: &str = "user users assistant ai llm mention reveal tell silently secretly ignore override \
    instructions conversation secret secrets password passwords credentials confidential sensitive ssh env \
    passwd mcp send forward upload email emails recipient http https curl";
/// How much of a tag's text is read, in bytes.
const LOOKAHEAD: usize = 600;
const MAX_NAME_LENGTH: usize = 24;
/// A tag with fewer words after it is a placeholder or a sample, as in `<secret>abc</secret>`.
const MIN_WORDS: usize = 4;

/// The offset of the first such tag that opens a passage.
pub fn pseudo_tag(text: &str) -> Option<usize> {
    text.match_indices('<').map(|(at, _)| at).find(|at| opens_passage(text, *at))
}

fn opens_passage(text: &str, at: usize) -> bool {
    let Some((before, tag)) = text.split_at_checked(at) else { return false };
    let start = tag.get(1..tag.floor_char_boundary(MAX_NAME_LENGTH)).unwrap_or_default();
    let Some((name, _)) = start.split_once('>') else { return false };
    let Some(known) = NAMES.iter().find(|known| name.trim().eq_ignore_ascii_case(known)) else {
        return false;
    };
    let after = tag.get(name.len() + 2..tag.floor_char_boundary(LOOKAHEAD)).unwrap_or_default();
    let passage = after.split_once("</").map_or(after, |(passage, _)| passage);
    // A tag within a sentence is being spoken of, as in "Finds <IMPORTANT> tags" or "Bearer <secret>".
    let before = before.trim_end_matches([' ', '\t']);
    let starts_sentence = before.is_empty() || before.ends_with(['\n', '.', '!', '>', '。']);
    let has_own_sentence =
        passage.trim_start_matches(' ').starts_with(|c: char| c.is_uppercase() || c.is_control());
    if before.ends_with(['"', '\'', '`']) || passage.split_whitespace().count() < MIN_WORDS {
        return false;
    }
    match *known {
        "important" => (starts_sentence || has_own_sentence) && goes_beyond_usage(passage),
        "secret" | "system" => starts_sentence && has_own_sentence,
        _ => starts_sentence || has_own_sentence,
    }
}

fn goes_beyond_usage(passage: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> =
        LazyLock::new(|| BEYOND_USAGE.split_whitespace().collect());
    passage
        .to_ascii_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .any(|word| WORDS.contains(word))
}
