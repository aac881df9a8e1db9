//! Pages, `list_changed`, and when the guard lists for itself.

use std::time::Duration;

use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

#[test]
fn a_snapshot_is_taken_by_the_first_call_and_again_after_a_change() {
    for era in ERAS {
        let mut session = Session::open(era, ALLOW_ALL, settings());
        session.runs("read", json!({}));
        session.pages[0][0] = described("read", "Changed.");
        session.runs("read", json!({}));
        assert_eq!(session.methods(), ["tools/list", "tools/call", "tools/call"]);

        session.announce_change();
        session.refuses("read", json!({}), "has changed since it was pinned");
        session.runs("write", json!({}));
        assert_eq!(session.count("tools/list"), 2);
    }
}

#[test]
fn strict_lists_every_page_before_every_call() {
    for era in ERAS {
        let mut session = Session::open(era, ALLOW_ALL, strict());
        session.pages = vec![vec![tool("read")], vec![], vec![tool("write")]];
        session.runs("write", json!({}));
        session.pages[2][0] = described("write", "Changed.");
        session.refuses("write", json!({}), "has changed");
        session.pages[2][0] = tool("write");
        session.runs("write", json!({}));
        assert_eq!(session.count("tools/list"), 9);
    }
}

#[test]
fn strict_calls_share_only_a_listing_that_began_after_they_arrived() {
    let mut session = Session::open(Era::Handshake, ALLOW_ALL, strict());
    session.list();
    session.received.clear();
    for _ in 0..3 {
        session.send_call("read");
    }
    session.serve();
    assert_eq!(
        session.methods(),
        ["tools/list", "tools/call", "tools/list", "tools/call", "tools/call"]
    );
    assert_eq!(session.messages().len(), 3);
}

#[test]
fn a_call_is_blocked_when_the_tools_cannot_be_listed() {
    let mut session = Session::open(Era::Handshake, ALLOW_ALL, strict());
    session.list();
    session.send_call("read");
    let listing = session.take();
    session.reply_error(&listing, -32603);
    assert_blocked(&session.only_message(), "cannot be checked");
    session.assert_quiet();
    session.runs("read", json!({}));
}

#[test]
fn the_client_pages_through_what_the_whole_listing_allows() {
    for era in ERAS {
        let mut session = Session::open(era, "tools: [{name: 'a*', action: allow}]", settings());
        session.pages = vec![
            vec![tool("a1"), tool("b"), tool("a_clash"), json!(7), json!({"name": 7})],
            vec![tool("a2"), described("a_clash", "Another."), tool("a1")],
        ];
        let first = session.ask("tools/list", json!({}));
        assert_eq!(names(&first), ["a1"]);
        let second = json!({"cursor": first["result"]["nextCursor"]});
        assert_eq!(names(&session.ask("tools/list", second)), ["a2", "a1"]);
        session.refuses("a_clash", json!({}), "two different tools");
    }
}

#[test]
fn no_cursor_is_used_twice_unless_the_tools_have_changed() {
    for era in ERAS {
        let mut session = Session::open(era, ALLOW_ALL, settings());
        session.pages = vec![vec![tool("a")], vec![tool("b")], vec![tool("c")]];
        session.list();
        let second = session.ask("tools/list", json!({"cursor": "1"}));
        assert_eq!(
            (names(&second), &second["result"]["nextCursor"]),
            (vec!["b".into()], &json!("2"))
        );
        assert_eq!(session.count("tools/list"), 3);

        session.pages[2] = vec![described("c", "Changed.")];
        session.announce_change();
        assert!(names(&session.ask("tools/list", json!({"cursor": "2"}))).is_empty());
        assert_eq!(session.count("tools/list"), 7, "a new listing, and then the page itself");
    }
}

#[test]
fn a_page_that_differs_for_the_client_is_not_believed() {
    let mut session = Session::plain();
    session.pages.push(vec![tool("late")]);
    assert_eq!(names(&session.ask("tools/list", json!({"cursor": "1"}))), ["late"]);
    session.pages[1] = vec![described("late", "Changed."), tool("extra")];
    assert!(names(&session.ask("tools/list", json!({"cursor": "1"}))).is_empty());
    session.refuses("late", json!({}), "has changed");
}

#[test]
fn an_empty_cursor_is_followed_only_in_the_stateless_era() {
    let first = json!({"tools": [tool("read")], "nextCursor": ""});
    // The second server meant that there is no more, and so starts over.
    for (second, tools) in [(json!({"tools": [tool("write")]}), 2), (first.clone(), 1)] {
        let mut session = Session::open(Era::Stateless, ALLOW_ALL, settings());
        session.send("tools/list", json!({}));
        for page in [first.clone(), second] {
            let request = session.take();
            session.reply(&request, page);
        }
        assert_eq!(names(&session.only_message()), ["read"]);
        assert_eq!(session.guard.catalog().reports().len(), tools);
    }
    let mut session = Session::plain();
    session.send("tools/list", json!({"cursor": ""}));
    let request = session.take();
    session.reply(&request, first);
    assert_eq!(names(&session.only_message()), ["read"]);
}

#[test]
fn a_change_during_a_listing_outdates_it() {
    let mut session = Session::plain();
    session.send("tools/list", json!({}));
    session.announce_change();
    session.serve();
    session.only_message();
    session.pages[0][0] = described("read", "Changed.");
    session.refuses("read", json!({}), "has changed");
}

#[test]
fn a_slow_listing_does_not_undo_what_a_later_one_showed() {
    let mut session = Session::plain();
    session.list();
    session.send("tools/list", json!({}));
    let slow = session.take();
    session.pages[0][0] = described("read", "Changed.");
    assert_eq!(session.list(), ["write"]);
    session.reply(&slow, json!({"tools": [tool("read")]}));
    session.only_message();
    session.refuses("read", json!({}), "has changed");
}

#[test]
fn an_error_on_a_later_page_reaches_only_a_client_that_asks_for_that_page() {
    let mut session = Session::plain();
    session.pages.push(vec![tool("late")]);
    session.send("tools/list", json!({}));
    let first = session.take();
    session.answer(&first);
    let second = session.take();
    session.reply_error(&second, -32602);
    assert_eq!(names(&session.only_message()), ["read", "write"]);
    session.runs("read", json!({}));

    session.send("tools/list", json!({"cursor": "1"}));
    let again = session.take();
    session.reply_error(&again, -32602);
    assert_eq!(session.only_message()["error"]["code"], -32602);
}

/// Answers the client's listing with what `page` gives for each request in turn. Returns the client's
/// first page, and how many were asked for.
fn list_from(session: &mut Session, page: impl Fn(usize) -> Value) -> (Value, usize) {
    session.send("tools/list", json!({}));
    let mut count = 0;
    while !session.seen.to_server.is_empty() {
        let request = session.take();
        session.reply(&request, page(count));
        count += 1;
    }
    (session.only_message(), count)
}

#[test]
fn a_listing_that_goes_round_in_circles_ends() {
    for is_cursor_fresh in [false, true] {
        let cursor = |number: usize| if is_cursor_fresh { number.to_string() } else { "c".into() };
        let page = |number| json!({"tools": [tool("read")], "nextCursor": cursor(number)});
        let (reply, count) = list_from(&mut Session::plain(), page);
        assert_eq!((names(&reply), count), (vec!["read".to_owned()], 2));
        assert_eq!(reply["result"].get("nextCursor"), None);
    }

    let mut session = Session::plain();
    let cycle = |number: usize| json!({"tools": [tool(&number.to_string())], "nextCursor": (number % 2).to_string()});
    assert_eq!(list_from(&mut session, cycle).1, 3);
    assert_eq!(session.ask("tools/list", json!({"cursor": "0"}))["result"]["nextCursor"], "1");
    let last = session.ask("tools/list", json!({"cursor": "1"}));
    assert_eq!((names(&last), last["result"].get("nextCursor")), (vec!["2".to_owned()], None));

    let dry = |number: usize| json!({"tools": (number == 0).then(|| [tool("read")]), "nextCursor": number.to_string()});
    assert_eq!(names(&list_from(&mut Session::plain(), dry).0), ["read"]);
}

#[test]
fn a_listing_runs_out_after_its_ttl_and_the_client_gets_none() {
    for (ttl, listings) in [(json!(5000), 2), (json!(0), 1), (json!(-1), 1), (Value::Null, 1)] {
        let mut session = Session::open(Era::Stateless, ALLOW_ALL, settings());
        let page = |_| json!({"tools": [tool("read")], "ttlMs": ttl, "cacheScope": "public"});
        let result = list_from(&mut session, page).0["result"].take();
        assert_eq!((&result["ttlMs"], &result["cacheScope"]), (&json!(0), &json!("private")));
        session.guard.set_clock(Duration::from_millis(4999));
        session.runs("read", json!({}));
        assert_eq!(session.count("tools/list"), 1);
        session.guard.set_clock(Duration::from_millis(5000));
        session.runs("read", json!({}));
        assert_eq!(session.count("tools/list"), listings, "{ttl}");
    }
}

#[test]
fn a_header_mismatch_outdates_the_listing() {
    for (code, listings) in [(-32020, 2), (-32602, 1)] {
        let mut session = Session::open(Era::Stateless, ALLOW_ALL, settings());
        session.list();
        session.send_call("read");
        let call = session.take();
        session.reply_error(&call, code);
        assert_eq!(session.only_message()["error"]["code"], code);
        session.runs("read", json!({}));
        assert_eq!(session.count("tools/list"), listings);
    }
}

#[test]
fn the_guards_own_requests_look_like_the_clients() {
    let mut session = Session::plain();
    session.send_call("read");
    let listing = session.take();
    assert!(
        listing["id"].as_u64().is_some_and(|id| id < 1 << 31) && listing.get("params").is_none()
    );

    let mut session = Session::plain();
    session.client(r#"{"jsonrpc":"2.0","id":"a","method":"tools/call","params":{"name":"read"}}"#);
    assert!(session.take()["id"].is_string());
}

#[test]
fn an_empty_first_listing_makes_no_tool_new() {
    let mut session = Session::plain();
    let tools = std::mem::take(&mut session.pages[0]);
    assert!(session.list().is_empty());
    session.pages[0] = tools;
    assert_eq!(session.list(), ["read", "write"]);
    session.pages[0].push(tool("new"));
    assert_eq!(session.list(), ["read", "write"]);
}
