//! The lock file, shared with other processes.

use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use moorline_core::lock::Lock;

use super::Transaction;
use crate::{Error, Result};

/// The lock that the caller chose, else the one beside the policy.
pub fn lock_path(policy: &Path, chosen: Option<&Path>) -> PathBuf {
    let path = chosen.map_or_else(|| policy.with_extension("lock"), Path::to_owned);
    std::path::absolute(&path).unwrap_or(path)
}

/// A lock file and what it held when it was last read.
#[derive(Clone)]
pub struct LockFile {
    path: PathBuf,
    lock: Lock,
    stamp: Option<(SystemTime, u64)>,
}

/// A lock that is being changed while other writers wait.
pub(crate) struct Edit {
    pub lock: Lock,
    file: LockFile,
    transaction: Transaction,
}

impl LockFile {
    /// Reads the lock. One that does not exist is empty.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = Self { path: path.to_owned(), lock: Lock::default(), stamp: None };
        file.read()?;
        Ok(file)
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// What it held.
    pub fn current(&self) -> &Lock {
        &self.lock
    }

    fn stamp(&self) -> Option<(SystemTime, u64)> {
        let file = self.path.metadata().ok()?;
        Some((file.modified().ok()?, file.len()))
    }

    /// A file that has gone leaves the pins as they were, so that deleting it unpins no running session.
    fn read(&mut self) -> Result<()> {
        self.stamp = self.stamp();
        let unusable =
            |why: String| Error::Configuration(format!("the lock {} {why}.", self.path.display()));
        match std::fs::read_to_string(&self.path) {
            Ok(text) => self.lock = Lock::parse(&text).map_err(unusable)?,
            Err(error)
                if matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
                ) => {}
            Err(error) => return Err(unusable(format!("cannot be read: {error}. {ELSEWHERE}"))),
        }
        Ok(())
    }

    /// Reads the file again if it has changed, and says whether it had.
    pub(crate) fn reload(&mut self) -> Result<bool> {
        let changed = self.stamp() != self.stamp;
        if changed { self.read().map(|()| true) } else { Ok(false) }
    }

    pub(crate) fn begin(mut self) -> Result<Edit> {
        let transaction =
            Transaction::begin(&self.path).map_err(|error| self.unwritable(&error))?;
        self.read()?;
        Ok(Edit { lock: self.lock.clone(), file: self, transaction })
    }

    /// Applies `change` to what the file holds now, and writes the outcome.
    pub fn update<T>(&mut self, change: impl FnOnce(&mut Lock) -> T) -> Result<T> {
        let mut edit = self.clone().begin()?;
        let outcome = change(&mut edit.lock);
        *self = edit.commit()?;
        Ok(outcome)
    }

    fn unwritable(&self, error: &io::Error) -> Error {
        Error::Configuration(format!(
            "the lock {} cannot be written: {error}. {ELSEWHERE}.",
            self.path.display()
        ))
    }
}

const ELSEWHERE: &str = "Put it elsewhere with --lock FILE (`lock_path` in the libraries), or ship a complete one and \
    record nothing with --locked (`locked`)";

impl Edit {
    pub fn commit(self) -> Result<LockFile> {
        let Self { lock, file, transaction } = self;
        if lock == file.lock {
            return Ok(file);
        }
        transaction.commit(lock.render().as_bytes()).map_err(|error| file.unwritable(&error))?;
        // The stamp stays stale: by now another writer may have had its turn, and `reload` must see that.
        Ok(LockFile { lock, ..file })
    }
}
