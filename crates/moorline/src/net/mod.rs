//! HTTP to checked addresses only. Every socket that Moorline dials is opened here.

mod client;
mod connector;
mod context;
mod dial;
mod hosts;
mod memory;
mod tls;

pub(crate) use client::{Client, Request, Response, header_map};
pub(crate) use context::Context;
pub use context::Resolver;

/// The innermost cause of `error`, which is the one that says something.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    moorline_core::text::excerpt(&cause.to_string(), 300)
}
