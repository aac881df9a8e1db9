//! Whether a host's server is guarded, decided without starting it.

use std::path::{Path, PathBuf};

use moorline::internal::{
    HeldItem, HeldStore, LockFile, load_policy, lock_path, login_command, needs_login, state_dir,
};
use moorline::{Error, Result};
use moorline_core::origin::Approved;

use super::launch::Launch;
use super::places::shown;
use super::settings::Server;
use super::wrap::Wrapped;

/// What awaits approval of one server, and where it is kept.
pub struct Awaiting {
    pub items: Vec<HeldItem>,
    pub policy: PathBuf,
    /// The lock, if the host's entry chooses it.
    pub lock: Option<PathBuf>,
    /// The state folder, if the host's entry chooses it.
    pub state_dir: Option<PathBuf>,
}

/// How a server stands with the guard.
pub enum Standing {
    /// The host starts it directly. `init` would wrap it, unless there is a reason not to.
    Unguarded(Option<String>),
    /// The host starts the guard, and this awaits approval. The server may need a login too.
    Guarded { entry: String, awaiting: Awaiting, login_command: Option<String> },
    /// The host starts the guard, which refuses the server or cannot work.
    Stopped(Error),
}

impl Standing {
    /// `fallback` is the policy of an entry that names none.
    pub fn of(server: &Server, fallback: &Path) -> Self {
        match Wrapped::of(server) {
            Some(wrapped) => guarded(server, &wrapped, fallback).unwrap_or_else(Self::Stopped),
            None => {
                Self::Unguarded(server.obstacle().map(str::to_owned).or_else(|| server.mistake()))
            }
        }
    }
}

/// The policy that the entry of `server` gives to the guard.
pub fn policy_of(server: &Server) -> Option<PathBuf> {
    Wrapped::of(server)?.policy(server)
}

fn guarded(server: &Server, wrapped: &Wrapped, fallback: &Path) -> Result<Standing> {
    let guard = server.path(&server.text(&["/command"]).unwrap_or_default());
    if server.text(&["/command"]).is_some_and(|command| Path::new(&command).is_absolute())
        && !guard.exists()
    {
        let advice = "Run `moorline unwrap`, then `moorline init`.";
        return Err(Error::Configuration(format!(
            "its entry starts {}, which is gone. {advice}",
            shown(&guard)
        )));
    }
    let policy = load_policy(&wrapped.policy(server).unwrap_or_else(|| fallback.to_owned()))?;
    let launch = Launch::of(server, wrapped).map_err(Error::Configuration)?;
    let (entry, approved) = match (launch.admit(&policy, wrapped.name.as_deref()), &wrapped.name) {
        (Ok((identity, approved)), _) => (identity.key().to_owned(), Some(approved)),
        // The host may have a variable, or a folder on its PATH, that this terminal lacks.
        (Err(error), Some(name))
            if !error.is_refusal() || launch.words().iter().any(|word| !word.unset.is_empty()) =>
        {
            (policy.entry(name)?.name.clone(), None)
        }
        (Err(error), _) => return Err(error),
    };
    let own_lock = wrapped.option("--lock").map(|path| server.path(path));
    let lock = LockFile::open(&lock_path(&policy.path, own_lock.as_deref()))?;
    let own_state = launch.env.get("MOORLINE_STATE_DIR").map(|folder| PathBuf::from(&folder.text));
    let state = own_state.clone().unwrap_or_else(state_dir);
    let mut items = HeldStore::new(&state, lock.path()).unresolved(&lock, &policy)?;
    items.retain(|item| item.server == entry && !item.held.left_out);
    let awaiting =
        Awaiting { items, policy: policy.path.clone(), lock: own_lock, state_dir: own_state };
    let login_command = match approved {
        Some(Approved::Url(url)) if needs_login(&state, &url) => {
            Some(login_command(&url, Some(&policy.path)))
        }
        _ => None,
    };
    Ok(Standing::Guarded { entry, awaiting, login_command })
}
