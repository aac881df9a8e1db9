//! `moorline verify`.

mod report;
mod survey;

use anstream::println;
use moorline::{Error, Options, Result, Target};

use self::report::{Report, Status};
use self::survey::{Survey, survey};
use crate::args::{PolicyChoice, SessionArgs};
use crate::hosts::in_use::{GuardedServer, guarded_servers};
use crate::output::{self, Exit, Outcome, counted};
use crate::review::{Review, find, show};

#[derive(clap::Args)]
#[command(after_help = "\
Exit codes: 3 if anything differs from the lock, has no pin or is refused; else 1 if a server cannot be reached; \
else 0.")]
pub struct VerifyArgs {
    #[command(flatten)]
    policy: PolicyChoice,
    /// The policy entry [default: all]
    name: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    session: SessionArgs,
}

pub async fn verify(args: VerifyArgs) -> Outcome {
    let name = args.name.as_deref();
    if name.is_none() && args.session.has_target() {
        let advice = "name the entry that this command or URL is for: `moorline verify NAME …`.";
        return Err(Error::Configuration(advice.to_owned()));
    }
    let reviews = find::all(args.policy.path(), args.session.lock.as_deref(), name)?;
    let in_hosts = guarded_servers();
    let mut reports = Vec::new();
    for review in &reviews {
        let servers = match name {
            Some(name) => vec![&review.policy.entry(name)?.name],
            None => review.policy.entries.keys().collect(),
        };
        if !args.json {
            show::print_heading(review, reviews.len());
        }
        let mut awaits_approval = false;
        for server in servers {
            let survey = match session(&args.session, review, server, &in_hosts) {
                Ok(session) => survey(review, server, session, args.session.timeout()).await?,
                Err(error) => Survey { items: Vec::new(), error: Some(error) },
            };
            let report = Report::new(review, server, survey)?;
            if !args.json {
                report.print();
            }
            awaits_approval |= report.awaits_approval();
            reports.push(report);
        }
        if awaits_approval && !args.json {
            let command = review.commands.command("diff", name.as_slice());
            println!("To review what differs, run `{command}`.");
        }
    }
    if args.json {
        output::json(&reports)?;
    } else {
        let matching = reports.iter().filter(|report| report.status == Status::Ok).count();
        println!("{matching} of {} verified.", counted(reports.len(), "server"));
    }
    Ok(exit_code(&reports))
}

/// How to open `server`: as the command line says, else as a host does, else as the policy says.
fn session(
    args: &SessionArgs,
    review: &Review,
    server: &str,
    in_hosts: &[GuardedServer],
) -> Result<(Target, Options)> {
    let policy = &review.policy.path;
    let labelled = args.clone().or_agent_id("moorline verify");
    let (target, options) = labelled.into_session(policy.clone(), Some(server.to_owned()));
    let options = options.lock_path(review.lock.path());
    let is_this_server = |other: &&GuardedServer| {
        other.entry.as_deref() == Some(server)
            && same_file::is_same_file(&other.policy, policy).unwrap_or(false)
    };
    let users: Vec<_> = in_hosts.iter().filter(is_this_server).collect();
    if args.has_target() || users.is_empty() {
        return Ok((target, options));
    }
    match users.iter().find_map(|user| user.launch.clone()) {
        Some((target, env, folder)) => Ok((target, options.as_process(env, folder))),
        None => Err(Error::Configuration(
            "it was not started: its host does not allow it, or its command or URL needs a variable that is not \
             set here. Run `moorline status`."
                .to_owned(),
        )),
    }
}

fn exit_code(reports: &[Report]) -> Exit {
    let any = |status| reports.iter().any(|report| report.status == status);
    if any(Status::Differs) || any(Status::Refused) {
        Exit::Refused
    } else if any(Status::Unreachable) {
        Exit::Failed
    } else {
        Exit::Done
    }
}
