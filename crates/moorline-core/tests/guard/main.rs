//! The guard, between a client and a server that are plain values.
#![allow(clippy::unwrap_used, clippy::panic, clippy::indexing_slicing)]

mod calls;
mod endings;
mod headers;
mod identity;
mod limits;
mod listings;
mod one_reading;
mod pins;
mod rig;
mod session;
mod sessions_lost;
mod surroundings;
