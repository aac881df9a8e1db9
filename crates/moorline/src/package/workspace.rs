//! A folder in the state folder that one guard at a time works in.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use moorline_core::lock::short_digest;
use tempfile::TempDir;

use super::job::Job;
use crate::task::blocking;
use crate::{Error, Result, os};

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The sole right to work in a folder. The system takes it back from a guard that is killed.
pub(super) struct Workspace {
    folder: PathBuf,
    _lock: File,
}

/// The folder under `packages` in the state folder that is named after `key`.
pub(super) fn folder_for(state_dir: &Path, key: &str) -> PathBuf {
    let folder = state_dir.join("packages").join(short_digest(key, 24));
    std::path::absolute(&folder).unwrap_or(folder)
}

pub(super) fn unusable(path: &Path, error: &io::Error) -> Error {
    Error::Configuration(format!(
        "{} cannot be used for a pinned package: {error}. MOORLINE_STATE_DIR chooses another state folder.",
        path.display()
    ))
}

impl Workspace {
    /// The workspace in which the job's packages are resolved.
    pub async fn for_resolving(job: &Job<'_>) -> Result<Self> {
        let key = format!("resolve {:?} {:?}", job.ecosystem, job.requirements());
        let workspace = Self::enter(job, folder_for(&job.site.state_dir, &key)).await?;
        workspace.remove_leftovers().await?;
        Ok(workspace)
    }

    /// Waits until no other guard works in `folder`.
    pub async fn enter(job: &Job<'_>, folder: PathBuf) -> Result<Self> {
        let lock = os::create_private_folder(&folder)
            .and_then(|()| {
                os::private_file()
                    .write(true)
                    .create(true)
                    .truncate(false)
                    .open(folder.join("lock"))
            })
            .map_err(|error| unusable(&folder, &error))?;
        let try_lock = || match lock.try_lock() {
            Ok(()) => Ok(true),
            Err(TryLockError::WouldBlock) => Ok(false),
            Err(TryLockError::Error(error)) => Err(unusable(&folder, &error)),
        };
        if !try_lock()? {
            let wait = async {
                while !try_lock()? {
                    tokio::time::sleep(POLL_INTERVAL).await;
                }
                Ok(())
            };
            job.with_progress("waiting for another process that prepares the same package", wait)
                .await?;
        }
        Ok(Self { folder, _lock: lock })
    }

    /// A folder that is removed unless it is kept. Its name is new, since the tool of a guard that was
    /// killed may still be writing to the last one.
    pub fn new_folder(&self, purpose: &str) -> Result<TempDir> {
        let folder =
            tempfile::Builder::new().prefix(&format!("{purpose}-")).tempdir_in(&self.folder);
        folder.map_err(|error| unusable(&self.folder, &error))
    }

    /// Removes what guards that were killed have left.
    pub async fn remove_leftovers(&self) -> Result<()> {
        let folder = self.folder.clone();
        blocking(move || {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                let name = entry.file_name().to_string_lossy().into_owned();
                if name.starts_with("work-") || name.starts_with("install-") {
                    let _ = std::fs::remove_dir_all(entry.path());
                }
            }
            Ok(())
        })
        .await
    }
}
