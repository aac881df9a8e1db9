//! Messages that are odd in form but have one meaning.

use serde_json::json;

use crate::calls::typed;
use crate::rig::settings;
use crate::session::*;

/// The text that the client gets when the server answers a call with `reply`, where `#` is its id.
fn forwarded(reply: &[u8]) -> String {
    let mut session = Session::plain();
    session.list();
    session.client(r#"{"jsonrpc":"2.0","id":7,"method":"tools/call","params":{"name":"read"}}"#);
    session.server(
        reply.iter().map(|&byte| if byte == b'#' { b'7' } else { byte }).collect::<Vec<_>>(),
    );
    assert_eq!(session.seen.to_client.len(), 1);
    String::from_utf8(session.seen.to_client[0].to_vec()).unwrap()
}

#[test]
fn only_the_clear_form_is_forwarded() {
    let results: [(&[u8], &str); 6] = [
        (
            br#"{"content":[{"type":"text","text":"a","type":"text"}]}"#,
            r#"{"content":[{"type":"text","text":"a"}]}"#,
        ),
        (
            br#"{"a":{"x":1,"y":"A"},"\u0061":{"y":"\u0041", "x":1.0},"n":1.10}"#,
            r#"{"a":{"x":1,"y":"A"},"n":1.10}"#,
        ),
        (b"{\"text\":\"caf\xe9\"}", "{\"text\":\"caf\u{fffd}\"}"),
        (b"{\"\xfe\":1,\"\xff\":1}", "{\"\u{fffd}\":1}"),
        (br#"{"cut \ud83d":"NaN \ud83d"}"#, "{\"cut \u{fffd}\":\"NaN \\ud83d\"}"),
        (br#"{"a":[NaN,Infinity,-Infinity]}"#, r#"{"a":[null,1e999,-1e999]}"#),
    ];
    for (odd, clear) in results {
        let reply = [br#"{"jsonrpc":"2.0","id":#,"result":"#, odd, b"}"].concat();
        assert_eq!(forwarded(&reply), format!(r#"{{"jsonrpc":"2.0","id":7,"result":{clear}}}"#));
    }
    for odd in [
        r#"{"jsonrpc":"2.0","id":#,"result":{},"id":#}"#,
        r#"{"jsonrpc":"2.0","id":#,"result":{},"error":false}"#,
        r#"{"id":#,"result":{}}"#,
        r#"{"jsonrpc":2.0,"id":#,"result":{}}"#,
        r#"{"jsonrpc":"2.0","id":#,"result":null}"#,
    ] {
        let reply: serde_json::Value = serde_json::from_str(&forwarded(odd.as_bytes())).unwrap();
        assert_eq!(reply, json!({"jsonrpc": "2.0", "id": 7, "result": {}}));
    }
}

#[test]
fn an_error_gets_the_code_and_the_message_that_clients_require() {
    for (odd, clear) in [
        (r#""disk full""#, json!({"code": -32603, "message": "disk full"})),
        (
            r#"{"code":"-32601","message":"No.","data":1}"#,
            json!({"code": -32601, "message": "No.", "data": 1}),
        ),
        (r#"{"code":5}"#, json!({"code": 5, "message": r#"{"code":5}"#})),
    ] {
        let reply = forwarded(format!(r#"{{"jsonrpc":"2.0","id":#,"error":{odd}}}"#).as_bytes());
        assert_eq!(serde_json::from_str::<serde_json::Value>(&reply).unwrap()["error"], clear);
    }
}

#[test]
fn a_repair_that_would_give_two_readings_is_not_made() {
    let reply = b"{\"jsonrpc\":\"2.0\",\"id\":#,\"result\":{\"\xfe\":1,\"\xff\":2}}";
    assert!(forwarded(reply).contains("a key is repeated"));
}

#[test]
fn a_repaired_message_is_checked() {
    let mut session =
        Session::open(Era::Handshake, "tools: [{name: read, action: allow}]", settings());
    session.list();
    let call = |name: &str| {
        format!(
            r#"{{"jsonrpc":"2.0","id":"{name}","method":"tools/call","params":{{"name":"{name}","name":"{name}"}}}}"#
        )
    };
    session.client(call("write"));
    assert_blocked(&session.only_message(), "no rule matches");
    session.client(call("read"));
    assert_eq!(
        session.seen.to_server.pop_front().unwrap().bytes,
        call("read").replace(r#","name":"read""#, "")
    );

    let mut session = typed(Era::Handshake, ALLOW_ALL);
    session.list();
    let id = session.send_call("report");
    session.server(format!(
        r#"{{"jsonrpc":"2.0","id":"{id}","result":{{"structuredContent":{{"sql":1,"sql":1}}}}}}"#
    ));
    assert_blocked(&session.only_message(), "outputSchema");
}

#[test]
fn a_reply_with_a_respelled_id_is_checked_as_that_requests_and_gets_its_id() {
    for (asked, answered) in [
        ("7", r#""7""#),
        ("7", "7.0"),
        ("7", "7e0"),
        ("7", r#"" 07""#),
        (r#""7""#, "7"),
        ("7.0", "7"),
    ] {
        for outcome in [
            format!(r#""result":{}"#, json!({"tools": [tool("read"), tool("write")]})),
            r#""error":{"code":1}"#.into(),
        ] {
            let mut session =
                Session::open(Era::Handshake, "tools: [{name: read, action: allow}]", settings());
            session.client(format!(r#"{{"jsonrpc":"2.0","id":{asked},"method":"tools/list"}}"#));
            session.server(format!(r#"{{"jsonrpc":"2.0","id":{answered},{outcome}}}"#));
            let reply = session.only_message();
            assert_eq!(reply["id"].to_string(), asked);
            assert!(reply["error"]["code"] == 1 || names(&reply) == ["read"]);
        }
    }
}

#[test]
fn an_exact_id_comes_before_a_respelled_one() {
    let mut session = Session::plain();
    for id in ["7", r#""7""#] {
        session.client(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"ping"}}"#));
    }
    for id in [json!("7"), json!(7)] {
        session.server(json!({"jsonrpc": "2.0", "id": id, "result": {"for": id}}).to_string());
        let reply = session.only_message();
        assert_eq!((&reply["id"], &reply["result"]["for"]), (&id, &id));
    }
}

#[test]
fn the_client_may_respell_the_id_of_a_servers_request() {
    let mut session = Session::plain();
    session.server(r#"{"jsonrpc":"2.0","id":1.0,"method":"ping"}"#);
    session.client(r#"{"jsonrpc":"2.0","id":1,"result":{}}"#);
    assert_eq!(session.take()["result"], json!({}));
}
