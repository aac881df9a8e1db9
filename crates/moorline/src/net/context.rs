//! What the HTTP client, and the code that uses it, knows of its session.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;

use moorline_core::policy::Action;

use crate::store::Peer;

/// The settings of a session with a remote server, and where it reports.
#[derive(Clone)]
pub(crate) struct Context {
    /// The most bytes in one message.
    pub max_message: usize,
    pub state_dir: PathBuf,
    /// Whether a server that asks for OAuth may start a login in the user's browser.
    pub interactive_login: bool,
    /// Looks up host names in place of the system's resolver.
    pub resolver: Option<Resolver>,
    /// The address of the latest connection, for the audit log.
    pub peer: Peer,
    /// Tells the user something, on stderr by default. The text must be escaped already.
    pub notice: Arc<dyn Fn(&str) + Send + Sync>,
    /// Writes a decision about the route to the audit log: its verdict and its reason.
    pub audit: Arc<Audit>,
}

impl Context {
    /// The addresses of `name`, unchecked.
    pub(super) async fn resolve(&self, name: &str) -> std::io::Result<Vec<IpAddr>> {
        match &self.resolver {
            Some(resolver) => resolver(name),
            None => Ok(tokio::net::lookup_host((name, 0)).await?.map(|it| it.ip()).collect()),
        }
    }
}

type Audit = dyn Fn(Action, &str) + Send + Sync;

/// A stand-in for the system's resolver. Its answers pass the same checks.
pub type Resolver = Arc<dyn Fn(&str) -> std::io::Result<Vec<IpAddr>> + Send + Sync>;
