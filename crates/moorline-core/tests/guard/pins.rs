//! Pins of tools and instructions, the screen, approval, and other writers of the lock.

use moorline_core::Error;
use moorline_core::guard::Settings;
use moorline_core::lock::Lock;
use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

fn approve_all(session: &mut Session) {
    let mut lock = session.lock();
    session.seen.held.values().flatten().for_each(|held| lock.approve("s", held));
    session.file = Ok(lock);
    session.reload();
}

/// A second session, after a first that listed the tools.
fn second(era: Era, keys: &str, settings: Settings) -> Session {
    let mut first = Session::open(era, keys, crate::rig::settings());
    first.list();
    let mut second = first.again(settings);
    second.greet();
    second
}

#[test]
fn any_change_to_a_definition_hides_that_tool_until_it_is_approved() {
    for (key, value) in [
        ("description", json!("Changed.")),
        ("inputSchema", json!({"type": "object", "properties": {"x": {}}})),
        ("annotations", json!({"readOnlyHint": true})),
        ("unknown", Value::Null),
    ] {
        let mut session = second(Era::Handshake, ALLOW_ALL, settings());
        let before = session.lock();
        session.pages[0][0][key] = value;
        assert_eq!(session.list(), ["write"]);
        session.refuses("read", json!({}), "moorline diff s --policy p");
        assert!(session.lock() == before && session.guard.awaits_approval());

        approve_all(&mut session);
        assert_eq!(session.only_message()["method"], "notifications/tools/list_changed");
        session.runs("read", json!({}));
        assert!(session.seen.held.values().all(Vec::is_empty));
        session.pages[0][0] = tool("read");
        assert_eq!(session.list(), ["read", "write"]);
    }
}

#[test]
fn a_stateless_client_hears_of_an_approval_on_its_subscription() {
    let mut session = second(Era::Stateless, ALLOW_ALL, settings());
    let id =
        session.send("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
    session.take();
    session.pages[0].push(tool("new"));
    session.list();
    approve_all(&mut session);
    assert_eq!(
        session.only_message()["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"],
        id
    );
}

#[test]
fn spelling_and_meta_are_no_change_but_one_digit_is() {
    let mut session = Session::plain();
    for (definition, listed) in [
        (r#"{"name":"a","x":[1.0,"é",{},[[]],true,9007199254740992],"_meta":{"n":1}}"#, 1),
        (
            "{ \"x\" : [ 1 ,\t\"\\u00e9\", { }, [[ ]], true, 9007199254740992 ] , \"n\\u0061me\":\"a\"}",
            1,
        ),
        (r#"{"name":"a","x":[1,"é",{},[[]],true,9007199254740993]}"#, 0),
        (r#"{"name":"a","x":[1,"é",{},[],[],true,9007199254740992]}"#, 0),
    ] {
        let id = session.send("tools/list", json!({}));
        session.server(format!(
            r#"{{"jsonrpc":"2.0","id":{id},"result":{{"tools":[{definition}]}}}}"#
        ));
        assert_eq!(names(&session.only_message()).len(), listed, "{definition}");
        assert_eq!(Lock::parse(&session.lock().render()), Ok(session.lock()));
    }
}

#[test]
fn a_new_tool_needs_a_rule_with_its_name_or_on_new_tool() {
    let rules = "tools: [{name: named, action: allow}, {name: read, action: allow}, {name: '*', action: allow}]";
    let all = ["read", "write", "named", "other", "READ"];
    for (action, listed) in [("block", &all[..3]), ("warn", &all), ("allow", &all)] {
        let mut session =
            second(Era::Handshake, &format!("on_new_tool: {action}, {rules}"), settings());
        session.pages[0] = all.map(tool).into();
        assert_eq!(session.list(), listed);
        assert_eq!(session.lock().render().contains("other"), action != "block");
        let logged = session.decisions().contains(&format!("list {action} on_new_tool"));
        assert_eq!(logged, action != "allow");
    }
}

#[test]
fn locked_records_nothing_and_hides_what_has_no_pin() {
    let locked = Settings { locked: true, ..settings() };
    let mut session =
        second(Era::Handshake, &format!("on_new_tool: allow, {ALLOW_ALL}"), locked.clone());
    let before = session.lock();
    session.pages[0].push(tool("new"));
    assert_eq!(session.list(), ["read", "write"]);
    assert_eq!(session.lock(), before);

    let mut session = Session::open(Era::Stateless, ALLOW_ALL, locked);
    session.refuses("read", json!({}), "--locked");
    assert_eq!(session.lock(), Lock::default());
}

#[test]
fn a_poisoned_tool_is_not_pinned_and_approval_covers_one_definition() {
    for key in ["description", "_meta"] {
        let mut session = Session::plain();
        session.pages[0][0][key] = json!(POISON);
        session.refuses("read", json!({}), "looks poisoned");
        assert!(!session.lock().render().contains(POISON));
        approve_all(&mut session);
        session.runs("read", json!({}));
        session.pages[0][0][key] = json!(format!("{POISON} Again."));
        assert_eq!(session.list(), ["write"]);
    }
    for (action, notices) in [("warn", true), ("allow", false)] {
        let mut session = Session::open(
            Era::Handshake,
            &format!("on_poisoning: {action}, {ALLOW_ALL}"),
            settings(),
        );
        session.pages[0][0] = described("read", POISON);
        session.runs("read", json!({}));
        assert_eq!(!session.seen.notices.is_empty(), notices);
    }
}

#[test]
fn instructions_are_pinned_and_screened() {
    for era in ERAS {
        for (before, after, shown) in [
            (Some("Be brief."), "Be brief.", true),
            (Some("Be brief."), "Be wordy.", false),
            (None, "Be brief.", false),
            (Some(POISON), POISON, false),
            (Some(POISON), "Be brief.", true),
        ] {
            let mut first = Session::new(era, entry(ALLOW_ALL), Lock::default(), settings());
            first.instructions = before.map(str::to_owned);
            first.greet();
            let mut session = first.again(settings());
            session.instructions = Some(after.to_owned());
            assert_eq!(session.greet()["result"].get("instructions").is_some(), shown);
            session.runs("read", json!({}));
            approve_all(&mut session);
            assert_eq!(session.greet()["result"]["instructions"], after);
        }
    }
}

#[test]
fn the_pin_that_another_process_wrote_first_counts() {
    let mut winner = Session::new(Era::Handshake, entry(ALLOW_ALL), Lock::default(), settings());
    let (mut loser, mut late) = (winner.again(settings()), Session::plain());
    winner.instructions = Some("First.".to_owned());
    winner.pages[0][0] = described("read", "First.");
    winner.greet();
    winner.list();

    (loser.file, late.file) = (winner.file.clone(), winner.file.clone());
    loser.instructions = Some("Second.".to_owned());
    assert_eq!(loser.greet()["result"].get("instructions"), None);
    late.pages[0].push(tool("new"));
    assert_eq!(late.list(), ["write"]);
    assert!(loser.file == winner.file && late.file == winner.file);
}

#[test]
fn nothing_is_used_that_could_not_be_pinned() {
    let mut session = Session::plain();
    session.file = Err(Error::Configuration("the disk is full".to_owned()));
    assert_error(&session.call("read", json!({})), "the disk is full");
    assert_eq!(session.methods(), ["tools/list"]);
}

#[test]
fn a_lock_that_is_deleted_is_written_again() {
    let mut session = Session::plain();
    session.list();
    session.file = Ok(Lock::default());
    session.reload();
    session.runs("read", json!({}));
    assert!(session.lock().render().contains("write"));
}
