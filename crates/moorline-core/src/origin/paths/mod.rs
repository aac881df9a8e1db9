//! `inside(path, folder)`: where a path in a call's arguments may lead the server.
//!
//! The guard cannot know how a server reads a path. It works out each reading that servers are known
//! to have, and answers only if they all agree.

mod answer;
mod local;
mod remote;
mod text;

use std::path::PathBuf;
use std::sync::Arc;

use moorline_eval::Paths;

use self::answer::Unclear;
use self::local::Machine;
use super::disk::Disk;

/// Linux's `PATH_MAX`.
const MAX_PATH_BYTES: usize = 4096;

/// What the guard knows of how one server reads paths.
#[derive(Clone)]
pub struct ServerPaths {
    policy_folder: PathBuf,
    /// `None` for a remote server.
    machine: Option<Arc<Machine>>,
    roots: Vec<String>,
}

impl ServerPaths {
    /// For a server on this machine. `cwd` is `None` if the guard did not start it.
    pub fn local(
        policy_folder: PathBuf,
        home: Option<PathBuf>,
        cwd: Option<PathBuf>,
        args: Vec<String>,
        disk: Arc<dyn Disk>,
    ) -> Self {
        let machine = Some(Arc::new(Machine { home, cwd, args, disk }));
        Self { policy_folder, machine, roots: Vec::new() }
    }

    /// For a server whose files the guard cannot see.
    pub fn remote(policy_folder: PathBuf) -> Self {
        Self { policy_folder, machine: None, roots: Vec::new() }
    }

    /// The same server, once it has been told of these roots in place of any earlier ones.
    pub fn with_roots(&self, file_uris_or_paths: Vec<String>) -> Self {
        Self { roots: file_uris_or_paths, ..self.clone() }
    }

    fn judge(&self, path: &str, folder: &str) -> Result<bool, Unclear> {
        if path.len().max(folder.len()) > MAX_PATH_BYTES {
            return Err(Unclear::TooLong);
        }
        match &self.machine {
            Some(machine) => machine.inside(path, folder, &self.policy_folder, &self.roots),
            None => remote::inside(path, folder, &self.policy_folder),
        }
    }
}

impl Paths for ServerPaths {
    fn inside(&self, path: &str, folder: &str) -> Result<bool, String> {
        self.judge(path, folder).map_err(|unclear| unclear.to_string())
    }
}
