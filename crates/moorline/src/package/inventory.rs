//! The record of an installation's files, by which a later start sees a change.
//!
//! A file is read again only if its size or its times have moved, so a check costs one `stat` a file.

use std::collections::BTreeMap;
use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::time::UNIX_EPOCH;

use moorline_core::launcher::Ecosystem;
use moorline_core::package::may_be_loaded;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// Each file and link by its path, which has forward slashes.
#[derive(Serialize, Deserialize)]
pub(super) struct Inventory(BTreeMap<String, (Stamp, String)>);

/// A file's size, and when its content and its inode last changed.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
struct Stamp(u64, u64, u64);

/// How a folder compares with its inventory.
pub(super) enum Comparison {
    Same,
    /// The content is the same and some stamps are not. The inventory now has the new ones.
    Restamped,
    /// It differs, as in "`a.js` has changed".
    Differs(String),
}

impl Stamp {
    fn of(file: &Metadata) -> Self {
        let modified = file.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
        Self(file.len(), modified.unwrap_or_default().as_nanos() as u64, inode_changed(file))
    }
}

/// Unlike the time of modification, a program cannot set this back.
#[cfg(unix)]
fn inode_changed(file: &Metadata) -> u64 {
    use std::os::unix::fs::MetadataExt;
    file.ctime().wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec()) as u64
}

#[cfg(not(unix))]
fn inode_changed(_: &Metadata) -> u64 {
    0
}

/// Everything under `root` but the folders. Links are not followed.
fn list(root: &Path) -> io::Result<Vec<(String, Stamp)>> {
    let (mut files, mut folders) = (Vec::new(), vec![String::new()]);
    while let Some(prefix) = folders.pop() {
        for entry in fs::read_dir(root.join(&prefix))? {
            let entry = entry?;
            let path = format!("{prefix}{}", entry.file_name().to_string_lossy());
            match entry.metadata() {
                Ok(metadata) if metadata.is_dir() => folders.push(path + "/"),
                Ok(metadata) => files.push((path, Stamp::of(&metadata))),
                // A running server has just removed a file of its own.
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(files)
}

fn digest(path: &Path) -> io::Result<String> {
    let kind = path.symlink_metadata()?.file_type();
    if kind.is_symlink() {
        return Ok(format!("link:{}", fs::read_link(path)?.display()));
    }
    // Reading a pipe would never end.
    if !kind.is_file() {
        return Ok("special".to_owned());
    }
    let mut hasher = Sha256::new();
    io::copy(&mut fs::File::open(path)?, &mut hasher)?;
    Ok(format!("{:x}", hasher.finalize()))
}

impl Inventory {
    pub fn take(root: &Path) -> io::Result<Self> {
        let mut files = BTreeMap::new();
        for (path, stamp) in list(root)? {
            let digest = digest(&root.join(&path))?;
            files.insert(path, (stamp, digest));
        }
        Ok(Self(files))
    }

    pub fn compare(&mut self, root: &Path, ecosystem: Ecosystem) -> io::Result<Comparison> {
        let differs = |path: &str, how: &str| {
            Ok(Comparison::Differs(format!("{} {how}", moorline_core::text::quote(path))))
        };
        let (files, mut found, mut comparison) = (list(root)?, 0, Comparison::Same);
        for (path, stamp) in &files {
            let Some((recorded_stamp, recorded_digest)) = self.0.get_mut(path) else {
                if may_be_loaded(ecosystem, path, |other| self.0.contains_key(other)) {
                    return differs(path, "has been added");
                }
                continue;
            };
            found += 1;
            if recorded_stamp != stamp {
                if *recorded_digest != digest(&root.join(path))? {
                    return differs(path, "has changed");
                }
                (*recorded_stamp, comparison) = (*stamp, Comparison::Restamped);
            }
        }
        if found < self.0.len() {
            let present: BTreeMap<_, _> = files.into_iter().collect();
            let missing = self.0.keys().find(|path| !present.contains_key(*path));
            return differs(missing.map_or("", String::as_str), "is missing");
        }
        Ok(comparison)
    }
}
