//! What the guard refused, kept for `diff` and `approve`: a terminal lacks the host's tokens, so it
//! could not ask the server again.

use std::io;
use std::path::{Path, PathBuf};

use moorline_core::lock::{Held, Lock, short_digest};
use serde::{Deserialize, Serialize};

use super::Transaction;
use crate::{Error, Result, stderr};

const FORMAT: u64 = 1;

/// The refusals that belong to one lock.
pub struct HeldStore {
    folder: PathBuf,
}

/// Something that awaits approval.
pub struct HeldItem {
    /// The key of its server.
    pub server: String,
    /// When it was last refused.
    pub time: jiff::Timestamp,
    /// What was refused.
    pub held: Held,
}

#[derive(Serialize, Deserialize)]
struct File {
    version: u64,
    server: String,
    time: jiff::Timestamp,
    held: Vec<Held>,
}

impl HeldStore {
    /// The store for the lock at this absolute path, by whatever way it is reached.
    pub fn new(state_dir: &Path, lock: &Path) -> Self {
        let beside = || Some(lock.parent()?.canonicalize().ok()?.join(lock.file_name()?));
        let lock = lock.canonicalize().ok().or_else(beside).unwrap_or_else(|| lock.to_owned());
        Self { folder: state_dir.join("held").join(short_digest(&*lock.to_string_lossy(), 24)) }
    }

    /// Replaces what was saved for `server` under `label`. The refusals stand even if this fails.
    pub(crate) fn save(&self, server: &str, label: &str, held: &[Held]) {
        let path =
            self.folder.join(short_digest(format!("{server}\0{label}"), 24)).with_extension("json");
        if held.is_empty() {
            let _ = std::fs::remove_file(path);
            return;
        }
        let file = File {
            version: FORMAT,
            server: server.to_owned(),
            time: jiff::Timestamp::now(),
            held: held.to_vec(),
        };
        let write = || Transaction::begin_private(&path)?.commit(&serde_json::to_vec(&file)?);
        if let Err(error) = write() {
            stderr::notice(&format!(
                "what was refused cannot be saved for `diff` in {}: {error}",
                self.folder.display()
            ));
        }
    }

    /// All that `lock` still refuses, once each, in order of server and subject.
    pub fn awaiting(&self, lock: &Lock) -> Result<Vec<HeldItem>> {
        let mut items = Vec::new();
        let paths = std::fs::read_dir(&self.folder)
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        for path in
            paths.filter(|path| path.extension().is_some_and(|extension| extension == "json"))
        {
            let file =
                std::fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<File>(&bytes)?));
            let File { server, time, held, .. } = match file {
                Ok(file) if file.version == FORMAT => file,
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                other => {
                    let why = other.map_or_else(
                        |error| error.to_string(),
                        |_| "it has a newer format".to_owned(),
                    );
                    let advice = "Delete it; the next session with that server saves it again.";
                    return Err(Error::Configuration(format!(
                        "{} cannot be read: {why}. {advice}",
                        path.display()
                    )));
                }
            };
            let refused = held.into_iter().filter(|held| lock.still_refuses(&server, held));
            items.extend(refused.map(|held| HeldItem { server: server.clone(), time, held }));
        }
        let identity = |item: &HeldItem| {
            (
                item.server.clone(),
                item.held.subject.clone(),
                serde_json::to_string(&item.held.value).ok(),
            )
        };
        items.sort_by_cached_key(|item| (identity(item), std::cmp::Reverse(item.time)));
        items.dedup_by(|a, b| {
            (&a.server, &a.held.subject, &a.held.value)
                == (&b.server, &b.held.subject, &b.held.value)
        });
        Ok(items)
    }
}
