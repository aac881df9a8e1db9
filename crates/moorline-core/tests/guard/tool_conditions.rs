//! `tool` in conditions, and what a failed condition tells the model.

use serde_json::json;

use crate::rig::settings;
use crate::session::*;

const READ_ONLY: &str = "tools: [{name: '*', action: allow, condition: tool.readOnlyHint}]";

#[test]
fn a_condition_goes_by_the_pinned_hints() {
    for era in ERAS {
        let mut session = Session::open(era, READ_ONLY, settings());
        session.pages[0][0]["annotations"] = json!({"readOnlyHint": true});
        session.runs("read", json!({}));
        session.refuses("write", json!({}), "tool.readOnlyHint");
        assert_eq!(session.list(), ["read"]);

        session.pages[0][1]["annotations"] = json!({"readOnlyHint": true});
        let mut later = session.again(settings());
        later.greet();
        later.refuses("write", json!({}), "tool.readOnlyHint");
        later.approve_all();
        later.runs("write", json!({}));
    }
}

#[test]
fn a_report_shows_the_rule_that_the_hints_leave() {
    let rules = "tools: [{name: '*', action: ask, condition: '!tool.readOnlyHint'}, {name: '*', action: allow}]";
    let mut session = Session::open(Era::Handshake, rules, settings());
    session.pages[0][0]["annotations"] = json!({"readOnlyHint": true});
    session.list();
    let reports = session.guard.catalog().reports();
    assert_eq!(
        reports.iter().map(|it| it.verdict.action.as_str()).collect::<Vec<_>>(),
        ["allow", "ask"]
    );
}

#[test]
fn missing_hints_have_the_specifications_defaults() {
    let condition = "!tool.readOnlyHint && tool.destructiveHint && !tool.idempotentHint && tool.openWorldHint && tool.name == args.name";
    let mut session = Session::open(
        Era::Handshake,
        &format!("tools: [{{name: '*', action: allow, condition: '{condition}'}}]"),
        settings(),
    );
    session.runs("read", json!({"name": "read"}));
    session.refuses("write", json!({"name": "read"}), "do not meet");
}

#[test]
fn the_model_is_told_the_reason_and_what_was_required() {
    let rules =
        "tools: [{name: read, action: allow, condition: 'args.count < 10', reason: Keep it small}]";
    let mut session = Session::open(Era::Handshake, rules, settings());
    session.runs("read", json!({"count": 1}));
    for arguments in [json!({"count": 11}), json!({})] {
        session.refuses("read", arguments, "(`args.count < 10`: Keep it small)");
    }
}
