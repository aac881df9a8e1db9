//! `moorline login` and `moorline logout`.

use anstream::println;
use moorline::internal::{load_policy, log_in, log_out, state_dir};
use moorline::{Options, Remote, Target};
use moorline_core::text::quote;

use crate::args::PolicyArg;
use crate::output::{Exit, Outcome};

#[derive(clap::Args)]
#[command(
    after_help = "The login's URL is printed, and opened with $BROWSER or else the system's browser."
)]
pub struct LoginArgs {
    #[command(flatten)]
    policy: PolicyArg,
    /// The policy entry
    name: String,
    /// The server's URL, where the entry's own lacks a part such as a secret query
    #[arg(long)]
    url: Option<String>,
}

#[derive(clap::Args)]
pub struct LogoutArgs {
    #[command(flatten)]
    policy: PolicyArg,
    /// The policy entry
    name: String,
}

pub async fn login(args: LoginArgs) -> Outcome {
    let target = args.url.map_or(Target::Entry, |url| Target::Url(Remote::new(url)));
    let name = quote(&args.name);
    match log_in(target, Options::new(args.policy.policy).server(args.name)).await? {
        Some(issuer) => println!("Logged in to {name} at {}.", quote(&issuer)),
        None => println!("{name} does not ask for a login."),
    }
    Ok(Exit::Done)
}

pub fn logout(args: &LogoutArgs) -> Outcome {
    let had_tokens = log_out(load_policy(&args.policy.policy)?.entry(&args.name)?, &state_dir())?;
    println!(
        "{} {}.",
        if had_tokens { "Logged out of" } else { "There was no login for" },
        quote(&args.name)
    );
    Ok(Exit::Done)
}
