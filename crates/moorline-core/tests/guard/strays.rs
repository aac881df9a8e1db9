//! Output of the server that answers no request, or that may be a spoiled reply.

use moorline_core::Error;
use moorline_core::message::ServerEvent;
use serde_json::{Value, json};

use crate::session::*;

/// A session with one pending call, whose id is 3.
fn calling() -> (Session, Value) {
    let mut session = Session::plain();
    session.list();
    assert_eq!(session.send_call("read"), 3);
    let call = session.take();
    (session, call)
}

#[track_caller]
fn assert_answered_after(session: &mut Session, call: &Value, seconds: u64) {
    session.at(seconds);
    session.answer(call);
    assert_eq!(session.only_message()["result"], session.call_result);
}

#[test]
fn what_a_server_prints_goes_to_stderr_and_harms_no_request() {
    let (mut session, call) = calling();
    let noise: [&[u8]; 10] = [
        b"ready",
        b"[INFO] ready [ok]",
        b"d\xe9marr\xe9",
        b"a.txt\0b.txt\0",
        br#"{"level":"info","id":3}"#,
        br#"{"level":"info","id":3,"result":"ok"}"#,
        br#"{"level":"warn","id":3,"error":"retrying"}"#,
        br#"{"rows": 3} fetched in 2 ms"#,
        br#"{"level": "debug", "rows": [1, 2,"#,
        b"{'a': 1}",
    ];
    noise.iter().for_each(|line| session.server(*line));
    session.server(" \r");
    assert_answered_after(&mut session, &call, 100_000);
    assert_eq!(session.seen.strays, noise);
}

#[test]
fn a_message_that_cannot_be_the_reply_harms_no_request() {
    for stray in [
        r#"{"jsonrpc":"2.0","id":null,"result":{}}"#,
        r#"{"jsonrpc":"2.0","id":2,"result":{"again":true}}"#,
        r#"{"jsonrpc":"2.0","method":"notifications/message","params":{"data":"say "hi""}}"#,
        r#"{"jsonrpc":"2.0","id":99,"result":{"cut":"#,
    ] {
        let (mut session, call) = calling();
        session.server(stray);
        assert_answered_after(&mut session, &call, 100_000);
    }
}

#[test]
fn the_answer_to_a_notification_harms_no_request() {
    for answer in
        [r#""id":null,"error":{"code":-32601}"#, r#""result":{"ok":true}"#, r#""id":0,"result":{}"#]
    {
        let (mut session, call) = calling();
        session.client(r#"{"jsonrpc":"2.0","method":"notifications/roots/list_changed"}"#);
        session.server(format!(r#"{{"jsonrpc":"2.0",{answer}}}"#));
        assert_answered_after(&mut session, &call, 100_000);
    }
}

#[test]
fn a_request_whose_reply_may_have_been_dropped_fails_unless_a_proper_one_follows() {
    for (spoiled, timeout, words) in [
        (
            &br#"working...{"jsonrpc":"2.0","id":3,"result":{}}"#[..],
            10,
            "on one line with other output",
        ),
        (br#"{"jsonrpc":"2.0","id":3,"result":{"cut":"#, 10, "not JSON"),
        (br#"{"jsonrpc": rubbish"#, 10, "not JSON"),
        (br#"{"jsonrpc":"2.0","method":"m"}{"jsonrpc":"2.0","id":3,"result":{}}"#, 10, "not JSON"),
        (b"{\0\"\0j\0s\0o\0n\0r\0p\0c\0", 10, "not JSON"),
        (br#"{"jsonrpc":"2.0","id":3}"#, 10, "no `method`, `result` or `error`"),
        (br#"{"id":3,"result":{},"took":1}"#, 10, "no `jsonrpc`"),
        (br#"{"jsonrpc":"2.0","id":null,"result":{"content":[]}}"#, 10, "result with no id"),
        (br#"{"jsonrpc":"2.0","id":null,"error":{"code":-32700}}"#, 10, "error with no id"),
        (
            br#"{"jsonrpc":"2.0","id":"made-up","error":{"code":1}}"#,
            120,
            "not that of an open request",
        ),
    ] {
        let (mut session, call) = calling();
        session.server(spoiled);
        assert_answered_after(&mut session, &call, timeout);

        let (mut session, _) = calling();
        session.server(spoiled);
        session.send_call("write");
        let later = session.take();
        session.at(timeout + 1);
        let failed = session.only_message();
        assert_error(&failed, words);
        assert_eq!(failed["id"], 3);
        assert_answered_after(&mut session, &later, 100_000);
    }
}

#[test]
fn a_request_learns_of_its_spoiled_reply_when_the_server_then_exits() {
    let (mut session, _) = calling();
    session.server(r#"{"jsonrpc":"2.0","id""#);
    session.event(ServerEvent::Closed(Error::Connection("the server exited".to_owned())));
    assert_error(&session.only_message(), "not JSON");
    assert_eq!(
        session.ask("ping", json!({}))["error"]["data"]["moorline"],
        "ServerConnectionError"
    );
}
