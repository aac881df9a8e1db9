//! The trained model of Moorline's poisoning screen. It finds sentences that give a language model a
//! harmful order.
//!
//! [`scan`] splits a text into [`sentences`], turns each into tokens with [`tokenize`], and has a
//! [`Scorer`] score them. The weights are in `model/`, and `training/` makes them. The crate is apart from
//! the core so that it is optimised in debug builds too. It is not a stable interface.

mod context;
mod network;
mod scan;
mod sentences;
pub mod spelling;
mod tokens;
mod vocabulary;

pub use context::{Context, Siblings};
pub use scan::{Budget, Scorer, Scores, Verdict, scan};
pub use sentences::sentences;
pub use tokens::{Token, normalize, tokenize, words};
