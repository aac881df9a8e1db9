//! Resolving and installing with pip, for `pipx run` on a machine without uv.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use moorline_core::package::{PythonSet, PythonVersion};
use moorline_core::text::quote;
use tokio::process::Command;

use super::job::Job;
use super::venv;
use crate::Result;

/// The exit code of [`PIP_SCRIPT`] for a wrong digest.
const WRONG_DIGEST: Option<i32> = Some(77);

/// Runs pip, which has one exit code for all failures, and tells a wrong digest by its exception.
const PIP_SCRIPT: &str = "
import sys
from pip._internal.cli.main import main
from pip._internal.exceptions import HashMismatch
mismatches, init = [], HashMismatch.__init__
HashMismatch.__init__ = lambda self, *args, **named: mismatches.append(init(self, *args, **named))
code = main(sys.argv[1:])
sys.exit(77 if code and mismatches else code)
";

/// pip, at work in a scratch folder.
pub(super) struct Pip<'a> {
    job: &'a Job<'a>,
    scratch: &'a Path,
    /// The Python that pipx would run the server with.
    pub python: PathBuf,
    /// A Python of that version that has pip.
    host: PathBuf,
    /// What `pip config list` prints, with keys such as `global.index-url`.
    settings: BTreeMap<String, String>,
}

async fn python_of_pipx(job: &Job<'_>, scratch: &Path) -> Result<PathBuf> {
    let name = match &job.launcher.python {
        Some(version) if PythonVersion::parse(version).is_some() => format!("python{version}"),
        Some(name) => name.clone(),
        None => {
            let mut command = job.tool(&job.require_tool("pipx")?, scratch);
            command.args(["environment", "--value", "PIPX_DEFAULT_PYTHON"]);
            let named = String::from_utf8_lossy(&job.run(command).await?.stdout).trim().to_owned();
            if named.is_empty() { "python3".to_owned() } else { named }
        }
    };
    let found = if Path::new(&name).is_absolute() {
        Some(PathBuf::from(&name))
    } else {
        job.find_on_path(&name)
    };
    found
        .ok_or_else(|| job.failure(&format!("{} was not found on PATH. Install it.", quote(&name))))
}

impl<'a> Pip<'a> {
    pub async fn find(job: &'a Job<'a>, scratch: &'a Path) -> Result<Self> {
        let python = python_of_pipx(job, scratch).await?;
        let mut pip =
            Self { job, scratch, host: python.clone(), python, settings: BTreeMap::new() };
        let list = ["-m", "pip", "config", "list"];
        let output = job.run(pip.python_command(&list)).await?;
        let listed = if output.status.success() {
            String::from_utf8_lossy(&output.stdout).into_owned()
        } else {
            // Some systems give pip only to virtual environments.
            let environment = scratch.join("pip");
            let mut create = pip.python_command(&["-m", "venv"]);
            create.arg(&environment);
            job.output_of("`python -m venv`", create).await?;
            pip.host = venv::interpreter(&environment);
            job.output_of("`pip config`", pip.python_command(&list)).await?
        };
        for (key, value) in listed.lines().filter_map(|line| line.split_once('=')) {
            // Each value is printed as a string of Python's.
            let value =
                value.trim().trim_matches(['\'', '"']).replace("\\\\", "\0").replace("\\n", " ");
            pip.settings.insert(key.to_owned(), value.replace('\0', "\\"));
        }
        Ok(pip)
    }

    /// One of the user's settings, as `pip install` would take it.
    pub fn setting(&self, name: &str) -> Option<&str> {
        let mut sections = [":env:", "install", "global"].into_iter();
        let value = sections.find_map(|section| self.settings.get(&format!("{section}.{name}")))?;
        Some(value.trim()).filter(|value| !value.is_empty())
    }

    fn python_command(&self, args: &[&str]) -> Command {
        let mut command = self.job.tool(&self.host, self.scratch);
        command
            .arg("-I")
            .args(args)
            .env("PIP_DISABLE_PIP_VERSION_CHECK", "1")
            .env("PIP_NO_INPUT", "1");
        command.env("PIP_REQUIRE_VIRTUALENV", "0").env("PIP_USER", "0");
        command
    }

    /// A pip command that reads the indexes. `pip download` does not read the `[install]` section itself.
    fn index_command(&self, subcommand: &str) -> Command {
        let mut command =
            self.python_command(&["-c", PIP_SCRIPT, subcommand, "--quiet", "--only-binary=:all:"]);
        for (key, value) in &self.settings {
            if let Some(name) =
                key.strip_prefix("install.").filter(|name| self.setting(name) == Some(value.trim()))
            {
                command.env(format!("PIP_{}", name.to_ascii_uppercase().replace('-', "_")), value);
            }
        }
        command.args(&self.job.launcher.source_options);
        command
    }

    /// Creates an empty environment.
    pub async fn create_environment(&self, folder: &Path) -> Result<PythonVersion> {
        let mut command = self.job.tool(&self.python, self.scratch);
        command.args(["-I", "-m", "venv", "--without-pip"]).arg(folder);
        self.job.output_of("`python -m venv`", command).await?;
        venv::version(self.job, folder)
    }

    /// pip resolves for the platform and the Python that it runs on, and no other.
    pub async fn resolve(&self) -> Result<PythonSet> {
        let (job, version) = (self.job, self.create_environment(&self.scratch.join("venv")).await?);
        let mut command = self.index_command("install");
        command.args(["--dry-run", "--ignore-installed", "--report=-", "--target=unused"]);
        command.args(&job.launcher.resolve_options).arg("--").args(job.requirements());
        let report = job.output_of("`pip install`, which may use only wheels,", command).await?;
        let platform = venv::platform();
        job.notice(&format!("without uv, its pin holds only for Python {version} on {platform}."));
        PythonSet::from_pip_report(&report, version, platform).map_err(|why| job.unpinnable(&why))
    }

    /// Has pip fetch and check every wheel, and then unpack them. That runs none of them.
    pub async fn install(&self, requirements: &Path, folder: &Path) -> Result<()> {
        let checked = ["--require-hashes", "--no-deps", "--requirement"];
        let mut download = self.index_command("download");
        download.arg("--dest=wheels").args(checked).arg(requirements);
        let output = self.job.run(download).await?;
        if !output.status.success() {
            let report = self.job.report("`pip download`", &output);
            let is_wrong_digest = output.status.code() == WRONG_DIGEST;
            return Err(if is_wrong_digest {
                self.job.other_bytes(&report)
            } else {
                self.job.failure(&report)
            });
        }
        let mut install = self.python_command(&["-m", "pip", "--python"]);
        install.arg(venv::interpreter(folder)).args([
            "install",
            "--quiet",
            "--no-index",
            "--find-links=wheels",
        ]);
        install.args(["--only-binary=:all:", "--no-compile"]).args(checked).arg(requirements);
        self.job.output_of("`pip install`", install).await.map(drop)
    }
}
