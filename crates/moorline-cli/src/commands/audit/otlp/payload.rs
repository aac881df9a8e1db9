//! Records as an `ExportLogsServiceRequest`, in the JSON encoding of OTLP.
//!
//! That encoding has 64-bit integers as strings, and enums as numbers.

use std::collections::BTreeMap;

use jiff::Timestamp;
use moorline::internal::{AUDIT_FORMAT, AuditRecord};
use moorline_core::guard::Event;
use moorline_core::policy::{Action, Check};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

/// The body of a request. Each of `lines` is the text of a record.
pub fn request(lines: &[String]) -> String {
    let now = Timestamp::now();
    let mut by_machine: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for (record, line) in lines.iter().filter_map(|line| AuditRecord::read(line)) {
        by_machine.entry(record.machine.clone()).or_default().push(log_record(&record, line, now));
    }
    let scope = json!({"name": "moorline", "version": env!("CARGO_PKG_VERSION")});
    let resources = by_machine.into_iter().map(|(machine, records)| {
        let mut attributes = vec![text_attribute("service.name", "moorline")];
        attributes.extend(machine.map(|machine| text_attribute("host.name", &machine)));
        json!({
            "resource": {"attributes": attributes},
            "scopeLogs": [{"scope": scope, "logRecords": records}],
        })
    });
    json!({"resourceLogs": resources.collect::<Vec<_>>()}).to_string()
}

/// A record which says that the collector has refused the one on `line`, and repeats none of its text.
pub fn note_about(line: &str) -> String {
    let record = AuditRecord::read(line).map(|(record, _)| record);
    let time = record.as_ref().map(|record| record.time).unwrap_or_default();
    let note = json!({
        "version": AUDIT_FORMAT,
        "time": Timestamp::now(),
        "entry": "",
        "event": Event::Audit.as_str(),
        "verdict": Action::Warn,
        "rule": Check::Audit.as_str(),
        "reason": format!("the collector refused the record of {time}, which stays in the local log"),
        "session": record.as_ref().map(|record| &record.session),
        "machine": record.as_ref().map(|record| &record.machine),
    });
    note.to_string()
}

fn log_record(record: &AuditRecord<'_>, line: &str, now: Timestamp) -> Value {
    let (severity_number, severity_text) = match record.verdict {
        Action::Allow | Action::Ask => (9, "INFO"),
        Action::Warn => (13, "WARN"),
        Action::Block => (17, "ERROR"),
    };
    // By this a backend can drop a record whose acknowledgement was lost.
    let uid = format!("{:.32x}", Sha256::digest(line));
    let mut attributes = vec![text_attribute("log.record.uid", &uid)];
    for (key, value) in members(line) {
        match key.as_str() {
            "time" => {}
            "client" | "policy" => attributes.extend(
                members(value.get())
                    .iter()
                    .filter_map(|(inner, value)| attribute(&format!("{key}.{inner}"), value)),
            ),
            // An id may be a number or a string, and many backends want one type for each key.
            "request" if value.get().parse::<i64>().is_ok() => {
                attributes.push(text_attribute("moorline.request", value.get()));
            }
            _ => attributes.extend(attribute(&key, value)),
        }
    }
    json!({
        "timeUnixNano": nanoseconds(record.time),
        "observedTimeUnixNano": nanoseconds(now),
        "severityNumber": severity_number,
        "severityText": severity_text,
        "body": {"stringValue": line},
        "attributes": attributes,
    })
}

fn members(object: &str) -> BTreeMap<String, &RawValue> {
    serde_json::from_str(object).unwrap_or_default()
}

/// `moorline.KEY`, unless the value is null. Anything but a string or an integer stays JSON text.
fn attribute(key: &str, value: &RawValue) -> Option<Value> {
    let (key, json) = (format!("moorline.{key}"), value.get());
    if json == "null" {
        return None;
    }
    if json.parse::<i64>().is_ok() {
        return Some(json!({"key": key, "value": {"intValue": json}}));
    }
    Some(text_attribute(&key, serde_json::from_str::<String>(json).as_deref().unwrap_or(json)))
}

fn text_attribute(key: &str, text: &str) -> Value {
    json!({"key": key, "value": {"stringValue": text}})
}

/// OTLP has 0 for a time that it cannot hold.
fn nanoseconds(time: Timestamp) -> String {
    u64::try_from(time.as_nanosecond()).unwrap_or(0).to_string()
}
