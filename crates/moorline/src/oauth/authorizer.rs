//! Puts a session's token on its requests, and renews it when it expires or is turned down.

use std::sync::Arc;

use http::HeaderValue;
use http::header::AUTHORIZATION;
use moorline_core::{Error, Result};
use tokio::sync::{Mutex, OwnedMutexGuard, watch};

use super::tokens::{Challenge, Tokens, Tried};
use crate::net::{Client, Request, Response};

/// The most times that one request is sent: enough for a refresh, a login and a step-up.
const MAX_ATTEMPTS: usize = 4;

/// How far a request may go when the server turns its token down.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Renewal {
    /// The server's answer stands.
    None,
    /// As far as a refresh.
    Refresh,
    /// As far as a login, if the session may open a browser.
    Login,
}

pub(crate) struct Authorizer {
    client: Client,
    /// `None` if the entry has an `Authorization` header of its own.
    tokens: Option<Arc<Mutex<Tokens>>>,
    /// The token last used, which serves while a renewal holds `tokens`: a step-up that waits for the
    /// user must not stall the requests that need none. A login ends when this is dropped.
    latest: watch::Sender<Option<HeaderValue>>,
}

impl Authorizer {
    pub async fn open(client: Client) -> Result<Self> {
        let (latest, session) = watch::channel(None);
        let approved = client.approved();
        let has_own = approved
            .headers()
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case(AUTHORIZATION.as_str()));
        if has_own && approved.binding().oauth.is_none() {
            return Ok(Self { client, tokens: None, latest });
        }
        let tokens = Tokens::open(client.clone(), session).await?;
        latest.send_replace(tokens.bearer()?);
        Ok(Self { client, tokens: Some(Arc::new(Mutex::new(tokens))), latest })
    }

    /// Sends `request` with the token. One that is turned down has not run, so it is sent again.
    pub async fn send(&self, mut request: Request, renewal: Renewal) -> Result<Response> {
        let Some(tokens) = &self.tokens else { return self.client.send(&request).await };
        let mut tried = Tried::default();
        let mut attempts = 0;
        loop {
            request.bearer = match tokens.clone().try_lock_owned() {
                Ok(current) => self.fresh_bearer(current).await?,
                Err(_) if attempts == 0 => self.latest.borrow().clone(),
                Err(_) => self.fresh_bearer(tokens.clone().lock_owned().await).await?,
            };
            let response = self.client.send(&request).await?;
            attempts += 1;
            let challenge =
                Challenge::of(&response, &self.client).filter(|_| renewal != Renewal::None);
            let Some(challenge) = challenge.filter(|_| attempts < MAX_ATTEMPTS) else {
                return Ok(response);
            };
            drop(response);
            let mut current = tokens.clone().lock_owned().await;
            if current.bearer()? == request.bearer {
                let may_log_in =
                    renewal == Renewal::Login && self.client.context().interactive_login;
                tried = detached(async move { current.renew(challenge, tried, may_log_in).await })
                    .await?;
            }
        }
    }

    async fn fresh_bearer(
        &self,
        mut tokens: OwnedMutexGuard<Tokens>,
    ) -> Result<Option<HeaderValue>> {
        let bearer = if tokens.is_due() {
            detached(async move {
                tokens.refresh_early().await;
                tokens.bearer()
            })
            .await?
        } else {
            tokens.bearer()?
        };
        self.latest.send_replace(bearer.clone());
        Ok(bearer)
    }

    /// Waits for a renewal that is under way, so that a rotated token is stored before the process ends.
    pub async fn settle(&self) {
        if let Some(tokens) = &self.tokens {
            drop(tokens.lock().await);
        }
    }

    /// Logs in whatever the state of the tokens, given the server's `answer` to a request without one.
    /// Returns the issuer, or `None` if the server has no use for OAuth.
    pub async fn log_in(&self, answer: Response) -> Result<Option<String>> {
        let Some(tokens) = &self.tokens else {
            let why = "the entry has its own `Authorization` header. To log in, remove that from its `headers`.";
            return Err(Error::Configuration(why.to_owned()));
        };
        let challenge = Challenge::of(&answer, &self.client);
        drop(answer);
        let challenged = challenge.is_some();
        let mut tokens = tokens.lock().await;
        let authority = tokens.discover(challenge.and_then(|challenge| challenge.header)).await?;
        if !challenged && !authority.published {
            return Ok(None);
        }
        let issuer = authority.name().to_owned();
        tokens.log_in(authority).await.map(|()| Some(issuer))
    }
}

/// Runs `work` to its end even if the request that needed it is cancelled: an abandoned refresh
/// would lose a rotated token, and an abandoned login would leave the user on a dead page.
async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    tokio::spawn(work).await.map_err(|error| Error::Connection(error.to_string()))?
}
