//! Checks that a text is JSON with only one reading.
//!
//! serde_json cannot do this for us. It does not report repeated keys, and it refuses a key that it
//! reserves for itself, `$serde_json::private::RawValue`, which a peer is free to use.

use std::borrow::Cow;
use std::fmt;

use moorline_text::json::plain_length;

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
    let mut scanner = Scanner { json, at: 0, max_depth, keys, members, key_fault: None };
    scanner.value(0)?;
    if scanner.peek().is_some() {
        return Err(scanner.syntax_error());
    }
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
    at: usize,
    max_depth: usize,
    /// The keys of the objects that are open.
    keys: Vec<Cow<'a, str>>,
    /// The members of the outermost value.
    members: Vec<Member<'a>>,
    key_fault: Option<Fault>,
}

/// Whether a string has a backslash escape. Without one, the text between its quotes is its value.
enum Escapes {
    None,
    Some,
}

impl<'a> Scanner<'a> {
    fn rest(&self) -> &'a [u8] {
        self.json.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[cold]
    fn syntax_error(&self) -> Fault {
        Fault::Syntax(self.at)
    }

    /// Skips white space, and returns the byte after it.
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.json.as_bytes().get(self.at)? {
                b' ' | b'\t' | b'\r' | b'\n' => self.at += 1,
                byte => return Some(*byte),
            }
        }
    }

    /// Takes `byte` if it comes next, after any white space.
    #[inline(always)]
    fn take(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    fn expect(&mut self, byte: u8) -> Result<(), Fault> {
        if self.take(byte) { Ok(()) } else { Err(self.syntax_error()) }
    }

    fn value(&mut self, depth: usize) -> Result<(), Fault> {
        match self.peek() {
            Some(b'"') => self.string().map(drop),
            Some(b'{' | b'[') if depth == self.max_depth => Err(Fault::TooDeep(self.max_depth)),
            Some(b'{') => self.object(depth + 1),
            Some(b'[') => self.array(depth + 1),
            Some(b't') => self.word("true"),
            Some(b'f') => self.word("false"),
            Some(b'n') => self.word("null"),
            _ => self.number(),
        }
    }

    fn array(&mut self, depth: usize) -> Result<(), Fault> {
        self.expect(b'[')?;
        if self.take(b']') {
            return Ok(());
        }
        loop {
            self.value(depth)?;
            if !self.take(b',') {
                return self.expect(b']');
            }
        }
    }

    fn object(&mut self, depth: usize) -> Result<(), Fault> {
        self.expect(b'{')?;
        if self.take(b'}') {
            return Ok(());
        }
        let first_key = self.keys.len();
        loop {
            self.key()?;
            self.expect(b':')?;
            self.peek();
            let start = self.at;
            self.value(depth)?;
            if depth == 1
                && let (Some(key), Some(value)) = (self.keys.last(), self.json.get(start..self.at))
            {
                self.members.push((key.clone(), value));
            }
            if !self.take(b',') {
                break;
            }
        }
        let keys = self.keys.get_mut(first_key..).unwrap_or_default();
        if let Some(key) = repeated_key(keys) {
            self.key_fault.get_or_insert_with(|| Fault::repeated_key(key));
        }
        self.keys.truncate(first_key);
        self.expect(b'}')
    }

    fn key(&mut self) -> Result<(), Fault> {
        if self.keys.len() == MAX_KEYS {
            return Err(Fault::TooManyKeys);
        }
        self.peek();
        let start = self.at;
        let key = match self.string()? {
            Escapes::None => self.json.get(start + 1..self.at - 1).map(Cow::Borrowed),
            Escapes::Some => self.json.get(start..self.at).and_then(strict_string),
        };
        match key {
            Some(key) => self.keys.push(key),
            None => self.key_fault = Some(Fault::InvalidKey),
        }
        Ok(())
    }

    fn string(&mut self) -> Result<Escapes, Fault> {
        self.expect(b'"')?;
        let mut escapes = Escapes::None;
        loop {
            self.at += plain_length(self.rest());
            match self.rest() {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok(escapes);
                }
                [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => self.at += 2,
                [b'\\', b'u', a, b, c, d, ..]
                    if [a, b, c, d].into_iter().all(u8::is_ascii_hexdigit) =>
                {
                    self.at += 6;
                }
                _ => return Err(self.syntax_error()),
            }
            escapes = Escapes::Some;
        }
    }

    fn word(&mut self, word: &str) -> Result<(), Fault> {
        if !self.rest().starts_with(word.as_bytes()) {
            return Err(self.syntax_error());
        }
        self.at += word.len();
        Ok(())
    }

    fn number(&mut self) -> Result<(), Fault> {
        self.take_any(b"-");
        if !self.take_any(b"0") {
            self.digits()?;
        }
        if self.take_any(b".") {
            self.digits()?;
        }
        if self.take_any(b"eE") {
            self.take_any(b"+-");
            self.digits()?;
        }
        Ok(())
    }

    /// Takes the very next byte if it is one of `bytes`.
    fn take_any(&mut self, bytes: &[u8]) -> bool {
        let found = self.rest().first().is_some_and(|byte| bytes.contains(byte));
        self.at += usize::from(found);
        found
    }

    fn digits(&mut self) -> Result<(), Fault> {
        let count = self.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        self.at += count;
        if count == 0 { Err(self.syntax_error()) } else { Ok(()) }
    }
}
