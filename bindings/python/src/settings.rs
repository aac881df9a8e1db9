//! What to open, as the Python half describes it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use moorline::{Command, Options, Remote, Result, Target};
use pyo3::prelude::*;

/// A command or a URL.
#[pyclass(frozen, module = "_moorline.native")]
pub struct Origin(pub Target);

#[pymethods]
impl Origin {
    #[staticmethod]
    fn stdio(
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: Option<PathBuf>,
    ) -> Self {
        let mut command = Command::new(command).args(args).env_clear();
        for (name, value) in env {
            command = command.env(name, value);
        }
        if let Some(cwd) = cwd {
            command = command.cwd(cwd);
        }
        Self(Target::Stdio(command))
    }

    #[staticmethod]
    fn remote(url: String, headers: BTreeMap<String, String>, pin_dns: bool, sse: bool) -> Self {
        let mut remote = Remote::new(url).pin_dns(pin_dns);
        for (name, value) in headers {
            remote = remote.header(name, value);
        }
        Self(if sse { Target::Sse(remote) } else { Target::Http(remote) })
    }
}

#[derive(FromPyObject)]
pub struct Settings {
    policy_path: PathBuf,
    integrity: String,
    agent_id: Option<String>,
    server: Option<String>,
    lock_path: Option<PathBuf>,
    locked: bool,
}

impl Settings {
    pub fn options(self) -> Result<Options> {
        let integrity = self.integrity.parse()?;
        let mut options = Options::new(self.policy_path).integrity(integrity).locked(self.locked);
        if let Some(id) = self.agent_id {
            options = options.agent_id(id);
        }
        if let Some(name) = self.server {
            options = options.server(name);
        }
        if let Some(path) = self.lock_path {
            options = options.lock_path(path);
        }
        Ok(options)
    }
}
