//! A compiled schema, and the check of one value against it.

use std::collections::{BTreeSet, HashSet};

use jsonschema::{Draft, PatternOptions, ValidationError, Validator};
use moorline_text::excerpt;
use serde_json::Value;

use super::findings::Reader;
use super::metered::{Goal, Meter, Metered};
use super::normalise::{self, Normalised};
use super::prices::Prices;
use super::repairs::{self, Repair, Repairs};
use super::violation::Violation;
use super::{keywords, wording};
use crate::budget::{self, Budget, Spent};
use crate::json::{Document, Json};

/// Each round of repairs opens one more layer of JSON inside a string.
const MAX_ROUNDS: usize = 6;

/// The validator's own limit for `patternProperties`, which cannot be replaced like `pattern`.
const MAX_NAME_BACKTRACKS: usize = 2_000;

#[derive(Debug)]
pub(super) struct Compiled {
    validator: Validator<Metered>,
    /// The normalised schema, which the validator's errors point into.
    source: Value,
    /// Every property name that the schema spells.
    names: BTreeSet<String>,
    prices: Prices,
    /// About how many bytes all this takes.
    pub memory: usize,
}

impl Compiled {
    pub fn new(json: &str) -> Result<Self, String> {
        let Normalised { source, names, prices, patterns, memory } = normalise::normalise(json)?;
        let engine = PatternOptions::fancy_regex()
            .backtrack_limit(MAX_NAME_BACKTRACKS)
            .dfa_size_limit(64 << 10);
        let options = jsonschema::options_for::<Metered>()
            .offline()
            .with_draft(Draft::Draft202012)
            .with_pattern_options(engine);
        let validator = keywords::install(options, patterns)
            .build(&source)
            .map_err(|error| excerpt(&error.to_string(), 300))?;
        Ok(Self { validator, source, names, prices, memory })
    }

    pub fn check(&self, json: &str, lenient: bool) -> Result<(), Violation> {
        let document = Document::parse(json).map_err(Violation::unreadable)?;
        let budget = Budget::for_schema(document.count(), document.bytes());
        if self.is_valid(document.root(), &budget)? {
            return Ok(());
        }
        self.check_repaired(document, lenient, &budget)
    }

    /// Repairs an invalid `document` until it is valid, or says what is wrong with it.
    #[cold]
    fn check_repaired(
        &self,
        mut document: Document<'_>,
        lenient: bool,
        budget: &Budget,
    ) -> Result<(), Violation> {
        let mut rounds = if lenient { MAX_ROUNDS } else { 0 };
        let mut removed = HashSet::new();
        loop {
            let text = self.repair(&document, rounds > 0, &mut removed, budget)?;
            drop(document);
            document = Document::parse(text).map_err(Violation::unreadable)?;
            if self.is_valid(document.root(), budget)? {
                return Ok(());
            }
            rounds -= 1;
        }
    }

    /// Only this test passes a value, so a wrong repair can refuse but never admit.
    fn is_valid(&self, value: Json<'_>, budget: &Budget) -> Result<bool, Violation> {
        let meter = Meter::new(&self.prices, budget, Goal::Verdict);
        meter.run(value, |it| self.validator.is_valid(it)).map_err(|Spent| Violation::too_costly())
    }

    /// The text of an invalid `document` after one round of repairs, or else what is wrong with it.
    /// `removed` gathers the paths of the nulls that were left out.
    fn repair(
        &self,
        document: &Document<'_>,
        lenient: bool,
        removed: &mut HashSet<String>,
        budget: &Budget,
    ) -> Result<String, Violation> {
        let value = document.root();
        let errors = self.errors(document, budget).map_err(|Spent| Violation::unexplained())?;
        let findings = budget::interruptible(|| Reader::new(value, lenient, budget).read(&errors))
            .map_err(|Spent| Violation::unexplained())?;
        let repairs: Repairs = findings.iter().filter_map(|finding| finding.repair).collect();
        if repairs.is_empty() {
            let subject =
                wording::Subject { schema: &self.source, names: &self.names, value, removed };
            return Err(wording::violation(&subject, &findings));
        }
        for finding in &findings {
            if let Some((_, Repair::Remove)) = finding.repair {
                removed.insert(finding.path().to_owned());
            }
        }
        budget
            .spend(document.count() + document.bytes() / 8)
            .map_err(|Spent| Violation::unexplained())?;
        // No repair makes the text longer.
        let mut text = String::with_capacity(document.bytes());
        repairs::write(value, &repairs, &mut text);
        Ok(text)
    }

    /// All the errors, or the first where there are too many.
    fn errors(
        &self,
        document: &Document<'_>,
        budget: &Budget,
    ) -> Result<Vec<ValidationError<'static>>, Spent> {
        let all = Meter::new(&self.prices, budget, Goal::Errors).run(document.root(), |node| {
            self.validator.iter_errors(node).map(ValidationError::to_owned).collect()
        });
        all.or_else(|Spent| {
            let budget = Budget::for_schema(document.count(), document.bytes());
            Meter::new(&self.prices, &budget, Goal::Errors).run(document.root(), |node| {
                Vec::from_iter(self.validator.validate(node).err().map(ValidationError::to_owned))
            })
        })
    }
}
