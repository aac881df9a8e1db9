//! Checks that a text is JSON with only one reading.
//!
//! serde_json cannot do this for us. It does not report repeated keys, and it refuses a key that it
//! reserves for itself, `$serde_json::private::RawValue`, which a peer is free to use.

use std::borrow::Cow;
use std::fmt;

use moorline_text::json_cursor::{Cursor, Escapes, SyntaxError};

use super::tokens::strict_string;
use crate::text::quote;

/// The most levels of nesting in a message. A syntax tree or a page's elements can take hundreds.
pub const MAX_DEPTH: usize = 512;
/// The most keys in one object, together with those of the objects around it.
pub const MAX_KEYS: usize = 1_000_000;

/// Room for the keys of most messages, and for the members of their envelopes.
const FEW_KEYS: usize = 16;
const FEW_MEMBERS: usize = 4;

/// Why a text is not JSON with one reading.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Fault {
    /// The text stops being JSON at this byte.
    Syntax(usize),
    /// It is nested deeper than this limit.
    TooDeep(usize),
    /// An object has more than [`MAX_KEYS`] keys.
    TooManyKeys,
    /// A key holds half of a surrogate pair.
    InvalidKey,
    /// An object has this key twice.
    RepeatedKey(String),
}

impl Fault {
    #[cold]
    fn repeated_key(key: &str) -> Self {
        Self::RepeatedKey(key.to_owned())
    }

    /// What is wrong, without any of the text, so that it can be logged.
    pub fn summary(&self) -> String {
        match self {
            Self::Syntax(_) => "it is not JSON".to_owned(),
            Self::TooDeep(limit) => format!("it is nested more than {limit} levels deep"),
            Self::TooManyKeys => format!("an object in it has more than {MAX_KEYS} keys"),
            Self::InvalidKey => "a key is not valid Unicode".to_owned(),
            Self::RepeatedKey(_) => "a key is repeated".to_owned(),
        }
    }
}

impl From<SyntaxError> for Fault {
    fn from(SyntaxError(at): SyntaxError) -> Self {
        Self::Syntax(at)
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.summary())?;
        match self {
            Self::Syntax(at) => write!(f, " at byte {}", at + 1),
            Self::RepeatedKey(key) => write!(f, ": {}", quote(key)),
            Self::TooDeep(_) | Self::TooManyKeys | Self::InvalidKey => Ok(()),
        }
    }
}

/// Checks `json` in one pass. A fault in a key is reported only if the text has no other fault.
pub fn scan(json: &str, max_depth: usize) -> Result<(), Fault> {
    scan_members(json, max_depth).map(drop)
}

/// A key, and the JSON text of its value.
pub(super) type Member<'a> = (Cow<'a, str>, &'a str);

/// Like [`scan`]. If `json` is an object, the same pass splits it into its members.
pub(super) fn scan_members(json: &str, max_depth: usize) -> Result<Vec<Member<'_>>, Fault> {
    let (keys, members) = (Vec::with_capacity(FEW_KEYS), Vec::with_capacity(FEW_MEMBERS));
    let mut scanner =
        Scanner { json, cursor: Cursor::new(json), max_depth, keys, members, key_fault: None };
    scanner.value(0)?;
    scanner.cursor.expect_end()?;
    scanner.key_fault.map_or(Ok(scanner.members), Err)
}

/// A key that is there twice. A few are compared pair by pair, and more are sorted.
fn repeated_key<'k>(keys: &'k mut [Cow<'_, str>]) -> Option<&'k str> {
    if keys.len() > FEW_KEYS {
        keys.sort_unstable_by(|a, b| a.len().cmp(&b.len()).then_with(|| a.cmp(b)));
        return keys.array_windows().find(|[a, b]| a == b).map(|[key, _]| &**key);
    }
    let mut rest = &*keys;
    while let [key, later @ ..] = rest {
        if later.contains(key) {
            return Some(key);
        }
        rest = later;
    }
    None
}

struct Scanner<'a> {
    json: &'a str,
    cursor: Cursor<'a>,
    max_depth: usize,
    /// The keys of the objects that are open.
    keys: Vec<Cow<'a, str>>,
    /// The members of the outermost value.
    members: Vec<Member<'a>>,
    key_fault: Option<Fault>,
}

impl Scanner<'_> {
    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        match self.cursor.peek() {
            Some(b'{' | b'[') if depth == self.max_depth => Err(Fault::TooDeep(self.max_depth)),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.array(depth + 1),
            _ => Ok(self.cursor.scalar()?),
        }
    }

    fn array(&mut self, depth: usize) -> Result<(), Fault> {
        self.cursor.expect(b'[')?;
        if self.cursor.take(b']') {
            return Ok(());
        }
        loop {
            self.value(depth)?;
            if !self.cursor.take(b',') {
                return Ok(self.cursor.expect(b']')?);
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<(), Fault> {
        self.cursor.expect(b'{')?;
        if self.cursor.take(b'}') {
            return Ok(());
        }
        let first_key = self.keys.len();
        loop {
            self.key()?;
            self.cursor.expect(b':')?;
            self.cursor.peek();
            let start = self.cursor.position();
            self.value(depth)?;
            if depth == 1
                && let Some(key) = self.keys.last()
                && let Some(value) = self.json.get(start..self.cursor.position())
            {
                self.members.push((key.clone(), value));
            }
            if !self.cursor.take(b',') {
                break;
            }
        }
        if let Some(key) = repeated_key(self.keys.get_mut(first_key..).unwrap_or_default()) {
            self.key_fault.get_or_insert_with(|| Fault::repeated_key(key));
        }
        self.keys.truncate(first_key);
        Ok(self.cursor.expect(b'}')?)
    }

    fn key(&mut self) -> Result<(), Fault> {
        if self.keys.len() == MAX_KEYS {
            return Err(Fault::TooManyKeys);
        }
        self.cursor.peek();
        let start = self.cursor.position();
        let (escapes, end) = (self.cursor.string()?, self.cursor.position());
        let key = match escapes {
            Escapes::None => self.json.get(start + 1..end - 1).map(Cow::Borrowed),
            Escapes::Some => self.json.get(start..end).and_then(strict_string),
        };
        match key {
            Some(key) => self.keys.push(key),
            None => self.key_fault = Some(Fault::InvalidKey),
        }
        Ok(())
    }
}
