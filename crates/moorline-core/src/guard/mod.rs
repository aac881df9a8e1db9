//! The guard: a state machine between one client and one server.
//!
//! Each input leaves [`Effect`]s, which the caller carries out, in order, before the next input.
//! Every request of the client gets exactly one answer, unless the client cancels it.

mod call;
mod catalog;
mod deadlines;
mod from_client;
mod from_server;
mod handshake;
mod later_pages;
mod listing;
mod pinning;
mod requests;
mod tool;
mod waiting;

use std::collections::{HashMap, HashSet, VecDeque};

use bytes::Bytes;
pub use catalog::ToolReport;

use crate::Error;
use crate::lock::{Held, Lock};
use crate::message::{Id, Outgoing, reply};
use crate::origin::Identity;
use crate::policy::{Action, Verdict};
use crate::text::{excerpt, quote};

/// The most tools in a listing.
pub const MAX_TOOLS: usize = 10_000;
/// The most pages in a listing.
pub const MAX_PAGES: usize = 1_000;
/// The most bytes in one definition, or in the instructions. It bounds the work of the poisoning screen.
pub const MAX_DEFINITION: usize = 1 << 20;
/// The most bytes in all the definitions of a listing: room for [`MAX_TOOLS`] of the usual size.
pub const MAX_LISTING: usize = 24 << 20;
/// The most unanswered requests in each direction.
pub const MAX_OPEN: usize = 65_536;

/// When the guard checks a server's tools against their pins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Integrity {
    /// At each listing, and again after the server says that its tools changed.
    #[default]
    Snapshot,
    /// Before every call.
    Strict,
}

impl std::str::FromStr for Integrity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "snapshot" => Ok(Self::Snapshot),
            "strict" => Ok(Self::Strict),
            _ => Err(Error::Configuration(format!(
                "integrity is `snapshot` or `strict`, not {}.",
                quote(text)
            ))),
        }
    }
}

/// What a guard needs to know besides its server's identity.
#[derive(Debug, Clone)]
pub struct Settings {
    /// When tools are checked.
    pub integrity: Integrity,
    /// Whether to record nothing, and hide what has no pin.
    pub locked: bool,
    /// Whether the transport is Streamable HTTP, which mirrors requests in headers.
    pub http: bool,
    /// Whether the transport can lose its session and turn requests away.
    pub remote: bool,
    /// The most bytes in a message.
    pub max_message: usize,
    /// The seconds that a handshake, or a page that the guard asks for, may take.
    pub patience: u64,
    /// Starts the ids of the guard's own requests. It is unique, since guards can be chained.
    pub id_prefix: String,
    /// The options with which a command in any folder finds this session's policy and lock.
    pub file_options: String,
}

/// Something for the caller to do.
#[derive(Debug)]
pub enum Effect {
    /// Send this to the server.
    ToServer(Outgoing),
    /// Send this to the client.
    ToClient(Bytes),
    /// Write this to the audit log.
    Audit(Decision),
    /// Tell the user this. It is escaped already.
    Notice(String),
    /// The server wrote this line, which is no message. It belongs on stderr.
    Stray(Bytes),
    /// Read the lock as its only writer, pass it to [`Guard::record`], write it if it changed, and
    /// report to [`Guard::on_lock`].
    Record,
    /// Save these for `diff` and `approve`, in place of what was saved under this label before.
    Hold(String, Vec<Held>),
    /// End the session. Every open request has had its answer.
    Close(Error),
}

/// One line of the audit log, less what only the caller knows.
#[derive(Debug, Clone)]
pub struct Decision {
    /// What was decided on: `connect`, `list`, `instructions`, `call`, `result` or `message`.
    pub event: &'static str,
    /// The tool, if it was about one.
    pub tool: Option<String>,
    /// The outcome.
    pub verdict: Verdict,
}

impl Decision {
    /// The refusal of a server or of its route.
    pub fn refusal(error: &Error) -> Self {
        Self {
            event: "connect",
            tool: None,
            verdict: Verdict::new(Action::Block, error.name(), error.message()),
        }
    }
}

/// The state of one session.
pub struct Guard {
    identity: Identity,
    settings: Settings,
    lock: Lock,
    effects: VecDeque<Effect>,
    closed: Option<Error>,
    /// Counts inputs, to tell which of two came first.
    moment: u64,
    seconds: u64,
    stray_lines: u64,
    /// The client's requests that have had no answer.
    owed: HashSet<Id>,
    /// Requests that the server has not answered.
    open: HashMap<Id, requests::Open>,
    /// The latest requests to be cancelled, oldest first.
    cancelled: VecDeque<Id>,
    /// The server's requests that the client has not answered.
    asked: HashSet<Id>,
    waiting: waiting::Waiting,
    handshake: handshake::State,
    listings: listing::State,
    /// Replies that go to the client once the lock has been written.
    unsettled: Vec<pinning::Unsettled>,
}

impl Guard {
    /// A guard for a session in which nothing has been sent.
    pub fn new(identity: Identity, lock: Lock, settings: Settings) -> Self {
        Self {
            identity,
            settings,
            lock,
            effects: VecDeque::new(),
            closed: None,
            moment: 0,
            seconds: 0,
            stray_lines: 0,
            owed: HashSet::new(),
            open: HashMap::new(),
            cancelled: VecDeque::new(),
            asked: HashSet::new(),
            waiting: waiting::Waiting::default(),
            handshake: handshake::State::default(),
            listings: listing::State::default(),
            unsettled: Vec::new(),
        }
    }

    /// The next thing to do.
    pub fn next_effect(&mut self) -> Option<Effect> {
        self.effects.pop_front()
    }

    /// Who the server is.
    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Whether the client is waiting for an answer that will come unasked.
    pub fn owes_answers(&self) -> bool {
        let endless = |id: &Id| self.open.get(id).is_some_and(requests::Open::is_endless);
        self.owed.iter().any(|id| !endless(id))
    }

    /// Ends the session, and answers every open request with `error`.
    pub fn close(&mut self, error: Error) {
        if self.closed.is_some() {
            return;
        }
        if error.is_refusal() {
            self.effects.push_back(Effect::Audit(Decision::refusal(&error)));
        }
        let wanted = |id: &Id| self.open.get(id).is_none_or(|open| !open.cancelled);
        let mut owed: Vec<_> = self.owed.drain().filter(wanted).collect();
        owed.sort();
        self.effects.extend(owed.iter().map(|id| Effect::ToClient(reply::failure(id, &error))));
        self.effects.push_back(Effect::Close(error.clone()));
        self.closed = Some(error);
        self.open.clear();
        self.waiting = waiting::Waiting::default();
        self.unsettled.clear();
    }

    /// Gives the client `reply`, if the request is still unanswered.
    fn answer(&mut self, id: &Id, reply: Bytes) {
        if self.owed.remove(id) {
            self.effects.push_back(Effect::ToClient(reply));
        }
    }

    fn fail(&mut self, id: &Id, error: &Error) {
        self.answer(id, reply::failure(id, error));
    }

    /// The command that shows what is held back.
    fn review_command(&self) -> String {
        format!(
            "`moorline diff {} {}`",
            excerpt(self.identity.key(), 100),
            self.settings.file_options
        )
    }

    /// Logs a decision, and tells the user of any but a plain `allow`.
    fn audit(&mut self, event: &'static str, tool: Option<&str>, verdict: Verdict) {
        let did = match verdict.action {
            Action::Block => Some("blocked"),
            Action::Warn => Some("warning about"),
            Action::Allow => None,
        };
        if let Some(did) = did {
            let subject = match (event, tool) {
                ("list", Some(tool)) => format!("the tool {}", quote(tool)),
                (_, Some(tool)) => format!("a {event} of {}", quote(tool)),
                ("instructions", _) => "the instructions".to_owned(),
                _ => format!("a {event}"),
            };
            let (server, reason) =
                (quote(self.identity.key()), crate::text::escape(&verdict.reason));
            self.effects.push_back(Effect::Notice(format!("{server}: {did} {subject}: {reason}")));
        }
        self.effects.push_back(Effect::Audit(Decision {
            event,
            tool: tool.map(|name| excerpt(name, 256)),
            verdict,
        }));
    }

    /// Logs a message that is not passed on because of `why`.
    fn drop_message(&mut self, sender: &str, why: &str) {
        let why = why.split_once(": ").map_or(why, |(why, _quotation)| why);
        self.audit(
            "message",
            None,
            Verdict::new(Action::Block, "one_reading", format!("from the {sender}: {why}")),
        );
    }
}
