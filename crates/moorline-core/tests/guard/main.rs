//! The guard, between a client and a server that are plain values.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing)]

mod calls;
mod endings;
mod headers;
mod identity;
mod jobs;
mod limits;
mod listings;
mod lock_format;
mod log;
mod one_reading;
mod pins;
mod repairs;
mod rig;
mod session;
mod sessions_lost;
mod strays;
mod surroundings;
mod suspicion;
mod tasks;
