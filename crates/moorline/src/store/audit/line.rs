//! The text of a record.
//!
//! Every call has two, so what a session's records share is turned into JSON once, and a record is
//! put together from such pieces. All text from outside goes through `push_text` or `push_json`.

use std::fmt::Write;
use std::hash::{BuildHasher, RandomState};
use std::net::SocketAddr;

use jiff::Timestamp;
use moorline_core::guard::{CallOutcome, Decision};
use moorline_core::policy::Policy;
use moorline_core::text;
use serde_json::{Value, json};

use super::record::{AUDIT_FORMAT, START};
use super::time_text::TimeText;

/// The most characters of a client's name or version.
const MAX_NAME: usize = 256;
/// The most bytes of a call's arguments, so that a few large calls cannot rotate the log away.
const MAX_ARGUMENTS: usize = 64 << 10;

/// What the records of one session share, as members of a JSON object.
pub(super) struct SessionKeys {
    /// From the start of the record to the value of `time`.
    start: String,
    time: TimeText,
    origin: String,
    /// `agent_id` and `session`.
    ids: String,
    /// `user` and `machine`.
    account: String,
    client: String,
    policy: String,
    /// `account`, `client` and `policy` in one piece.
    context: String,
}

/// What the writer adds to a decision.
#[derive(Clone, Copy)]
pub(super) struct Stamp<'a> {
    pub time: Timestamp,
    pub entry: &'a str,
    pub peer: Option<SocketAddr>,
    pub seq: u64,
}

impl SessionKeys {
    /// Looks up the user's name, which may block.
    pub fn new(origin: Option<&str>, agent_id: Option<&str>, policy: &Policy) -> Self {
        let machine = whoami::hostname().ok();
        let mut keys = Self {
            start: format!(r#"{START}{AUDIT_FORMAT},"time":""#),
            time: TimeText::default(),
            origin: member("origin", &json!(origin)),
            ids: member("agent_id", &json!(agent_id)) + &member("session", &json!(session_id())),
            account: member("user", &json!(user())) + &member("machine", &json!(machine)),
            client: member("client", &Value::Null),
            policy: String::new(),
            context: String::new(),
        };
        keys.set_policy(policy);
        keys
    }

    pub fn set_policy(&mut self, policy: &Policy) {
        let path = policy.path.to_string_lossy();
        self.policy = member("policy", &json!({"path": path, "digest": policy.digest}));
        self.join_context();
    }

    pub fn set_client(&mut self, name: &str, version: Option<&str>) {
        let name = text::excerpt(name, MAX_NAME);
        let version = version.map(|version| text::excerpt(version, MAX_NAME));
        self.client = member("client", &json!({"name": name, "version": version}));
        self.join_context();
    }

    fn join_context(&mut self) {
        self.context = [&*self.account, &self.client, &self.policy].concat();
    }

    /// Appends the record of `decision` to `out`, with its line break.
    pub fn write(&mut self, out: &mut String, stamp: Stamp<'_>, decision: &Decision) {
        push(out, &self.start);
        self.time.push(out, stamp.time);
        push(out, r#"","entry":"#);
        push_text(out, stamp.entry);
        push(out, &self.origin);
        match stamp.peer {
            Some(peer) => _ = write!(out, r#","peer":"{peer}""#),
            None => push(out, r#","peer":null"#),
        }
        push_verdict(out, decision);
        push(out, &self.ids);
        push_number(out, r#","seq":"#, stamp.seq);
        push(out, &self.context);
        push_call(out, decision);
        push(out, "}\n");
    }
}

fn push_verdict(out: &mut String, Decision { event, tool, verdict, .. }: &Decision) {
    push_word(out, r#","event":""#, event.as_str());
    push(out, r#","tool":"#);
    match tool {
        Some(tool) => push_text(out, tool),
        None => push(out, "null"),
    }
    push_word(out, r#","verdict":""#, verdict.action.as_str());
    push(out, r#","rule":"#);
    push_text(out, verdict.rule.as_str());
    push(out, r#","reason":"#);
    push_text(out, &verdict.reason);
}

/// `request`, and the keys that only some records have.
fn push_call(out: &mut String, decision: &Decision) {
    push(out, r#","request":"#);
    push_json(out, decision.request.as_deref().unwrap_or("null"));
    if let Some(would) = decision.verdict.would {
        push_word(out, r#","would":""#, would.as_str());
    }
    if let Some(ending) = decision.ending {
        push(
            out,
            match ending.outcome {
                CallOutcome::Ok => r#","outcome":"ok""#,
                CallOutcome::Error => r#","outcome":"error""#,
                CallOutcome::Cancelled => r#","outcome":"cancelled""#,
            },
        );
        let millis = u64::try_from(ending.duration.as_millis()).unwrap_or(u64::MAX);
        push_number(out, r#","duration_ms":"#, millis);
    }
    if let Some(arguments) = &decision.arguments {
        push(out, r#","arguments":"#);
        if arguments.len() <= MAX_ARGUMENTS {
            push_json(out, arguments);
        } else {
            let start = arguments.get(..arguments.floor_char_boundary(MAX_ARGUMENTS));
            push_text(out, &format!("{}…", start.unwrap_or_default()));
        }
    }
}

/// `,"name":value`
fn member(name: &str, value: &Value) -> String {
    let mut out = format!(r#","{name}":"#);
    push_json(&mut out, &value.to_string());
    out
}

/// A record has some thirty pieces. With this inlined for each, its code would be several times as long.
#[inline(never)]
fn push(out: &mut String, piece: &str) {
    out.push_str(piece);
}

fn push_number(out: &mut String, key: &'static str, number: u64) {
    push(out, key);
    push(out, itoa::Buffer::new().format(number));
}

/// Appends one of the log's own words. `key` ends with the opening quote.
fn push_word(out: &mut String, key: &'static str, word: &'static str) {
    push(out, key);
    push(out, word);
    push(out, "\"");
}

/// Appends `text` as a JSON string in which no character is invisible.
fn push_text(out: &mut String, text: &str) {
    if is_plain(text) {
        push(out, "\"");
        push(out, text);
        push(out, "\"");
    } else {
        push_visible(out, &Value::from(text).to_string());
    }
}

/// Whether `text` is printable ASCII, and has no character that JSON escapes.
#[inline(never)]
fn is_plain(text: &str) -> bool {
    let is_plain = |byte: u8| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\';
    // Without an early exit, the compiler tests many bytes at once.
    text.bytes().fold(true, |all, byte| all & is_plain(byte))
}

/// Appends a JSON text on one line, with no invisible character.
fn push_json(out: &mut String, json: &str) {
    if is_plain(json) { push(out, json) } else { push_visible(out, json) }
}

#[cold]
fn push_visible(out: &mut String, json: &str) {
    // In JSON these can only stand between tokens.
    out.extend(text::visible_json(json).split(['\n', '\r', '\t']));
}

/// 64 random bits. A forked child starts with its parent's random keys, so its id and the time count too.
fn session_id() -> String {
    format!("{:016x}", RandomState::new().hash_one((std::process::id(), Timestamp::now())))
}

/// The name of the process's account. In a container it may have only a number.
fn user() -> Option<String> {
    #[cfg(unix)]
    let number = Some(rustix::process::geteuid().as_raw().to_string());
    #[cfg(not(unix))]
    let number = None;
    whoami::username().ok().or(number)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use moorline_core::guard::{Ending, Event};
    use moorline_core::policy::{Action, Check, Verdict};

    use super::*;
    use crate::store::AuditRecord;

    const ODD: &str = "a\"\\\n\u{1b}[2J\u{7f}\u{202e}\u{e0041}é";

    fn line(decision: &Decision) -> String {
        let policy = Policy::parse("version: '2.0'\nservers: {}", "/p.yaml".as_ref()).unwrap();
        let mut keys = SessionKeys::new(Some(ODD), Some(ODD), &policy);
        keys.set_client(ODD, None);
        let (mut out, time) = (String::new(), Timestamp::UNIX_EPOCH);
        keys.write(&mut out, Stamp { time, entry: ODD, peer: None, seq: 7 }, decision);
        out
    }

    fn decision() -> Decision {
        let verdict = Verdict::new(Action::Warn, Check::ToolRule(ODD.to_owned()), ODD);
        Decision::new(Event::Result, verdict)
    }

    #[test]
    fn any_text_reads_back_from_one_line_that_is_safe_to_show() {
        let line = line(&Decision {
            tool: Some(ODD.to_owned()),
            verdict: Verdict { would: Some(Action::Block), ..decision().verdict },
            request: Some(json!(ODD).to_string()),
            arguments: Some(format!("{{\"version\":1,\r\n\t\"text\": {}}}", json!(ODD))),
            ending: Some(Ending { outcome: CallOutcome::Error, duration: Duration::from_secs(2) }),
            ..decision()
        });
        assert!(!line.strip_suffix('\n').unwrap().contains(text::is_invisible), "{line}");
        let value: Value = serde_json::from_str(&line).unwrap();
        for key in ["entry", "origin", "tool", "rule", "reason", "agent_id", "request"] {
            assert_eq!(value[key], ODD, "{key}");
        }
        assert_eq!(value["arguments"], json!({"version": 1, "text": ODD}));

        let after_a_cut_write = format!("{START}1,\"ti{line}");
        let (record, _) = AuditRecord::read(&after_a_cut_write).unwrap();
        assert_eq!((record.would, record.outcome), (Some(Action::Block), Some(CallOutcome::Error)));
        assert_eq!(record.duration_ms, Some(2000.0));
    }

    #[test]
    fn large_arguments_become_the_start_of_their_text() {
        let arguments = json!({"content": "é".repeat(1 << 20)}).to_string();
        let line = line(&Decision { arguments: Some(arguments), ..decision() });
        let value: Value = serde_json::from_str(&line).unwrap();
        assert!(line.len() < MAX_ARGUMENTS + 2000);
        assert!(value["arguments"].as_str().unwrap().starts_with(r#"{"content":"éé"#));
    }
}
