//! Finding a server's authorization server: the resource's metadata names it, and its own metadata
//! gives its endpoints.

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use moorline_core::route::{
    IssuerVerdict, check_issuer, described_by, issuer_metadata_urls, oauth_url, resource_covers,
    resource_metadata_urls, same_issuer, with_path,
};
use moorline_core::text::quote;
use moorline_core::{Error, Result};
use serde_json::Value;
use url::Url;

use super::challenge;
use super::fetch::{Answer, fetch};
use crate::net::{Client, Request};

/// The most issuers of one resource that are asked for their metadata.
const MAX_ISSUERS: usize = 4;
/// The SDKs send a protocol version with a request for metadata, and some servers require one.
const PROTOCOL_VERSION: (HeaderName, HeaderValue) =
    (HeaderName::from_static("mcp-protocol-version"), HeaderValue::from_static("2025-11-25"));

/// A server's authorization server, and what the server asks of a login there.
pub(super) struct Authority {
    pub issuer: Issuer,
    /// The `resource` parameter, to the letter. A server without resource metadata gets none.
    pub resource: Option<String>,
    /// The scopes that the server suggests.
    pub scopes: Vec<String>,
    /// The `WWW-Authenticate` header that led here.
    pub challenge: Option<String>,
}

pub(super) struct Issuer {
    /// The identifier that its metadata gives.
    pub id: String,
    /// The identifier that the resource gives. It differs only if the policy allows that.
    pub named: Url,
    pub authorization_endpoint: Url,
    pub token_endpoint: Url,
    pub registration_endpoint: String,
    /// `None` if it publishes none, so that its endpoints are the defaults of 2025-03-26.
    metadata: Option<Answer>,
}

impl Issuer {
    fn published(named: Url, id: String, metadata: Answer) -> Result<Self> {
        let endpoint = |what, name| oauth_url(what, metadata.text(name).unwrap_or_default());
        Ok(Self {
            authorization_endpoint: endpoint("authorization endpoint", "authorization_endpoint")?,
            token_endpoint: endpoint("token endpoint", "token_endpoint")?,
            registration_endpoint: match metadata.text("registration_endpoint") {
                Some(endpoint) => endpoint.to_owned(),
                None => with_path(&named, "/register").into(),
            },
            id,
            named,
            metadata: Some(metadata),
        })
    }

    fn with_default_endpoints(named: Url) -> Self {
        Self {
            id: named.as_str().trim_end_matches('/').to_owned(),
            authorization_endpoint: with_path(&named, "/authorize"),
            token_endpoint: with_path(&named, "/token"),
            registration_endpoint: with_path(&named, "/register").into(),
            named,
            metadata: None,
        }
    }

    pub fn has_metadata(&self) -> bool {
        self.metadata.is_some()
    }

    /// A list in its metadata, such as `scopes_supported`.
    pub fn list(&self, name: &str) -> Option<Vec<String>> {
        self.metadata.as_ref()?.list(name)
    }

    /// A flag in its metadata.
    pub fn supports(&self, name: &str) -> bool {
        self.metadata.as_ref().is_some_and(|metadata| metadata.is_true(name))
    }
}

impl Authority {
    /// Finds the authorization server, starting from the `WWW-Authenticate` header if there was one.
    pub async fn discover(client: &Client, challenge: Option<String>) -> Result<Self> {
        let settings = client.approved().binding().oauth.as_ref();
        let trusted = settings.and_then(|settings| settings.issuer.as_deref());
        let mut discovery = Discovery { client, trusted, failure: None };
        let header = challenge.as_deref().unwrap_or_default();
        let metadata = discovery.resource_metadata(header).await?;
        let issuer = discovery.issuer(metadata.as_ref()).await?;
        client.admit_for_oauth(&issuer.authorization_endpoint).await?;
        client.admit_for_oauth(&issuer.token_endpoint).await?;

        let mut scopes = challenge::scopes(header);
        if scopes.is_empty()
            && let Some(metadata) = &metadata
        {
            scopes = metadata.list("scopes_supported").unwrap_or_default();
        }
        let resource = metadata.and_then(|metadata| metadata.text("resource").map(str::to_owned));
        Ok(Self { issuer, resource, scopes, challenge })
    }

    /// Whether the server or its issuer says anywhere that it uses OAuth.
    pub fn is_published(&self) -> bool {
        self.resource.is_some() || self.issuer.has_metadata()
    }
}

struct Discovery<'a> {
    client: &'a Client,
    /// The policy's `oauth.issuer`.
    trusted: Option<&'a str>,
    /// The first thing that went wrong. It is the outcome unless another URL has the metadata.
    failure: Option<Error>,
}

impl Discovery<'_> {
    fn server(&self) -> &Url {
        self.client.approved().url()
    }

    async fn resource_metadata(&mut self, header: &str) -> Result<Option<Answer>> {
        let mut urls = resource_metadata_urls(self.server());
        if let Some(advertised) = challenge::parameter(header, "resource_metadata")
            && let Some(url) = self.supplied_url("resource metadata URL", &advertised)
        {
            urls.retain(|other| *other != url);
            urls.insert(0, url);
        }
        let Some(metadata) = self.first_document(urls, &["resource"]).await else {
            return Ok(None);
        };
        let resource = metadata.text("resource").unwrap_or_default();
        if !Url::parse(resource).is_ok_and(|resource| resource_covers(&resource, self.server())) {
            return Err(Error::TransportSpoofing(format!(
                "the login is refused: {} describes the resource {}, which is not this server.",
                metadata.source,
                quote(resource.split('?').next().unwrap_or_default())
            )));
        }
        Ok(Some(metadata))
    }

    async fn issuer(&mut self, resource: Option<&Answer>) -> Result<Issuer> {
        let named = self.named_issuers(resource);
        for url in named.iter().take(MAX_ISSUERS) {
            match self.published_issuer(url, false).await {
                Ok(Some(issuer)) => return Ok(issuer),
                Ok(None) => {}
                Err(error) => _ = self.failure.get_or_insert(error),
            }
        }
        // A server of 2025-03-26 is its own issuer.
        let server = with_path(self.server(), self.server().path());
        if named.is_empty()
            && let Some(issuer) = self.published_issuer(&server, true).await?
        {
            return Ok(issuer);
        }
        if let Some(error) = self.failure.take() {
            return Err(error);
        }
        let url = named.into_iter().next().unwrap_or_else(|| with_path(&server, "/"));
        check_issuer(&url, url.as_str(), self.trusted)?;
        Ok(Issuer::with_default_endpoints(url))
    }

    /// The issuers that the resource names: the policy's alone, if that is among them.
    fn named_issuers(&mut self, resource: Option<&Answer>) -> Vec<Url> {
        let Some(resource) = resource else { return Vec::new() };
        let mut names = resource.list("authorization_servers").unwrap_or_default();
        names.extend(
            resource.json.get("authorization_server").and_then(Value::as_str).map(Into::into),
        );
        if let Some(trusted) = self.trusted
            && names.iter().any(|name| same_issuer(name, trusted))
        {
            names.retain(|name| same_issuer(name, trusted));
        }
        names.iter().filter_map(|name| self.supplied_url("authorization server", name)).collect()
    }

    /// The issuer whose metadata is published for `url`, if there is any.
    async fn published_issuer(&mut self, url: &Url, is_server: bool) -> Result<Option<Issuer>> {
        let Some(metadata) = self.issuer_metadata(url).await else { return Ok(None) };
        let mut named = described_by(url).unwrap_or_else(|| url.clone());
        let claimed =
            metadata.text("issuer").unwrap_or(named.as_str().trim_end_matches('/')).to_owned();
        // Nothing has named the issuer, so the server may use any identifier at its own origin.
        if is_server {
            let own = Url::parse(&claimed).ok().filter(|claimed| claimed.origin() == url.origin());
            named = own.unwrap_or_else(|| with_path(url, "/"));
        }
        if check_issuer(&named, &claimed, self.trusted)? == IssuerVerdict::Accept {
            return Issuer::published(named, claimed, metadata).map(Some);
        }
        let named = oauth_url("authorization server", &claimed)?;
        let Some(metadata) = self.issuer_metadata(&named).await else {
            return Err(self.failure.take().unwrap_or_else(|| {
                Error::Connection(format!("the issuer {} publishes no metadata.", quote(&claimed)))
            }));
        };
        let claimed = metadata.text("issuer").unwrap_or(&claimed).to_owned();
        check_issuer(&named, &claimed, self.trusted)?;
        Issuer::published(named, claimed, metadata).map(Some)
    }

    async fn issuer_metadata(&mut self, issuer: &Url) -> Option<Answer> {
        let required = ["authorization_endpoint", "token_endpoint"];
        self.first_document(issuer_metadata_urls(issuer), &required).await
    }

    /// The first of `urls` that has a document with the `required` members. Many sites answer any
    /// path with their front page, so anything else counts as absent.
    async fn first_document(&mut self, urls: Vec<Url>, required: &[&str]) -> Option<Answer> {
        let mut unreachable = None;
        for url in urls {
            if unreachable == Some(url.origin()) {
                continue;
            }
            let request =
                Request::new(Method::GET, url.clone(), HeaderMap::from_iter([PROTOCOL_VERSION]));
            let error = match fetch(self.client, request).await {
                Ok(answer) if answer.is_unavailable() => Error::Connection(format!(
                    "{} answered {}. Try again later.",
                    answer.source, answer.status
                )),
                Ok(answer) => {
                    let is_complete = required.iter().all(|name| answer.text(name).is_some());
                    if answer.status.is_success() && is_complete {
                        return Some(answer);
                    }
                    continue;
                }
                Err(error @ (Error::DnsResolution(_) | Error::PinnedConnection(_))) => {
                    unreachable = Some(url.origin());
                    error
                }
                Err(error) => error,
            };
            self.failure.get_or_insert(error);
        }
        None
    }

    /// Reads a URL that the server supplies, which may be just a path.
    fn supplied_url(&mut self, what: &str, text: &str) -> Option<Url> {
        let origin = self.server().origin().ascii_serialization();
        let base = if text.starts_with('/') { origin.as_str() } else { "" };
        match oauth_url(what, &format!("{base}{}", text.trim())) {
            Ok(url) => Some(url),
            Err(error) => {
                self.failure.get_or_insert(error);
                None
            }
        }
    }
}
