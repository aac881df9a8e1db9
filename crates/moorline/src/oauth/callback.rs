//! The loopback listener to which the browser brings the outcome of a login.

use std::collections::HashMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use moorline_core::{Error, Result};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;

const PATH: &str = "/callback";
/// A browser sends the cookies of every other local service along.
const MAX_REQUEST: u64 = 256 << 10;
const MAX_VISITS: usize = 64;
const VISIT: Duration = Duration::from_secs(10);

pub(super) type Parameters = HashMap<String, String>;

pub(super) struct Callback {
    listener: TcpListener,
    address: SocketAddr,
}

impl Callback {
    pub async fn bind(port: Option<u16>) -> Result<Self> {
        let port = port.unwrap_or(0);
        let unavailable = |error| {
            Error::Configuration(format!(
                "cannot listen on 127.0.0.1:{port} for the login: {error}. Free the port, or change `oauth.callback_port`."
            ))
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(unavailable)?;
        Ok(Self { address: listener.local_addr().map_err(unavailable)?, listener })
    }

    pub fn redirect_uri(&self) -> String {
        format!("http://{}{PATH}", self.address)
    }

    /// Waits for the visit that carries `state`. Any web page can make others, so they change nothing.
    pub async fn wait(self, state: &str) -> Parameters {
        // Browsers open connections ahead of need, so visits are served side by side.
        let mut visits = JoinSet::new();
        loop {
            tokio::select! {
                accepted = self.listener.accept(), if visits.len() < MAX_VISITS => {
                    if let Ok((stream, _)) = accepted {
                        visits.spawn(timeout(VISIT, serve(stream, state.to_owned())));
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

    let query =
        request.strip_prefix(&format!("GET {PATH}?")).and_then(|rest| rest.split(' ').next());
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
