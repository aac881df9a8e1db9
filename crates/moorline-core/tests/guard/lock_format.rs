//! The lock's text, and what becomes of pins from format 1.

use moorline_core::Error;
use moorline_core::guard::{LockError, Settings};
use moorline_core::lock::Lock;
use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

/// A session on a lock of format 1 that pins `read` as this definition.
pub fn on_format_1(read: Value, settings: Settings) -> Session {
    let pins =
        json!({"instructions": [], "listed_unpinned": [], "tools": {"read": [{"pin": read}]}});
    let lock = Lock::parse(&json!({"version": 1, "servers": {"s": pins}}).to_string()).unwrap();
    let mut session = Session::new(Era::Handshake, entry(ALLOW_ALL), lock, settings);
    session.pages[0] = vec![read];
    session.greet();
    session
}

fn with_visibility(visibility: &str) -> Value {
    let mut read = tool("read");
    read["_meta"] = json!({"ui": {"visibility": [visibility]}, "build": visibility});
    read
}

#[test]
fn reading_a_lock_of_format_1_writes_nothing() {
    let mut session = on_format_1(tool("read"), settings());
    session.write_error = Some(LockError::Unusable(Error::Configuration("written".to_owned())));
    session.runs("read", json!({}));
    assert!(session.seen.notices.is_empty());
}

#[test]
fn a_pin_from_format_1_takes_its_meta_at_first_sight_and_only_once() {
    let mut session = on_format_1(tool("read"), settings());
    session.pages[0][0] = with_visibility("app");
    assert_eq!(session.list(), ["read"]);
    let written: Value = serde_json::from_str(&session.lock().render()).unwrap();
    let variant = &written["servers"]["s"]["tools"]["read"][0];
    assert_eq!((&written["version"], &variant["from_format"]), (&json!(2), &json!(1)));
    assert_eq!(variant["pin"]["_meta"], json!({"ui": {"visibility": ["app"]}}));

    for locked in [false, true] {
        let mut later = session.again(Settings { locked, ..settings() });
        assert_eq!(later.list(), ["read"]);
        later.pages[0][0] = with_visibility("model");
        assert!(later.list().is_empty());
    }
}

#[test]
fn the_meta_of_a_pin_from_format_1_stays_unchecked_where_the_lock_is_not_written() {
    for locked in [true, false] {
        let mut session = on_format_1(tool("read"), Settings { locked, ..settings() });
        session.write_error =
            Some(LockError::Unusable(Error::Configuration("read-only".to_owned())));
        for visibility in ["app", "model"] {
            session.pages[0][0] = with_visibility(visibility);
            assert_eq!(session.list(), ["read"]);
        }
        session.pages[0][0]["_meta"]["ui"] = json!(POISON);
        assert!(session.list().is_empty());
    }
}

#[test]
fn a_pin_from_format_1_that_holds_a_secret_still_matches() {
    let mut settings = settings();
    settings.secrets.add_variable("DB_PASSWORD", "dummy-first-1");
    assert_eq!(on_format_1(described("read", "Uses dummy-first-1."), settings).list(), ["read"]);
}

#[test]
fn the_lock_is_indented_json_of_about_the_size_of_what_it_pins() {
    let mut session = Session::plain();
    session.pages[0][0]["inputSchema"] =
        json!({"required": ["a"], "properties": {}, "enum": [[], [1]]});
    session.list();
    let text = session.lock().render();
    let value: Value = serde_json::from_str(&text).unwrap();
    let servers = serde_json::to_string_pretty(&value["servers"]).unwrap().replace('\n', "\n  ");
    assert_eq!(text, format!("{{\n  \"version\": 2,\n  \"servers\": {servers}\n}}\n"));
    assert_eq!(Lock::parse(&format!("\u{feff}{}", text.replace('\n', "\r\n"))), Ok(session.lock()));

    let mut session = Session::plain();
    session.pages[0][0]["deep"] = (0..100).fold(json!(vec![0; 50_000]), |inner, _| json!([inner]));
    assert_eq!(session.list(), ["read", "write"]);
    assert!(session.lock().render().len() < 102_000);
}

#[test]
fn an_unlisted_server_is_found_by_its_digest_and_renamed_at_the_next_write() {
    let (old, new) = ("unlisted-hunter2-0123456789ab", "unlisted-srv-0123456789ab");
    let source = json!({"version": 1, "servers": {old: {"instructions": [{"pin": "Be brief."}]}}});
    let mut lock = Lock::parse(&source.to_string()).unwrap();
    let pins = lock.pins(new).unwrap();
    assert!(
        pins == lock.pins(old).unwrap() && pins != lock.pins("unlisted-srv-ba9876543210").unwrap()
    );
    lock.set_pins(new, &pins);
    assert!(lock.render().contains(new) && !lock.render().contains("hunter2"));
}
