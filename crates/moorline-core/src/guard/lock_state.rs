//! The session's view of the lock. Only one read or write of the file is under way at a time.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::Error;
use crate::check::Basis;
use crate::lock::{Held, Lock, LockUpdate, Pins, Subject};
use crate::origin::Identity;
use crate::settings::Settings;

/// The most things other than tools that are counted as held back.
const MAX_HELD_TEXTS: usize = 100;

pub(super) struct LockState {
    /// The whole lock, in case the name that the server reports picks another entry.
    lock: Lock,
    basis: Arc<Basis>,
    /// The place in the session's sequence at which the read or write that is under way began.
    running: Option<u64>,
    last_read: u64,
    /// An update that nothing waits for, and that is written when the file is free.
    queued: Option<LockUpdate>,
    /// What is held back other than tools, which the catalog knows.
    held_texts: BTreeMap<Subject, Held>,
}

pub(super) fn pins_of(lock: &Lock, key: &str) -> Result<Arc<Pins>, Error> {
    let pins = lock.pins(key).map_err(|why| Error::Configuration(format!("the lock {why}.")))?;
    Ok(Arc::new(pins))
}

impl LockState {
    pub fn new(lock: Lock, identity: &Identity, settings: &Settings) -> Result<Self, Error> {
        let basis = Arc::new(Basis::new(identity, pins_of(&lock, identity.key())?, settings));
        Ok(Self {
            lock,
            basis,
            running: None,
            last_read: 0,
            queued: None,
            held_texts: BTreeMap::new(),
        })
    }

    pub fn basis(&self) -> &Arc<Basis> {
        &self.basis
    }

    /// When the latest finished read began.
    pub fn last_read(&self) -> u64 {
        self.last_read
    }

    /// Takes the pins of another entry.
    pub fn switch_to(&mut self, identity: &Identity, settings: &Settings) -> Result<(), Error> {
        self.basis = Arc::new(Basis::new(identity, pins_of(&self.lock, identity.key())?, settings));
        self.queued = None;
        Ok(())
    }

    pub fn follow_policy(&mut self, identity: &Identity, settings: &Settings) {
        self.basis = Arc::new(self.basis.with_policy(identity, settings));
        self.forget_resolved(identity);
    }

    pub fn held_texts(&self) -> usize {
        self.held_texts.len()
    }

    pub fn note_held_texts(&mut self, held: &[Held]) {
        for held in held.iter().take(MAX_HELD_TEXTS - self.held_texts.len()) {
            self.held_texts.insert(held.subject.clone(), held.clone());
        }
    }

    /// Forgets the held texts that the lock or the policy has settled, and returns their subjects.
    pub fn forget_resolved(&mut self, identity: &Identity) -> Vec<Subject> {
        let pins = &self.basis.pins;
        let is_resolved = |_: &Subject, held: &mut Held| {
            held.is_resolved(identity.key(), pins, identity.policy())
        };
        self.held_texts.extract_if(.., is_resolved).map(|(subject, _)| subject).collect()
    }

    /// Whether a read or write may start now. If so, it counts as under way.
    pub fn start(&mut self, sequence: u64) -> bool {
        let is_idle = self.running.is_none();
        self.running.get_or_insert(sequence);
        is_idle
    }

    pub fn finish(&mut self) {
        self.last_read = self.running.take().unwrap_or(self.last_read);
    }

    pub fn queue(&mut self, update: LockUpdate) {
        self.queued = Some(update);
    }

    pub fn take_queued(&mut self) -> Option<LockUpdate> {
        self.queued.take()
    }

    /// Takes the lock as it is now, with the pins of `key` already read from it.
    pub fn replace(&mut self, lock: Lock, key: &str, pins: Arc<Pins>) -> Result<(), Error> {
        let own_key = &self.basis.entry.name;
        let pins = if key == own_key { pins } else { pins_of(&lock, own_key)? };
        if pins != self.basis.pins {
            self.basis = Arc::new(self.basis.with_pins(pins));
        }
        self.lock = lock;
        Ok(())
    }

    /// Leaves the pins from format 1 as they are, because the lock cannot be written.
    pub fn stop_completing_pins(&mut self) {
        let mut basis = self.basis.with_pins(self.basis.pins.clone());
        basis.completes_pins = false;
        self.basis = Arc::new(basis);
    }
}
