//! A managed policy above the user's.

use std::path::Path;
use std::sync::Arc;

use moorline_core::lock::Lock;
use moorline_core::origin::{self, Identity, Remote, Target};
use moorline_core::policy::Policy;
use serde_json::json;

use crate::rig::settings;
use crate::session::*;
use crate::surroundings::surroundings;

const TRANSPORT: &str = "transport: {type: http, url: 'https://a.test/mcp'}";

fn admit(own_keys: &str, managed: &str) -> moorline_core::Result<Identity> {
    let own = policy(&format!("servers: {{s: {{{TRANSPORT}, {own_keys}}}}}"));
    let managed =
        Policy::parse(&format!("version: '2.0'\n{managed}"), Path::new("/etc/managed.yaml"))
            .unwrap();
    let target = Target::Http(Remote::new("https://a.test/mcp"));
    let (mut identity, mut approved) = origin::admit(&own, target.clone(), None, &surroundings())?;
    origin::admit_under(
        &Arc::new(managed),
        &target,
        &mut identity,
        &mut approved,
        &surroundings(),
    )?;
    Ok(identity)
}

fn open(own_keys: &str, managed_keys: &str) -> Session {
    let identity =
        admit(own_keys, &format!("servers: {{theirs: {{{TRANSPORT}, {managed_keys}}}}}")).unwrap();
    let mut session = Session::new(Era::Handshake, identity, Lock::default(), settings());
    session.greet();
    session
}

#[test]
fn it_must_admit_the_origin_whatever_the_server_is_called() {
    let other = "servers: {s: {transport: {type: http, url: 'https://b.test/mcp'}}}";
    assert!(
        admit(ALLOW_ALL, other).unwrap_err().message().contains("/etc/managed.yaml does not admit")
    );
    assert!(admit(ALLOW_ALL, "default_action: allow").is_ok());

    let by_name = admit(ALLOW_ALL, "servers: {other: {}}").unwrap();
    let mut session = Session::new(Era::Handshake, by_name, Lock::default(), settings());
    assert_error(&session.greet(), "does not admit");
}

#[test]
fn the_stricter_verdict_wins_also_under_monitor() {
    let managed = "tools: [{name: write, action: block}, {name: '*', action: allow, limit: 1/day}], resources: []";
    for own in [ALLOW_ALL, "mode: monitor"] {
        let mut session = open(own, managed);
        assert_eq!(session.list(), ["read"]);
        session.refuses("write", json!({}), "managed policy /etc/managed.yaml");
        session.runs("read", json!({}));
        session.refuses("read", json!({}), "1/day");
        assert_error(&session.ask("resources/read", json!({"uri": "a:b"})), "managed policy");
    }
    let mut session = open(
        "tools: [{name: read, action: block}, {name: write, action: warn}]",
        "tools: [{name: '*', action: ask}]",
    );
    session.refuses("read", json!({}), "says block");
    session.question_about("tools/call", json!({"name": "write"}));

    open(ALLOW_ALL, "mode: monitor").runs("write", json!({}));
}

#[test]
fn no_approval_or_setting_of_the_users_overrides_its_block() {
    for own in ["on_poisoning: block", "on_poisoning: allow", "mode: monitor"] {
        let mut session = open(&format!("{own}, {ALLOW_ALL}"), ALLOW_ALL);
        session.pages[0][1] = described("write", POISON);
        let mut pins = session.file.pins("s").unwrap();
        let definition = moorline_core::message::Canonical::new(&session.pages[0][1].to_string());
        pins.approve(&moorline_core::lock::Subject::Tool("write".to_owned()), &definition);
        session.file.set_pins("s", &pins);
        session.at(0);
        assert_eq!(session.list(), ["read"]);
        session.refuses("write", json!({}), "managed policy");
    }
}

#[test]
fn roots_are_intersected() {
    let mut session =
        open("roots: [/srv, /home/user/notes/a, /other]", "roots: [/srv/docs, ~/notes]");
    session.server(r#"{"jsonrpc":"2.0","id":7,"method":"roots/list"}"#);
    assert_eq!(
        session.take()["result"]["roots"],
        json!([{"uri": "file:///home/user/notes/a"}, {"uri": "file:///srv/docs"}])
    );
}
