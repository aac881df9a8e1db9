//! The guard, between a client and a server that are plain values.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing)]

mod announce;
mod asking;
mod call_records;
mod calls;
mod endings;
mod headers;
mod identity;
mod items;
mod jobs;
mod limits;
mod listings;
mod lock_format;
mod log;
mod managed;
mod message_secrets;
mod monitor;
mod one_reading;
mod pins;
mod rate_limits;
mod reload;
mod repairs;
mod rig;
mod server_requests;
mod session;
mod sessions_lost;
mod strays;
mod surroundings;
mod suspicion;
mod tasks;
mod tool_conditions;
