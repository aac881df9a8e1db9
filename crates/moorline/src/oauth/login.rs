//! The authorization code flow, with PKCE and a loopback callback (RFC 8252).

use std::time::Duration;

use moorline_core::text::{excerpt, quote};
use moorline_core::{Error, Result};
use rmcp::transport::auth::{AuthError, OAuthClientConfig};
use url::Url;

use super::authority::Authority;
use super::browser;
use super::callback::{Callback, Parameters};
use super::grant::Grant;

/// How long the user has to finish in the browser.
const PATIENCE: Duration = Duration::from_secs(300);

impl Authority {
    /// Takes the user through a login. `earlier` is the grant that it replaces, whose scopes it keeps.
    pub async fn log_in(mut self, earlier: Option<&Grant>) -> Result<Grant> {
        self.check_client_is_known_here(earlier)?;
        let scopes = self.scopes(earlier.filter(|grant| self.issued(grant))).await;
        let scope_names: Vec<&str> = scopes.iter().map(String::as_str).collect();
        let callback = Callback::bind(self.settings.redirect_uri.as_ref()).await?;
        let wire = self.wire.clone();
        let explain = |error| wire.explain(error);
        let client_secret =
            self.identify(&callback.redirect_uri, &scope_names).await.map_err(explain)?;
        let url = self.manager.get_authorization_url(&scope_names).await.map_err(explain)?;
        let url = Url::parse(&url).map_err(|error| explain(error.into()))?;
        let state =
            url.query_pairs().filter(|(key, _)| key == "state").last().unwrap_or_default().1;

        let notice = &wire.client.context().notice;
        // Widely used issuers support PKCE without saying so, and the official SDKs go on too.
        if self.published && self.metadata.code_challenge_methods_supported.is_none() {
            let issuer = quote(self.name());
            notice(&format!(
                "warning: {issuer} does not say that it checks PKCE; it is sent all the same."
            ));
        }
        notice(&format!("to log in to {}, open {url}", quote(wire.client.approved().entry())));
        if let Err(error) = browser::open(&url) {
            notice(&format!("no browser started ({error}); open that URL yourself"));
        }
        let answer = tokio::time::timeout(PATIENCE, callback.wait(&state)).await.map_err(|_| {
            Error::Connection(format!(
                "the login was not finished within {} s. Try again.",
                PATIENCE.as_secs()
            ))
        })?;
        let Some(code) = answer.get("code") else { return Err(self.denial(&answer)) };
        let issuer = answer.get("iss").map(String::as_str);
        self.manager
            .exchange_code_for_token_with_issuer(code, &state, issuer)
            .await
            .map_err(explain)?;
        let credentials = self.credentials().await?;
        Ok(Grant {
            credentials,
            client_secret,
            challenge: self.challenge,
            scopes,
            wanted: Vec::new(),
        })
    }

    /// The policy's client belongs to the issuer that it was first used with, unless the policy
    /// names one. Otherwise a server could collect its secret by naming an issuer of its own.
    fn check_client_is_known_here(&self, earlier: Option<&Grant>) -> Result<()> {
        let same_client =
            |grant: &&Grant| Some(&grant.credentials.client_id) == self.settings.client_id.as_ref();
        match earlier.filter(same_client) {
            Some(grant) if self.settings.issuer.is_none() && !self.issued(grant) => {
                Err(Error::TransportSpoofing(format!(
                    "the entry's OAuth client belongs to {}, but the server now names {}. If it has moved there, \
                     say so with `oauth.issuer`.",
                    quote(grant.credentials.issuer.as_deref().unwrap_or_default()),
                    quote(self.name())
                )))
            }
            _ => Ok(()),
        }
    }

    async fn scopes(&self, earlier: Option<&Grant>) -> Vec<String> {
        let first = match &self.settings.scopes {
            chosen if chosen.is_empty() => self.manager.select_initial_scopes(&[]).await,
            chosen => chosen.clone(),
        };
        let kept =
            earlier.into_iter().flat_map(|grant| grant.scopes.iter().chain(&grant.wanted)).cloned();
        let mut seen = std::collections::HashSet::new();
        kept.chain(first).filter(|scope| seen.insert(scope.clone())).collect()
    }

    /// Settles who the client is, in the specification's order of preference. Returns the secret
    /// that a registration brought. Each login registers anew, because an issuer that has forgotten
    /// a client says so only in the browser.
    async fn identify(
        &mut self,
        redirect_uri: &str,
        scopes: &[&str],
    ) -> std::result::Result<Option<String>, AuthError> {
        let takes_documents =
            self.metadata.additional_fields.get("client_id_metadata_document_supported")
                == Some(&true.into());
        let document = self.settings.client_metadata_url.as_ref().filter(|_| takes_documents);
        let Some(id) = self.settings.client_id.as_deref().or(document.map(Url::as_str)) else {
            return Ok(self
                .manager
                .register_client("Moorline", redirect_uri, scopes)
                .await?
                .client_secret);
        };
        let mut client = OAuthClientConfig::new(id, redirect_uri);
        client.client_secret = self.wire.client.approved().client_secret().map(str::to_owned);
        self.manager.configure_client(client).map(|()| None)
    }

    /// The error for an answer without a code. Its text is shown only if it is the issuer's (RFC 9207).
    fn denial(&self, answer: &Parameters) -> Error {
        let names_itself =
            self.metadata.additional_fields.get("authorization_response_iss_parameter_supported");
        let genuine = answer
            .get("iss")
            .map_or(names_itself != Some(&true.into()), |issuer| issuer == self.name());
        if !genuine {
            return Error::TransportSpoofing(format!(
                "the answer to the login is not from {}.",
                quote(self.name())
            ));
        }
        let words: Vec<&str> = ["error", "error_description"]
            .iter()
            .filter_map(|key| Some(&**answer.get(*key)?))
            .collect();
        Error::Connection(format!("the login was denied: {}.", excerpt(&words.join(": "), 300)))
    }
}
