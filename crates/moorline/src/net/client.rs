//! The HTTP client of one session.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode};
use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Incoming};
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use moorline_core::origin::ApprovedUrl;
use moorline_core::route::{self, MAX_REDIRECTS};
use moorline_core::secret::display_url;
use moorline_core::text::{excerpt, quote};
use moorline_core::{Error, Result};
use url::{Position, Url};

use super::connector::Connector;
use super::context::Context;
use super::hosts::{Hosts, Route};
use super::root_cause;
use super::tls::{Peer, Tls};

/// Node and uvicorn close an idle connection after 5 s. A call that crosses that close cannot be
/// sent again, so the client gives the connection up first.
const IDLE: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub(crate) struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    /// The OAuth token. Like the entry's headers, it goes to the server's own origin and nowhere else.
    pub bearer: Option<HeaderValue>,
    pub body: Bytes,
    /// Whether it may be sent once more if its connection breaks before any answer.
    pub repeatable: bool,
}

impl Request {
    pub fn new(method: Method, url: Url, headers: HeaderMap) -> Self {
        let repeatable = method != Method::POST;
        Self { method, url, headers, bearer: None, body: Bytes::new(), repeatable }
    }
}

#[derive(Clone)]
pub(crate) struct Client {
    pool: legacy::Client<Connector, Full<Bytes>>,
    hosts: Arc<Hosts>,
    credentials: Arc<HeaderMap>,
}

impl Client {
    /// Looks up the server's host and checks the answer. No connection is made yet.
    pub async fn open(approved: ApprovedUrl, context: Context) -> Result<Self> {
        let credentials = Arc::new(header_map(approved.headers())?);
        let tls = Arc::new(Tls::new(approved.binding().clone()));
        let hosts = Arc::new(Hosts::new(approved, context));
        let url = hosts.approved.url();
        let load_tls = async {
            if url.scheme() == "https" { tls.load(Peer::Server).await.map(drop) } else { Ok(()) }
        };
        tokio::try_join!(hosts.route(url), load_tls)?;
        let pool = legacy::Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE)
            .http1_title_case_headers(true)
            .build(Connector { hosts: hosts.clone(), tls });
        Ok(Self { pool, hosts, credentials })
    }

    pub fn approved(&self) -> &ApprovedUrl {
        &self.hosts.approved
    }

    pub fn context(&self) -> &Context {
        &self.hosts.context
    }

    /// Sends `request`, and follows the redirects that stay within its origin.
    pub async fn send(&self, request: &Request) -> Result<Response> {
        let mut url = request.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_to(url, request).await?;
            let Some(location) = response.location(&request.method) else { return Ok(response) };
            url = route::redirect(&response.url, &location)?;
        }
        Err(Error::Connection(format!(
            "{} redirects more than {MAX_REDIRECTS} times.",
            shown(&request.url)
        )))
    }

    /// Sends `request` to `url`, and follows no redirect.
    pub async fn send_to(&self, url: Url, request: &Request) -> Result<Response> {
        let uri = http::Uri::try_from(&url[..Position::AfterQuery]).map_err(|error| {
            Error::Connection(format!("cannot request {}: {error}.", shown(&url)))
        })?;
        let mut may_repeat = request.repeatable;
        loop {
            let mut outgoing = http::Request::new(Full::new(request.body.clone()));
            *outgoing.method_mut() = request.method.clone();
            *outgoing.uri_mut() = uri.clone();
            let headers = outgoing.headers_mut();
            headers.insert(
                USER_AGENT,
                HeaderValue::from_static(concat!("moorline/", env!("CARGO_PKG_VERSION"))),
            );
            if route::carries_credentials(self.approved().url(), &url) {
                headers.extend(HeaderMap::clone(&self.credentials));
                headers.extend(request.bearer.clone().map(|token| (AUTHORIZATION, token)));
            }
            headers.extend(request.headers.clone());
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            let error = match self.pool.request(outgoing).await {
                Ok(response) => {
                    let (head, body) = response.into_parts();
                    return Ok(Response { url, status: head.status, headers: head.headers, body });
                }
                Err(error) => error,
            };
            if let Some(error) = error.source().and_then(|cause| cause.downcast_ref::<Error>()) {
                return Err(error.clone());
            }
            if !std::mem::take(&mut may_repeat) {
                return Err(broken(&url, &error));
            }
        }
    }

    /// Checks, without connecting, that OAuth's codes and tokens may travel to `url`.
    pub async fn admit_for_oauth(&self, url: &Url) -> Result<()> {
        match self.hosts.route(url).await? {
            Route::Pinned(pinned, _) => route::oauth_channel(url, Some(&pinned)),
            Route::Named(_) => route::oauth_channel(url, None),
        }
    }
}

pub(crate) struct Response {
    /// The URL that answered, after any redirect.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    body: Incoming,
}

impl Response {
    /// The URL that answered, fit for a message.
    pub fn source(&self) -> String {
        shown(&self.url)
    }

    /// The content type, in lower case and without its parameters.
    pub fn media_type(&self) -> String {
        let value = self
            .headers
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        value.split(';').next().unwrap_or_default().trim().to_ascii_lowercase()
    }

    /// The next piece of the body, or `None` at its end.
    pub async fn chunk(&mut self) -> Result<Option<Bytes>> {
        while let Some(frame) = self.body.frame().await {
            if let Ok(data) = frame.map_err(|error| broken(&self.url, &error))?.into_data() {
                return Ok(Some(data));
            }
        }
        Ok(None)
    }

    /// The whole body, which may have `limit` bytes.
    pub async fn bytes(&mut self, limit: usize) -> Result<Bytes> {
        let mut body = Vec::new();
        while body.len() as u64 + self.body.size_hint().lower() <= limit as u64 {
            match self.chunk().await? {
                Some(chunk) => body.extend_from_slice(&chunk),
                None => return Ok(body.into()),
            }
        }
        Err(self.too_large(limit))
    }

    pub fn too_large(&self, limit: usize) -> Error {
        Error::Connection(format!(
            "{} sent a message over the limit of {limit} bytes.",
            self.source()
        ))
    }

    /// Where a redirect leads. A 303 says that a POST has been acted on, so it is not sent again.
    fn location(&self, method: &Method) -> Option<String> {
        let follows = matches!(self.status.as_u16(), 301 | 302 | 307 | 308)
            || (self.status == StatusCode::SEE_OTHER && method == Method::GET);
        self.headers
            .get(LOCATION)
            .filter(|_| follows)
            .map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
    }
}

fn broken(url: &Url, error: &(dyn std::error::Error + 'static)) -> Error {
    // Under TLS 1.3 this alert comes after the handshake.
    let cause = root_cause(error).replace(
        "received fatal alert: CertificateRequired",
        "the server requires a client certificate. Give the entry `client_cert` and `client_key`",
    );
    Error::Connection(format!("the connection to {} broke: {cause}.", shown(url)))
}

fn shown(url: &Url) -> String {
    excerpt(&display_url(url), 300)
}

pub(crate) fn header_map(pairs: &[(String, String)]) -> Result<HeaderMap> {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let (Ok(key), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value))
        else {
            return Err(Error::Configuration(format!(
                "the header {} has a character that HTTP forbids.",
                quote(name)
            )));
        };
        headers.insert(key, value);
    }
    Ok(headers)
}
