//! HTTP to checked addresses only. Every socket that Moorline dials is opened here.

mod client;
mod connector;
mod context;
mod cookies;
mod decompress;
mod dial;
mod errors;
mod hosts;
mod memory;
mod response;
mod tls;

pub(crate) use client::{Client, Request, header_map};
pub(crate) use context::Context;
pub use context::Resolver;
pub(crate) use response::Response;
