//! The `transport` of a server that is reached by a URL.

use std::ops::Range;

use moorline_core::policy::RemoteKind;
use moorline_core::secret::{self, Secrets};
use moorline_core::text::quote;
use serde_json::json;
use url::Url;

use super::oauth;
use super::transport::{Transport, object};
use crate::hosts::rewrite::handover::Handover;
use crate::hosts::settings::Server;
use crate::hosts::settings::launch::Launch;
use crate::hosts::settings::variables::Expanded;

/// For the entry `server`, which `launch` starts as the policy's entry `name`.
pub fn bind(
    server: &Server,
    name: &str,
    launch: &Launch,
    url: &Expanded,
) -> Result<Transport, String> {
    let (handover, mut warnings) = (Handover::of(server, name), oauth::warnings(server));
    let url = bound_url(url, &launch.secrets(), &mut warnings)?;
    let oauth = oauth::bind(server, handover.client_secret);
    let transport = |kind| {
        object(json!({
            "type": if kind == RemoteKind::Sse { "sse" } else { "http" },
            "url": url.as_str(),
            "headers": handover.headers,
            "on_pin_lost": (url.scheme() == "https").then_some("repin"),
            "oauth": oauth,
        }))
    };
    let choices = server.remote_kinds().into_iter().map(transport).collect();
    Ok(Transport { choices, warnings, ..Transport::default() })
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
