//! What every adapter between an MCP client and a [`Connection`](crate::Connection) shares: the
//! `rmcp` session, the command's own client, and the Python and TypeScript packages.
//!
//! The decisions are made here, once. An adapter only translates them into its SDK's calls and classes.

mod adoption;
mod bridge;
mod endpoint;
mod guard_error;
mod negotiation;
mod runtime;

pub use bridge::{Bridge, Event, Refused, Server};
pub use endpoint::{Endpoint, EndpointOptions, Reply};
pub use guard_error::guard_error;
pub use negotiation::{Era, Negotiation};
pub use runtime::{Pause, pause_for_fork};
