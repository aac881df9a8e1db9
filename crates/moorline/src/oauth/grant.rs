//! What a login yields, and whom it is good for.

use std::time::{Duration, SystemTime};

use moorline_core::lock::short_digest;
use moorline_core::origin::ApprovedUrl;
use moorline_core::route::{described_by, resource_covers, same_issuer};
use serde::{Deserialize, Serialize};
use url::Url;

use super::challenge;
use super::discovery::{Authority, Issuer};
use super::token_endpoint::{ClientCredentials, TokenEndpoint, TokenResponse};

/// How long before its end a token is refreshed, unless that is more than half its life.
const REFRESH_MARGIN: Duration = Duration::from_secs(30);

/// The names of the fields are those of the stored format.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    pub credentials: Credentials,
    /// The secret of a client that registered itself. The policy's own is never stored.
    pub client_secret: Option<String>,
    /// The `WWW-Authenticate` header that led to the issuer.
    pub challenge: Option<String>,
    /// The scopes that the login asked for.
    pub scopes: Vec<String>,
    /// The scopes that the server has demanded since, which the next login adds.
    pub wanted: Vec<String>,
    /// Release 0.1.0 did not store it. Such a grant gets it at its next refresh.
    pub token_endpoint: Option<TokenEndpoint>,
    /// The issuer as the resource named it.
    pub named_issuer: Option<String>,
    /// The digest of the query in the URL of the login. A query may choose a tenant.
    pub query_digest: Option<String>,
    /// How many refreshes in a row got status 500.
    #[serde(default)]
    pub failed_refreshes: u32,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Credentials {
    pub client_id: String,
    pub token_response: Option<TokenResponse>,
    /// In seconds since 1970.
    pub token_received_at: Option<u64>,
    pub issuer: Option<String>,
}

impl Grant {
    pub fn access_token(&self) -> Option<&str> {
        Some(&self.credentials.token_response.as_ref()?.access_token)
    }

    pub fn refresh_token(&self) -> Option<&str> {
        self.credentials.token_response.as_ref()?.refresh_token.as_deref()
    }

    pub fn client<'a>(&'a self, approved: &'a ApprovedUrl) -> ClientCredentials<'a> {
        let secret = self.client_secret.as_deref().or(approved.client_secret());
        ClientCredentials { id: &self.credentials.client_id, secret }
    }

    /// Takes on tokens that have just come. An issuer that does not rotate the refresh token sends none.
    pub fn set_tokens(&mut self, mut tokens: TokenResponse) {
        if tokens.refresh_token.is_none() {
            tokens.refresh_token = self.refresh_token().map(str::to_owned);
        }
        self.credentials.token_response = Some(tokens);
        self.credentials.token_received_at =
            SystemTime::UNIX_EPOCH.elapsed().ok().map(|now| now.as_secs());
        self.failed_refreshes = 0;
    }

    /// Whether the access token is near its end, or past it.
    pub fn is_due(&self) -> bool {
        self.ends_within(REFRESH_MARGIN)
    }

    pub fn has_expired(&self) -> bool {
        self.ends_within(Duration::ZERO)
    }

    fn ends_within(&self, margin: Duration) -> bool {
        let end = || {
            let life = Duration::from_secs(self.credentials.token_response.as_ref()?.expires_in?);
            let received = Duration::from_secs(self.credentials.token_received_at?);
            SystemTime::UNIX_EPOCH.checked_add(received.checked_add(life - margin.min(life / 2))?)
        };
        end().is_some_and(|end| end <= SystemTime::now())
    }

    pub fn is_from(&self, issuer: &Issuer) -> bool {
        // Release 0.1.0 knew an issuer without metadata by its token endpoint.
        let own = self.credentials.issuer.as_deref().unwrap_or_default();
        same_issuer(own, &issuer.id) || own == issuer.token_endpoint.as_str()
    }

    /// Whether the entry may use it: its policy has not since named another client or issuer, and
    /// the tokens are not for a resource that leaves its URL out.
    pub fn fits(&self, approved: &ApprovedUrl) -> bool {
        let settings = approved.binding().oauth.clone().unwrap_or_default();
        let mut issuers = self.credentials.issuer.iter().chain(&self.named_issuer);
        let is_for_other_resource = match (&self.token_endpoint, self.resource()) {
            (_, None) => false,
            (Some(_), Some(resource)) => !resource_covers(&resource, approved.url()),
            // A guess counts only if it is a URL that the entry could have been used with.
            (None, Some(guess)) => {
                !resource_covers(&guess, approved.url()) && resource_covers(approved.url(), &guess)
            }
        };
        settings.client_id.is_none_or(|id| id == self.credentials.client_id)
            && settings.issuer.is_none_or(|trusted| issuers.any(|own| same_issuer(own, &trusted)))
            && !is_for_other_resource
    }

    /// Whether the login was at a URL with the query of `server`, as far as is known.
    pub fn has_query_of(&self, server: &Url) -> bool {
        self.query_digest.as_ref().is_none_or(|digest| *digest == query_digest(server))
    }

    /// Whether this is `earlier`, or has replaced it for the same resource at the same issuer.
    pub fn succeeds(&self, earlier: &Self) -> bool {
        self.credentials.issuer == earlier.credentials.issuer
            && (earlier.token_endpoint.is_none() || self.resource() == earlier.resource())
    }

    /// Whether its resource is `server` itself, and not just one above it.
    pub fn is_exactly_for(&self, server: &Url) -> bool {
        self.has_query_of(server)
            && self.resource().is_some_and(|resource| {
                resource_covers(&resource, server) && resource_covers(server, &resource)
            })
    }

    /// Whether a login at `authority` would be for the same resource at the same issuer.
    pub fn is_for(&self, authority: &Authority) -> bool {
        let same_resource = match &self.token_endpoint {
            Some(endpoint) => endpoint.resource == authority.resource,
            None => metadata_url(&self.challenge) == metadata_url(&authority.challenge),
        };
        same_resource && self.is_from(&authority.issuer)
    }

    /// Release 0.1.0 did not store the resource, but the URL of its metadata usually gives it away.
    fn resource(&self) -> Option<Url> {
        match &self.token_endpoint {
            Some(endpoint) => endpoint.resource.as_ref()?.parse().ok(),
            None => described_by(&metadata_url(&self.challenge)?.parse().ok()?),
        }
    }
}

pub(super) fn query_digest(url: &Url) -> String {
    short_digest(url.query().unwrap_or_default(), 32)
}

fn metadata_url(challenge: &Option<String>) -> Option<String> {
    challenge::parameter(challenge.as_deref()?, "resource_metadata")
}
