//! JSON-RPC messages, read in exactly one way.

mod canonical;
mod frame;
mod headers;
mod json;
pub mod reply;
mod wire;

pub use canonical::Canonical;
pub use frame::{ENDS, Flaw, Kind, MAX_BATCH, Message, single_line, split_batch};
pub use headers::{ParamHeaders, is_token, routing_headers};
pub use json::{MAX_DEPTH, Object, items, scan, to_value};
pub use moorline_text::fold_case;
pub use wire::{Id, Outgoing, Role, ServerEvent};
