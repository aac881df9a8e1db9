//! One session's records.
//!
//! A log that cannot be written changes no decision and ends no session: the user is told, and the
//! log itself says how many records it lacks, before the session's next record or at its end.

use std::io;
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use moorline_core::guard::{Decision, Event};
use moorline_core::policy::{Action, Check, Policy, Verdict};

use super::files::LogFile;
use super::line::{SessionKeys, Stamp};
use super::subscriber::Subscriber;
use crate::store::Peer;
use crate::{Error, stderr};

/// A result that comes this soon goes to the same file as its call, which saves a system call. If that
/// file has been rotated meanwhile, it is still part of the log.
const SAME_FILE_FOR: Duration = Duration::from_millis(20);
/// The most bytes of its buffer that a session keeps between two writes.
const MAX_IDLE_BUFFER: usize = 8 << 10;

/// What the application that opens a session asks of its log.
pub(crate) struct AuditOptions {
    pub agent_id: Option<String>,
    pub subscriber: Option<Subscriber>,
}

/// One session's writer.
pub(crate) struct Auditor {
    pub peer: Peer,
    subscriber: Option<Subscriber>,
    state: Mutex<State>,
}

struct State {
    file: LogFile,
    /// When the file was last checked for rotation.
    checked_at: Instant,
    keys: SessionKeys,
    /// The `seq` of the latest record, whether or not it could be written.
    seq: u64,
    buffer: String,
    gap: Option<Gap>,
}

/// The records that could not be written since the last one that could.
struct Gap {
    entry: String,
    records: u64,
}

impl Auditor {
    /// It may block, to look up the user's name.
    pub fn new(
        state_dir: &Path,
        origin: Option<String>,
        policy: &Policy,
        options: impl Into<AuditOptions>,
    ) -> Self {
        let AuditOptions { agent_id, subscriber } = options.into();
        let state = State {
            file: LogFile::new(state_dir),
            checked_at: Instant::now(),
            keys: SessionKeys::new(origin.as_deref(), agent_id.as_deref(), policy),
            seq: 0,
            buffer: String::new(),
            gap: None,
        };
        Self { peer: Peer::default(), subscriber, state: Mutex::new(state) }
    }

    /// Names the policy that is in force from now on.
    pub fn set_policy(&self, policy: &Policy) {
        self.state().keys.set_policy(policy);
    }

    /// Names the client, as its `clientInfo` does.
    pub fn set_client(&self, name: &str, version: Option<&str>) {
        self.state().keys.set_client(name, version);
    }

    pub fn record(&self, entry: &str, decision: &Decision) {
        let state = &mut *self.state();
        let now = Instant::now();
        if decision.ending.is_none() || now - state.checked_at > SAME_FILE_FOR {
            state.file.close_if_stale();
            state.checked_at = now;
        }
        let gap_written = if state.gap.is_some() { self.record_gap(state) } else { Ok(()) };

        state.seq += 1;
        state.keys.write(&mut state.buffer, self.stamp(entry, state.seq), decision);
        if let Err(error) = gap_written.and_then(|()| state.file.append(&state.buffer)) {
            state.count_lost(entry, &error);
        }
        self.publish(&state.buffer);
        state.buffer.clear();
        state.buffer.shrink_to(MAX_IDLE_BUFFER);
    }

    /// Logs `error` if it is the guard's refusal of a server.
    pub fn refusal(&self, entry: &str, error: &Error) {
        if error.is_refusal() {
            self.record(entry, &Decision::refusal(error));
        }
    }

    /// Records a gap that no later record has shown. Call it when the session ends; dropping the
    /// writer does so too.
    pub fn finish(&self) {
        let mut state = self.state();
        if let Err(error) = self.record_gap(&mut state)
            && let Some(gap) = state.gap.take()
        {
            stderr::notice(&format!(
                "the audit log lacks {} records of this session, and cannot say so: {error}.",
                gap.records
            ));
        }
    }

    /// The record of a gap takes a `seq` only once it is written, so that it counts the missing numbers.
    #[cold]
    fn record_gap(&self, state: &mut State) -> io::Result<()> {
        let Some(gap) = &state.gap else { return Ok(()) };
        let reason = format!("{} records of this session could not be written", gap.records);
        let decision =
            Decision::new(Event::Audit, Verdict::new(Action::Warn, Check::Audit, reason));
        let mut line = String::new();
        state.keys.write(&mut line, self.stamp(&gap.entry, state.seq + 1), &decision);
        // A write that failed may have left part of a line.
        state.file.append(&format!("\n{line}"))?;
        state.seq += 1;
        state.gap = None;
        self.publish(&line);
        Ok(())
    }

    fn stamp<'a>(&self, entry: &'a str, seq: u64) -> Stamp<'a> {
        Stamp { time: Timestamp::now(), entry, peer: self.peer.get(), seq }
    }

    fn publish(&self, lines: &str) {
        if let Some(subscriber) = &self.subscriber {
            lines.lines().for_each(|line| subscriber.offer(line));
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Auditor {
    fn drop(&mut self) {
        self.finish();
    }
}

impl State {
    #[cold]
    fn count_lost(&mut self, entry: &str, error: &io::Error) {
        if self.gap.is_none() {
            stderr::notice(&format!(
                "the audit log in {} cannot be written: {error}. The policy is still enforced, but decisions \
                 are not logged. Free some space, or set MOORLINE_STATE_DIR.",
                self.file.folder().display()
            ));
        }
        let gap = self.gap.get_or_insert_with(|| Gap { entry: entry.to_owned(), records: 0 });
        gap.records += 1;
    }
}
