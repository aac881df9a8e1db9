//! JSON-RPC messages, read in exactly one way.

mod wire;

pub use wire::{Id, Outgoing, Role, ServerEvent};
