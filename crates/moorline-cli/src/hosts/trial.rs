//! Contacting a server through the guard, to learn its name and tools, and recording it.

use std::path::Path;

use moorline::internal::{HeldStore, LockFile, load_policy, lock_path, needs_login, state_dir};
use moorline::{Error, Options, Result};
use moorline_core::guard::ToolReport;
use moorline_core::lock::{Held, Lock, Pins};
use moorline_core::message::fold_case;
use moorline_core::origin::Approved;
use moorline_core::policy::{Action, Check};
use serde_json::Value;

use super::plan::Plan;
use super::policy_file;
use super::yaml::Yaml;
use crate::client::Client;

/// A tool, and what the policy now does with it.
pub struct StartingRule {
    pub tool: String,
    pub action: Action,
    pub reason: Option<String>,
}

/// Contacts a server under the entry that the policy has for it.
pub async fn revisit(plan: &Plan, policy: &Path) -> Result<Vec<StartingRule>> {
    let (_, tools) = contact(plan, policy).await?;
    let rule = |tool: ToolReport| StartingRule {
        tool: tool.name,
        action: tool.verdict.action,
        reason: Some(tool.verdict.reason),
    };
    Ok(tools.into_iter().map(rule).collect())
}

/// Contacts a server that is new to the policy, and adds it to the policy and the lock. What the
/// guard held back of it can then be reviewed under that lock.
///
/// The server is tried under a policy and lock of its own, so that one that fails leaves no pin
/// behind, and one that reports the key of another entry is still heard out.
pub async fn adopt(plan: &Plan, policy: &Path) -> Result<Vec<StartingRule>> {
    let cannot = |error: std::io::Error| {
        Error::Configuration(format!("no temporary file can be written: {error}."))
    };
    let mut first_error = None;
    for transport in &plan.transport.choices {
        let folder = tempfile::tempdir().map_err(cannot)?;
        let trial = folder.path().join("policy.yaml");
        let everything = StartingRule { tool: "*".into(), action: Action::Allow, reason: None };
        policy_file::add(&trial, &plan.name, &entry(None, transport, &[everything]))?;
        let outcome = contact(plan, &trial).await;
        let trial_lock = LockFile::open(&lock_path(&trial, None))?;
        let held = take_held(&trial_lock, &trial)?;
        let (reported, tools) = match outcome {
            Ok(seen) => seen,
            // The server may speak the other transport. One that wants a login has understood this one.
            Err(error @ Error::Connection(_)) if !wants_login(plan, &trial)? => {
                first_error.get_or_insert(error);
                continue;
            }
            // `moorline login` is no help for a server that is not in the policy yet.
            Err(Error::Connection(message)) => {
                let cause = message.split(" To log in, run").next().unwrap_or_default();
                return Err(Error::Connection(cause.to_owned()));
            }
            Err(error) => return Err(error),
        };
        let rules = rules(&tools);
        let reported = reported.filter(|name| !holds_secret(plan, name));
        let entry = entry(reported.as_deref(), transport, &rules);
        let pins = trial_lock.pins(&plan.name)?;
        refuse_stored_secret(plan, &tools, &pins)?;
        policy_file::add(policy, &plan.name, &entry)?;
        let mut lock = LockFile::open(&lock_path(policy, None))?;
        lock.update(&plan.name, |own| *own = pins)?;
        HeldStore::new(&state_dir(), lock.path()).save(&plan.name, &held);
        return Ok(rules);
    }
    Err(first_error.unwrap_or_else(|| Error::Configuration("its entry names no transport.".into())))
}

/// Takes what was held back under a trial's lock out of the state folder.
fn take_held(lock: &LockFile, policy: &Path) -> Result<Vec<Held>> {
    let store = HeldStore::new(&state_dir(), lock.path());
    let items = store.awaiting(lock, &*load_policy(policy)?);
    store.delete();
    Ok(items?.into_iter().map(|item| item.held).collect())
}

fn wants_login(plan: &Plan, policy: &Path) -> Result<bool> {
    let (_, approved) = plan.launch.admit(&load_policy(policy)?, Some(&plan.name))?;
    Ok(matches!(approved, Approved::Url(url) if needs_login(&state_dir(), &url)))
}

async fn contact(plan: &Plan, policy: &Path) -> Result<(Option<String>, Vec<ToolReport>)> {
    let options = Options::new(policy)
        .server(&plan.name)
        .agent_id("moorline init")
        .as_process(plan.launch.environment(), plan.launch.folder.clone())
        .interactive_login(true);
    let seen = Client::with(plan.launch.target(), options, async |client| {
        Ok((client.name.clone(), client.tools().await?))
    });
    let seen = seen.await;
    moorline::internal::flush_stderr();
    seen
}

fn holds_secret(plan: &Plan, text: &str) -> bool {
    // An ordinary word that happens to be a password, such as `clickhouse`, gives nothing away.
    let is_word = |text: &str| text.chars().all(|c| c.is_ascii_lowercase());
    let parts = plan.launch.secrets().find(text);
    !parts.into_iter().all(|part| text.get(part).is_some_and(is_word))
}

/// People commit the policy and the lock. A pin has a placeholder for each secret that the guard knows,
/// but a rule has to spell out its tool's name.
fn refuse_stored_secret(plan: &Plan, tools: &[ToolReport], pins: &Pins) -> Result<()> {
    let names: Vec<_> = tools.iter().map(|tool| tool.name.as_str()).collect();
    let mut lock = Lock::default();
    lock.set_pins(&plan.name, pins);
    if holds_secret(plan, &format!("{}{}", lock.render(), Value::from(names))) {
        return Err(Error::Configuration(
            "it repeats a secret of its entry where no placeholder can stand for it, such as in a tool's name. To \
             guard it all the same, add it to the policy yourself and run `moorline init` again."
                .into(),
        ));
    }
    Ok(())
}

/// A rule for each tool. Rules ignore case and cannot escape a `*`, so one rule may match several
/// tools: exact names go first, and among equals the strictest.
fn rules(tools: &[ToolReport]) -> Vec<StartingRule> {
    let rule = |tool: &ToolReport| {
        let definition = tool.definition.to_value();
        let hint = |name: &str| {
            definition.pointer(&format!("/annotations/{name}")) == Some(&Value::Bool(true))
        };
        let (action, reason) = match (&tool.verdict.rule, tool.findings.first()) {
            // The findings of the rules come before those of the model.
            (Check::Poisoning, Some(finding)) => {
                (Action::Block, Some(format!("Flagged as poisoned: {}", finding.rule)))
            }
            // What only the model flags gets its usual rule. The guard holds it back until it is approved.
            (rule, _) if !tool.verdict.action.passes() && *rule != Check::Suspicion => {
                (Action::Block, Some(format!("Malformed: {rule}")))
            }
            _ if tool.name.contains('*') => {
                (Action::Block, Some("A rule for this name would match others".into()))
            }
            _ if hint("destructiveHint") && !hint("readOnlyHint") => {
                (Action::Warn, Some("Marked destructive".into()))
            }
            _ => (Action::Allow, None),
        };
        StartingRule { tool: tool.name.clone(), action, reason }
    };
    let mut rules: Vec<_> = tools.iter().map(rule).collect();
    rules.sort_by_key(|rule| {
        (rule.tool.contains('*'), rule.action.passes(), rule.action != Action::Warn)
    });
    rules
}

fn entry(reported: Option<&str>, transport: &Yaml, rules: &[StartingRule]) -> Yaml {
    let mut named = std::collections::HashSet::new();
    let rules = rules.iter().filter(|rule| named.insert(fold_case(&rule.tool))).map(|rule| {
        let reason = rule.reason.as_ref().map(Yaml::from);
        Yaml::map([
            ("name", Some(Yaml::from(&rule.tool))),
            ("action", Some(rule.action.as_str().into())),
            ("reason", reason),
        ])
    });
    Yaml::map([
        ("server_name", reported.map(Yaml::from)),
        ("transport", Some(transport.clone())),
        ("tools", Some(Yaml::List(rules.collect()))),
    ])
}
