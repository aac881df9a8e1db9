//! The `transport` that binds a host's server: as exact as it can be without holding a secret.

use std::ops::Range;
use std::path::PathBuf;

use moorline_core::origin::loads_code;
use moorline_core::policy::RemoteKind;
use moorline_core::route::redirect_uri;
use moorline_core::secret::{self, Secrets};
use moorline_core::text::quote;
use serde_json::Value;
use url::Url;

use super::argument;
use super::launch::{Launch, Origin, is_local_path};
use super::places::Host;
use super::script::Local;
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
    let texts: Vec<_> = words.iter().map(|word| word.text.as_str()).collect();
    let mut secret_parts = launch.secret_parts(&texts).into_iter().skip(1);
    let (mut args, mut warnings) = (Vec::new(), Vec::new());
    for (position, [previous, word]) in (1..).zip(words.array_windows()) {
        let secret = secret_parts.next().unwrap_or_default();
        // Code is bound exactly, even where a variable leads to it.
        if local.scripts.iter().any(|(at, _)| *at == position) {
            args.push(Yaml::from(&word.text));
            continue;
        }
        let (argument, warning) = argument::bind(&previous.text, word, secret);
        warnings.extend(warning.map(|warning| format!("argument {position} {warning}")));
        args.push(argument);
    }

    let mut env = Vec::new();
    for (name, value) in launch.env.iter().filter(|(name, _)| loads_code(name)) {
        let is_fixed = value.varying.is_empty()
            && secret::find_in_variable(name, &value.text, &is_local_path).is_empty();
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
    known: &Secrets,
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
    let repeated = known.find(&written.text);
    let has_secret = |text: &str| {
        // A secret with a `/` or `&` in it spans several segments or parameters.
        let mut repeated = repeated.iter().filter_map(|part| written.text.get(part.clone()));
        !known.find(text).is_empty() || text.len() >= 8 && repeated.any(|it| it.contains(text))
    };

    let mut url = full.clone();
    url.set_fragment(None);
    let segments: Vec<_> = full.path().split('/').collect();
    let is_secret = |segment: &&str| {
        has_secret(segment) || secret::looks_random(segment, 16) || supplied.contains(segment)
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
                && !secret::looks_random(text, 6)
                && !has_secret(text)
                && !supplied.iter().any(|part| text.contains(part))
        };
        is_single
            && !secret::may_grant(name, value)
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
    let client_id = expanded(&["/oauth/clientId", "/oauth/client_id", "/auth/CLIENT_ID"]);
    // A registered client is registered with the redirect URI that its host would use.
    let port = expanded(&["/oauth/callbackPort", "/oauth/callback_port"]);
    let port = port.map(|port| format!(":{port}")).unwrap_or_default();
    let usual = client_id.as_ref().map(|_| match server.place.host {
        Host::ClaudeCode => format!("http://localhost{port}/callback"),
        Host::Gemini => format!("http://localhost{port}/oauth/callback"),
        _ => format!("http://127.0.0.1{port}/callback"),
    });
    let redirect_uri = expanded(&["/oauth/redirectUri", "/oauth/callback_url"])
        .or(usual)
        .filter(|uri| redirect_uri(uri).is_ok());
    Yaml::map([
        ("client_id", client_id.map(Yaml::from)),
        ("client_secret", client_secret.map(Yaml::from)),
        ("scopes", scopes.map(Yaml::List)),
        ("redirect_uri", redirect_uri.map(Yaml::from)),
    ])
}
