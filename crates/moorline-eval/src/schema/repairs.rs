//! Leniency: the changes that make of a value what its sender meant.

use std::collections::HashMap;

use crate::json::{Json, Kind, Slot};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Repair {
    /// Leave out a property that is null.
    Remove,
    /// Put the JSON that a string holds in the string's place.
    Unquote,
}

pub(super) type Repairs = HashMap<Slot, Repair>;

/// Appends the text of `value`, with `repairs` made, to `out`.
pub(super) fn write(value: Json<'_>, repairs: &Repairs, out: &mut String) {
    let mut separator = "";
    match value.kind() {
        Kind::Array(array) => {
            out.push('[');
            for item in array.iter() {
                out.push_str(separator);
                write(item, repairs, out);
                separator = ",";
            }
            out.push(']');
        }
        Kind::Object(object) => {
            out.push('{');
            for (name, member) in object.iter() {
                if repairs.get(&member.slot()) != Some(&Repair::Remove) {
                    out.extend([separator, name.source(), ":"]);
                    write(member, repairs, out);
                    separator = ",";
                }
            }
            out.push('}');
        }
        Kind::String if repairs.get(&value.slot()) == Some(&Repair::Unquote) => {
            out.push_str(&value.string());
        }
        _ => out.push_str(value.source()),
    }
}
