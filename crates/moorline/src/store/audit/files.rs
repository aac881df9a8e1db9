//! The files of the log, and their rotation.
//!
//! Each write is one append, so writers need no lock except to rotate, and none waits for that.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use crate::os;
use crate::store::Transaction;

const ROTATE_AT: u64 = 16 << 20;
const OLDER_FILES: u32 = 4;

/// The files of the log, oldest first. They need not all exist.
pub fn audit_files(state_dir: &Path) -> Vec<PathBuf> {
    let older = (1..=OLDER_FILES).rev().map(|age| format!("audit.{age}.jsonl"));
    older.chain(["audit.jsonl".to_owned()]).map(|name| state_dir.join(name)).collect()
}

/// The file that one session appends to.
pub(super) struct LogFile {
    folder: PathBuf,
    file: Option<File>,
}

impl LogFile {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.to_owned(), file: None }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Closes the file if it is full or has been deleted. One that another writer has rotated away is
    /// full too.
    pub fn close_if_stale(&mut self) {
        self.file.take_if(|file| os::length_unless_deleted(file).is_none_or(|it| it >= ROTATE_AT));
    }

    /// Appends to the file that is open, or else to the newest.
    pub fn append(&mut self, lines: &str) -> io::Result<()> {
        let mut file = match self.file.take() {
            Some(file) => file,
            None => self.reopen()?,
        };
        file.write_all(lines.as_bytes())?;
        self.file = Some(file);
        Ok(())
    }

    #[cold]
    fn reopen(&self) -> io::Result<File> {
        let current = self.folder.join("audit.jsonl");
        // If another process is rotating, or the rotation fails, the record goes to the full file,
        // and a later one tries again.
        if is_full(&current) {
            let _ = self.rotate(&current);
        }
        os::create_private_folder(&self.folder)?;
        os::private_file().append(true).create(true).open(&current)
    }

    fn rotate(&self, current: &Path) -> io::Result<()> {
        let _lock = Transaction::try_begin_private(current)?;
        // Another process may have rotated before this one got the lock.
        if !is_full(current) {
            return Ok(());
        }
        // Only the files after the newest free name move. So the oldest is dropped only when all
        // names are taken, and a rotation that keeps failing midway drops no more.
        let paths = audit_files(&self.folder);
        let free = paths.iter().rposition(|path| !path.exists()).unwrap_or(0);
        for [older, newer] in paths.array_windows().skip(free) {
            fs::rename(newer, older)?;
        }
        Ok(())
    }
}

fn is_full(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.len() >= ROTATE_AT)
}
