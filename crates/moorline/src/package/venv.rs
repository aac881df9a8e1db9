//! The layout of a Python virtual environment.

use std::env::consts::{ARCH, OS};
use std::path::{Path, PathBuf};

use moorline_core::package::PythonVersion;

use super::job::Job;
use crate::Result;

/// This machine's kind, such as `linux-x86_64`.
pub(super) fn platform() -> String {
    format!("{OS}-{ARCH}")
}

pub(super) fn executables(environment: &Path) -> PathBuf {
    environment.join(if cfg!(windows) { "Scripts" } else { "bin" })
}

pub(super) fn interpreter(environment: &Path) -> PathBuf {
    executables(environment).join(if cfg!(windows) { "python.exe" } else { "python" })
}

/// The version of an environment's Python.
pub(super) fn version(job: &Job<'_>, environment: &Path) -> Result<PythonVersion> {
    let settings = std::fs::read_to_string(environment.join("pyvenv.cfg")).unwrap_or_default();
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    let found = pairs.find(|(key, _)| matches!(key.trim(), "version" | "version_info"));
    let version = found.and_then(|(_, value)| PythonVersion::parse(value));
    version.ok_or_else(|| job.failure("its virtual environment names no version of Python."))
}
