//! Matching a URL against its binding.

use std::sync::Arc;

use url::Url;

use super::{Fit, Surroundings, differs};
use crate::address::AddressRule;
use crate::policy::{Binding, Entry, RemoteBinding, RemoteKind, check_header_name};
use crate::secret::{Secrets, display_path};
use crate::text::quote;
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
            let value = surroundings.expand(template, name, &format!("headers.{header}"))?;
            if !(template.is_optional() && value.trim().is_empty()) {
                headers.push((header.clone(), value));
            }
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
        let client_secret = binding.oauth.as_ref().and_then(|oauth| oauth.client_secret.as_ref());
        let client_secret = client_secret
            .map(|secret| surroundings.expand(secret, name, "oauth.client_secret"))
            .transpose()?;

        let mut secrets = Secrets::default();
        for (header, value) in &headers {
            secrets.add_setting(&format!("headers.{}", header.to_ascii_lowercase()), value);
        }
        for (header, template) in &binding.headers {
            let source = format!("headers.{}", header.to_ascii_lowercase());
            surroundings.add_variables_of(template, &source, &mut secrets);
        }
        if let Some(client_secret) = &client_secret {
            secrets.add_setting("oauth.client_secret", client_secret);
        }
        secrets.add_url(&url);
        Ok(ApprovedUrl {
            entry: name.to_owned(),
            url,
            headers,
            client_secret,
            secrets,
            pin_dns: binding.pin_dns.unwrap_or(self.pin_dns),
            binding,
            address_ceilings: Vec::new(),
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

/// The last two labels of the host. Some services put a key in an earlier one.
pub(super) fn domain(url: &Url) -> String {
    let labels: Vec<_> = url.host_str().unwrap_or_default().split('.').collect();
    labels.last_chunk::<2>().map_or(labels.as_slice(), |last| last).concat()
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
    address_ceilings: Vec<Vec<AddressRule>>,
    headers: Vec<(String, String)>,
    client_secret: Option<String>,
    secrets: Secrets,
    pin_dns: bool,
}

impl ApprovedUrl {
    /// The name of the policy entry, for messages and stored tokens.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// The URL. Its query may hold a secret: show it through [`crate::secret::display_url`].
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The entry's transport settings, or the defaults for a server that has no entry.
    pub fn binding(&self) -> &RemoteBinding {
        &self.binding
    }

    /// Holds it to the `allow_addresses`, `pin_dns` and `pin_spki` of a managed policy's binding too.
    /// The entry's own checks go on as before, so a ceiling never admits what they would refuse.
    pub fn restrict(&mut self, ceiling: &RemoteBinding) -> Result<()> {
        self.address_ceilings.extend(ceiling.allow_addresses.clone());
        self.pin_dns |= ceiling.pin_dns == Some(true);
        if ceiling.pin_spki.is_empty() {
            return Ok(());
        }
        let own = &self.binding.pin_spki;
        let mut common = ceiling.pin_spki.clone();
        common.retain(|key| own.is_empty() || own.contains(key));
        if common.is_empty() || self.url.scheme() != "https" {
            return Err(Error::TransportSpoofing(format!(
                "{} cannot have a key that the managed policy's `pin_spki` lists. Nothing was dialled. Use https, \
                 and remove the entry's own `pin_spki`.",
                quote(&self.entry)
            )));
        }
        self.binding.pin_spki = common;
        Ok(())
    }

    /// The `allow_addresses` of each binding that was given to [`Self::restrict`].
    pub fn address_ceilings(&self) -> &[Vec<AddressRule>] {
        &self.address_ceilings
    }

    /// The caller's headers and the policy's, expanded and valid. Their values are secrets.
    pub fn headers(&self) -> &[(String, String)] {
        &self.headers
    }

    /// The OAuth client's secret, expanded.
    pub fn client_secret(&self) -> Option<&str> {
        self.client_secret.as_deref()
    }

    /// What the server is sent that may be secret.
    pub fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// Whether the first DNS answer holds for the session.
    pub fn pin_dns(&self) -> bool {
        self.pin_dns
    }
}
