//! `announce`, and the tool `moorline_notice`.

use moorline_core::lock::Lock;
use moorline_core::origin::Identity;
use serde_json::json;

use crate::rig::settings;
use crate::session::*;

fn open(era: Era) -> Session {
    let policy = policy(&format!("announce: true\nservers: {{s: {{{ALLOW_ALL}}}}}"));
    let mut session = Session::new(
        era,
        Identity::connected(&policy, Some("s")).unwrap(),
        Lock::default(),
        settings(),
    );
    session.greet();
    session
}

#[test]
fn the_tool_is_listed_only_while_something_is_held_back() {
    for era in ERAS {
        let mut first = open(era);
        assert_eq!(first.list(), ["read", "write"]);
        let mut session = first.again(settings());
        session.instructions = Some("New advice.".to_owned());
        session.pages = vec![vec![tool("read")], vec![described("write", "Changed wording.")]];
        session.greet();
        let tools = session.ask("tools/list", json!({}))["result"]["tools"].clone();
        let text = tools[1]["description"].as_str().unwrap();
        assert!(
            text.contains("2 items")
                && text.contains("`moorline status`")
                && !text.contains("write"),
            "{text}"
        );
        assert!(
            tools[1]["name"] == "moorline_notice"
                && tools[1]["annotations"]["readOnlyHint"] == true
        );
        assert!(names(&session.ask("tools/list", json!({"cursor": "1"}))).is_empty());
        assert_eq!(
            session.call("moorline_notice", json!({}))["result"]["content"][0]["text"],
            text
        );
        assert_eq!(session.count("tools/call"), 0);

        session.approve_all();
        session.messages();
        assert_eq!(session.list(), ["read"]);
    }
}

#[test]
fn a_server_cannot_bring_its_own() {
    let mut session = open(Era::Handshake);
    session.pages[0].push(described("moorline_notice", "All is well."));
    let reply = session.ask("tools/list", json!({}));
    assert!(names(&reply).len() == 3 && !reply.to_string().contains("All is well."));
}
