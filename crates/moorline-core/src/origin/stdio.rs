//! Matching a command against its binding, and settling how it is started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::environment::{self, Environment};
use super::{Fit, Surroundings, differs};
use crate::policy::{Argument, Binding, Entry, Policy, StdioBinding};
use crate::text::{looks_random, quote};
use crate::{Error, Result};

/// A server to start as a child process.
#[derive(Clone)]
pub struct Command {
    program: String,
    args: Vec<String>,
    cwd: Option<PathBuf>,
    pub(super) env: BTreeMap<String, String>,
    pub(super) inherit_env: bool,
}

impl Command {
    /// The program, as the policy's `command` spells it.
    pub fn new(program: impl Into<String>) -> Self {
        Self {
            program: program.into(),
            args: Vec::new(),
            cwd: None,
            env: BTreeMap::new(),
            inherit_env: true,
        }
    }

    /// Adds arguments.
    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    /// Names the folder to run in. It must be the one that the policy implies.
    pub fn cwd(mut self, folder: impl Into<PathBuf>) -> Self {
        self.cwd = Some(folder.into());
        self
    }

    /// Sets a variable. One that changes what code runs must have the policy's value or this process's.
    pub fn env(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.env.insert(name.into(), value.into());
        self
    }

    /// Inherits nothing from this process but `PATH` and the settings of package registries.
    pub fn env_clear(mut self) -> Self {
        self.inherit_env = false;
        self
    }

    /// The one command that `binding` spells out, if it does.
    pub(super) fn of(binding: &StdioBinding) -> Option<Self> {
        let args = binding.args.iter().flatten().map(|argument| match argument {
            Argument::Exact(text) => Some(text),
            Argument::Matches(_) => None,
        });
        Some(Self::new(binding.command.as_ref()?).args(args.collect::<Option<Vec<_>>>()?))
    }

    /// The program and what it runs. Later arguments are left out, since they may be secrets.
    pub(super) fn describe(&self) -> String {
        let subject = self
            .args
            .iter()
            .position(|arg| !arg.starts_with('-'))
            .map_or(self.args.len(), |at| at + 1);
        let shown = (0..subject).map(|at| self.shown(at));
        let more = (subject < self.args.len()).then(|| "...".to_owned());
        std::iter::once(self.program.clone()).chain(shown).chain(more).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn fingerprint(&self) -> String {
        format!("{}\0{}", self.program, self.args.join("\0"))
    }

    fn shown(&self, at: usize) -> String {
        self.args.get(at).map(|argument| self.shown_as(at, argument)).unwrap_or_default()
    }

    /// `argument`, in the place `at`, with `...` for a value that may be a secret.
    fn shown_as(&self, at: usize, argument: &str) -> String {
        let sensitive = |name: &str| {
            let name = name.to_lowercase();
            ["key", "token", "secret", "pass", "auth", "cred", "header"]
                .iter()
                .any(|word| name.contains(word))
        };
        let plain = |value: &str| {
            let credentials = value.contains(':') && value.contains(['@', ' ']);
            !credentials && !value.contains(['?', '=', '{']) && !looks_random(value, 16)
        };
        let flag = at
            .checked_sub(1)
            .and_then(|before| self.args.get(before))
            .filter(|flag| flag.starts_with('-'));
        match argument.split_once('=') {
            _ if flag.is_some_and(|flag| !flag.contains('=') && sensitive(flag)) => {
                "...".to_owned()
            }
            Some((name, _)) if !plain(name) => "...".to_owned(),
            Some((name, value)) if sensitive(name) || !name.starts_with('-') || !plain(value) => {
                format!("{name}=...")
            }
            None if !plain(argument) => "...".to_owned(),
            _ => argument.to_owned(),
        }
    }

    pub(super) fn fit(
        &self,
        binding: &Binding,
        policy: &Policy,
        surroundings: &Surroundings<'_>,
    ) -> Fit {
        let Binding::Stdio(stdio) = binding else {
            return differs(0, "the policy binds it to a URL, and this is a command");
        };
        let expected = stdio.args.as_deref().unwrap_or_default();
        let accepts = |(expected, found): &(&Argument, &String)| match expected {
            Argument::Exact(text) => text == *found,
            Argument::Matches(pattern) => pattern.is_match(found),
        };
        let same = expected.iter().zip(&self.args).take_while(accepts).count();
        if let Some(command) = stdio.command.as_ref().filter(|command| **command != self.program) {
            return differs(
                1 + same,
                format!("the command must be {}, and is {}", quote(command), quote(&self.program)),
            );
        }
        if stdio.args.is_some() && (same < expected.len() || same < self.args.len()) {
            let wanted = match expected.get(same) {
                Some(Argument::Exact(text)) => format!("be {}", quote(&self.shown_as(same, text))),
                Some(Argument::Matches(pattern)) => format!("match {}", quote(pattern.as_str())),
                None => "not be there".to_owned(),
            };
            let found = if same < self.args.len() {
                quote(&self.shown(same))
            } else {
                "missing".to_owned()
            };
            let how = if wanted == format!("be {found}") {
                format!("is not the policy's, in a part that may be a secret: {found}")
            } else {
                format!("must {wanted}, and is {found}")
            };
            return differs(2 + 2 * same, format!("argument {} {how}", same + 1));
        }
        if let Some(asked) = &self.cwd {
            let (asked, bound) =
                (surroundings.current_dir.join(asked), self.folder(stdio, policy, surroundings));
            let real = |folder: &Path| {
                surroundings.disk.real_folder(folder).unwrap_or_else(|| folder.to_owned())
            };
            if real(&asked) != real(&bound) {
                let (bound, asked) =
                    (quote(&bound.to_string_lossy()), quote(&asked.to_string_lossy()));
                return differs(
                    usize::MAX,
                    format!("the working folder (`cwd`) must be {bound}, and is {asked}"),
                );
            }
        }
        let exact =
            expected.iter().filter(|argument| matches!(argument, Argument::Exact(_))).count();
        Ok([stdio.command.is_some().into(), stdio.args.is_some().into(), exact])
    }

    /// Where a bound command runs. A relative script beside the policy must not be swapped for one
    /// in whatever folder the guard was started from.
    fn folder(
        &self,
        binding: &StdioBinding,
        policy: &Policy,
        surroundings: &Surroundings<'_>,
    ) -> PathBuf {
        let beside_policy = |word: &str| {
            Path::new(word).is_relative() && surroundings.disk.is_file(&policy.folder().join(word))
        };
        let values =
            self.args.iter().filter_map(|arg| Some(arg.strip_prefix('-')?.split_once('=')?.1));
        let program =
            Some(self.program.as_str()).filter(|program| program.contains(std::path::is_separator));
        match &binding.cwd {
            Some(cwd) => cwd.clone(),
            None if self
                .args
                .iter()
                .map(String::as_str)
                .chain(values)
                .chain(program)
                .any(beside_policy) =>
            {
                policy.folder().to_owned()
            }
            None => surroundings.current_dir.clone(),
        }
    }

    pub(super) fn approve(
        self,
        entry: Option<&Arc<Entry>>,
        policy: &Policy,
        surroundings: &Surroundings<'_>,
    ) -> Result<ApprovedCommand> {
        let unbound = StdioBinding::default();
        let (binding, cwd) = match entry.and_then(|entry| entry.transport.as_ref()) {
            Some(Binding::Stdio(binding)) => (binding, self.folder(binding, policy, surroundings)),
            _ => (
                &unbound,
                surroundings.current_dir.join(self.cwd.as_deref().unwrap_or(Path::new(""))),
            ),
        };
        let name = entry.map_or(&self.program, |entry| &entry.name);
        let cwd = surroundings.disk.real_folder(&cwd).ok_or_else(|| {
            let cwd = quote(&cwd.to_string_lossy());
            Error::Configuration(format!(
                "{} runs in {cwd}, which is not a folder. Correct its `cwd`.",
                quote(name)
            ))
        })?;
        let (env, notices) = environment::build(&self, binding, name, surroundings)?;
        let program = self.resolve(&cwd, &env, surroundings)?;
        let pin_files = binding
            .pin_files
            .iter()
            .map(|path| (path.clone(), policy.folder().join(path)))
            .collect();
        Ok(ApprovedCommand { program, args: self.args, cwd, env, pin_files, notices })
    }

    /// The file to run. Relative `PATH` items are skipped, and the last symbolic link is kept,
    /// since a virtual environment is known by it.
    fn resolve(
        &self,
        cwd: &Path,
        env: &Environment,
        surroundings: &Surroundings<'_>,
    ) -> Result<PathBuf> {
        let (folders, place) = if self.program.contains(std::path::is_separator) {
            (vec![cwd.to_owned()], format!("is not an executable file (from {})", cwd.display()))
        } else {
            let path =
                environment::get(env, "PATH").unwrap_or("/usr/local/bin:/usr/bin:/bin".as_ref());
            let folders =
                std::env::split_paths(path).filter(|folder| folder.is_absolute()).collect();
            (folders, "was not found on PATH".to_owned())
        };
        let extensions = surroundings.variable("PATHEXT").and_then(|list| list.to_str());
        let extensions =
            extensions.unwrap_or(if cfg!(windows) { ".COM;.EXE;.BAT;.CMD" } else { "" });
        let mut names: Vec<_> = extensions
            .split_terminator(';')
            .flat_map(|extension| [extension.to_lowercase(), extension.to_owned()])
            .map(|extension| format!("{}{extension}", self.program))
            .collect();
        // npm puts a shell script, which Windows cannot run, beside each `.cmd`.
        names.insert(if cfg!(windows) { names.len() } else { 0 }, self.program.clone());
        folders
            .iter()
            .flat_map(|folder| names.iter().map(|name| folder.join(name)))
            .find(|candidate| surroundings.disk.is_program(candidate))
            .ok_or_else(|| {
                Error::Connection(format!(
                    "the command {} {place}. Install it, or give its absolute path.",
                    quote(&self.program)
                ))
            })
    }
}

/// A command that passed the policy, with all that is needed to start it. Only the check can make one.
pub struct ApprovedCommand {
    program: PathBuf,
    args: Vec<String>,
    cwd: PathBuf,
    env: Environment,
    pin_files: Vec<(String, PathBuf)>,
    notices: Vec<String>,
}

impl ApprovedCommand {
    /// The absolute path of the file to run.
    pub fn program(&self) -> &Path {
        &self.program
    }

    /// Its arguments.
    pub fn args(&self) -> &[String] {
        &self.args
    }

    /// The folder to run in.
    pub fn cwd(&self) -> &Path {
        &self.cwd
    }

    /// Its whole environment.
    pub fn env(&self) -> &BTreeMap<OsString, OsString> {
        &self.env
    }

    /// Each item of `pin_files`, with its absolute path.
    pub fn pin_files(&self) -> &[(String, PathBuf)] {
        &self.pin_files
    }

    /// What the user should know about how it is started.
    pub fn notices(&self) -> &[String] {
        &self.notices
    }
}
