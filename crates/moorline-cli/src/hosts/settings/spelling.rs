//! Translating an entry between its host's spelling and the usual one, which all other code works on.

use serde_json::Value;

use crate::hosts::catalog::{Host, Renamed, Spelling};
use crate::hosts::syntax::Object;

/// The entry `written` in the usual spelling.
pub fn read(host: &Host, written: &Value) -> Value {
    let Some(mut entry) = written.as_object().cloned() else { return written.clone() };
    let mut usual = Object::new();
    for (key, pointer) in renamed(host, written) {
        usual.extend(take(&mut entry, pointer).map(|value| ((*key).to_owned(), value)));
    }
    if has_command_list(host)
        && let Some((command, args)) =
            entry.get("command").and_then(|words| words.as_array()?.split_first())
    {
        usual.extend([("command".to_owned(), command.clone()), ("args".to_owned(), args.into())]);
    }
    entry.extend(usual);
    entry.into()
}

/// `usual` in the spelling of the entry `written`, whose place it takes.
pub fn write(host: &Host, written: &Value, usual: &Object) -> Object {
    let mut entry = usual.clone();
    if has_command_list(host)
        && let Some(command) = entry.remove("command")
    {
        let args = entry.remove("args").and_then(|args| args.as_array().cloned());
        entry.insert("command".into(), [vec![command], args.unwrap_or_default()].concat().into());
    }
    let moved = renamed(host, written).into_iter();
    let moved: Vec<_> = moved.filter_map(|(key, to)| Some((to, entry.remove(*key)?))).collect();
    for (pointer, value) in moved {
        match split(pointer) {
            (key, None) => _ = entry.insert(key.to_owned(), value),
            (parent, Some(key)) => {
                if let Value::Object(parent) = entry.entry(parent).or_insert(Object::new().into()) {
                    parent.insert(key.to_owned(), value);
                }
            }
        }
    }
    entry
}

fn has_command_list(host: &Host) -> bool {
    host.spellings.iter().any(|spelling| matches!(spelling, Spelling::CommandList))
}

fn renamed(host: &Host, written: &Value) -> Vec<&'static Renamed> {
    let keys = host.spellings.iter().flat_map(|spelling| match spelling {
        Spelling::Keys(keys) => *keys,
        Spelling::KeysIf { present, keys } if written.pointer(present).is_some() => keys,
        _ => &[],
    });
    keys.collect()
}

/// Removes the value at `pointer`, and its parent if that leaves it empty.
fn take(entry: &mut Object, pointer: &str) -> Option<Value> {
    let (first, second) = split(pointer);
    let Some(key) = second else { return entry.remove(first) };
    let parent = entry.get_mut(first)?.as_object_mut()?;
    let value = parent.remove(key)?;
    if parent.is_empty() {
        entry.remove(first);
    }
    Some(value)
}

/// The one or two keys of a pointer.
fn split(pointer: &str) -> (&str, Option<&str>) {
    let keys = pointer.trim_start_matches('/');
    keys.split_once('/').map_or((keys, None), |(first, second)| (first, Some(second)))
}
