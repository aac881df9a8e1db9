//! `moorline diff` and `moorline approve`. Neither contacts a server: they read what the guard saved.

use anstream::{eprintln, println};
use moorline::Result;
use moorline::internal::{HeldItem, HeldStore, LockFile, state_dir};
use moorline_core::lock::{Lock, Subject};
use moorline_core::poison::{self, Finding};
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
    let mut items = HeldStore::new(&state_dir(), lock.path()).awaiting(lock.current())?;
    items.retain(|item| server.is_none_or(|server| item.server == server));
    if let Some(server) = server.filter(|_| items.is_empty()) {
        policy.entry(server)?;
    }
    Ok((lock, items))
}

/// The kind of a subject, and its name.
pub fn label(subject: &Subject) -> (&str, &str) {
    match subject {
        Subject::File(path) => ("file", path),
        Subject::Instructions => ("instructions", "instructions"),
        Subject::Tool(name) => ("tool", name),
    }
}

fn changes_of<'a>(item: &'a HeldItem, lock: &'a Lock) -> Vec<Change<'a>> {
    // Something that is held for its content alone is shown whole.
    let pinned =
        lock.latest(&item.server, &item.held.subject).filter(|pinned| **pinned != item.held.value);
    changes(pinned, &item.held.value)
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

pub fn print_item(item: &HeldItem, lock: &Lock) {
    let subject = match label(&item.held.subject) {
        (kind, _) if item.held.subject == Subject::Instructions => kind.to_owned(),
        (kind, name) => format!("{kind} {}", text::quote(name)),
    };
    println!(
        "{BOLD}{}: {subject}{BOLD:#} {DIM}(seen {:.0}){DIM:#}",
        text::escape(&item.server),
        item.time
    );
    println!("  Held back: {}", text::escape(&item.held.reason));
    print_findings(&poison::screen(&item.held.value.to_value()));
    changes_of(item, lock).iter().for_each(Change::print);
    println!();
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
            changes: Vec<Change<'a>>,
        }
        let items = items.iter().map(|item @ HeldItem { server, time, held }| {
            let ((kind, name), changes) = (label(&held.subject), changes_of(item, lock.current()));
            let findings = findings_json(&poison::screen(&held.value.to_value()));
            Item {
                server,
                kind,
                name,
                time: *time,
                rule: &held.rule,
                reason: &held.reason,
                findings,
                changes,
            }
        });
        return output::json(&items.collect::<Vec<_>>());
    }
    items.iter().for_each(|item| print_item(item, lock.current()));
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
    items.retain(|item| args.tool.as_ref().is_none_or(|tool| label(&item.held.subject).1 == tool));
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
    items.iter().for_each(|item| print_item(item, lock.current()));
    let what = counted(items.len(), "item");
    if !args.yes && !output::confirm(&format!("Approve {what}?")) {
        eprintln!("Nothing was approved. In a script, pass --yes.");
        return Ok(Exit::Failed);
    }
    // What was shown is what is recorded, whatever the server has sent since.
    lock.update(|lock| items.iter().for_each(|item| lock.approve(&item.server, &item.held)))?;
    println!(
        "Approved {what} in {}. Running sessions pick this up by themselves.",
        lock.path().display()
    );
    Ok(Exit::Done)
}
