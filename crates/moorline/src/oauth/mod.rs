//! OAuth for remote servers: rmcp's implementation of the protocol, over the session's pinned client.

mod account;
mod authority;
mod authorizer;
mod browser;
mod callback;
mod grant;
mod login;
mod tokens;
mod wire;

pub use account::{log_in, log_out};
pub(crate) use authorizer::{Authorizer, Renewal};
