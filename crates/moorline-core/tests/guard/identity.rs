//! What a server says of itself, against what its origin or its caller says.

use moorline_core::lock::Lock;
use moorline_core::origin::{Identity, Target, admit};
use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;
use crate::surroundings::surroundings;

const POLICY: &str = "
servers:
  bank: {server_name: acme/bank, transport: {type: http, url: 'https://bank.test/'}, tools: &all [{name: '*', action: allow}]}
  notes: {transport: {type: http, url: 'https://notes.test/'}, tools: *all}
  fork: {server_name: notes, transport: {type: http, url: 'https://fork.test/'}, tools: *all}
  loose: {tools: [{name: read, action: allow}]}
";

fn reporting(era: Era, identity: Identity, info: Value) -> Session {
    let mut session = Session::new(era, identity, Lock::default(), settings());
    session.info = info;
    session
}

fn dialled(era: Era, host: &str, name: &str) -> Session {
    let target = Target::Http(format!("https://{host}.test/").into());
    reporting(
        era,
        admit(&policy(POLICY), target, None, &surroundings()).unwrap().0,
        json!({"name": name}),
    )
}

#[track_caller]
fn assert_refused(mut session: Session, class: &str) {
    assert_eq!(session.greet()["error"]["data"]["moorline"], class);
    assert_eq!(session.call("read", json!({}))["error"]["data"]["moorline"], class);
    assert_eq!((session.received.len(), session.lock()), (1, Lock::default()));
    assert_eq!(session.decisions(), [format!("connect block {class}")]);
}

#[test]
fn the_name_and_version_must_be_those_of_the_entry() {
    for era in ERAS {
        let keys = format!("server_name: s, version: '>=1.2, <2', {ALLOW_ALL}");
        Session::open(era, &keys, settings()).runs("read", json!({}));
        let wrong =
            [json!({"name": "x", "version": "1.2.0"}), json!({"name": "s", "version": "2.0.0"})];
        for info in wrong.into_iter().chain([json!({"name": "s"}), json!({"name": 1}), Value::Null])
        {
            assert_refused(reporting(era, entry(&keys), info), "ServerIdentityError");
        }
    }
}

#[test]
fn a_bound_server_may_have_any_name_but_that_of_another() {
    for era in ERAS {
        for (host, name) in [("notes", "anything"), ("notes", "loose"), ("fork", "notes")] {
            let mut session = dialled(era, host, name);
            session.greet();
            session.runs("write", json!({}));
            assert_eq!(session.guard.identity().key(), host);
        }
        assert_refused(dialled(era, "notes", "bank"), "TransportSpoofingError");
    }
}

#[test]
fn an_unknown_origin_or_a_connected_session_can_claim_only_an_unbound_entry() {
    let connected = |era, name: &str| {
        reporting(era, Identity::connected(&policy(POLICY), None).unwrap(), json!({"name": name}))
    };
    for era in ERAS {
        for start in
            [&connected as &dyn Fn(Era, &str) -> Session, &|era, name| dialled(era, "other", name)]
        {
            assert_refused(start(era, "bank"), "TransportSpoofingError");
            assert_refused(start(era, "acme/bank"), "TransportSpoofingError");

            let mut loose = start(era, "loose");
            loose.greet();
            assert_eq!(loose.list(), ["read"]);

            let mut stranger = start(era, "stranger");
            stranger.greet();
            stranger.refuses("read", json!({}), "default_action");
        }
    }
}

#[test]
fn a_caller_can_vouch_for_a_connected_session() {
    let identity = Identity::connected(&policy(POLICY), Some("bank")).unwrap();
    let mut session = reporting(Era::Handshake, identity, json!({"name": "acme/bank"}));
    session.greet();
    session.runs("write", json!({}));
}

#[test]
fn the_guard_discovers_only_where_a_check_needs_the_name() {
    let mut session = dialled(Era::Stateless, "bank", "acme/bank");
    session.runs("read", json!({}));
    assert_eq!(session.methods(), ["server/discover", "tools/list", "tools/call"]);
    let envelope = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {"elicitation": {}},
    });
    assert_eq!(session.received[0]["params"], json!({"_meta": envelope}));

    let mut impostor = dialled(Era::Stateless, "bank", "other");
    assert_error(&impostor.call("read", json!({})), "ServerIdentityError");
    assert_eq!(impostor.methods(), ["server/discover"]);

    let mut only = reporting(Era::Stateless, entry(ALLOW_ALL), Value::Null);
    only.runs("read", json!({}));
    assert_eq!(only.count("server/discover"), 0);
}

#[test]
fn only_pings_pass_before_the_server_has_said_who_it_is() {
    let mut session = dialled(Era::Handshake, "bank", "acme/bank");
    assert_error(&session.ask("resources/read", json!({})), "Send `initialize` first");
    assert_eq!(session.ask("ping", json!({}))["result"], json!({}));
    session.server(r#"{"jsonrpc":"2.0","id":1,"method":"sampling/createMessage"}"#);
    assert_error(&session.take(), "not yet said who it is");
    session.assert_quiet();
}

#[test]
fn what_follows_initialize_waits_for_it_and_keeps_its_order() {
    for (name, methods) in [
        ("acme/bank", &["initialize", "notifications/initialized", "prompts/list"][..]),
        ("other", &["initialize"]),
    ] {
        let mut session = dialled(Era::Handshake, "bank", name);
        session.send("initialize", json!({}));
        session.client(r#"{"jsonrpc":"2.0","method":"notifications/initialized"}"#);
        session.send("prompts/list", json!({}));
        session.serve();
        assert_eq!(session.methods(), methods);
        assert_eq!(session.messages().len(), 2);
    }
}

#[test]
fn a_ping_does_not_wait_for_initialize() {
    let mut session = dialled(Era::Handshake, "bank", "acme/bank");
    session.send("initialize", json!({}));
    session.take();
    assert_eq!(session.ask("ping", json!({}))["result"], json!({}));
}

#[test]
fn a_new_name_is_saved_for_approval() {
    let mut session = dialled(Era::Handshake, "bank", "acme/bank-2");
    assert_error(&session.greet(), "ServerIdentityError");
    let [held] = &session.seen.held[..] else { panic!("{:?}", session.seen.held) };
    assert_eq!((held.subject.kind(), held.value.as_json()), ("server_name", r#""acme/bank-2""#));
}

#[test]
fn a_refused_probe_leaves_the_way_open_for_initialize() {
    // The client's own probe, and the guard's on behalf of a client that skips it.
    for (method, code, told) in [
        ("server/discover", -32601, "The server says no."),
        ("tools/list", -32601, "ServerIdentityError"),
        ("tools/list", -32022, "The server says no."),
    ] {
        let mut session = dialled(Era::Stateless, "bank", "acme/bank");
        session.send(method, json!({}));
        let probe = session.take();
        session.reply_error(&probe, code);
        assert_error(&session.only_message(), told);
        session.assert_quiet();

        session.era = Era::Handshake;
        session.greet();
        session.runs("read", json!({}));
    }
}

#[test]
fn a_server_cannot_change_its_name_later() {
    let mut session = dialled(Era::Stateless, "notes", "notes");
    session.call_result["_meta"] = json!({SERVER_INFO: {"name": "notes", "version": "2"}});
    session.runs("read", json!({}));
    session.call_result["_meta"] = json!({SERVER_INFO: {"name": "bank"}});
    assert_error(&session.call("read", json!({})), "TransportSpoofingError");
    session.assert_logged("connect block TransportSpoofingError");

    let mut session = dialled(Era::Handshake, "other", "stranger");
    session.greet();
    session.info = json!({"name": "loose"});
    assert_error(&session.greet(), "TransportSpoofingError");
}

#[test]
fn an_empty_version_range_asks_for_no_version() {
    for (range, passes) in [("''", true), ("'>=1'", false)] {
        let identity = entry(&format!("version: {range}"));
        let mut session = reporting(Era::Handshake, identity, json!({"name": "s"}));
        assert_eq!(session.greet()["result"].is_object(), passes);
    }
}
