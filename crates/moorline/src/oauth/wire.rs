//! Carries rmcp's OAuth requests over the session's client, so that each passes the route checks.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use http::StatusCode;
use moorline_core::message::Object;
use moorline_core::route::oauth_url;
use moorline_core::text::excerpt;
use moorline_core::{Error, Result};
use rmcp::transport::auth::{
    AuthError, OAuthHttpClient, OAuthHttpClientFuture, OAuthHttpRedirectPolicy, OAuthHttpRequest,
};

use crate::net::{Client, Request};

const MAX_BODY: usize = 1 << 20;
const PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Wire {
    pub client: Client,
    /// How the latest request ended. rmcp turns it into text, which loses its class.
    latest: Mutex<Result<StatusCode>>,
}

impl Wire {
    pub fn new(client: Client) -> Self {
        Self { client, latest: Mutex::new(Ok(StatusCode::OK)) }
    }

    pub fn latest(&self) -> Result<StatusCode> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// `error` as Moorline's own. A server may echo the client's secret, which is blanked.
    pub fn explain(&self, error: AuthError) -> Error {
        let mut why = error.to_string();
        if let Some(secret) =
            self.client.approved().client_secret().filter(|secret| !secret.is_empty())
        {
            why = why.replace(secret, "…");
        }
        let why = excerpt(&why, 500);
        match (self.latest(), error) {
            (Err(cause), _) => cause,
            (
                _,
                AuthError::AuthorizationServerMismatch { .. }
                | AuthError::AuthorizationServerMissingIssuer { .. }
                | AuthError::ProtectedResourceMetadataInvalid { .. },
            ) => Error::TransportSpoofing(format!("the login is refused. {why}.")),
            (_, AuthError::RegistrationFailed(_)) => Error::Connection(format!(
                "{why}. Register a client with the server's owner, and give the entry `oauth: {{client_id: ID}}`."
            )),
            _ => Error::Connection(format!("{why}.")),
        }
    }

    async fn exchange(&self, asked: OAuthHttpRequest) -> Result<http::Response<Vec<u8>>> {
        let (head, body) = asked.request.into_parts();
        let url = oauth_url("OAuth URL", &head.uri.to_string())?;
        self.client.admit_for_oauth(&url).await?;
        let request =
            Request { body: body.into(), ..Request::new(head.method, url.clone(), head.headers) };
        let mut response = match asked.redirect_policy {
            OAuthHttpRedirectPolicy::Follow => self.client.send(&request).await?,
            _ => self.client.send_to(url, &request).await?,
        };
        // Discovery also asks the MCP endpoint, for its headers alone, and a stream never ends.
        let endless = response.media_type() == "text/event-stream";
        let mut answer = http::Response::new(if endless {
            Vec::new()
        } else {
            let body = response.bytes(MAX_BODY).await?;
            with_numeric_lifetime(&body).unwrap_or(body.into())
        });
        (*answer.status_mut(), *answer.headers_mut()) = (response.status, response.headers);
        Ok(answer)
    }
}

/// Some issuers give `expires_in` as a string, which the official SDKs accept and rmcp does not.
fn with_numeric_lifetime(body: &[u8]) -> Option<Vec<u8>> {
    let tokens = Object::of_bytes(body);
    let seconds: u64 = tokens.text("expires_in")?.parse().ok()?;
    Some(tokens.with("expires_in", Some(&seconds.to_string())).into())
}

impl OAuthHttpClient for Wire {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move {
            let host = excerpt(request.request.uri().host().unwrap_or_default(), 300);
            let silent = |_| {
                Err(Error::Connection(format!("{host} did not answer an OAuth request in time.")))
            };
            let outcome =
                tokio::time::timeout(PATIENCE, self.exchange(request)).await.unwrap_or_else(silent);
            *self.latest.lock().unwrap_or_else(PoisonError::into_inner) =
                outcome.as_ref().map(http::Response::status).map_err(Error::clone);
            Ok(outcome?)
        })
    }
}
