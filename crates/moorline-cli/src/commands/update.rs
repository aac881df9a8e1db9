//! `moorline update`: moving a pinned package to what its registry has now.

use std::io::IsTerminal;

use anstream::{eprintln, println};
use moorline::internal::{HeldItem, PackageUpdate, flush_stderr};
use moorline::{Command, Options, Result, Target};
use moorline_core::lock::{Held, Subject};
use moorline_core::package::VersionChange;
use moorline_core::text;

use crate::args::LockArgs;
use crate::client::Client;
use crate::output::{self, BOLD, Exit, Outcome, RED, counted};
use crate::review::command_line::CommandLine;
use crate::review::{Review, show};

#[derive(clap::Args)]
pub struct UpdateArgs {
    #[command(flatten)]
    files: LockArgs,
    /// The policy entry
    name: String,
    /// Accept without asking
    #[arg(long, short)]
    yes: bool,
    /// The server's command and its arguments, if the policy does not spell them out
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

impl UpdateArgs {
    fn target(&self) -> Target {
        match self.command.split_first() {
            Some((program, args)) => Target::Stdio(Command::new(program).args(args)),
            None => Target::Entry,
        }
    }

    /// Under `locked` the new code gets no pin, and whatever differs from the lock is held for review.
    fn options(&self) -> Options {
        let options = Options::new(&self.files.policy.policy).server(&self.name).locked(true);
        self.files.lock.iter().fold(options.agent_id("moorline update"), Options::lock_path)
    }
}

pub async fn update(args: UpdateArgs) -> Outcome {
    let (policy, lock) = args.files.load()?;
    let (mut review, name) = (Review::new(policy, lock), text::escape(&args.name));
    let update = PackageUpdate::resolve(args.target(), args.options()).await?;
    flush_stderr();
    if update.current.as_ref() == Some(&update.proposed) {
        println!("{name} is up to date.");
        return Ok(Exit::Done);
    }
    print_versions(&update);

    let declined = || {
        eprintln!("Nothing was updated. In a script, pass --yes.");
        Ok(Exit::Failed)
    };
    let should_ask_first = !args.yes && !update.is_sandboxed && std::io::stdin().is_terminal();
    if should_ask_first
        && !output::confirm(&format!(
            "{name} has no sandbox. Run the new code, to compare its tools?"
        ))
    {
        return declined();
    }
    let trial = Trial::run(&args, &update, &review).await?;
    trial.print(&review)?;
    if !args.yes && !output::confirm(&format!("Update {name}?")) {
        review.store.remove(&trial.newly_held)?;
        return declined();
    }

    let (taken, left): (Vec<_>, Vec<_>) =
        trial.held.into_iter().partition(|item| item.held.is_routine());
    update.accept()?;
    review.accept(&taken, false)?;
    println!(
        "Updated {}. A running server keeps its version until it is restarted.",
        update.file.path().display()
    );
    if !taken.is_empty() {
        println!("Approved {} in {}.", counted(taken.len(), "item"), review.lock.path().display());
    }
    if !left.is_empty() {
        println!("Left {}, to be approved by name:", counted(left.len(), "item"));
        for item in &left {
            println!(
                "  {}: {}",
                show::summary(&item.held),
                CommandLine::of(&args.files).approve(item)
            );
        }
    }
    Ok(Exit::Done)
}

/// Prints a table of the packages that change.
fn print_versions(update: &PackageUpdate) {
    let changes = update.proposed.changes_since(update.current.as_ref());
    if let Some(current) =
        update.current.as_ref().filter(|it| it.requested != update.proposed.requested)
    {
        let [old, new] =
            [current, &update.proposed].map(|pin| text::quote(&pin.requested.join(" ")));
        println!("The pin is for {old}, and the command now asks for {new}.");
    }
    if changes.is_empty() {
        return println!("No version changes.\n");
    }
    let cell = |versions: &[String]| match versions {
        [] => "-".to_owned(),
        _ => text::escape(&versions.join(", ")).into_owned(),
    };
    let row = |change: &VersionChange| {
        [text::escape(&change.name).into_owned(), cell(&change.old), cell(&change.new)]
    };
    let rows: Vec<_> = changes.iter().map(row).collect();
    let names = rows.iter().map(|[name, ..]| name.len()).fold("Package".len(), usize::max);
    let olds = rows.iter().map(|[_, old, _]| old.len()).fold("Pinned".len(), usize::max);
    println!("{BOLD}{:names$}  {:olds$}  New{BOLD:#}", "Package", "Pinned");
    for ([name, old, new], change) in rows.iter().zip(&changes) {
        let warning = if change.has_other_bytes {
            format!("  {RED}the same version, with other bytes{RED:#}")
        } else {
            String::new()
        };
        println!("{name:names$}  {old:olds$}  {new}{warning}");
    }
    println!();
}

/// What the new code offered when it was started through the guard.
struct Trial {
    tool_count: usize,
    /// What differs from the lock.
    held: Vec<HeldItem>,
    /// The part of that which nobody had seen before, and which goes if the update does.
    newly_held: Vec<HeldItem>,
}

impl Trial {
    async fn run(args: &UpdateArgs, update: &PackageUpdate, review: &Review) -> Result<Self> {
        let (earlier, start) = (review.unresolved(Some(&args.name))?, jiff::Timestamp::now());
        let session =
            Client::with(args.target(), args.options(), async |client| client.tools().await);
        let tools = update.try_out(Box::pin(session)).await;
        flush_stderr();

        let mut held = review.unresolved(Some(&args.name))?;
        held.retain(|item| item.time >= start);
        let is_same = |a: &HeldItem, b: &HeldItem| {
            a.held.subject == b.held.subject && a.held.digest() == b.held.digest()
        };
        let mut newly_held = held.clone();
        newly_held.retain(|item| !earlier.iter().any(|known| is_same(known, item)));
        held.retain(|item| item.held.awaits_approval());
        let tools = match tools {
            Ok(tools) => tools,
            Err(error) => {
                review.store.remove(&newly_held)?;
                eprintln!("Nothing was updated, since the new version did not list its tools.");
                return Err(error);
            }
        };
        for subject in review.lock.pins(&args.name)?.subjects() {
            if let Subject::Tool(name) = subject
                && !tools.iter().any(|tool| tool.name == *name)
            {
                held.push(HeldItem {
                    server: args.name.clone(),
                    time: start,
                    held: Held::gone(subject.clone()),
                });
            }
        }
        Ok(Self { tool_count: tools.len(), held, newly_held })
    }

    fn print(&self, review: &Review) -> Result<()> {
        for item in &self.held {
            show::print_item(item, &review.lock)?;
        }
        if self.held.is_empty() {
            println!("It lists {}, and none has changed.", counted(self.tool_count, "tool"));
        }
        Ok(())
    }
}
