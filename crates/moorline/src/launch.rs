//! From an approved command to the process that is started for it.

pub(crate) mod sandbox;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use moorline_core::origin::ApprovedCommand;

/// The files of the session that a command is started for.
pub(crate) struct Site {
    /// The key of the server's entry.
    pub entry: String,
    pub policy: PathBuf,
    pub lock: PathBuf,
    pub state_dir: PathBuf,
    /// Whether nothing may be recorded.
    pub locked: bool,
    /// `--policy` and `--lock`, for advice.
    pub file_options: String,
}

/// What is started for an approved command. With a pinned package, that is not its launcher.
#[derive(Clone)]
pub(crate) struct Launch {
    pub program: PathBuf,
    pub args: Vec<String>,
    pub env: BTreeMap<OsString, OsString>,
    /// The folder of the pinned package, which a sandbox lets the server read.
    pub package_folder: Option<PathBuf>,
}

impl Launch {
    /// The process to start in `cwd`, with a pipe for each of its streams.
    fn command(&self, cwd: &Path) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(cwd).env_clear().envs(&self.env);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    /// The command as it stands.
    pub fn of(command: &ApprovedCommand) -> Self {
        Self {
            program: command.program().to_owned(),
            args: command.args().to_vec(),
            env: command.env().clone(),
            package_folder: None,
        }
    }
}
