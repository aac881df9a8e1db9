//! The work that leaves the thread that relays: slow checks, the lock, and saving what is held back.

use std::sync::Arc;

use super::lock_state::pins_of;
use super::outcome::Awaited;
use super::{Effect, Guard};
use crate::Error;
use crate::check::{self, Basis, Busy, Catalog, Subject};
use crate::lock::{self, Held, Lock, LockUpdate, Pins};

/// The most messages of the server that are with the workers before it has to wait.
const MAX_SERVER_SUBJECTS: usize = 256;

/// The files of a session. Its methods may block.
pub trait Files {
    /// The lock, if it has changed since it was last read. If the file is gone and `restore` is set,
    /// it is written again, because its pins are what holds a changed tool back.
    fn read_lock(&self, restore: bool) -> Result<Option<Lock>, Error>;
    /// Applies `update` to the lock as its only writer, and returns the lock as it then is.
    fn update_lock(&self, update: &LockUpdate) -> Result<Lock, LockError>;
    /// Saves these for `diff` and `approve`. They stay held back even if that fails.
    fn save_held(&self, server: &str, held: &[Held]);
}

/// Why the lock was not written.
#[derive(Debug, Clone)]
pub enum LockError {
    /// Another process has kept it for too long. A later attempt may succeed.
    Busy(Error),
    /// It is corrupt, or cannot be written.
    Unusable(Error),
}

/// Work for another thread.
pub struct Job(Work);

enum Work {
    Check(Subject, Arc<Basis>, Arc<Catalog>),
    Save { server: String, held: Vec<Held>, subject: Option<Subject> },
    ReadLock { key: String, restore: bool },
    WriteLock(LockUpdate),
}

/// What a [`Job`] came to.
pub struct Finished(Done);

enum Done {
    Subject(Option<Subject>),
    LockUnchanged,
    LockChanged { lock: Lock, key: String, pins: Arc<Pins> },
    ReadFailed(Error),
    WriteFailed { error: LockError, is_required: bool },
}

impl Job {
    /// Whether it is a step in the check of a message. A server can cause any number of those, so
    /// few should run at once.
    pub fn is_check(&self) -> bool {
        matches!(self.0, Work::Check(..) | Work::Save { subject: Some(_), .. })
    }

    /// Does the work, and blocks meanwhile.
    pub fn run(self, files: &dyn Files) -> Finished {
        Finished(match self.0 {
            Work::Check(mut subject, basis, catalog) => {
                check::prepare(&mut subject, &basis, &catalog);
                Done::Subject(Some(subject))
            }
            Work::Save { server, held, subject } => {
                files.save_held(&server, &held);
                Done::Subject(subject)
            }
            Work::ReadLock { key, restore } => match files.read_lock(restore) {
                Ok(Some(lock)) => lock_changed(lock, key).unwrap_or_else(Done::ReadFailed),
                Ok(None) => Done::LockUnchanged,
                Err(error) => Done::ReadFailed(error),
            },
            Work::WriteLock(update) => files
                .update_lock(&update)
                .and_then(|lock| lock_changed(lock, update.key).map_err(LockError::Unusable))
                .unwrap_or_else(|error| Done::WriteFailed {
                    error,
                    is_required: update.is_required,
                }),
        })
    }
}

fn lock_changed(lock: Lock, key: String) -> Result<Done, Error> {
    Ok(Done::LockChanged { pins: pins_of(&lock, &key)?, lock, key })
}

/// The subjects that jobs have taken with them.
#[derive(Default)]
pub(super) struct Jobs {
    busy: Busy,
    server_subjects: usize,
    server_bytes: usize,
}

impl Jobs {
    pub fn busy(&self) -> Busy {
        self.busy
    }

    pub fn has_server_subjects(&self) -> bool {
        self.server_subjects > 0
    }

    /// Whether they hold too many of the server's messages, or more than `max_bytes` of them.
    pub fn is_saturated(&self, max_bytes: usize) -> bool {
        self.server_subjects >= MAX_SERVER_SUBJECTS || self.server_bytes > max_bytes
    }

    fn note_taken(&mut self, subject: &Subject) {
        self.set_busy(subject, true);
        if subject.is_from_server() {
            self.server_subjects += 1;
            self.server_bytes += subject.size();
        }
    }

    fn note_returned(&mut self, subject: &Subject) {
        self.set_busy(subject, false);
        if subject.is_from_server() {
            self.server_subjects -= 1;
            self.server_bytes -= subject.size();
        }
    }

    fn set_busy(&mut self, subject: &Subject, is_busy: bool) {
        match subject {
            Subject::Request(_) => self.busy.call = is_busy,
            Subject::Listing(_) => self.busy.listing = is_busy,
            Subject::Notification(_) | Subject::Server(_) => {}
        }
    }
}

impl Guard {
    /// Takes the result of an [`Effect::Run`].
    pub fn on_finished(&mut self, Finished(done): Finished) {
        match done {
            Done::Subject(Some(subject)) => {
                self.jobs.note_returned(&subject);
                self.check(subject);
            }
            Done::Subject(None) => {}
            Done::LockUnchanged => self.finish_sync(),
            Done::LockChanged { lock, key, pins } => match self.lock.replace(lock, &key, pins) {
                Ok(()) => {
                    self.announce_approved_texts();
                    self.finish_sync();
                }
                Err(error) => self.close(error),
            },
            Done::ReadFailed(error) => self.keep_pins_despite(&error),
            Done::WriteFailed {
                error: LockError::Busy(error) | LockError::Unusable(error),
                is_required: false,
            } => {
                self.lock.stop_completing_pins();
                self.keep_pins_despite(&error);
            }
            Done::WriteFailed { error: LockError::Busy(error), is_required: true } => {
                for (subject, _) in self.waiting.take(|_, awaited| *awaited == Awaited::Lock) {
                    self.give_up(subject, &error);
                }
                self.finish_sync();
            }
            Done::WriteFailed { error: LockError::Unusable(error), is_required: true } => {
                self.close(error)
            }
        }
        self.waiting.wake();
        self.resume();
    }

    fn announce_approved_texts(&mut self) {
        let resolved = self.lock.forget_resolved(&self.identity);
        if resolved.iter().any(|subject| matches!(subject, lock::Subject::Prompt(_))) {
            self.session.announce_changed("notifications/prompts/list_changed");
        }
    }

    fn keep_pins_despite(&mut self, error: &Error) {
        let notice = format!("{} The pins that were read before still hold.", error.message());
        self.session.effects.push_back(Effect::Notice(notice));
        self.finish_sync();
    }

    fn finish_sync(&mut self) {
        self.lock.finish();
        if let Some(update) = self.lock.take_queued() {
            self.write_lock_soon(update);
        }
    }

    /// Has the lock read, and `update` written, unless a read or write is under way already.
    /// Returns the update in that case.
    pub(super) fn sync_lock(&mut self, update: Option<LockUpdate>) -> Option<LockUpdate> {
        if !self.lock.start(self.session.sequence.next()) {
            return update;
        }
        let work = match update {
            Some(update) => Work::WriteLock(update),
            None => {
                let restore = self.catalog.holds_any() && !self.settings.locked;
                Work::ReadLock { key: self.identity.key().to_owned(), restore }
            }
        };
        self.session.effects.push_back(Effect::Run(Job(work)));
        None
    }

    /// Writes `update` now or when the file is free, although nothing may be waiting for it.
    pub(super) fn write_lock_soon(&mut self, update: LockUpdate) {
        if Arc::ptr_eq(&update.before, &self.lock.basis().pins)
            && let Some(update) = self.sync_lock(Some(update))
        {
            self.lock.queue(update);
        }
    }

    pub(super) fn start_check(&mut self, subject: Subject) {
        self.jobs.note_taken(&subject);
        let work = Work::Check(subject, self.lock.basis().clone(), self.catalog.clone());
        self.session.effects.push_back(Effect::Run(Job(work)));
    }

    /// Saves `held` for review. `subject` goes on afterwards, so that a person who hears of it can
    /// review it at once.
    pub(super) fn start_saving(&mut self, held: Vec<Held>, subject: Option<Subject>) {
        let server = self.identity.key().to_owned();
        if held.iter().any(Held::awaits_approval) {
            let advice =
                format!("to review what is held back, {}.", self.settings.review_advice(&server));
            self.session.effects.push_back(Effect::Notice(advice));
        }
        if let Some(Subject::Server(_)) = &subject {
            self.lock.note_held_texts(&held);
        }
        if let Some(subject) = &subject {
            self.jobs.note_taken(subject);
        }
        self.session.effects.push_back(Effect::Run(Job(Work::Save { server, held, subject })));
    }
}
