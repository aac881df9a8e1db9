//! Starting a process inside its entry's sandbox.
//!
//! The core works out which files it sees. `linux` and `seatbelt` enforce that, and each first
//! checks with a probe that the system really denies what it should.

mod files;
#[cfg(target_os = "linux")]
mod linux;
mod prepare;
mod process;
#[cfg(unix)]
mod seatbelt;
mod wrapped_files;

use std::path::{Path, PathBuf};
use std::process::Output;

use moorline_core::origin::ApprovedCommand;
use moorline_core::policy::{Action, Network, OnUnavailable, Sandbox};
use moorline_core::text::quote;
use tokio::io::{AsyncRead, AsyncReadExt};

use self::prepare::Prepared;
pub(crate) use self::process::Process;
use self::process::{Failure, spawn_plain};
pub use self::wrapped_files::{BACKUPS_FOLDER, UNDO_RECORD};
use super::{Launch, Site};
use crate::net::Context;
use crate::os::Pipes;
use crate::{Error, Result};

/// How much of each stream [`run`] keeps.
const MAX_OUTPUT: usize = 64 << 10;

/// A process to start under the sandbox of `command`: the server, or a step of its installation.
pub(crate) struct Confined<'a> {
    pub command: &'a ApprovedCommand,
    pub launch: &'a Launch,
    pub cwd: &'a Path,
    /// What it may read beside the entry's grants. That may lie in the state folder.
    pub read: &'a [PathBuf],
    /// What it may change beside the entry's grants.
    pub write: &'a [PathBuf],
}

/// Starts the process: confined if its entry has a sandbox, and as it is otherwise.
pub(crate) async fn spawn(
    job: Confined<'_>,
    site: &Site,
    context: &Context,
) -> Result<(Process, Pipes)> {
    let Some(sandbox) = job.command.sandbox() else {
        return spawn_plain(job.launch.command(job.cwd), None);
    };
    // `status` learns from the log that the sandbox could not be made.
    spawn_confined(&job, sandbox, site, context).await.inspect_err(|error| {
        if matches!(error, Error::Configuration(_)) {
            (context.audit)(Action::Block, error.message());
        }
    })
}

async fn spawn_confined(
    job: &Confined<'_>,
    sandbox: &Sandbox,
    site: &Site,
    context: &Context,
) -> Result<(Process, Pipes)> {
    let prepared = Prepared::new(job, sandbox, site).await?;
    for warning in &prepared.layout.warnings {
        (context.notice)(&format!("warning: {warning}"));
    }
    // Under `warn`, this reports what is not enforced and goes on.
    let go_on = |missing: &str, outcome: &str| {
        let server = quote(&site.entry);
        let finding =
            format!("the sandbox of {server} cannot be enforced on this machine: {missing}.");
        if sandbox.on_unavailable == OnUnavailable::Block {
            return Err(Error::Configuration(format!(
                "{finding} Nothing was started. To run the server all the same, add `on_unavailable: warn` to its \
                 `sandbox`."
            )));
        }
        let warning = format!("{finding} {outcome}");
        (context.notice)(&format!("warning: {warning}"));
        (context.audit)(Action::Warn, &warning);
        Ok(())
    };

    let lists_hosts = matches!(&sandbox.network, Network::Only(hosts) if !hosts.is_empty());
    if cfg!(target_os = "macos") && lists_hosts {
        go_on("macOS cannot limit a program to a list of hosts", "It can reach any host.")?;
    }
    match enforce(&prepared, context).await {
        Ok(started) => Ok(started),
        Err(Failure::Other(error)) => Err(error),
        Err(Failure::Unavailable(missing)) => {
            go_on(&missing, "It runs with all your rights; only its variables are limited.")?;
            spawn_plain(prepared.launch(None).command(job.cwd), None)
        }
    }
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
async fn enforce(
    prepared: &Prepared,
    context: &Context,
) -> std::result::Result<(Process, Pipes), Failure> {
    match std::env::consts::OS {
        #[cfg(target_os = "linux")]
        "linux" => linux::spawn(prepared, context).await,
        #[cfg(unix)]
        "macos" => seatbelt::spawn(prepared).await,
        other => Err(Failure::Unavailable(format!("Moorline has no sandbox for {other}"))),
    }
}

/// Runs the process to its end, with no input. The output is the end of each stream.
pub(crate) async fn run(job: Confined<'_>, site: &Site, context: &Context) -> Result<Output> {
    let program = quote(&job.launch.program.to_string_lossy());
    let (mut process, Pipes { stdin, stdout, stderr }) = spawn(job, site, context).await?;
    drop(stdin);
    let exit = async {
        let status = process.wait().await;
        // What it left running would keep the streams open.
        process.end().await;
        status
    };
    let (status, stdout, stderr) = tokio::join!(exit, tail(stdout), tail(stderr));
    let status =
        status.ok_or_else(|| Error::Connection(format!("{program} ended with no status.")))?;
    Ok(Output { status, stdout, stderr })
}

async fn tail(mut stream: impl AsyncRead + Unpin) -> Vec<u8> {
    let mut kept = Vec::new();
    while let Ok(1..) = stream.read_buf(&mut kept).await {
        kept.drain(..kept.len().saturating_sub(MAX_OUTPUT));
    }
    kept
}
