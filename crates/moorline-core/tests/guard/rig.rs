//! A guard whose effects are carried out in memory. The property tests and the fuzzer use it too.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use moorline_core::Error;
use moorline_core::guard::{Decision, Effect, Files, Guard, Integrity, Job, LockError, Settings};
use moorline_core::lock::{Held, Lock, LockUpdate};
use moorline_core::message::{Outgoing, ServerEvent};
use moorline_core::origin::{Identity, Location};
use moorline_core::policy::Policy;
use moorline_core::secret::Secrets;

use crate::surroundings::EmptyDisk;

pub fn settings() -> Settings {
    let no_servers = Arc::new(Policy::parse("version: '2.0'", Path::new("/policy.yaml")).unwrap());
    let unknown = Identity::connected(&no_servers, None).unwrap();
    Settings {
        integrity: Integrity::Snapshot,
        locked: false,
        http: false,
        remote: true,
        max_message: 64 << 20,
        handshake_timeout: 120,
        first_own_id: 1 << 30,
        file_options: "--policy p".to_owned(),
        secrets: Secrets::default(),
        location: Location::new(&unknown, None, Some("/home/user".into()), Arc::new(EmptyDisk)),
        seed: "seed".to_owned(),
    }
}

/// What the guard's effects have left behind.
#[derive(Default)]
pub struct Seen {
    pub to_client: VecDeque<Bytes>,
    pub to_server: VecDeque<Outgoing>,
    pub audit: Vec<Decision>,
    pub client: Option<String>,
    pub notices: Vec<String>,
    pub strays: Vec<Bytes>,
    pub held: Vec<Held>,
    pub closed: Option<Error>,
}

pub struct Rig {
    pub guard: Guard,
    /// The lock file.
    pub file: Lock,
    /// Why the lock cannot be written, if it cannot.
    pub write_error: Option<LockError>,
    /// Whether jobs wait in `jobs` until they are told to run.
    pub defers_jobs: bool,
    pub jobs: VecDeque<Job>,
    pub seen: Seen,
}

struct MemoryFiles<'a> {
    lock: RefCell<&'a mut Lock>,
    write_error: &'a Option<LockError>,
    held: RefCell<&'a mut Vec<Held>>,
}

impl Files for MemoryFiles<'_> {
    fn read_lock(&self, _restore: bool) -> Result<Option<Lock>, Error> {
        Ok(Some(self.lock.borrow().clone()))
    }

    fn update_lock(&self, update: &LockUpdate) -> Result<Lock, LockError> {
        if let Some(error) = self.write_error {
            return Err(error.clone());
        }
        let mut lock = self.lock.borrow_mut();
        lock.apply(update).unwrap();
        Ok(Lock::parse(&lock.render()).unwrap())
    }

    fn save_held(&self, _server: &str, held: &[Held]) {
        self.held.borrow_mut().extend_from_slice(held);
    }
}

impl Rig {
    pub fn new(identity: Identity, lock: Lock, settings: Settings) -> Self {
        Self {
            guard: Guard::new(identity, lock.clone(), settings).unwrap(),
            file: lock,
            write_error: None,
            defers_jobs: false,
            jobs: VecDeque::new(),
            seen: Seen::default(),
        }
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

    /// Moves the clock to `seconds`. The guard then reads the lock.
    pub fn at(&mut self, seconds: u64) {
        self.guard.set_clock(Duration::from_secs(seconds));
        self.drive(|guard| guard.on_time(seconds));
    }

    /// Runs the job at this place in `jobs`, if there is one.
    pub fn run_job(&mut self, index: usize) {
        let Some(job) = self.jobs.remove(index) else { return };
        let finished = job.run(&MemoryFiles {
            lock: RefCell::new(&mut self.file),
            write_error: &self.write_error,
            held: RefCell::new(&mut self.seen.held),
        });
        self.drive(|guard| guard.on_finished(finished));
    }

    pub fn drive(&mut self, input: impl FnOnce(&mut Guard)) {
        input(&mut self.guard);
        while let Some(effect) = self.guard.next_effect() {
            match effect {
                Effect::ToServer(message) => self.seen.to_server.push_back(message),
                Effect::ToClient(message) => self.seen.to_client.push_back(message),
                Effect::Audit(decision) => self.seen.audit.push(decision),
                Effect::Client(name, _) => self.seen.client = Some(name),
                Effect::Notice(text) => self.seen.notices.push(text),
                Effect::Stray(line) => self.seen.strays.push(line),
                Effect::Run(job) => self.jobs.push_back(job),
                Effect::Close(error) => assert_eq!(self.seen.closed.replace(error), None),
            }
        }
        if !self.defers_jobs {
            self.run_job(0);
        }
    }
}
