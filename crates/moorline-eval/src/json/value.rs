//! The values of a document. Each is a small handle, and nothing is decoded until it is asked for.

use std::borrow::Cow;

use serde_json::{Number, Value};

use super::index::{self, Document, Slot, Target};
use super::string;

/// One value.
#[derive(Clone, Copy)]
pub(crate) struct Json<'a> {
    document: &'a Document<'a>,
    slot: Slot,
}

/// The type of a value, with what can be had without reading its text.
#[derive(Clone, Copy)]
pub(crate) enum Kind<'a> {
    Null,
    Bool(bool),
    Number,
    String,
    Array(Array<'a>),
    Object(Object<'a>),
}

#[derive(Clone, Copy)]
pub(crate) struct Array<'a> {
    pub(super) document: &'a Document<'a>,
    items: &'a [Slot],
}

/// An object. Its members are in the order of their names.
#[derive(Clone, Copy)]
pub(crate) struct Object<'a> {
    document: &'a Document<'a>,
    members: &'a [[Slot; 2]],
}

impl Document<'_> {
    pub fn root(&self) -> Json<'_> {
        self.at(self.root)
    }

    /// The value that has this [`Json::slot`].
    pub fn at(&self, slot: Slot) -> Json<'_> {
        Json { document: self, slot }
    }
}

impl<'a> Json<'a> {
    pub fn slot(self) -> Slot {
        self.slot
    }

    pub fn kind(self) -> Kind<'a> {
        let document = self.document;
        match document.target(self.slot) {
            Target::Array(items) => Kind::Array(Array { document, items }),
            Target::Object(members) => Kind::Object(Object { document, members }),
            Target::Text(text) => match text.as_bytes().first() {
                Some(b'"') => Kind::String,
                Some(b'[') => Kind::Array(Array { document, items: &[] }),
                Some(b'{') => Kind::Object(Object { document, members: &[] }),
                Some(b't') => Kind::Bool(true),
                Some(b'f') => Kind::Bool(false),
                Some(b'n') => Kind::Null,
                _ => Kind::Number,
            },
        }
    }

    /// A scalar as it is written. It is empty for a container.
    pub fn source(self) -> &'a str {
        match self.kind() {
            Kind::Array(_) | Kind::Object(_) => "",
            Kind::String => string::source(self.document.text_at(self.slot)),
            _ => index::word(self.document.text_at(self.slot)),
        }
    }

    /// The value of a [`Kind::String`].
    pub fn string(self) -> Cow<'a, str> {
        string::decode(self.document.text_at(self.slot))
    }

    /// Whether a [`Kind::String`] has this value.
    pub fn is_string(self, value: &str) -> bool {
        string::compare_to_value(self.document.text_at(self.slot), value).is_eq()
    }

    /// The member or item that a name or an index stands for.
    pub fn child(self, name: &str) -> Option<Self> {
        match self.kind() {
            Kind::Array(array) => array.get(name.parse().ok()?),
            Kind::Object(object) => object.get(name),
            _ => None,
        }
    }

    /// The value of a [`Kind::Number`]. One beyond the range of a double is the nearest double.
    pub fn number(self) -> Number {
        let source = self.source();
        if let Ok(whole) = source.parse::<i64>() {
            return whole.into();
        }
        if let Ok(whole) = source.parse::<u64>() {
            return whole.into();
        }
        let double = source.parse::<f64>().unwrap_or_default().clamp(f64::MIN, f64::MAX);
        Number::from_f64(double).unwrap_or_else(|| 0.into())
    }

    /// Builds the whole value. The caller must know that it is small.
    pub fn to_value(self) -> Value {
        match self.kind() {
            Kind::Null => Value::Null,
            Kind::Bool(value) => value.into(),
            Kind::Number => self.number().into(),
            Kind::String => self.string().into(),
            Kind::Array(array) => array.iter().map(Self::to_value).collect(),
            Kind::Object(object) => {
                object.iter().map(|(name, value)| (name.string(), value.to_value())).collect()
            }
        }
    }
}

impl<'a> Array<'a> {
    pub fn len(self) -> usize {
        self.items.len()
    }

    pub fn get(self, index: usize) -> Option<Json<'a>> {
        self.items.get(index).map(|slot| self.document.at(*slot))
    }

    pub fn iter(self) -> impl Iterator<Item = Json<'a>> {
        self.items.iter().map(|slot| self.document.at(*slot))
    }
}

impl<'a> Object<'a> {
    pub fn len(self) -> usize {
        self.members.len()
    }

    pub fn get(self, name: &str) -> Option<Json<'a>> {
        let found = self
            .members
            .binary_search_by(|[it, _]| string::compare_to_value(self.document.text_at(*it), name));
        self.member(found.ok()?).map(|(_, value)| value)
    }

    /// The name and the value of a member.
    pub fn member(self, index: usize) -> Option<(Json<'a>, Json<'a>)> {
        let [name, value] = self.members.get(index)?;
        Some((self.document.at(*name), self.document.at(*value)))
    }

    pub fn iter(self) -> impl Iterator<Item = (Json<'a>, Json<'a>)> {
        (0..self.len()).filter_map(move |index| self.member(index))
    }
}
