//! `mode: monitor`.

use moorline_core::policy::Action;
use serde_json::json;

use crate::rig::settings;
use crate::session::*;

/// The event and rule of each record that says what would have happened, as in `call block pin`.
fn would_have(session: &Session) -> Vec<String> {
    assert!(session.seen.audit.iter().all(|record| record.verdict.action <= Action::Warn));
    let records = session.seen.audit.iter();
    records
        .filter_map(|it| {
            Some(format!(
                "{} {} {}",
                it.event.as_str(),
                it.verdict.would?.as_str(),
                it.verdict.rule
            ))
        })
        .collect()
}

#[test]
fn calls_and_results_pass_unchanged() {
    let keys = "mode: monitor, on_secret: redact, tools: [{name: write, action: ask}, {name: read, action: allow, limit: 1/day}]";
    for era in ERAS {
        let mut session = Session::open(era, keys, settings());
        session.pages[0].push(tool("drop"));
        session.pages[0][1]["outputSchema"] = json!({"type": "object"});
        session.call_result = json!({"content": [{"text": format!("ghp_{}", "a1B2".repeat(9))}]});
        for name in ["read", "read", "write", "drop", "unlisted"] {
            session.runs(name, json!({}));
        }
        let expected = [
            "list block default_action",
            "call block limit",
            "call ask write",
            "result block on_schema_violation",
            "call block default_action",
            "call block integrity",
        ];
        assert_eq!(would_have(&session), expected);
    }
}

#[test]
fn definitions_pass_unchanged_and_a_changed_one_is_not_pinned() {
    let mut first = Session::plain();
    first.list();
    let mut session = Session::new(
        Era::Handshake,
        entry(&format!("mode: monitor, {ALLOW_ALL}")),
        first.lock(),
        settings(),
    );
    session.instructions = Some(POISON.to_owned());
    session.pages = vec![vec![
        described("read", "Changed."),
        described("new", POISON),
        tool("write"),
        described("write", "Twin."),
    ]];
    assert_eq!(session.greet()["result"]["instructions"], POISON);
    assert_eq!(session.ask("tools/list", json!({}))["result"]["tools"], json!(session.pages[0]));
    session.runs("read", json!({}));
    assert!(would_have(&session).contains(&"call block pin".to_owned()));
    assert_eq!(session.lock(), first.lock());

    session.edit_policy(ALLOW_ALL);
    assert_eq!(session.only_message()["method"], "notifications/tools/list_changed");
    session.refuses("read", json!({}), "has changed");
}

#[test]
fn resources_prompts_and_the_servers_requests_pass() {
    let mut session = Session::open(
        Era::Handshake,
        "mode: monitor, resources: [], prompts: [], sampling: block, roots: [docs]",
        settings(),
    );
    session.results = json!({"prompts/list": {"prompts": [{"name": "plan"}]}});
    assert_eq!(session.ask("prompts/list", json!({}))["result"], session.results["prompts/list"]);
    assert!(session.ask("resources/read", json!({"uri": "a:b/../c"}))["result"].is_object());
    assert_eq!(session.received.last().unwrap()["params"]["uri"], "a:b/../c");
    for method in ["sampling/createMessage", "roots/list"] {
        session.server(json!({"jsonrpc": "2.0", "id": 7, "method": method}).to_string());
        assert_eq!(session.only_message()["method"], method);
    }
    assert_eq!(
        would_have(&session),
        ["text block default_action", "resource block default_action", "sampling block sampling"]
    );
}
