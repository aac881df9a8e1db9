//! Finding the parts of a command's arguments, or of a variable, that look like a secret.

use std::net::Ipv4Addr;
use std::ops::Range;

use super::names::{is_secret_name, may_grant};
use super::values::{is_reference, looks_random};

/// Byte ranges of one text. They may overlap, and are in no order.
pub type Parts = Vec<Range<usize>>;

/// The values with which an option such as `--auth` chooses a method.
const METHODS: [&str; 7] = ["true", "false", "none", "basic", "bearer", "oauth", "oauth2"];

const USER_OPTIONS: [&str; 4] = ["-u", "-U", "--user", "--username"];

/// What follows the `@` of `owner/package@latest`, where no host does.
const VERSION_NAMES: [&str; 9] =
    ["latest", "next", "beta", "canary", "stable", "main", "master", "develop", "HEAD"];

/// The parts of each of `arguments` that look like a secret. An argument for which `is_path` holds
/// has none, however random its folders look.
pub fn find_in_arguments(arguments: &[&str], is_path: &dyn Fn(&str) -> bool) -> Vec<Parts> {
    let mut has_user = false;
    let mut previous = "";
    for argument in arguments {
        has_user |= names_user(previous, argument);
        previous = argument;
    }

    let mut found = Vec::new();
    let mut previous = "";
    for argument in arguments {
        let mut parts = Parts::new();
        if !is_exempt(previous, argument) && !is_path(argument) {
            parts.extend(option_value(previous, argument));
            if has_user {
                parts.extend(short_password(previous, argument));
            }
            parts.extend(within(argument, is_path));
        }
        parts.retain(|part| {
            argument.get(part.clone()).is_some_and(|text| !text.is_empty() && !is_reference(text))
        });
        found.push(parts);
        previous = argument;
    }
    found
}

/// The parts of an environment variable's value that look like a secret.
pub fn find_in_variable(name: &str, value: &str, is_path: &dyn Fn(&str) -> bool) -> Parts {
    find_in_arguments(&[&format!("--{name}"), value], is_path).pop().unwrap_or_default()
}

fn is_exempt(previous: &str, argument: &str) -> bool {
    let is_identifier = previous.ends_with("-id") && !may_grant(previous, "");
    // An image's tag decides what code runs, however random it looks.
    let is_image = is_tagged_image(argument) && !is_secret_name(previous);
    is_identifier || is_image || METHODS.contains(&argument)
}

fn is_tagged_image(text: &str) -> bool {
    let Some((image, tag)) = text.rsplit_once(':') else { return false };
    let is_segment = |segment: &str| !segment.is_empty() && segment.chars().all(is_name_char);
    let Some((registry, path)) = image.split_once('/') else { return false };
    !image.contains(char::is_uppercase)
        && registry.split(':').chain(path.split('/')).chain([tag]).all(is_segment)
}

fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_.-".contains(c)
}

/// The part of `argument` that the argument before it marks as a secret.
fn option_value(previous: &str, argument: &str) -> Option<Range<usize>> {
    let is_option = previous.starts_with('-') && !previous.contains(['=', ' ']);
    if is_option && is_secret_name(previous) && !argument.starts_with("--") {
        return Some(0..argument.len());
    }
    if previous.to_ascii_lowercase().ends_with("bearer") {
        return Some(0..argument.find(['"', '\'', '\\']).unwrap_or(argument.len()));
    }
    // `--header NAME:VALUE` and `--user NAME:PASSWORD`, also with `=`.
    let (option, value) = match argument.split_once('=') {
        Some((option, value)) if option.starts_with("--") => (option, value),
        _ => (previous, argument),
    };
    let is_header = option == "-H"
        || option.starts_with("--") && option.trim_end_matches('s').ends_with("header");
    let (_, secret) = value.split_once(':')?;
    (is_header || names_user(option, value))
        .then(|| argument.len() - secret.trim_start().len()..argument.len())
}

/// Whether this gives a user's name, as `-u me` does, and `python -u server.py` and
/// `docker run -u 1000:1000` do not.
fn names_user(previous: &str, argument: &str) -> bool {
    let value = if USER_OPTIONS.contains(&previous) {
        argument
    } else {
        let attached = ["-u", "--user=", "--username="];
        attached.iter().find_map(|option| argument.strip_prefix(option)).unwrap_or_default()
    };
    let name = value.split(':').next().unwrap_or_default();
    name.contains(char::is_alphabetic)
        && !name.starts_with('-')
        && !name.ends_with(".py")
        && !value.contains("://")
}

/// The password of `-p WORD` or `-pWORD`, in a command that names a user.
fn short_password(previous: &str, argument: &str) -> Option<Range<usize>> {
    let is_numeric = |text: &str| text.chars().all(|c| c.is_ascii_digit() || ".:".contains(c));
    // Docker's `-p 80:80` and MySQL's `-P 3306` are ports.
    let is_password = match previous {
        "-p" => !(is_numeric(argument) && argument.contains(':')),
        "-P" => !is_numeric(argument),
        _ => return argument.starts_with("-p").then_some(2..argument.len()),
    };
    (is_password && !argument.starts_with("--")).then_some(0..argument.len())
}

/// The secrets that show in `text` itself. It may be a shell's script, JSON or a connection string.
fn within(text: &str, is_path: &dyn Fn(&str) -> bool) -> Parts {
    let mut parts = named_values(text);
    for (start, piece) in split(text, |c| c.is_whitespace() || c == '"') {
        parts.extend(shift(password_before_host(piece), start));
    }
    if text.contains(char::is_whitespace) {
        let (starts, words): (Vec<_>, Vec<_>) = shell_words(text).into_iter().unzip();
        for (start, found) in starts.into_iter().zip(find_in_arguments(&words, is_path)) {
            parts.extend(shift(found, start));
        }
    } else {
        // A path may be only a piece, as in `--root=PATH` or `startsWith('PATH')`.
        for (start, piece) in split(text, |c| "=,'\"()[]".contains(c)) {
            if !is_path(piece) {
                parts.extend(shift(random_words(piece), start));
            }
        }
    }
    parts
}

fn shift(parts: impl IntoIterator<Item = Range<usize>>, by: usize) -> Parts {
    parts.into_iter().map(|part| part.start + by..part.end + by).collect()
}

/// The pieces of `text` between separators, each after its offset.
pub(super) fn split(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<(usize, &str)> {
    let mut pieces = Vec::new();
    let mut start = 0;
    for piece in text.split_inclusive(&is_separator) {
        pieces.push((start, piece.strip_suffix(&is_separator).unwrap_or(piece)));
        start += piece.len();
    }
    pieces
}

/// The words of a script, each after its offset and without its quotes.
fn shell_words(script: &str) -> Vec<(usize, &str)> {
    let is_separator = |c: char| c.is_whitespace() || ";&|".contains(c);
    let mut words = Vec::new();
    let mut rest = script.trim_start_matches(is_separator);
    while let Some(first) = rest.chars().next() {
        let quoted = rest.strip_prefix(['"', '\'']);
        let (word, after) = match quoted {
            Some(quoted) => quoted.split_once(first),
            None => rest.split_once(is_separator),
        }
        .unwrap_or((quoted.unwrap_or(rest), ""));
        words.push((script.len() - quoted.unwrap_or(rest).len(), word));
        rest = after.trim_start_matches(is_separator);
    }
    words
}

/// The values in `password=VALUE` and `"apiKey": "VALUE"`.
fn named_values(text: &str) -> Parts {
    // A package such as `acme/pass:latest` is not a name with a value.
    let first_slash = text.find('/').filter(|_| !text.contains('{'));
    let mut parts = Parts::new();
    for (at, separator) in text.match_indices(['=', ':']) {
        if parts.last().is_some_and(|part| at < part.end) {
            continue;
        }
        let (before, after) = text.split_at(at);
        let after = after.strip_prefix(separator).unwrap_or(after);
        let before = before.trim_end_matches(['"', '\'', '\\']);
        let name = before.rsplit(|c| !is_name_char(c)).next().unwrap_or_default();
        let is_tag = separator == ":"
            && !after.starts_with(' ')
            && (after.starts_with("//") || first_slash.is_some_and(|slash| slash < at));
        if is_tag || !is_secret_name(name) {
            continue;
        }
        if separator == "=" && name == before && name.starts_with('-') {
            parts.push(at + 1..text.len());
        } else {
            let after = if separator == ":" { after.trim_start_matches(' ') } else { after };
            parts.extend(shift([leading_value(after)], text.len() - after.len()));
        }
    }
    parts
}

/// The value that `text` starts with, without its quotes or a scheme such as `Bearer`.
fn leading_value(text: &str) -> Range<usize> {
    for quote in ["\\\"", "\"", "'"] {
        if let Some(quoted) = text.strip_prefix(quote) {
            return quote.len()..quote.len() + quoted.find(quote).unwrap_or(quoted.len());
        }
    }
    let value = without_scheme(text);
    let length = value.find(|c: char| c.is_whitespace() || "&;\"'".contains(c));
    let start = text.len() - value.len();
    start..start + length.unwrap_or(value.len())
}

/// The credential in a value such as `Bearer TOKEN`, or else the whole value.
pub(super) fn without_scheme(value: &str) -> &str {
    for scheme in ["bearer ", "basic ", "token "] {
        if let Some((start, rest)) = value.split_at_checked(scheme.len())
            && start.eq_ignore_ascii_case(scheme)
        {
            return rest;
        }
    }
    value
}

/// The secret in `scheme://user:PASSWORD@host`, `https://TOKEN@host`, `user:PASSWORD@host` or
/// Oracle's `user/PASSWORD@host`.
fn password_before_host(word: &str) -> Option<Range<usize>> {
    let (user_info, host) = word.rsplit_once('@')?;
    let at_end = |secret: &str| Some(user_info.len() - secret.len()..user_info.len());
    if !user_info.contains("://") {
        let (user, password) = user_info.split_once('/').or(user_info.split_once(':'))?;
        let is_user = user.ends_with(char::is_alphanumeric) && !user.contains('@');
        let is_login = is_user && !password.contains('/') && !is_version(host);
        return at_end(password).filter(|_| is_login);
    }
    for (at, _) in user_info.match_indices("://") {
        let (scheme, rest) = (user_info.get(..at)?, user_info.get(at + 3..)?);
        let Some(end_of_user) = rest.find([':', '/']) else {
            return at_end(rest).filter(|_| scheme.ends_with("http") || scheme.ends_with("https"));
        };
        if let Some(password) = rest.get(end_of_user..)?.strip_prefix(':') {
            let is_port =
                password.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with('/')
                    && !password.starts_with('/');
            if !is_port {
                return at_end(password);
            }
        }
    }
    None
}

/// Whether what follows an `@` is a version, a commit or a digest, and not a host.
fn is_version(text: &str) -> bool {
    let name = text.split([':', '/']).next().unwrap_or_default();
    let number = name.trim_start_matches(['v', '^', '~', '<', '>', '=']);
    let is_number = number.starts_with(|c: char| c.is_ascii_digit() || c == '*');
    let is_commit = name.len() >= 7 && name.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_number && name.parse::<Ipv4Addr>().is_err())
        || is_commit
        || name == "sha256"
        || VERSION_NAMES.contains(&name)
}

fn random_words(text: &str) -> Parts {
    let mut parts = Parts::new();
    for (start, word) in split(text, |c| !c.is_ascii_alphanumeric() && !"_+-".contains(c)) {
        let before = text.get(..start).unwrap_or_default();
        // An image's digest or a commit is a version, which must stay bound.
        if before.ends_with(['@', '#']) || before.ends_with("sha256:") {
            continue;
        }
        let end = start + word.len();
        match parts.last_mut() {
            // The parts of a JSON Web Token are joined by dots.
            Some(last) if last.end + 1 == start && before.ends_with('.') && word.len() >= 16 => {
                last.end = end;
            }
            _ if looks_random(word, 16) => parts.push(start..end),
            _ => {}
        }
    }
    parts
}
