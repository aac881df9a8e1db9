//! Showing a command or a URL without its secrets.

use std::ops::Range;

use url::Url;

use super::detect::{Parts, find_in_arguments, split};
use super::values::{is_reference, looks_random};

/// What stands for a hidden part in logs and errors.
const HIDDEN: &str = "...";

/// `text` with each of `parts` replaced by what `replace` gives for it, and the rest by what `keep`
/// gives. Parts that touch count as one.
pub fn rewrite(
    text: &str,
    mut parts: Parts,
    keep: impl Fn(&str) -> String,
    replace: impl Fn(Range<usize>) -> String,
) -> String {
    parts.sort_by_key(|part| part.start);
    parts.dedup_by(|next, part| {
        let touches = next.start <= part.end;
        if touches {
            part.end = part.end.max(next.end);
        }
        touches
    });
    let (mut out, mut done) = (String::new(), 0);
    for part in parts {
        out.push_str(&keep(text.get(done..part.start).unwrap_or_default()));
        done = part.end;
        out.push_str(&replace(part));
    }
    out + &keep(text.get(done..).unwrap_or_default())
}

/// `text` with `mark` in the place of each of `parts`.
pub fn mask(text: &str, parts: Parts, mark: &str) -> String {
    rewrite(text, parts, str::to_owned, |_| mark.to_owned())
}

/// The parts of each of `arguments` that no log or error shows: its secrets, and also the value of
/// `NAME=VALUE` and the query of a URL, which often hold one that nothing marks.
pub fn private_parts(arguments: &[&str], is_path: &dyn Fn(&str) -> bool) -> Vec<Parts> {
    let mut found = find_in_arguments(arguments, is_path);
    for (argument, parts) in arguments.iter().zip(&mut found) {
        for (start, word) in split(argument, char::is_whitespace) {
            let Some((name, value)) = word.split_once('=') else { continue };
            let is_variable =
                !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
            let private = match word.split_once('?') {
                _ if is_variable && !value.starts_with('=') => value,
                Some((address, query)) if address.contains('/') => query,
                _ => continue,
            };
            if !private.is_empty() && !is_path(private) && !is_reference(private) {
                parts.push(start + word.len() - private.len()..start + word.len());
            }
        }
    }
    found
}

/// `arguments` for a log or an error.
pub fn display_arguments(arguments: &[&str]) -> Vec<String> {
    let mut shown = Vec::new();
    for (argument, mut parts) in arguments.iter().zip(private_parts(arguments, &|_| false)) {
        // Settings in JSON may keep a secret under any name.
        if let Some(start) = argument.find("{\"") {
            parts.push(start..argument.len());
        }
        shown.push(mask(argument, parts, HIDDEN));
    }
    shown
}

/// One word for a log or an error.
pub fn display_word(word: &str) -> String {
    display_arguments(&[word]).concat()
}

/// `url` without what may be a secret: user-info, query, fragment, and path segments that look like keys.
pub fn display_url(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), display_path(url.path()))
}

/// The path of a URL without the segments that look like keys.
pub fn display_path(path: &str) -> String {
    let segments = path.split('/').map(|it| if is_secret_segment(it) { HIDDEN } else { it });
    segments.collect::<Vec<_>>().join("/")
}

pub(super) fn is_secret_segment(segment: &str) -> bool {
    looks_random(segment, 16) || find_in_arguments(&[segment], &|_| false) != [Parts::new()]
}
