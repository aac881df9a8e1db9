//! Which differences between two definitions count.

use crate::message::{Canonical, Object, edit};

/// Each hint of a tool, with the value that claims safety.
const SAFE_HINTS: [(&str, &str); 4] = [
    ("readOnlyHint", "true"),
    ("destructiveHint", "false"),
    ("idempotentHint", "true"),
    ("openWorldHint", "false"),
];

const OPTIONAL_MEMBERS: [&str; 6] =
    ["title", "description", "outputSchema", "annotations", "icons", "execution"];

/// `definition` in a form in which the order of a schema's sets does not count. A server that builds
/// `required` from a hash set lists it in another order at each start. Nor does it count
/// whether an optional member that has no value is left out or written as null.
pub fn comparable(definition: &Canonical) -> Canonical {
    let members = Object::of(definition.as_json());
    let is_unset = |key: &str| OPTIONAL_MEMBERS.contains(&key) && members.get(key).is_none();
    if members.members().any(|(key, _)| is_unset(key)) {
        return Canonical::new(&members.filtered(|key| !is_unset(key))).sorted(is_schema_set);
    }
    definition.sorted(is_schema_set)
}

/// Whether these keys lead to an array of a schema that is a set.
fn is_schema_set(path: &[String]) -> bool {
    let [root, between @ .., last] = path else { return false };
    if !matches!(root.as_str(), "inputSchema" | "outputSchema")
        || !matches!(last.as_str(), "required" | "enum" | "type" | "anyOf" | "oneOf" | "allOf")
    {
        return false;
    }
    let mut steps = between.iter();
    while let Some(keyword) = steps.next() {
        match keyword.as_str() {
            // These hold values, in which order counts.
            "const" | "default" | "enum" | "examples" => return false,
            // The next step is a name, which may be spelled like a keyword.
            "properties" | "patternProperties" | "dependentSchemas" | "$defs" | "definitions" => {
                steps.next();
            }
            _ => {}
        }
    }
    true
}

/// Whether `current` differs from `pinned` only in its icons, and in hints that now claim safety.
/// Both are in their [`comparable`] form.
pub(super) fn is_harmless_change(pinned: &Canonical, current: &Canonical) -> bool {
    if !pinned.as_json().starts_with('{') || !current.as_json().starts_with('{') {
        return false;
    }
    let (pinned, current) = (Object::of(pinned.as_json()), Object::of(current.as_json()));
    let (old_hints, new_hints) = (pinned.object("annotations"), current.object("annotations"));
    let hints_are_no_worse = SAFE_HINTS.iter().all(|(hint, safe)| {
        new_hints.get(hint) == old_hints.get(hint) || new_hints.get(hint) == Some(safe)
    });
    let is_other_annotation = |key: &str| SAFE_HINTS.iter().all(|(hint, _)| key != *hint);
    let is_other_member = |key: &str| !matches!(key, "annotations" | "icons");
    hints_are_no_worse
        && old_hints.filtered(is_other_annotation) == new_hints.filtered(is_other_annotation)
        && pinned.filtered(is_other_member) == current.filtered(is_other_member)
}

/// Undoes a harmless change: `json` with the annotations and icons of `pinned`.
pub(crate) fn as_pinned(json: &str, pinned: &Canonical) -> String {
    let pinned = Object::of(pinned.as_json());
    let json = edit(json, &["annotations"], pinned.get("annotations"));
    edit(&json, &["icons"], pinned.get("icons"))
}
