//! Rules and schemas on calls, and what passes untouched.

use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

const SELECT_ONLY: &str =
    r#"tools: [{name: read, action: allow, condition: "args.sql.startsWith('SELECT')"}]"#;

fn typed(era: Era, keys: &str) -> Session {
    let mut session = Session::open(era, keys, settings());
    let properties = json!({"sql": {"type": "string"}, "limit": {"type": "integer"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["sql"]});
    session.pages = vec![vec![
        json!({"name": "read", "inputSchema": schema}),
        json!({"name": "report", "inputSchema": {}, "outputSchema": schema}),
        json!({"name": "odd", "inputSchema": {"$ref": "https://schemas.test/odd"}}),
    ]];
    session
}

#[test]
fn rules_decide_what_is_listed_and_what_runs() {
    for era in ERAS {
        let mut session = Session::open(era, SELECT_ONLY, settings());
        assert_eq!(session.list(), ["read"]);
        session.runs("read", json!({"sql": "SELECT 1"}));
        session.refuses("read", json!({"sql": "DROP"}), "do not meet");
        session.refuses("read", json!({}), "could not be evaluated");
        session.refuses("write", json!({}), "no rule matches");
        session.refuses("READ", json!({"sql": "SELECT 1"}), "does not list it");
        let complete = session.call("write", json!({}))["result"]["resultType"] == "complete";
        assert_eq!(complete, era == Era::Stateless);
    }
}

#[test]
fn a_warning_lets_the_call_through_and_tells_the_user() {
    let mut session =
        Session::open(Era::Handshake, "tools: [{name: write, action: warn}]", settings());
    session.runs("write", json!({}));
    assert_eq!(session.decisions(), ["connect allow identity", "call warn write"]);
    assert!(session.seen.notices[0].contains("warning about a call of `write`"));
}

#[test]
fn messages_pass_as_the_bytes_that_came() {
    let mut session = Session::plain();
    session.list();
    let odd = r#""x": [123456789012345678901234567890, 1.10, "\u0061\ud83d"]"#;
    for method in ["tools/call", "resources/read", "vendor/unknown"] {
        let params = format!(r#"{{"name":"read","arguments":{{{odd}}}}}"#);
        let request =
            format!(r#"{{ "jsonrpc":"2.0","id":"a","method":"{method}","params":{params},{odd}}}"#);
        session.client(&*request);
        assert_eq!(session.seen.to_server.pop_front().unwrap().bytes, request);
        let progress =
            format!(r#"{{"jsonrpc":"2.0","method":"notifications/progress","params":{{{odd}}}}}"#);
        for message in [progress, format!(r#"{{"result":{{{odd}}}, "id":"a","jsonrpc":"2.0"}}"#)] {
            session.server(&*message);
            assert_eq!(session.seen.to_client.pop_front().unwrap(), message);
        }
    }
}

#[test]
fn arguments_must_match_the_schema_as_real_hosts_send_them() {
    let mut session = typed(Era::Handshake, ALLOW_ALL);
    for limit in [json!(5), json!("5"), Value::Null] {
        session.runs("read", json!({"sql": "", "limit": limit}));
    }
    session.refuses("read", json!({"sql": "", "limit": "many"}), "limit");
    session.refuses("read", Value::Null, "sql");
    session.refuses("read", json!([""]), "must be an object");

    // A condition has judged the arguments as they are, so they must be right as they are.
    let mut session = typed(Era::Handshake, SELECT_ONLY);
    session.runs("read", json!({"sql": "SELECT", "limit": 5}));
    session.refuses("read", json!({"sql": "SELECT", "limit": "5"}), "inputSchema");
}

#[test]
fn structured_results_must_match_unless_they_are_errors_or_not_final() {
    let mut session = typed(Era::Stateless, ALLOW_ALL);
    for result in [
        json!({"structuredContent": {"sql": ""}}),
        json!({"isError": true, "content": []}),
        json!({"resultType": "input_required", "requestState": "x"}),
        json!({"task": {"taskId": "1"}}),
    ] {
        session.call_result = result;
        session.runs("report", json!({}));
    }
    for (era, result) in [
        (Era::Stateless, json!({"structuredContent": {"sql": 1}})),
        (Era::Stateless, json!({"structuredContent": null})),
        (Era::Stateless, json!({"content": []})),
        (Era::Stateless, json!({"task": {}, "structuredContent": {}})),
        (Era::Handshake, json!({"resultType": "input_required", "structuredContent": {}})),
    ] {
        let mut session = typed(era, ALLOW_ALL);
        session.call_result = result;
        assert_blocked(&session.call("report", json!({})), "ran, but Moorline blocked the result");
        session.assert_logged("result block on_schema_violation");
    }
}

#[test]
fn on_schema_violation_can_warn_or_allow() {
    for (action, warnings) in [("warn", 2), ("allow", 0)] {
        let mut session =
            typed(Era::Handshake, &format!("on_schema_violation: {action}, {ALLOW_ALL}"));
        session.runs("read", json!({}));
        session.runs("report", json!({}));
        assert_eq!(session.seen.notices.len(), warnings);
    }
}

#[test]
fn a_schema_that_does_not_compile_is_one_warning() {
    let mut session = typed(Era::Handshake, ALLOW_ALL);
    session.runs("odd", json!({}));
    session.runs("odd", json!({}));
    session.assert_logged("list warn schema");
    assert_eq!(session.seen.notices.len(), 1);
}

#[test]
fn no_argument_or_result_reaches_the_log_or_the_terminal() {
    for keys in
        [ALLOW_ALL, r#"tools: [{name: read, action: allow, condition: "int(args.sql) > 0"}]"#]
    {
        let mut session = typed(Era::Handshake, keys);
        session.call_result = json!({"structuredContent": {"sql": ["hunter2"], "hunter2": 1}});
        session.call("report", json!({}));
        session.call("read", json!({"sql": "hunter2", "limit": {"hunter2": "hunter2"}}));
        for arguments in [r#"{"hunter2":1,"hunter2":2}"#, r#"{"a":hunter2}"#] {
            let params = format!(r#"{{"name":"read","arguments":{arguments}}}"#);
            session.client(format!(
                r#"{{"jsonrpc":"2.0","id":9,"method":"tools/call","params":{params}}}"#
            ));
        }
        assert_eq!(session.seen.notices.len(), 4);
        assert!(!format!("{:?}{:?}", session.seen.audit, session.seen.notices).contains("hunter2"));
    }
}
