//! The pin of a package: the version and digest of everything that a launcher would install.
//!
//! npm, uv and pip choose the versions and check the digests. This module reads what they report,
//! keeps the part that holds on every machine, and writes it out again for them.

mod changes;
mod npm;
mod python;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use changes::VersionChange;
pub use npm::{NpmPackage, NpmPlatform, NpmTree};
pub use python::{PythonSet, PythonVersion};

use crate::digest::short_digest;
use crate::launcher::{Ecosystem, Launcher};
use crate::text::excerpt;

/// The format that this release writes.
const FORMAT: u64 = 1;

/// The folder of the package pins that belong to a lock: `policy.packages` for `policy.lock`.
pub fn pin_folder(lock: &Path) -> PathBuf {
    lock.with_extension("packages")
}

/// The file of one entry's pin. Its name is valid and distinct on every file system.
pub fn pin_path(lock: &Path, entry: &str) -> PathBuf {
    let safe =
        |c: char| if c.is_ascii_alphanumeric() || c == '-' { c.to_ascii_lowercase() } else { '_' };
    let mut name: String = entry.chars().take(60).map(safe).collect();
    let is_windows_device = matches!(
        name.trim_end_matches(|c: char| c.is_ascii_digit()),
        "" | "con" | "prn" | "aux" | "nul" | "com" | "lpt"
    );
    if name != entry || is_windows_device {
        name = format!("{name}+{}", short_digest(entry, 8));
    }
    pin_folder(lock).join(format!("{name}.json"))
}

/// The content of a pin's file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PackagePin {
    version: u64,
    /// The packages that the command asked for.
    pub requested: Vec<String>,
    /// What they were resolved to.
    #[serde(flatten)]
    pub resolved: Resolved,
}

/// Every package of an installation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "ecosystem", rename_all = "lowercase")]
pub enum Resolved {
    /// From an npm registry.
    Npm(NpmTree),
    /// From a Python package index.
    Python(PythonSet),
}

/// Why a pin's file cannot be used.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Unreadable {
    /// A later release wrote it, in this format.
    Newer(u64),
    /// It is damaged, in this way.
    Corrupt(String),
}

fn requirements(launcher: &Launcher) -> Vec<String> {
    launcher.packages.iter().map(|package| package.requirement.clone()).collect()
}

impl PackagePin {
    /// The pin of what `launcher` asks for, or why something in it has no digest.
    pub fn new(launcher: &Launcher, resolved: Resolved) -> Result<Self, String> {
        let pin = Self { version: FORMAT, requested: requirements(launcher), resolved };
        pin.validate().map(|()| pin)
    }

    /// Reads a pin's file.
    pub fn parse(text: &str) -> Result<Self, Unreadable> {
        #[derive(Deserialize)]
        struct Head {
            version: u64,
        }
        let corrupt =
            |error: serde_json::Error| Unreadable::Corrupt(excerpt(&error.to_string(), 200));
        let text = text.trim_start_matches('\u{feff}');
        let Head { version } = serde_json::from_str(text).map_err(corrupt)?;
        if version > FORMAT {
            return Err(Unreadable::Newer(version));
        }
        let pin: Self = serde_json::from_str(text).map_err(corrupt)?;
        pin.validate().map_err(Unreadable::Corrupt)?;
        Ok(pin)
    }

    fn validate(&self) -> Result<(), String> {
        match &self.resolved {
            Resolved::Npm(tree) => tree.validate(),
            Resolved::Python(set) => set.validate(),
        }
    }

    /// The text of its file.
    pub fn render(&self) -> String {
        let text = serde_json::to_string_pretty(self).unwrap_or_default();
        format!("{}\n", crate::text::visible_json(&text))
    }

    /// Where its packages come from.
    pub fn ecosystem(&self) -> Ecosystem {
        match self.resolved {
            Resolved::Npm(_) => Ecosystem::Npm,
            Resolved::Python(_) => Ecosystem::Python,
        }
    }

    /// Whether it was made for the packages that `launcher` asks for.
    pub fn is_for(&self, launcher: &Launcher) -> bool {
        launcher.ecosystem() == Some(self.ecosystem()) && self.requested == requirements(launcher)
    }

    /// Every package in it.
    pub fn releases(&self) -> Vec<Release<'_>> {
        match &self.resolved {
            Resolved::Npm(tree) => tree.releases(),
            Resolved::Python(set) => set.releases(),
        }
    }
}

/// One version of one package.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Release<'a> {
    /// The package's name.
    pub name: &'a str,
    /// Its version.
    pub version: &'a str,
    /// The digests of its archives.
    pub digests: Vec<&'a str>,
}

/// Whether a file that has appeared in an installation could be run in place of the pinned code.
/// Other new files are left alone, since some servers keep their data beside their code.
///
/// `path` has forward slashes. `was_installed` says whether the installation had a certain file.
pub fn may_be_loaded(
    ecosystem: Ecosystem,
    path: &str,
    was_installed: impl Fn(&str) -> bool,
) -> bool {
    let (folder, file) = path.rsplit_once('/').unwrap_or(("", path));
    let (stem, extension) = file.rsplit_once('.').unwrap_or((file, ""));
    let extension = extension.to_ascii_lowercase();
    match ecosystem {
        Ecosystem::Npm => {
            // `require("./x")` takes a file `x` before `x.js`, and `x.json` before `x/index.js`.
            let bare =
                if extension == "json" { format!("{folder}/{stem}") } else { path.to_owned() };
            let hides = |ending: &&str| was_installed(&format!("{bare}{ending}"));
            matches!(extension.as_str(), "js" | "cjs" | "mjs" | "node" | "wasm")
                || file == "package.json"
                || folder.ends_with("node_modules")
                || folder.ends_with("node_modules/.bin")
                || [".js", ".node", "/index.js"].iter().any(hides)
        }
        Ecosystem::Python => {
            matches!(
                extension.as_str(),
                "py" | "pyc" | "pyw" | "pth" | "_pth" | "so" | "pyd" | "dll"
            ) || matches!(folder, "bin" | "Scripts")
        }
    }
}
