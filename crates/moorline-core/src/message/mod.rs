//! JSON-RPC messages, read in exactly one way.

mod canonical;
mod frame;
mod headers;
mod object;
mod repair;
pub mod reply;
mod scan;
mod tokens;
mod wire;

pub use canonical::Canonical;
pub use frame::{ENDS, Flaw, FlawKind, Kind, MAX_BATCH, Message, single_line, split_batch};
pub use headers::{ParamHeaders, is_token, routing_headers};
pub use moorline_text::fold_case;
pub use object::Object;
pub(crate) use object::{as_text, edit, object_text};
pub use repair::repair;
pub use scan::{Fault, MAX_DEPTH, MAX_KEYS, scan};
pub use tokens::{elements, to_value};
pub(crate) use tokens::{json_string, replace_tokens, string_value};
pub use wire::{Id, Outgoing, Role, ServerEvent};
