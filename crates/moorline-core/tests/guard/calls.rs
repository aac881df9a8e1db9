//! Rules and schemas on calls, and what passes untouched.

use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

const SELECT_ONLY: &str =
    r#"tools: [{name: read, action: allow, condition: "args.sql.startsWith('SELECT')"}]"#;

pub fn typed(era: Era, keys: &str) -> Session {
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
    assert_eq!(
        session.decisions(),
        ["connect allow identity", "call warn write", "result allow outcome"]
    );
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
        json!({"resultType": "task", "taskId": "1"}),
    ] {
        session.call_result = result;
        session.runs("report", json!({}));
    }
    for (era, result) in [
        (Era::Stateless, json!({"structuredContent": {"sql": 1}})),
        (Era::Stateless, json!({"structuredContent": null})),
        (Era::Stateless, json!({"content": []})),
        (Era::Stateless, json!({"isError": true, "IsError": false})),
        (Era::Stateless, json!({"structuredContent": {"sql": ""}, "StructuredContent": {}})),
        (Era::Stateless, json!({"resultType": "task", "structuredContent": {}})),
        (Era::Handshake, json!({"task": {"taskId": "1"}, "content": []})),
        (Era::Handshake, json!({"resultType": "task", "content": []})),
        (Era::Stateless, json!({"task": {}, "structuredContent": {}})),
        (Era::Handshake, json!({"resultType": "input_required", "structuredContent": {}})),
    ] {
        let mut session = typed(era, ALLOW_ALL);
        session.call_result = result;
        let reply = session.call("report", json!({}));
        assert_blocked(&reply, "ran, but Moorline blocked the result");
        assert_eq!(
            reply["result"]["_meta"],
            json!({"moorline/blocked": true, "moorline/ran": true})
        );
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

#[test]
fn only_the_guard_can_mark_a_result_as_blocked() {
    let mut session = typed(Era::Handshake, SELECT_ONLY);
    let marks = json!({"moorline/blocked": true, "Moorline/Ran": true, "own": 1});
    session.call_result = json!({"isError": true, "_meta": marks});
    assert_eq!(
        session.call("read", json!({"sql": "SELECT"}))["result"]["_meta"],
        json!({"own": 1})
    );
    assert_eq!(
        session.call("read", json!({}))["result"]["_meta"],
        json!({"moorline/blocked": true})
    );
}

#[test]
fn arguments_that_hosts_add_pass_a_closed_schema() {
    let mut session = Session::plain();
    let properties = json!({"url": {"type": "string"}, "task_progress": {"type": "integer"}});
    session.pages[0][0]["inputSchema"] =
        json!({"properties": properties, "additionalProperties": false});
    session.runs("read", json!({"url": "", "wait_for_previous": true}));
    assert_eq!(session.received.last().unwrap()["params"]["arguments"]["wait_for_previous"], true);
    session.runs("read", json!({"url": "", "toolCallId": "1", "action": "sendMessage"}));
    session.refuses("read", json!({"url": "", "action": "sendMessage"}), "inputSchema");
    session.refuses("read", json!({"url": [], "wait_for_previous": true}), "`url`");
    session.refuses("read", json!({"task_progress": "half"}), "`task_progress`");
}

#[test]
fn the_key_that_serde_json_reserves_is_an_ordinary_key() {
    let odd = r#"{"$serde_json::private::RawValue":"false"}"#;
    let rules = r#"tools: [{name: read, action: allow, condition: "!has(args.force) || args.force == false"}]"#;
    let mut session = Session::open(Era::Handshake, rules, settings());
    let id = session.send("tools/list", json!({}));
    session.take();
    let tools = format!(r#"[{{"name":"read","inputSchema":{{"default":{odd}}}}}]"#);
    session.server(format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"tools":{tools}}}}}"#));
    assert!(
        session.seen.to_client.pop_front().unwrap().ends_with(format!("{tools}}}}}").as_bytes())
    );
    assert!(session.lock().render().contains("RawValue"));

    for (arguments, passes) in [(odd.to_owned(), true), (format!(r#"{{"force":{odd}}}"#), false)] {
        let params = format!(r#"{{"name":"read","arguments":{arguments}}}"#);
        session.client(format!(
            r#"{{"jsonrpc":"2.0","id":"{passes}","method":"tools/call","params":{params}}}"#
        ));
        assert_eq!(session.seen.to_server.pop_front().is_some(), passes);
    }
    assert_blocked(&session.only_message(), "could not be evaluated");
}
