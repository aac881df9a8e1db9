//! A remote server that forgets its session.

use moorline_core::message::ServerEvent;
use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

const HANDSHAKE: [&str; 2] = ["initialize", "notifications/initialized"];

fn listed(era: Era) -> Session {
    let mut session = Session::open(era, &format!("server_name: s, {ALLOW_ALL}"), settings());
    session.list();
    session.received.clear();
    session
}

/// The server answers until it meets `method`, which finds the session gone.
fn turn_away(session: &mut Session, method: &str) {
    loop {
        let request = session.take();
        if request["method"] == method {
            session.event(ServerEvent::SessionLost);
            session.event(ServerEvent::TurnedAway(id_of(&request)));
            return session.received.clear();
        } else if request["id"] != Value::Null {
            session.answer(&request);
        }
    }
}

#[test]
fn the_next_request_redoes_the_greeting_and_the_listing() {
    for (era, greeting) in
        [(Era::Handshake, &HANDSHAKE[..]), (Era::Stateless, &["server/discover"])]
    {
        let mut session = listed(era);
        session.event(ServerEvent::SessionLost);
        session.runs("read", json!({}));
        assert_eq!(session.methods(), [greeting, &["tools/list", "tools/call"]].concat());

        session.event(ServerEvent::SessionLost);
        session.info["name"] = json!("other");
        assert_error(&session.call("read", json!({})), "ServerIdentityError");
        assert_eq!(session.count("tools/call"), 1);
    }
}

#[test]
fn the_handshake_is_redone_as_the_client_did_it() {
    let mut session = Session::plain();
    let params = json!({"protocolVersion": "2025-06-18", "capabilities": {"roots": {}}});
    session.ask("initialize", params.clone());
    session.event(ServerEvent::SessionLost);
    session.send("ping", json!({}));
    let again = session.take();
    assert_eq!(again["params"], params);

    session.reply_error(&again, -32603);
    assert_error(&session.only_message(), "The server says no.");
    session.runs("read", json!({}));
}

#[test]
fn a_request_that_was_turned_away_is_sent_once_more() {
    for settings in [settings(), strict()] {
        for method in ["tools/list", "tools/call"] {
            let mut session = Session::open(Era::Handshake, ALLOW_ALL, settings.clone());
            session.send_call("read");
            turn_away(&mut session, method);
            session.serve();
            assert_eq!(session.methods(), [HANDSHAKE, ["tools/list", "tools/call"]].concat());
            assert_eq!(session.only_message()["result"], session.call_result);

            session.announce_change();
            session.send_call("read");
            turn_away(&mut session, method);
            turn_away(&mut session, method);
            assert_error(&session.only_message(), "twice in a row");
            session.assert_quiet();
        }
    }
}

#[test]
fn a_listing_of_the_old_session_does_not_vouch_for_the_new_one() {
    for sent in [true, false] {
        let mut session = Session::plain();
        session.send_call("read");
        if sent {
            turn_away(&mut session, "tools/call");
        } else {
            let listing = session.take();
            session.event(ServerEvent::SessionLost);
            session.answer(&listing);
        }
        session.pages[0][0] = described("read", "Changed.");
        session.serve();
        assert_blocked(&session.only_message(), "has changed");
        assert_eq!(session.count("tools/call"), 0);
    }
}

#[test]
fn a_call_that_may_have_run_or_was_cancelled_is_not_sent_again() {
    let mut session = listed(Era::Handshake);
    session.send_call("write");
    session.take();
    let cancelled = session.send_call("write");
    session.cancel(cancelled);
    turn_away(&mut session, "tools/call");
    session.ask("ping", json!({}));
    assert_eq!(session.count("tools/call"), 0);
}

#[test]
fn the_clients_listing_starts_over_from_its_first_page() {
    let mut session = listed(Era::Handshake);
    session.pages.push(Vec::new());
    session.send("tools/list", json!({}));
    let first = session.take();
    session.answer(&first);
    turn_away(&mut session, "tools/list");
    session.serve();
    assert_eq!(session.received[2], first);
    assert_eq!(names(&session.only_message()), ["read", "write"]);
}

#[test]
fn a_renewed_session_gets_the_subscriptions_and_the_log_level_of_the_lost_one() {
    let mut session = listed(Era::Handshake);
    for uri in ["a:kept", "a:dropped"] {
        session.ask("resources/subscribe", json!({"uri": uri}));
    }
    session.ask("resources/unsubscribe", json!({"uri": "a:dropped"}));
    session.send("resources/subscribe", json!({"uri": "a:refused"}));
    let refused = session.take();
    session.reply_error(&refused, -32002);
    session.only_message();
    session.ask("logging/setLevel", json!({"level": "debug"}));
    session.received.clear();

    // A client that only waits for notifications sends nothing that would renew the session.
    session.event(ServerEvent::SessionLost);
    session.serve();
    assert_eq!(
        session.methods(),
        [HANDSHAKE, ["logging/setLevel", "resources/subscribe"]].concat()
    );
    assert_eq!(session.received[2]["params"], json!({"level": "debug"}));
    assert_eq!(session.received[3]["params"], json!({"uri": "a:kept"}));
    session.assert_quiet();

    // A server that loses every session is not asked again at once.
    session.event(ServerEvent::SessionLost);
    session.assert_quiet();
    session.at(10);
    assert_eq!(session.take()["method"], "initialize");
}

#[test]
fn a_renewed_session_must_speak_the_same_version() {
    let mut session = listed(Era::Handshake);
    session.event(ServerEvent::SessionLost);
    session.send_call("read");
    let initialize = session.take();
    session
        .reply(&initialize, json!({"protocolVersion": "2025-03-26", "serverInfo": {"name": "s"}}));
    assert_error(
        &session.only_message(),
        "`2025-03-26` where the client has agreed on `2025-11-25`",
    );
    session.assert_quiet();
}
