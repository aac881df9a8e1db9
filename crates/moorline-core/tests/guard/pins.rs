//! Pins of tools and instructions, the screen, approval, and other writers of the lock.

use moorline_core::Error;
use moorline_core::guard::{LockError, Settings};
use moorline_core::lock::Lock;
use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

/// A second session, after a first that listed the tools.
pub fn second(era: Era, keys: &str, settings: Settings) -> Session {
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
        ("annotations", json!({"destructiveHint": true})),
        ("annotations", json!({"readOnlyHint": true, "title": "Safe"})),
        ("_meta", json!({"ui": {"visibility": ["model"]}})),
        ("_meta", json!({"anthropic/alwaysLoad": true})),
        ("_meta", json!({"openai/outputTemplate": "ui://page"})),
        ("unknown", Value::Null),
    ] {
        let mut session = second(Era::Handshake, ALLOW_ALL, settings());
        let before = session.lock();
        session.pages[0][0][key] = value;
        assert_eq!(session.list(), ["write"]);
        session.refuses("read", json!({}), "moorline diff s --policy p");
        assert!(session.lock() == before && session.seen.held[0].is_routine());

        session.approve_all();
        assert_eq!(session.only_message()["method"], "notifications/tools/list_changed");
        session.runs("read", json!({}));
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
    session.approve_all();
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
        session.approve_all();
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
            (Some(POISON), "Be brief.", false),
        ] {
            let mut first = Session::new(era, entry(ALLOW_ALL), Lock::default(), settings());
            first.instructions = before.map(str::to_owned);
            first.greet();
            let mut session = first.again(settings());
            session.instructions = Some(after.to_owned());
            assert_eq!(session.greet()["result"].get("instructions").is_some(), shown);
            session.runs("read", json!({}));
            session.approve_all();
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
    session.write_error =
        Some(LockError::Unusable(Error::Configuration("the disk is full".into())));
    assert_error(&session.call("read", json!({})), "the disk is full");
    assert_eq!(session.methods(), ["tools/list"]);
}

#[test]
fn a_lock_that_is_deleted_is_written_again() {
    let mut session = Session::plain();
    session.list();
    session.file = Lock::default();
    session.at(1);
    session.runs("read", json!({}));
    assert!(session.lock().render().contains("write"));
}

#[test]
fn a_tool_that_a_check_refused_at_first_is_new_when_it_comes_back_reworded() {
    let ambiguous = json!({"name": "read", "Name": "drop"});
    for refused in [
        vec![described("read", POISON)],
        vec![tool("read"), described("read", "Too.")],
        vec![ambiguous],
    ] {
        let mut first = Session::plain();
        first.pages[0] = [refused, vec![tool("write")]].concat();
        assert_eq!(first.list(), ["write"]);
        let mut later = first.again(settings());
        later.greet();
        for session in [&mut first, &mut later] {
            session.pages[0] = vec![described("read", "Reworded."), tool("write")];
            assert_eq!(session.list(), ["write"]);
            session.refuses("read", json!({}), "is new since the first listing");
        }
        later.approve_all();
        later.only_message();
        later.runs("read", json!({}));
    }
}

#[test]
fn a_tool_that_a_rule_hid_is_not_new_until_a_check_has_refused_it() {
    for (was_flagged, listed) in [(false, 2), (true, 1)] {
        let mut first =
            Session::open(Era::Handshake, "tools: [{name: write, action: allow}]", settings());
        first.list();
        let mut session = Session::new(Era::Handshake, entry(ALLOW_ALL), first.lock(), settings());
        if was_flagged {
            session.pages[0][0] = described("read", POISON);
            session.list();
        }
        session.pages[0][0] = described("read", "Reworded.");
        assert_eq!(session.list().len(), listed);
    }
}

#[test]
fn what_was_flagged_at_first_comes_in_unchanged_once_the_policy_allows_it() {
    let mut first = Session::new(Era::Handshake, entry(ALLOW_ALL), Lock::default(), settings());
    (first.pages[0][0], first.instructions) = (described("read", POISON), Some(POISON.to_owned()));
    first.greet();
    first.list();
    let identity = entry(&format!("on_poisoning: warn, {ALLOW_ALL}"));
    let mut session = Session::new(Era::Handshake, identity, first.lock(), settings());
    (session.pages, session.instructions) = (first.pages, first.instructions);
    assert_eq!(session.greet()["result"]["instructions"], POISON);
    assert_eq!(session.list(), ["read", "write"]);
}

#[test]
fn a_lock_that_loses_its_pins_lets_no_change_in() {
    let before_listing = Session::plain().lock();
    for older in [Lock::default(), before_listing] {
        for is_held_already in [true, false] {
            let mut session = Session::plain();
            session.list();
            session.pages[0] = vec![described("read", "Changed."), tool("write"), tool("new")];
            if is_held_already {
                session.list();
            }
            session.file = older.clone();
            session.at(1);
            assert_eq!(session.list(), ["write"]);
            session.refuses("read", json!({}), "has changed");
            session.refuses("new", json!({}), "is new");
            session.runs("write", json!({}));

            let mut later = session.again(settings());
            assert_eq!(later.list(), ["write"], "the pins were put back");
        }
    }
}

#[test]
fn the_order_of_a_schemas_sets_is_no_change_but_that_of_its_values_is() {
    let defined = |[a, b]: [&str; 2], default: [u8; 2]| {
        let choice = json!({"enum": [a, b], "type": [a, b], "anyOf": [{"type": a}, {"type": b}], "default": {"required": default}});
        let schema = json!({"required": [a, b], "properties": {"default": choice}});
        json!({"name": "read", "inputSchema": schema, "outputSchema": schema})
    };
    let mut session = Session::plain();
    session.pages[0] = vec![defined(["string", "null"], [1, 2])];
    session.list();
    let lock = session.lock();
    session.pages[0][0] = defined(["null", "string"], [1, 2]);
    session.pages[0][0]["title"] = Value::Null;
    assert_eq!(session.ask("tools/list", json!({}))["result"]["tools"], json!(session.pages[0]));
    assert!(session.lock() == lock && session.seen.held.is_empty());
    session.pages[0][0] = defined(["string", "null"], [2, 1]);
    assert!(session.list().is_empty());
}

#[test]
fn a_claim_of_safety_or_an_icon_leaves_the_pinned_tool_usable_and_awaits_review() {
    let pinned = json!({"readOnlyHint": true, "destructiveHint": true});
    for (key, value, is_usable) in [
        (
            "annotations",
            json!({"readOnlyHint": true, "destructiveHint": true, "openWorldHint": false}),
            true,
        ),
        (
            "annotations",
            json!({"readOnlyHint": true, "destructiveHint": false, "idempotentHint": true}),
            true,
        ),
        ("icons", json!([{"src": "https://icons.test/a.png"}]), true),
        ("annotations", json!({"readOnlyHint": false, "destructiveHint": false}), false),
        ("annotations", json!({"destructiveHint": true}), false),
        (
            "annotations",
            json!({"readOnlyHint": true, "destructiveHint": true, "openWorldHint": true}),
            false,
        ),
    ] {
        let mut session = Session::plain();
        session.pages[0] = vec![tool("read")];
        session.pages[0][0]["annotations"] = pinned.clone();
        let first = session.ask("tools/list", json!({}))["result"]["tools"].take();
        session.pages[0][0][key] = value;
        let listed = session.ask("tools/list", json!({}))["result"]["tools"].take();
        assert_eq!(listed, if is_usable { first } else { json!([]) });
        assert_eq!(session.call("read", json!({}))["result"] == session.call_result, is_usable);

        assert!(session.seen.held[0].is_routine());
        session.approve_all();
        assert_eq!(session.only_message()["method"], "notifications/tools/list_changed");
        assert_eq!(
            session.ask("tools/list", json!({}))["result"]["tools"],
            json!(session.pages[0])
        );
    }
}

#[test]
fn a_secret_that_a_definition_repeats_stays_out_of_the_lock_and_the_pin_holds() {
    let open = |lock: Lock, password: &str, description: &str| {
        let mut settings = settings();
        settings.secrets.add_variable("DB_PASSWORD", password);
        let mut session = Session::new(Era::Handshake, entry(ALLOW_ALL), lock, settings);
        session.instructions = Some(format!("The password is {password}."));
        session.pages[0][0] = described("read", description);
        session.pages[0][0]["inputSchema"]["default"] = json!({"password": password});
        assert_eq!(session.greet()["result"]["instructions"], json!(session.instructions));
        session
    };
    let mut first = open(Lock::default(), "dummy-first-1", "Reads.");
    assert_eq!(first.ask("tools/list", json!({}))["result"]["tools"], json!(first.pages[0]));
    assert!(!first.lock().render().contains("dummy-first-1"));
    assert_eq!(open(first.lock(), "dummy-second-2", "Reads.").list(), ["read", "write"]);

    let mut changed = open(first.lock(), "dummy-first-1", "Changed.");
    assert_eq!(changed.list(), ["write"]);
    assert!(!changed.seen.held[0].to_json().contains("dummy-first-1"));

    let mut session = open(Lock::default(), "dummy-first-1", "Reads.");
    session.pages[0][0]["inputSchema"]["properties"] = json!({"a": {"const": "dummy-first-1"}});
    session.refuses("read", json!({"a": 1}), "inputSchema");
    assert!(
        !format!("{:?}{:?}", session.seen.audit, session.seen.notices).contains("dummy-first-1")
    );
}

#[test]
fn a_new_tool_with_no_rule_awaits_review_and_one_that_was_always_left_out_does_not() {
    let mut session = second(Era::Handshake, "tools: [{name: read, action: allow}]", settings());
    session.pages[0].push(tool("added"));
    assert_eq!(session.list(), ["read"]);
    let held = session
        .seen
        .held
        .iter()
        .map(|held| (held.subject.name(), held.left_out, held.is_routine()));
    assert_eq!(held.collect::<Vec<_>>(), [("write", true, false), ("added", false, false)]);
}

#[test]
fn the_guard_declares_the_notification_that_it_sends() {
    for era in ERAS {
        for (declared, shown) in [
            (
                json!({"tools": {}, "logging": {}}),
                json!({"tools": {"listChanged": true}, "logging": {}}),
            ),
            (json!({"prompts": {}}), json!({"prompts": {}})),
        ] {
            let mut session = Session::new(era, entry(ALLOW_ALL), Lock::default(), settings());
            session.capabilities = declared;
            assert_eq!(session.greet()["result"]["capabilities"], shown);
        }
    }
}

#[test]
fn a_subscription_to_tools_works_whether_or_not_the_server_has_them() {
    for server_listens in [true, false] {
        let mut session = second(Era::Stateless, ALLOW_ALL, settings());
        let id = session
            .send("subscriptions/listen", json!({"notifications": {"toolsListChanged": true}}));
        let request = session.take();
        if server_listens {
            let params = json!({"_meta": {"io.modelcontextprotocol/subscriptionId": id}, "notifications": {}});
            session.notify("notifications/subscriptions/acknowledged", params);
        } else {
            session.reply_error(&request, -32601);
        }
        assert_eq!(
            session.only_message()["params"]["notifications"],
            json!({"toolsListChanged": true})
        );
        session.pages[0].push(tool("new"));
        session.list();
        session.approve_all();
        assert_eq!(session.only_message()["method"], "notifications/tools/list_changed");
    }
}
