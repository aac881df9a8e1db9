//! One relayed connection: dialling its pinned addresses, and copying its bytes.

use std::io;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use moorline_core::policy::RemoteBinding;
use moorline_core::route::{Pinned, Proxies};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, Interest};
use tokio::net::TcpStream;
use url::Url;

use crate::net::dial::{self, Failure, Stream};
use crate::net::tls::Tls;

/// All that is held of one direction of one connection.
const BUFFER: usize = 64 << 10;

/// Dials as for a remote server, through the user's proxy if there is one.
pub(super) struct Dialler {
    proxies: Proxies,
    /// For a proxy that speaks TLS.
    tls: Arc<Tls>,
}

impl Dialler {
    pub fn new() -> Self {
        let proxies = Proxies::new(|name| std::env::var(name).ok());
        Self { proxies, tls: Arc::new(Tls::new(RemoteBinding::default())) }
    }

    pub async fn dial(&self, host: &str, port: u16, pinned: &Pinned) -> Result<Stream, String> {
        // The proxy variables are about the web, so a database's port is dialled directly.
        let url = match port {
            80 => Url::parse(&format!("http://{host}")).ok(),
            443 => Url::parse(&format!("https://{host}")).ok(),
            _ => None,
        };
        let proxy = url.map(|url| self.proxies.choose(&url, Some(pinned))).transpose();
        let proxy = proxy.map_err(|error| error.message().to_owned())?.flatten();
        match dial::race(pinned, port, proxy.as_ref(), &self.tls).await {
            Ok((stream, _)) => Ok(stream),
            Err(Failure::Dead(why)) => Err(why),
            Err(Failure::Proxy(error)) => Err(error.message().to_owned()),
        }
    }
}

/// Closes the server's connection so that it sees an error, and not an orderly end.
pub(super) fn reset(inner: TcpStream) {
    let _ = SockRef::from(&inner).set_linger(Some(Duration::ZERO));
}

/// Copies between the server's connection and the real one, until both directions have ended.
pub(super) async fn splice(mut inner: TcpStream, outer: Stream) {
    if copy_both_ways(&mut inner, outer).await.is_err() {
        reset(inner);
    }
}

async fn copy_both_ways(inner: &mut TcpStream, outer: Stream) -> io::Result<()> {
    dial::tune(inner)?;
    let (mut from_server, to_server) = inner.split();
    let (from_host, to_host) = tokio::io::split(outer);
    let mut download = pin!(copy(from_host, to_server));
    {
        let mut upload = pin!(copy(&mut from_server, to_host));
        tokio::select! {
            ended = &mut download => return match ended { Ok(()) => upload.await, error => error },
            ended = &mut upload => ended?,
        }
    }
    // The server may have given up on a host that never answers. Keep-alive turns that into an error.
    tokio::select! {
        ended = download => ended,
        _ = from_server.ready(Interest::ERROR) => Ok(()),
    }
}

async fn copy(from: impl AsyncRead + Unpin, mut to: impl AsyncWrite + Unpin) -> io::Result<()> {
    tokio::io::copy_buf(&mut BufReader::with_capacity(BUFFER, from), &mut to).await?;
    to.shutdown().await
}
