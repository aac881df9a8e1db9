//! `moorline diff` and `moorline approve`. Neither contacts a server: they read what the guard saved.

use anstream::{eprintln, println};
use moorline::Result;
use moorline::internal::{HeldItem, HeldStore, LockFile, state_dir};
use moorline_core::lock::{Held, Subject};
use moorline_core::poison::Finding;
use moorline_core::policy::Check;
use moorline_core::text;
use serde_json::{Value, json};

use super::field_diff::{Change, changes};
use crate::args::LockArgs;
use crate::output::{self, BOLD, DIM, Exit, Outcome, YELLOW, counted};

#[derive(clap::Args)]
pub struct DiffArgs {
    #[command(flatten)]
    files: LockArgs,
    /// The policy entry [default: all]
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    files: LockArgs,
    /// The policy entry
    name: String,
    /// One tool, one item of pin_files, or `instructions` [default: all that awaits approval]
    tool: Option<String>,
    /// Accept without asking
    #[arg(long, short)]
    yes: bool,
}

fn awaiting(files: &LockArgs, server: Option<&str>) -> Result<(LockFile, Vec<HeldItem>)> {
    let (policy, lock) = files.load()?;
    let mut items = HeldStore::new(&state_dir(), lock.path()).awaiting(&lock, &policy)?;
    items.retain(|item| server.is_none_or(|server| item.server == server));
    if let Some(server) = server.filter(|_| items.is_empty()) {
        policy.entry(server)?;
    }
    Ok((lock, items))
}

fn changes_of(item: &HeldItem, lock: &LockFile) -> Result<Vec<Change>> {
    let (pins, Held { subject, value, .. }) = (lock.pins(&item.server)?, &item.held);
    let changed = changes(pins.latest(subject), value);
    // Something that is held for its content alone is shown whole.
    Ok(if changed.is_empty() { changes(None, value) } else { changed })
}

pub fn print_findings(findings: &[Finding]) {
    for Finding { rule, path, excerpt, .. } in findings {
        let place = if path.is_empty() { String::new() } else { format!(" in {path}") };
        println!("  {YELLOW}! {rule}{place}: {excerpt}{YELLOW:#}");
    }
}

pub fn findings_json(findings: &[Finding]) -> Value {
    findings
        .iter()
        .map(|f| json!({"rule": f.rule, "reason": f.reason, "path": f.path, "excerpt": f.excerpt}))
        .collect()
}

pub fn print_item(item: &HeldItem, lock: &LockFile) -> Result<()> {
    let (server, subject) = (text::escape(&item.server), item.held.subject.describe());
    println!("{BOLD}{server}: {subject}{BOLD:#} {DIM}(seen {:.0}){DIM:#}", item.time);
    println!("  Held back: {}", text::escape(&item.held.reason));
    print_findings(&item.held.findings());
    changes_of(item, lock)?.iter().for_each(Change::print);
    println!();
    Ok(())
}

const NOTHING: &str =
    "Nothing awaits approval. To have the guard look at a server now, run `moorline tools NAME`.";

pub fn diff(args: &DiffArgs) -> Outcome {
    let (lock, items) = awaiting(&args.files, args.name.as_deref())?;
    if args.json {
        #[derive(serde::Serialize)]
        struct Item<'a> {
            server: &'a str,
            kind: &'a str,
            name: &'a str,
            time: jiff::Timestamp,
            rule: &'a str,
            reason: &'a str,
            findings: Value,
            changes: Vec<Change>,
        }
        let mut reports = Vec::new();
        for item @ HeldItem { server, time, held } in &items {
            reports.push(Item {
                server,
                kind: held.subject.kind(),
                name: held.subject.name(),
                time: *time,
                rule: held.rule.as_str(),
                reason: &held.reason,
                findings: findings_json(&held.findings()),
                changes: changes_of(item, &lock)?,
            });
        }
        return output::json(&reports);
    }
    items.iter().try_for_each(|item| print_item(item, &lock))?;
    match items.len() {
        0 => println!("{NOTHING}"),
        count => println!(
            "{} held back. To accept, run `moorline approve NAME [TOOL]`.",
            counted(count, "item")
        ),
    }
    Ok(Exit::Done)
}

pub fn approve(args: &ApproveArgs) -> Outcome {
    let (mut lock, mut items) = awaiting(&args.files, Some(&args.name))?;
    items.retain(|item| args.tool.as_ref().is_none_or(|tool| item.held.subject.name() == tool));
    items.retain(|item| {
        item.held.subject != Subject::ServerName && item.held.rule != Check::DefaultAction
    });
    if let Some(tool) = args.tool.as_ref().filter(|_| items.is_empty()) {
        eprintln!(
            "Nothing called {} awaits approval. `moorline diff` shows what does.",
            text::quote(tool)
        );
        return Ok(Exit::Failed);
    }
    if items.is_empty() {
        println!("{NOTHING}");
        return Ok(Exit::Done);
    }
    items.iter().try_for_each(|item| print_item(item, &lock))?;
    let what = counted(items.len(), "item");
    if !args.yes && !output::confirm(&format!("Approve {what}?")) {
        eprintln!("Nothing was approved. In a script, pass --yes.");
        return Ok(Exit::Failed);
    }
    // What was shown is what is recorded, whatever the server has sent since.
    lock.update(&args.name, |pins| {
        for HeldItem { held, .. } in &items {
            pins.approve(&held.subject, &held.value);
        }
    })?;
    println!(
        "Approved {what} in {}. Running sessions pick this up by themselves.",
        lock.path().display()
    );
    Ok(Exit::Done)
}
