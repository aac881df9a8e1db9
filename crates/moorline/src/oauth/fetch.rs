//! One request to an OAuth endpoint, under the session's route checks.

use std::time::Duration;

use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use moorline_core::text::excerpt;
use moorline_core::{Error, Result};
use serde_json::Value;
use tokio::time::timeout;
use url::Url;

use crate::net::{Client, Request};

const MAX_BODY: usize = 1 << 20;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

/// What an endpoint answered. Issuers differ much in what they leave out or set to null, so members
/// are read one by one.
pub(super) struct Answer {
    pub status: StatusCode,
    /// The URL that answered, fit for a message.
    pub source: String,
    /// Null if the body is not JSON.
    pub json: Value,
}

impl Answer {
    /// A member that is a string and not empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.json.get(name)?.as_str().filter(|text| !text.is_empty())
    }

    /// The strings of a member that is a list and not empty.
    pub fn list(&self, name: &str) -> Option<Vec<String>> {
        let items = self.json.get(name)?.as_array().filter(|items| !items.is_empty())?;
        Some(items.iter().filter_map(Value::as_str).map(str::to_owned).collect())
    }

    pub fn is_true(&self, name: &str) -> bool {
        self.json.get(name) == Some(&Value::Bool(true))
    }

    /// Whether the status says that the same request may work later.
    pub fn is_unavailable(&self) -> bool {
        self.status.is_server_error()
            || matches!(self.status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT)
    }

    /// The status and the issuer's own words for an error, which may echo the request's `secrets`.
    pub fn describe(&self, secrets: &[&str]) -> String {
        let mut words = self.status.to_string();
        for text in [self.text("error"), self.text("error_description")].into_iter().flatten() {
            words = format!("{words}: {text}");
        }
        for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
            words = words.replace(secret, "…");
        }
        excerpt(words.trim_end_matches('.'), 500)
    }
}

pub(super) fn post(url: Url, content_type: &'static str, body: String) -> Request {
    let mut headers = HeaderMap::new();
    headers.insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    Request { body: body.into(), ..Request::new(Method::POST, url, headers) }
}

pub(super) async fn fetch(client: &Client, mut request: Request) -> Result<Answer> {
    request.headers.insert(ACCEPT, HeaderValue::from_static("application/json"));
    let exchange = async {
        client.admit_for_oauth(&request.url).await?;
        let mut response = client.send(&request).await?;
        // A server that takes every path for its MCP endpoint answers with a stream that never ends.
        let json = if response.media_type() == "text/event-stream" {
            Value::Null
        } else {
            let body = response.bytes(MAX_BODY).await?;
            serde_json::from_str(&encoding_rs::UTF_8.decode(&body).0).unwrap_or_default()
        };
        Ok(Answer { status: response.status, source: response.source(), json })
    };
    timeout(REQUEST_TIMEOUT, exchange).await.map_err(|_| {
        let host = excerpt(request.url.host_str().unwrap_or_default(), 300);
        Error::Connection(format!("{host} did not answer an OAuth request in time."))
    })?
}
