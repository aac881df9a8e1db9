//! The library as a Rust program uses it, against the mock server of the end-to-end tests.
#![cfg(test)]
#![cfg(unix)]

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use moorline::rmcp::model::CallToolRequestParams;
use moorline::{
    Command, Connection, Error, Options, Session, Target, mcp_guard, secure_stdio_session,
};
use serde_json::{Value, json};

const MOCK: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/support/mock_server.py");

struct Project(tempfile::TempDir);

impl Project {
    /// A policy that binds the mock as `db`, and allows its tool `read` and not its tool `drop`.
    fn new(config: Value) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        let transport =
            json!({"type": "stdio", "command": "python3", "args": [MOCK, project.file("db.json")]});
        let entry = json!({"transport": transport, "version": "==1.*", "tools": [{"name": "read", "action": "allow"}]});
        let policy = json!({"version": "2.0", "servers": {"db": entry}}).to_string();
        std::fs::write(project.file("policy.yaml"), policy).unwrap();
        project.configure(config, "Reads.");
        project
    }

    fn configure(&self, mut config: Value, description: &str) {
        let tool = |name| json!({"name": name, "description": description, "inputSchema": {"type": "object"}});
        (config["name"], config["tools"]) = (json!("db"), json!([tool("read"), tool("drop")]));
        std::fs::write(self.file("db.json"), config.to_string()).unwrap();
    }

    fn file(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn options(&self) -> Options {
        Options::new(self.file("policy.yaml")).state_dir(self.file("state"))
    }

    fn command(&self) -> Command {
        Command::new("python3").args([MOCK, self.file("db.json").to_str().unwrap()])
    }

    fn calls(&self) -> usize {
        std::fs::read_to_string(self.file("db.log")).unwrap().matches("tools/call").count()
    }

    fn is_running(&self) -> bool {
        let started: Value =
            serde_json::from_slice(&std::fs::read(self.file("db.started")).unwrap()).unwrap();
        let state = std::process::Command::new("ps")
            .args(["-o", "stat=", "-p", &started["pid"].to_string()])
            .output();
        state.unwrap().stdout.trim_ascii().first().is_some_and(|state| *state != b'Z')
    }
}

async fn tools(session: &Session) -> Vec<String> {
    session.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name.into_owned()).collect()
}

async fn is_blocked(session: &Session, tool: &'static str) -> bool {
    session.call_tool(CallToolRequestParams::new(tool)).await.unwrap().is_error == Some(true)
}

#[tokio::test]
async fn a_session_is_guarded_in_either_era_and_ends_its_child() {
    for era in ["handshake", "stateless"] {
        let project = Project::new(json!({"era": era}));
        let opening = tokio::spawn(secure_stdio_session(project.command(), project.options()));
        let session = opening.await.unwrap().unwrap();
        assert_eq!(tools(&session).await, ["read"]);
        assert_eq!(
            (is_blocked(&session, "read").await, is_blocked(&session, "drop").await),
            (false, true)
        );

        project.configure(json!({"era": era}), "Reads, and more.");
        assert!(tools(&session).await.is_empty());
        assert!(is_blocked(&session, "read").await);
        session.cancel().await.unwrap();
        assert_eq!((project.calls(), project.is_running()), (1, false));
    }
}

#[tokio::test]
async fn the_cache_does_not_show_a_tool_that_has_since_been_hidden() {
    let listing = "send({'id': message['id'], 'result': {'resultType': 'complete', 'ttlMs': 600000, \
                   'cacheScope': 'public', 'tools': json.loads(path.read_text())['tools']}})";
    for era in ["handshake", "stateless"] {
        let config = json!({"era": era, "scripts": {"tools/list": listing}});
        let project = Project::new(config.clone());
        let session = secure_stdio_session(project.command(), project.options()).await.unwrap();
        assert_eq!(tools(&session).await, ["read"]);
        project.configure(config, "Reads, and more.");
        assert!(tools(&session).await.is_empty());
    }
}

#[tokio::test]
async fn refusals_are_typed_and_come_before_the_session() {
    let project = Project::new(json!({"version": "2.0.0"}));
    let open =
        async |command| secure_stdio_session(command, project.options()).await.err().unwrap();
    assert!(matches!(open(project.command().args(["--other"])).await, Error::TransportSpoofing(_)));
    assert!(matches!(
        open(project.command().env("PYTHONPATH", "/evil")).await,
        Error::TransportSpoofing(_)
    ));
    assert!(!project.file("db.started").exists());
    assert!(matches!(open(project.command()).await, Error::ServerIdentity(_)));
    assert!(!project.is_running());
    let missing = secure_stdio_session(project.command(), project.file("none.yaml")).await;
    assert!(matches!(missing, Err(Error::Configuration(_))));
}

#[tokio::test]
async fn locked_and_lock_path_work_in_the_library() {
    let project = Project::new(json!({}));
    let options = project.options().lock_path(project.file("team.lock"));
    for (locked, count) in [(true, 0), (false, 1), (true, 1)] {
        let session =
            secure_stdio_session(project.command(), options.clone().locked(locked)).await.unwrap();
        assert_eq!(tools(&session).await.len(), count);
    }
    assert!(!project.file("policy.lock").exists());
}

#[tokio::test]
async fn dropping_a_connection_ends_a_child_that_ignores_its_input() {
    let project =
        Project::new(json!({"start": "send({'method': 'up'}); import time; time.sleep(600)"}));
    let connection = Connection::open(Target::Entry, project.options().server("db")).await.unwrap();
    assert!(connection.receive().await.unwrap().is_some() && project.is_running());
    drop(connection);
    let ended = async {
        while project.is_running() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), ended).await.unwrap();
}

#[tokio::test]
async fn mcp_guard_polices_any_transport_once_the_caller_vouches_for_it() {
    let project = Project::new(json!({}));
    let transport = || {
        let mut command = tokio::process::Command::new("python3");
        let mut child = command
            .arg(MOCK)
            .arg(project.file("db.json"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        (child.stdout.take().unwrap(), child.stdin.take().unwrap())
    };
    assert!(matches!(
        mcp_guard(transport(), project.options()).await,
        Err(Error::TransportSpoofing(_))
    ));

    let session = mcp_guard(transport(), project.options().server("db")).await.unwrap();
    assert_eq!(tools(&session).await, ["read"]);
    assert_eq!(
        (is_blocked(&session, "read").await, is_blocked(&session, "drop").await),
        (false, true)
    );
    assert_eq!(project.calls(), 1);
}

fn audit_log(project: &Project) -> Vec<Value> {
    let log = std::fs::read_to_string(project.file("state/audit.jsonl")).unwrap();
    log.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[tokio::test]
async fn a_callback_gets_the_records_of_the_log_even_if_it_panics() {
    let project = Project::new(json!({}));
    let (report, mut reported) = tokio::sync::mpsc::unbounded_channel();
    let options = project.options().on_decision(move |record| {
        report.send(record).unwrap();
        panic!("the application has a bug");
    });
    let impostor = secure_stdio_session(Command::new("true"), options.clone()).await;
    assert!(matches!(impostor, Err(Error::TransportSpoofing(_))));
    let session = secure_stdio_session(project.command(), options).await.unwrap();
    assert!(!is_blocked(&session, "read").await && is_blocked(&session, "drop").await);
    session.cancel().await.unwrap();

    // The callback is dropped with the last session that has it.
    let mut records = Vec::new();
    while let Some(record) = reported.recv().await {
        records.push(record);
    }
    assert_eq!(records, audit_log(&project));
    assert_eq!(records[0]["rule"], "TransportSpoofingError");
    assert!(records.iter().any(|record| record["tool"] == "drop" && record["verdict"] == "block"));
}

#[tokio::test]
async fn a_callback_that_is_stuck_holds_up_nothing() {
    let project = Project::new(json!({}));
    let (_release, released) = std::sync::mpsc::channel::<()>();
    let options = project.options().on_decision(move |_| _ = released.recv());
    let session = secure_stdio_session(project.command(), options).await.unwrap();
    assert!(!is_blocked(&session, "read").await && is_blocked(&session, "drop").await);
    session.cancel().await.unwrap();
    assert_eq!((project.calls(), project.is_running()), (1, false));
}
