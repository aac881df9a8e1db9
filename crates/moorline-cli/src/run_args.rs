//! The arguments of `moorline run`. `init` and `status` read a host's entry with this same parser.

use std::path::{Path, PathBuf};

use moorline::{Error, Result};

use crate::args::SessionArgs;

const EXAMPLES: &str = "\
Examples:
  moorline run --policy /path/policy.yaml orders_db
  moorline run --policy /path/policy.yaml orders_db -- node build/index.js
  moorline run --policy /path/policy.yaml --url https://mcp.example.com/mcp
  moorline run --project-policy policy.yaml orders_db";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct RunArgs {
    /// The policy file. It is never taken from the current folder, which may be a stranger's checkout
    #[arg(
        long,
        short,
        value_name = "FILE",
        env = "MOORLINE_POLICY",
        required_unless_present = "project_policy"
    )]
    policy: Option<PathBuf>,
    /// In place of --policy, for a project's own settings: this file at the root of the current repository
    #[arg(long, value_name = "FILE")]
    project_policy: Option<PathBuf>,
    /// The policy entry. Alone, it opens what the policy says; otherwise the command or URL must match it
    #[arg(required_unless_present_any = ["url", "command"])]
    pub name: Option<String>,
    #[command(flatten)]
    pub session: SessionArgs,
}

impl RunArgs {
    /// The policy that the arguments lead to from the current folder.
    pub fn policy(&self) -> Result<PathBuf> {
        match &self.project_policy {
            Some(file) => find_project_policy(file, &std::env::current_dir().unwrap_or_default()),
            None => Ok(self.policy.clone().unwrap_or_default()),
        }
    }
}

/// `file` at the root of the nearest repository around `folder` that has it. A copy of a project that
/// is in no repository has it in the nearest folder above.
pub fn find_project_policy(file: &Path, folder: &Path) -> Result<PathBuf> {
    let mut roots: Vec<_> = folder.ancestors().filter(|root| root.join(".git").exists()).collect();
    if roots.is_empty() {
        roots = folder.ancestors().collect();
    }
    roots.iter().map(|root| root.join(file)).find(|policy| policy.is_file()).ok_or_else(|| {
        Error::Configuration(format!(
            "the project around {} has no {} at its root. Start the host inside the project, or write \
             the policy with `moorline init --project`.",
            folder.display(),
            file.display()
        ))
    })
}
