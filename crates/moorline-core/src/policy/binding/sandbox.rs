//! The `sandbox` key: what a local server may read, write, reach and inherit.
//!
//! [`Layout`] turns the grants into the files that the server sees, and [`Gate`]
//! decides about its connections.

mod areas;
mod check;
mod dns;
mod files;
mod gate;
mod installation;
mod layout;
mod protect;
mod seatbelt;
mod settings;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::areas::{Access, Areas};
pub use self::check::{Places, warnings};
pub use self::dns::{DnsAnswer, DnsQuery};
pub use self::files::{Files, FolderEntry, Kind};
pub use self::gate::{Gate, Lookup};
pub use self::installation::{Installation, Program};
pub use self::layout::{Layout, Wanted};
pub use self::protect::guard_files;
pub use self::seatbelt::seatbelt_profile;
use super::Network;
use crate::text::quote;
use crate::{Error, Result};

/// What a confined server is granted. The default grants nothing.
///
/// Each path is absolute or starts with `~`. In an approved command, all are absolute.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sandbox {
    /// Files and folders that it may read.
    pub read: Vec<PathBuf>,
    /// Files and folders that it may read and change.
    pub write: Vec<PathBuf>,
    /// What it may connect to.
    pub network: Network,
    /// The names of the variables that it inherits.
    pub env: Vec<String>,
    /// What happens on a machine that cannot enforce all of this.
    pub on_unavailable: OnUnavailable,
}

/// What happens on a machine that cannot enforce all of a sandbox.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum OnUnavailable {
    /// The server is not started.
    #[default]
    Block,
    /// The server runs unconfined, with a warning on stderr and in the audit log.
    Warn,
}

impl Sandbox {
    /// The same grants with `home` in place of each `~`.
    pub(crate) fn with_home(&self, home: Option<&Path>) -> Result<Self> {
        let mut sandbox = self.clone();
        for path in sandbox.read.iter_mut().chain(&mut sandbox.write) {
            *path = expand_home(path, home)?;
        }
        Ok(sandbox)
    }

    /// What both sandboxes grant. `real` resolves symbolic links, so that a link in a folder that
    /// the ceiling grants does not lead out of it.
    pub fn intersect(&self, ceiling: &Self, real: impl Fn(&Path) -> PathBuf) -> Self {
        let readable = |sandbox: &Self| [sandbox.read.as_slice(), &sandbox.write].concat();
        let write = common_paths(&self.write, &ceiling.write, &real);
        let mut read = common_paths(&readable(self), &readable(ceiling), &real);
        read.retain(|path| !write.contains(path));
        Self {
            read,
            write,
            network: self.network.intersect(&ceiling.network),
            env: self.env.iter().filter(|name| ceiling.env.contains(name)).cloned().collect(),
            on_unavailable: match self.on_unavailable {
                OnUnavailable::Block => OnUnavailable::Block,
                OnUnavailable::Warn => ceiling.on_unavailable,
            },
        }
    }
}

/// `path` with `home` in place of a leading `~`.
pub(crate) fn expand_home(path: &Path, home: Option<&Path>) -> Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path.to_owned()) };
    let home = home.ok_or_else(|| {
        Error::Configuration(format!(
            "the policy names {}, but the variable HOME does not say where `~` is. Set it in the environment that \
             Moorline starts in.",
            quote(&path.to_string_lossy())
        ))
    })?;
    Ok(home.join(rest).components().collect())
}

/// The inner path of each pair in which one holds the other.
fn common_paths(
    ours: &[PathBuf],
    theirs: &[PathBuf],
    real: impl Fn(&Path) -> PathBuf,
) -> Vec<PathBuf> {
    let mut common = Vec::new();
    for our in ours {
        for their in theirs {
            if real(our).starts_with(real(their)) {
                common.push(our.clone());
            } else if real(their).starts_with(real(our)) {
                common.push(their.clone());
            }
        }
    }
    common.sort();
    common.dedup();
    common
}
