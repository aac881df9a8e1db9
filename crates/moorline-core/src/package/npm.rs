//! A pinned npm installation: the `packages` of a `package-lock.json`, without addresses.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::Release;
use crate::text::quote;

/// The members of a lock's entry that are kept besides the named ones. The rest are notes that differ
/// between registries, and `hasShrinkwrap`, which would let a package's own lock override the pin.
const KEPT: [&str; 10] = [
    "bundleDependencies",
    "cpu",
    "dependencies",
    "devOptional",
    "engines",
    "libc",
    "optionalDependencies",
    "os",
    "peerDependencies",
    "peerDependenciesMeta",
];

/// Every package of an installation, by its folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct NpmTree {
    /// What the installation as a whole depends on.
    dependencies: BTreeMap<String, String>,
    /// Each key is a path such as `node_modules/a/node_modules/b`.
    pub packages: BTreeMap<String, NpmPackage>,
}

/// One entry of npm's lock.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct NpmPackage {
    /// Its name in the registry, where its folder has another.
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    version: String,
    /// Where it comes from, if a package depends on it by URL.
    #[serde(skip_serializing_if = "Option::is_none")]
    resolved: Option<String>,
    /// The digest of its archive.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub integrity: Option<String>,
    /// Whether it comes inside the archive of the package above it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub in_bundle: bool,
    /// Whether an installation may do without it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    peer: bool,
    /// Whether it has a script that runs when it is installed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_install_script: bool,
    /// Its executables, and the file of each.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub bin: BTreeMap<String, String>,
    #[serde(flatten)]
    other: BTreeMap<String, Value>,
}

/// A machine, in the words of the `os`, `cpu` and `libc` of a package.
#[derive(Debug, Clone, Deserialize)]
pub struct NpmPlatform {
    os: String,
    cpu: String,
    libc: String,
}

impl NpmPackage {
    /// Its name in the registry. `folder` is its key in the tree.
    pub fn name<'a>(&'a self, folder: &'a str) -> &'a str {
        self.name
            .as_deref()
            .unwrap_or_else(|| folder.rsplit("node_modules/").next().unwrap_or(folder))
    }

    /// What npm takes to fetch exactly this package.
    pub fn spec(&self, folder: &str) -> String {
        self.resolved.clone().unwrap_or_else(|| format!("{}@{}", self.name(folder), self.version))
    }

    /// Its SHA-512. With only a weaker digest, npm would go by whatever SHA-512 the registry claims.
    pub fn strong_digest(&self) -> Option<&str> {
        self.integrity.as_deref()?.split_whitespace().find(|digest| digest.starts_with("sha512-"))
    }

    /// Whether it is an archive that can be fetched and hashed without running any of its code.
    pub fn is_archive(&self) -> bool {
        let is_plain = |url: Url| {
            matches!(url.scheme(), "http" | "https")
                && url.username().is_empty()
                && url.password().is_none()
                && url.query().is_none()
        };
        semver::Version::parse(&self.version).is_ok()
            && self.resolved.as_deref().is_none_or(|url| Url::parse(url).is_ok_and(is_plain))
    }

    /// Whether npm would install it on `platform`.
    pub fn suits(&self, platform: &NpmPlatform) -> bool {
        let allows = |(key, own): (&str, &String)| {
            let listed = self.other.get(key).and_then(Value::as_array).into_iter().flatten();
            let (denied, allowed): (Vec<_>, Vec<_>) =
                listed.filter_map(Value::as_str).partition(|word| word.starts_with('!'));
            !denied.contains(&format!("!{own}").as_str())
                && (allowed.is_empty() || allowed.contains(&own.as_str()))
        };
        [("os", &platform.os), ("cpu", &platform.cpu), ("libc", &platform.libc)]
            .into_iter()
            .all(allows)
    }

    fn wanted(&self) -> impl Iterator<Item = &str> {
        let lists = ["dependencies", "optionalDependencies", "peerDependencies"].into_iter();
        let lists = lists.filter_map(|key| self.other.get(key)?.as_object());
        lists.flat_map(|list| list.values().filter_map(Value::as_str))
    }
}

impl NpmTree {
    /// Reads the `package-lock.json` that npm has written.
    pub fn from_lock(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Lock {
            packages: BTreeMap<String, NpmPackage>,
        }
        let unreadable = |error: serde_json::Error| {
            format!("npm's lock cannot be read ({error}); it takes npm 7 or later")
        };
        let Lock { mut packages } = serde_json::from_str(text).map_err(unreadable)?;
        let root = packages.remove("").unwrap_or_default().other.remove("dependencies");
        let dependencies = serde_json::from_value(root.unwrap_or_default()).map_err(unreadable)?;

        packages.retain(|_, package| {
            !package.other.contains_key("extraneous") && !package.other.contains_key("dev")
        });
        let wanted: Vec<String> =
            packages.values().flat_map(NpmPackage::wanted).map(str::to_owned).collect();
        for package in packages.values_mut() {
            package.other.retain(|key, _| KEPT.contains(&key.as_str()));
            // An address that no package spells out is that of this machine's registry.
            package.resolved.take_if(|url| url.starts_with("http") && !wanted.contains(url));
            if let Some(digest) = package.strong_digest() {
                package.integrity = Some(digest.to_owned());
            }
        }
        Ok(Self { dependencies, packages })
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        if let Some(name) = self.dependencies.keys().find(|name| self.top_level(name).is_none()) {
            return Err(format!("{} has no version", quote(name)));
        }
        for (folder, package) in &self.packages {
            let name = quote(package.name(folder));
            let is_inside = folder.starts_with("node_modules/")
                && !folder.contains('\\')
                && folder.split('/').all(|part| !matches!(part, "" | "." | ".."));
            let is_known = |key: &String| KEPT.contains(&key.as_str());
            if !is_inside || !package.is_archive() || !package.other.keys().all(is_known) {
                return Err(format!(
                    "the dependency {name} comes from a repository, a folder or a URL with a credential, and not \
                     from a registry"
                ));
            }
            let is_bundled = package.in_bundle && folder.contains("/node_modules/");
            if !is_bundled && package.strong_digest().is_none() {
                return Err(format!("the dependency {name} has no SHA-512 digest"));
            }
        }
        Ok(())
    }

    pub(super) fn releases(&self) -> Vec<Release<'_>> {
        let mut releases = Vec::new();
        for (folder, package) in &self.packages {
            let digests = package.strong_digest().into_iter().collect();
            releases.push(Release {
                name: package.name(folder),
                version: &package.version,
                digests,
            });
        }
        releases
    }

    fn top_level(&self, name: &str) -> Option<&NpmPackage> {
        self.packages.get(&format!("node_modules/{name}"))
    }

    /// Whether any package is there only because another names it as a peer.
    pub fn has_peers(&self) -> bool {
        self.packages.values().any(|package| package.peer)
    }

    /// Whether installing it runs any package's code.
    pub fn has_install_scripts(&self) -> bool {
        self.packages.values().any(|package| package.has_install_script)
    }

    /// The `package.json` that goes with [`Self::lock`].
    pub fn manifest(&self) -> String {
        json!({"private": true, "dependencies": self.dependencies}).to_string()
    }

    /// The `package-lock.json` from which `npm ci` installs it.
    pub fn lock(&self) -> String {
        let mut packages = BTreeMap::from([("", json!({"dependencies": self.dependencies}))]);
        packages.extend(
            self.packages.iter().map(|(folder, package)| (folder.as_str(), json!(package))),
        );
        json!({"lockfileVersion": 3, "requires": true, "packages": packages}).to_string()
    }

    /// The executable that `npx NAME` runs: the package's only one, or the one that is named after it.
    pub fn default_executable(&self, name: &str) -> Option<&str> {
        let bin = &self.top_level(name)?.bin;
        let (first, first_file) = bin.first_key_value()?;
        let named = bin.get_key_value(name.rsplit('/').next()?).map(|(key, _)| key);
        let only = bin.values().all(|file| file == first_file).then_some(first);
        named.or(only).map(String::as_str)
    }

    /// The file of the executable `name`, from the root of the installation.
    pub fn executable_file(&self, name: &str) -> Option<String> {
        let at_top = self.packages.iter().filter(|(folder, _)| !folder.contains("/node_modules/"));
        let mut owners: Vec<_> =
            at_top.filter(|(_, package)| package.bin.contains_key(name)).collect();
        // A dependency must not take the name of a package that the command asks for.
        owners
            .sort_by_key(|(folder, package)| !self.dependencies.contains_key(package.name(folder)));
        let (folder, package) = owners.first()?;
        let file = package.bin.get(name)?;
        (!file.split(['/', '\\']).any(|part| part == "..")).then(|| format!("{folder}/{file}"))
    }
}
