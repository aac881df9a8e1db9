//! Pages, `list_changed`, and when the guard lists for itself.

use serde_json::json;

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
        assert_eq!(session.guard.tools().len(), tools);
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
fn an_error_on_a_later_page_answers_the_client() {
    let mut session = Session::plain();
    session.pages.push(Vec::new());
    let id = session.send("tools/list", json!({}));
    let first = session.take();
    session.answer(&first);
    let second = session.take();
    session.reply_error(&second, -32602);
    let reply = session.only_message();
    assert_eq!((&reply["id"], &reply["error"]["code"]), (&json!(id), &json!(-32602)));
    assert!(!session.lock().render().contains("read"));
}
