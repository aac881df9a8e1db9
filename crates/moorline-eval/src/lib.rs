//! Evaluates conditions and JSON Schemas over JSON from a peer, in bounded time and memory.
//!
//! JSON is passed as text. This crate knows nothing of MCP and does no I/O. It serves
//! `moorline-core`, and its items may change in any release.

mod budget;
mod condition;
mod json;
mod regexp;
mod schema;
mod sql;

pub use condition::{
    Arguments, Condition, ConditionError, Content, EvaluationError, Facts, Paths, PlainTextTest,
    ToolFacts,
};
pub use schema::{Schema, Violation};
