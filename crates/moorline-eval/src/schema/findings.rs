//! Reads the validator's errors: which alternative the sender meant, and what leniency would repair.

use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use jsonschema::error::{TypeKind, ValidationErrorKind as Kind};
use jsonschema::json::cmp::equal;
use jsonschema::{JsonType, JsonTypeSet, ValidationError};
use serde_json::Value;

type Error = ValidationError<'static>;

/// One thing that is wrong at one place.
#[derive(Clone)]
pub(super) struct Finding<'e> {
    pub error: &'e Error,
    /// What the other alternatives of a union expect at the same place.
    pub alternatives: Vec<&'e Error>,
    repair: Option<Repair>,
}

#[derive(Clone)]
pub(super) enum Repair {
    /// Leave out a property that is null.
    Remove,
    /// Put what a string parses to in its place.
    Replace(Rc<Value>),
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

pub(super) struct Reader<'a> {
    value: &'a Value,
    lenient: bool,
    /// Each string is parsed once, however many alternatives refuse it.
    parsed: HashMap<&'a str, Option<Rc<Value>>>,
}

impl<'a> Reader<'a> {
    pub fn new(value: &'a Value, lenient: bool) -> Self {
        Self { value, lenient, parsed: HashMap::new() }
    }

    pub fn read<'e: 'a>(&mut self, errors: &'e [Error]) -> Vec<Finding<'e>> {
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

    fn repair(&mut self, error: &'a Error) -> Option<Repair> {
        let path = Some(error.instance_path().as_str()).filter(|_| self.lenient)?;
        match (self.value.pointer(path)?, error.kind()) {
            (_, Kind::FalseSchema) => None,
            (Value::Null, _) => {
                self.value.pointer(path.rsplit_once('/')?.0)?.is_object().then_some(Repair::Remove)
            }
            (Value::String(text), kind) => {
                let parse = || {
                    serde_json::from_str(text)
                        .ok()
                        .filter(|it: &Value| !it.is_string())
                        .map(Rc::new)
                };
                let parsed = self.parsed.entry(path).or_insert_with(parse).clone()?;
                let fits = match kind {
                    Kind::Type { kind } => has_type(&parsed, types(kind)),
                    Kind::Enum { options } => {
                        options.as_array()?.iter().any(|option| equal(option, &parsed))
                    }
                    Kind::Constant { expected_value } => equal(expected_value, &parsed),
                    _ => false,
                };
                fits.then_some(Repair::Replace(parsed))
            }
            _ => None,
        }
    }
}

pub(super) fn types(kind: &TypeKind) -> JsonTypeSet {
    match kind {
        TypeKind::Single(it) => JsonTypeSet::empty().insert(*it),
        TypeKind::Multiple(set) => *set,
    }
}

fn has_type(value: &Value, types: JsonTypeSet) -> bool {
    types.contains(value.into())
        || types.contains(JsonType::Integer) && value.as_f64().is_some_and(|it| it.fract() == 0.0)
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

/// The repairs of `findings`, by path.
pub(super) fn repairs(findings: &[Finding<'_>]) -> BTreeMap<String, Repair> {
    findings.iter().filter_map(|it| Some((it.path().to_owned(), it.repair.clone()?))).collect()
}

pub(super) fn apply(value: &mut Value, repairs: BTreeMap<String, Repair>) {
    for (path, repair) in repairs {
        match (repair, path.rsplit_once('/')) {
            (Repair::Replace(parsed), _) => {
                value.pointer_mut(&path).into_iter().for_each(|it| it.clone_from(&parsed))
            }
            (Repair::Remove, Some((parent, name))) => {
                value
                    .pointer_mut(parent)
                    .and_then(Value::as_object_mut)
                    .and_then(|it| it.remove(&unescape(name)));
            }
            (Repair::Remove, None) => {}
        }
    }
}

/// The name that a segment of a JSON pointer stands for.
pub(super) fn unescape(segment: &str) -> String {
    segment.replace("~1", "/").replace("~0", "~")
}
