//! Reads the validator's errors: which alternative the sender meant, and what leniency would repair.

use std::collections::HashMap;

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::{JsonType, JsonTypeSet, ValidationError};

use super::metered::type_of;
use super::repairs::Repair;
use crate::budget::{Budget, or_interrupt};
use crate::json::{Document, Json, Slot};

type Error = ValidationError<'static>;

/// One thing that is wrong at one place.
#[derive(Clone)]
pub(super) struct Finding<'e> {
    pub error: &'e Error,
    /// What the other alternatives of a union expect at the same place.
    pub alternatives: Vec<&'e Error>,
    /// The value that leniency would change, and how.
    pub repair: Option<(Slot, Repair)>,
}

impl<'e> Finding<'e> {
    /// The place, as a JSON pointer.
    pub fn path(&self) -> &'e str {
        self.error.instance_path().as_str()
    }

    /// Whether the value is another thing altogether, rather than the right thing with a flaw.
    pub fn is_mismatch(&self) -> bool {
        self.is_wrong_choice() || matches!(self.error.kind(), Kind::Type { .. })
    }

    pub fn is_wrong_choice(&self) -> bool {
        matches!(self.error.kind(), Kind::Enum { .. } | Kind::Constant { .. })
    }
}

/// It interrupts when the budget runs out.
pub(super) struct Reader<'a> {
    value: Json<'a>,
    lenient: bool,
    budget: &'a Budget,
    /// Each string is parsed once, however many alternatives refuse it.
    parsed: HashMap<Slot, Option<Document<'a>>>,
}

impl<'a> Reader<'a> {
    pub fn new(value: Json<'a>, lenient: bool, budget: &'a Budget) -> Self {
        Self { value, lenient, budget, parsed: HashMap::new() }
    }

    pub fn read<'e>(&mut self, errors: &'e [Error]) -> Vec<Finding<'e>> {
        let mut findings = Vec::new();
        for error in errors {
            match error.kind() {
                Kind::AnyOf { context } | Kind::OneOfNotValid { context }
                    if context.iter().any(|it| !it.is_empty()) =>
                {
                    let mut branches = Vec::new();
                    for errors in context.iter().filter(|it| !it.is_empty()) {
                        branches.push(self.read(errors));
                    }
                    findings.extend(choose(branches, error.instance_path().as_str()));
                }
                _ => findings.push(Finding {
                    error,
                    alternatives: Vec::new(),
                    repair: self.repair(error),
                }),
            }
        }
        findings
    }

    fn repair(&mut self, error: &Error) -> Option<(Slot, Repair)> {
        if !self.lenient || matches!(error.kind(), Kind::FalseSchema) {
            return None;
        }
        let path = error.instance_path().as_str();
        let value = find(self.value, path)?;
        match type_of(value) {
            JsonType::Null => {
                let parent = find(self.value, path.rsplit_once('/')?.0)?;
                (type_of(parent) == JsonType::Object).then_some((value.slot(), Repair::Remove))
            }
            JsonType::String if self.holds_what_is_expected(value, error.kind()) => {
                Some((value.slot(), Repair::Unquote))
            }
            _ => None,
        }
    }

    /// Whether `string` is the JSON text of a value that would not have this error.
    fn holds_what_is_expected(&mut self, string: Json<'a>, error: &Kind) -> bool {
        if !matches!(error, Kind::Type { .. } | Kind::Enum { .. } | Kind::Constant { .. }) {
            return false;
        }
        let parse = || Document::parse(string.string()).ok();
        let Some(document) = self.parsed.entry(string.slot()).or_insert_with(parse) else {
            return false;
        };
        let parsed = document.root();
        let equals = |expected| or_interrupt(parsed.equals_value(expected, self.budget));
        match error {
            _ if type_of(parsed) == JsonType::String => false,
            Kind::Type { kind } => {
                or_interrupt(self.budget.scan(parsed.source()));
                has_type(parsed, types(kind))
            }
            Kind::Enum { options } => options.as_array().into_iter().flatten().any(equals),
            Kind::Constant { expected_value } => equals(expected_value),
            _ => false,
        }
    }
}

pub(super) fn types(kind: &TypeKind) -> JsonTypeSet {
    match kind {
        TypeKind::Single(it) => JsonTypeSet::empty().insert(*it),
        TypeKind::Multiple(set) => *set,
    }
}

fn has_type(value: Json<'_>, types: JsonTypeSet) -> bool {
    types.contains(type_of(value)) || types.contains(JsonType::Integer) && is_integer(value)
}

pub(super) fn is_integer(value: Json<'_>) -> bool {
    type_of(value) == JsonType::Number
        && value.number().as_f64().is_some_and(|it| it.fract() == 0.0)
}

/// The findings of the alternative that the sender most likely meant, for the value at `path`.
fn choose<'e>(mut branches: Vec<Vec<Finding<'e>>>, path: &str) -> Vec<Finding<'e>> {
    let beyond_repair =
        |branch: &[Finding<'e>]| branch.iter().filter(|it| it.repair.is_none()).count();
    let mismatch_at = |branch: &[Finding<'e>], path: &str| {
        let found =
            branch.iter().filter(|it| it.repair.is_none() && it.is_mismatch() && it.path() == path);
        found.max_by_key(|it| it.is_wrong_choice()).cloned()
    };
    // Where every alternative wants another thing in one place, say what they all want.
    let merge = |branches: &[Vec<Finding<'e>>], path: &str| {
        let mut all = branches.iter().map(|branch| mismatch_at(branch, path));
        let mut first = all.next()??;
        for other in all {
            let other = other?;
            first.alternatives.extend([other.error].into_iter().chain(other.alternatives));
        }
        Some(vec![first])
    };
    if let Some(merged) = merge(&branches, path) {
        return merged;
    }
    branches.retain(|branch| mismatch_at(branch, path).is_none());
    // A wrong constant is most likely the tag of a tagged union.
    let wrong_tag = |branch: &[Finding<'e>]| {
        branch.iter().find(|it| it.repair.is_none() && it.is_wrong_choice()).map(Finding::path)
    };
    if let [first, _, ..] = branches.as_slice()
        && let Some(merged) = wrong_tag(first).and_then(|tag| merge(&branches, tag))
    {
        return merged;
    }
    let has_wrong_constant = |branch: &[Finding<'e>]| {
        branch
            .iter()
            .any(|it| it.repair.is_none() && matches!(it.error.kind(), Kind::Constant { .. }))
    };
    let best = branches
        .into_iter()
        .min_by_key(|branch| (has_wrong_constant(branch), beyond_repair(branch), branch.len()));
    best.unwrap_or_default()
}

/// The value at a JSON pointer.
pub(super) fn find<'a>(root: Json<'a>, pointer: &str) -> Option<Json<'a>> {
    pointer.split('/').skip(1).try_fold(root, |value, segment| value.child(&unescape(segment)))
}

/// The name that a segment of a JSON pointer stands for.
pub(super) fn unescape(segment: &str) -> String {
    segment.replace("~1", "/").replace("~0", "~")
}
