//! The command line: its commands, and their help.

use std::path::PathBuf;

use clap::Parser;

use crate::commands;
use crate::run_args::RunArgs;

const AFTER_HELP: &str = "\
Start with `moorline demo`, then `moorline init`.

Exit codes: 0 done, 1 failed, 2 bad usage or policy, 3 refused by the guard.
The audit log and other state are kept in MOORLINE_STATE_DIR, else in the platform's state folder.";

/// A guard for clients of the Model Context Protocol.
///
/// Moorline binds each server in a policy to the command or URL that reaches it, pins DNS, and stops
/// forbidden, changed, poisoned and malformed tool traffic.
#[derive(Parser)]
#[command(name = "moorline", bin_name = "moorline", version, after_help = AFTER_HELP, max_term_width = 110)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Subcommand,
}

#[derive(clap::Subcommand)]
pub enum Subcommand {
    /// Be a stdio MCP server that guards another server
    Run(RunArgs),
    /// Put the servers of Claude Desktop, Cursor and other hosts behind the guard
    Init(commands::init::InitArgs),
    /// Undo `init` in the settings of each host
    Unwrap(commands::unwrap::UnwrapArgs),
    /// Show which servers of each host are guarded, and what awaits approval
    Status(commands::status::StatusArgs),
    /// Validate the policy, and warn of weak bindings and unreachable rules
    Check(commands::check::CheckArgs),
    /// List a server's tools, each with its verdict and the reason
    Tools(commands::tools::ToolsArgs),
    /// Make one guarded call
    Call(commands::call::CallArgs),
    /// Contact every server, and fail if one differs from the lock
    Verify(commands::verify::VerifyArgs),
    /// Show how what the guard refused differs from the lock
    Diff(commands::diff::DiffArgs),
    /// Show what the guard refused, and accept it
    Approve(commands::approve::ApproveArgs),
    /// Forget what the guard refused, without accepting it
    Dismiss(commands::dismiss::DismissArgs),
    /// Resolve a pinned package again, show its changed versions and tools, and accept them
    Update(commands::update::UpdateArgs),
    /// Read, summarise, follow and export the audit log
    Audit(commands::audit::AuditArgs),
    /// Log in to a server that uses OAuth
    Login(commands::login::LoginArgs),
    /// Delete a server's OAuth tokens
    Logout(commands::login::LogoutArgs),
    /// Show Moorline at work on built-in local servers
    Demo,
    #[command(hide = true)]
    DemoServer { name: String, description: PathBuf },
    /// Print the JSON Schema of a policy, for editors
    Schema,
    /// Print a script that completes these commands in a shell
    Completions { shell: clap_complete::Shell },
}
