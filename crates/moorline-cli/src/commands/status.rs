//! `moorline status`.

use std::path::PathBuf;

use anstream::println;
use anstyle::Style;
use moorline_core::text::{escape, excerpt};
use serde::Serialize;

use crate::args::PolicyArg;
use crate::hosts::ConfigArg;
use crate::hosts::places::shown;
use crate::hosts::settings::{Server, Settings};
use crate::hosts::standing::{Standing, policy_of};
use crate::hosts::undo::Backups;
use crate::output::{self, BOLD, DIM, Exit, GREEN, Outcome, RED, YELLOW, counted};

#[derive(clap::Args)]
pub struct StatusArgs {
    #[command(flatten)]
    config: ConfigArg,
    #[command(flatten)]
    policy: PolicyArg,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Row {
    host: &'static str,
    config: PathBuf,
    project: Option<PathBuf>,
    server: String,
    /// Whether the host starts the guard.
    guarded: bool,
    status: &'static str,
    reason: Option<String>,
    policy: Option<PathBuf>,
    entry: Option<String>,
    awaiting_approval: Vec<String>,
    #[serde(skip)]
    label: String,
    #[serde(skip)]
    style: Style,
}

impl Row {
    fn of(server: Server, fallback: &PolicyArg) -> Self {
        let standing = Standing::of(&server, &fallback.policy);
        let row = Self {
            host: server.place.host.name(),
            policy: policy_of(&server),
            label: server.label(),
            config: server.place.path,
            project: server.place.project,
            server: server.name,
            guarded: true,
            status: "guarded",
            reason: None,
            entry: None,
            awaiting_approval: Vec::new(),
            style: GREEN,
        };
        match standing {
            Standing::Unguarded(reason) => {
                Self { guarded: false, status: "unguarded", reason, style: YELLOW, ..row }
            }
            Standing::Guarded { entry, awaiting, login_command } => {
                let awaiting_approval =
                    awaiting.iter().map(|subject| subject.name().to_owned()).collect();
                let row = Self { entry: Some(entry), awaiting_approval, ..row };
                let Some(command) = login_command else { return row };
                let reason = Some(format!("it needs a login: run `{command}`"));
                Self { status: "needs login", reason, style: YELLOW, ..row }
            }
            Standing::Stopped(error) => {
                let status = if error.is_refusal() { "refused" } else { "broken" };
                Self { status, reason: Some(error.message().to_owned()), style: RED, ..row }
            }
        }
    }

    fn note(&self) -> String {
        let names: Vec<_> = self.awaiting_approval.iter().map(|name| excerpt(name, 128)).collect();
        match &self.reason {
            Some(reason) => reason.lines().next().unwrap_or_default().to_owned(),
            None if names.is_empty() => String::new(),
            None => format!("awaits approval: {}", names.join(", ")),
        }
    }
}

pub fn status(args: &StatusArgs) -> Outcome {
    let found = args.config.read(Backups::open().places())?;
    found.report_errors();
    let rows: Vec<_> = found
        .files
        .iter()
        .flat_map(Settings::servers)
        .map(|server| Row::of(server, &args.policy))
        .collect();
    if args.json {
        output::json(&rows)?;
    } else if rows.is_empty() {
        println!(
            "No MCP server was found in the settings of a host. `moorline status --config FILE` reads any other file."
        );
    } else {
        print_table(&rows);
    }
    Ok(if found.errors.is_empty() { Exit::Done } else { Exit::Failed })
}

fn print_table(rows: &[Row]) {
    let widest = |cell: fn(&Row) -> &str| {
        rows.iter().map(|row| cell(row).chars().count()).max().unwrap_or_default().clamp(6, 40)
    };
    let (hosts, servers) = (widest(|row| row.host), widest(|row| &row.label));
    let statuses = widest(|row| row.status).max("unguarded".len());
    println!(
        "{BOLD}{:hosts$}  {:servers$}  {:statuses$}  SETTINGS{BOLD:#}",
        "HOST", "SERVER", "STATUS"
    );
    for row @ Row { host, label, status, style, .. } in rows {
        println!(
            "{host:hosts$}  {label:servers$}  {style}{status:statuses$}{style:#}  {DIM}{}{DIM:#}",
            shown(&row.config)
        );
        if !row.note().is_empty() {
            println!("{:hosts$}    {}", "", row.note());
        }
    }
    let guarded = rows.iter().filter(|row| row.guarded).count();
    println!("\n{guarded} of {} behind the guard.", counted(rows.len(), "server"));
    if rows.iter().any(|row| !row.guarded && row.reason.is_none()) {
        println!("To guard more, run `moorline init`.");
    }
    let waiting = rows.iter().filter(|row| !row.awaiting_approval.is_empty());
    for policy in
        waiting.filter_map(|row| row.policy.as_ref()).collect::<std::collections::BTreeSet<_>>()
    {
        println!(
            "To review what awaits approval, run `moorline diff --policy {}`.",
            escape(&shown(policy))
        );
    }
}
