//! Resolving and installing with uv.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Output;

use moorline_core::package::{PythonSet, PythonVersion};
use tokio::process::Command;

use super::job::Job;
use super::pip::Pip;
use super::venv;
use crate::Result;

/// uv's exit code when the packages are at fault. It is 2 when the network or the machine is.
const PACKAGES_AT_FAULT: Option<i32> = Some(1);
/// How many later versions of Python are tried for a package that this machine's is too old for.
const LATER_PYTHONS: u32 = 5;

/// The settings of pip that uv has too, and uv's variable for each.
const PIP_SETTINGS: [(&str, &str); 7] = [
    ("index-url", "UV_INDEX_URL"),
    ("extra-index-url", "UV_EXTRA_INDEX_URL"),
    ("find-links", "UV_FIND_LINKS"),
    ("trusted-host", "UV_INSECURE_HOST"),
    ("cert", "SSL_CERT_FILE"),
    ("client-cert", "SSL_CLIENT_CERT"),
    ("proxy", "ALL_PROXY"),
];

/// uv, at work in a scratch folder.
pub(super) struct Uv<'a> {
    job: &'a Job<'a>,
    program: PathBuf,
    scratch: &'a Path,
    /// The Python to use where neither the command nor the pin chooses one.
    default_python: Option<PathBuf>,
    env: Vec<(&'static str, String)>,
    source_options: Vec<String>,
}

impl<'a> Uv<'a> {
    pub fn new(job: &'a Job<'a>, program: PathBuf, scratch: &'a Path) -> Result<Self> {
        // `uvx` reads the user's settings and no project's. This file ends uv's search for a project's.
        job.write(&scratch.join("uv.toml"), "")?;
        let source_options = job.launcher.source_options.clone();
        Ok(Self { job, program, scratch, default_python: None, env: Vec::new(), source_options })
    }

    /// Takes over pip's Python and its indexes, so that a private index stays in force.
    pub fn in_place_of(mut self, pip: &Pip<'_>) -> Self {
        for (setting, variable) in PIP_SETTINGS {
            if let Some(value) =
                pip.setting(setting).filter(|_| self.job.variable(variable).is_none())
            {
                let separator = if setting == "find-links" { "," } else { " " };
                self.env
                    .push((variable, value.split_whitespace().collect::<Vec<_>>().join(separator)));
            }
        }
        if self.job.variable("UV_INDEX_STRATEGY").is_none()
            && pip.setting("extra-index-url").is_some()
        {
            // pip takes the best version of all its indexes.
            self.env.push(("UV_INDEX_STRATEGY", "unsafe-best-match".to_owned()));
        }
        let is_on = |value: &str| {
            matches!(value.to_ascii_lowercase().as_str(), "1" | "true" | "yes" | "on")
        };
        if pip.setting("no-index").is_some_and(is_on)
            && !self.source_options.iter().any(|it| it == "--no-index")
        {
            self.source_options.push("--no-index".to_owned());
        }
        self.default_python = Some(pip.python.clone());
        self
    }

    fn command(&self, args: &[&str]) -> Command {
        let mut command = self.job.tool(&self.program, self.scratch);
        command.args(args).args(&self.source_options).args(["--color=never", "--no-progress"]);
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        command
    }

    fn venv_command(&self, python: Option<&OsStr>, folder: &Path) -> Command {
        const FOR_VENV: &str = "--offline --native-tls --system-certs -n --no-cache --cache-dir --config-file \
            --no-config --managed-python --no-managed-python --no-python-downloads --python-preference";
        let is_for_venv = |option: &&String| {
            FOR_VENV.split_whitespace().any(|it| option.split('=').next() == Some(it))
        };
        let mut command = self.job.tool(&self.program, self.scratch);
        command
            .args(["venv", "--no-project", "--allow-existing", "--color=never"])
            .env_remove("UV_VENV_SEED");
        command.args(self.source_options.iter().filter(is_for_venv)).arg(folder);
        if let Some(python) = python {
            command.arg("--python").arg(python);
        }
        command
    }

    /// The Python that the command, or the user's variable, asks for.
    fn chosen_python(&self) -> Option<&OsStr> {
        self.job
            .launcher
            .python
            .as_deref()
            .map(OsStr::new)
            .or_else(|| self.job.variable("UV_PYTHON"))
    }

    async fn create_environment(
        &self,
        python: Option<&OsStr>,
        folder: &Path,
    ) -> Result<PythonVersion> {
        self.job.output_of("`uv venv`", self.venv_command(python, folder)).await?;
        venv::version(self.job, folder)
    }

    /// Creates an environment with the Python that the pin was made for, else with a later one.
    pub async fn create_environment_for(
        &self,
        set: &PythonSet,
        folder: &Path,
    ) -> Result<PythonVersion> {
        if let Some(chosen) = self.chosen_python() {
            return self.create_environment(Some(chosen), folder).await;
        }
        let same = set.python.to_string();
        for python in self.default_python.iter().map(|path| path.as_os_str()).chain([same.as_ref()])
        {
            let mut command = self.venv_command(Some(python), folder);
            command.env("UV_PYTHON_DOWNLOADS", "never");
            if self.job.run(command).await?.status.success()
                && set.suits(venv::version(self.job, folder)?)
            {
                return venv::version(self.job, folder);
            }
            let _ = std::fs::remove_dir_all(folder);
        }
        let request = if set.platform.is_some() { same } else { format!(">={same}") };
        self.create_environment(Some(request.as_ref()), folder).await
    }

    pub async fn resolve(&self) -> Result<PythonSet> {
        let (job, environment) = (self.job, self.scratch.join("venv"));
        let python = self.chosen_python().or(self.default_python.as_deref().map(Path::as_os_str));
        let own = self.create_environment(python, &environment).await?;
        job.write(&self.scratch.join("requested.in"), &job.requirements().join("\n"))?;

        // An index may lack what only other platforms need. And as `uvx` does, go on to a later Python.
        let mut attempts = vec![(own, None), (own, Some(venv::platform()))];
        if self.chosen_python().is_none() {
            attempts
                .extend((1..=LATER_PYTHONS).map(|step| (PythonVersion(own.0, own.1 + step), None)));
        }
        let mut first_report = None;
        for (version, platform) in attempts {
            let mut command = self.command(&[
                "pip",
                "compile",
                "requested.in",
                "--generate-hashes",
                "--no-build",
            ]);
            command.args(["--no-header", "--no-annotate"]);
            if !self.is_offline() {
                // A listing in uv's cache may lack the newest release.
                command.arg("--refresh");
            }
            command
                .args(&job.launcher.resolve_options)
                .arg("--python")
                .arg(venv::interpreter(&environment));
            if platform.is_none() {
                command.args(["--universal", &format!("--python-version={version}")]);
            }
            let output = job.run(command).await?;
            if output.status.success() {
                if let (Some(platform), Some(why)) = (&platform, &first_report) {
                    job.notice(&format!(
                        "its pin holds only for {platform}, since for all platforms {why}"
                    ));
                }
                let text = String::from_utf8_lossy(&output.stdout);
                return PythonSet::from_requirements(&text, version, platform)
                    .map_err(|why| job.unpinnable(&why));
            }
            let report = job.report("`uv pip compile`", &output);
            if output.status.code() != PACKAGES_AT_FAULT {
                return Err(job.failure(&report));
            }
            first_report.get_or_insert(report);
        }
        Err(job.unpinnable(&format!(
            "no set of wheels satisfies {}. A source distribution is not used, since it runs before it can be \
             pinned. {}",
            job.requested(),
            first_report.unwrap_or_default()
        )))
    }

    fn is_offline(&self) -> bool {
        self.source_options.iter().any(|it| it == "--offline")
            || self.job.variable("UV_OFFLINE").is_some()
    }

    async fn pip_install(
        &self,
        requirements: &Path,
        folder: &Path,
        options: &[&str],
    ) -> Result<Output> {
        // A hard link would let a change to the installed file reach uv's cache.
        let mut command = self.command(&[
            "pip",
            "install",
            "--no-build",
            "--link-mode=copy",
            "--no-compile-bytecode",
        ]);
        command
            .args(options)
            .arg("-r")
            .arg(requirements)
            .arg("--python")
            .arg(venv::interpreter(folder));
        self.job.run(command).await
    }

    /// Has uv fetch, check and unpack every wheel. That runs none of them.
    pub async fn install(&self, requirements: &Path, folder: &Path) -> Result<()> {
        const CHECKED: &[&str] = &["--require-hashes", "--no-deps"];
        let output = self.pip_install(requirements, folder, CHECKED).await?;
        if output.status.success() {
            return Ok(());
        }
        // uv has no exit code of its own for a wrong digest. But if it can find and open every pinned wheel
        // while it checks none, and again blames the packages when it does, the digests are what is left.
        let unchecked = ["--dry-run", "--no-verify-hashes", "--no-require-hashes", "--reinstall"];
        if output.status.code() == PACKAGES_AT_FAULT
            && self.pip_install(requirements, folder, &unchecked).await?.status.success()
        {
            let again = self.pip_install(requirements, folder, CHECKED).await?;
            if again.status.success() {
                return Ok(());
            }
            if again.status.code() == PACKAGES_AT_FAULT {
                return Err(self.job.other_bytes(&self.job.report("`uv pip install`", &again)));
            }
        }
        Err(self.job.failure(&self.job.report("`uv pip install`", &output)))
    }
}
