//! How two pins differ.

use std::collections::{BTreeMap, BTreeSet};

use super::PackagePin;

/// One package that two pins do not have alike.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct VersionChange {
    /// The package's name.
    pub name: String,
    /// Its versions before. There may be none, or several.
    pub old: Vec<String>,
    /// Its versions after.
    pub new: Vec<String>,
    /// Whether a version that both have now comes with a digest that it did not have.
    pub has_other_bytes: bool,
}

/// The digests of each version of one package.
type Versions<'a> = BTreeMap<&'a str, BTreeSet<&'a str>>;

fn by_name(pin: Option<&PackagePin>) -> BTreeMap<&str, Versions<'_>> {
    let mut packages = BTreeMap::<_, Versions<'_>>::new();
    for release in pin.map(PackagePin::releases).unwrap_or_default() {
        packages
            .entry(release.name)
            .or_default()
            .entry(release.version)
            .or_default()
            .extend(release.digests);
    }
    packages
}

impl PackagePin {
    /// What has changed since `earlier`, in order of name.
    pub fn changes_since(&self, earlier: Option<&Self>) -> Vec<VersionChange> {
        let (before, after, none) = (by_name(earlier), by_name(Some(self)), Versions::new());
        let names: BTreeSet<_> = before.keys().chain(after.keys()).collect();
        let mut changes = Vec::new();
        for name in names {
            let (old, new) = (before.get(name).unwrap_or(&none), after.get(name).unwrap_or(&none));
            let has_other_bytes = new.iter().any(|(version, digests)| {
                old.get(version).is_some_and(|known| !digests.is_subset(known))
            });
            if has_other_bytes || !old.keys().eq(new.keys()) {
                let list =
                    |versions: &Versions<'_>| versions.keys().map(|it| (*it).to_owned()).collect();
                changes.push(VersionChange {
                    name: (*name).to_owned(),
                    old: list(old),
                    new: list(new),
                    has_other_bytes,
                });
            }
        }
        changes
    }
}
