//! JSON that is read in place, through a compact index over its text.
//!
//! A `serde_json::Value` can take eighty times the size of its text, and its parser gives a meaning
//! to the key `$serde_json::private::RawValue`. The index takes four bytes for each value and name.

mod index;
mod string;
mod value;

pub(crate) use index::{Document, Slot};
pub(crate) use value::{Array, Json, Kind, Name, Object};
