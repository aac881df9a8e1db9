//! Keeping the files that hold a server in check out of its reach, even inside a `write` folder.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::areas::{Access, Areas};
use super::files::{Files, Kind, Trace, name_of};
use super::settings;

/// The files that no server of this policy may change or create.
pub fn guard_files(policy: &Path, lock: &Path) -> Vec<PathBuf> {
    vec![
        policy.to_owned(),
        lock.to_owned(),
        crate::package::pin_folder(lock),
        // A new version of either is written here, and then renamed.
        policy.with_added_extension("tmp"),
        lock.with_added_extension("tmp"),
    ]
}

/// The places that a server must not change.
pub(super) struct Protected<'a> {
    files: &'a dyn Files,
    /// Folders, each with whether a `write` grant for a folder inside it still holds.
    folders: BTreeMap<PathBuf, bool>,
    /// Files, links, and names that do not exist yet, each with the order in which it was added.
    names: BTreeMap<PathBuf, usize>,
}

impl<'a> Protected<'a> {
    pub fn new(files: &'a dyn Files) -> Self {
        Self { files, folders: BTreeMap::new(), names: BTreeMap::new() }
    }

    /// Protects `path`, all that is below it, and each link on the way to it.
    pub fn add(&mut self, path: &Path) {
        if let Some(folder) = self.add_names(path) {
            self.folders.insert(folder, false);
        }
    }

    /// Protects a host's settings. A folder such as `.claude/worktrees/a` can still be granted by name.
    pub fn add_settings(&mut self, path: &Path) {
        let Some(folder) = self.add_names(path) else { return };
        for entry in self.files.entries(&folder) {
            if entry.kind != Kind::Folder {
                self.add_names(&entry.path);
            }
        }
        self.folders.entry(folder).or_insert(true);
    }

    /// Notes the links on the way to `path`, and its end. An end that is a folder is returned instead.
    fn add_names(&mut self, path: &Path) -> Option<PathBuf> {
        let trace = Trace::of(path, self.files)?;
        for link in trace.links.into_keys() {
            self.add_name(link);
        }
        if self.files.kind(&trace.real) == Some(Kind::Folder) {
            return Some(trace.real);
        }
        self.add_name(trace.real);
        None
    }

    fn add_name(&mut self, path: PathBuf) {
        let rank = self.names.len();
        self.names.entry(path).or_insert(rank);
    }

    /// Adds the hosts' settings and other policies in the `write` grants `roots`, and the hard links there to any
    /// protected file. Returns the roots that were too large to search to the end.
    pub fn search(&mut self, roots: &[PathBuf]) -> BTreeSet<PathBuf> {
        let mut incomplete = BTreeSet::new();
        for root in roots {
            let found = settings::search(root, self.files);
            let around = root.ancestors().take(2).filter(|path| settings::is_settings(path));
            for path in around.chain(found.paths.iter().map(PathBuf::as_path)) {
                if name_of(path) == settings::USUAL_LOCK {
                    for file in guard_files(&path.with_extension("yaml"), path) {
                        self.add(&file);
                    }
                } else {
                    self.add_settings(path);
                }
            }
            if !found.is_complete {
                incomplete.insert(root.clone());
            }
        }
        let inodes: BTreeSet<_> =
            self.names.keys().filter_map(|path| self.files.shared_inode(path)).collect();
        if inodes.is_empty() {
            return incomplete;
        }
        for root in roots {
            let found = settings::hard_links(root, &inodes, self.files);
            for path in found.paths.iter().chain([root]) {
                if self.files.shared_inode(path).is_some_and(|inode| inodes.contains(&inode)) {
                    self.add(path);
                }
            }
            if !found.is_complete {
                incomplete.insert(root.clone());
            }
        }
        incomplete
    }

    /// Takes writing away from every protected place. Returns each folder that became read-only
    /// for the sake of a name in it, with that name.
    pub fn apply(&self, areas: &mut Areas) -> Vec<(PathBuf, PathBuf)> {
        for (folder, keeps_inner_grants) in &self.folders {
            let was_visible = areas.access(folder) != Access::Hidden;
            if !keeps_inner_grants {
                areas.forget_above(Access::Read, folder);
            }
            areas.lower(folder, Access::Read);
            if was_visible {
                areas.grant(folder, Access::Read);
            }
        }

        // A mount on a single file is undone when an editor renames a new file over it, and a name
        // that does not exist cannot have one. So the folder that holds the name is made read-only.
        let mut ranked: Vec<_> = self.names.iter().collect();
        ranked.sort_by_key(|(_, rank)| **rank);
        let mut holders = BTreeMap::new();
        for (name, _) in ranked {
            let was_visible = areas.access(name) != Access::Hidden;
            areas.forget_above(Access::Read, name);
            if was_visible && self.files.kind(name) == Some(Kind::File) {
                areas.grant(name, Access::Read);
            }
            let is_folder = |path: &&Path| self.files.kind(path) == Some(Kind::Folder);
            if let Some(holder) = name.ancestors().skip(1).find(is_folder) {
                holders.entry(holder).or_insert(name);
            }
        }

        let mut read_only = Vec::new();
        for (holder, name) in holders {
            if areas.access(holder) != Access::Write {
                continue;
            }
            areas.lower(holder, Access::Read);
            for entry in self.files.entries(holder) {
                let is_protected = self.names.contains_key(&entry.path);
                if entry.kind != Kind::Link && !is_protected && !areas.contains(&entry.path) {
                    areas.set(&entry.path, Access::Write);
                }
            }
            read_only.push((holder.to_owned(), name.clone()));
        }
        read_only
    }
}
