//! Paths on another machine, of which the guard has only the text.

use std::path::Path;

use super::answer::{Unclear, unanimous};
use super::text::{has_drive, paths_in, spellings};

/// Where a path starts. Two paths can be compared only if they start at the same place.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Start {
    Root,
    Home,
    /// Wherever the server starts a relative path, such as the top of a repository.
    Current,
}

/// A path without `.` and `..`.
struct Normal {
    start: Start,
    names: Vec<String>,
}

impl Normal {
    /// `None` if the path leaves its start, and so leads to a place that its text does not show.
    fn of(path: &str) -> Option<Self> {
        let (start, path) = if has_drive(path) {
            (Start::Root, path.replace('\\', "/").to_lowercase())
        } else if path.starts_with('/') {
            (Start::Root, path.to_owned())
        } else if let Some(rest) = path.strip_prefix('~') {
            (Start::Home, (rest.is_empty() || rest.starts_with('/')).then(|| rest.to_owned())?)
        } else {
            (Start::Current, path.to_owned())
        };
        let mut names = Vec::new();
        for name in path.split('/') {
            match name {
                "" | "." => {}
                ".." if names.is_empty() && start != Start::Root => return None,
                ".." if names.len() == 1 && has_drive(&path) => {}
                ".." => drop(names.pop()),
                _ => names.push(name.to_owned()),
            }
        }
        Some(Self { start, names })
    }

    fn holds(&self, path: &Self) -> bool {
        self.start == path.start && path.names.starts_with(&self.names)
    }
}

pub(super) fn inside(path: &str, folder: &str, policy_folder: &Path) -> Result<bool, Unclear> {
    let mut answers = Vec::new();
    for path in paths_in(path)? {
        for spelling in spellings(&path, folder) {
            for path in paths_in(&spelling)? {
                answers.push(compare(&path, folder, policy_folder)?);
            }
        }
    }
    unanimous(&answers).ok_or(Unclear::ReadingsDisagree)
}

fn compare(path: &str, folder: &str, policy_folder: &Path) -> Result<bool, Unclear> {
    let path = Normal::of(path).ok_or(Unclear::UnknownStart)?;
    let written = Normal::of(folder);
    if let Some(written) = &written
        && written.start == path.start
    {
        return Ok(written.holds(&path));
    }
    // A server that is reached by URL may still be on this machine, and see the policy's folder.
    let is_relative = written.is_none_or(|written| written.start == Start::Current);
    match Normal::of(&policy_folder.join(folder).to_string_lossy()) {
        Some(here) if is_relative && here.holds(&path) => Ok(true),
        _ => Err(Unclear::NotComparable),
    }
}
