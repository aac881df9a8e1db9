//! Opening a byte stream: straight to an address, or through a proxy's tunnel.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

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

use super::hosts::name;
use super::root_cause;
use super::tls::{Peer, Tls};

/// How long one address has before the next is tried beside it (RFC 8305, section 5).
const HEAD_START: Duration = Duration::from_millis(250);
/// How long a silent address or proxy is waited for.
const SILENCE: Duration = Duration::from_secs(8);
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
    let stream = timeout(SILENCE, TcpStream::connect(target)).await??;
    stream.set_nodelay(true)?;
    SockRef::from(&stream)
        .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE).with_interval(KEEPALIVE))?;
    Ok(Box::new(stream))
}

/// Asks `proxy` for a tunnel to `authority` (RFC 9110, section 9.3.6).
pub(super) async fn tunnel(proxy: &Proxy, authority: &str, tls: &Tls) -> Result<Stream, Failure> {
    let this =
        format!("the proxy {} ({})", proxy.url.origin().ascii_serialization(), proxy.variable);
    let broken = |error: &(dyn std::error::Error + 'static)| {
        Failure::Proxy(Error::Connection(format!("cannot use {this}: {}.", root_cause(error))))
    };
    // The proxy is the user's own choice, so its address is neither checked nor pinned.
    let port = proxy.url.port_or_known_default().unwrap_or_default();
    let mut stream = tcp((name(&proxy.url), port)).await.map_err(|error| broken(&error))?;
    if proxy.url.scheme() == "https" {
        stream = tls.secure(stream, name(&proxy.url), Peer::Other).await.map_err(Failure::Proxy)?;
    }

    let mut request = http::Request::connect(authority).header(HOST, authority);
    if let Some(credentials) = &proxy.authorization {
        request = request.header(PROXY_AUTHORIZATION, credentials);
    }
    let request = request.body(Empty::<Bytes>::new()).map_err(|error| broken(&error))?;
    let exchange = async {
        let (mut sender, connection) = hyper::client::conn::http1::Builder::new()
            .title_case_headers(true)
            .handshake(TokioIo::new(stream))
            .await?;
        let mut driver = JoinSet::new();
        driver.spawn(connection.with_upgrades());
        let response = sender.send_request(request).await?;
        let status = response.status();
        hyper::Result::Ok(if status.is_success() {
            Ok(hyper::upgrade::on(response).await?)
        } else {
            Err(status)
        })
    };
    match timeout(SILENCE, exchange).await {
        Ok(Ok(Ok(tunnel))) => Ok(Box::new(TokioIo::new(tunnel))),
        Ok(Ok(Err(status))) if status.is_server_error() => {
            Err(Failure::Dead(format!("{this} answered {status}")))
        }
        Ok(Ok(Err(
            status @ (StatusCode::PROXY_AUTHENTICATION_REQUIRED | StatusCode::UNAUTHORIZED),
        ))) => Err(Failure::Proxy(Error::Configuration(format!(
            "{this} answered {status}. Give it the right credentials, as http://USER:PASSWORD@HOST:PORT."
        )))),
        Ok(Ok(Err(status))) => Err(Failure::Proxy(Error::Connection(format!(
            "{this} answered {status} to a tunnel to {authority}. If it admits names but not addresses, give the \
             entry `pin_dns: false`; to go around it, list the host in NO_PROXY."
        )))),
        Ok(Err(error)) => Err(broken(&error)),
        Err(_) => Err(Failure::Dead(format!("no answer through {this}"))),
    }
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
            authorization: None,
            variable: "P",
        };

        let refused = race(&pinned, live.port(), Some(&proxy), &tls).await;
        assert!(matches!(refused, Err(Failure::Proxy(Error::Configuration(_)))));

        proxy.authorization = Some("Basic bWU6cHc=".to_owned());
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
