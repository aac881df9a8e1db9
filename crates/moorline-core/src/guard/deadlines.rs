//! The few requests that the guard stops waiting for. A call as such has no time limit.

use super::Guard;
use super::requests::{Open, Purpose};
use crate::Error;
use crate::message::{Kind, Message};

/// The seconds for which a proper reply is awaited after one that was buried in noise.
const BURIED_GRACE: u64 = 2;

impl Guard {
    /// Tells the guard how long the session has lasted. Call it about once a second.
    pub fn on_time(&mut self, seconds: u64) {
        self.seconds = seconds;
        self.expire_buried();
        self.expire();
    }

    /// A line of noise may end in a reply, if the server left its own output without a line feed. It may
    /// also be a log of a reply that is about to come, so the request gets a moment before it fails.
    pub(super) fn note_buried_reply(&mut self, line: &[u8]) {
        let rest = memchr::memmem::find(line, b"{\"").and_then(|at| line.get(at..));
        if let Some(Ok(Message { kind: Kind::Result(id, _) | Kind::Error(Some(id), _), .. })) =
            rest.map(Message::read)
            && let Some(open) = self.open.get_mut(&id)
        {
            open.buried.get_or_insert(self.seconds);
        }
    }

    /// Gives up on the requests whose reply has come only as part of a line of noise.
    fn expire_buried(&mut self) {
        let is_lost = |open: &Open| open.buried.is_some_and(|at| self.seconds > at + BURIED_GRACE);
        let lost: Vec<_> =
            self.open.iter().filter(|(_, open)| is_lost(open)).map(|(id, _)| id.clone()).collect();
        let why = "the server wrote its reply on one line with other output, which is on stderr. It must keep its \
                   stdout for MCP messages.";
        lost.iter().for_each(|id| self.abandon(id, &Error::Connection(why.to_owned())));
    }

    /// Gives up on handshakes and on the guard's own requests that have taken too long.
    fn expire(&mut self) {
        let timed = |open: &Open| {
            open.own || matches!(open.purpose, Purpose::Initialize(_) | Purpose::Discover)
        };
        let late = |open: &Open| {
            timed(open) && self.seconds.saturating_sub(open.since) > self.settings.patience
        };
        let late: Vec<_> =
            self.open.iter().filter(|(_, open)| late(open)).map(|(id, _)| id.clone()).collect();
        for id in late {
            let purpose = self.open.get(&id).map(|open| &open.purpose);
            let what = if matches!(purpose, Some(Purpose::Page(_))) {
                "list its tools"
            } else {
                "finish the handshake"
            };
            let clue = match self.stray_lines {
                0 => "Check that it is an MCP server and that it is not waiting for input."
                    .to_owned(),
                lines => {
                    format!("It wrote {lines} lines that are not MCP messages; they are on stderr.")
                }
            };
            let error = Error::Connection(format!(
                "the server did not {what} in {} s. {clue}",
                self.settings.patience
            ));
            // A server of the handshake era may ignore a probe and still answer `initialize`.
            if matches!(purpose, Some(Purpose::Discover))
                && !self.handshake.greeted
                && !self.handshake.initializing
            {
                self.close(error);
            } else {
                self.abandon(&id, &error);
            }
        }
    }
}
