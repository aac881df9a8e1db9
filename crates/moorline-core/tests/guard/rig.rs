//! A guard whose effects are carried out in memory. The property tests and the fuzzer use it too.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use moorline_core::Error;
use moorline_core::guard::{Decision, Effect, Guard, Integrity, Settings};
use moorline_core::lock::{Held, Lock};
use moorline_core::message::{Outgoing, ServerEvent};
use moorline_core::origin::Identity;

pub fn settings() -> Settings {
    Settings {
        integrity: Integrity::Snapshot,
        locked: false,
        http: false,
        remote: true,
        max_message: 64 << 20,
        patience: 120,
        id_prefix: "own-".to_owned(),
        file_options: "--policy p".to_owned(),
    }
}

/// What the guard's effects have left behind.
#[derive(Default)]
pub struct Seen {
    pub to_client: VecDeque<Bytes>,
    pub to_server: VecDeque<Outgoing>,
    pub audit: Vec<Decision>,
    pub notices: Vec<String>,
    pub strays: Vec<Bytes>,
    pub held: BTreeMap<String, Vec<Held>>,
    pub closed: Option<Error>,
}

pub struct Rig {
    pub guard: Guard,
    /// The lock file, or why it cannot be written.
    pub file: Result<Lock, Error>,
    pub seen: Seen,
}

impl Rig {
    pub fn new(identity: Identity, lock: Lock, settings: Settings) -> Self {
        let guard = Guard::new(identity, lock.clone(), settings);
        Self { guard, file: Ok(lock), seen: Seen::default() }
    }

    pub fn client(&mut self, line: impl Into<Vec<u8>>) {
        self.drive(|guard| guard.on_client(&line.into().into()));
    }

    pub fn server(&mut self, line: impl Into<Vec<u8>>) {
        self.event(ServerEvent::Message(line.into().into()));
    }

    pub fn event(&mut self, event: ServerEvent) {
        self.drive(|guard| guard.on_server(event));
    }

    pub fn reload(&mut self) {
        let lock = self.file.clone();
        self.drive(|guard| guard.on_lock(lock));
    }

    pub fn drive(&mut self, input: impl FnOnce(&mut Guard)) {
        input(&mut self.guard);
        while let Some(effect) = self.guard.next_effect() {
            match effect {
                Effect::ToServer(message) => self.seen.to_server.push_back(message),
                Effect::ToClient(message) => self.seen.to_client.push_back(message),
                Effect::Audit(decision) => self.seen.audit.push(decision),
                Effect::Notice(text) => self.seen.notices.push(text),
                Effect::Stray(line) => self.seen.strays.push(line),
                Effect::Hold(label, held) => _ = self.seen.held.insert(label, held),
                Effect::Record => {
                    self.file.iter_mut().for_each(|lock| self.guard.record(lock));
                    self.guard.on_lock(self.file.clone());
                }
                Effect::Close(error) => assert_eq!(self.seen.closed.replace(error), None),
            }
        }
    }
}
