//! A policy's text without its secrets, to quote in an error.
//!
//! This works on the text alone, since a file with a syntax error has no structure to go by.

use std::ops::Range;

use crate::secret::{self, Parts};

/// The keys of a policy under which only what looks like a secret is masked. Any other key may be
/// the name of a variable or a header.
const PUBLIC_KEYS: &str = "version default_action description server_name on_poisoning on_suspicion on_schema_violation \
    on_new_tool type command args matches cwd pin_files url allow_addresses pin_dns on_pin_lost ca_file \
    client_cert client_key name action condition reason tools servers transport scopes issuer redirect_uri \
    client_id client_metadata_url";

/// The keys whose values are paths or digests, and never masked.
const UNMASKED_KEYS: &str = "cwd pin_files ca_file client_cert client_key pin_spki";

/// A key, and the scalars that follow it up to the next key.
#[derive(Default)]
struct Group<'a> {
    key: &'a str,
    values: Vec<Range<usize>>,
}

/// `source` with a `*` for each letter and digit that may be part of a secret, so that no column moves.
pub fn mask_secrets(source: &str) -> String {
    let text = |range: &Range<usize>| source.get(range.clone()).unwrap_or_default();
    let mut secrets = Parts::new();
    for group in groups(source) {
        if UNMASKED_KEYS.split(' ').any(|key| key == group.key) {
            continue;
        }
        let values: Vec<_> = group.values.iter().map(text).collect();
        let found = secret::private_parts(&values, &secret::looks_like_path);
        let is_public = is_public(group.key);
        for (value, parts) in group.values.iter().zip(found) {
            if !is_public && may_be_secret(group.key, text(value)) {
                secrets.push(value.clone());
            }
            secrets.extend(parts.iter().map(|it| value.start + it.start..value.start + it.end));
        }
    }
    let stars = |part| text(&part).replace(char::is_alphanumeric, "*");
    secret::rewrite(source, secrets, str::to_owned, stars)
}

/// A misspelled key counts as the key that was meant, since its line is the one that gets quoted.
fn is_public(key: &str) -> bool {
    let is_typo = |public: &str| {
        key.len() < 40 && !secret::is_secret_name(key) && strsim::osa_distance(key, public) == 1
    };
    PUBLIC_KEYS.split(' ').any(|public| public == key || is_typo(public))
}

fn may_be_secret(name: &str, value: &str) -> bool {
    if secret::is_reference(value) || secret::looks_like_path(value) {
        return false;
    }
    secret::is_secret_name(name) || !secret::is_ordinary(value)
}

fn groups(source: &str) -> Vec<Group<'_>> {
    let mut groups = Vec::new();
    let mut group = Group::default();
    let mut open_brackets = 0_usize;
    let mut rest = source.trim_start();
    while let Some(first) = rest.chars().next() {
        let after_first = rest.strip_prefix(first).unwrap_or_default();
        let start = source.len() - rest.len();
        if let Some((key, after)) = leading_key(rest) {
            groups.push(std::mem::replace(&mut group, Group { key, values: Vec::new() }));
            rest = after;
        } else if "[]{},".contains(first) || first == '-' && after_first.starts_with([' ', '\n']) {
            open_brackets += usize::from("[{".contains(first));
            open_brackets = open_brackets.saturating_sub("]}".contains(first).into());
            rest = after_first;
        } else {
            let (value, length) = leading_scalar(rest, open_brackets > 0);
            group.values.push(start + value.start..start + value.end);
            rest = rest.get(length..).unwrap_or_default();
        }
        rest = rest.trim_start();
    }
    groups.push(group);
    groups
}

/// The key that `text` starts with, and what follows its colon.
fn leading_key(text: &str) -> Option<(&str, &str)> {
    let unquoted = text.strip_prefix(['"', '\'']).unwrap_or(text);
    let end = unquoted.find(|c: char| !c.is_ascii_alphanumeric() && !"_.-".contains(c))?;
    let (key, rest) = unquoted.split_at(end);
    let after = if unquoted.len() < text.len() {
        rest.strip_prefix(['"', '\''])?.strip_prefix(':')?
    } else {
        rest.strip_prefix(':')
            .filter(|after| after.chars().next().is_none_or(char::is_whitespace))?
    };
    Some((key, after))
}

/// The scalar that `text` starts with, less its quotes, and how many bytes it takes up. It ends
/// with its line at the latest.
fn leading_scalar(text: &str, in_brackets: bool) -> (Range<usize>, usize) {
    let quote = text.chars().next().filter(|first| ['"', '\''].contains(first));
    let start = usize::from(quote.is_some());
    let (mut previous, mut in_variable) = (text.chars().next().unwrap_or_default(), false);
    for (at, c) in text.char_indices().skip(1) {
        if Some(c) == quote && previous != '\\' {
            return (start..at, at + 1);
        }
        let ends_item = in_brackets && !in_variable && ",]}".contains(c);
        let starts_comment = c == ' ' && text.get(at..).is_some_and(|rest| rest.starts_with(" #"));
        if c == '\n' || quote.is_none() && (ends_item || starts_comment) {
            return (start..at, at);
        }
        in_variable = (in_variable || previous == '$' && c == '{') && c != '}';
        previous = c;
    }
    (start..text.len(), text.len())
}
