//! The `transport` that binds a host's server: as exact as it can be without holding a secret.

use std::ops::Range;
use std::path::PathBuf;

use moorline_core::origin::loads_code;
use moorline_core::policy::RemoteKind;
use moorline_core::text::quote;
use serde_json::Value;
use url::Url;

use super::launch::{Launch, Origin};
use super::script::Local;
use super::secrets;
use super::settings::Server;
use super::variables::Expanded;
use super::wrap::Handover;
use super::yaml::Yaml;

/// How the policy will bind a server.
#[derive(Clone)]
pub struct Transport {
    /// The value of the key. Where the host would try both remote types, there is one for each.
    pub choices: Vec<Yaml>,
    /// The folder that it binds.
    pub cwd: Option<PathBuf>,
    /// Where the binding is looser than the user might think.
    pub warnings: Vec<String>,
}

impl Transport {
    /// For the entry `server`, which `launch` starts as the policy's entry `name`.
    pub fn of(server: &Server, name: &str, launch: &Launch) -> Result<Self, String> {
        match &launch.origin {
            Origin::Command(words) => stdio(words, launch, Local::of(server, launch)),
            Origin::Url(url) => remote(url, launch, server, Handover::of(server, name)),
        }
    }
}

fn stdio(words: &[Expanded], launch: &Launch, local: Local) -> Result<Transport, String> {
    let command = words.first().ok_or("its `command` is empty")?;
    if command.follows_workspace {
        return Err("its command depends on the folder that is open; move the entry to a project's settings".into());
    }
    let (known, mut warnings) = (launch.secrets(), Vec::new());
    let mut args = Vec::new();
    for (position, (previous, word)) in (1..).zip(words.iter().zip(words.iter().skip(1))) {
        // Code is bound exactly, even where a variable leads to it.
        if local.scripts.iter().any(|(at, _)| *at == position) {
            args.push(Yaml::from(&word.text));
            continue;
        }
        let secret = secrets::with_known(&previous.text, &word.text, &known);
        if secret.iter().any(|part| !word.varying.iter().any(|varying| overlap(part, varying))) {
            warnings.push(format!(
                "argument {position} looks like a secret, which other programs can read there. The policy has a \
                 pattern in its place."
            ));
        }
        args.push(argument(word, secret));
    }

    let mut env = Vec::new();
    for (name, value) in launch.env.iter().filter(|(name, _)| loads_code(name)) {
        let is_fixed =
            value.varying.is_empty() && secrets::in_variable(name, &value.text).is_empty();
        if !is_fixed {
            warnings.push(format!(
                "{} can load code, and the policy accepts whatever value the host gives it.",
                quote(name)
            ));
        }
        env.push((
            name,
            Some(
                if is_fixed { value.text.replace("${", "$${") } else { format!("${{{name}}}") }
                    .into(),
            ),
        ));
    }
    let scripts: Vec<_> =
        local.scripts.iter().map(|(_, path)| path.to_string_lossy().into()).collect();
    let transport = Yaml::map([
        ("type", Some("stdio".into())),
        ("command", Some(Yaml::from(&command.text))),
        ("args", Some(Yaml::List(args))),
        ("cwd", local.cwd.as_ref().map(|folder| folder.to_string_lossy().into())),
        ("env", Some(Yaml::map(env))),
        ("pin_files", (!scripts.is_empty()).then_some(Yaml::List(scripts))),
    ]);
    Ok(Transport { choices: vec![transport], cwd: local.cwd, warnings })
}

/// The text of `word`, or a pattern if it has parts that vary or are `secret`.
fn argument(word: &Expanded, mut secret: Vec<Range<usize>>) -> Yaml {
    secret.extend(word.varying.iter().cloned());
    if secret.is_empty() {
        return Yaml::from(&word.text);
    }
    let hole = |part: Range<usize>| {
        let varies = word.varying.iter().any(|varying| overlap(&part, varying));
        let value = word.text.get(part.clone()).unwrap_or_default();
        match varies {
            _ if value.contains('\n') => "(?s:.*)",
            // A value must not turn into an option of the command.
            true if part.start == 0 && !value.starts_with('-') => "([^-].*)?",
            false if !value.contains(char::is_whitespace) => r"\S+",
            _ => ".*",
        }
        .to_owned()
    };
    let keep = |text: &str| regex::escape(text).replace(r"\-", "-");
    Yaml::map([("matches", Some(secrets::rewrite(&word.text, secret, keep, hole).into()))])
}

fn remote(
    written: &Expanded,
    launch: &Launch,
    server: &Server,
    handover: Handover,
) -> Result<Transport, String> {
    let mut warnings = Vec::new();
    let url = bound_url(written, &launch.secrets(), &mut warnings)?;
    let headers =
        Yaml::map(handover.headers.iter().map(|(header, value)| (header, Some(value.into()))));
    let oauth = oauth(server, handover.client_secret);
    let transport = |kind| {
        Yaml::map([
            ("type", Some(if kind == RemoteKind::Sse { "sse" } else { "http" }.into())),
            ("url", Some(url.as_str().into())),
            ("headers", Some(headers.clone())),
            ("on_pin_lost", (url.scheme() == "https").then(|| "repin".into())),
            ("oauth", Some(oauth.clone())),
        ])
    };
    Ok(Transport {
        choices: server.remote_kinds().into_iter().map(transport).collect(),
        cwd: None,
        warnings,
    })
}

/// The URL down to its first secret path segment, with the query parameters that are plain settings.
fn bound_url(
    written: &Expanded,
    known: &[&str],
    warnings: &mut Vec<String>,
) -> Result<Url, String> {
    // A stand-in for part of the host's name would send the entry's headers to a stranger.
    let before = |part: &Range<usize>| {
        written.text.get(..part.start).unwrap_or_default().matches(['/', '?']).count()
    };
    if !written.unset.is_empty() && written.varying.iter().any(|part| before(part) < 3) {
        return Err("its URL depends on a value that only the host has".into());
    }
    let full =
        Url::parse(&written.text).map_err(|error| format!("its URL cannot be read: {error}"))?;
    if !full.username().is_empty() || full.password().is_some() {
        return Err(
            "its URL has a user-info part (NAME@), which the guard refuses; use a header".into()
        );
    }
    // A variable that supplies the start of the URL says where the server is. A later one may be a key.
    let later = written
        .varying
        .iter()
        .filter(|part| part.start > 0)
        .filter_map(|part| written.text.get(part.clone()));
    let supplied: Vec<_> =
        later.flat_map(|value| value.split('/')).filter(|value| !value.is_empty()).collect();
    let has_secret = |text: &str| {
        known
            .iter()
            .any(|secret| text.contains(secret) || (text.len() >= 8 && secret.contains(text)))
    };

    let mut url = full.clone();
    url.set_fragment(None);
    let segments: Vec<_> = full.path().split('/').collect();
    let is_secret = |segment: &&str| {
        has_secret(segment) || secrets::looks_random(segment, 16) || supplied.contains(segment)
    };
    if let Some(first) = segments.iter().position(is_secret) {
        url.set_path(&(segments.split_at(first).0.join("/") + "/"));
        warnings.push(format!(
            "its path may hold a secret, so the policy binds only {}.",
            quote(url.path())
        ));
    }

    let pairs: Vec<_> = full.query_pairs().collect();
    let is_setting = |name: &str, value: &str| {
        let is_single =
            pairs.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name)).count() == 1;
        let is_word = |text: &str| {
            let is_plain = text.len() <= 64
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-,.".contains(c));
            is_plain
                && !secrets::looks_random(text, 6)
                && !has_secret(text)
                && !supplied.iter().any(|part| text.contains(part))
        };
        is_single
            && !secrets::may_grant(name, value)
            && !value.is_empty()
            && is_word(name)
            && is_word(value)
    };
    let settings: Vec<_> = pairs.iter().filter(|(name, value)| is_setting(name, value)).collect();
    url.set_query(None);
    if !settings.is_empty() {
        url.query_pairs_mut().extend_pairs(settings);
    }
    Ok(url)
}

/// The `oauth` key, from the settings of Claude Code, Gemini CLI, VS Code, Cursor or Codex.
fn oauth(server: &Server, client_secret: Option<String>) -> Yaml {
    let expanded =
        |pointers: &[&str]| Some(super::variables::expand(server, &server.text(pointers)?).text);
    let scopes = ["/oauth/scopes", "/auth/scopes", "/scopes"]
        .into_iter()
        .find_map(|pointer| server.get(pointer));
    let scopes = scopes.map(|scopes| match scopes {
        Value::Array(items) => items.iter().filter_map(Value::as_str).map(Yaml::from).collect(),
        text => text.as_str().unwrap_or_default().split_whitespace().map(Yaml::from).collect(),
    });
    let redirect = expanded(&["/oauth/redirectUri", "/oauth/callback_url"])
        .and_then(|uri| Url::parse(&uri).ok()?.port());
    let port = expanded(&["/oauth/callbackPort", "/oauth/callback_port"])
        .and_then(|port| port.parse().ok());
    Yaml::map([
        (
            "client_id",
            expanded(&["/oauth/clientId", "/oauth/client_id", "/auth/CLIENT_ID"]).map(Yaml::from),
        ),
        ("client_secret", client_secret.map(Yaml::from)),
        ("scopes", scopes.map(Yaml::List)),
        ("callback_port", port.or(redirect).map(Yaml::Number)),
    ])
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start <= b.end && b.start <= a.end
}
