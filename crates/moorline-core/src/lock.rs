//! The lock: what each server was first seen, or later approved, to be.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::message::{Canonical, MAX_DEPTH, scan};
use crate::text;

/// The format that this release writes.
const FORMAT: u64 = 1;

/// The content of a lock file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lock {
    version: u64,
    servers: BTreeMap<String, Pins>,
}

/// The pins of one entry.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Pins {
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    files: BTreeMap<String, Vec<Variant>>,
    /// Empty for a server that was seen to have none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instructions: Option<Vec<Variant>>,
    /// Set by the first complete listing, to the tools in it that got no pin. They are digests of
    /// names, so that no text of a refused tool enters a file that people commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub listed_unpinned: Option<BTreeSet<String>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub tools: BTreeMap<String, Vec<Variant>>,
}

/// One accepted form of a pinned thing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Variant {
    /// Whether a person accepted it, which overrides the poisoning screen.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    approved: bool,
    pin: Canonical,
}

/// A thing that can be pinned.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Subject {
    /// The digest of an item of `pin_files`.
    File(String),
    /// The server's `instructions`.
    Instructions,
    /// A tool's definition.
    Tool(String),
}

/// Something that the guard refused, and that `approve` can accept.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    /// What it is.
    pub subject: Subject,
    /// The form that was refused.
    pub value: Canonical,
    /// The check that refused it.
    pub rule: String,
    /// Why.
    pub reason: String,
}

/// How a value compares with its pin.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Unpinned,
    Changed,
    Recorded,
    Approved,
}

impl Default for Lock {
    fn default() -> Self {
        Self { version: FORMAT, servers: BTreeMap::new() }
    }
}

impl Lock {
    /// Reads a lock file. The error says what is wrong with it and what to do.
    pub fn parse(source: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            version: u64,
        }
        let source = source.trim_start_matches('\u{feff}');
        let corrupt = |why: String| {
            let why = text::excerpt(&why, 200);
            format!(
                "is corrupt: {why}. Restore it from version control, or delete it to trust each server afresh"
            )
        };
        let Header { version } =
            serde_json::from_str(source).map_err(|error| corrupt(error.to_string()))?;
        if version > FORMAT {
            return Err(format!(
                "has the newer format {version}, and this Moorline reads {FORMAT}. Upgrade Moorline"
            ));
        }
        scan(source, MAX_DEPTH + 8).map_err(corrupt)?;
        serde_json::from_str(source).map_err(|error| corrupt(error.to_string()))
    }

    /// The text of the file: sorted, indented, and with nothing in it that a reviewer cannot see.
    pub fn render(&self) -> String {
        format!("{}\n", text::visible_json(&serde_json::to_string_pretty(self).unwrap_or_default()))
    }

    pub(crate) fn pins(&self, key: &str) -> Option<&Pins> {
        self.servers.get(key)
    }

    pub(crate) fn pins_mut(&mut self, key: &str) -> &mut Pins {
        self.servers.entry(key.to_owned()).or_default()
    }

    fn variants(&self, key: &str, subject: &Subject) -> Option<&Vec<Variant>> {
        let pins = self.pins(key)?;
        match subject {
            Subject::File(path) => pins.files.get(path),
            Subject::Instructions => pins.instructions.as_ref(),
            Subject::Tool(name) => pins.tools.get(name),
        }
    }

    fn variants_mut(&mut self, key: &str, subject: &Subject) -> &mut Vec<Variant> {
        let pins = self.pins_mut(key);
        match subject {
            Subject::File(path) => pins.files.entry(path.clone()).or_default(),
            Subject::Instructions => pins.instructions.get_or_insert_default(),
            Subject::Tool(name) => pins.tools.entry(name.clone()).or_default(),
        }
    }

    pub(crate) fn standing(&self, key: &str, subject: &Subject, value: &Canonical) -> Standing {
        match self
            .variants(key, subject)
            .map(|variants| variants.iter().find(|variant| variant.pin == *value))
        {
            None => Standing::Unpinned,
            Some(None) => Standing::Changed,
            Some(Some(Variant { approved: false, .. })) => Standing::Recorded,
            Some(Some(Variant { approved: true, .. })) => Standing::Approved,
        }
    }

    /// Pins `value` on first use. A subject that has a pin keeps it.
    pub(crate) fn record(&mut self, key: &str, subject: &Subject, value: &Canonical) {
        if self.standing(key, subject, value) == Standing::Unpinned {
            self.variants_mut(key, subject).push(Variant { approved: false, pin: value.clone() });
        }
    }

    /// Accepts exactly what was held, beside the variants that are accepted already.
    pub fn approve(&mut self, key: &str, held: &Held) {
        let variants = self.variants_mut(key, &held.subject);
        variants.retain(|variant| variant.pin != held.value);
        variants.push(Variant { approved: true, pin: held.value.clone() });
    }

    /// Takes the pins of `key` from `other`, in place of its own.
    pub fn adopt(&mut self, key: &str, other: &Self) {
        *self.pins_mut(key) = other.pins(key).cloned().unwrap_or_default();
    }

    /// Whether what was held is still refused under this lock.
    pub fn still_refuses(&self, key: &str, held: &Held) -> bool {
        match self.standing(key, &held.subject, &held.value) {
            Standing::Unpinned | Standing::Changed => true,
            Standing::Recorded => held.rule == "on_poisoning",
            Standing::Approved => false,
        }
    }

    /// The variant that was accepted last, to compare a refused one with.
    pub fn latest(&self, key: &str, subject: &Subject) -> Option<&Canonical> {
        self.variants(key, subject)?.last().map(|variant| &variant.pin)
    }

    /// Compares the digests of `pin_files`, each with its item, and returns those that are refused.
    /// Unless `locked`, one that has no pin is recorded.
    pub fn check_files(
        &mut self,
        key: &str,
        digests: &[(String, String)],
        locked: bool,
    ) -> Vec<Held> {
        let check = |(path, digest): &(String, String)| {
            let (subject, value) =
                (Subject::File(path.clone()), Canonical::Text(format!("sha256:{digest}")));
            if !locked {
                self.record(key, &subject, &value);
            }
            let (rule, reason) = match self.standing(key, &subject, &value) {
                Standing::Changed => {
                    ("pin_files", format!("{} has changed since it was pinned", text::quote(path)))
                }
                Standing::Unpinned => {
                    ("locked", format!("{} has no pin, and --locked is on", text::quote(path)))
                }
                Standing::Recorded | Standing::Approved => return None,
            };
            Some(Held { subject, value, rule: rule.to_owned(), reason })
        };
        digests.iter().filter_map(check).collect()
    }
}

/// The SHA-256 of `bytes`, in hex.
pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// The first `digits` of [`sha256`], as a name. Stored files are found by such names.
pub fn short_digest(bytes: impl AsRef<[u8]>, digits: usize) -> String {
    sha256(bytes.as_ref()).chars().take(digits).collect()
}
