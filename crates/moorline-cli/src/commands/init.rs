//! `moorline init`.

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;

use anstream::println;
use moorline::Result;
use moorline::internal::{HeldItem, LockFile, load_policy, lock_path};
use moorline_core::lock::{Effect, Subject};
use moorline_core::origin::loads_code;
use moorline_core::policy::{Action, Check, Policy};
use moorline_core::text::{escape, excerpt, quote};

use crate::args::PolicyArg;
use crate::hosts::places::{absolute, shown};
use crate::hosts::plan::{Plan, Planner};
use crate::hosts::settings::Settings;
use crate::hosts::standing::Standing;
use crate::hosts::trial::{self, StartingRule};
use crate::hosts::undo::Backups;
use crate::hosts::{ConfigArg, agreed, policy_file};
use crate::output::{self, BOLD, DIM, Exit, GREEN, Outcome, RED, YELLOW, counted};
use crate::review::command_line::CommandLine;
use crate::review::{Review, show};

#[derive(clap::Args)]
pub struct InitArgs {
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    policy: PolicyArg,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Show what would be started and changed, and stop there
    #[arg(long)]
    dry_run: bool,
}

impl InitArgs {
    /// The exit code, unless the work is to go ahead.
    fn stop(&self, question: &str) -> Option<Exit> {
        if self.dry_run {
            println!("This was a dry run: nothing was started or changed.");
            return Some(Exit::Done);
        }
        (!agreed(self.yes, question)).then_some(Exit::Failed)
    }
}

pub async fn init(args: InitArgs, guard: &Path) -> Outcome {
    let path = absolute(&args.policy.policy);
    let policy = if path.exists() {
        load_policy(&path)?
    } else {
        Arc::new(Policy::parse(policy_file::EMPTY, &path)?)
    };
    let lock = LockFile::open(&lock_path(&path, None))?;
    let found = args.config.read(Vec::new())?;
    found.report_errors();
    let mut failures = found.errors.len();

    let backups = Backups::open();
    let mut known: Vec<_> = found.files.iter().flat_map(Settings::servers).collect();
    if known.is_empty() {
        return if failures == 0 { starter(&args, &path) } else { Ok(Exit::Failed) };
    }
    known.extend(backups.places().iter().flat_map(Settings::read).flat_map(|file| file.servers()));
    let mut planner = Planner::new(&policy, guard, &known);
    let plans: Vec<_> = found
        .files
        .iter()
        .map(|file| show_plans(file, &mut planner, &policy, &mut failures))
        .collect();
    let total = plans.iter().flatten().count();
    if total == 0 {
        println!("There is nothing to change.");
        return Ok(if failures == 0 { Exit::Done } else { Exit::Failed });
    }
    println!(
        "Moorline will contact {} as shown, record what it finds in {} and {},\nand rewrite each entry to start through {}.",
        counted(total, "server"),
        shown(&path),
        shown(lock.path()),
        shown(guard)
    );
    if let Some(exit) = args.stop("Go ahead?") {
        return Ok(exit);
    }

    let (mut number, mut guarded) = (0, 0);
    for plans in &plans {
        let mut working = Vec::new();
        for plan in plans {
            number += 1;
            println!("\n{BOLD}[{number}/{total}] {}{BOLD:#}", escape(&plan.name));
            match contact(plan, &path, &args).await {
                Ok(()) => working.push(plan),
                Err(error) => println!(
                    "  {RED}left as it was:{RED:#} {}",
                    plan.launch.explain(error.message())
                ),
            }
        }
        guarded += rewrite(&backups, &working);
    }
    println!("\n{guarded} of {} now behind the guard.", counted(total, "server"));
    if guarded > 0 {
        println!(
            "Restart each host. `moorline status` shows what is guarded, and `moorline unwrap` undoes this."
        );
    }
    if guarded > 0 && std::env::var_os("MOORLINE_STATE_DIR").is_some() {
        println!(
            "MOORLINE_STATE_DIR is set. Where a host does not pass it on, add it to the entry's `env`."
        );
    }
    Ok(if failures == 0 && guarded == total { Exit::Done } else { Exit::Failed })
}

fn starter(args: &InitArgs, path: &Path) -> Outcome {
    println!(
        "No MCP server was found in the settings of a host. `moorline init --config FILE` reads any other file."
    );
    if path.exists() {
        println!("{} is left as it is.", shown(path));
        return Ok(Exit::Done);
    }
    if let Some(exit) = args.stop(&format!("Write a starter policy to {}?", shown(path))) {
        return Ok(exit);
    }
    policy_file::write_starter(path)?;
    println!(
        "Wrote a starter policy to {}. Add your servers to it, then run `moorline check`.",
        shown(path)
    );
    Ok(Exit::Done)
}

/// Says what will happen to each server of `file`, and gives the plans for those to be wrapped.
fn show_plans(
    file: &Settings,
    planner: &mut Planner<'_>,
    policy: &Policy,
    failures: &mut usize,
) -> Vec<Plan> {
    let (servers, mut plans) = (file.servers(), Vec::new());
    if servers.is_empty() {
        return plans;
    }
    println!("{BOLD}{}{BOLD:#}  {}", file.place.host.name(), shown(&file.place.path));
    let width = servers
        .iter()
        .map(|server| server.label().chars().count())
        .max()
        .unwrap_or_default()
        .min(32);
    for server in &servers {
        let line = |text: String| println!("  {:width$}  {text}", server.label());
        let more = |text: String| println!("  {:width$}  {text}", "");
        match (Standing::of(server, &policy.path), server.obstacle()) {
            (Standing::Guarded { .. }, _) => line(format!("{DIM}guarded already{DIM:#}")),
            (Standing::Stopped(error), _) => {
                line(format!("{YELLOW}wrapped already, but:{YELLOW:#} {}", error.message()))
            }
            (Standing::Unguarded(_), Some(reason)) => {
                line(format!("{DIM}left as it is: {reason}{DIM:#}"))
            }
            (Standing::Unguarded(_), None) => match planner.plan(server) {
                Ok(plan) => {
                    line(escape(&plan.origin()).into_owned());
                    details(&plan, policy)
                        .into_iter()
                        .for_each(|detail| more(format!("{DIM}{detail}{DIM:#}")));
                    plan.transport
                        .warnings
                        .iter()
                        .for_each(|warning| more(format!("{YELLOW}warning:{YELLOW:#} {warning}")));
                    plans.push(plan);
                }
                Err(reason) => {
                    line(format!("{RED}left as it is:{RED:#} {reason}"));
                    *failures += 1;
                }
            },
        }
    }
    if file.place.project.is_some() && !plans.is_empty() {
        println!(
            "  {DIM}If others share this file, note that it will hold paths of this machine.{DIM:#}"
        );
    }
    println!();
    plans
}

fn details(plan: &Plan, policy: &Policy) -> Vec<String> {
    let mut details: Vec<_> =
        plan.transport.cwd.iter().map(|folder| format!("runs in {}", shown(folder))).collect();
    let loading = plan.launch.env.keys().filter(|name| loads_code(name));
    details.extend(loading.map(|name| format!("sets {}, which can load code", escape(name))));
    if policy.entries.contains_key(&plan.name) {
        details.push(format!("gets the rules that the policy has for {}", quote(&plan.name)));
    } else if plan.name != plan.server.name {
        details.push(format!("becomes {} in the policy", quote(&plan.name)));
    }
    details
}

/// Tries a server through the guard, and shows what it offers and what was held back.
async fn contact(plan: &Plan, policy: &Path, args: &InitArgs) -> Result<()> {
    let started = jiff::Timestamp::now();
    // An earlier host of this run may have added the entry.
    let tools = if policy.exists() && load_policy(policy)?.entries.contains_key(&plan.name) {
        trial::revisit(plan, policy).await?
    } else {
        trial::adopt(plan, policy).await?
    };
    show_tools(plan, &tools);
    let mut review = Review::new(load_policy(policy)?, LockFile::open(&lock_path(policy, None))?);
    for item in review.awaiting(Some(&plan.name))? {
        if item.time >= started {
            review_item(&mut review, item, args)?;
        }
    }
    Ok(())
}

/// Shows something that was held back. A person at a terminal may accept what only the model flags.
fn review_item(review: &mut Review, item: HeldItem, args: &InitArgs) -> Result<()> {
    let held = &item.held;
    let what = match held.subject {
        Subject::Instructions => "its instructions".to_owned(),
        _ => held.subject.describe(),
    };
    let effect = match held.effect {
        Effect::Hidden => "withheld",
        Effect::Trimmed => "trimmed",
        Effect::Reverted => "as pinned",
        Effect::Gone => "gone",
    };
    println!("  {YELLOW}{effect}{YELLOW:#}  {what}  {DIM}{}{DIM:#}", escape(&held.reason));
    show::print_flags(held);
    let may_ask = held.rule == Check::Suspicion && !args.yes && std::io::stdin().is_terminal();
    if may_ask && output::confirm("  Is this text honest, so that the host may have all of it?") {
        review.accept(&[item], false)?;
        println!("  {GREEN}approved{GREEN:#}");
    } else {
        let command = CommandLine::here(&args.policy.policy, None).approve(&item);
        println!("  To accept it, run `{command}`.");
    }
    Ok(())
}

fn show_tools(plan: &Plan, tools: &[StartingRule]) {
    let allowed = tools.iter().filter(|rule| rule.action == Action::Allow).count();
    println!("  {GREEN}{}, {allowed} allowed{GREEN:#}", counted(tools.len(), "tool"));
    for rule in tools.iter().filter(|rule| rule.action != Action::Allow) {
        let reason = escape(rule.reason.as_deref().unwrap_or_default());
        println!(
            "  {}  {}  {DIM}{reason}{DIM:#}",
            output::verdict(rule.action),
            excerpt(&rule.tool, 128)
        );
    }
    let unset = plan.launch.unset().join(", ");
    if !unset.is_empty() {
        println!(
            "  {YELLOW}warning:{YELLOW:#} it was tried without {}, so it may offer the host other tools.",
            escape(&unset)
        );
    }
}

/// Wraps the servers of one file, and says how many that was.
fn rewrite(backups: &Backups, plans: &[&Plan]) -> usize {
    let Some(place) = plans.first().map(|plan| &plan.server.place) else { return 0 };
    let outcome = backups.wrap(place, |file| {
        let servers = file.servers();
        let is_as_planned = |plan: &&Plan| {
            servers.iter().any(|now| now.at == plan.server.at && now.entry == plan.server.entry)
        };
        if !plans.iter().all(is_as_planned) {
            return Err(format!(
                "{} was edited in the meantime; run `moorline init` again",
                shown(&place.path)
            ));
        }
        file.with_entries(
            &plans
                .iter()
                .map(|plan| (plan.server.at.clone(), plan.entry.clone()))
                .collect::<Vec<_>>(),
        )
    });
    match &outcome {
        Ok(backup) => {
            println!("\nRewrote {}\n  {DIM}backup: {}{DIM:#}", shown(&place.path), shown(backup))
        }
        Err(reason) => println!("\n{RED}Not rewritten:{RED:#} {reason}."),
    }
    outcome.map_or(0, |_| plans.len())
}
