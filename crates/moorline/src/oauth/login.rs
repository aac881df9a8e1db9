//! The authorization code flow, with PKCE and a loopback callback (RFC 8252).

use std::time::Duration;

use moorline_core::policy::OAuth;
use moorline_core::route::is_answer_from;
use moorline_core::text::{excerpt, quote};
use moorline_core::{Error, Result};
use oauth2::{CsrfToken, PkceCodeChallenge};
use tokio::time::timeout;
use url::Url;

use super::browser;
use super::callback::{Callback, Parameters};
use super::discovery::{Authority, Issuer};
use super::grant::{Credentials, Grant, query_digest};
use super::registration::{Registration, auth_methods};
use super::token_endpoint::{TokenEndpoint, TokenResponse};
use crate::net::Client;

/// How long the user has to finish in the browser.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(300);
/// The scope that asks an OpenID issuer for a refresh token.
const OFFLINE_ACCESS: &str = "offline_access";

/// A login for which all is settled but the user's consent.
pub(super) struct Login {
    client: Client,
    authority: Authority,
    scopes: Vec<String>,
    callback: Callback,
    registration: Registration,
}

impl Login {
    /// `earlier` is the grant that the login replaces, whose scopes it keeps.
    pub async fn prepare(
        client: &Client,
        authority: Authority,
        earlier: Option<&Grant>,
    ) -> Result<Self> {
        let settings = client.approved().binding().oauth.clone().unwrap_or_default();
        check_pkce(client, &authority.issuer)?;
        let scopes = scopes(&settings, &authority, earlier);
        let callback = Callback::bind(settings.redirect_uri.as_ref()).await?;
        let registration =
            Registration::obtain(client, &authority.issuer, &callback.redirect_uri, &scopes)
                .await?;
        Ok(Self { client: client.clone(), authority, scopes, callback, registration })
    }

    /// Takes the user through the browser, and trades the code for tokens.
    pub async fn run(self) -> Result<Grant> {
        let (pkce, verifier) = PkceCodeChallenge::new_random_sha256();
        let state = CsrfToken::new_random().into_secret();
        let url = self.authorization_url(&state, pkce.as_str());
        let notice = &self.client.context().notice;
        notice(&format!("to log in to {}, open {url}", quote(self.client.approved().entry())));
        if let Err(error) = browser::open(&url) {
            notice(&format!("no browser started ({error}); open that URL yourself"));
        }
        let answer = timeout(LOGIN_TIMEOUT, self.callback.wait(&state)).await.map_err(|_| {
            let seconds = LOGIN_TIMEOUT.as_secs();
            Error::Connection(format!("the login was not finished within {seconds} s. Try again."))
        })?;
        let code = code_of(&answer, &self.authority.issuer)?;
        self.redeem(code, verifier.secret()).await
    }

    fn authorization_url(&self, state: &str, code_challenge: &str) -> Url {
        let scope = self.scopes.join(" ");
        let mut parameters = vec![
            ("response_type", "code"),
            ("client_id", &self.registration.client_id),
            ("redirect_uri", &self.callback.redirect_uri),
            ("state", state),
            ("code_challenge", code_challenge),
            ("code_challenge_method", "S256"),
        ];
        if !scope.is_empty() {
            parameters.push(("scope", &scope));
        }
        if let Some(resource) = &self.authority.resource {
            parameters.push(("resource", resource));
        }
        // OpenID grants `offline_access` only with this. The policy's own client does without: an
        // administrator may have consented for it, and Entra then refuses to ask the user.
        let settings = self.client.approved().binding().oauth.as_ref();
        let is_own_client = settings.is_some_and(|settings| settings.client_id.is_some());
        if !is_own_client && self.scopes.iter().any(|scope| scope == OFFLINE_ACCESS) {
            parameters.push(("prompt", "consent"));
        }
        let endpoint = &self.authority.issuer.authorization_endpoint;
        let kept =
            endpoint.query_pairs().filter(|(key, _)| parameters.iter().all(|(own, _)| own != key));
        let mut url = endpoint.clone();
        url.query_pairs_mut().clear().extend_pairs(kept).extend_pairs(&parameters);
        url
    }

    async fn redeem(self, code: &str, verifier: &str) -> Result<Grant> {
        let Authority { issuer, resource, challenge, .. } = self.authority;
        let Registration { client_id, client_secret, method } = self.registration;
        let mut grant = Grant {
            credentials: Credentials {
                client_id,
                token_response: None,
                token_received_at: None,
                issuer: Some(issuer.id.clone()),
            },
            client_secret,
            challenge,
            scopes: self.scopes,
            wanted: Vec::new(),
            token_endpoint: None,
            named_issuer: Some(issuer.named.to_string()),
            query_digest: Some(query_digest(self.client.approved().url())),
            failed_refreshes: 0,
        };
        let credentials = grant.client(self.client.approved());
        let auth_methods = auth_methods(&issuer, method.as_deref(), credentials.secret.is_some());
        let mut endpoint =
            TokenEndpoint { url: issuer.token_endpoint.into(), resource, auth_methods };
        let form = [
            ("grant_type", "authorization_code"),
            ("code", code),
            ("code_verifier", verifier),
            ("redirect_uri", &self.callback.redirect_uri),
        ];
        let answer = endpoint.request(&self.client, credentials, &form).await?;
        let Some(tokens) = TokenResponse::of(&answer)? else {
            let why = answer.describe(&[credentials.secret.unwrap_or_default(), code, verifier]);
            let source = &answer.source;
            return Err(Error::Connection(format!(
                "{source} gave no token for the login ({why})."
            )));
        };
        grant.set_tokens(tokens);
        grant.token_endpoint = Some(endpoint);
        Ok(grant)
    }
}

fn check_pkce(client: &Client, issuer: &Issuer) -> Result<()> {
    let name = quote(&issuer.id);
    match issuer.list("code_challenge_methods_supported") {
        Some(methods) if !methods.iter().any(|method| method == "S256") => Err(Error::Connection(
            format!("the login is not safe: {name} does not support PKCE with S256."),
        )),
        // Widely used issuers support PKCE without saying so, and the official SDKs go on too.
        None if issuer.has_metadata() => {
            (client.context().notice)(&format!(
                "warning: {name} does not say that it checks PKCE; it is sent all the same."
            ));
            Ok(())
        }
        _ => Ok(()),
    }
}

fn scopes(settings: &OAuth, authority: &Authority, earlier: Option<&Grant>) -> Vec<String> {
    let mut scopes = Vec::new();
    if let Some(grant) = earlier.filter(|grant| grant.is_from(&authority.issuer)) {
        scopes.extend(grant.scopes.iter().chain(&grant.wanted).cloned());
    }
    if settings.scopes.is_empty() {
        scopes.extend(authority.scopes.iter().cloned());
        let supported = authority.issuer.list("scopes_supported").unwrap_or_default();
        if !scopes.is_empty() && supported.iter().any(|scope| scope == OFFLINE_ACCESS) {
            scopes.push(OFFLINE_ACCESS.to_owned());
        }
    } else {
        scopes.extend(settings.scopes.iter().cloned());
    }
    let mut seen = std::collections::HashSet::new();
    scopes.retain(|scope| seen.insert(scope.clone()));
    scopes
}

/// The code in the browser's `answer`. Neither it nor the text of a denial is believed unless the
/// answer is the issuer's (RFC 9207).
fn code_of<'a>(answer: &'a Parameters, issuer: &Issuer) -> Result<&'a str> {
    let wrong = match answer.get("iss") {
        Some(iss) if !is_answer_from(&issuer.id, iss) => Some(format!("is from {}", quote(iss))),
        None if issuer.supports("authorization_response_iss_parameter_supported") => {
            Some("names no issuer".to_owned())
        }
        _ => None,
    };
    if let Some(wrong) = wrong {
        return Err(Error::TransportSpoofing(format!(
            "the answer to the login must be from {}, but it {wrong}.",
            quote(&issuer.id)
        )));
    }
    match answer.get("code") {
        Some(code) => Ok(code),
        None => {
            let words = [answer.get("error"), answer.get("error_description")];
            let words: Vec<&str> = words.into_iter().flatten().map(String::as_str).collect();
            let words = excerpt(&words.join(": "), 300);
            Err(Error::Connection(format!("the login was denied: {words}.")))
        }
    }
}
