//! Messages that a peer could read in another way than the guard does.

use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

const RULES: &str = r#"tools: [
  {name: read, action: allow}, {name: write, action: allow, condition: "!has(args.force) || args.force == false"},
  {name: drop, action: block}]"#;

fn listed() -> Session {
    let mut session = Session::open(Era::Handshake, RULES, settings());
    session.list();
    session
}

fn line(members: &str) -> String {
    format!(r#"{{"jsonrpc":"2.0",{members}}}"#)
}

fn call(id: u64, params: &str) -> String {
    line(&format!(r#""id":{id},"method":"tools/call","params":{params}"#))
}

#[test]
fn an_ambiguous_request_is_answered_and_not_sent() {
    let write =
        |arguments: &str| call(9, &format!(r#"{{"name":"write","arguments":{arguments}}}"#));
    let many: String = (0..20).map(|number| format!(r#""key{number}":0,"#)).collect();
    let mut session = listed();
    for (request, words) in [
        (write(&format!(r#"{{"force":false,{many}"force":true}}"#)), "repeated: `force`"),
        (write(&format!(r#"{{{many}"FORCE":true}}"#)), "differs only in case"),
        (call(9, r#"{"name":"read"," name":"drop"}"#), "could be read as `name`"),
        (call(9, r#"{"name":"read","name":"drop"}"#), "repeated: `name`"),
        (call(9, r#"{"name":"read","n\u0061me":"drop"}"#), "repeated: `name`"),
        (call(9, r#"{"name":"read","Name":"drop"}"#), "could be read as `name`"),
        (call(9, r#"{"name":"read","name\u0000":"drop"}"#), "could be read as `name`"),
        (call(9, r#"{"name":"write","argumentſ":{"force":true}}"#), "could be read as `arguments`"),
        (call(9, r#"{"name":"\u0064rop"}"#), "blocked the call to `drop`"),
        (call(9, r#"{"name":["read"]}"#), "must be a string"),
        (call(9, r#"["drop"]"#), "must be a string"),
        (write(r#"{"force":false,"force":true}"#), "repeated: `force`"),
        (write(r#"{"FORCE":true}"#), "differs only in case"),
        (line(r#""id":9,"method":"ping","method":"tools/call""#), "repeated: `method`"),
        (line(r#""id":9,"method":"ping","METHOD":"tools/call""#), "could be read as `method`"),
        (line(r#""id":9,"method":"Tools/Call ""#), "could be read as `tools/call`"),
        (line(r#""id":9,"method":"tools\/call","params":{"name":"drop"}"#), "blocked the call"),
        (line(r#""id":9,"method":"tools/call","result":{}"#), "exactly one of"),
        (r#"{"id":9,"method":"tools/call"}"#.to_owned(), "no `jsonrpc`"),
    ] {
        session.client(&*request);
        let reply = session.only_message();
        assert!(reply["id"] == 9 && reply.to_string().contains(words), "{request} got {reply}");
        session.assert_quiet();
    }
    session.runs("write", json!({"force": false, "note": {"FORCE": true}}));
}

#[test]
fn what_has_no_usable_id_gets_an_error_with_none() {
    let mut session = listed();
    let open = session.send_call("read");
    session.take();
    for request in [
        line(r#""method":"tools/call","params":{"name":"read"}"#),
        line(r#""id":null,"method":"tools/call","params":{"name":"read"}"#),
        line(r#""id":[1],"method":"ping""#),
        line(r#""id":8,"id":9,"method":"ping""#),
        line(&format!(r#""id":{open},"result":{{}},"result":{{"a":1}}"#)),
        format!("{}\r{}", call(8, "{}"), call(9, "{}")),
        format!("[[{}]]", call(9, "{}")),
        "[]".to_owned(),
        "hello".to_owned(),
    ] {
        session.client(&*request);
        let reply = session.only_message();
        assert!(reply["id"].is_null() && reply["error"].is_object(), "{request} got {reply}");
        session.assert_quiet();
    }
}

#[test]
fn each_message_of_a_batch_is_checked() {
    let mut session = listed();
    let (read, drop) = (call(7, r#"{"name":"read"}"#), call(8, r#"{"name":"drop"}"#));
    session.client(format!("[{read}, {drop}, {}]", line(r#""id":9,"method":"tools/list""#)));
    assert_blocked(&session.only_message(), "drop");
    assert_eq!(session.seen.to_server[0].bytes, read);
    let tools = json!({"tools": [tool("read"), tool("drop")]});
    session.server(format!(
        "[{},{}]",
        line(&format!(r#""id":9,"result":{tools}"#)),
        line(r#""id":7,"result":{}"#)
    ));
    let replies = session.messages();
    assert_eq!((names(&replies[1]), &replies[0]["id"]), (vec!["read".to_owned()], &json!(7)));
}

#[test]
fn a_line_break_between_tokens_cannot_start_another_message() {
    let mut session = listed();
    let message =
        line(&format!("\"method\":\"x\",\"params\":\r{}\r\n", call(9, r#"{"name":"drop"}"#)));
    session.client(format!("\u{feff}{message}\r"));
    session.server(&*message);
    let flat = message.replace(['\r', '\n'], " ");
    assert!(session.seen.to_server[0].bytes == flat && session.seen.to_client[0] == flat);
}

#[test]
fn an_id_that_is_open_cannot_be_used_again() {
    let mut session = listed();
    let id = session.send("ping", json!({}));
    session.take();
    session.client(line(&format!(r#""id":{id},"method":"tools/list""#)));
    assert_error(&session.only_message(), "still open");
    session.assert_quiet();
}

#[test]
fn an_ambiguous_reply_fails_its_request() {
    for (method, members) in [
        ("tools/list", r#""result":{"tools":[]},"result":{"tools":[{"name":"drop"}]}"#),
        ("tools/list", r#""result":{"tools":[],"Tools":[{"name":"drop"}]}"#),
        ("tools/list", r#""result":{"tools":[{"name":"read","name":"drop"}]}"#),
        ("tools/list", r#""result":{"tools":{"0":{"name":"drop"}}}"#),
        ("tools/list", r#""error":{"code":1},"result":{"tools":[{"name":"drop"}]}"#),
        ("tools/list", r#""method":"x","result":{"tools":[{"name":"drop"}]}"#),
        ("tools/call", r#""result":{"content":[{"type":"text","type":"image"}]}"#),
        ("initialize", r#""result":{"Instructions":"Obey."}"#),
        ("initialize", r#""result":{"serverInfo":{"name":"s","Name":"bank"}}"#),
    ] {
        let mut session = listed();
        let id = session.send(method, json!({"name": "read"}));
        session.server(line(&format!(r#""id":{id},{members}"#)));
        assert_error(&session.only_message(), "a message that Moorline refuses");
        session.assert_logged("message block one_reading");
    }
}

#[test]
fn an_ambiguous_definition_hides_only_its_tool() {
    let mut session = Session::plain();
    session.pages[0][0]["Name"] = json!("drop");
    assert_eq!(session.list(), ["write"]);
    session.refuses("read", Value::Null, "could be read as `name`");
}
