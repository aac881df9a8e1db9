//! Where each value of a YAML text is, for editing the text in place.

use serde_saphyr::granit_parser::{Event, Parser, StructureStyle};

/// A value, and the bytes of the text that it takes up.
pub struct Node {
    pub start: usize,
    pub end: usize,
    pub kind: Kind,
    /// The items of a list, or the keys and values of a map in turn.
    pub children: Vec<Node>,
}

#[derive(PartialEq, Eq)]
pub enum Kind {
    Scalar(String),
    Alias,
    /// A list or a map that is written in brackets.
    Flow,
    /// A list or a map that is written with indentation.
    Block,
}

impl Node {
    /// The top value of `source`, unless it is not YAML.
    pub fn parse(source: &str) -> Option<Self> {
        let mut open: Vec<Self> = Vec::new();
        for event in Parser::new_from_str(source) {
            let (event, span) = event.ok()?;
            let start = span.start.byte_offset().unwrap_or_default();
            let end = span.end.byte_offset().unwrap_or_default();
            let node = |kind| Self { start, end, kind, children: Vec::new() };
            let finished = match event {
                Event::Scalar { value, .. } => node(Kind::Scalar(value.into_owned())),
                Event::Alias { .. } => node(Kind::Alias),
                Event::SequenceStart { style, .. } | Event::MappingStart { style, .. } => {
                    let is_flow = style == StructureStyle::Flow;
                    open.push(node(if is_flow { Kind::Flow } else { Kind::Block }));
                    continue;
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    let mut closed = open.pop()?;
                    closed.end = match closed.kind {
                        Kind::Flow => start + 1,
                        _ => closed.children.iter().map(|child| child.end).max()?,
                    };
                    closed
                }
                _ => continue,
            };
            match open.last_mut() {
                Some(parent) => parent.children.push(finished),
                None => return Some(finished),
            }
        }
        None
    }

    /// Whether it has an alias at any depth.
    pub fn has_alias(&self) -> bool {
        self.kind == Kind::Alias || self.children.iter().any(Self::has_alias)
    }

    /// The key `name` of a map, and its value.
    pub fn get(&self, name: &str) -> Option<(&Self, &Self)> {
        for pair in self.children.chunks(2) {
            if let [key, value] = pair
                && matches!(&key.kind, Kind::Scalar(text) if text == name)
            {
                return Some((key, value));
            }
        }
        None
    }
}
