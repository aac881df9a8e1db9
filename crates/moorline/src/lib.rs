//! A guard for clients of the Model Context Protocol.

mod net;
mod store;
mod transport;

pub use moorline_core::{Error, Result};
