//! The `limit` of a rule.

use serde_json::json;

use crate::rig::settings;
use crate::session::*;

#[test]
fn a_rule_lets_only_so_many_calls_through_in_any_period() {
    for era in ERAS {
        let mut session =
            Session::open(era, "tools: [{name: '*', action: allow, limit: 2/minute}]", settings());
        session.runs("read", json!({}));
        session.at(45);
        session.runs("write", json!({}));
        session.refuses("read", json!({}), "2/minute on line 2. Try again in 15 seconds");
        session.at(60);
        session.runs("read", json!({}));
        session.refuses("read", json!({}), "Try again in 45 seconds");
        session.assert_logged("call block limit");
    }
}

#[test]
fn only_calls_that_go_count_and_each_rule_has_its_own_count() {
    let rules = "tools: [{name: write, action: ask, limit: 1/day}, {name: read, action: allow, limit: 1/day}]";
    let mut session = Session::open(Era::Handshake, rules, settings());
    session.pages[0][0]["inputSchema"]["required"] = json!(["path"]);
    session.refuses("read", json!({}), "inputSchema");
    session.runs("read", json!({"path": "a"}));

    let question = session.question_about("tools/call", json!({"name": "write"}));
    session.respond(&question, json!({"action": "decline"}));
    let first = session.question_about("tools/call", json!({"name": "write"}));
    let second = session.question_about("tools/call", json!({"name": "write"}));
    assert_eq!(session.respond(&second, yes())["result"], session.call_result);
    assert_blocked(&session.respond(&first, yes()), "1/day");
    session.refuses("write", json!({}), "1/day");
}

#[test]
fn a_call_counts_once_however_many_rounds_it_takes() {
    let mut session = Session::open(
        Era::Stateless,
        "tools: [{name: read, action: allow, limit: 1/hour}]",
        settings(),
    );
    session.call_result = json!({"resultType": "input_required", "requestState": "1"});
    let state = session.call("read", json!({}))["result"]["requestState"].clone();
    session.call_result = json!({"content": []});
    let reply = session.ask("tools/call", json!({"name": "read", "requestState": state}));
    assert_eq!(reply["result"], session.call_result);
    assert_blocked(
        &session.ask("tools/call", json!({"name": "read", "requestState": "1"})),
        "1/hour",
    );
}
