//! Carrying what the user has set in an entry's `transport` over to a changed command or URL.

use serde_json::Value;

use crate::hosts::syntax::Object;

/// The keys that say what is started or dialled. All others are the user's restrictions, and stay.
const ORIGIN_KEYS: [&str; 6] = ["type", "command", "args", "url", "headers", "pin_files"];

/// `new`, with every restriction of `old` that can apply to it.
pub fn transport(old: &Object, new: &Object) -> Object {
    let is_command = |transport: &Object| transport.get("type").is_some_and(|kind| kind == "stdio");
    if is_command(old) != is_command(new) {
        return new.clone();
    }
    let mut merged = old.clone();
    merged.retain(|key, _| !ORIGIN_KEYS.contains(&key.as_str()));
    // These hold credentials, which are meant for the server that had them.
    if host(old) != host(new) {
        merged.retain(|key, _| !["oauth", "client_cert", "client_key"].contains(&key.as_str()));
    }
    for (key, value) in new {
        match (merged.get_mut(key), value) {
            (Some(Value::Object(table)), Value::Object(more)) => table.extend(more.clone()),
            // An entry that does not pin its address again stays so.
            _ if key == "on_pin_lost" => {}
            _ => _ = merged.insert(key.clone(), value.clone()),
        }
    }
    let mut pinned = list(new, "pin_files").to_vec();
    for item in list(old, "pin_files") {
        if !pinned.contains(item) && !is_in_command(old, item) {
            pinned.push(item.clone());
        }
    }
    if !pinned.is_empty() {
        merged.insert("pin_files".into(), pinned.into());
    }
    merged
}

fn list<'a>(transport: &'a Object, key: &str) -> &'a [Value] {
    transport.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

fn host(transport: &Object) -> Option<url::Origin> {
    Some(url::Url::parse(transport.get("url")?.as_str()?).ok()?.origin())
}

/// Whether an item of `pin_files` is a script of the command, as opposed to one that the user added.
fn is_in_command(transport: &Object, item: &Value) -> bool {
    let name = |word: &Value| {
        let path = std::path::Path::new(word.get("path").unwrap_or(word).as_str()?);
        path.extension().and(path.file_name()).map(ToOwned::to_owned)
    };
    let mut words = transport.get("command").into_iter().chain(list(transport, "args"));
    name(item).is_some() && words.any(|word| name(word) == name(item))
}
