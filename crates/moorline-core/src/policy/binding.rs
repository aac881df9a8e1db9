//! The `transport` of an entry, checked and with its paths made absolute.

mod network;
pub mod sandbox;

use std::collections::BTreeMap;
use std::path::PathBuf;

use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

pub use self::network::{HostGrant, HostPattern, Network};
pub use self::sandbox::{OnUnavailable, Sandbox};
use super::Template;
use crate::address::AddressRule;

/// How the server of an entry is reached.
#[derive(Debug, Clone, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "an entry has one")]
pub enum Binding {
    /// A child process.
    Stdio(StdioBinding),
    /// A URL.
    Remote(Box<RemoteBinding>),
}

/// The keys of `type: stdio`. One that is `None` matches anything.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct StdioBinding {
    /// The command, as written.
    pub command: Option<String>,
    /// Its arguments.
    pub args: Option<Vec<Argument>>,
    /// The folder that it runs in.
    pub cwd: Option<PathBuf>,
    /// Variables that it gets.
    pub env: BTreeMap<String, Template>,
    /// Files and folders that are pinned, as written: they are the lock's keys.
    pub pin_files: Vec<String>,
    /// Whether the package that the command launches is pinned.
    pub pin_package: bool,
    /// What it is confined to; `None` leaves it all the user's rights.
    pub sandbox: Option<Sandbox>,
}

/// What one argument must be.
#[derive(Debug, Clone)]
pub enum Argument {
    /// This text.
    Exact(String),
    /// Text that an anchored pattern matches.
    Matches(Regex),
    /// Any spelling of this path, which is absolute or starts with `~`.
    Path(PathBuf),
}

/// Patterns are compared by their text.
impl PartialEq for Argument {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Exact(ours), Self::Exact(theirs)) => ours == theirs,
            (Self::Matches(ours), Self::Matches(theirs)) => ours.as_str() == theirs.as_str(),
            (Self::Path(ours), Self::Path(theirs)) => ours == theirs,
            _ => false,
        }
    }
}

/// The two remote transports.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum RemoteKind {
    /// HTTP+SSE.
    Sse,
    /// Streamable HTTP.
    #[default]
    Http,
}

/// The keys of `type: sse` and `type: http`.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct RemoteBinding {
    /// Which of the two it is.
    pub kind: RemoteKind,
    /// The URL that is bound; `None` matches any.
    pub url: Option<Url>,
    /// Headers for each request.
    pub headers: BTreeMap<String, Template>,
    /// The only addresses that may be dialled.
    pub allow_addresses: Option<Vec<AddressRule>>,
    /// Whether the first DNS answer holds for the session; `None` leaves it to the caller.
    pub pin_dns: Option<bool>,
    /// What happens when every pinned address is dead.
    pub on_pin_lost: OnPinLost,
    /// More certificate authorities, in PEM.
    pub ca_file: Option<PathBuf>,
    /// The client's certificate chain and its private key, in PEM.
    pub client_cert: Option<(PathBuf, PathBuf)>,
    /// SHA-256 digests, one of which the server's public key must have.
    pub pin_spki: Vec<[u8; 32]>,
    /// OAuth settings.
    pub oauth: Option<OAuth>,
}

/// What happens when every pinned address is dead.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnPinLost {
    /// The request fails.
    #[default]
    Fail,
    /// The name is resolved again under the same checks (https only).
    Repin,
}

/// The `oauth` key.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct OAuth {
    /// The id of a client that is registered already.
    pub client_id: Option<String>,
    /// That client's secret.
    pub client_secret: Option<Template>,
    /// The URL of a client metadata document, used as the client's id.
    pub client_metadata_url: Option<Url>,
    /// The scopes to ask for, in place of those that the server suggests.
    pub scopes: Vec<String>,
    /// The only authorization server that is accepted.
    pub issuer: Option<String>,
    /// The client's redirect URI, which is on loopback.
    pub redirect_uri: Option<Url>,
}
