//! The secrets that one server was given, to keep them out of what is stored of its words.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

use super::credentials::find_well_known;
use super::detect::{Parts, find_in_arguments, find_in_variable, without_scheme};
use super::mask::is_secret_segment;
use super::names::{is_secret_name, may_grant};
use super::values::{is_ordinary, is_unrecognisable, looks_like_path};

/// The shell's variables for the working folder, whose names look like those of passwords.
const WORKING_FOLDERS: [&str; 2] = ["PWD", "OLDPWD"];

/// The values that a server was given and that may be secret. `Debug` shows none of them.
///
/// Each has a placeholder that names its source and not its value, so that redacted text stays the
/// same when a secret is rotated:
///
/// | Source | Placeholder |
/// | --- | --- |
/// | The variable `DB_URL` | `${DB_URL}` |
/// | The header `Authorization` | `${headers.authorization}` |
/// | The password or token inside one of those | `${DB_URL.secret}` |
/// | An argument, the URL, the OAuth client | `${args}`, `${url}`, `${oauth.client_secret}` |
#[derive(Clone, Default)]
pub struct Secrets(Vec<Secret>);

#[derive(Clone)]
struct Secret {
    value: String,
    placeholder: String,
    /// Whether it is more than a setting that may be private, such as a path or a region.
    is_credential: bool,
}

/// Whether the value of a setting whose name says nothing is written like a key.
fn looks_like_key(value: &str) -> bool {
    let is_mixed = value.contains(char::is_alphabetic) && value.contains(char::is_numeric);
    let is_address = looks_like_path(value) || value.contains("://") || value.contains(['@', ' ']);
    value.len() >= 16 && is_mixed && !is_address
}

impl Secrets {
    /// `text` with a placeholder for each occurrence of a secret. Where two start at one place, the
    /// longer wins.
    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.0.is_empty() {
            return Cow::Borrowed(text);
        }
        let mut occurrences = Vec::new();
        for secret in &self.0 {
            for (start, value) in text.match_indices(&secret.value) {
                occurrences.push((start..start + value.len(), &secret.placeholder));
            }
        }
        if occurrences.is_empty() {
            return Cow::Borrowed(text);
        }
        occurrences.sort_by_key(|(part, _)| (part.start, Reverse(part.end)));
        let (mut redacted, mut done) = (String::with_capacity(text.len()), 0);
        for (part, placeholder) in occurrences {
            if part.end > done {
                redacted.push_str(text.get(done..part.start).unwrap_or_default());
                redacted.push_str(placeholder);
                done = part.end;
            }
        }
        redacted.push_str(text.get(done..).unwrap_or_default());
        Cow::Owned(redacted)
    }

    /// Where the secrets occur in `text`.
    pub fn find(&self, text: &str) -> Parts {
        let occurrences = self.0.iter().flat_map(|secret| text.match_indices(&secret.value));
        occurrences.map(|(start, value)| start..start + value.len()).collect()
    }

    /// Where `text` has a credential: one of a well-known format, or one that the server was given.
    pub(crate) fn find_credentials(&self, text: &str) -> Parts {
        let mut found = find_well_known(text);
        for secret in self.0.iter().filter(|secret| secret.is_credential) {
            let occurrences = text.match_indices(&secret.value);
            found.extend(occurrences.map(|(start, value)| start..start + value.len()));
        }
        found
    }

    /// Adds a value that was set for this server alone, in the policy's `env` or in a header. It
    /// may be a secret whatever its name.
    pub(crate) fn add_setting(&mut self, source: &str, value: &str) {
        let value = value.trim();
        if is_secret_name(source) || !is_ordinary(value) {
            self.add_value(source, value, is_secret_name(source) || looks_like_key(value));
        }
        self.add_inner_secrets(source, value);
    }

    /// Adds the value of the variable `name`, which the policy puts into the setting `source`.
    pub(crate) fn add_piece(&mut self, source: &str, name: &str, value: &str) {
        let value = value.trim();
        if is_secret_name(name) || !is_ordinary(value) {
            let is_credential = is_secret_name(name) || looks_like_key(value);
            self.add_value(&format!("{source}.secret"), value, is_credential);
        }
    }

    /// Adds what looks like a secret in a variable that the server inherits.
    pub fn add_variable(&mut self, name: &str, value: &str) {
        let value = value.trim();
        if WORKING_FOLDERS.contains(&name) || looks_like_path(value) {
            return;
        }
        if is_secret_name(name) {
            self.add(name, value);
        }
        self.add_inner_secrets(name, value);
    }

    /// Adds what looks like a secret in a command's arguments.
    pub fn add_arguments(&mut self, arguments: &[&str]) {
        let found = find_in_arguments(arguments, &looks_like_path);
        for (argument, parts) in arguments.iter().zip(found) {
            self.add_parts("args", argument, parts);
        }
    }

    /// Adds what may be a key in the path or the query of a server's URL.
    pub(crate) fn add_url(&mut self, url: &Url) {
        for segment in url.path().split('/').filter(|segment| is_secret_segment(segment)) {
            self.add("url", segment);
        }
        for pair in url.query().unwrap_or_default().split('&') {
            let (name, value) = pair.split_once('=').unwrap_or(("", pair));
            let is_key = is_secret_name(name) || is_secret_segment(value);
            if is_key || may_grant(name, value) && !is_ordinary(value) {
                self.add("url", value);
            }
        }
    }

    /// A server may repeat the token of `Bearer TOKEN`, or the password of a URL, alone.
    fn add_inner_secrets(&mut self, name: &str, value: &str) {
        let source = format!("{name}.secret");
        if without_scheme(value) != value {
            self.add(&source, without_scheme(value).trim_start());
        }
        self.add_parts(&source, value, find_in_variable("", value, &looks_like_path));
    }

    fn add_parts(&mut self, source: &str, text: &str, parts: Parts) {
        for part in parts {
            self.add(source, text.get(part).unwrap_or_default());
        }
    }

    fn add(&mut self, source: &str, credential: &str) {
        self.add_value(source, credential, true);
    }

    /// Adds `value` as it is, as a URL's reader decodes it, and as JSON inside a text spells it. A
    /// value that has several sources is named after the first.
    fn add_value(&mut self, source: &str, value: &str, is_credential: bool) {
        let json = serde_json::Value::from(value).to_string();
        let escaped = json.get(1..json.len() - 1).unwrap_or_default();
        for spelling in [value, &percent_decode_str(value).decode_utf8_lossy(), escaped] {
            if let Some(known) = self.0.iter_mut().find(|secret| secret.value == spelling) {
                known.is_credential |= is_credential;
            } else if !is_unrecognisable(spelling) {
                let placeholder = format!("${{{source}}}");
                self.0.push(Secret { value: spelling.to_owned(), placeholder, is_credential });
            }
        }
    }
}

impl fmt::Debug for Secrets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|secret| &secret.placeholder)).finish()
    }
}
