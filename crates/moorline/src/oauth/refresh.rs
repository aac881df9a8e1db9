//! Trading a refresh token for new tokens, without losing either.

use std::time::Duration;

use http::StatusCode;
use moorline_core::text::quote;
use moorline_core::{Error, Result};
use tokio::sync::watch;
use tokio::time::timeout;

use super::discovery::Authority;
use super::grant::Grant;
use super::registration::auth_methods;
use super::token_endpoint::{TokenEndpoint, TokenResponse};
use crate::net::Client;
use crate::os::PerProcess;

/// Some issuers answer a dead refresh token with 500. After this many in a row, a login may replace it.
const MAX_FAILED_REFRESHES: u32 = 3;
/// How long a process that is ending waits for the answer to a refresh.
const FINISH_TIMEOUT: Duration = Duration::from_secs(15);

/// Has a receiver for each refresh of this process whose outcome is not yet stored.
fn refreshes() -> &'static watch::Sender<()> {
    static REFRESHES: PerProcess<watch::Sender<()>> = PerProcess::new();
    REFRESHES.cell().get_or_init(watch::Sender::default)
}

/// Waits until the refreshes under way are stored. An issuer that rotates refresh tokens has already
/// revoked the old one, so a process that ended now would lose the login.
pub async fn finish_refreshes() {
    let _ = timeout(FINISH_TIMEOUT, refreshes().closed()).await;
}

/// Makes [`finish_refreshes`] wait until the value is dropped.
pub(super) fn in_progress() -> impl Send {
    refreshes().subscribe()
}

#[derive(PartialEq, Eq)]
pub(super) enum Refreshed {
    /// The grant has new tokens.
    Yes,
    /// Only a login can bring a token.
    NeedsLogin,
}

/// Refreshes `grant`, which is to be stored whatever the outcome. After an error, a later attempt may
/// work. `challenge` is the server's latest `WWW-Authenticate` header.
pub(super) async fn refresh(
    client: &Client,
    grant: &mut Grant,
    challenge: Option<String>,
) -> Result<Refreshed> {
    let Some(stored) = grant.token_endpoint.clone() else {
        return match discover_endpoint(client, grant, challenge).await? {
            Some(endpoint) => refresh_at(endpoint, client, grant).await,
            None => Ok(Refreshed::NeedsLogin),
        };
    };
    let outcome = refresh_at(stored.clone(), client, grant).await;
    if outcome == Ok(Refreshed::Yes) || grant.refresh_token().is_none() {
        return outcome;
    }
    // The issuer may have moved its endpoint, or the server to another issuer.
    match discover_endpoint(client, grant, challenge).await {
        Ok(Some(moved)) if moved.url != stored.url => refresh_at(moved, client, grant).await,
        Ok(None) => Ok(Refreshed::NeedsLogin),
        Ok(Some(_)) | Err(_) => outcome,
    }
}

/// `None` if the server now names another issuer, to which the refresh token must not go.
async fn discover_endpoint(
    client: &Client,
    grant: &Grant,
    challenge: Option<String>,
) -> Result<Option<TokenEndpoint>> {
    let Authority { issuer, resource, .. } =
        Authority::discover(client, challenge.or(grant.challenge.clone())).await?;
    if !grant.is_from(&issuer) {
        return Ok(None);
    }
    let auth_methods = match &grant.token_endpoint {
        Some(stored) => stored.auth_methods.clone(),
        None => auth_methods(&issuer, None, grant.client(client.approved()).secret.is_some()),
    };
    Ok(Some(TokenEndpoint { url: issuer.token_endpoint.into(), resource, auth_methods }))
}

async fn refresh_at(
    mut endpoint: TokenEndpoint,
    client: &Client,
    grant: &mut Grant,
) -> Result<Refreshed> {
    let Some(token) = grant.refresh_token() else { return Ok(Refreshed::NeedsLogin) };
    let form = [("grant_type", "refresh_token"), ("refresh_token", token)];
    let answer = endpoint.request(client, grant.client(client.approved()), &form).await?;
    if let Some(tokens) = TokenResponse::of(&answer)? {
        grant.set_tokens(tokens);
        grant.token_endpoint = Some(endpoint);
        return Ok(Refreshed::Yes);
    }
    if answer.status == StatusCode::INTERNAL_SERVER_ERROR {
        grant.failed_refreshes = grant.failed_refreshes.saturating_add(1);
        if grant.failed_refreshes > MAX_FAILED_REFRESHES {
            return Ok(Refreshed::NeedsLogin);
        }
    }
    // The issuer's description is left out of the error, since some quote the refresh token.
    let why = match answer.text("error") {
        Some(code @ ("temporarily_unavailable" | "server_error" | "slow_down")) => quote(code),
        Some("invalid_grant") if !answer.is_unavailable() => {
            if let Some(tokens) = &mut grant.credentials.token_response {
                tokens.refresh_token = None;
            }
            return Ok(Refreshed::NeedsLogin);
        }
        _ if answer.is_unavailable() => answer.status.to_string(),
        // The fault may be a mistyped secret or a firewall, so the token stays until a login replaces it.
        _ => return Ok(Refreshed::NeedsLogin),
    };
    Err(Error::Connection(format!(
        "the token endpoint answered a refresh with {why} and no token. Try again later, or log in again."
    )))
}
