//! A server's authorization server: finding it, and refreshing a grant there.

use std::sync::Arc;

use http::StatusCode;
use moorline_core::policy::OAuth;
use moorline_core::route::oauth_url;
use moorline_core::{Error, Result};
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationMetadata, AuthorizationMetadataResolution,
    CredentialStore, InMemoryCredentialStore, OAuthClientConfig, StoredCredentials,
};

use super::grant::Grant;
use super::wire::Wire;
use crate::net::Client;
use url::Position;

pub(super) struct Authority {
    pub manager: AuthorizationManager,
    pub metadata: AuthorizationMetadata,
    /// Whether it published its endpoints. If not, they are the defaults of 2025-03-26.
    pub published: bool,
    pub challenge: Option<String>,
    pub settings: OAuth,
    pub wire: Arc<Wire>,
    store: InMemoryCredentialStore,
}

impl Authority {
    /// Finds the authorization server, starting from the `WWW-Authenticate` header if there was one.
    pub async fn discover(client: &Client, challenge: Option<String>) -> Result<Self> {
        let wire = Arc::new(Wire::new(client.clone()));
        let settings = client.approved().binding().oauth.clone().unwrap_or_default();
        // The URL is sent on as the `resource`, so it goes without its query.
        let server = client.approved().url()[..Position::AfterPath].to_owned();
        let mut manager = manager(&wire, &server, settings.issuer.as_deref()).await?;
        let found = match manager.resolve_metadata_from_challenge(challenge.as_deref()).await {
            Err(AuthError::AuthorizationServersUnavailable {
                authorization_servers,
                resource_metadata_url,
            }) => {
                let found = discover_inward(&wire, &authorization_servers).await?;
                found.ok_or(AuthError::AuthorizationServersUnavailable {
                    authorization_servers,
                    resource_metadata_url,
                })
            }
            found => found,
        };
        let AuthorizationMetadataResolution { metadata, source, .. } =
            found.map_err(|error| wire.explain(error))?;
        for (what, text) in [
            ("authorization endpoint", &metadata.authorization_endpoint),
            ("token endpoint", &metadata.token_endpoint),
        ] {
            client.admit_for_oauth(&oauth_url(what, text)?).await?;
        }
        let store = InMemoryCredentialStore::new();
        manager.set_metadata(metadata.clone());
        manager.set_credential_store(store.clone());
        Ok(Self {
            manager,
            metadata,
            published: source.is_discovered(),
            challenge,
            settings,
            wire,
            store,
        })
    }

    /// What identifies it: its issuer, or its token endpoint if it published none.
    pub fn name(&self) -> &str {
        self.metadata.issuer.as_deref().unwrap_or(&self.metadata.token_endpoint)
    }

    pub fn issued(&self, grant: &Grant) -> bool {
        grant.credentials.issuer.as_deref() == Some(self.name())
    }

    /// `grant` with new tokens, or with none if they are no longer honoured.
    pub async fn refresh(&mut self, grant: &Grant) -> Result<Grant> {
        let approved = self.wire.client.approved();
        let mut client = OAuthClientConfig::new(
            &grant.credentials.client_id,
            &approved.url()[..Position::AfterPath],
        );
        client.client_secret =
            approved.client_secret().map(str::to_owned).or_else(|| grant.client_secret.clone());
        self.manager.configure_client(client).map_err(|error| self.wire.explain(error))?;
        self.store
            .save(grant.credentials.clone())
            .await
            .map_err(|error| self.wire.explain(error))?;
        let mut grant = grant.clone();
        // The server's own words are left out, since some quote the refresh token.
        match (self.manager.refresh_token().await, self.wire.latest()?) {
            (Ok(_), _) => grant.credentials = self.credentials().await?,
            (Err(AuthError::TokenRefreshRejected(_)), _)
            | (_, StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED) => {
                grant.credentials.token_response = None;
            }
            (_, status) => {
                return Err(Error::Connection(format!(
                    "the token endpoint answered a refresh with {status} and no token. Try again later, or log in again."
                )));
            }
        }
        Ok(grant)
    }

    /// The outcome of the latest exchange at the token endpoint.
    pub async fn credentials(&self) -> Result<StoredCredentials> {
        let stored = self
            .store
            .load()
            .await
            .and_then(|stored| stored.ok_or(AuthError::AuthorizationRequired));
        stored.map_err(|error| self.wire.explain(error))
    }
}

async fn manager(
    wire: &Arc<Wire>,
    url: &str,
    issuer: Option<&str>,
) -> Result<AuthorizationManager> {
    let made = AuthorizationManager::new_with_oauth_http_client(url, wire.clone()).await;
    let mut manager = made.map_err(|error| wire.explain(error))?;
    if let Some(issuer) = issuer {
        manager.set_expected_issuer(issuer).map_err(|error| wire.explain(error))?;
    }
    Ok(manager)
}

/// rmcp skips an issuer whose host is written as a private or loopback address. Whether that may be
/// reached is for the route checks to say, so such an issuer is asked directly.
async fn discover_inward(
    wire: &Arc<Wire>,
    issuers: &[String],
) -> Result<Option<AuthorizationMetadataResolution>> {
    for issuer in issuers.iter().take(4) {
        let url = oauth_url("authorization server", issuer)?;
        if url.domain().is_none_or(|name| name.ends_with("localhost")) {
            let found = manager(wire, issuer, Some(issuer)).await?.resolve_metadata().await;
            return found.map(Some).map_err(|error| wire.explain(error));
        }
    }
    Ok(None)
}
