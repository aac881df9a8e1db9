//! Matching a URL against its binding.

use std::sync::Arc;

use url::Url;

use super::{Fit, Surroundings, differs};
use crate::policy::{Binding, Entry, RemoteBinding, RemoteKind};
use crate::text::{looks_random, quote};
use crate::{Error, Result};

/// A server to reach by URL.
#[derive(Clone)]
pub struct Remote {
    pub(super) url: String,
    headers: Vec<(String, String)>,
    pin_dns: bool,
}

impl Remote {
    /// The server at `url`, with DNS pinned.
    pub fn new(url: impl Into<String>) -> Self {
        Self { url: url.into(), headers: Vec::new(), pin_dns: true }
    }

    /// Adds a header to each request. A header of the same name in the policy replaces it.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Whether the first DNS answer holds for the session. A `pin_dns` in the policy beats this.
    pub fn pin_dns(mut self, pin: bool) -> Self {
        self.pin_dns = pin;
        self
    }

    pub(super) fn approve(
        self,
        url: Url,
        kind: Option<RemoteKind>,
        entry: Option<&Arc<Entry>>,
        name: &str,
        surroundings: &Surroundings<'_>,
    ) -> Result<ApprovedUrl> {
        let binding = match entry.and_then(|entry| entry.transport.as_ref()) {
            Some(Binding::Remote(binding)) => RemoteBinding::clone(binding),
            _ => {
                let by_custom =
                    if url.path().ends_with("/sse") { RemoteKind::Sse } else { RemoteKind::Http };
                RemoteBinding { kind: kind.unwrap_or(by_custom), ..RemoteBinding::default() }
            }
        };
        let mut headers = self.headers;
        for (header, template) in &binding.headers {
            headers.retain(|(other, _)| !other.eq_ignore_ascii_case(header));
            headers.push((
                header.clone(),
                surroundings.expand(template, name, &format!("headers.{header}"))?,
            ));
        }
        for (header, value) in &mut headers {
            // A token read from a file often ends in a line break.
            *value = value.trim().to_owned();
            let control = value.contains(|c: char| c.is_control() && c != '\t');
            check_header_name(header)
                .and(if control {
                    Err("its value holds a line break or control character".to_owned())
                } else {
                    Ok(())
                })
                .map_err(|fix| {
                    Error::Configuration(format!(
                        "the header {} cannot be sent: {fix}.",
                        quote(header)
                    ))
                })?;
        }
        let secret = binding.oauth.as_ref().and_then(|oauth| oauth.client_secret.as_ref());
        Ok(ApprovedUrl {
            entry: name.to_owned(),
            url,
            headers,
            client_secret: secret
                .map(|secret| surroundings.expand(secret, name, "oauth.client_secret"))
                .transpose()?,
            pin_dns: binding.pin_dns.unwrap_or(self.pin_dns),
            binding,
        })
    }
}

impl From<&str> for Remote {
    fn from(url: &str) -> Self {
        Self::new(url)
    }
}

impl From<String> for Remote {
    fn from(url: String) -> Self {
        Self::new(url)
    }
}

/// Parses and normalises a server's URL. The error is the fix, and quotes nothing of the URL.
pub fn parse_url(text: &str) -> std::result::Result<Url, String> {
    let mut url = Url::parse(text)
        .map_err(|error| format!("{error}; write one such as https://example.com/mcp"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("it must start with http:// or https://".to_owned());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a user-info part (NAME@) can disguise the host; put credentials in `headers`"
            .to_owned());
    }
    url.set_fragment(None);
    Ok(url)
}

/// Whether a policy or a caller may send the header. The error is the fix.
pub fn check_header_name(name: &str) -> std::result::Result<(), String> {
    let name = name.to_ascii_lowercase();
    if !crate::message::is_token(&name) {
        return Err("a header's name has letters, digits and -".to_owned());
    }
    let framing = ["host", "content-length", "transfer-encoding", "connection", "upgrade"];
    if framing.contains(&name.as_str()) || ["mcp-method", "mcp-name"].contains(&name.as_str()) {
        return Err("Moorline sets this header itself; remove it".to_owned());
    }
    Ok(())
}

pub(super) fn fit(url: &Url, kind: Option<RemoteKind>, binding: &Binding) -> Fit {
    let Binding::Remote(remote) = binding else {
        return differs(0, "the policy binds it to a command, and this is a URL");
    };
    let specificity = match &remote.url {
        Some(bound) => fit_url(url, bound)?,
        None => [0; 3],
    };
    match kind {
        Some(RemoteKind::Sse) if remote.kind == RemoteKind::Http => {
            differs(5, "its type must be http, and is sse")
        }
        Some(RemoteKind::Http) if remote.kind == RemoteKind::Sse => {
            differs(5, "its type must be sse, and is http")
        }
        _ => Ok(specificity),
    }
}

fn fit_url(url: &Url, bound: &Url) -> Fit {
    if url.origin() != bound.origin() {
        let [wanted, found] = [bound, url].map(|url| quote(&url.origin().ascii_serialization()));
        let closeness = 1 + usize::from(url.host() == bound.host());
        return differs(
            closeness,
            format!("the scheme, host and port must be {wanted}, and are {found}"),
        );
    }
    let (path, prefix) = (normal_path(url), normal_path(bound));
    let Some(rest) = path
        .strip_prefix(&prefix)
        .filter(|rest| rest.is_empty() || rest.starts_with('/') || prefix.ends_with('/'))
    else {
        return differs(
            3,
            format!(
                "the path must be {} or below it, and is {}",
                quote(&display_path(&prefix)),
                quote(&display_path(&path))
            ),
        );
    };
    // A server or gateway may decode once more, or strip `;parameters`, before it resolves dots.
    let dots = rest.split('/').any(|segment| segment.split([';', '%']).next() == Some(".."));
    if dots || ["%2F", "%5C", "%252", "%255"].iter().any(|code| rest.contains(code)) {
        return differs(
            4,
            format!(
                "the path has an encoded `/`, `\\` or dot segment that could leave {}",
                quote(&display_path(&prefix))
            ),
        );
    }
    // Some servers ignore the case of a name, or split at `;` too.
    let query = url.query().unwrap_or_default().replace(';', "&");
    for (name, value) in bound.query_pairs() {
        let namesakes = url::form_urlencoded::parse(query.as_bytes())
            .filter(|pair| pair.0.eq_ignore_ascii_case(&name));
        let allowed = bound.query_pairs().filter(|pair| pair.0.eq_ignore_ascii_case(&name)).count();
        if namesakes.count() != allowed
            || !url.query_pairs().any(|pair| pair.0 == name && pair.1 == value)
        {
            return differs(
                4,
                format!("the query must have {} once, with the policy's value", quote(&name)),
            );
        }
    }
    Ok([1, prefix.len(), bound.query_pairs().count()])
}

/// The path with percent-encoding in its normal form (RFC 3986, 6.2.2).
fn normal_path(url: &Url) -> String {
    let mut pieces = url.path().split('%');
    let mut path = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (code, rest) = piece.split_at_checked(2).unwrap_or(("", piece));
        match u8::from_str_radix(code, 16) {
            Ok(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                path.push(byte.into())
            }
            Ok(_) => path.extend(["%", &code.to_ascii_uppercase()]),
            // Left bare, it would make a new escape of what follows it, as in `%%32e`.
            Err(_) => path.extend(["%25", code]),
        }
        path.push_str(rest);
    }
    path
}

/// A URL that passed the policy, with all that is needed to dial it. Only the check can make one.
#[derive(Clone)]
pub struct ApprovedUrl {
    entry: String,
    url: Url,
    binding: RemoteBinding,
    headers: Vec<(String, String)>,
    client_secret: Option<String>,
    pin_dns: bool,
}

impl ApprovedUrl {
    /// The name of the policy entry, for messages and stored tokens.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// The URL. Its query may hold a secret: show it through [`display_url`].
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The entry's transport settings, or the defaults for a server that has no entry.
    pub fn binding(&self) -> &RemoteBinding {
        &self.binding
    }

    /// The caller's headers and the policy's, expanded and valid. Their values are secrets.
    pub fn headers(&self) -> &[(String, String)] {
        &self.headers
    }

    /// The OAuth client's secret, expanded.
    pub fn client_secret(&self) -> Option<&str> {
        self.client_secret.as_deref()
    }

    /// Whether the first DNS answer holds for the session.
    pub fn pin_dns(&self) -> bool {
        self.pin_dns
    }
}

/// `url` without what may be a secret: user-info, query, fragment, and path segments that look like keys.
pub fn display_url(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), display_path(url.path()))
}

fn display_path(path: &str) -> String {
    let segments =
        path.split('/').map(|segment| if looks_random(segment, 16) { "..." } else { segment });
    segments.collect::<Vec<_>>().join("/")
}
