//! The tokens of one session, and the steps that renew them: another process's, a refresh, a login.

use std::time::{Duration, Instant};

use http::header::WWW_AUTHENTICATE;
use http::{HeaderValue, StatusCode};
use moorline_core::route::carries_credentials;
use moorline_core::text::{escape, quote};
use moorline_core::{Error, Result};
use rmcp::transport::auth::WWWAuthenticateParams;
use tokio::sync::watch;

use super::authority::Authority;
use super::grant::{Grant, GrantFile};
use crate::net::{Client, Response};

/// For this long after a login has failed, the requests that waited for it fail without another.
const COOLING_OFF: Duration = Duration::from_secs(10);

pub(super) struct Tokens {
    client: Client,
    file: GrantFile,
    grant: Option<Grant>,
    failed_login: Option<(Instant, Error)>,
    session: watch::Receiver<Option<HeaderValue>>,
}

/// A 401, or a 403 that asks for more scopes.
pub(super) struct Challenge {
    pub header: Option<String>,
    /// The scopes that a 403 asks for.
    scopes: Option<Vec<String>>,
}

/// What one request has been through. Each remedy is tried once.
#[derive(Clone, Copy, Default)]
pub(super) struct Tried {
    refresh: bool,
    login: bool,
}

impl Challenge {
    pub fn of(response: &Response, client: &Client) -> Option<Self> {
        if !matches!(response.status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
            || !carries_credentials(client.approved().url(), &response.url)
        {
            return None;
        }
        let values: Vec<&str> = response
            .headers
            .get_all(WWW_AUTHENTICATE)
            .iter()
            .flat_map(HeaderValue::to_str)
            .collect();
        let header = values.join(", ");
        let parameters = WWWAuthenticateParams::parse(&header, &response.url);
        let scopes = parameters.is_insufficient_scope().then(|| {
            parameters.scope.unwrap_or_default().split_whitespace().map(str::to_owned).collect()
        });
        (response.status == StatusCode::UNAUTHORIZED || scopes.is_some())
            .then(|| Self { header: Some(header).filter(|header| !header.is_empty()), scopes })
    }
}

impl Tokens {
    /// Reads the stored grant. A login that waits for the browser ends when `session` closes.
    pub async fn open(
        client: Client,
        session: watch::Receiver<Option<HeaderValue>>,
    ) -> Result<Self> {
        let file = GrantFile::new(&client.context().state_dir, client.approved());
        let mut tokens = Self { client, file, grant: None, failed_login: None, session };
        tokens.adopt(tokens.file.read()?).await?;
        Ok(tokens)
    }

    pub fn is_due(&self) -> bool {
        self.grant.as_ref().is_some_and(|grant| grant.is_due() && grant.can_refresh())
    }

    /// Finds the authorization server from `header`, or else as the last login found it.
    pub async fn discover(&self, header: Option<String>) -> Result<Authority> {
        Authority::discover(&self.client, header.or_else(|| self.grant.as_ref()?.challenge.clone()))
            .await
    }

    fn access_token(&self) -> Option<&str> {
        self.grant.as_ref()?.access_token()
    }

    pub fn bearer(&self) -> Result<Option<HeaderValue>> {
        let header =
            self.access_token().map(|token| HeaderValue::try_from(format!("Bearer {token}")));
        header
            .transpose()
            .map_err(|_| self.advise("the access token has a character that HTTP forbids."))
    }

    /// Takes on a stored grant, unless the policy has since named another client or issuer. Returns
    /// whether that brought a new token.
    async fn adopt(&mut self, stored: Option<Grant>) -> Result<bool> {
        let settings = self.client.approved().binding().oauth.clone().unwrap_or_default();
        let stored = stored.filter(|Grant { credentials, .. }| {
            let issuer = credentials.issuer.as_deref().unwrap_or_default().trim_end_matches('/');
            settings.client_id.is_none_or(|id| id == credentials.client_id)
                && settings.issuer.is_none_or(|expected| expected.trim_end_matches('/') == issuer)
        });
        let is_new = stored
            .as_ref()
            .and_then(Grant::access_token)
            .is_some_and(|token| Some(token) != self.access_token());
        if is_new {
            self.client.admit_for_oauth(self.client.approved().url()).await?;
        }
        self.grant = stored;
        Ok(is_new)
    }

    /// Refreshes a token that is about to expire. If that fails the token is used as it is, and the
    /// server's 401 brings the failure to light.
    pub async fn refresh_early(&mut self) {
        let refreshed = async { self.refresh(&mut self.discover(None).await?).await }.await;
        if let Some(grant) =
            self.grant.as_mut().filter(|grant| refreshed != Ok(true) || grant.is_due())
        {
            grant.credentials.token_received_at = None;
        }
    }

    /// Returns whether there is a new token. The file stays locked from the read to the write, so of
    /// several processes one refreshes and the others find its token.
    async fn refresh(&mut self, authority: &mut Authority) -> Result<bool> {
        let (locked, stored) = self.file.lock().await?;
        if self.adopt(stored).await? && !self.grant.as_ref().is_some_and(Grant::has_expired) {
            return Ok(true);
        }
        let Some(grant) =
            self.grant.as_ref().filter(|grant| grant.can_refresh() && authority.issued(grant))
        else {
            return Ok(false);
        };
        locked.write(self.grant.insert(authority.refresh(grant).await?)).await?;
        Ok(self.access_token().is_some())
    }

    /// Gets another token after the server has turned the current one down.
    pub async fn renew(
        &mut self,
        challenge: Challenge,
        tried: Tried,
        may_log_in: bool,
    ) -> Result<Tried> {
        if self.adopt(self.file.read()?).await? {
            return Ok(tried);
        }
        let server = quote(self.client.approved().entry());
        let mut authority = None;
        let need = match challenge.scopes.filter(|_| self.access_token().is_some()) {
            Some(scopes) => {
                let need = self
                    .advise(&format!("{server} demands the scopes {}.", quote(&scopes.join(" "))));
                if !self.want(scopes).await? {
                    return Err(need);
                }
                need
            }
            None if tried.login => {
                return Err(Error::Connection(format!(
                    "{server} turns down the token of a new login."
                )));
            }
            None => {
                if !tried.refresh && self.grant.as_ref().is_some_and(Grant::can_refresh) {
                    let authority =
                        authority.insert(self.discover(challenge.header.clone()).await?);
                    if self.refresh(authority).await? {
                        return Ok(Tried { refresh: true, ..tried });
                    }
                }
                self.advise(&format!(
                    "{server} answered 401 Unauthorized: it needs a login, or a key in `headers`."
                ))
            }
        };
        if !may_log_in {
            return Err(need);
        }
        if let Some((_, error)) =
            self.failed_login.as_ref().filter(|(when, _)| when.elapsed() < COOLING_OFF)
        {
            return Err(error.clone());
        }
        let authority = match authority {
            Some(authority) => authority,
            None => self.discover(challenge.header).await?,
        };
        // A server that publishes nothing most likely wants a key, so no login starts unasked.
        if !authority.published
            && self.grant.is_none()
            && self.client.approved().binding().oauth.is_none()
        {
            return Err(need);
        }
        self.log_in(authority)
            .await
            .inspect_err(|error| self.failed_login = Some((Instant::now(), error.clone())))?;
        Ok(Tried { login: true, ..tried })
    }

    /// Notes `scopes` for the next login, in whichever process that happens. Returns whether any is
    /// new: asking again for scopes that were not granted would only annoy the user.
    async fn want(&mut self, mut scopes: Vec<String>) -> Result<bool> {
        let (locked, Some(mut grant)) = self.file.lock().await? else { return Ok(true) };
        scopes.retain(|scope| !grant.scopes.contains(scope));
        if scopes.is_empty() {
            return Ok(false);
        }
        grant.wanted.retain(|scope| !scopes.contains(scope));
        grant.wanted.append(&mut scopes);
        locked.write(&grant).await?;
        self.adopt(Some(grant)).await.map(|_| true)
    }

    pub async fn log_in(&mut self, authority: Authority) -> Result<()> {
        let ended = || Error::Connection("the session ended during the login.".to_owned());
        let grant = tokio::select! {
            grant = authority.log_in(self.grant.as_ref()) => grant?,
            _ = self.session.wait_for(|_| false) => return Err(ended()),
        };
        self.file.lock().await?.0.write(self.grant.insert(grant)).await
    }

    fn advise(&self, problem: &str) -> Error {
        let entry = escape(self.client.approved().entry());
        let entry = shlex::try_quote(&entry).unwrap_or_default();
        Error::Connection(format!("{problem} To log in, run `moorline login {entry}`."))
    }
}
