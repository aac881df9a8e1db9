//! The HTTP client of one session.

use std::error::Error as _;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, COOKIE, SET_COOKIE, USER_AGENT};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use http_body_util::Full;
use hyper_util::client::legacy;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use jiff::Timestamp;
use moorline_core::origin::ApprovedUrl;
use moorline_core::route::{self, MAX_REDIRECTS};
use moorline_core::text::quote;
use moorline_core::{Error, Result};
use url::{Position, Url};

use super::connector::Connector;
use super::context::Context;
use super::cookies::CookieJar;
use super::errors::{broken, shown};
use super::hosts::{Hosts, Route};
use super::response::Response;
use super::tls::{Peer, Tls};

/// Node and uvicorn close an idle connection after 5 s. A call that crosses that close cannot be
/// sent again, so the client gives the connection up first.
const IDLE_TIMEOUT: Duration = Duration::from_secs(4);
/// The most bytes that a connection reads ahead, and so the most in a response's headers.
const MAX_READ_BUFFER: usize = 128 << 10;
const MAX_HEADERS: usize = 1000;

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
    cookies: Arc<Mutex<CookieJar>>,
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
            .pool_idle_timeout(IDLE_TIMEOUT)
            .http1_title_case_headers(true)
            .http1_allow_obsolete_multiline_headers_in_responses(true)
            .http1_allow_spaces_after_header_name_in_responses(true)
            .http1_max_buf_size(MAX_READ_BUFFER)
            .http1_max_headers(MAX_HEADERS)
            .build(Connector { hosts: hosts.clone(), tls });
        Ok(Self { pool, hosts, credentials, cookies: Arc::default() })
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
    async fn send_to(&self, url: Url, request: &Request) -> Result<Response> {
        let uri = http::Uri::try_from(&url[..Position::AfterQuery]).map_err(|error| {
            Error::Connection(format!("cannot request {}: {error}.", shown(&url)))
        })?;
        let mut may_repeat = request.repeatable;
        loop {
            let mut outgoing = http::Request::new(Full::new(request.body.clone()));
            *outgoing.method_mut() = request.method.clone();
            *outgoing.uri_mut() = uri.clone();
            *outgoing.headers_mut() = self.headers_for(&url, request);
            let error = match self.pool.request(outgoing).await {
                Ok(response) => {
                    self.store_cookies(&url, response.headers());
                    return Ok(Response::new(url, response));
                }
                Err(error) => error,
            };
            if let Some(error) = error.source().and_then(|cause| cause.downcast_ref::<Error>()) {
                return Err(error.clone());
            }
            if !may_repeat {
                return Err(broken(&url, &error));
            }
            may_repeat = false;
        }
    }

    fn headers_for(&self, url: &Url, request: &Request) -> HeaderMap {
        let mut headers = HeaderMap::new();
        headers.insert(
            USER_AGENT,
            HeaderValue::from_static(concat!("moorline/", env!("CARGO_PKG_VERSION"))),
        );
        if route::carries_credentials(self.approved().url(), url) {
            headers.extend(HeaderMap::clone(&self.credentials));
            headers.extend(request.bearer.clone().map(|token| (AUTHORIZATION, token)));
        }
        headers.extend(request.headers.clone());
        headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));

        let configured = headers.get(COOKIE).map(HeaderValue::as_bytes).unwrap_or_default();
        let cookies =
            self.cookies().header(url, &String::from_utf8_lossy(configured), Timestamp::now());
        if !cookies.is_empty()
            && let Ok(cookies) = HeaderValue::try_from(cookies)
        {
            headers.insert(COOKIE, cookies);
        }
        headers
    }

    fn store_cookies(&self, url: &Url, headers: &HeaderMap) {
        for header in headers.get_all(SET_COOKIE) {
            let header = String::from_utf8_lossy(header.as_bytes());
            self.cookies().store(url, &header, Timestamp::now());
        }
    }

    fn cookies(&self) -> MutexGuard<'_, CookieJar> {
        self.cookies.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Checks, without connecting, that OAuth's codes and tokens may travel to `url`.
    pub async fn admit_for_oauth(&self, url: &Url) -> Result<()> {
        match self.hosts.route(url).await? {
            Route::Pinned(pinned, _) => route::oauth_channel(url, Some(&pinned)),
            Route::Named(_) => route::oauth_channel(url, None),
        }
    }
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
