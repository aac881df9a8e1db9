//! Conditions of tool rules: CEL over `args`.
//!
//! The `cel` crate parses, and supplies the values and the library functions. The tree is walked
//! here, because its interpreter has no budget and puts values in its errors.

mod compile;
mod evaluate;
mod functions;
mod parse;
mod values;

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use cel::Value;

use crate::budget::{self, BYTES_PER_STEP, Budget, Spent};
use crate::regexp::Regexp;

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
    fn new(message: impl Into<String>, help: Option<String>, span: Option<Range<usize>>) -> Self {
        Self { message: message.into(), help, span }
    }
}

/// The arguments of one call, as conditions see them.
pub struct Arguments {
    value: Value,
    size: usize,
}

impl Arguments {
    /// Converts the arguments, once for all the conditions of a call.
    pub fn new(arguments: &serde_json::Value) -> Self {
        Self { value: values::from_json(arguments), size: budget::size(arguments, BYTES_PER_STEP) }
    }
}

impl fmt::Debug for Arguments {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arguments").finish_non_exhaustive()
    }
}

/// A compiled condition.
#[derive(Debug)]
pub struct Condition {
    root: Node,
    fields: BTreeSet<String>,
}

impl Condition {
    /// Compiles `source`, and checks every name and literal regular expression in it.
    pub fn compile(source: &str) -> Result<Self, ConditionError> {
        compile::compile(source)
    }

    /// Whether the condition holds. The error never has a value from the arguments.
    pub fn evaluate(&self, arguments: &Arguments) -> Result<bool, String> {
        let budget = Budget::for_input(arguments.size);
        evaluate::Evaluator::new(&arguments.value, &budget).truth(&self.root).map_err(|failure| {
            match failure {
                Failure::Spent => {
                    "the condition is too costly for these arguments: it ran out of its budget"
                        .to_owned()
                }
                Failure::Error(message) => message,
            }
        })
    }

    /// Every field name that the condition selects, indexes with or looks for with `in`.
    pub fn fields(&self) -> &BTreeSet<String> {
        &self.fields
    }
}

/// An expression whose names are resolved.
#[derive(Debug)]
enum Node {
    Constant(Value),
    /// `args` is 0, and the variables of the enclosing loops follow.
    Variable(usize),
    List(Vec<Node>),
    Map(Vec<[Node; 2]>),
    Index(Box<[Node; 2]>),
    Has(Box<[Node; 2]>),
    /// `||` if the value that decides it is true, and `&&` if false.
    Logic(bool, Box<[Node; 2]>),
    Choice(Box<[Node; 3]>),
    Loop(Box<Node>, Box<Loop>),
    Matches(Box<Node>, Regexp),
    Call(functions::Function, Vec<Node>),
}

#[derive(Debug)]
enum Loop {
    /// `exists` if the value that decides it is true, and `all` if false.
    Logic(bool, Node),
    ExistsOne(Node),
    /// `map` and `filter`.
    Collect {
        keep: Option<Node>,
        item: Node,
    },
    Reduce {
        start: Node,
        step: Node,
    },
}

#[derive(Debug)]
enum Failure {
    /// Unlike an error, this is never outweighed by the other side of `||` or `&&`.
    Spent,
    Error(String),
}

impl From<Spent> for Failure {
    fn from(Spent: Spent) -> Self {
        Self::Spent
    }
}

type Outcome<T = Value> = Result<T, Failure>;
