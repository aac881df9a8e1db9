//! Reading an entry that starts `moorline run`.

use std::path::{Path, PathBuf};

use clap::builder::Resettable;
use clap::parser::ValueSource;
use clap::{Arg, ArgMatches, Args, Command};
use moorline::{Error, Result};
use serde_json::Value;

use super::entry::{Server, text};
use super::variables::Expander;
use crate::hosts::catalog::keys;
use crate::hosts::paths::real;
use crate::run_args::{RunArgs, find_project_policy};

/// The arguments of an entry that starts `moorline run`, as written.
#[derive(Default)]
pub struct Wrapped {
    policy: Option<String>,
    project_policy: Option<String>,
    pub name: Option<String>,
    pub url: Option<String>,
    pub lock: Option<String>,
    pub locked: bool,
    /// What follows `--`.
    pub command_line: Vec<Value>,
    pub session_options: Vec<SessionOption>,
    /// Why `run` would not accept the arguments.
    pub mistake: Option<String>,
}

/// An option that says how a session is guarded, such as `--locked`.
#[derive(Clone, PartialEq, Eq)]
pub struct SessionOption {
    pub name: String,
    pub value: Option<String>,
}

impl SessionOption {
    /// The option as arguments.
    pub fn words(&self) -> Vec<Value> {
        match &self.value {
            Some(value) if value.starts_with('-') => vec![format!("{}={value}", self.name).into()],
            value => {
                [&self.name].into_iter().chain(value).map(|word| word.as_str().into()).collect()
            }
        }
    }
}

impl Wrapped {
    pub fn of(server: &Server) -> Option<Self> {
        let command = server.text(&["/command"])?;
        let is_own = || std::env::current_exe().is_ok_and(|own| own == Path::new(&command));
        let is_guard = Path::new(&command).file_stem() == Some("moorline".as_ref()) || is_own();
        let runs = server.list("args").first().is_some_and(|command| command == "run");
        (is_guard && runs && server.url().is_none()).then(|| Self::arguments(server))
    }

    /// For an entry that is known to start `moorline run`.
    pub fn arguments(server: &Server) -> Self {
        let args = server.list("args");
        let words = || args.iter().filter_map(text);
        let optional = |policy: Arg| policy.required_unless_present(Resettable::Reset);
        // An entry may give the policy as a variable, which `Self::policy` looks for.
        let run = RunArgs::augment_args(Command::new("run")).mut_arg("policy", optional);
        let error = run.clone().try_get_matches_from(words()).err();
        let mistake = error.map(|error| error.kind().to_string());
        let Ok(found) = run.clone().ignore_errors(true).try_get_matches_from(words()) else {
            return Self { mistake, ..Self::default() };
        };
        let mut session_options = Vec::new();
        for option in run.get_arguments() {
            let id = option.get_id().as_str();
            if let (Some(long), Some(value)) = (option.get_long(), given(&found, id))
                && !["policy", "project_policy", "url"].contains(&id)
            {
                let value = option.get_action().takes_values().then_some(value);
                session_options.push(SessionOption { name: format!("--{long}"), value });
            }
        }
        Self {
            policy: given(&found, "policy"),
            project_policy: given(&found, "project_policy"),
            name: given(&found, "name"),
            url: given(&found, "url"),
            lock: given(&found, "lock"),
            locked: given(&found, "locked").is_some(),
            command_line: args.iter().skip_while(|arg| *arg != "--").skip(1).cloned().collect(),
            session_options,
            mistake,
        }
    }

    /// The policy that the entry gives to the guard.
    pub fn policy(&self, server: &Server) -> Result<PathBuf> {
        let expander = Expander::of(server);
        if let Some(file) = &self.project_policy {
            let folder = expander.path(&server.text(&["/cwd"]).unwrap_or_else(|| ".".into()));
            return find_project_policy(Path::new(file), &folder);
        }
        let written = self.policy.clone().or_else(|| server.text(&["/env/MOORLINE_POLICY"]));
        let written = written.or_else(|| std::env::var("MOORLINE_POLICY").ok());
        let no_policy =
            || Error::Configuration("its entry names no policy. Add `--policy FILE`.".into());
        Ok(expander.path(&written.ok_or_else(no_policy)?))
    }

    /// Whether that is `policy`.
    pub fn uses(&self, server: &Server, policy: &Path) -> bool {
        self.policy(server).is_ok_and(|own| real(&own) == real(policy))
    }

    /// Whether the entry finds its policy in any clone of its project.
    pub fn is_portable(&self) -> bool {
        self.project_policy.is_some()
            || self.policy.as_ref().is_some_and(|path| path.starts_with("${workspaceFolder}"))
    }

    /// The entry with the command or URL that the guard is to open in the place of the guard's own.
    pub fn inner(&self, server: &Server) -> Server {
        let mut entry = server.own_keys();
        entry.retain(|key, _| key != "command" && key != "args" && !keys::TYPE.contains(&&**key));
        if let Some(url) = &self.url {
            entry.insert("url".into(), url.as_str().into());
        } else if let Some((command, args)) = self.command_line.split_first() {
            entry.extend([("command".into(), command.clone()), ("args".into(), args.into())]);
        }
        server.with_entry(entry)
    }
}

/// The value of an argument, if the command line has it.
fn given(found: &ArgMatches, id: &str) -> Option<String> {
    if found.value_source(id) != Some(ValueSource::CommandLine) {
        return None;
    }
    Some(found.get_raw(id)?.next()?.to_string_lossy().into_owned())
}
