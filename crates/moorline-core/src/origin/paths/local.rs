//! Paths on this machine, followed on its disk.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

use super::answer::{Unclear, unanimous};
use super::text::{has_drive, paths_in, spellings};
use crate::origin::disk::Disk;

/// The most names that are looked up for all the readings of one path.
const MAX_LOOKUPS: usize = 2_000;

/// A server on this machine.
pub(super) struct Machine {
    pub home: Option<PathBuf>,
    pub cwd: Option<PathBuf>,
    pub args: Vec<String>,
    pub disk: Arc<dyn Disk>,
}

impl Machine {
    pub fn inside(
        &self,
        path: &str,
        folder: &str,
        policy_folder: &Path,
        roots: &[String],
    ) -> Result<bool, Unclear> {
        let written = policy_folder.join(self.expand_home(folder)?);
        let folder = self.real(&written)?;
        let paths = self.read_text(path, &without_dots(&written))?;

        let is_relative = paths.iter().any(|path| path.is_relative());
        let has_prefix = path.starts_with('~') || paths_in(path)? != [path];
        let starts =
            if is_relative || has_prefix { self.starts(policy_folder, roots) } else { Vec::new() };
        if is_relative && self.cwd.is_none() {
            return Err(Unclear::UnknownStart);
        }
        let mut readings = BTreeSet::new();
        for path in paths {
            if path.is_relative() {
                readings.extend(starts.iter().map(|start| start.join(&path)));
            } else {
                readings.insert(path);
            }
        }
        if has_prefix {
            readings.extend(starts.iter().filter_map(|start| self.taken_literally(path, start)));
        }

        let answers = self.answers(&readings, &folder)?;
        unanimous(&answers).ok_or(
            if Path::new(path).is_relative() && !has_prefix && starts.len() > 1 {
                Unclear::StartsDisagree
            } else {
                Unclear::ReadingsDisagree
            },
        )
    }

    /// The paths, absolute or relative, that a server may make of `text`.
    fn read_text(&self, text: &str, folder: &Path) -> Result<BTreeSet<PathBuf>, Unclear> {
        let mut paths = BTreeSet::new();
        for path in paths_in(text)? {
            for spelling in spellings(&path, &folder.to_string_lossy()) {
                for path in paths_in(&spelling)? {
                    paths.insert(self.native(&path)?);
                }
            }
        }
        Ok(paths)
    }

    fn native(&self, text: &str) -> Result<PathBuf, Unclear> {
        let path = self.expand_home(text)?;
        // On Windows, `\a` and `C:a` depend on a current drive or folder that the guard cannot see.
        let has_anchor =
            path.has_root() || matches!(path.components().next(), Some(Component::Prefix(_)));
        if (has_anchor || has_drive(text)) && path.is_relative() {
            return Err(Unclear::Drive);
        }
        Ok(path)
    }

    fn expand_home(&self, text: &str) -> Result<PathBuf, Unclear> {
        let Some(rest) = text.strip_prefix('~') else { return Ok(text.into()) };
        match &self.home {
            Some(home) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
                Ok(home.join(rest.trim_start_matches(['/', '\\'])))
            }
            // `~name` is the home of another user.
            _ => Err(Unclear::UnknownHome),
        }
    }

    /// The folders where the server may start a relative path: its own, each root and each folder in
    /// its arguments. Its own counts even if the host chose it, since a write would land there.
    fn starts(&self, policy_folder: &Path, roots: &[String]) -> Vec<PathBuf> {
        let mut named: Vec<PathBuf> = self.cwd.iter().cloned().collect();
        for root in roots {
            named.extend(self.named_by(root).map(|root| policy_folder.join(root)));
        }
        for arg in &self.args {
            let value = arg.split_once('=').map(|(_, value)| value);
            for path in [arg.as_str()].into_iter().chain(value).filter_map(|it| self.named_by(it)) {
                named.push(self.cwd.as_deref().unwrap_or(policy_folder).join(path));
            }
        }
        // `../a` differs between a folder's real path and a link to it, so both count.
        let mut starts = BTreeSet::new();
        for folder in named {
            if let Some(real) = self.disk.real_folder(&folder) {
                starts.extend([real, folder]);
            }
        }
        starts.into_iter().collect()
    }

    /// The path in a root or an argument, if it has one.
    fn named_by(&self, text: &str) -> Option<PathBuf> {
        let path = paths_in(text).ok()?.into_iter().next()?;
        self.expand_home(&path).ok()
    }

    /// A server that knows nothing of `~` or `file:` takes it for a folder's name. That does no harm
    /// while the path stays below so odd a name, but `..` or a link can lead out of it.
    fn taken_literally(&self, text: &str, start: &Path) -> Option<PathBuf> {
        let odd_folder = self.disk.real_path(start)?.join(Path::new(text).components().next()?);
        let path = start.join(text);
        let stays_below = self.disk.real_path(&path)?.starts_with(odd_folder);
        (!stays_below).then_some(path)
    }

    /// Whether each way to follow each of the absolute paths ends in the real folder `folder`.
    fn answers(&self, readings: &BTreeSet<PathBuf>, folder: &Path) -> Result<Vec<bool>, Unclear> {
        if readings.iter().map(|path| path.components().count()).sum::<usize>() > MAX_LOOKUPS {
            return Err(Unclear::TooLong);
        }
        let mut answers = Vec::new();
        for path in readings {
            // Merely looking at `\\host\share` would send that host the user's credentials.
            if share(path).is_some() && share(path) != share(folder) {
                return Err(Unclear::OtherMachine);
            }
            // The system takes `link/..` for the parent of the link's target. Node's `path.resolve`
            // and Python's `abspath` take it for the folder that holds the link.
            let tidy = without_dots(path);
            for way in BTreeSet::from([path, &tidy, &self.with_stored_names(&tidy)]) {
                answers.push(self.real(way)?.starts_with(folder));
            }
        }
        Ok(answers)
    }

    /// For a name that is not there, the reference filesystem server takes one that differs only in
    /// its Unicode form. That one may be a link.
    fn with_stored_names(&self, path: &Path) -> PathBuf {
        // The Kelvin sign and two Greek marks are other forms of these ASCII characters.
        let has_other_forms = |name: &&str| !name.is_ascii() || name.contains(['K', ';', '`']);
        let mut stored = PathBuf::new();
        for component in path.components() {
            let mut next = stored.join(component);
            if let Some(name) = component.as_os_str().to_str().filter(has_other_forms)
                && !self.disk.is_file(&next)
                && self.disk.real_folder(&next).is_none()
                && let Some(twin) =
                    self.disk.names_in(&stored).iter().find(|other| other.nfc().eq(name.nfc()))
            {
                next = stored.join(twin);
            }
            stored = next;
        }
        stored
    }

    fn real(&self, path: &Path) -> Result<PathBuf, Unclear> {
        self.disk.real_path(path).ok_or(Unclear::Unresolved)
    }
}

/// An absolute path with `.` and `..` resolved in its text.
fn without_dots(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(tidy.pop()),
            _ => tidy.push(component),
        }
    }
    tidy
}

/// The start of a Windows path that is not on a drive, such as `\\host\share`.
fn share(path: &Path) -> Option<Prefix<'_>> {
    let Component::Prefix(prefix) = path.components().next()? else { return None };
    Some(prefix.kind()).filter(|kind| !matches!(kind, Prefix::Disk(_) | Prefix::VerbatimDisk(_)))
}
