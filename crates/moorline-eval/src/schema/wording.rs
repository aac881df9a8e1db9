//! Puts findings into words, once for the model and once for the audit log.
//!
//! Neither text quotes a value. Only the model's has names that the schema does not declare.

use std::collections::{BTreeSet, HashSet};

use jsonschema::error::ValidationErrorKind as Kind;
use jsonschema::{JsonType, ValidationError};
use serde_json::Value;

use super::findings::{Finding, find, is_integer, types, unescape};
use super::metered::type_of;
use super::violation::Violation;
use crate::json::Json;
use moorline_text::excerpt;

const MAX_FINDINGS: usize = 8;
const MAX_LISTED: usize = 30;
const MAX_CHARACTERS: usize = 60;
const MAX_SENTENCE: usize = 1000;

/// What findings are about.
pub(super) struct Subject<'a> {
    /// The normalised schema.
    pub schema: &'a Value,
    /// Every property name that it spells.
    pub names: &'a BTreeSet<String>,
    pub value: Json<'a>,
    /// The paths of the nulls that leniency has left out of the value.
    pub removed: &'a HashSet<String>,
}

pub(super) fn violation(subject: &Subject<'_>, findings: &[Finding<'_>]) -> Violation {
    // `"type": "string"` beside an `enum` adds nothing to the list of choices.
    let choices: HashSet<&str> =
        findings.iter().filter(|it| it.is_wrong_choice()).map(Finding::path).collect();
    let findings: Vec<_> = findings
        .iter()
        .filter(|it| !it.is_mismatch() || it.is_wrong_choice() || !choices.contains(it.path()))
        .collect();
    let text = |for_model| {
        let writer = Writer { subject, for_model };
        let mut sentences: Vec<String> =
            findings.iter().take(MAX_FINDINGS).map(|it| writer.sentence(it)).collect();
        sentences.dedup();
        if findings.len() > MAX_FINDINGS {
            sentences.push(format!("and {} more", findings.len() - MAX_FINDINGS));
        }
        sentences.join("; ")
    };
    Violation { detail: text(true), summary: text(false) }
}

struct Writer<'a> {
    subject: &'a Subject<'a>,
    for_model: bool,
}

impl Writer<'_> {
    fn sentence(&self, finding: &Finding<'_>) -> String {
        let problem =
            if finding.is_mismatch() { self.mismatch(finding) } else { self.flaw(finding.error) };
        match finding.path() {
            "" => excerpt(&problem, MAX_SENTENCE),
            path => excerpt(&format!("`{}`: {problem}", self.place(path)), MAX_SENTENCE),
        }
    }

    /// A JSON pointer as `items[2].name`.
    fn place(&self, pointer: &str) -> String {
        let mut place = String::new();
        let mut parent = Some(self.subject.value);
        for name in pointer.split('/').skip(1).map(unescape) {
            let is_index = parent.map(type_of) == Some(JsonType::Array);
            parent = parent.and_then(|it| it.child(&name));
            if is_index {
                place += &format!("[{name}]");
            } else {
                place += if place.is_empty() { "" } else { "." };
                place += &excerpt(
                    if self.for_model || self.subject.names.contains(&name) { &name } else { "*" },
                    MAX_CHARACTERS,
                );
            }
        }
        excerpt(&place, MAX_SENTENCE / 3)
    }

    fn mismatch(&self, finding: &Finding<'_>) -> String {
        let mut expected = Vec::new();
        for error in [&finding.error].into_iter().chain(&finding.alternatives).take(10 * MAX_LISTED)
        {
            match error.kind() {
                Kind::Type { kind } => {
                    expected.extend(types(kind).iter().map(|it| a(it).to_owned()))
                }
                Kind::Constant { expected_value } => expected.push(literal(expected_value)),
                Kind::Enum { options } => expected.extend(
                    options.as_array().into_iter().flatten().take(10 * MAX_LISTED).map(literal),
                ),
                _ => {}
            }
        }
        let mut seen = HashSet::new();
        expected.retain(|it| seen.insert(it.clone()));
        let value = find(self.subject.value, finding.path());
        let found = match value.map(type_of) {
            Some(JsonType::String) if expected.iter().any(|it| it.starts_with('"')) => {
                "another string"
            }
            Some(JsonType::Number) if expected.iter().any(|it| it.parse::<f64>().is_ok()) => {
                "another number"
            }
            Some(JsonType::Number) if !value.is_some_and(is_integer) => "a number with a fraction",
            found => found.map_or("something else", a),
        };
        format!("expected {}, found {found}", list(expected.into_iter(), " or "))
    }

    fn flaw(&self, error: &ValidationError<'_>) -> String {
        match error.kind() {
            Kind::Required { property } => {
                let property = property.as_str().unwrap_or_default();
                let path = error.instance_path().join(property);
                if self.subject.removed.contains(path.as_str()) {
                    format!("the required property {} cannot be null", name(property))
                } else {
                    format!("missing the required property {}", name(property))
                }
            }
            Kind::AdditionalProperties { unexpected }
            | Kind::UnevaluatedProperties { unexpected } => self.unexpected(error, unexpected),
            Kind::Minimum { limit } => format!("must be at least {limit}"),
            Kind::Maximum { limit } => format!("must be at most {limit}"),
            Kind::ExclusiveMinimum { limit } => format!("must be more than {limit}"),
            Kind::ExclusiveMaximum { limit } => format!("must be less than {limit}"),
            Kind::MultipleOf { multiple_of } => format!("must be a multiple of {multiple_of}"),
            Kind::MinLength { limit } => format!("must have at least {limit} character(s)"),
            Kind::MaxLength { limit } => format!("must have at most {limit} character(s)"),
            Kind::MinItems { limit } => format!("must have at least {limit} item(s)"),
            Kind::MaxItems { limit } => format!("must have at most {limit} item(s)"),
            Kind::MinProperties { limit } => format!("must have at least {limit} properties"),
            Kind::MaxProperties { limit } => format!("must have at most {limit} properties"),
            Kind::Contains => "must have an item that matches `contains`".to_owned(),
            Kind::MinContains { limit } => {
                format!("must have at least {limit} item(s) that match `contains`")
            }
            Kind::MaxContains { limit } => {
                format!("must have at most {limit} item(s) that match `contains`")
            }
            Kind::AdditionalItems { .. } | Kind::UnevaluatedItems { .. } => {
                "has more items than the schema allows".to_owned()
            }
            Kind::UniqueItems => "must not repeat an item".to_owned(),
            Kind::FalseSchema => "is not allowed".to_owned(),
            Kind::Not { .. } => "matches what the schema rules out with `not`".to_owned(),
            Kind::OneOfMultipleValid { .. } => {
                "matches more than one alternative of `oneOf`".to_owned()
            }
            Kind::PropertyNames { error } => format!("a property name {}", self.flaw(error)),
            Kind::Enum { options } => format!(
                "must be {}",
                list(options.as_array().into_iter().flatten().map(literal), " or ")
            ),
            Kind::Custom { message, .. } => message.clone(),
            Kind::BacktrackLimitExceeded { .. } => {
                "a property name is too costly to match".to_owned()
            }
            other => format!("fails `{}`", other.keyword()),
        }
    }

    fn unexpected(&self, error: &ValidationError<'_>, names: &[String]) -> String {
        let noun = if names.len() == 1 { "property" } else { "properties" };
        if !self.for_model {
            return format!("{} unexpected {noun}", names.len());
        }
        let mut text =
            format!("unexpected {noun} {}", list(names.iter().map(|it| name(it)), " and "));
        let owner = error.schema_path().as_str().strip_suffix("/additionalProperties");
        if let Some(known) =
            owner.and_then(|it| self.subject.schema.pointer(it)?.get("properties")?.as_object())
            && !known.is_empty()
        {
            text +=
                &format!(" (the schema has {})", list(known.keys().map(|it| name(it)), " and "));
        }
        text
    }
}

fn a(kind: JsonType) -> &'static str {
    match kind {
        JsonType::Array => "an array",
        JsonType::Boolean => "a boolean",
        JsonType::Integer => "an integer",
        JsonType::Null => "null",
        JsonType::Number => "a number",
        JsonType::Object => "an object",
        JsonType::String => "a string",
    }
}

fn name(name: &str) -> String {
    format!("`{}`", excerpt(name, MAX_CHARACTERS))
}

fn literal(value: &Value) -> String {
    excerpt(&value.to_string(), MAX_CHARACTERS)
}

/// `a, b or c`, with a count in place of a long tail.
fn list(mut items: impl Iterator<Item = String>, conjunction: &str) -> String {
    let mut shown: Vec<String> = items.by_ref().take(MAX_LISTED).collect();
    let last = if items.next().is_some() {
        "others".to_owned()
    } else {
        shown.pop().unwrap_or_else(|| "nothing".to_owned())
    };
    if shown.is_empty() { last } else { format!("{}{conjunction}{last}", shown.join(", ")) }
}
