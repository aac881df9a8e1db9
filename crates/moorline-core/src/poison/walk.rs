//! Visits every string of a JSON value, and says where each one is.

use std::fmt::Write;
use std::ops::ControlFlow;

use serde_json::Value;

use crate::text;

#[derive(Clone, Copy)]
enum Segment<'a> {
    Key(&'a str),
    Index(usize),
}

/// Where a string is.
#[derive(Clone, Default)]
pub struct Place<'a> {
    segments: Vec<Segment<'a>>,
    /// Whether the string is the key of the member here, and not its value.
    pub is_key: bool,
}

/// Calls `visit` with each string, object keys included, until it breaks.
pub fn for_each_string<'a>(
    value: &'a Value,
    mut visit: impl FnMut(&'a str, &Place<'a>) -> ControlFlow<()>,
) {
    let _ = walk(value, &mut Place::default(), &mut visit);
}

/// The parser's limit on nesting bounds the recursion.
fn walk<'a>(
    value: &'a Value,
    place: &mut Place<'a>,
    visit: &mut impl FnMut(&'a str, &Place<'a>) -> ControlFlow<()>,
) -> ControlFlow<()> {
    match value {
        Value::String(text) => visit(text, place)?,
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                place.segments.push(Segment::Index(index));
                walk(item, place, visit)?;
                place.segments.pop();
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                place.segments.push(Segment::Key(key));
                place.is_key = true;
                visit(key, place)?;
                place.is_key = false;
                walk(member, place, visit)?;
                place.segments.pop();
            }
        }
        _ => {}
    }
    ControlFlow::Continue(())
}

impl Place<'_> {
    /// For a person, as in `inputSchema.anyOf[1].description`. Escaped and bounded.
    pub fn path(&self) -> String {
        let mut path = String::new();
        for segment in &self.segments {
            let _ = match segment {
                Segment::Key(key) => write!(path, ".{}", text::excerpt(key, 60)),
                Segment::Index(index) => write!(path, "[{index}]"),
            };
        }
        text::excerpt(path.strip_prefix('.').unwrap_or(&path), 200)
    }

    /// As a JSON pointer (RFC 6901).
    pub fn pointer(&self) -> String {
        let mut pointer = String::new();
        for segment in &self.segments {
            let _ = match segment {
                Segment::Key(key) => {
                    write!(pointer, "/{}", key.replace('~', "~0").replace('/', "~1"))
                }
                Segment::Index(index) => write!(pointer, "/{index}"),
            };
        }
        pointer
    }

    /// The key of the nearest member that holds this place.
    pub fn enclosing_key(&self) -> Option<Self> {
        let last = self.segments.iter().rposition(|segment| matches!(segment, Segment::Key(_)))?;
        Some(Self { segments: self.segments.get(..=last)?.to_vec(), is_key: true })
    }
}
