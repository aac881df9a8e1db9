//! How compiling or evaluating a condition fails.

use std::fmt;
use std::ops::Range;

use cel::Value;
use moorline_text::quote;

use crate::budget::Spent;

/// Why a condition does not load.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConditionError {
    /// What is wrong.
    pub message: String,
    /// A likely fix.
    pub help: Option<String>,
    /// The bytes of the source that are at fault, if known.
    pub span: Option<Range<usize>>,
}

impl ConditionError {
    pub(super) fn new(
        message: impl Into<String>,
        help: Option<String>,
        span: Option<Range<usize>>,
    ) -> Self {
        Self { message: message.into(), help, span }
    }
}

/// Why a condition has no answer for some arguments. Neither text has anything from them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum EvaluationError {
    /// An argument's name differs only in case from one that the condition reads. A server that
    /// ignores case, as Go's decoder does, would use an argument that the condition never saw.
    LookAlike(String),
    /// A field is missing, a value has the wrong type, or the budget ran out.
    Failed(String),
}

impl fmt::Display for EvaluationError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::LookAlike(message) | Self::Failed(message)) = self;
        f.write_str(message)
    }
}

impl std::error::Error for EvaluationError {}

/// How a part of an evaluation fails. Only `Error` can be outweighed by the other side of `||` or `&&`.
#[derive(Debug)]
pub(super) enum Failure {
    Spent,
    LookAlike(String),
    Error(String),
}

pub(super) type Outcome<T = Value> = Result<T, Failure>;

impl Failure {
    /// `field` is the name that was imitated, if the condition spells it.
    #[cold]
    pub fn look_alike(field: Option<&String>) -> Self {
        let field = field.map_or("a name that".to_owned(), |it| format!("{}, which", quote(it)));
        Self::LookAlike(format!("an argument differs only in case from {field} a condition reads"))
    }
}

impl From<Spent> for Failure {
    fn from(Spent: Spent) -> Self {
        Self::Spent
    }
}

impl From<Failure> for EvaluationError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Spent => Self::Failed(
                "the condition is too costly for these arguments: it ran out of its budget"
                    .to_owned(),
            ),
            Failure::LookAlike(message) => Self::LookAlike(message),
            Failure::Error(message) => Self::Failed(message),
        }
    }
}
