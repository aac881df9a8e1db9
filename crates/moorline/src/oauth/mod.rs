//! OAuth for remote servers: rmcp's implementation of the protocol, over the session's pinned client.

mod authority;
mod authorizer;
mod browser;
mod callback;
mod grant;
mod location;
mod login;
mod tokens;
mod wire;

pub(crate) use authorizer::{Authorizer, Renewal};
pub(crate) use grant::forget;
