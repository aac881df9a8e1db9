//! Output of the server that had to be dropped, and that may have been the reply to some request.
//!
//! Failing the pending requests at once would break a server that merely prints something odd.
//! Ignoring the output would leave a request waiting for ever. So each request that it may have
//! answered gets a timeout, and a proper reply before then is delivered as usual.

use crate::Error;

/// The seconds for which a proper reply is awaited after output that looks like a spoiled one.
const SPOILED_REPLY_TIMEOUT: u64 = 10;

/// The kinds of output that name no pending request.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stray {
    /// It could not be read, or was a reply with no id.
    Spoiled,
    /// An empty result with no id, which cannot be the reply to a call or a listing.
    EmptyResult,
    /// A reply with an id that no request has had.
    UnknownId,
}

impl Stray {
    /// The seconds that a request may still take. An unknown id is the weakest sign of a lost reply.
    pub(super) fn timeout(self, handshake_timeout: u64) -> u64 {
        match self {
            Self::Spoiled | Self::EmptyResult => SPOILED_REPLY_TIMEOUT.min(handshake_timeout),
            Self::UnknownId => handshake_timeout,
        }
    }
}

/// The latest output of one kind.
pub(super) struct Sighting {
    pub kind: Stray,
    /// How many requests had been sent by then. It cannot have answered a later one.
    pub requests_sent: u64,
    pub error: Error,
}
