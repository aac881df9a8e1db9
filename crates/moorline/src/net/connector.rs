//! Makes the connections of hyper's pool: route, dial, then TLS.

use std::io;
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_util::client::legacy::connect::{Connected, Connection};
use hyper_util::rt::TokioIo;
use moorline_core::route::{Pinned, Proxy};
use moorline_core::{Error, Result};
use url::Url;

use super::dial::{self, Failure, Stream};
use super::hosts::{Hosts, Route, name};
use super::tls::{Peer, Tls};

#[derive(Clone)]
pub(super) struct Connector {
    pub hosts: Arc<Hosts>,
    pub tls: Arc<Tls>,
}

impl Connector {
    async fn connect(&self, url: &Url) -> Result<Stream> {
        let mut may_repin = true;
        loop {
            let (pinned, proxy) = match self.hosts.route(url).await? {
                Route::Pinned(pinned, proxy) => (pinned, proxy),
                Route::Named(proxy) => return self.connect_by_name(url, &proxy).await,
            };
            match self.connect_pinned(url, pinned.clone(), proxy.as_ref()).await {
                Ok(stream) => return Ok(stream),
                // An address that a load balancer gave up may be dead, or another tenant's by now.
                Err(_) if may_repin && self.hosts.repin(url, &pinned).await? => may_repin = false,
                Err(error) => return Err(error),
            }
        }
    }

    /// Tries the set until one address has both taken the connection and proved its name.
    pub async fn connect_pinned(
        &self,
        url: &Url,
        mut pinned: Pinned,
        proxy: Option<&Proxy>,
    ) -> Result<Stream> {
        self.hosts.dialled(url, None);
        let mut handshake_error = None;
        loop {
            let (stream, address) = match dial::race(&pinned, port(url), proxy, &self.tls).await {
                Ok(connected) => connected,
                Err(failure) => {
                    return Err(handshake_error.unwrap_or_else(|| self.explain(url, failure)));
                }
            };
            match self.secure(url, stream).await {
                Ok(stream) => {
                    self.hosts.dialled(url, Some(address));
                    if self.peer(url) == Peer::Server {
                        self.hosts.context.peer.set(SocketAddr::new(address, port(url)));
                    }
                    return Ok(stream);
                }
                Err(error) => match pinned.without(address) {
                    Some(rest) => (pinned, handshake_error) = (rest, Some(error)),
                    None => return Err(error),
                },
            }
        }
    }

    async fn connect_by_name(&self, url: &Url, proxy: &Proxy) -> Result<Stream> {
        self.hosts.dialled(url, None);
        let tunnel = dial::tunnel(proxy, &format!("{}:{}", name(url), port(url)), &self.tls).await;
        self.secure(url, tunnel.map_err(|failure| self.explain(url, failure))?).await
    }

    async fn secure(&self, url: &Url, stream: Stream) -> Result<Stream> {
        if url.scheme() == "https" {
            self.tls.secure(stream, name(url), self.peer(url)).await
        } else {
            Ok(stream)
        }
    }

    /// A plain-http server may redirect to any https port of its host, and is the server there too.
    fn peer(&self, url: &Url) -> Peer {
        let server = self.hosts.approved.url();
        let upgraded = server.scheme() == "http" && url.scheme() == "https";
        if url.host() == server.host() && (upgraded || port(url) == port(server)) {
            Peer::Server
        } else {
            Peer::Other
        }
    }

    fn explain(&self, url: &Url, failure: Failure) -> Error {
        let host = name(url);
        match failure {
            Failure::Proxy(error) => error,
            Failure::Dead(why) if self.hosts.approved.pin_dns() => {
                Error::PinnedConnection(format!(
                    "no pinned address of {host} accepts a connection ({why}). Check that the server is running. If it \
                 has moved, open a new session, which looks the name up again."
                ))
            }
            Failure::Dead(why) => Error::Connection(format!(
                "cannot connect to {host} ({why}). Check that the server is running."
            )),
        }
    }
}

fn port(url: &Url) -> u16 {
    url.port_or_known_default().unwrap_or_default()
}

impl tower_service::Service<http::Uri> for Connector {
    type Response = Link;
    type Error = Error;
    type Future = Pin<Box<dyn Future<Output = Result<Link>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, origin: http::Uri) -> Self::Future {
        let connector = self.clone();
        Box::pin(async move {
            let url = Url::parse(&origin.to_string())
                .map_err(|error| Error::Connection(error.to_string()))?;
            Ok(Link(TokioIo::new(connector.connect(&url).await?)))
        })
    }
}

/// A stream in the form that hyper's pool takes.
pub(super) struct Link(TokioIo<Stream>);

impl Connection for Link {
    fn connected(&self) -> Connected {
        Connected::new()
    }
}

impl Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        // Many servers close without TLS's `close_notify`. That cannot cut a message short unseen,
        // because JSON and events mark their own ends.
        match Pin::new(&mut self.0).poll_read(cx, buffer) {
            Poll::Ready(Err(error)) if error.kind() == io::ErrorKind::UnexpectedEof => {
                Poll::Ready(Ok(()))
            }
            outcome => outcome,
        }
    }
}

impl Write for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(cx, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(cx)
    }
}
