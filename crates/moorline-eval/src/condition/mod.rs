//! Conditions of tool rules: CEL over `args`.
//!
//! The `cel` crate parses, and supplies the values and the library functions. The tree is walked
//! here, because its interpreter has no budget and puts values in its errors.

mod arguments;
mod compile;
mod error;
mod evaluate;
mod fields;
mod functions;
mod names;
mod node;
mod parse;
mod reader;
mod spellings;
mod values;

use std::collections::BTreeSet;

use crate::schema::Declared;
pub use arguments::Arguments;
use error::Failure;
pub use error::{ConditionError, EvaluationError};
use evaluate::Evaluator;
use fields::Fields;
use node::Node;

/// A compiled condition.
#[derive(Debug)]
pub struct Condition {
    root: Node,
    fields: Fields,
}

impl Condition {
    /// Compiles `source`, and checks every name and literal regular expression in it.
    pub fn compile(source: &str) -> Result<Self, ConditionError> {
        let root = compile::compile(source)?;
        Ok(Self { fields: Fields::of(&root), root })
    }

    /// Whether the condition holds. This includes [`Self::check_names`].
    pub fn evaluate(&self, arguments: &Arguments) -> Result<bool, EvaluationError> {
        self.check_names(arguments)?;
        let (all, budget) = arguments.open().map_err(EvaluationError::Failed)?;
        let args = all.value(all.json(), &budget).map_err(Failure::from)?;
        Ok(Evaluator::new(&args, &self.fields, &budget).truth(&self.root)?)
    }

    /// Looks for a look-alike of each name that the condition spells, without evaluating it.
    pub fn check_names(&self, arguments: &Arguments) -> Result<(), EvaluationError> {
        let (all, budget) = arguments.open().map_err(EvaluationError::Failed)?;
        Ok(self.fields.check(all.json(), &budget)?)
    }

    /// The fields, such as `options.force`, that the condition reads and that the schema in the JSON
    /// text lacks. A schema that lists no properties at some level lacks none there.
    pub fn fields_missing_from(&self, schema: &str) -> BTreeSet<String> {
        match Declared::new(schema) {
            Some(declared) => self.fields.missing_from(declared.root()),
            None => BTreeSet::new(),
        }
    }
}
