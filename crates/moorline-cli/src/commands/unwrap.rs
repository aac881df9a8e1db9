//! `moorline unwrap`.

use std::path::PathBuf;

use anstream::{eprintln, println};

use crate::hosts::paths::shown;
use crate::hosts::rewrite::undo::Backups;
use crate::hosts::settings::places::Owner;
use crate::hosts::{ConfigArg, agreed};
use crate::output::{BOLD, Exit, Outcome, RED, counted};

#[derive(clap::Args)]
pub struct UnwrapArgs {
    #[command(flatten)]
    config: ConfigArg,
    /// Only the servers that this policy guards
    #[arg(long, short, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    /// Show what would be changed, and stop there
    #[arg(long)]
    dry_run: bool,
}

pub fn unwrap(args: &UnwrapArgs) -> Outcome {
    let backups = Backups::open();
    let found = args
        .config
        .read_only(backups.places(), |place| matches!(place.owner, Owner::User | Owner::Project))?;
    found.report_errors();
    let mut exit = if found.errors.is_empty() { Exit::Done } else { Exit::Failed };
    let mut fail = |reason: String| {
        eprintln!("moorline: {reason}.");
        exit = Exit::Failed;
    };
    let only = args.policy.as_deref();

    let (mut files, mut total) = (Vec::new(), 0);
    for file in &found.files {
        let Ok(undone) = backups.undo(file, only).map_err(&mut fail) else { continue };
        if !undone.servers.is_empty() {
            println!("{BOLD}{}{BOLD:#}  {}", file.place.host.name, shown(&file.place.path));
        }
        for (server, reason) in &undone.servers {
            match reason {
                Some(reason) => {
                    fail(format!("{RED}{} stays wrapped:{RED:#} {reason}", server.label()))
                }
                None => println!("  {}", server.label()),
            }
        }
        total += undone.servers.iter().filter(|(_, reason)| reason.is_none()).count();
        files.extend((undone.text != file.text).then_some(&file.place));
    }
    if files.is_empty() {
        println!("There is nothing to change.");
        return Ok(exit);
    }
    println!(
        "\n{} will start without the guard. The policy and its lock stay.",
        counted(total, "server")
    );
    if args.dry_run {
        println!("This was a dry run: nothing was changed.");
        return Ok(exit);
    }
    if !agreed(args.yes, "Go ahead?") {
        return Ok(Exit::Failed);
    }
    for place in files {
        backups
            .unwrap(place, only)
            .map_or_else(&mut fail, |()| println!("Restored {}", shown(&place.path)));
    }
    Ok(exit)
}
