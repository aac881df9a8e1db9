//! The text of one server's entry in the lock file.

use serde::{Deserialize, Serialize};

use super::pins::{Pins, Source, Variant};
use super::subject::Subject;
use crate::message::{Canonical, Object, elements, json_string};
use crate::text::{quote, visible_json};
use crate::trim::Cut;

/// The most spaces and line breaks that a pin gets for the sake of its readers: this many times its
/// own size, and this many bytes. A pin that would need more is written on one line.
const MAX_LAYOUT_FACTOR: usize = 4;
const MAX_LAYOUT: usize = 128 << 10;

/// The members of a variant other than `pin`, which serde_json cannot read exactly.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Marks {
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    approved: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    from_format: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    completed: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    trimmed: Vec<Cut>,
}

/// Reads an entry, which is valid JSON, of a lock of this `format`.
pub(super) fn parse(json: &str, format: u64) -> Result<Pins, String> {
    let mut pins = Pins::default();
    for (key, value) in object(json)?.members() {
        match (key, Subject::maker_for(key)) {
            (_, _) if value == "null" => {}
            ("listed_unpinned", _) => pins.hidden_by_rule = Some(from_json(value)?),
            ("refused", _) => pins.refused = from_json(value)?,
            ("listed", _) => pins.listed = from_json(value)?,
            ("instructions", _) => {
                pins.variants.insert(Subject::Instructions, parse_variants(value, format)?);
            }
            (_, Some(subject)) => {
                for (name, variants) in object(value)?.members() {
                    pins.variants
                        .insert(subject(name.to_owned()), parse_variants(variants, format)?);
                }
            }
            (_, None) => return Err(format!("the key {} is unknown", quote(key))),
        }
    }
    Ok(pins)
}

pub(super) fn object(json: &str) -> Result<Object<'_>, String> {
    if json.starts_with('{') {
        Ok(Object::of(json))
    } else {
        Err("an object is missing".to_owned())
    }
}

fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T, String> {
    serde_json::from_str(json).map_err(|error| error.to_string())
}

fn parse_variants(json: &str, format: u64) -> Result<Vec<Variant>, String> {
    if !json.starts_with('[') {
        return Err("a list of variants is missing".to_owned());
    }
    let mut variants = Vec::new();
    for variant in elements(json) {
        let variant = object(variant)?;
        let pin = variant.get("pin").ok_or("a variant has no `pin`")?;
        let marks: Marks = from_json(&variant.with("pin", None))?;
        let source = match (format == 1 || marks.from_format.is_some(), marks.completed) {
            (false, _) => Source::Current,
            (true, false) => Source::Format1,
            (true, true) => Source::Format1Completed,
        };
        let value = Canonical::new(pin);
        variants.push(Variant { value, approved: marks.approved, cuts: marks.trimmed, source });
    }
    Ok(variants)
}

/// Writes an entry for a place that is `indent` spaces in, with nothing that a reviewer cannot see.
pub(super) fn render(pins: &Pins, indent: usize) -> String {
    let inner = indent + 2;
    let mut sections = std::collections::BTreeMap::<String, Vec<String>>::new();
    let mut members = Vec::new();
    for (subject, variants) in &pins.variants {
        match subject.own_name() {
            Some(name) => {
                let rendered = member(name, &render_variants(variants, inner + 2));
                sections.entry(subject.section()).or_default().push(rendered);
            }
            None => members.push(member(subject.kind(), &render_variants(variants, inner))),
        }
    }
    for (section, named) in sections {
        members.push(member(&section, &block("{", named, "}", inner)));
    }
    let refused = Some(&pins.refused).filter(|digests| !digests.is_empty());
    let listed = Some(&pins.listed).filter(|keys| !keys.is_empty());
    let hidden = pins.hidden_by_rule.as_ref();
    for (key, texts) in [("listed_unpinned", hidden), ("refused", refused), ("listed", listed)] {
        if let Some(texts) = texts {
            let texts = texts.iter().map(|text| json_string(text)).collect();
            members.push(member(key, &block("[", texts, "]", inner)));
        }
    }
    members.sort();
    visible_json(&block("{", members, "}", indent)).into_owned()
}

fn render_variants(variants: &[Variant], indent: usize) -> String {
    let rendered = variants.iter().map(|variant| render_variant(variant, indent + 2));
    block("[", rendered.collect(), "]", indent)
}

fn render_variant(variant: &Variant, indent: usize) -> String {
    let marks = Marks {
        approved: variant.approved,
        from_format: (variant.source != Source::Current).then_some(1),
        completed: variant.source == Source::Format1Completed,
        trimmed: variant.cuts.clone(),
    };
    let marks = serde_json::to_string(&marks).unwrap_or_default();
    let mut members: Vec<_> =
        Object::of(&marks).members().map(|(key, value)| member(key, value)).collect();
    let compact = variant.value.as_json();
    let max_length = compact.len() + MAX_LAYOUT.min(MAX_LAYOUT_FACTOR * compact.len());
    let indented = variant.value.indented(indent + 2, max_length);
    members.push(member("pin", indented.as_deref().unwrap_or(compact)));
    block("{", members, "}", indent)
}

pub(super) fn member(key: &str, value: &str) -> String {
    format!("{}: {value}", visible_json(&json_string(key)))
}

/// Items between brackets, one on each line.
pub(super) fn block(open: &str, items: Vec<String>, close: &str, indent: usize) -> String {
    if items.is_empty() {
        return format!("{open}{close}");
    }
    let margin = " ".repeat(indent);
    format!("{open}\n{margin}  {}\n{margin}{close}", items.join(&format!(",\n{margin}  ")))
}
