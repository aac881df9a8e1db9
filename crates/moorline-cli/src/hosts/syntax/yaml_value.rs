//! Writing YAML in which any text stays text.

use std::fmt::Write;

use moorline_core::text::is_invisible;
use serde_json::Value;

/// The order in which the keys of a policy read best. Other keys follow these.
const KEY_ORDER: &str = "name action server_name version transport type command args cwd url headers \
    env pin_files pin_package sandbox client_id client_secret read write network";

/// A value whose keys keep their order.
#[derive(Clone, PartialEq, Eq)]
pub enum Yaml {
    Text(String),
    /// A number, a boolean or null.
    Literal(String),
    List(Vec<Yaml>),
    Map(Vec<(String, Yaml)>),
}

impl<T: AsRef<str>> From<T> for Yaml {
    fn from(text: T) -> Self {
        Self::Text(text.as_ref().to_owned())
    }
}

impl Yaml {
    pub fn of(value: &Value) -> Self {
        match value {
            Value::String(text) => Self::Text(text.clone()),
            Value::Array(items) => Self::List(items.iter().map(Self::of).collect()),
            Value::Object(members) => {
                let mut pairs: Vec<_> =
                    members.iter().map(|(key, it)| (key.clone(), Self::of(it))).collect();
                let rank = |key: &str| KEY_ORDER.split(' ').position(|known| known == key);
                pairs.sort_by_key(|(key, _)| rank(key).unwrap_or(usize::MAX));
                Self::Map(pairs)
            }
            literal => Self::Literal(literal.to_string()),
        }
    }

    /// A map of the keys that have a value. An empty map counts as none.
    pub fn map<K: Into<String>>(pairs: impl IntoIterator<Item = (K, Option<Yaml>)>) -> Self {
        let present = pairs.into_iter().filter_map(|(key, value)| Some((key.into(), value?)));
        Self::Map(present.filter(|(_, value)| *value != Self::Map(Vec::new())).collect())
    }

    /// The value on one line.
    pub fn flow(&self) -> String {
        match self {
            Self::Text(text) => scalar(text),
            Self::Literal(text) => text.clone(),
            Self::List(items) => {
                format!("[{}]", items.iter().map(Self::flow).collect::<Vec<_>>().join(", "))
            }
            Self::Map(pairs) => {
                let pairs: Vec<_> = pairs
                    .iter()
                    .map(|(key, value)| format!("{}: {}", scalar(key), value.flow()))
                    .collect();
                format!("{{{}}}", pairs.join(", "))
            }
        }
    }

    fn is_record(&self) -> bool {
        matches!(self, Self::Map(pairs) if pairs.len() > 1)
    }

    /// The lines of `key: value`, each nested level indented by `step` more.
    pub fn block(&self, key: &str, indent: &str, step: &str) -> String {
        let (head, deeper) = (format!("{indent}{}:", scalar(key)), format!("{indent}{step}"));
        let lines: String = match self {
            Self::Map(pairs) if !pairs.is_empty() => {
                pairs.iter().map(|(key, value)| value.block(key, &deeper, step)).collect()
            }
            Self::List(items) if self.flow().len() > 90 || items.iter().any(Self::is_record) => {
                items.iter().map(|item| format!("{deeper}- {}\n", item.flow())).collect()
            }
            _ => return format!("{head} {}\n", self.flow()),
        };
        format!("{head}\n{lines}")
    }
}

fn scalar(text: &str) -> String {
    let is_keyword = ["null", "true", "false", "yes", "no", "on", "off", "y", "n"]
        .contains(&text.to_lowercase().as_str());
    let is_plain = text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c));
    if is_plain && !is_keyword {
        return text.to_owned();
    }
    let mut out = String::from('"');
    for c in text.chars() {
        let _ = match c {
            '"' | '\\' => write!(out, "\\{c}"),
            _ if is_invisible(c) || matches!(c, '\u{fffe}' | '\u{ffff}') => {
                write!(out, "\\U{:08x}", u32::from(c))
            }
            _ => write!(out, "{c}"),
        };
    }
    out + "\""
}
