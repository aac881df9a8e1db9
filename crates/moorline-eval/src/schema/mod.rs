//! JSON Schema checks of arguments and structured results.

mod findings;
mod graph;
mod keywords;
mod metered;
mod normalise;
mod references;
mod wording;

use std::borrow::Cow;
use std::collections::BTreeSet;

use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use serde_json::Value;

use crate::budget::{self, Budget, Spent};
use crate::json::Document;
use findings::Reader;
use metered::{Metered, Prices};
use moorline_text::excerpt;

/// Each round of repairs opens one more layer of JSON inside a string.
const MAX_ROUNDS: usize = 6;

/// How a value fails its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// For the model: enough to correct the call.
    pub detail: String,
    /// For the audit log: nothing from the value, not even a name that the schema does not declare.
    pub summary: String,
}

impl From<Spent> for Violation {
    fn from(Spent: Spent) -> Self {
        let text =
            "the value is too costly to check against the schema: the check ran out of its budget";
        Self { detail: text.to_owned(), summary: text.to_owned() }
    }
}

/// A compiled schema.
#[derive(Debug)]
pub struct Schema {
    validator: Validator<Metered>,
    /// The normalised schema, which the validator's errors point into.
    source: Value,
    /// Every property name that the schema spells.
    names: BTreeSet<String>,
    prices: Prices,
}

impl Schema {
    /// Compiles `schema`. Nothing is fetched. The error says why it cannot be used.
    pub fn compile(json: &str) -> Result<Self, String> {
        let schema = &Document::parse(json)?.root().to_value();
        let normalise::Normalised { source, names, prices, patterns } =
            normalise::normalise(schema)?;
        let options = jsonschema::options_for::<Metered>()
            .offline()
            .with_draft(Draft::Draft202012)
            .with_pattern_options(
                PatternOptions::fancy_regex().backtrack_limit(metered::NAME_BACKTRACKS),
            );
        let validator = keywords::install(options, patterns).build(&source);
        Ok(Self {
            validator: validator.map_err(|error| excerpt(&error.to_string(), 300))?,
            source,
            names,
            prices,
        })
    }

    /// Checks `value`. With `lenient`, null for an optional property passes, and so does a string
    /// that parses to a valid value.
    pub fn check(&self, json: &str, lenient: bool) -> Result<(), Violation> {
        let unreadable = |why: String| Violation { detail: why.clone(), summary: why };
        let value = &Document::parse(json).map_err(unreadable)?.root().to_value();
        // A pattern with lookarounds takes several steps for each byte.
        let size = budget::size(value, 4);
        let budget = Budget::for_input(size);
        let mut current = Cow::Borrowed(value);
        let mut rounds = if lenient { MAX_ROUNDS } else { 0 };
        // Only this test passes a value, so a wrong repair can refuse but never admit.
        while !self.prices.run(&current, &budget, |node| self.validator.is_valid(node))? {
            let errors = self.errors(&current, &budget, size)?;
            let findings = Reader::new(&current, rounds > 0).read(&errors);
            let repairs = findings::repairs(&findings);
            if repairs.is_empty() {
                return Err(wording::violation(self, &findings, &current, value));
            }
            budget.spend(size / 4)?;
            findings::apply(current.to_mut(), repairs);
            rounds -= 1;
        }
        Ok(())
    }

    /// All the errors, or the first where there are too many.
    fn errors(
        &self,
        value: &Value,
        budget: &Budget,
        size: usize,
    ) -> Result<Vec<ValidationError<'static>>, Spent> {
        let all = self.prices.run(value, budget, |node| {
            self.validator.iter_errors(node).map(ValidationError::to_owned).collect()
        });
        all.or_else(|Spent| {
            self.prices.run(value, &Budget::for_input(size), |node| {
                self.validator
                    .validate(node)
                    .err()
                    .map(ValidationError::to_owned)
                    .into_iter()
                    .collect()
            })
        })
    }
}
