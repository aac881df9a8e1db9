//! What the look of a value says about it.

/// The prefixes with which services mark the keys that they issue. A `-` or `_` follows.
const KEY_PREFIXES: &str = "sk sk_live sk_test rk_live rk_test ghp gho ghu ghs ghr github_pat glpat \
    xoxa xoxb xoxe xoxp xoxr xoxs xapp hf sbp ntn tvly lin_api figd npm";

/// The same for AWS, Google and JSON Web Tokens, which have no separator.
const BARE_KEY_PREFIXES: &str = "AKIA ASIA AIza eyJ";

/// Usual settings and stock passwords. They turn up in the text of servers that were never given them.
const COMMON_VALUES: &str = "oauth2 password postgres postgresql administrator username development \
    production localhost disabled required optional readonly read-only read-write standard automatic \
    critical internal external database filesystem workspace streamable-http application/json \
    text/event-stream c.utf-8 en_us.utf-8";

/// Whether `text` has what may be a key: a known prefix, a UUID, or a run of at least `length`
/// letters and digits that no word would be.
pub fn looks_random(text: &str, length: usize) -> bool {
    let is_mixed = |run: &str| {
        let capitals = run.chars().filter(char::is_ascii_uppercase).count();
        let has_digit = run.contains(|c: char| c.is_ascii_digit());
        run.len() >= length && (has_digit || (run.len() / 3..run.len()).contains(&capitals))
    };
    let is_uuid = |five: &[&str; 5]| {
        five.map(str::len) == [8, 4, 4, 4, 12]
            && five.concat().bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    let runs: Vec<_> = text.split(|c: char| !c.is_ascii_alphanumeric()).collect();
    has_key_prefix(text) || runs.iter().copied().any(is_mixed) || runs.array_windows().any(is_uuid)
}

fn has_key_prefix(text: &str) -> bool {
    let after = |prefix| text.strip_prefix(prefix).unwrap_or_default();
    KEY_PREFIXES.split(' ').map(after).any(|rest| rest.starts_with(['-', '_']) && rest.len() > 8)
        || BARE_KEY_PREFIXES.split(' ').map(after).any(|rest| rest.len() >= 12)
}

/// Whether `text` is written like the path of a file or folder.
pub fn looks_like_path(text: &str) -> bool {
    let segments: Vec<_> = text.split(['/', '\\']).collect();
    let [first, second, rest @ ..] = segments.as_slice() else { return false };
    // After a space, `/Application Support/x` goes on as a path, and `/bin/server --key x` does not.
    let continues_path = |word: &str| {
        let is_name = word.len() < 16 && word.chars().all(char::is_alphabetic);
        is_name || word.contains(['/', '\\']) && !word.contains('@') && !word.starts_with('-')
    };
    if text.contains(['=', '?']) || !text.split_whitespace().skip(1).all(continues_path) {
        return false;
    }
    let is_drive = first.len() == 2 && first.ends_with(':');
    if is_drive || ["~", ".", ".."].contains(first) {
        return true;
    }
    if first.is_empty() {
        // A key in base64 may start with a slash too.
        return !rest.is_empty() && !looks_random(second, 6);
    }
    let extension = text.rsplit_once('.').map_or("", |(_, extension)| extension);
    !text.contains([':', '@', ' '])
        && (1..=4).contains(&extension.len())
        && extension.bytes().all(|byte| byte.is_ascii_lowercase())
}

/// Whether `text` only names a variable, as `${TOKEN}`, `${env:TOKEN}` and `Bearer $TOKEN` do.
pub fn is_reference(text: &str) -> bool {
    let Some(name) = text.trim_start_matches("Bearer ").strip_prefix('$') else { return false };
    match name.strip_prefix('{').and_then(|name| name.strip_suffix('}')) {
        // `${TOKEN:-value}` holds a value.
        Some(name) => {
            !name.contains(":-")
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.:-".contains(c))
        }
        None => {
            name.starts_with(|c: char| c.is_ascii_uppercase() || c == '_')
                && name.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
        }
    }
}

/// Whether a value is too short or too common to be a secret, when nothing else marks it as one:
/// `1`, `UTC`, `127.0.0.1` or `production`, but not `hunter2`.
pub fn is_ordinary(value: &str) -> bool {
    let has_letter = value.contains(char::is_alphabetic);
    let is_number = !has_letter && value.split(['.', ':', '-']).all(|digits| digits.len() < 8);
    is_number || is_unrecognisable(value)
}

/// Whether even a known secret of this value cannot be told from ordinary text.
pub fn is_unrecognisable(value: &str) -> bool {
    let min_length = if value.chars().all(char::is_alphabetic) { 8 } else { 6 };
    value.len() < min_length
        || COMMON_VALUES.split(' ').any(|common| common.eq_ignore_ascii_case(value))
}
