//! Repairs of a message that is odd in form but has one meaning.
//!
//! The guard checks only the repaired form, and forwards only that form.

use std::collections::HashMap;
use std::ops::Range;
use std::str::Utf8Chunk;

use bytes::Bytes;

use super::canonical::Canonical;
use super::frame::{VERSION, is_error_object};
use super::object::{Object, edit};
use super::reply::INTERNAL_ERROR;
use super::scan::{Fault, MAX_DEPTH, scan};
use super::tokens::{Tokens, json_string, replace_tokens, strict_string, string_value};

/// The clear form of `message`, or `None` if no repair applies to it. Replacing bytes that are not
/// UTF-8 can make a message three times as long, and is not done beyond `max_length`.
#[cold]
pub fn repair(message: &[u8], max_length: usize) -> Option<Bytes> {
    let decoded_length = |chunk: Utf8Chunk<'_>| {
        let replacement =
            if chunk.invalid().is_empty() { 0 } else { char::REPLACEMENT_CHARACTER.len_utf8() };
        chunk.valid().len() + replacement
    };
    if !message.starts_with(b"{")
        || message.utf8_chunks().map(decoded_length).sum::<usize>() > max_length
    {
        return None;
    }
    let mut text = replace_tokens(&String::from_utf8_lossy(message), clear_token).into_owned();
    if let Err(Fault::RepeatedKey(_)) = scan(&text, MAX_DEPTH)
        && let Some(merged) = merge_repeats(&text)
    {
        text = merged;
    }
    if let Some(reply) = Object::parse(&text).ok().and_then(|envelope| clear_reply(&envelope)) {
        text = reply;
    }
    (text.as_bytes() != message).then(|| text.into())
}

/// Python writes numbers that JSON lacks, and JavaScript may cut a key inside a surrogate pair.
fn clear_token(token: &str, is_key: bool) -> Option<String> {
    match token {
        "NaN" => Some("null".to_owned()),
        // Every parser that takes these at all reads them as infinite.
        "Infinity" => Some("1e999".to_owned()),
        "-Infinity" => Some("-1e999".to_owned()),
        _ if is_key && strict_string(token).is_none() => Some(json_string(&string_value(token)?)),
        _ => None,
    }
}

/// The clear form of a reply whose envelope is odd.
fn clear_reply(envelope: &Object<'_>) -> Option<String> {
    let has_result = envelope.get("result").is_some_and(|result| result.starts_with('{'));
    // Without `jsonrpc`, it must be nothing other than a reply. A log line has further members.
    let is_bare = envelope.has("id")
        && (has_result || envelope.object("error").has("code"))
        && envelope.members().all(|(key, _)| matches!(key, "id" | "result" | "error"));
    if envelope.get("method").is_some() || !envelope.has("jsonrpc") && !is_bare {
        return None;
    }
    let reply = match (envelope.get("result"), envelope.get("error")) {
        (Some(_), Some("false" | "{}" | "\"\"")) => envelope.with("error", None),
        (None, Some(error)) => envelope.with("error", Some(&clear_error(error))),
        (None, None) if envelope.has("result") => envelope.with("result", Some("{}")),
        _ => envelope.filtered(|_| true),
    };
    Some(edit(&reply, &["jsonrpc"], Some(VERSION)))
}

/// `error` with the code and the message that every error must have.
fn clear_error(error: &str) -> String {
    if is_error_object(error) {
        return error.to_owned();
    }
    let members = Object::of(error);
    let code = members.get("code").and_then(|code| code.trim_matches('"').parse().ok());
    let message = members.get("message").unwrap_or(error);
    let message = if message.starts_with('"') { message.to_owned() } else { json_string(message) };
    let with_code = members.with("code", Some(&code.unwrap_or(INTERNAL_ERROR).to_string()));
    edit(&with_code, &["message"], Some(&message))
}

/// Valid JSON with each repeated key written once. It is `None` if the values of a key differ.
fn merge_repeats(json: &str) -> Option<String> {
    let mut tokens = Tokens::new(json);
    let mut out = String::with_capacity(json.len());
    copy_value(tokens.next()?, &mut tokens, &mut out)?;
    Some(out)
}

fn copy_value(first: &str, tokens: &mut Tokens<'_>, out: &mut String) -> Option<()> {
    out.push_str(first);
    match first {
        "[" => {
            let start = out.len();
            while let Some(token) = tokens.next_inside() {
                if out.len() > start {
                    out.push(',');
                }
                copy_value(token, tokens, out)?;
            }
            out.push(']');
        }
        "{" => {
            copy_members(tokens, out)?;
            out.push('}');
        }
        _ => {}
    }
    Some(())
}

/// Where the first value of a key was written, and its canonical form once that has been needed.
struct FirstValue {
    range: Range<usize>,
    canonical: Option<Canonical>,
}

fn copy_members(tokens: &mut Tokens<'_>, out: &mut String) -> Option<()> {
    let mut seen: HashMap<_, FirstValue> = HashMap::new();
    while let Some(key_token) = tokens.next_inside() {
        let member_start = out.len();
        if !seen.is_empty() {
            out.push(',');
        }
        out.push_str(key_token);
        out.push(':');
        let value_start = out.len();
        copy_value(tokens.next()?, tokens, out)?;

        let key = strict_string(key_token)?;
        let Some(first) = seen.get_mut(&key) else {
            seen.insert(key, FirstValue { range: value_start..out.len(), canonical: None });
            continue;
        };
        let (earlier, later) = (out.get(first.range.clone())?, out.get(value_start..)?);
        if earlier != later
            && *first.canonical.get_or_insert_with(|| Canonical::new(earlier))
                != Canonical::new(later)
        {
            return None;
        }
        out.truncate(member_start);
    }
    Some(())
}
