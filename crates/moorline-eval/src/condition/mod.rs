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
use moorline_text::{fold_case, quote};

use crate::budget::{self, BYTES_PER_STEP, Budget, Spent};
use crate::json::Document;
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

/// The arguments of one call, as conditions see them.
pub struct Arguments(Result<serde_json::Value, String>);

impl Arguments {
    /// Reads JSON text, once for all the conditions of a call.
    pub fn new(json: &str) -> Self {
        Self(Document::parse(json).map(|document| document.root().to_value()))
    }

    fn value(&self) -> Result<&serde_json::Value, EvaluationError> {
        let unreadable = |why| format!("the arguments cannot be read: {why}");
        self.0.as_ref().map_err(|why| EvaluationError::Failed(unreadable(why)))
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

    /// Whether the condition holds. This includes [`Self::check_names`].
    pub fn evaluate(&self, arguments: &Arguments) -> Result<bool, EvaluationError> {
        self.check_names(arguments)?;
        let value = arguments.value()?;
        let budget = Budget::for_input(budget::size(value, BYTES_PER_STEP));
        let value = values::from_json(value);
        evaluate::Evaluator::new(&value, &budget).truth(&self.root).map_err(|failure| {
            EvaluationError::Failed(match failure {
                Failure::Spent => {
                    "the condition is too costly for these arguments: it ran out of its budget"
                        .to_owned()
                }
                Failure::Error(message) => message,
            })
        })
    }

    /// Looks for a look-alike of each name that the condition spells, without evaluating it.
    pub fn check_names(&self, arguments: &Arguments) -> Result<(), EvaluationError> {
        match self.imitated_field(arguments.value()?) {
            Some(field) => Err(EvaluationError::LookAlike(format!(
                "an argument differs only in case from {}, which a condition reads",
                quote(field)
            ))),
            None => Ok(()),
        }
    }

    fn imitated_field(&self, value: &serde_json::Value) -> Option<&String> {
        use serde_json::Value as Json;
        match value {
            Json::Array(items) => items.iter().find_map(|item| self.imitated_field(item)),
            Json::Object(members) => members.iter().find_map(|(key, value)| {
                if self.fields.contains(key) {
                    return self.imitated_field(value);
                }
                let key = fold_case(key);
                self.fields.iter().find(|field| fold_case(field) == key)
            }),
            _ => None,
        }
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
