//! A pinned Python installation: requirements with the digests of their files.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Release;
use crate::launcher::normalize_name;
use crate::text::quote;

/// A version of Python without its patch number, such as 3.12.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct PythonVersion(pub u32, pub u32);

impl PythonVersion {
    /// Reads the start of `3.12` or `3.12.4`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut numbers = text.trim().split('.').map(|number| number.parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }
}

impl fmt::Display for PythonVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl From<PythonVersion> for String {
    fn from(version: PythonVersion) -> Self {
        version.to_string()
    }
}

impl TryFrom<String> for PythonVersion {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("`python` is not a version such as 3.12")
    }
}

/// Every package of an installation.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PythonSet {
    /// The oldest Python that it was resolved for.
    pub python: PythonVersion,
    /// The one platform that it was resolved for, unless it holds for all. It then also holds for
    /// only that version of Python.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<String>,
    packages: Vec<Requirement>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Requirement {
    name: String,
    version: String,
    /// The condition under which it is installed, such as `sys_platform == 'win32'`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    marker: Option<String>,
    hashes: Vec<String>,
}

fn not_from_index(name: &str) -> String {
    format!(
        "the dependency {} comes from a URL or a folder, and not from a package index",
        quote(name)
    )
}

impl Requirement {
    /// Reads `NAME==VERSION ; MARKER --hash=A --hash=B`.
    fn parse(line: &str) -> Result<Self, String> {
        let mut parts = line.split(" --hash=").map(str::trim);
        let head = parts.next().unwrap_or_default();
        let (pinned, marker) =
            head.split_once(';').map_or((head, None), |(it, marker)| (it, Some(marker)));
        let (name, version) = pinned
            .split_once("==")
            .filter(|_| !pinned.contains('@'))
            .ok_or_else(|| not_from_index(pinned.split([' ', '@']).next().unwrap_or_default()))?;
        Ok(Self {
            name: normalize_name(name.split('[').next().unwrap_or(name)),
            version: version.trim().to_owned(),
            marker: marker.map(|marker| marker.trim().to_owned()),
            hashes: parts.filter(|hash| is_strong_digest(hash)).map(str::to_owned).collect(),
        })
    }

    /// Whether it stays one requirement, with no options, in a requirements file.
    fn is_well_formed(&self) -> bool {
        let is_made_of = |text: &str, marks: &str| {
            text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let marker = self.marker.as_deref().unwrap_or_default();
        self.name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && is_made_of(&self.name, "-")
            && !self.version.is_empty()
            && is_made_of(&self.version, ".+!-_")
            && is_made_of(marker, " '\"()<>=!~.*_-,+")
            && !marker.contains(" -")
    }
}

fn is_strong_digest(hash: &str) -> bool {
    hash.split_once(':').is_some_and(|(algorithm, hex)| {
        matches!(algorithm, "sha256" | "sha384" | "sha512")
            && hex.len() >= 64
            && hex.chars().all(|c| c.is_ascii_hexdigit())
    })
}

impl PythonSet {
    /// Reads the output of `uv pip compile --generate-hashes`. Its options name indexes, and are dropped.
    pub fn from_requirements(
        text: &str,
        python: PythonVersion,
        platform: Option<String>,
    ) -> Result<Self, String> {
        let text = text.replace('\r', "").replace("\\\n", " ");
        let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim());
        let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("--"));
        Ok(Self {
            python,
            platform,
            packages: lines.map(Requirement::parse).collect::<Result<_, _>>()?,
        })
    }

    /// Reads the output of `pip install --report`.
    pub fn from_pip_report(
        text: &str,
        python: PythonVersion,
        platform: String,
    ) -> Result<Self, String> {
        let report: Value = serde_json::from_str(text)
            .map_err(|error| format!("pip's report cannot be read: {error}"))?;
        let mut packages = Vec::new();
        for item in report.get("install").and_then(Value::as_array).into_iter().flatten() {
            let field =
                |pointer: &str| item.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
            let name = normalize_name(field("/metadata/name"));
            if item.get("is_direct") == Some(&Value::Bool(true)) {
                return Err(not_from_index(&name));
            }
            let hashes = [
                format!("sha256:{}", field("/download_info/archive_info/hashes/sha256")),
                field("/download_info/archive_info/hash").replace('=', ":"),
            ];
            let hashes =
                hashes.into_iter().find(|hash| is_strong_digest(hash)).into_iter().collect();
            packages.push(Requirement {
                name,
                version: field("/metadata/version").to_owned(),
                marker: None,
                hashes,
            });
        }
        packages.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(Self { python, platform: Some(platform), packages })
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        for package in &self.packages {
            let name = quote(&package.name);
            if !package.is_well_formed() {
                return Err(format!(
                    "the name, version or marker of the dependency {name} is malformed"
                ));
            }
            if package.hashes.is_empty()
                || !package.hashes.iter().all(|hash| is_strong_digest(hash))
            {
                return Err(format!("the dependency {name} has no SHA-256 digest"));
            }
        }
        if self.packages.is_empty() { Err("it has no packages".to_owned()) } else { Ok(()) }
    }

    pub(super) fn releases(&self) -> Vec<Release<'_>> {
        let mut releases = Vec::new();
        for Requirement { name, version, hashes, .. } in &self.packages {
            releases.push(Release {
                name,
                version,
                digests: hashes.iter().map(String::as_str).collect(),
            });
        }
        releases
    }

    /// Whether this Python can run it.
    pub fn suits(&self, python: PythonVersion) -> bool {
        if self.platform.is_some() { python == self.python } else { python >= self.python }
    }

    /// The requirements file from which pip or uv installs it.
    pub fn requirements(&self) -> String {
        let mut text = String::new();
        for Requirement { name, version, marker, hashes } in &self.packages {
            let marker = marker.as_ref().map(|marker| format!(" ; {marker}")).unwrap_or_default();
            text += &format!("{name}=={version}{marker} --hash={}\n", hashes.join(" --hash="));
        }
        text
    }
}
