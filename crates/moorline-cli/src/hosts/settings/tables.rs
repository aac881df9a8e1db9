//! Finding the tables of a file, and the entries in them.

use serde_json::Value;

use crate::hosts::syntax::Object;

/// Each value that `keys` lead to, with the keys that were taken. A `*` stands for any key.
pub fn follow<'a>(root: &'a Value, keys: &[&str]) -> Vec<(Vec<String>, &'a Value)> {
    let mut found = vec![(Vec::new(), root)];
    for wanted in keys {
        let mut next = Vec::new();
        for (at, value) in found {
            for (key, inner) in value.as_object().into_iter().flatten() {
                if *wanted == "*" || key == wanted {
                    next.push(([at.as_slice(), std::slice::from_ref(key)].concat(), inner));
                }
            }
        }
        found = next;
    }
    found
}

/// The entries of a table by name. In a list, an entry has a `name`, and a repeated one gets a number.
pub fn members(table: &Value) -> Vec<(String, &Value)> {
    let Value::Array(entries) = table else {
        let members = table.as_object().into_iter().flatten();
        return members.map(|(name, entry)| (name.clone(), entry)).collect();
    };
    let mut members: Vec<(String, &Value)> = Vec::new();
    for (number, entry) in (1..).zip(entries) {
        let name = ["name", "uses"].into_iter().find_map(|key| entry.get(key)?.as_str());
        match name.filter(|name| members.iter().all(|(other, _)| other != name)) {
            Some(name) => members.push((name.to_owned(), entry)),
            None => members.push((format!("{}-{number}", name.unwrap_or("server")), entry)),
        }
    }
    members
}

/// The entry that the keys `at` lead to.
pub fn entry_mut<'a>(root: &'a mut Value, at: &[String]) -> Option<&'a mut Object> {
    let mut value = root;
    for key in at {
        value = if value.is_array() {
            let position = members(value).iter().position(|(name, _)| name == key)?;
            value.get_mut(position)?
        } else {
            value.get_mut(key)?
        };
    }
    value.as_object_mut()
}
