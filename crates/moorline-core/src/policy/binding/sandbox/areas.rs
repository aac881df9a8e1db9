//! What a confined server may do with each real path.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What a server may do with a file, or with a folder and all below it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    /// Nothing.
    Hidden,
    /// Read it, and run it.
    Read,
    /// Change it too.
    Write,
}

/// Real paths, each with an access. The nearest one at or above a path decides for it.
///
/// A server can neither rename nor remove a path that is listed here, whatever its access.
#[derive(Debug, Default)]
pub struct Areas(BTreeMap<PathBuf, Access>);

impl Areas {
    /// What the server may do with the real path `path`.
    pub fn access(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.0.get(above).copied()).unwrap_or(Access::Hidden)
    }

    /// Each area, before those that lie in it.
    pub fn iter(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.0.iter().map(|(path, access)| (path.as_path(), *access))
    }

    pub(super) fn contains(&self, path: &Path) -> bool {
        self.0.contains_key(path)
    }

    /// Raises the access to `path`, unless the server has that much already.
    pub(super) fn grant(&mut self, path: &Path, access: Access) {
        if self.access(path) < access {
            self.0.insert(path.to_owned(), access);
        }
    }

    /// Lists `path` with this access, whatever it had.
    pub(super) fn set(&mut self, path: &Path, access: Access) {
        self.0.insert(path.to_owned(), access);
    }

    /// Lowers the access to `path`. The writable folders above it are listed too, since a server
    /// that could rename one of those could put a copy of its own in the old place.
    pub(super) fn lower(&mut self, path: &Path, access: Access) {
        if self.access(path) <= access {
            return;
        }
        self.set(path, access);
        for above in path.ancestors().skip(1) {
            if self.access(above) == Access::Write {
                self.set(above, Access::Write);
            }
        }
    }

    /// Forgets the areas at and below `path` that grant more than `access`.
    pub(super) fn forget_above(&mut self, access: Access, path: &Path) {
        self.0.retain(|area, granted| *granted <= access || !area.starts_with(path));
    }
}
