//! The policies that hosts use, for commands that are run outside a policy's folder.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use moorline::Target;

use super::ConfigArg;
use super::paths::real;
use super::rewrite::undo::Backups;
use super::settings::launch::Launch;
use super::settings::layers::Layers;
use super::settings::lists::Lists;
use super::settings::variables::Expander;
use super::settings::wrapped::Wrapped;
use super::settings::{Server, Settings};

/// An entry of a host that starts the guard.
pub struct GuardedServer {
    pub policy: PathBuf,
    /// The lock, if the entry chooses it.
    pub lock: Option<PathBuf>,
    /// The state folder, if the entry chooses it.
    pub state_dir: Option<PathBuf>,
    /// The entry of the policy that it names.
    pub entry: Option<String>,
    /// What the guard is asked to open, its environment and its folder. It is `None` if the host's lists
    /// forbid the server, or if its command or URL needs a variable that is not set here.
    pub launch: Option<(Target, BTreeMap<OsString, OsString>, PathBuf)>,
}

/// Each server of every file that is found or that `init` has changed, with what its other layers add.
pub fn known_servers() -> Vec<Server> {
    let found = ConfigArg::default().read(Backups::open().places()).into_iter();
    let servers = found.flat_map(|found| found.files).flat_map(|file| Settings::servers(&file));
    servers.map(|server| Layers::of(&server).resolve(&server)).collect()
}

/// Each entry that starts the guard with a policy that exists. Nothing is started or printed.
pub fn guarded_servers() -> Vec<GuardedServer> {
    let lists = Lists::default();
    let guarded = |server: &Server| {
        let wrapped = Wrapped::of(server)?;
        let launch = Launch::of(server, &wrapped).ok();
        let inner = wrapped.inner(server);
        let objection = match inner.has_origin() {
            true => lists.verdict(&inner).objection_behind(&lists.verdict(server)),
            false => lists.verdict(server).objection(),
        };
        let is_usable = |it: &&Launch| {
            objection.is_none() && it.words().iter().all(|word| word.unset.is_empty())
        };
        Some(GuardedServer {
            policy: wrapped.policy(server).ok().filter(|policy| policy.is_file())?,
            lock: wrapped.lock.as_ref().map(|path| Expander::of(server).path(path)),
            state_dir: launch.as_ref().and_then(Launch::state_dir),
            launch: launch
                .as_ref()
                .filter(is_usable)
                .map(|it| (it.target(), it.environment(), it.folder.clone())),
            entry: wrapped.name,
        })
    };
    known_servers().iter().filter_map(guarded).collect()
}

/// The existing policy that most of `servers` give to the guard, and whether they do so in any clone.
pub fn most_used_policy<'a>(servers: impl Iterator<Item = &'a Server>) -> Option<(PathBuf, bool)> {
    let used = |server: &Server| {
        let wrapped = Wrapped::of(server)?;
        Some((
            wrapped.policy(server).ok().filter(|policy| policy.is_file())?,
            wrapped.is_portable(),
        ))
    };
    let uses: Vec<_> = servers.filter_map(used).collect();
    let count =
        |policy: &PathBuf| uses.iter().filter(|(other, _)| real(other) == real(policy)).count();
    uses.iter().rev().max_by_key(|(policy, _)| count(policy)).cloned()
}
