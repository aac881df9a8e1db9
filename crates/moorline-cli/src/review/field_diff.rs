//! Two definitions, compared field by field. Nothing that differs is left out or cut short, since an
//! approval covers exactly what was shown.

use std::collections::{BTreeMap, BTreeSet};

use anstream::println;
use moorline_core::lock::comparable;
use moorline_core::message::Canonical;
use moorline_core::text;

use crate::output::{BOLD, GREEN, RED};

/// One field that was added, removed or changed.
#[derive(serde::Serialize)]
pub struct Change {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    old: Option<Canonical>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<Canonical>,
}

/// The differences that count. The order of a schema's `required`, for one, does not.
pub fn changes(old: Option<&Canonical>, new: &Canonical) -> Vec<Change> {
    let mut found = Vec::new();
    compare(String::new(), old.map(comparable), Some(comparable(new)), &mut found);
    found
}

/// The members of one side, unless it is something that is shown whole.
fn members(side: Option<&Canonical>) -> Option<BTreeMap<String, Canonical>> {
    let Some(value) = side else { return Some(BTreeMap::new()) };
    let members = BTreeMap::from_iter(value.members());
    if members.is_empty() { None } else { Some(members) }
}

fn compare(path: String, old: Option<Canonical>, new: Option<Canonical>, found: &mut Vec<Change>) {
    if old == new {
        return;
    }
    let (Some(mut before), Some(mut after)) = (members(old.as_ref()), members(new.as_ref())) else {
        return found.push(Change { path, old, new });
    };
    drop((old, new));
    let keys: BTreeSet<_> = before.keys().chain(after.keys()).cloned().collect();
    for key in keys {
        let is_plain =
            !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-$".contains(c));
        let step = if is_plain { key.clone() } else { quoted(&key) };
        let path = if path.is_empty() { step } else { format!("{path}.{step}") };
        compare(path, before.remove(&key), after.remove(&key), found);
    }
}

/// Backslashes are doubled, so that a spelled-out character cannot be imitated.
pub fn quoted(words: &str) -> String {
    format!("\"{}\"", text::escape(&words.replace('\\', "\\\\").replace('"', "\\\"")))
}

fn lines(value: &Canonical) -> Vec<String> {
    match value.as_string() {
        Some(words) if !words.is_empty() => words.split_inclusive('\n').map(quoted).collect(),
        _ => vec![text::visible_json(value.as_json()).into_owned()],
    }
}

impl Change {
    pub fn print(&self) {
        if !self.path.is_empty() {
            println!("  {BOLD}{}{BOLD:#}", self.path);
        }
        let [old, new] =
            [&self.old, &self.new].map(|side| side.as_ref().map(lines).unwrap_or_default());
        let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
        let tail = old
            .iter()
            .skip(head)
            .rev()
            .zip(new.iter().skip(head).rev())
            .take_while(|(a, b)| a == b)
            .count();
        old.iter().take(head).for_each(|line| println!("      {line}"));
        old.iter()
            .take(old.len() - tail)
            .skip(head)
            .for_each(|line| println!("    {RED}- {line}{RED:#}"));
        new.iter()
            .take(new.len() - tail)
            .skip(head)
            .for_each(|line| println!("    {GREEN}+ {line}{GREEN:#}"));
        old.iter().skip(old.len() - tail).for_each(|line| println!("      {line}"));
    }
}
