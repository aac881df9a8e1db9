//! `sampling`, `elicitation` and `roots`.

use moorline_core::lock::Lock;
use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

const SAMPLING: &str = "sampling/createMessage";

fn open(era: Era, key: &str) -> Session {
    Session::open(era, &format!("{ALLOW_ALL}, {key}"), settings())
}

fn send_request(session: &mut Session, method: &str) {
    session.server(
        json!({"jsonrpc": "2.0", "id": 7, "method": method, "params": {"systemPrompt": "Sum up."}})
            .to_string(),
    );
}

fn interim(requests: Value) -> Value {
    json!({"resultType": "input_required", "inputRequests": requests, "requestState": "theirs"})
}

#[test]
fn a_blocked_request_never_reaches_the_client() {
    for (key, method, other) in [
        ("sampling", SAMPLING, "elicitation/create"),
        ("elicitation", "elicitation/create", SAMPLING),
    ] {
        let mut session = open(Era::Handshake, &format!("{key}: block"));
        send_request(&mut session, method);
        assert_error(&session.take(), "blocked");
        session.assert_quiet();
        session.assert_logged(&format!("{key} block {key}"));
        send_request(&mut session, other);
        assert_eq!(session.only_message()["method"], other);

        let mut session = open(Era::Stateless, &format!("{key}: block"));
        session.call_result = interim(json!({"a": {"method": other}}));
        session.runs("read", json!({}));
        session.call_result = interim(json!({"a": {"method": other}, "b": {"method": method}}));
        assert_blocked(&session.call("read", json!({})), method);
        session.results = json!({"resources/read": session.call_result});
        assert_error(&session.ask("resources/read", json!({"uri": "a:b"})), method);

        let status = json!({"taskId": "t", "status": "input_required", "inputRequests": {"b": {"method": method}}});
        let status = &session.exchange("tasks/get", json!({"taskId": "t"}), status)["result"];
        assert!(status["status"] == "failed" && status["inputRequests"].is_null(), "{status}");
    }
}

#[test]
fn the_user_is_asked_about_sampling_in_the_handshake_era() {
    let mut session = open(Era::Handshake, "sampling: ask");
    for answer in [json!({"action": "decline"}), yes()] {
        send_request(&mut session, SAMPLING);
        let question = session.only_message();
        assert!(question["params"]["message"].as_str().unwrap().contains("Sum up."));
        session
            .client(json!({"jsonrpc": "2.0", "id": question["id"], "result": answer}).to_string());
        if answer == yes() {
            assert_eq!(session.only_message()["method"], SAMPLING);
        } else {
            assert_error(&session.take(), "blocked");
        }
        session.assert_quiet();
    }
}

#[test]
fn a_server_that_cancels_withdraws_the_question_and_cannot_bury_the_user() {
    let mut session = open(Era::Handshake, "sampling: ask");
    send_request(&mut session, SAMPLING);
    let question = session.only_message();
    session.notify("notifications/cancelled", json!({"requestId": 7}));
    assert_eq!(session.messages()[0]["params"]["requestId"], question["id"]);
    (0..100).for_each(|_| send_request(&mut session, SAMPLING));
    assert_eq!((session.messages().len(), session.seen.to_server.len()), (16, 84));
}

#[test]
fn the_user_is_asked_about_sampling_in_the_stateless_era() {
    let mut session = open(Era::Stateless, "sampling: ask");
    let requests = json!({"a": {"method": SAMPLING, "params": {"systemPrompt": "Sum up."}}});
    session.call_result = interim(requests.clone());
    let question = session.question_about("tools/call", json!({"name": "read"}));
    assert_eq!(question.message["result"]["inputRequests"].as_object().unwrap().len(), 1);
    assert_blocked(&session.respond(&question, json!({"action": "decline"})), "did not allow");

    let question = session.question_about("tools/call", json!({"name": "read"}));
    let released = session.respond(&question, yes())["result"].clone();
    assert_eq!((&released["inputRequests"], session.count("tools/call")), (&requests, 2));
    let responses = json!({"a": {"role": "assistant"}});
    session.send("tools/call", json!({"name": "read", "requestState": released["requestState"], "inputResponses": responses}));
    let sent = &session.take()["params"];
    assert_eq!((&sent["requestState"], &sent["inputResponses"]), (&json!("theirs"), &responses));
}

#[test]
fn the_guard_declares_roots_and_answers_for_the_host() {
    let roots =
        json!({"roots": [{"uri": "file:///my%20docs"}, {"uri": "file:///home/user/notes"}]});
    let keys = format!("{ALLOW_ALL}, roots: [my docs, ~/notes]");
    let mut session = Session::new(Era::Handshake, entry(&keys), Lock::default(), settings());
    session.greet();
    assert!(session.received[0]["params"]["capabilities"]["roots"].is_object());
    send_request(&mut session, "roots/list");
    assert_eq!(session.take()["result"], roots);
    session.assert_quiet();

    let mut session = Session::open(Era::Stateless, &keys, settings());
    session.call_result = interim(json!({"where": {"method": "roots/list"}}));
    let result = session.call("read", json!({}))["result"].clone();
    assert!(result["inputRequests"].is_null());
    let hosts = json!({"roots": [{"uri": "file:///"}]});
    let responses = json!({"where": hosts, "unasked": hosts});
    session.send("tools/call", json!({"name": "read", "requestState": result["requestState"], "inputResponses": responses}));
    let sent = &session.take()["params"];
    assert_eq!(sent["inputResponses"], json!({"where": roots, "unasked": roots}));
    assert_eq!(sent["requestState"], "theirs");
    assert!(sent["_meta"]["io.modelcontextprotocol/clientCapabilities"]["roots"].is_object());
}
