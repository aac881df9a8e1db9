//! The files that a running session reads and writes, on a thread that may block.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};

use moorline_core::Result;
use moorline_core::guard::{Files, LockError};
use moorline_core::lock::{Held, Lock, LockUpdate};

use super::held::HeldStore;
use super::lock_file::LockFile;

pub(crate) struct SessionFiles {
    lock: Mutex<LockFile>,
    held: HeldStore,
    has_ended: AtomicBool,
}

impl SessionFiles {
    pub fn new(lock: LockFile, held: HeldStore) -> Self {
        Self { lock: Mutex::new(lock), held, has_ended: AtomicBool::new(false) }
    }

    /// Ends any wait for another process, because the session is over.
    pub fn stop_waiting(&self) {
        self.has_ended.store(true, Ordering::Relaxed);
    }
}

impl Files for SessionFiles {
    fn read_lock(&self, restore: bool) -> Result<Option<Lock>> {
        let mut file = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        if restore && file.is_deleted() {
            // If this fails, the session still has its pins.
            let _ = file.edit(|_| Ok(()), &|| true);
        }
        Ok(file.reload()?.then(|| file.current().clone()))
    }

    fn update_lock(&self, update: &LockUpdate) -> std::result::Result<Lock, LockError> {
        let mut file = self.lock.lock().unwrap_or_else(PoisonError::into_inner);
        file.edit(|lock| lock.apply(update), &|| self.has_ended.load(Ordering::Relaxed))?;
        Ok(file.current().clone())
    }

    fn save_held(&self, server: &str, held: &[Held]) {
        self.held.save(server, held);
    }
}
