//! The settings files that `init` has put the guard into. They may have any name, so a sandbox learns
//! of them from the records beside their backups.

use std::fs;
use std::path::{Path, PathBuf};

use serde::Deserialize;

/// The folder in the state folder that has a folder of backups for each file.
pub const BACKUPS_FOLDER: &str = "backups";
/// The record of what `init` did, in each of those.
pub const UNDO_RECORD: &str = "undo.json";

#[derive(Deserialize)]
struct Record {
    path: PathBuf,
}

/// The files that `state_dir` has a record of, and that still exist.
pub(super) fn wrapped_files(state_dir: &Path) -> Vec<PathBuf> {
    let folders = fs::read_dir(state_dir.join(BACKUPS_FOLDER)).into_iter().flatten().flatten();
    let records = folders.filter_map(|folder| {
        let json = fs::read(folder.path().join(UNDO_RECORD)).ok()?;
        serde_json::from_slice::<Record>(&json).ok()
    });
    records.map(|record| record.path).filter(|path| path.exists()).collect()
}
