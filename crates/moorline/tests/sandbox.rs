//! A sandbox that is started from a Rust program.
#![cfg(test)]
#![cfg(target_os = "linux")]

use moorline::rmcp::model::CallToolRequestParams;
use moorline::{Command, Options, Session, secure_stdio_session};
use serde_json::json;

const PROBE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/support/probe_server.py");

async fn can(session: &Session, code: String) -> bool {
    let arguments = json!({"code": code}).as_object().unwrap().clone();
    let result = session.call_tool(CallToolRequestParams::new("attempt").with_arguments(arguments));
    serde_json::to_string(&result.await.unwrap()).unwrap().contains(r#"worked\": true"#)
}

#[tokio::test]
async fn a_confined_server_has_its_grants_and_nothing_else() {
    let unshare = std::process::Command::new("unshare").args(["-rmn", "true"]).status();
    if !unshare.is_ok_and(|status| status.success()) {
        return eprintln!("skipped: this machine has no user namespaces");
    }
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("policy.yaml");
    let transport = json!({"type": "stdio", "command": "python3", "sandbox": {"write": ["work"]}});
    let entry = json!({"transport": transport, "tools": [{"name": "*", "action": "allow"}]});
    std::fs::write(&policy, json!({"version": "2.0", "servers": {"probe": entry}}).to_string())
        .unwrap();

    let options = Options::new(&policy).state_dir(folder.path().join("state"));
    let session =
        secure_stdio_session(Command::new("python3").args([PROBE]), options).await.unwrap();
    assert!(can(&session, format!("open({:?}, 'w')", folder.path().join("work/a"))).await);
    assert!(!can(&session, format!("open({policy:?})")).await);
    session.cancel().await.unwrap();
}
