//! Logging in and out on request, outside any session.

use std::path::Path;
use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method};
use moorline_core::origin::{Approved, ApprovedUrl};
use moorline_core::policy::{Binding, Entry, RemoteKind};

use crate::net::{Client, Request};
use crate::oauth::{self, Authorizer};
use crate::open::Pending;
use crate::task::blocking;
use crate::{Error, Options, Result, Target};

/// How long the server has to answer the request that draws its challenge.
const PROBE: Duration = Duration::from_secs(30);

/// Logs in to `target` in the user's browser. Returns the issuer, or `None` if the server has no
/// use for a login.
pub async fn log_in(target: Target, options: Options) -> Result<Option<String>> {
    let (session, approved) = blocking(move || Pending::admit(target, options)).await?;
    let Approved::Url(approved) = approved else {
        return Err(Error::Configuration(
            "the server is a command, and only one with a URL has a login.".to_owned(),
        ));
    };
    let context = session.context();
    let audit = context.audit.clone();
    let login = async {
        let client = Client::open(*approved, context).await?;
        let authorizer = Authorizer::open(client.clone()).await?;
        let silent = |_| {
            Error::Connection(format!("the server did not answer within {} s.", PROBE.as_secs()))
        };
        let answer = tokio::time::timeout(PROBE, client.send(&probe(client.approved())))
            .await
            .map_err(silent)??;
        authorizer.log_in(answer).await
    };
    login.await.inspect_err(|error| {
        if error.is_refusal() {
            audit(moorline_core::policy::Action::Block, error.message());
        }
    })
}

/// Deletes the tokens of `entry`. Returns whether it had any.
pub fn log_out(entry: &Entry, state_dir: &Path) -> Result<bool> {
    let url = match &entry.transport {
        Some(Binding::Remote(binding)) => binding.url.as_ref(),
        _ => None,
    };
    oauth::forget(state_dir, &entry.name, url)
}

/// A request without a token that does nothing if the server accepts it.
fn probe(approved: &ApprovedUrl) -> Request {
    let mut headers = HeaderMap::new();
    headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
    if approved.binding().kind == RemoteKind::Sse {
        return Request::new(Method::GET, approved.url().clone(), headers);
    }
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    let body = r#"{"jsonrpc":"2.0","id":0,"method":"ping"}"#.into();
    Request { body, ..Request::new(Method::POST, approved.url().clone(), headers) }
}
