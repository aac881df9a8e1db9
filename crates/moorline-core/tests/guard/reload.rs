//! A policy that is edited during the session.

use serde_json::json;

use crate::rig::settings;
use crate::session::*;

#[test]
fn new_rules_hold_at_once_and_the_client_is_told() {
    let mut session = Session::open(
        Era::Handshake,
        "tools: [{name: read, action: allow, limit: 1/day}]",
        settings(),
    );
    assert_eq!(session.list(), ["read"]);
    session.runs("read", json!({}));
    session.edit_policy(
        "tools: [{name: write, action: allow}, {name: read, action: allow, limit: 1/day}]",
    );
    assert_eq!(session.only_message()["method"], "notifications/tools/list_changed");
    session.runs("write", json!({}));
    session.refuses("read", json!({}), "1/day");
}

#[test]
fn a_call_that_waits_for_the_user_gets_the_new_rules() {
    let mut session =
        Session::open(Era::Handshake, "tools: [{name: write, action: ask}]", settings());
    let question = session.question_about("tools/call", json!({"name": "write"}));
    session.edit_policy("tools: [{name: write, action: block}]");
    assert_blocked(&session.respond(&question, yes()), "says block");
    assert_eq!(session.count("tools/call"), 0);
}

#[test]
fn the_server_hears_of_new_roots() {
    let mut session = Session::open(Era::Handshake, "roots: [a]", settings());
    session.edit_policy("roots: [a], sampling: block");
    session.assert_quiet();
    session.edit_policy("roots: [b]");
    assert_eq!(session.take()["method"], "notifications/roots/list_changed");
}

#[test]
fn the_session_ends_if_its_server_is_no_longer_the_same() {
    for (servers, words) in [
        ("{}", "no longer has"),
        ("{s: {transport: {type: stdio, command: other}}}", "another `transport`"),
        ("{s: {version: '>=2'}}", "must report the version"),
    ] {
        let mut session = Session::plain();
        session.drive(|guard| guard.on_policy_edited(&policy(&format!("servers: {servers}"))));
        assert!(session.seen.closed.as_ref().unwrap().message().contains(words));
    }
}
