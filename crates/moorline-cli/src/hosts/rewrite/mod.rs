//! Rewriting a host's settings: putting the guard into an entry, and taking it out again.

pub mod handover;
pub mod portable;
pub mod undo;
mod unwrap;
pub mod wrap;
