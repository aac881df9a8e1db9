//! Who the client is at an issuer, and how it proves that.

use http::StatusCode;
use moorline_core::route::oauth_url;
use moorline_core::{Error, Result};
use serde_json::json;

use super::discovery::Issuer;
use super::fetch::{fetch, post};
use super::token_endpoint::ClientAuth;
use crate::net::Client;

const NONE: &str = "none";
const BASIC: &str = "client_secret_basic";
const POST: &str = "client_secret_post";
const METHODS_SUPPORTED: &str = "token_endpoint_auth_methods_supported";

pub(super) struct Registration {
    pub client_id: String,
    /// The secret that a dynamic registration brought. The policy's own is never kept here.
    pub client_secret: Option<String>,
    /// The `token_endpoint_auth_method` that a dynamic registration gave.
    pub method: Option<String>,
}

impl Registration {
    /// Settles who the client is, in the specification's order of preference. Each login registers
    /// anew, because an issuer that has forgotten a client says so only in the browser.
    pub async fn obtain(
        client: &Client,
        issuer: &Issuer,
        redirect_uri: &str,
        scopes: &[String],
    ) -> Result<Self> {
        let settings = client.approved().binding().oauth.clone().unwrap_or_default();
        let takes_documents = issuer.supports("client_id_metadata_document_supported");
        let client_id = match (settings.client_id, settings.client_metadata_url) {
            (Some(id), _) => id,
            (None, Some(document)) if takes_documents => document.into(),
            _ => return register(client, issuer, redirect_uri, scopes).await,
        };
        Ok(Self { client_id, client_secret: None, method: None })
    }
}

/// Dynamic client registration (RFC 7591).
async fn register(
    client: &Client,
    issuer: &Issuer,
    redirect_uri: &str,
    scopes: &[String],
) -> Result<Registration> {
    let url = oauth_url("registration endpoint", &issuer.registration_endpoint)?;
    let supported = issuer.list(METHODS_SUPPORTED).unwrap_or_default();
    let preferred = [NONE, BASIC, POST].into_iter().find(|method| lists(&supported, method));
    let mut method = Some(preferred.unwrap_or(NONE));
    loop {
        let mut metadata = json!({
            "client_name": "Moorline",
            "application_type": "native",
            "redirect_uris": [redirect_uri],
            "grant_types": ["authorization_code", "refresh_token"],
            "response_types": ["code"],
        });
        if let Some(members) = metadata.as_object_mut() {
            if let Some(method) = method {
                members.insert("token_endpoint_auth_method".to_owned(), method.into());
            }
            if !scopes.is_empty() {
                members.insert("scope".to_owned(), scopes.join(" ").into());
            }
        }
        let answer =
            fetch(client, post(url.clone(), "application/json", metadata.to_string())).await?;
        if answer.status.is_success()
            && let Some(client_id) = answer.text("client_id")
        {
            return Ok(Registration {
                client_id: client_id.to_owned(),
                client_secret: answer.text("client_secret").map(str::to_owned),
                method: answer.text("token_endpoint_auth_method").or(method).map(str::to_owned),
            });
        }
        // The issuer may refuse the method that was asked for, so it gets to choose one.
        if answer.status == StatusCode::BAD_REQUEST && method.take().is_some() {
            continue;
        }
        return Err(Error::Connection(format!(
            "{} did not register a client ({}). Register one with the server's owner, and give the entry \
             `oauth: {{client_id: ID}}`.",
            answer.source,
            answer.describe(&[])
        )));
    }
}

/// The ways for a client to prove itself at `issuer`, the likeliest first.
pub(super) fn auth_methods(
    issuer: &Issuer,
    registered: Option<&str>,
    has_secret: bool,
) -> Vec<ClientAuth> {
    use ClientAuth::{Basic, BasicUnencoded, BasicWithId, Post, Public};

    let supported = issuer.list(METHODS_SUPPORTED).unwrap_or_default();
    let may_use_basic = supported.is_empty() || lists(&supported, BASIC);
    match registered {
        _ if !has_secret => vec![Public],
        Some(POST) => vec![Post, Basic],
        // The issuer contradicts itself. Often it has echoed the request, and does want its secret.
        Some(NONE) if may_use_basic => vec![Basic, Public, Post],
        Some(NONE) => vec![Public, Post],
        _ if registered == Some(BASIC) || may_use_basic => {
            vec![Basic, BasicWithId, BasicUnencoded, Post]
        }
        _ => vec![Post, Public],
    }
}

fn lists(supported: &[String], method: &str) -> bool {
    supported.iter().any(|listed| listed == method)
}
