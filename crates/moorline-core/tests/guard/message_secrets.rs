//! `on_secret`, and arguments in the log.

use moorline_core::guard::Settings;
use moorline_core::lock::Lock;
use moorline_core::origin::Identity;
use serde_json::{Value, json};

use crate::rig::settings;
use crate::session::*;

const GIVEN: &str = "correct-horse-battery";

fn token() -> String {
    format!("ghp_{}", "a1B2".repeat(9))
}

fn with_given_secret() -> Settings {
    let mut settings = settings();
    settings.secrets.add_variable("DB_PASSWORD", GIVEN);
    settings
}

fn open(action: &str) -> Session {
    Session::open(Era::Handshake, &format!("{ALLOW_ALL}, on_secret: {action}"), with_given_secret())
}

fn result(text: &str) -> Value {
    json!({"content": [{"type": "text", "text": text}], "structuredContent": {"rows": [{text: text}]}})
}

#[test]
fn a_secret_in_arguments_is_warned_of_or_blocked() {
    let key = format!(
        "-----BEGIN RSA {0}-----\n{1}\n-----END RSA {0}-----",
        "PRIVATE KEY",
        "MIIE".repeat(20)
    );
    for secret in [token(), GIVEN.to_owned(), format!("AKIA{}", "A1".repeat(8)), key] {
        let arguments = json!({"body": [{"text": format!("see\n{secret}.")}]});
        for action in ["redact", "block"] {
            open(action).refuses("write", arguments.clone(), "hold a secret");
        }
        open("allow").runs("write", arguments.clone());
        let mut session = open("warn");
        session.runs("write", arguments);
        session.assert_logged("call warn on_secret");
        assert!(!format!("{:?}{:?}", session.seen.audit, session.seen.notices).contains(&secret));
    }
}

#[test]
fn a_key_is_found_right_after_an_escape_or_a_colour_code() {
    for before in ["\u{1b}[32m", "\u{1b}[01;31m\u{1b}[K", "token%3D", "Bearer%20", "\\n", "\\u0022"]
    {
        open("block").refuses(
            "write",
            json!({"text": format!("{before}{}", token())}),
            "hold a secret",
        );
    }
}

#[test]
fn ids_digests_and_talk_of_keys_are_no_secrets() {
    let mut session = open("block");
    for text in [
        "123e4567-e89b-12d3-a456-426614174000",
        &"9f86d081".repeat(8),
        "task-scheduler-for-long-running-jobs-2026",
        "sk-learn-is-a-library-for-machine-learning",
        "Set GITHUB_TOKEN to ghp_YOUR_TOKEN",
        "npm_config_registry",
    ] {
        session.call_result = result(text);
        session.runs("write", json!({"text": text}));
    }
}

#[test]
fn a_secret_in_a_result_is_redacted_or_withheld() {
    let text = format!("a {} b {GIVEN}", token());
    let mut session = open("redact");
    session.call_result = result(&text);
    let reply = session.call("read", json!({}));
    assert_eq!(reply["result"]["content"][0]["text"], "a [redacted] b [redacted]");
    assert!(!reply.to_string().contains(GIVEN) && !reply.to_string().contains("ghp_"));

    let mut session = open("block");
    session.call_result = result(&text);
    let reply = session.call("read", json!({}));
    assert_blocked(&reply, "holds a secret");
    assert_eq!(reply["result"]["_meta"]["moorline/ran"], true);
    assert_error(
        &session.exchange("resources/read", json!({"uri": "a:b"}), result(&text)),
        "holds a secret",
    );
    assert_blocked(
        &session.exchange("tasks/result", json!({"taskId": "t"}), result(&text)),
        "holds a secret",
    );
    let status = json!({"taskId": "t", "status": "completed", "statusMessage": text, "result": result(&text)});
    assert!(
        !session.exchange("tasks/get", json!({"taskId": "t"}), status).to_string().contains(GIVEN)
    );

    session.send_call("read");
    let id = session.take()["id"].clone();
    session.server(
        json!({"jsonrpc": "2.0", "id": id, "error": {"code": 1, "message": text}}).to_string(),
    );
    assert_error(&session.only_message(), "a [redacted] b [redacted]");
}

#[test]
fn an_escaped_secret_is_found_and_the_servers_state_is_left_alone() {
    let mut session =
        Session::open(Era::Stateless, &format!("{ALLOW_ALL}, on_secret: redact"), settings());
    session.call_result = json!({"resultType": "input_required", "requestState": token()});
    session.runs("read", json!({}));
    session.send_call("read");
    let id = session.take()["id"].clone();
    let escaped = token().replace("ghp", "\\u0067hp");
    session.server(format!(
        r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[{{"text":"{escaped}"}}]}}}}"#
    ));
    assert_eq!(session.only_message()["result"]["content"][0]["text"], "[redacted]");
}

#[test]
fn the_log_has_arguments_only_on_request_and_never_their_secrets() {
    let arguments = json!({"path": "a.txt", "auth": {"password": ["pw"]}, "max_tokens": 5, "note": format!("{GIVEN} {}", token())});
    let mut session = Session::plain();
    session.runs("write", arguments.clone());
    assert!(session.seen.audit.iter().all(|record| record.arguments.is_none()));

    let policy = policy(&format!("audit: {{arguments: true}}\nservers: {{s: {{{ALLOW_ALL}}}}}"));
    let identity = Identity::connected(&policy, Some("s")).unwrap();
    let mut session = Session::new(Era::Handshake, identity, Lock::default(), with_given_secret());
    session.greet();
    session.runs("write", arguments);
    session.runs("write", json!({"path": "b.txt", "content": "word ".repeat(100_000)}));
    let pairs = json!({"argv": ["--password", "swordfish", "a"], "h": [{"name": "X-Api-Key", "value": "swordfish"}], "password": 123_456_789});
    session.runs("write", pairs);
    let logged = session.seen.audit.iter().filter_map(|record| record.arguments.as_deref());
    let logged: Vec<Value> = logged.map(|json| serde_json::from_str(json).unwrap()).collect();
    assert_eq!(
        logged[0],
        json!({"path": "a.txt", "auth": {"password": ["[redacted]"]}, "max_tokens": 5, "note": "[redacted] [redacted]"})
    );
    let masked = json!({"argv": ["--password", "[redacted]", "a"], "h": [{"name": "X-Api-Key", "value": "[redacted]"}], "password": "[redacted]"});
    assert_eq!(logged[2], masked);
    assert!(logged[1]["path"] == "b.txt" && logged[1].to_string().len() < 2000);
}
