//! The mechanics of JSON-RPC and MCP for one session. Nothing here knows the policy.

mod client_requests;
mod handshake;
mod item_cache;
mod listing;
mod nonces;
mod outgoing;
mod parked;
mod questions;
mod renewal;
mod request;
mod rounds;
mod running_calls;
mod server_requests;
mod strays;
mod table;
mod tasks;
mod tool_cache;
mod upstream_requests;
mod usage;

pub(crate) use client_requests::{Cancellation, ClientRequests};
pub(crate) use handshake::{Handshake, Phase};
pub(crate) use item_cache::{ItemCache, ListingEnd};
pub(crate) use listing::{Listing, Page, PageReply};
pub(crate) use nonces::Nonces;
pub(crate) use outgoing::Framing;
pub(crate) use parked::Parked;
pub(crate) use questions::{Answer, Questions};
pub(crate) use renewal::Renewal;
pub(crate) use request::{
    CAPABILITIES, Call, Envelope, ItemKind, ItemUse, Method, Request, Setting, Ticket, Use,
    cursor_in,
};
pub(crate) use rounds::{Grant, Resumable, Round, Rounds, Stage};
pub(crate) use running_calls::{CallKey, RunningCall, RunningCalls};
pub(crate) use server_requests::ServerRequests;
pub(crate) use strays::Stray;
pub(crate) use tasks::Tasks;
pub(crate) use tool_cache::{Freshness, ToolCache};
pub(crate) use upstream_requests::{Expired, Purpose, Upstream, UpstreamRequests};
pub(crate) use usage::{Quota, Usage};

/// The key in `_meta` under which a result of the stateless era names its server.
pub(crate) const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";

/// Numbers the events of a session, to tell which of two came first.
#[derive(Default)]
pub(crate) struct Sequence(u64);

impl Sequence {
    /// A number that is higher than all before it.
    pub fn next(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}
