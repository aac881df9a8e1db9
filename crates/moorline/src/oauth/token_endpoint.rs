//! Asking an issuer for tokens, with a code or a refresh token.

use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::AUTHORIZATION;
use http::{HeaderValue, StatusCode};
use moorline_core::route::oauth_url;
use moorline_core::{Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use url::form_urlencoded;

use super::fetch::{Answer, fetch, post};
use crate::net::{Client, Request};

/// All that a refresh needs of discovery, so that it works while discovery does not.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TokenEndpoint {
    pub url: String,
    /// The `resource` parameter, which is what the tokens are good for.
    pub resource: Option<String>,
    /// The ways to authenticate the client, to be tried in turn. Once one has worked it is the only one.
    pub auth_methods: Vec<ClientAuth>,
}

/// How a client proves itself at the token endpoint. Issuers disagree on the details of HTTP Basic.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ClientAuth {
    /// By its id alone.
    Public,
    /// With its secret in the form.
    Post,
    /// HTTP Basic as RFC 6749 has it.
    Basic,
    /// With the id in the form too, which servers built on the Python SDK require.
    BasicWithId,
    /// Without percent-encoding, as the TypeScript SDK sends it.
    BasicUnencoded,
}

/// A client's id and secret.
#[derive(Clone, Copy)]
pub(super) struct ClientCredentials<'a> {
    pub id: &'a str,
    pub secret: Option<&'a str>,
}

/// The tokens of a successful answer.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct TokenResponse {
    pub access_token: String,
    token_type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires_in: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refresh_token: Option<String>,
}

impl TokenResponse {
    /// `None` if `answer` has no token, as when an issuer reports an error with status 200.
    pub fn of(answer: &Answer) -> Result<Option<Self>> {
        let access_token = match answer.text("access_token") {
            Some(token) if answer.status.is_success() => token.to_owned(),
            _ => return Ok(None),
        };
        // Other types, such as Slack's `user`, are bearer tokens by another name.
        if answer.text("token_type").is_some_and(|kind| kind.eq_ignore_ascii_case("dpop")) {
            return Err(Error::Connection(format!(
                "{} issued a DPoP token, and Moorline can only send bearer tokens. Use a client for which the \
                 issuer does not require DPoP.",
                answer.source
            )));
        }
        let lifetime = match answer.json.get("expires_in") {
            Some(Value::String(text)) => text.trim().parse().ok(),
            Some(other) => other.as_f64(),
            None => None,
        };
        Ok(Some(Self {
            access_token,
            token_type: "bearer".to_owned(),
            // Some issuers write 0 or -1 for a token that does not expire.
            expires_in: lifetime.filter(|seconds| *seconds > 0.0).map(|seconds| seconds as u64),
            refresh_token: answer.text("refresh_token").map(str::to_owned),
        }))
    }
}

impl TokenEndpoint {
    /// Posts `form`. If the issuer does not accept how the client authenticates, the next way is tried.
    pub async fn request(
        &mut self,
        client: &Client,
        credentials: ClientCredentials<'_>,
        form: &[(&str, &str)],
    ) -> Result<Answer> {
        let mut methods = self.auth_methods.clone().into_iter();
        loop {
            let method = methods.next().unwrap_or(ClientAuth::Public);
            let answer = fetch(client, self.build(method, credentials, form)?).await?;
            if answer.text("access_token").is_some() {
                self.auth_methods = vec![method];
                return Ok(answer);
            }
            let rejects_client = match answer.text("error") {
                Some(
                    "invalid_client"
                    | "unauthorized_client"
                    | "invalid_request"
                    | "incorrect_client_credentials",
                ) => true,
                Some("invalid_grant") => false,
                _ => matches!(
                    answer.status,
                    StatusCode::UNAUTHORIZED | StatusCode::UNPROCESSABLE_ENTITY
                ),
            };
            if !rejects_client || methods.len() == 0 {
                return Ok(answer);
            }
        }
    }

    fn build(
        &self,
        method: ClientAuth,
        ClientCredentials { id, secret }: ClientCredentials<'_>,
        form: &[(&str, &str)],
    ) -> Result<Request> {
        let secret = secret.unwrap_or_default();
        let encode =
            |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let encoded_pair = format!("{}:{}", encode(id), encode(secret));
        let (basic, fields): (_, &[_]) = match method {
            ClientAuth::Public => (None, &[("client_id", id)]),
            ClientAuth::Post => (None, &[("client_id", id), ("client_secret", secret)]),
            ClientAuth::Basic => (Some(encoded_pair), &[]),
            ClientAuth::BasicWithId => (Some(encoded_pair), &[("client_id", id)]),
            ClientAuth::BasicUnencoded => (Some(format!("{id}:{secret}")), &[]),
        };
        let mut body = form_urlencoded::Serializer::new(String::new());
        body.extend_pairs(form).extend_pairs(fields);
        if let Some(resource) = &self.resource {
            body.append_pair("resource", resource);
        }
        let url = oauth_url("token endpoint", &self.url)?;
        let mut request = post(url, "application/x-www-form-urlencoded", body.finish());
        if let Some(pair) = basic
            && let Ok(header) =
                HeaderValue::try_from(format!("Basic {}", BASE64_STANDARD.encode(pair)))
        {
            request.headers.insert(AUTHORIZATION, header);
        }
        Ok(request)
    }
}
