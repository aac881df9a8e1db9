//! Opening a byte stream: straight to an address, or through a proxy's tunnel.

use std::fmt::Display;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use http::StatusCode;
use http::header::{HOST, PROXY_AUTHORIZATION};
use http_body_util::Empty;
use hyper_util::rt::TokioIo;
use moorline_core::Error;
use moorline_core::route::{Pinned, Proxy};
use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpStream, ToSocketAddrs};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};
use tokio_socks::tcp::Socks5Stream;
use url::Position;

use super::errors::root_cause;
use super::hosts::name;
use super::tls::{Peer, Tls};

/// How long one address has before the next is tried beside it (RFC 8305, section 5).
const HEAD_START: Duration = Duration::from_millis(250);
/// How long a silent address or proxy is waited for.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(8);
/// Keeps a quiet stream open through NAT, and finds out when its peer has vanished.
const KEEPALIVE: Duration = Duration::from_secs(20);

pub(super) trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}
pub(super) type Stream = Box<dyn Io>;

pub(super) enum Failure {
    /// The destination did not take the connection, for this reason.
    Dead(String),
    /// The proxy is at fault, so the failure says nothing about the destination.
    Proxy(Error),
}

/// Connects to whichever of the pinned addresses answers first (Happy Eyeballs).
pub(super) async fn race(
    pinned: &Pinned,
    port: u16,
    proxy: Option<&Proxy>,
    tls: &Arc<Tls>,
) -> Result<(Stream, IpAddr), Failure> {
    let mut waiting = pinned.addresses().iter();
    let mut attempts = JoinSet::new();
    let mut reasons = Vec::new();
    let mut proxy_error = None;
    loop {
        if let Some(address) = waiting.next() {
            let (socket, proxy, tls) =
                (SocketAddr::new(*address, port), proxy.cloned(), tls.clone());
            attempts.spawn(async move {
                let stream = match proxy {
                    Some(proxy) => tunnel(&proxy, &socket.to_string(), &tls).await,
                    None => tcp(socket).await.map_err(|error| Failure::Dead(error.to_string())),
                };
                (socket, stream)
            });
        }
        tokio::select! {
            () = sleep(HEAD_START), if waiting.len() > 0 => {}
            attempt = attempts.join_next() => match attempt {
                Some(Ok((socket, Ok(stream)))) => return Ok((stream, socket.ip())),
                Some(Ok((socket, Err(Failure::Dead(why))))) => reasons.push(format!("{socket}: {why}")),
                Some(Ok((_, Err(Failure::Proxy(error))))) => proxy_error = Some(error),
                Some(Err(error)) => reasons.push(error.to_string()),
                None => return Err(proxy_error.map_or_else(|| Failure::Dead(reasons.join("; ")), Failure::Proxy)),
            },
        }
    }
}

async fn tcp(target: impl ToSocketAddrs) -> io::Result<Stream> {
    let stream = timeout(CONNECT_TIMEOUT, TcpStream::connect(target)).await??;
    tune(&stream)?;
    Ok(Box::new(stream))
}

/// Has `stream` send each write at once, and notice a peer that has vanished.
pub(super) fn tune(stream: &TcpStream) -> io::Result<()> {
    stream.set_nodelay(true)?;
    SockRef::from(stream)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE))
}

/// Asks `proxy` for a tunnel to `authority`, which is `HOST:PORT`.
pub(super) async fn tunnel(proxy: &Proxy, authority: &str, tls: &Tls) -> Result<Stream, Failure> {
    // The proxy is the user's own choice, so its address is neither checked nor pinned.
    let port = proxy.url.port_or_known_default().unwrap_or_default();
    let mut stream = tcp((name(&proxy.url), port)).await.map_err(|error| broken(proxy, &error))?;
    if proxy.url.scheme() == "https" {
        stream = tls.secure(stream, name(&proxy.url), Peer::Other).await.map_err(Failure::Proxy)?;
    }
    let tunnel = if proxy.is_socks() {
        timeout(CONNECT_TIMEOUT, socks_tunnel(stream, proxy, authority)).await
    } else {
        timeout(CONNECT_TIMEOUT, http_tunnel(stream, proxy, authority)).await
    };
    tunnel.map_err(|_| Failure::Dead(format!("no answer through {}", describe(proxy))))?
}

/// RFC 9110, section 9.3.6.
async fn http_tunnel(stream: Stream, proxy: &Proxy, authority: &str) -> Result<Stream, Failure> {
    let mut request = http::Request::connect(authority).header(HOST, authority);
    if let Some((user, password)) = &proxy.credentials {
        let pair = BASE64_STANDARD.encode(format!("{user}:{password}"));
        request = request.header(PROXY_AUTHORIZATION, format!("Basic {pair}"));
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(|error| broken(proxy, &error))?;
    let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
        .title_case_headers(true)
        .handshake(TokioIo::new(stream))
        .await
        .map_err(|error| broken(proxy, &error))?;
    let mut driver = JoinSet::new();
    driver.spawn(connection.with_upgrades());
    let response = sender.send_request(request).await.map_err(|error| broken(proxy, &error))?;
    match response.status() {
        status if status.is_success() => {
            let tunnel =
                hyper::upgrade::on(response).await.map_err(|error| broken(proxy, &error))?;
            Ok(Box::new(TokioIo::new(tunnel)))
        }
        status if status.is_server_error() => Err(unreachable_through(proxy, status)),
        status @ (StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::UNAUTHORIZED) => {
            Err(wrong_credentials(proxy, status))
        }
        status => Err(forbidden(proxy, status, authority)),
    }
}

/// RFC 1928.
async fn socks_tunnel(stream: Stream, proxy: &Proxy, authority: &str) -> Result<Stream, Failure> {
    use tokio_socks::Error as Socks;

    let tunnel = match &proxy.credentials {
        Some((user, password)) => {
            Socks5Stream::connect_with_password_and_socket(stream, authority, user, password).await
        }
        None => Socks5Stream::connect_with_socket(stream, authority).await,
    };
    match tunnel {
        Ok(tunnel) => Ok(tunnel.into_inner()),
        Err(
            error @ (Socks::GeneralSocksServerFailure
            | Socks::NetworkUnreachable
            | Socks::HostUnreachable
            | Socks::ConnectionRefused
            | Socks::TtlExpired),
        ) => Err(unreachable_through(proxy, error)),
        Err(
            error @ (Socks::NoAcceptableAuthMethods
            | Socks::PasswordAuthFailure(_)
            | Socks::AuthorizationRequired),
        ) => Err(wrong_credentials(proxy, error)),
        Err(error @ Socks::ConnectionNotAllowedByRuleset) => {
            Err(forbidden(proxy, error, authority))
        }
        Err(error) => Err(broken(proxy, &error)),
    }
}

fn describe(proxy: &Proxy) -> String {
    format!("the proxy {} ({})", &proxy.url[..Position::AfterPort], proxy.variable)
}

fn broken(proxy: &Proxy, error: &(dyn std::error::Error + 'static)) -> Failure {
    let why = format!("cannot use {}: {}.", describe(proxy), root_cause(error));
    Failure::Proxy(Error::Connection(why))
}

fn unreachable_through(proxy: &Proxy, answer: impl Display) -> Failure {
    Failure::Dead(format!("{} answered {answer}", describe(proxy)))
}

fn wrong_credentials(proxy: &Proxy, answer: impl Display) -> Failure {
    Failure::Proxy(Error::Configuration(format!(
        "{} answered {answer}. Give it the right credentials, as {}://USER:PASSWORD@HOST:PORT.",
        describe(proxy),
        proxy.url.scheme()
    )))
}

fn forbidden(proxy: &Proxy, answer: impl Display, authority: &str) -> Failure {
    Failure::Proxy(Error::Connection(format!(
        "{} answered {answer} to a tunnel to {authority}. If it admits names but not addresses, give the entry \
         `pin_dns: false`; to go around it, list the host in NO_PROXY.",
        describe(proxy)
    )))
}

#[cfg(test)]
mod tests {
    use moorline_core::policy::RemoteBinding;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    /// A session never sends loopback through a proxy, so the tunnel is given its proxy directly.
    #[tokio::test]
    async fn a_real_proxy_tunnels_to_the_pinned_address_that_lives() {
        let folder = tempfile::tempdir().unwrap();
        let proxy_address = TcpListener::bind("127.0.0.9:0").await.unwrap().local_addr().unwrap();
        let settings = format!(
            "Listen 127.0.0.9\nPort {}\nBasicAuth me pw\nLogFile \"log\"\n",
            proxy_address.port()
        );
        std::fs::write(folder.path().join("conf"), settings).unwrap();
        let mut command = tokio::process::Command::new("tinyproxy");
        let Ok(_tinyproxy) =
            command.args(["-d", "-c", "conf"]).current_dir(&folder).kill_on_drop(true).spawn()
        else {
            return eprintln!("skipped: tinyproxy is not installed");
        };
        let listening = async {
            while TcpStream::connect(proxy_address).await.is_err() {
                sleep(Duration::from_millis(10)).await;
            }
        };
        timeout(Duration::from_secs(30), listening).await.unwrap();

        let server = TcpListener::bind("127.0.0.3:0").await.unwrap();
        let live = server.local_addr().unwrap();
        let pinned =
            Pinned::server("h", &["127.0.0.2".parse().unwrap(), live.ip()], None, None).unwrap();
        let tls = Arc::new(Tls::new(RemoteBinding::default()));
        let mut proxy = Proxy {
            url: format!("http://{proxy_address}").parse().unwrap(),
            credentials: None,
            variable: "P",
        };

        let refused = race(&pinned, live.port(), Some(&proxy), &tls).await;
        assert!(matches!(refused, Err(Failure::Proxy(Error::Configuration(_)))));

        proxy.credentials = Some(("me".to_owned(), "pw".to_owned()));
        let dead = race(&pinned.without(live.ip()).unwrap(), live.port(), Some(&proxy), &tls).await;
        assert!(matches!(dead, Err(Failure::Dead(_))));

        let Ok((mut stream, address)) = race(&pinned, live.port(), Some(&proxy), &tls).await else {
            panic!()
        };
        stream.write_u8(7).await.unwrap();
        assert_eq!(
            (address, server.accept().await.unwrap().0.read_u8().await.unwrap()),
            (live.ip(), 7)
        );
        assert!(
            std::fs::read_to_string(folder.path().join("log"))
                .unwrap()
                .contains(&format!("CONNECT {live} "))
        );
    }
}
