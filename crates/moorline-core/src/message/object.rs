//! A JSON object that is looked into, and edited, without being rebuilt.

use std::borrow::Cow;
use std::collections::BTreeMap;

use moorline_text::fold_case;

use super::scan::{Fault, MAX_DEPTH, MAX_KEYS, Member, scan_members};
use super::tokens::{Tokens, json_string, strict_string, string_value};
use crate::text::quote;

/// The members of one object. Each value is still the JSON text that came.
#[derive(Default)]
pub struct Object<'a>(Vec<Member<'a>>);

impl<'a> Object<'a> {
    /// Checks that `text` is one JSON object with one reading, and splits it.
    pub fn parse(text: &'a str) -> Result<Self, Fault> {
        let object = Self::scan(text)?;
        if !text.trim_ascii_start().starts_with('{') {
            return Err(Fault::Syntax(0));
        }
        Ok(object)
    }

    /// Checks that `text` is JSON with one reading, and splits it. Anything but an object has no members.
    pub(super) fn scan(text: &'a str) -> Result<Self, Fault> {
        scan_members(text, MAX_DEPTH).map(Self)
    }

    /// Splits JSON that has been checked already. Anything but an object has no members.
    pub fn of(json: &'a str) -> Self {
        let mut tokens = Tokens::new(json);
        if tokens.next() != Some("{") {
            return Self::default();
        }
        let mut members = Vec::with_capacity(4);
        while members.len() < MAX_KEYS
            && let Some(key) = tokens.next().and_then(string_value)
            && let Some(value) = tokens.next_value()
        {
            members.push((key, value));
        }
        Self(members)
    }

    /// The members of `bytes`, which have none unless they are a JSON object.
    pub fn of_bytes(bytes: &'a [u8]) -> Self {
        let text = as_text(bytes);
        match Self::scan(text) {
            Ok(object) => object,
            Err(Fault::RepeatedKey(_) | Fault::InvalidKey) => Self::of(text),
            Err(Fault::Syntax(_) | Fault::TooDeep(_) | Fault::TooManyKeys) => Self::default(),
        }
    }

    /// Every member, in order.
    pub fn members(&self) -> impl Iterator<Item = (&str, &'a str)> {
        self.0.iter().map(|(key, value)| (key.as_ref(), *value))
    }

    /// Whether there is such a member, even a null one.
    pub fn has(&self, name: &str) -> bool {
        self.members().any(|(key, _)| key == name)
    }

    /// The JSON text of a member, unless it is null.
    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.members().find(|(key, value)| *key == name && *value != "null").map(|(_, value)| value)
    }

    /// A member that is an object.
    pub fn object(&self, name: &str) -> Self {
        self.get(name).map(Self::of).unwrap_or_default()
    }

    /// A member that is a string.
    pub fn text(&self, name: &str) -> Option<Cow<'a, str>> {
        strict_string(self.get(name)?)
    }

    /// Whether a member is `true`.
    pub fn is_true(&self, name: &str) -> bool {
        self.get(name) == Some("true")
    }

    /// Refuses a key that a lenient reader, such as Go's, would take for one of `names`, unless that
    /// reader would find the same value under it.
    pub fn exact_keys(&self, names: &[&str]) -> Result<(), String> {
        if self.members().any(|(key, _)| resembled(key, names).is_some()) {
            return self.check_look_alikes(names);
        }
        Ok(())
    }

    #[cold]
    fn check_look_alikes(&self, names: &[&str]) -> Result<(), String> {
        let exact_values: Vec<_> = names.iter().map(|name| (*name, self.get(name))).collect();
        for (key, value) in self.members() {
            if let Some(name) = resembled(key, names)
                && !exact_values.contains(&(name, Some(value).filter(|value| *value != "null")))
            {
                return Err(format!("{} could be read as `{name}`", quote(key)));
            }
        }
        Ok(())
    }

    /// The object's text with one member set or removed. The others keep their text.
    #[cold]
    pub fn with(&self, name: &str, replacement: Option<&str>) -> String {
        let edited = self.members().filter_map(|(key, value)| {
            if key == name { Some((key, replacement?)) } else { Some((key, value)) }
        });
        let added = replacement.filter(|_| !self.has(name)).map(|value| (name, value));
        object_text(edited.chain(added))
    }

    /// The values under `name`, and under each key that a lenient reader would take for it.
    pub(crate) fn readings(&self, name: &str) -> impl Iterator<Item = &'a str> {
        self.members().filter(move |(key, _)| reads_as(key, name)).map(|(_, value)| value)
    }

    /// Whether a lenient reader would find a member `name`.
    pub(crate) fn has_reading(&self, name: &str) -> bool {
        self.readings(name).next().is_some()
    }

    /// The object's text with each of the [`Self::readings`] of `name` replaced by what `rewrite`
    /// gives for it. It is `None` if that gives nothing.
    pub(crate) fn rewrite(
        &self,
        name: &str,
        mut rewrite: impl FnMut(&str) -> Option<String>,
    ) -> Option<String> {
        self.rewrite_all(|key, value| {
            let is_wanted = value != "null" && reads_as(key, name);
            let rewritten = if is_wanted { rewrite(value) } else { None };
            Some(rewritten.map_or(value.into(), Cow::Owned))
        })
    }

    /// The object's text with each value replaced by what `rewrite` gives for it, or removed where that
    /// is `None`. It is `None` if `rewrite` hands every value back.
    pub(crate) fn rewrite_all(
        &self,
        mut rewrite: impl FnMut(&str, &'a str) -> Option<Cow<'a, str>>,
    ) -> Option<String> {
        let mut changes = BTreeMap::new();
        for (index, (key, value)) in self.members().enumerate() {
            match rewrite(key, value) {
                Some(Cow::Borrowed(kept)) if std::ptr::eq(kept, value) => {}
                change => _ = changes.insert(index, change),
            }
        }
        if changes.is_empty() {
            return None;
        }
        let members = self.members().enumerate().filter_map(|(index, (key, value))| match changes
            .get(&index)
        {
            Some(change) => Some((key, change.as_deref()?)),
            None => Some((key, value)),
        });
        Some(object_text(members))
    }

    /// The object's text with only the members whose keys `keep` accepts.
    pub fn filtered(&self, keep: impl Fn(&str) -> bool) -> String {
        object_text(self.members().filter(|(key, _)| keep(key)))
    }
}

/// The JSON object that has these keys and these JSON values.
pub(crate) fn object_text<'a>(members: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let mut text = String::from("{");
    for (key, value) in members {
        if text.len() > 1 {
            text.push(',');
        }
        text.push_str(&json_string(key));
        text.push(':');
        // One more for the closing brace, which would otherwise double a large buffer.
        text.reserve(value.len() + 1);
        text.push_str(value);
    }
    text + "}"
}

/// The object `json` with the member at `path` set or removed. Objects on the way are made as needed.
#[cold]
pub(crate) fn edit(json: &str, path: &[&str], replacement: Option<&str>) -> String {
    let object = Object::of(json);
    match path {
        [] => json.to_owned(),
        [name] => object.with(name, replacement),
        [name, rest @ ..] => {
            object.with(name, Some(&edit(object.get(name).unwrap_or("{}"), rest, replacement)))
        }
    }
}

/// Bytes that are known to be UTF-8, as text.
pub(crate) fn as_text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap_or_default()
}

fn reads_as(key: &str, name: &str) -> bool {
    key == name || resembled(key, &[name]).is_some()
}

/// The one of `names` that `word` is not, but equals apart from case, padding or what follows a NUL.
pub(super) fn resembled<'n>(word: &str, names: &[&'n str]) -> Option<&'n str> {
    // Nearly every word is one of the names, or differs from each in its first letter.
    let first = word.bytes().next().filter(u8::is_ascii_graphic);
    let starts_alike = |name: &&str| {
        first
            .zip(name.bytes().next())
            .is_none_or(|(first, other)| first.eq_ignore_ascii_case(&other))
    };
    if !names.iter().any(starts_alike) || names.contains(&word) {
        return None;
    }
    let folded = if word.bytes().all(|byte| byte.is_ascii_graphic()) {
        Cow::Borrowed(word)
    } else {
        read_leniently(word)
    };
    names.iter().copied().find(|name| name.eq_ignore_ascii_case(&folded))
}

#[cold]
fn read_leniently(word: &str) -> Cow<'_, str> {
    fold_case(word.split('\0').next().unwrap_or(word).trim())
}
