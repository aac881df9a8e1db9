//! Each limit, from both sides.

use moorline_core::guard::{
    MAX_DEFINITION, MAX_LISTING, MAX_PAGES, MAX_PENDING, MAX_PENDING_IDS, MAX_TOOLS, Settings,
};
use moorline_core::message::{MAX_BATCH, MAX_DEPTH, MAX_KEYS};
use serde_json::json;

use crate::rig::settings;
use crate::session::*;

fn small() -> Session {
    Session::open(Era::Handshake, ALLOW_ALL, Settings { max_message: 2000, ..settings() })
}

/// A message over the limit of [`small`], with its id first and with its id last.
fn oversized(id: u64, key: &str) -> [String; 2] {
    let method = if key == "params" { r#""method":"m","# } else { "" };
    let body = format!(r#"{method}"{key}":{{"id":77,"text":"{}"}}"#, "x".repeat(2000));
    [
        format!(r#"{{"jsonrpc":"2.0","id":{id},{body}}}"#),
        format!(r#"{{{body},"jsonrpc":"2.0","id":{id}}}"#),
    ]
}

#[test]
fn an_oversized_message_fails_only_the_request_that_it_belongs_to() {
    for form in 0..2 {
        let mut session = small();
        let [open, failing] = [(); 2].map(|()| session.send("ping", json!({})));
        let (ping, _) = (session.take(), session.take());

        session.server(&*oversized(failing, "result")[form]);
        session.client(&*oversized(9, "params")[form]);
        for (reply, id) in session.messages().iter().zip([failing, 9]) {
            assert_error(reply, "limit of 2000 bytes");
            assert_eq!(reply["id"], id);
        }

        // The server's ids are its own, so none of this concerns the client's open request.
        session.server(&*oversized(open, "params")[form]);
        assert_error(&session.take(), "limit of 2000 bytes");
        session.server(json!({"jsonrpc": "2.0", "id": open, "method": "roots/list"}).to_string());
        session.only_message();
        session.client(&*oversized(open, "result")[form]);
        assert_error(&session.take(), "limit of 2000 bytes");
        session.server(
            json!({"jsonrpc": "2.0", "method": "log", "params": "x".repeat(2000)}).to_string(),
        );
        session.answer(&ping);
        assert_eq!(session.only_message()["result"], json!({}));
    }
}

#[test]
fn nesting() {
    let mut session = Session::plain();
    for (depth, passes) in [(MAX_DEPTH, true), (MAX_DEPTH + 1, false), (100_000, false)] {
        let params = "[".repeat(depth - 1) + &"]".repeat(depth - 1);
        session.client(format!(
            r#"{{"jsonrpc":"2.0","id":"{depth}","method":"m","params":{params}}}"#
        ));
        assert_eq!(session.seen.to_server.pop_front().is_some(), passes);
        if !passes {
            assert_error(&session.only_message(), "nested more than 512");
        }
    }
}

#[test]
fn the_deepest_result_is_repaired_and_checked_on_an_ordinary_stack() {
    let deep = r#"{"a":"#.repeat(MAX_DEPTH - 4) + "{}" + &"}".repeat(MAX_DEPTH - 4);
    let recursive = json!({"type": "object", "additionalProperties": {"$ref": "#"}});
    for (schema, passes) in [
        (json!({"type": "object", "required": ["x"]}), true),
        (json!({"properties": {"x": {"not": {"enum": [{"a": {}}]}}}}), true),
        (json!({"required": ["y"]}), false),
        (recursive, false),
    ] {
        let mut session = Session::plain();
        session.pages[0][0]["outputSchema"] = schema.clone();
        session.list();
        let id = session.send_call("read");
        session.take();
        session.server(format!(
            r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[],"structuredContent":{{"x":{deep},"x": {}}}}}}}"#,
            deep.replace(':', ": ")
        ));
        let reply = session.seen.to_client.pop_front().unwrap();
        assert_eq!(String::from_utf8_lossy(reply.as_ref()).contains(&deep), passes, "{schema}");
    }
}

#[test]
fn nesting_in_a_definition() {
    let nested = |depth| (1..depth).fold(json!(1), |inner, _| json!([inner]));
    let mut session = Session::plain();
    session.pages[0][0]["x-tree"] = nested(129);
    session.pages[0][1]["x-tree"] = nested(100);
    assert_eq!(session.list(), ["write"]);
    session.refuses("read", json!({}), "128 levels");
}

#[test]
fn keys_in_an_object() {
    let mut session = Session::plain();
    let members: Vec<_> = (0..MAX_KEYS).map(|number| format!(r#""{number}":0"#)).collect();
    let params = members.join(",");
    session.client(format!(r#"{{"jsonrpc":"2.0","id":1,"method":"m","params":{{{params}}}}}"#));
    assert_error(&session.only_message(), "more than 1000000 keys");
    session.assert_quiet();
}

#[test]
fn tools_in_a_listing() {
    let mut session = Session::plain();
    let tools: Vec<_> = (0..MAX_TOOLS).map(|number| json!({"name": number.to_string()})).collect();
    session.pages = vec![tools, Vec::new()];
    assert_eq!(session.list().len(), MAX_TOOLS);
    session.runs("9999", json!({}));
    session.pages[1].push(tool("one_more"));
    assert_error(&session.ask("tools/list", json!({})), "limit of 10000 tools");
    session.refuses("9999", json!({}), "limit of 10000 tools");
}

#[test]
fn pages_in_a_listing() {
    let mut session = Session::plain();
    session.pages.extend((1..MAX_PAGES).map(|number| vec![tool(&number.to_string())]));
    assert_eq!(session.list(), ["read", "write"]);
    session.pages.push(Vec::new());
    assert_error(&session.ask("tools/list", json!({})), "limit of 1000 pages");
}

#[test]
fn bytes_to_screen() {
    let mut session = Session::plain();
    session.pages[0][0] = described("read", &"x".repeat(MAX_DEFINITION));
    assert_eq!(session.list(), ["write"]);
    session.refuses("read", json!({}), "cannot be screened");

    let mut session = session.again(settings());
    session.instructions = Some("x".repeat(MAX_DEFINITION));
    assert_eq!(session.greet()["result"].get("instructions"), None);
    session.assert_logged("instructions block limit");

    let id = session.send("tools/list", json!({}));
    session.server(format!(
        r#"{{"jsonrpc":"2.0","id":{id},"result":{{"tools":["{}"]}}}}"#,
        "x".repeat(MAX_LISTING)
    ));
    assert_error(&session.only_message(), &format!("limit of {MAX_LISTING} bytes"));
}

#[test]
fn open_requests_and_batches() {
    let mut session = Session::plain();
    let batch = |ids: std::ops::Range<usize>| {
        let pings: Vec<_> =
            ids.map(|id| format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#)).collect();
        format!("[{}]", pings.join(","))
    };
    session.client(batch(0..MAX_BATCH + 1));
    assert_error(&session.only_message(), "over 10000 messages");
    session.assert_quiet();

    for start in (0..=MAX_PENDING).step_by(MAX_BATCH) {
        session.client(batch(start..(start + MAX_BATCH).min(MAX_PENDING + 1)));
    }
    assert_error(&session.only_message(), "requests are open already");
    assert_eq!(session.seen.to_server.len(), MAX_PENDING);
}

#[test]
fn bytes_that_wait() {
    let mut session = small();
    for _ in 0..3 {
        session
            .send("tools/call", json!({"name": "read", "arguments": {"text": "x".repeat(1500)}}));
    }
    assert_error(&session.only_message(), "too many requests are waiting");
    session.serve();
    assert_eq!(session.messages().len(), 2);
}

#[test]
fn what_is_remembered_of_requests() {
    let mut session = Session::plain();
    let ping = |letter: &str| {
        json!({"jsonrpc": "2.0", "id": letter.repeat(MAX_PENDING_IDS / 2), "method": "ping"})
            .to_string()
    };
    session.server(ping("a"));
    assert_eq!(session.only_message()["method"], "ping");
    session.server(ping("b"));
    assert_error(&session.take(), "too many of the server's requests");
    session.client(ping("a"));
    session.take();
    session.client(ping("b"));
    assert_error(&session.only_message(), "the ids of the open requests");

    for _ in 0..1025 {
        let id = session.send("ping", json!({}));
        session.cancel(id);
    }
    session.serve();
    assert_eq!(session.messages().len(), 1024);
}
