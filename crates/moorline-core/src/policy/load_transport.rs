//! The `transport` key of an entry.

mod sandbox;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::Regex;
use serde_saphyr::Location;
use url::Url;

use super::load::Loader;
use super::raw::{At, Pairs, Text};
use super::raw_transport as raw;
use super::remote_syntax::{check_header_name, parse_url};
use super::{
    Argument, Binding, OAuth, OnPinLost, RemoteBinding, RemoteKind, StdioBinding, Template,
};
use crate::{secret, text};

fn place<T>(key: &Option<At<T>>) -> Option<Location> {
    key.as_ref().map(|key| key.place)
}

fn items<T>(list: Option<At<Vec<T>>>) -> impl Iterator<Item = T> {
    list.into_iter().flat_map(|list| list.value)
}

fn variable_name(name: &str) -> Result<(), String> {
    if name.is_empty() || name.contains(['=', '\0']) {
        return Err("a variable's name is not empty and has no =".to_owned());
    }
    Ok(())
}

impl Loader<'_> {
    pub(super) fn transport(&mut self, raw: raw::Transport) -> Option<Binding> {
        let kinds =
            [("stdio", None), ("sse", Some(RemoteKind::Sse)), ("http", Some(RemoteKind::Http))];
        let kind = self.one_of(&raw.kind, "transport type", &kinds)?;
        let stdio_keys = [
            ("command", place(&raw.command)),
            ("args", place(&raw.args)),
            ("cwd", place(&raw.cwd)),
            ("env", place(&raw.env)),
            ("pin_files", place(&raw.pin_files)),
            ("pin_package", place(&raw.pin_package)),
            ("sandbox", place(&raw.sandbox)),
        ];
        let remote_keys = [
            ("url", place(&raw.url)),
            ("headers", place(&raw.headers)),
            ("allow_addresses", place(&raw.allow_addresses)),
            ("pin_dns", place(&raw.pin_dns)),
            ("on_pin_lost", place(&raw.on_pin_lost)),
            ("ca_file", place(&raw.ca_file)),
            ("client_cert", place(&raw.client_cert)),
            ("client_key", place(&raw.client_key)),
            ("pin_spki", place(&raw.pin_spki)),
            ("oauth", place(&raw.oauth)),
        ];
        let (foreign, owner) = if kind.is_some() {
            (stdio_keys.as_slice(), "stdio")
        } else {
            (remote_keys.as_slice(), "http or sse")
        };
        for (key, place) in foreign.iter().filter_map(|(key, place)| Some((key, (*place)?))) {
            let message = format!("`{key}` is not a key of `type: {}`", raw.kind.value);
            self.mistakes.add(place, message, format!("remove it, or change the type to {owner}"));
        }
        Some(match kind {
            None => Binding::Stdio(self.stdio(raw)),
            Some(kind) => Binding::Remote(Box::new(self.remote(kind, raw))),
        })
    }

    fn stdio(&mut self, raw: raw::Transport) -> StdioBinding {
        StdioBinding {
            command: raw.command.map(|command| command.value),
            args: raw
                .args
                .map(|args| args.value.into_iter().filter_map(|arg| self.argument(arg)).collect()),
            cwd: raw.cwd.map(|cwd| self.folder.join(cwd.value)),
            env: self.templates(raw.env, variable_name),
            pin_files: items(raw.pin_files).map(|path| path.value).collect(),
            pin_package: raw.pin_package.is_some_and(|pin| pin.value),
            sandbox: raw.sandbox.map(|sandbox| self.sandbox(sandbox.value.unwrap_or_default())),
        }
    }

    /// A path that is relative to the policy or to `~`. The `~` stays until a command is approved.
    fn path(&mut self, raw: raw::PathText) -> Option<PathBuf> {
        let folder = self.folder;
        let is_home = self.spelling(raw.place) == "~";
        let value = if is_home { "~".to_owned() } else { raw.value.unwrap_or_default() };
        self.check(&At { value, place: raw.place }, "bad path", |text| {
            let path = Path::new(text);
            if text.is_empty() || text.contains('\0') {
                Err("name a file or folder; `.` is the policy's own folder".to_owned())
            } else if text.contains("${") {
                Err("${VAR} does not expand here; write ~ for the home folder".to_owned())
            } else if path.starts_with("~") {
                Ok(path.to_owned())
            } else {
                Ok(folder.join(path).components().collect())
            }
        })
    }

    /// The text of the value at `place`, as it stands in the file.
    fn spelling(&self, place: Location) -> &str {
        let span = place.span();
        let bounds = span.byte_offset().zip(span.byte_len());
        bounds
            .and_then(|(start, len)| self.source.get(start as usize..(start + len) as usize))
            .unwrap_or_default()
    }

    fn argument(&mut self, argument: At<raw::Argument>) -> Option<Argument> {
        match argument.value {
            raw::Argument::Text(text) => Some(Argument::Exact(text)),
            raw::Argument::Spelled(()) => {
                Some(Argument::Exact(self.spelling(argument.place).to_owned()))
            }
            raw::Argument::Pattern(raw::Pattern { matches: None, path: Some(path) }) => {
                self.path(path).map(Argument::Path)
            }
            raw::Argument::Pattern(raw::Pattern { matches: Some(pattern), path: None }) => {
                self.check(&pattern, "bad regular expression", |source| {
                    // Compiled alone first, since `a)|(b` would slip out of the anchors.
                    let anchored =
                        Regex::new(source).and_then(|_| Regex::new(&format!("^(?:{source})$")));
                    anchored.map(Argument::Matches).map_err(|error| {
                        let error = error.to_string();
                        text::excerpt(error.rsplit("error: ").next().unwrap_or(&error), 200)
                    })
                })
            }
            raw::Argument::Pattern(_) => {
                let fix = "write {matches: REGEX} or {path: PATH}";
                self.mistakes.add(argument.place, "an argument needs exactly one key", fix);
                None
            }
        }
    }

    fn templates(
        &mut self,
        pairs: Option<At<Pairs<Text>>>,
        check_name: impl Fn(&str) -> Result<(), String>,
    ) -> BTreeMap<String, Template> {
        let pairs = pairs.into_iter().flat_map(|pairs| pairs.value.0);
        pairs
            .filter_map(|(name, value)| {
                // The mistake may be a value in the name, as in `TOKEN=value`.
                let shown = text::quote(&secret::display_word(&name.value));
                self.check(&name, &format!("bad name {shown}"), &check_name)?;
                Some((name.value, self.check(&value, "bad variable", Template::parse)?))
            })
            .collect()
    }

    fn remote(&mut self, kind: RemoteKind, raw: raw::Transport) -> RemoteBinding {
        let url =
            raw.url.as_ref().and_then(|url| {
                self.check(url, "bad URL", |url| match url.contains("${") {
                    true => Err("${VAR} does not expand here; leave a secret query parameter out"
                        .to_owned()),
                    false => parse_url(url),
                })
            });
        let choices = [("fail", OnPinLost::Fail), ("repin", OnPinLost::Repin)];
        let on_pin_lost =
            raw.on_pin_lost.as_ref().and_then(|word| self.one_of(word, "value", &choices));
        if url.as_ref().is_some_and(|url| url.scheme() == "http") {
            let repin = place(&raw.on_pin_lost).filter(|_| on_pin_lost == Some(OnPinLost::Repin));
            for (key, place) in [("on_pin_lost: repin", repin), ("pin_spki", place(&raw.pin_spki))]
            {
                if let Some(place) = place {
                    self.mistakes.add(
                        place,
                        format!("`{key}` needs https"),
                        "use an https URL, or remove this key",
                    );
                }
            }
        }
        for (key, list) in [("allow_addresses", &raw.allow_addresses), ("pin_spki", &raw.pin_spki)]
        {
            if let Some(list) = list.as_ref().filter(|list| list.value.is_empty()) {
                self.mistakes.add(
                    list.place,
                    format!("`{key}` is empty"),
                    "add an item, or remove the key",
                );
            }
        }
        let client_cert = match (raw.client_cert, raw.client_key) {
            (Some(cert), Some(key)) => {
                Some((self.folder.join(cert.value), self.folder.join(key.value)))
            }
            (Some(one), None) | (None, Some(one)) => {
                let fix = "give both; they may name the same file";
                self.mistakes.add(one.place, "`client_cert` and `client_key` go together", fix);
                None
            }
            (None, None) => None,
        };
        RemoteBinding {
            kind,
            url,
            headers: self.templates(raw.headers, check_header_name),
            allow_addresses: raw.allow_addresses.map(|list| {
                let message = |item: &Text| format!("bad address {}", text::quote(&item.value));
                list.value
                    .iter()
                    .filter_map(|item| self.check(item, &message(item), str::parse))
                    .collect()
            }),
            pin_dns: raw.pin_dns.map(|pin| pin.value),
            on_pin_lost: on_pin_lost.unwrap_or_default(),
            ca_file: raw.ca_file.map(|path| self.folder.join(path.value)),
            client_cert,
            pin_spki: items(raw.pin_spki)
                .filter_map(|pin| self.check(&pin, "bad key pin", key_pin))
                .collect(),
            oauth: raw.oauth.map(|oauth| self.oauth(oauth.value)),
        }
    }

    fn oauth(&mut self, raw: raw::OAuth) -> OAuth {
        if let (Some(secret), None) = (&raw.client_secret, &raw.client_id) {
            self.mistakes.add(
                secret.place,
                "`client_secret` needs `client_id`",
                "add the id of the client",
            );
        }
        let https = |url: &str| {
            Url::parse(url)
                .ok()
                .filter(|url| url.scheme() == "https")
                .ok_or("write an https URL".to_owned())
        };
        OAuth {
            client_id: raw.client_id,
            client_secret: raw
                .client_secret
                .and_then(|secret| self.check(&secret, "bad variable", Template::parse)),
            client_metadata_url: raw
                .client_metadata_url
                .and_then(|url| self.check(&url, "bad URL", https)),
            scopes: raw.scopes.unwrap_or_default(),
            issuer: raw.issuer,
            redirect_uri: raw
                .redirect_uri
                .and_then(|uri| self.check(&uri, "bad URL", crate::route::redirect_uri)),
        }
    }
}

fn key_pin(text: &str) -> Result<[u8; 32], String> {
    text.strip_prefix("sha256/")
        .and_then(|digest| BASE64_STANDARD.decode(digest).ok()?.try_into().ok())
        .ok_or(
            "write sha256/ and then the base64 of the SHA-256 of the key's SubjectPublicKeyInfo"
                .to_owned(),
        )
}
