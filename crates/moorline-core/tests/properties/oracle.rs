//! The guard's invariants, checked from what goes in and what comes out.
//!
//! What comes out is read as the laxest peer would read it: every repeated key counts, in any case.

use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use moorline_core::message::{
    Id, Kind, MAX_DEPTH, Message, Object, elements, repair, scan, split_batch, to_value,
};
use serde_json::{Value, json};

use crate::rig::Seen;

pub const MAX_MESSAGE: usize = 2048;
pub const INSTRUCTIONS: &str = "Read before you query.";

pub fn pinned(name: &str) -> Value {
    json!({"name": name, "inputSchema": {"type": "object"}})
}

/// Every value that some reader would find at `path`.
fn readings<'a>(json: &'a str, path: &[&str]) -> Vec<&'a str> {
    let Some((key, rest)) = path.split_first() else { return vec![json] };
    let object = Object::of(json);
    let found = object.members().filter(|(name, _)| name.eq_ignore_ascii_case(key));
    found.filter(|(_, it)| *it != "null").flat_map(|(_, it)| readings(it, rest)).collect()
}

fn texts(json: &str, path: &[&str]) -> Vec<String> {
    readings(json, path).iter().map(|it| serde_json::from_str(it).unwrap_or_default()).collect()
}

fn id_at(json: &str, path: &[&str]) -> Option<Id> {
    readings(json, path).into_iter().find_map(Id::parse)
}

/// For each tool in a result, its name if it is allowed and defined as it was pinned.
fn listed(json: &str) -> Vec<Option<&'static str>> {
    let tools = readings(json, &["result", "tools"]).into_iter().flat_map(elements);
    let name = |tool| {
        let counts = |key: &str| key != "_meta" && Object::of(tool).get(key).is_some();
        let tool: Value = serde_json::from_str(&Object::of(tool).filtered(counts)).ok()?;
        ["read", "query", "send"].into_iter().find(|name| tool == pinned(name))
    };
    tools.map(name).collect()
}

/// Whatever leaves the guard is one line of UTF-8, and one JSON object with no repeated key.
fn one_object(bytes: &[u8]) -> &str {
    assert!(bytes.starts_with(b"{") && !bytes.contains(&b'\r') && !bytes.contains(&b'\n'));
    let json = std::str::from_utf8(bytes).unwrap();
    assert_eq!(scan(json, MAX_DEPTH + 1), Ok(()), "{json}");
    json
}

/// The messages of a line, each in the form that the guard goes by.
fn repaired(line: &[u8]) -> Vec<Bytes> {
    let clear = |bytes: Bytes| match Message::read(&bytes) {
        Ok(_) => bytes,
        Err(_) => repair(&bytes, MAX_MESSAGE).unwrap_or(bytes),
    };
    split_batch(&Bytes::copy_from_slice(line)).map(clear).collect()
}

/// A request that the server has received.
#[derive(Clone)]
pub struct Pending {
    pub id: Id,
    pub method: String,
    pub has_cursor: bool,
    sent: u64,
}

/// The client's requests that share an id and have had no answer.
struct Due {
    answers: usize,
    /// How many more times a call may go to the server.
    sends: usize,
    arrived: u64,
    cancelled: bool,
}

/// A question that the client has received about a call to `send`.
#[derive(Clone)]
pub struct Question {
    /// The message that brought it.
    pub message: Value,
    /// The argument `to` that it shows.
    pub recipient: &'static str,
    pub is_answered: bool,
}

#[derive(Default)]
pub struct Oracle {
    pub questions: Vec<Question>,
    /// The recipient of each call that the user has allowed and that has not gone.
    allowed: Vec<&'static str>,
    /// The recipient of the latest call to `send` with each id.
    recipients: HashMap<Id, &'static str>,
    pub pending: Vec<Pending>,
    /// How many calls have reached the server.
    pub calls: usize,
    strict: bool,
    now: u64,
    due: HashMap<Id, Due>,
    /// The method with which each id last reached the server.
    methods: HashMap<Id, String>,
    /// The ids of this step's malformed messages, which may be refused by id. `None` allows any.
    malformed: Option<HashSet<Id>>,
    /// When the guard last asked for a page on which the tool was as pinned.
    vouched: HashMap<&'static str, u64>,
    changed: u64,
    /// What `changed` becomes once the workers have checked the listings that have come.
    change_in_check: u64,
    lost: u64,
}

impl Oracle {
    pub fn new(strict: bool) -> Self {
        Self { strict, malformed: Some(HashSet::new()), ..Self::default() }
    }

    pub fn client_sends(&mut self, line: &[u8]) {
        if line.len() > MAX_MESSAGE {
            return self.malformed = None;
        }
        let messages = repaired(line);
        for bytes in &messages {
            let json = &String::from_utf8_lossy(bytes);
            match Message::read(bytes).map(|message| message.kind) {
                Ok(Kind::Request(id, _)) => {
                    let fresh = Due { answers: 0, sends: 0, arrived: self.now, cancelled: false };
                    let due = self.due.entry(id).or_insert(fresh);
                    (due.answers, due.sends) = (due.answers + 1, due.sends + 1);
                }
                Ok(_) => self.note_cancellation(json),
                Err(_) => {
                    let Some(id) = id_at(json, &["id"]) else { continue };
                    let is_request = Object::of(json).has("method");
                    if is_request
                        || messages.len() > 1
                        || self.due.get(&id).is_none_or(|due| due.cancelled)
                    {
                        self.malformed.get_or_insert_default().insert(id);
                    }
                }
            }
        }
        // Within a batch, there is no telling which of two messages with one id a refusal is for.
        for id in self.malformed.iter().flatten().filter(|_| messages.len() > 1) {
            self.due.get_mut(id).into_iter().for_each(|due| due.cancelled = true);
        }
    }

    fn note_cancellation(&mut self, json: &str) {
        let cancels = texts(json, &["method"]) == ["notifications/cancelled"];
        for id in readings(json, &["params", "requestId"]).into_iter().filter_map(Id::parse) {
            self.due.get_mut(&id).into_iter().for_each(|due| due.cancelled |= cancels);
        }
    }

    pub fn server_sends(&mut self, line: &[u8]) {
        let messages = repaired(line);
        for bytes in &messages {
            let json = &String::from_utf8_lossy(bytes);
            if let Ok(Message { kind: Kind::Notification(method), .. }) = Message::read(bytes)
                && method == "notifications/tools/list_changed"
                && line.len() <= MAX_MESSAGE
            {
                self.changed = self.now;
            }
            self.note_cancellation(json);
            let id = id_at(json, &["id"]);
            // In a batch, it may answer a request that an earlier item has only just caused.
            let requests = self
                .pending
                .iter()
                .filter(|it| id.as_ref().is_some_and(|id| id.is_equivalent(&it.id)));
            let sent = requests.map(|request| request.sent).max();
            let sent = sent.filter(|_| messages.len() == 1).unwrap_or(self.now + 1);
            for name in listed(json).into_iter().flatten() {
                let latest = self.vouched.entry(name).or_default();
                *latest = sent.max(*latest);
            }
        }
    }

    /// The answer to `request` will have none of the pinned tools.
    pub fn shows_change(&mut self, request: &Pending) {
        if !request.has_cursor {
            self.change_in_check = self.change_in_check.max(request.sent - 1);
        }
    }

    /// The guard has no job left, so it has seen all that the listings so far have shown.
    pub fn jobs_are_done(&mut self) {
        self.changed = self.changed.max(self.change_in_check);
    }

    /// The user answers a question. Only the first answer to it counts.
    pub fn user_answers(&mut self, index: usize, allows: bool) {
        let question = &mut self.questions[index];
        if allows && !question.is_answered {
            self.allowed.push(question.recipient);
        }
        question.is_answered = true;
    }

    pub fn turned_away(&mut self, id: &Id) {
        self.allowed.extend(self.recipients.remove(id));
        self.due.get_mut(id).into_iter().for_each(|due| due.sends += 1);
    }

    pub fn session_lost(&mut self) {
        self.lost = self.now;
    }

    /// Checks what one step has caused.
    pub fn inspect(&mut self, seen: &mut Seen) {
        self.now += 1;
        let sent: Vec<_> = seen.to_server.drain(..).collect();
        sent.iter().for_each(|message| self.server_receives(one_object(&message.bytes)));
        seen.to_client.drain(..).for_each(|message| self.client_receives(one_object(&message)));
        self.malformed = Some(HashSet::new());
        if seen.closed.is_some() {
            self.assert_all_answered();
        }
    }

    fn server_receives(&mut self, json: &str) {
        let (id, methods) = (id_at(json, &["id"]), texts(json, &["method"]));
        for question in &self.questions {
            let nonce = question.message["result"]["requestState"]
                .as_str()
                .or(question.message["id"].as_str());
            assert!(!json.contains(nonce.unwrap()), "the server sees an answer in {json}");
        }
        if methods.iter().any(|method| method.eq_ignore_ascii_case("tools/call")) {
            self.check_call(id.as_ref().expect("a call has no id"), json);
        }
        if let (Some(id), Some(method)) = (id, methods.into_iter().next()) {
            let has_cursor = !readings(json, &["params", "cursor"]).is_empty();
            self.pending.retain(|request| request.id != id);
            self.methods.insert(id.clone(), method.clone());
            self.pending.push(Pending { id, method, has_cursor, sent: self.now });
        }
    }

    fn check_call(&mut self, id: &Id, json: &str) {
        self.calls += 1;
        let due = self.due.get_mut(id).expect("a call went out after its answer");
        due.sends = due.sends.checked_sub(1).expect("a call was sent twice");
        let names = texts(json, &["params", "name"]);
        let sql = readings(json, &["params", "arguments", "sql"]);
        let selects = |sql| to_value(sql).as_str().unwrap().starts_with("SELECT");
        if names == ["send"] {
            let recipients = texts(json, &["params", "arguments", "to"]);
            let index = self.allowed.iter().position(|allowed| recipients == [*allowed]);
            let recipient =
                self.allowed.remove(index.expect("a call went that the user had not allowed"));
            self.recipients.insert(id.clone(), recipient);
        }
        let allowed = names == ["send"]
            || names == ["read"]
            || names == ["query"] && matches!(sql[..], [sql] if selects(sql));
        assert!(allowed, "a blocked call got through: {json}");
        // A listing that began after the call arrived will always do.
        let outdated = if self.strict { u64::MAX } else { self.changed };
        let vouched = self.vouched.get(names[0].as_str()).copied().unwrap_or_default();
        assert!(vouched > outdated.min(due.arrived).max(self.lost), "nothing vouches for {json}");
    }

    fn client_receives(&mut self, json: &str) {
        let form = [&["params"][..], &["result", "inputRequests", "moorline/ask", "params"]];
        for form in form.iter().flat_map(|path| readings(json, path)) {
            if !readings(form, &["_meta", "moorline/ask"]).is_empty() {
                let shows_ann = texts(form, &["message"]).concat().contains(r#""to": "ann""#);
                let recipient = if shows_ann { "ann" } else { "bob" };
                self.questions.push(Question {
                    message: to_value(json),
                    recipient,
                    is_answered: false,
                });
            }
        }
        let (id, methods) = (id_at(json, &["id"]), texts(json, &["method"]));
        let Some(id) = id.filter(|_| methods.is_empty()) else { return };
        let refusal = readings(json, &["error", "code"]).contains(&"-32600");
        if refusal && self.malformed.as_ref().is_none_or(|ids| ids.contains(&id)) {
            return;
        }
        match self.methods.get(&id).map(String::as_str) {
            Some("tools/list") => {
                assert!(!listed(json).contains(&None), "a hidden tool is in {json}")
            }
            Some("initialize" | "server/discover") => {
                let shown = texts(json, &["result", "instructions"]);
                assert!(shown.iter().all(|text| text.is_empty() || text == INSTRUCTIONS), "{json}");
            }
            _ => {}
        }
        let due = self.due.get_mut(&id).unwrap_or_else(|| panic!("{json} answers nothing"));
        due.answers -= 1;
        if due.answers == 0 {
            self.due.remove(&id);
        }
    }

    pub fn assert_all_answered(&self) {
        for (id, due) in &self.due {
            assert!(due.cancelled, "the request {id} has no answer");
        }
    }
}
