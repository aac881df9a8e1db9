//! Two definitions, compared field by field. Nothing that differs is left out or cut short, since an
//! approval covers exactly what was shown.

use std::collections::BTreeSet;

use anstream::println;
use moorline_core::message::Canonical;
use moorline_core::text;

use crate::output::{BOLD, GREEN, RED};

/// One field that was added, removed or changed.
#[derive(serde::Serialize)]
pub struct Change<'a> {
    path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    old: Option<&'a Canonical>,
    #[serde(skip_serializing_if = "Option::is_none")]
    new: Option<&'a Canonical>,
}

pub fn changes<'a>(old: Option<&'a Canonical>, new: &'a Canonical) -> Vec<Change<'a>> {
    let mut found = Vec::new();
    compare(String::new(), old, Some(new), &mut found);
    found
}

fn compare<'a>(
    path: String,
    old: Option<&'a Canonical>,
    new: Option<&'a Canonical>,
    found: &mut Vec<Change<'a>>,
) {
    let keys = |side: Option<&'a Canonical>| match side {
        Some(Canonical::Object(members)) if !members.is_empty() => {
            Some(members.keys().collect::<BTreeSet<_>>())
        }
        Some(_) => None,
        None => Some(BTreeSet::new()),
    };
    match (keys(old), keys(new)) {
        _ if old == new => {}
        (Some(before), Some(after)) => {
            for key in before.union(&after) {
                let plain = !key.is_empty()
                    && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-$".contains(c));
                let step = if plain { (*key).clone() } else { quoted(key) };
                let path = if path.is_empty() { step } else { format!("{path}.{step}") };
                compare(
                    path,
                    old.and_then(|old| old.get(key)),
                    new.and_then(|new| new.get(key)),
                    found,
                );
            }
        }
        _ => found.push(Change { path, old, new }),
    }
}

/// Backslashes are doubled, so that a spelled-out character cannot be imitated.
fn quoted(words: &str) -> String {
    format!("\"{}\"", text::escape(&words.replace('\\', "\\\\").replace('"', "\\\"")))
}

fn lines(value: &Canonical) -> Vec<String> {
    match value {
        Canonical::Text(words) if !words.is_empty() => {
            words.split_inclusive('\n').map(quoted).collect()
        }
        _ => {
            vec![text::visible_json(&serde_json::to_string(value).unwrap_or_default()).into_owned()]
        }
    }
}

impl Change<'_> {
    pub fn print(&self) {
        if !self.path.is_empty() {
            println!("  {BOLD}{}{BOLD:#}", self.path);
        }
        let [old, new] = [self.old, self.new].map(|side| side.map(lines).unwrap_or_default());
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
