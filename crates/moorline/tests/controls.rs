//! `ask`, limits, roots, resources, prompts, secrets and `mode: monitor`, as a Rust program meets them.
#![cfg(test)]
#![cfg(unix)]
// The stateless era deprecates sampling and roots, which servers still use.
#![allow(deprecated)]

use std::collections::VecDeque;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use moorline::rmcp::model::*;
use moorline::rmcp::service::RequestContext;
use moorline::rmcp::{ClientHandler, RoleClient};
use moorline::{Command, Connection, Options, Session, Target};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/support/controls_server.py");
const POLICY: &str = include_str!("../../../tests/fixtures/controls.yaml");
/// Each era, with the guard's own transport and with the caller's.
const WAYS: [(&str, bool); 4] =
    [("handshake", false), ("handshake", true), ("stateless", false), ("stateless", true)];

fn typed<T: DeserializeOwned>(value: Value) -> T {
    serde_json::from_value(value).unwrap()
}

#[derive(Clone, Default)]
struct Application {
    /// What the user says to the guard's questions.
    answers: Arc<Mutex<VecDeque<bool>>>,
    /// The server's requests that have arrived.
    asked: Arc<Mutex<Vec<&'static str>>>,
}

impl ClientHandler for Application {
    fn get_info(&self) -> ClientConfig {
        let mut info = ClientConfig::default();
        info.capabilities = typed(json!({"elicitation": {}, "sampling": {}, "roots": {}}));
        info
    }

    async fn create_elicitation(
        &self,
        request: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        if json!(request)["message"] == "Name?" {
            self.asked.lock().unwrap().push("form");
            return Ok(typed(json!({"action": "accept", "content": {}})));
        }
        let allow = self.answers.lock().unwrap().pop_front();
        Ok(typed(json!({"action": "accept", "content": {"allow": allow}})))
    }

    async fn create_message(
        &self,
        _: CreateMessageRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<CreateMessageResult, ErrorData> {
        self.asked.lock().unwrap().push("sample");
        let content = json!({"type": "text", "text": "sampled"});
        Ok(typed(json!({"role": "assistant", "content": content, "model": "m"})))
    }

    async fn list_roots(
        &self,
        _: RequestContext<RoleClient>,
    ) -> Result<ListRootsResult, ErrorData> {
        Ok(typed(json!({"roots": [{"uri": "file:///of-the-host"}]})))
    }
}

struct Trial {
    folder: tempfile::TempDir,
    app: Application,
    session: Session<Application>,
}

impl Trial {
    async fn open((era, has_own_transport): (&str, bool), mode: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let file = |name| folder.path().join(name);
        std::fs::write(file("policy.yaml"), format!("{POLICY}mode: {mode}\n")).unwrap();
        std::fs::create_dir(file("docs")).unwrap();
        let options = Options::new(file("policy.yaml")).state_dir(file("state")).server("controls");
        let log = file("server.log");
        let args = [SERVER, log.to_str().unwrap(), era];
        let connection = if has_own_transport {
            let mut command = tokio::process::Command::new("python3");
            let mut child =
                command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
            let pipes = (child.stdout.take().unwrap(), child.stdin.take().unwrap());
            Connection::over(pipes, options).await
        } else {
            Connection::open(Target::Stdio(Command::new("python3").args(args)), options).await
        };
        let app = Application::default();
        let session = connection.unwrap().serve(app.clone()).await.unwrap();
        Self { folder, app, session }
    }

    async fn call(&self, tool: &'static str) -> String {
        let result = self.session.call_tool(CallToolRequestParams::new(tool)).await.unwrap();
        json!(result)["content"][0]["text"].as_str().unwrap().to_owned()
    }

    async fn can_read(&self, name: &str) -> bool {
        let params = typed(json!({"uri": format!("note://all/{name}")}));
        self.session.read_resource(params).await.is_ok()
    }

    async fn can_get(&self, prompt: &str) -> bool {
        self.session.get_prompt(typed(json!({"name": prompt}))).await.is_ok()
    }

    fn lines_of(&self, file: &str) -> Vec<Value> {
        let text = std::fs::read_to_string(self.folder.path().join(file)).unwrap();
        text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    fn received(&self, method: &str) -> usize {
        self.lines_of("server.log").iter().filter(|message| message["method"] == method).count()
    }
}

#[tokio::test]
async fn the_policy_is_enforced() {
    for way in WAYS {
        let trial = Trial::open(way, "enforce").await;
        trial.app.answers.lock().unwrap().extend([true, false, false, true]);
        for (tool, expected) in [
            ("write", "done"),
            ("write", "the user did not allow it"),
            ("count", "done"),
            ("count", "done"),
            ("count", "Try again in"),
            ("token", "[redacted]"),
        ] {
            assert!(trial.call(tool).await.contains(expected), "{way:?} {tool}");
        }
        assert_eq!(trial.received("tools/call"), 4);

        assert!(trial.call("roots").await.contains("/docs\""), "{way:?}");
        assert!(!trial.call("form").await.contains("accept"), "{way:?}");
        assert!(!trial.call("sample").await.contains("sampled"), "{way:?}");
        assert!(trial.call("sample").await.contains("sampled"), "{way:?}");
        assert_eq!(*trial.app.asked.lock().unwrap(), ["sample"]);

        assert_eq!(trial.session.list_all_resources().await.unwrap().len(), 1);
        assert_eq!(trial.session.list_all_prompts().await.unwrap().len(), 1);
        assert!(trial.can_read("open").await && !trial.can_read("closed").await);
        assert!(trial.can_get("open").await && !trial.can_get("closed").await);
        trial.call("reword").await;
        assert!(!trial.can_get("open").await);
        assert_eq!((trial.received("resources/read"), trial.received("prompts/get")), (1, 1));
    }
}

#[tokio::test]
async fn monitor_changes_nothing_and_logs_what_it_would_have() {
    for way in WAYS {
        let trial = Trial::open(way, "monitor").await;
        for (tool, expected) in [
            ("write", "done"),
            ("count", "done"),
            ("count", "done"),
            ("count", "done"),
            ("token", "ghp_"),
            ("roots", "of-the-host"),
            ("form", "accept"),
            ("sample", "sampled"),
        ] {
            assert!(trial.call(tool).await.contains(expected), "{way:?} {tool}");
        }
        assert!(trial.can_read("closed").await && trial.can_get("closed").await);
        let log = trial.lines_of("state/audit.jsonl");
        let would: Vec<_> = log.iter().filter_map(|record| record["would"].as_str()).collect();
        assert_eq!(would, ["ask", "block", "block", "ask", "block", "block", "block"], "{way:?}");
    }
}
