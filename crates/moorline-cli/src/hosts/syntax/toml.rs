//! TOML.

use std::collections::{HashMap, VecDeque};

use serde_json::Value;
use toml_edit::{Array, Decor, DocumentMut, InlineTable, Item, Key, RawString, TableLike};

use super::{Changes, Object, line_end, lost, new_front};

fn tree(text: &str) -> Result<DocumentMut, String> {
    text.parse().map_err(|error: toml_edit::TomlError| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
        format!("line {line}: {}", error.message())
    })
}

pub fn parse(text: &str) -> Result<Object, String> {
    Ok(read_table(tree(text)?.as_table()))
}

fn read_table(table: &dyn TableLike) -> Object {
    let read_item =
        |item: &Item| item.clone().into_value().map_or(Value::Null, |value| read(&value));
    table.iter().map(|(key, item)| (key.to_owned(), read_item(item))).collect()
}

fn read(value: &toml_edit::Value) -> Value {
    match value {
        toml_edit::Value::String(text) => text.value().as_str().into(),
        toml_edit::Value::Integer(number) => (*number.value()).into(),
        toml_edit::Value::Float(number) => (*number.value()).into(),
        toml_edit::Value::Boolean(flag) => (*flag.value()).into(),
        toml_edit::Value::Datetime(time) => time.value().to_string().into(),
        toml_edit::Value::Array(array) => array.iter().map(read).collect(),
        toml_edit::Value::InlineTable(table) => read_table(table).into(),
    }
}

pub fn edit(text: &str, present: &Object, wanted: &Object) -> Result<String, String> {
    let mut document = tree(text)?;
    update(document.as_table_mut(), present, wanted);
    Ok(with_line_ends_of(text, &document.to_string()))
}

/// The printer ends every line with a line feed. Here each gets back the end that it had.
fn with_line_ends_of(original: &str, printed: &str) -> String {
    let mut ends: HashMap<&str, VecDeque<&str>> = HashMap::new();
    for line in original.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
        ends.entry(line.trim_end_matches(['\r', '\n'])).or_default().push_back(line_end(line));
    }
    let (mut text, mut end) = (String::new(), line_end(original));
    for line in printed.lines() {
        end = ends.get_mut(line).and_then(VecDeque::pop_front).unwrap_or(end);
        text.extend([line, end]);
    }
    if !original.ends_with('\n') {
        text.truncate(text.len().saturating_sub(end.len()));
    }
    text
}

fn update(table: &mut dyn TableLike, old: &Object, new: &Object) {
    let changes = Changes::between(old, new);
    let comments_before = comments(table);
    // A table cannot rename a key or insert one in the middle, so it is taken apart and filled again.
    let mut rows = rows(table);
    rows.retain(|(key, _)| !changes.removed.contains(&key.get()));
    for (from, to, was, is) in changes.changed {
        let Some((key, item)) = rows.iter_mut().find(|(key, _)| key.get() == from) else {
            continue;
        };
        if from != to {
            *key = Key::new(to).with_leaf_decor(key.leaf_decor().clone());
        }
        update_item(item, was, is);
    }
    for (name, value) in changes.added {
        let anchor = rows.iter().position(|(key, _)| Some(key.get()) == Changes::anchor(name));
        let mut key = Key::new(name);
        if let Some((first, _)) = rows.iter().find(|(_, item)| item.is_value()) {
            let indent = raw(first.leaf_decor().prefix()).rsplit('\n').next().unwrap_or_default();
            key.leaf_decor_mut().set_prefix(indent);
        }
        rows.insert(anchor.map_or(rows.len(), |index| index + 1), (key, Item::Value(write(value))));
    }
    table.clear();
    for (key, item) in rows {
        table.entry_format(&key).or_insert(item);
    }

    // The comments of what was removed go above the first key.
    let lost: String = lost(comments_before, &comments(table))
        .iter()
        .map(|comment| format!("{comment}\n"))
        .collect();
    if let Some((mut key, _)) =
        table.iter_mut().find(|(_, item)| item.is_value()).filter(|_| !lost.is_empty())
    {
        let prefix = format!("{lost}{}", raw(key.leaf_decor().prefix()));
        key.leaf_decor_mut().set_prefix(prefix);
    }
}

fn update_item(item: &mut Item, was: &Value, is: &Value) {
    if let (Some(table), Value::Object(was), Value::Object(is)) =
        (item.as_table_like_mut(), was, is)
    {
        update(table, was, is);
    } else if let (Some(array), Value::Array(was), Value::Array(is)) =
        (item.as_array_mut(), was, is)
    {
        let (dropped, front) = new_front(was, is);
        update_array(array, dropped, front);
    } else if was != is {
        let mut value = write(is);
        *value.decor_mut() = item.as_value().map(|old| old.decor().clone()).unwrap_or_default();
        *item = Item::Value(value);
    }
}

fn update_array(array: &mut Array, dropped: usize, front: &[Value]) {
    let opening = raw(array.get(0).and_then(|first| first.decor().prefix())).to_owned();
    // One element a line stays one element a line.
    let gap = opening.rsplit_once('\n').map_or(" ".to_owned(), |(_, indent)| format!("\n{indent}"));
    for _ in 0..dropped {
        array.remove(0);
    }
    for (index, value) in front.iter().enumerate() {
        array.insert_formatted(index, write(value));
    }
    for (index, value) in array.iter_mut().enumerate().take(front.len() + 1) {
        if !raw(value.decor().prefix()).contains('#') {
            value.decor_mut().set_prefix(if index == 0 && gap == " " { "" } else { &gap });
        }
    }
}

fn rows(table: &dyn TableLike) -> Vec<(Key, Item)> {
    table.iter().filter_map(|(key, item)| Some((table.key(key)?.clone(), item.clone()))).collect()
}

fn raw(text: Option<&RawString>) -> &str {
    text.and_then(RawString::as_str).unwrap_or_default()
}

fn comments(table: &dyn TableLike) -> Vec<String> {
    let mut found = Vec::new();
    for (key, item) in rows(table) {
        let mut decors: Vec<&Decor> = vec![key.leaf_decor()];
        decors.extend(item.as_table().map(|table| table.decor()));
        decors.extend(item.as_value().map(|value| value.decor()));
        decors.extend(item.as_array().into_iter().flatten().map(|value| value.decor()));
        let texts = decors.into_iter().flat_map(|decor| [decor.prefix(), decor.suffix()]);
        let lines =
            texts.chain([item.as_array().map(Array::trailing)]).flat_map(|text| raw(text).lines());
        found.extend(lines.map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned));
        found.extend(item.as_table_like().map(comments).unwrap_or_default());
    }
    found
}

fn write(value: &Value) -> toml_edit::Value {
    match value {
        Value::String(text) => text.into(),
        Value::Bool(flag) => (*flag).into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        Value::Array(values) => values.iter().map(write).collect::<Array>().into(),
        Value::Object(object) => {
            object.iter().map(|(key, value)| (key, write(value))).collect::<InlineTable>().into()
        }
        // TOML has no null, and no value that was read from it is one.
        Value::Null => "".into(),
    }
}
