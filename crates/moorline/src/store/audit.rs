//! The audit log: one JSON line for each decision.
//!
//! Each line is one append, so writers need no lock except to rotate, and none waits for that. A log
//! that cannot be written changes no decision and ends no session: the user is told, and the log
//! itself says how many records it lacks, before the session's next record or at its end.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use moorline_core::guard::{Decision, Event};
use moorline_core::policy::{Action, Check, Policy, Verdict};
use moorline_core::text;
use serde::{Deserialize, Serialize};

use super::{Peer, Transaction};
use crate::{Error, Options, os, stderr};

/// The format of the records that this release writes.
pub const AUDIT_FORMAT: u64 = 1;
const ROTATE_AT: u64 = 16 << 20;
const OLDER_FILES: u32 = 4;

/// One line of the log.
#[derive(Serialize, Deserialize)]
pub struct AuditRecord<'a> {
    /// The record's format.
    pub version: u64,
    /// When the decision was made.
    pub time: jiff::Timestamp,
    /// The policy entry; empty for an origin that was refused without one.
    pub entry: Cow<'a, str>,
    /// The command or URL, without what may be secret.
    pub origin: Option<Cow<'a, str>>,
    /// The address that was dialled.
    pub peer: Option<SocketAddr>,
    /// What was decided on.
    pub event: Cow<'a, str>,
    /// The tool, if it was about one.
    pub tool: Option<Cow<'a, str>>,
    /// The outcome.
    pub verdict: Action,
    /// The rule or check that decided.
    pub rule: Cow<'a, str>,
    /// Why.
    pub reason: Cow<'a, str>,
    /// The caller's label.
    pub agent_id: Option<Cow<'a, str>>,
}

/// The files of the log, oldest first. They need not all exist.
pub fn audit_files(state_dir: &Path) -> Vec<PathBuf> {
    let older = (1..=OLDER_FILES).rev().map(|age| format!("audit.{age}.jsonl"));
    older.chain(["audit.jsonl".to_owned()]).map(|name| state_dir.join(name)).collect()
}

/// One session's writer.
pub(crate) struct Auditor {
    pub peer: Peer,
    origin: Option<String>,
    agent_id: Option<String>,
    log: Mutex<Log>,
}

struct Log {
    folder: PathBuf,
    file: Option<File>,
    gap: Option<Gap>,
}

/// The records that could not be written since the last one that could.
struct Gap {
    entry: String,
    records: u64,
}

impl Auditor {
    pub fn new(
        state_dir: &Path,
        origin: Option<String>,
        _policy: &Policy,
        options: &Options,
    ) -> Self {
        let agent_id = options.agent_id.clone();
        let log = Mutex::new(Log { folder: state_dir.to_owned(), file: None, gap: None });
        Self { peer: Peer::default(), origin, agent_id, log }
    }

    pub fn record(&self, entry: &str, decision: &Decision) {
        let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        let written =
            self.record_gap(&mut log).and_then(|()| log.append(&self.line(entry, decision)));
        let Err(error) = written else { return };
        if log.gap.is_none() {
            stderr::notice(&format!(
                "the audit log in {} cannot be written: {error}. The policy is still enforced, but decisions \
                 are not logged. Free some space, or set MOORLINE_STATE_DIR.",
                log.folder.display()
            ));
        }
        log.gap.get_or_insert_with(|| Gap { entry: entry.to_owned(), records: 0 }).records += 1;
    }

    /// Records a gap that no later record has shown. Call it when the session ends; dropping the
    /// writer does so too.
    pub fn finish(&self) {
        let mut log = self.log.lock().unwrap_or_else(PoisonError::into_inner);
        if let Err(error) = self.record_gap(&mut log)
            && let Some(gap) = log.gap.take()
        {
            stderr::notice(&format!(
                "the audit log lacks {} records of this session, and cannot say so: {error}.",
                gap.records
            ));
        }
    }

    fn record_gap(&self, log: &mut Log) -> io::Result<()> {
        let Some(gap) = &log.gap else { return Ok(()) };
        let reason = format!("{} records of this session could not be written", gap.records);
        let verdict = Verdict::new(Action::Warn, Check::Audit, reason);
        let line = self.line(&gap.entry, &Decision::new(Event::Audit, verdict));
        // A write that failed may have left part of a line.
        log.append(&format!("\n{line}"))?;
        log.gap = None;
        Ok(())
    }

    /// Logs `error` if it is the guard's refusal of a server.
    pub fn refusal(&self, entry: &str, error: &Error) {
        if error.is_refusal() {
            self.record(entry, &Decision::refusal(error));
        }
    }

    fn line(&self, entry: &str, Decision { event, tool, verdict, .. }: &Decision) -> String {
        let record = AuditRecord {
            version: AUDIT_FORMAT,
            time: jiff::Timestamp::now(),
            entry: entry.into(),
            origin: self.origin.as_deref().map(Cow::from),
            peer: self.peer.get(),
            event: Cow::from(event.as_str()),
            tool: tool.as_deref().map(Cow::from),
            verdict: verdict.action,
            rule: Cow::from(verdict.rule.as_str()),
            reason: Cow::from(&verdict.reason),
            agent_id: self.agent_id.as_deref().map(Cow::from),
        };
        let mut json = Vec::with_capacity(512);
        let _ = serde_json::to_writer(&mut json, &record);
        json.push(b'\n');
        text::visible_json(std::str::from_utf8(&json).unwrap_or_default()).into_owned()
    }
}

impl Drop for Auditor {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Log {
    fn append(&mut self, line: &str) -> io::Result<()> {
        // A file that another writer has rotated away is full too, so this also notices that.
        let has_room = |file: &File| {
            file.metadata().is_ok_and(|file| file.len() < ROTATE_AT && !os::is_unlinked(&file))
        };
        let mut file = match self.file.take().filter(has_room) {
            Some(file) => file,
            None => self.reopen()?,
        };
        file.write_all(line.as_bytes())?;
        self.file = Some(file);
        Ok(())
    }

    fn reopen(&self) -> io::Result<File> {
        let current = self.folder.join("audit.jsonl");
        // If another process is rotating, or the rotation fails, the record goes to the full file,
        // and the next one tries again.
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
