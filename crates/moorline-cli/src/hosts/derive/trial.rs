//! Contacting a server through the guard, to learn its name and tools and how tightly it can be bound.
//!
//! The server is tried under a policy and lock of its own, so that one that fails leaves no pin behind,
//! and one that reports the key of another entry is still heard out.

use std::path::{Path, PathBuf};
use std::{fs, io};

use moorline::internal::{
    Era, HeldStore, LockFile, as_trial, load_policy, login_command, needs_login, state_dir,
};
use moorline::{Error, Options, Result};
use moorline_core::guard::ToolReport;
use moorline_core::lock::{Held, Pins};
use moorline_core::origin::Approved;
use serde_json::json;
use tempfile::{NamedTempFile, TempDir};

use super::inherit;
use super::plan::Plan;
use crate::client::Client;
use crate::hosts::policy_text::policy_file;
use crate::hosts::syntax::Object;

/// What a server showed under one `transport`.
pub struct Seen {
    pub transport: Object,
    pub reported_name: Option<String>,
    pub tools: Vec<ToolReport>,
    pub pins: Pins,
    pub held: Vec<Held>,
    /// What was tried and given up.
    pub warnings: Vec<String>,
}

/// A failed attempt.
struct Failure {
    error: Error,
    /// Whether the server may work under another `transport`.
    may_retry: bool,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, may_retry: false }
    }
}

pub struct Trial<'a> {
    plan: &'a Plan,
    real_policy: &'a Path,
    /// It lies beside the real one, so that relative paths lead to the same files.
    policy: NamedTempFile,
    folder: TempDir,
}

fn cannot_write(error: io::Error) -> Error {
    Error::Configuration(format!("no temporary file can be written: {error}."))
}

impl<'a> Trial<'a> {
    pub fn new(plan: &'a Plan, real_policy: &'a Path) -> Result<Self> {
        let beside = real_policy.parent().unwrap_or(real_policy);
        fs::create_dir_all(beside).map_err(cannot_write)?;
        let policy =
            NamedTempFile::with_prefix_in(".moorline-trial-", beside).map_err(cannot_write)?;
        Ok(Self { plan, real_policy, policy, folder: tempfile::tempdir().map_err(cannot_write)? })
    }

    pub fn lock_path(&self) -> PathBuf {
        self.folder.path().join("policy.lock")
    }

    /// Finds the tightest `transport` under which the server works. It has each restriction of `old`.
    pub async fn run(&self, old: Option<&Object>) -> Result<Seen> {
        let mut first_error = None;
        for choice in &self.plan.transport.choices {
            let transport = old
                .map_or(choice.clone(), |old| inherit::transport(old, choice, &self.plan.launch));
            match self.with_sandbox(transport).await {
                Ok(seen) => return Ok(seen),
                Err(Failure { error, may_retry: true }) => _ = first_error.get_or_insert(error),
                Err(Failure { error, .. }) => return Err(error),
            }
        }
        Err(first_error
            .unwrap_or_else(|| Error::Configuration("its entry names no transport.".into())))
    }

    /// A new sandbox is kept if the server lists the same tools in it as outside.
    async fn with_sandbox(&self, transport: Object) -> std::result::Result<Seen, Failure> {
        let new =
            self.plan.transport.sandbox.as_ref().filter(|_| !transport.contains_key("sandbox"));
        let Some(sandbox) = new else { return self.with_package_pin(transport).await };
        let mut confined = transport.clone();
        confined.insert("sandbox".into(), sandbox.clone().into());
        // This goes first, so that a package is installed inside it.
        let inside = self.with_package_pin(confined).await;
        let outside = self.with_package_pin(transport).await;
        let (mut outside, why) = match (inside, outside) {
            (Ok(inside), Ok(outside)) => {
                let is_listed =
                    |tool: &ToolReport| inside.tools.iter().any(|it| it.name == tool.name);
                if outside.tools.iter().all(is_listed) {
                    return Ok(inside);
                }
                (outside, "it lists fewer tools there.".to_owned())
            }
            (Ok(inside), Err(_)) => return Ok(inside),
            (Err(failure), outside) => (outside?, failure.error.message().to_owned()),
        };
        outside.warnings.push(format!("it has no sandbox, since it did not work in one: {why}"));
        Ok(outside)
    }

    async fn with_package_pin(&self, transport: Object) -> std::result::Result<Seen, Failure> {
        if !self.plan.transport.can_pin_package || transport.contains_key("pin_package") {
            return self.attempt(transport).await;
        }
        let mut pinned = transport.clone();
        pinned.insert("pin_package".into(), true.into());
        match self.attempt(pinned).await {
            Err(Failure { error, may_retry: true }) => {
                let mut seen = self.attempt(transport).await?;
                seen.warnings.push(format!("its package is not pinned: {}", error.message()));
                Ok(seen)
            }
            outcome => outcome,
        }
    }

    async fn attempt(&self, transport: Object) -> std::result::Result<Seen, Failure> {
        let (name, policy, lock) = (&self.plan.name, self.policy.path(), self.lock_path());
        let entry = json!({"transport": transport, "tools": [{"name": "*", "action": "allow"}]});
        fs::write(policy, policy_file::with_only(name, &entry)).map_err(cannot_write)?;
        let _ = fs::remove_file(&lock);
        let outcome =
            as_trial(Box::pin(contact(self.plan, Options::new(policy).lock_path(&lock)))).await;

        let lock = LockFile::open(&lock)?;
        let store = HeldStore::new(&state_dir(), lock.path());
        let held = load_policy(policy).and_then(|policy| store.awaiting(&lock, &policy));
        store.delete();
        let contacted = outcome.map_err(|error| self.failure(error))?;
        contacted.check_era(self.plan)?;
        Ok(Seen {
            transport,
            reported_name: contacted.name,
            tools: contacted.tools,
            pins: lock.pins(name)?,
            held: held?.into_iter().map(|item| item.held).collect(),
            warnings: Vec::new(),
        })
    }

    fn failure(&self, error: Error) -> Failure {
        let admitted = load_policy(self.policy.path())
            .and_then(|it| self.plan.launch.admit(&it, Some(&self.plan.name)));
        let login = match admitted {
            Ok((_, Approved::Url(url))) if needs_login(&state_dir(), &url) => {
                Some(login_command(&url, None))
            }
            _ => None,
        };
        // `moorline login` is no help for a server that is not in the policy yet.
        let advice = login.as_ref().map(|command| format!(" To log in, run `{command}`."));
        let message = error.message().trim_end_matches(advice.as_deref().unwrap_or("\n"));
        let message = message
            .replace(&*self.policy.path().to_string_lossy(), &self.real_policy.to_string_lossy());
        // A server that wants a login has understood this transport.
        let may_retry =
            login.is_none() && matches!(error, Error::Connection(_) | Error::Configuration(_));
        Failure { error: Error::named(error.name(), message).unwrap_or(error), may_retry }
    }
}

/// A server that has answered.
pub struct Contacted {
    name: Option<String>,
    pub tools: Vec<ToolReport>,
    era: Era,
}

impl Contacted {
    /// An error if the host could reach the server by its URL, but not through a command.
    pub fn check_era(&self, plan: &Plan) -> Result<()> {
        let host = plan.server.place.host;
        if self.era == Era::Stateless
            && plan.server.url().is_some()
            && host.needs_handshake_over_stdio
        {
            return Err(Error::Connection(format!(
                "it speaks only 2026-07-28, and {} sends `initialize` to every command, the guard included.",
                host.name
            )));
        }
        Ok(())
    }
}

/// Lists the tools of a server, started as its host would start it.
pub async fn contact(plan: &Plan, options: Options) -> Result<Contacted> {
    let options = options
        .server(&plan.name)
        .agent_id("moorline init")
        .as_process(plan.launch.environment(), plan.launch.folder.clone())
        .interactive_login(true);
    let contacted = Client::with(plan.launch.target(), options, async |client| {
        Ok(Contacted { name: client.name.clone(), tools: client.tools().await?, era: client.era() })
    });
    let contacted = contacted.await;
    moorline::internal::flush_stderr();
    contacted
}
