//! The questions about files that laying out a sandbox needs answered.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What a name in a folder stands for. A symbolic link is not followed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A folder.
    Folder,
    /// A symbolic link.
    Link,
    /// Anything else.
    File,
}

/// One name in a folder.
#[derive(Debug, Clone)]
pub struct FolderEntry {
    /// The folder's path, with the name added.
    pub path: PathBuf,
    /// What it stands for.
    pub kind: Kind,
    /// The number that all hard links to a file share.
    pub inode: u64,
}

/// The file system, as a sandbox asks about it.
pub trait Files {
    /// `path` with every symbolic link resolved, also if its end does not exist.
    fn real_path(&self, path: &Path) -> Option<PathBuf>;
    /// Whether `path` leads to a file that can be run.
    fn is_program(&self, path: &Path) -> bool;
    /// What is at `path`, if anything.
    fn kind(&self, path: &Path) -> Option<Kind>;
    /// What a folder holds. One that cannot be read holds nothing.
    fn entries(&self, folder: &Path) -> Vec<FolderEntry>;
    /// The text of the symbolic link at `path`, if it is one.
    fn link_target(&self, path: &Path) -> Option<PathBuf>;
    /// The first kilobyte of a regular file.
    fn head(&self, path: &Path) -> Option<String>;
    /// The inode of a file that has more than one name.
    fn shared_inode(&self, path: &Path) -> Option<u64>;
}

/// Where a path leads, and the symbolic links that take it there.
pub(super) struct Trace {
    pub real: PathBuf,
    /// The real place of each link, and its text.
    pub links: BTreeMap<PathBuf, PathBuf>,
}

impl Trace {
    /// `None` if the path leads nowhere, as with a loop of links.
    pub fn of(path: &Path, files: &dyn Files) -> Option<Self> {
        let mut trace = Self { real: files.real_path(path)?, links: BTreeMap::new() };
        let mut pending = vec![path.to_owned()];
        while let Some(path) = pending.pop() {
            for step in path.ancestors() {
                let Some(target) = files.link_target(step) else { continue };
                let place = place_of(step, files)?;
                let destination = place.parent()?.join(&target);
                if trace.links.insert(place, target).is_none() {
                    pending.push(destination);
                }
            }
        }
        Some(trace)
    }
}

/// `path` with every link resolved but its last part.
pub(super) fn place_of(path: &Path, files: &dyn Files) -> Option<PathBuf> {
    Some(files.real_path(path.parent()?)?.join(path.file_name()?))
}

/// The last part of `path`, or nothing if that is not text.
pub(super) fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}
