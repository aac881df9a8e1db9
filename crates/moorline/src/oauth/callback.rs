//! The loopback listener to which the browser brings the outcome of a login.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::time::Duration;

use moorline_core::{Error, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use url::Url;

/// A browser sends the cookies of every other local service along.
const MAX_REQUEST: u64 = 256 << 10;
const MAX_VISITS: usize = 64;
const VISIT_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) type Parameters = HashMap<String, String>;

pub(super) struct Callback {
    listener: TcpListener,
    pub redirect_uri: String,
}

impl Callback {
    /// Listens for a visit to `uri`, on a free port unless that names one.
    pub async fn bind(uri: Option<&Url>) -> Result<Self> {
        let port = uri.and_then(Url::port).unwrap_or(0);
        let unavailable = |error| {
            Error::Configuration(format!(
                "cannot listen on 127.0.0.1:{port} for the login: {error}. Free the port, or change `oauth.redirect_uri`."
            ))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unavailable)?;
        let port = listener.local_addr().map_err(unavailable)?.port();
        let host = uri.and_then(Url::host_str).unwrap_or("127.0.0.1");
        let redirect_uri = format!("http://{host}:{port}{}", uri.map_or("/callback", Url::path));
        Ok(Self { listener, redirect_uri })
    }

    /// Waits for the visit that carries `state`. Any web page can make others, so they change nothing.
    pub async fn wait(&self, state: &str) -> Parameters {
        // Browsers open connections ahead of need, so visits are served side by side.
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if visits.len() < MAX_VISITS => {
                    if let Ok((stream, _)) = accepted {
                        visits.spawn(timeout(VISIT_TIMEOUT, serve(stream, state.to_owned())));
                    }
                }
                Some(visit) = visits.join_next() => {
                    if let Ok(Ok(Some(parameters))) = visit {
                        return parameters;
                    }
                }
            }
        }
    }
}

async fn serve(mut stream: TcpStream, state: String) -> Option<Parameters> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST)).lines();
    let request = lines.next_line().await.ok()??;
    // Closing with the headers unread would reset the connection.
    while lines.next_line().await.is_ok_and(|line| line.is_some_and(|line| !line.is_empty())) {}

    let query = request
        .strip_prefix("GET ")
        .and_then(|rest| Some(rest.split(' ').next()?.split_once('?')?.1));
    let parameters: Parameters =
        url::form_urlencoded::parse(query.unwrap_or_default().as_bytes()).into_owned().collect();
    let expected = parameters.get("state") == Some(&state);
    let (status, text) = match (expected, parameters.contains_key("code")) {
        (true, true) => ("200 OK", "Moorline has received the login. You can close this page.\n"),
        (true, false) => ("200 OK", "The login was not granted. You can close this page.\n"),
        (false, _) => ("400 Bad Request", "This is not the login that Moorline is waiting for.\n"),
    };
    let headers = "Content-Type: text/plain\r\nCache-Control: no-store\r\nConnection: close";
    let response =
        format!("HTTP/1.1 {status}\r\n{headers}\r\nContent-Length: {}\r\n\r\n{text}", text.len());
    let _ = stream.write_all(response.as_bytes()).await;
    expected.then_some(parameters)
}
