//! `moorline diff`.

use anstream::println;
use moorline::internal::HeldItem;
use serde_json::Value;

use crate::args::LockArgs;
use crate::output::{self, Exit, Outcome, counted};
use crate::review::command_line::CommandLine;
use crate::review::show::{self, Change};
use crate::review::{NOTHING, Review};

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

#[derive(serde::Serialize)]
struct Report<'a> {
    server: &'a str,
    kind: &'a str,
    name: &'a str,
    time: jiff::Timestamp,
    rule: &'a str,
    reason: &'a str,
    state: &'a str,
    /// Whether `approve --all` takes it.
    routine: bool,
    findings: Value,
    changes: Vec<Change>,
}

pub fn diff(args: &DiffArgs) -> Outcome {
    let (policy, lock) = args.files.load()?;
    let review = Review::new(policy, lock);
    let items = review.awaiting(args.name.as_deref())?;
    if args.json {
        let mut reports = Vec::new();
        for item @ HeldItem { server, time, held } in &items {
            reports.push(Report {
                server,
                kind: held.subject.kind(),
                name: held.subject.name(),
                time: *time,
                rule: held.rule.as_str(),
                reason: &held.reason,
                state: show::state(held),
                routine: held.is_routine(),
                findings: show::findings_json(&held.findings()),
                changes: show::changes_of(item, &review.lock)?,
            });
        }
        return output::json(&reports);
    }
    if items.is_empty() {
        println!("{NOTHING}");
        return Ok(Exit::Done);
    }
    for item in &items {
        show::print_item(item, &review.lock)?;
    }
    println!(
        "{} held back. To accept, run `moorline approve NAME [TOOL]`.",
        counted(items.len(), "item")
    );
    let routine = items.iter().filter(|item| item.held.is_routine()).count();
    if routine > 1 {
        let server: Vec<_> = args.name.as_deref().into_iter().collect();
        println!(
            "`{}` accepts the {routine} definitions that a rule admits and no screen flags.",
            CommandLine::of(&args.files).command("approve --all", &server)
        );
    }
    Ok(Exit::Done)
}
