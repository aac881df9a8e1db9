//! Rewriting one entry so that the host starts the guard.

use std::env;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::handover::Handover;
use crate::hosts::catalog::{Passes, Variable, keys};
use crate::hosts::paths::{below, way_within};
use crate::hosts::settings::Server;
use crate::hosts::settings::launch::{NETWORK_VARIABLES, STATE_VARIABLES};
use crate::hosts::settings::variables::Expander;
use crate::hosts::settings::wrapped::{SessionOption, Wrapped};
use crate::hosts::syntax::Object;

/// How entries are to start the guard.
#[derive(Clone)]
pub struct Guard {
    /// The absolute path of this program.
    pub program: PathBuf,
    pub policy: PathBuf,
    /// The root of the project, if the entries are to work in any clone of it.
    pub root: Option<PathBuf>,
    /// Options for `moorline run`, such as `--locked`.
    pub options: Vec<SessionOption>,
}

impl Guard {
    /// The `command` of an entry.
    pub fn command(&self) -> String {
        match self.root {
            Some(_) => "moorline".to_owned(),
            None => self.program.to_string_lossy().into_owned(),
        }
    }

    /// The option and the value by which the entry of `server` names the policy.
    fn policy_words(&self, server: &Server) -> [String; 2] {
        let portable = |root: &Path| {
            // An editor need not start the guard inside the project.
            if server.place.host.variables.contains(&Variable::WorkspaceFolder) {
                let way = way_within(root, &server.workspace(), &self.policy)?;
                return Some(["--policy".to_owned(), format!("${{workspaceFolder}}/{way}")]);
            }
            Some(["--project-policy".to_owned(), below(root, &self.policy)?])
        };
        let plain = || ["--policy".to_owned(), self.policy.to_string_lossy().into_owned()];
        self.root.as_deref().and_then(portable).unwrap_or_else(plain)
    }

    /// The entry that starts `server` as the policy's entry `name`. It keeps the `earlier` options.
    pub fn wrap(&self, server: &Server, name: &str, earlier: &[SessionOption]) -> Object {
        let mut entry = server.own_keys();
        let mut args = vec![Value::from("run")];
        args.extend(self.policy_words(server).map(Value::from));
        args.push(name.into());
        let is_replaced = |it: &&SessionOption| self.options.iter().any(|own| own.name == it.name);
        let options = earlier.iter().filter(|it| !is_replaced(it)).chain(&self.options);
        args.extend(options.flat_map(SessionOption::words));
        if let Some((_, url)) = server.url() {
            args.extend(["--url", url].map(Value::from));
            turn_into_command(&mut entry, server, name);
        } else {
            args.push("--".into());
            args.extend(server.command_line());
        }
        self.ask_for_state_variables(&mut entry, server);
        entry.insert("command".into(), self.command().into());
        entry.insert("args".into(), args.into());
        entry
    }

    /// The wrapped entry of `server` with what it lacks, and a phrase for each change.
    pub fn repair(&self, server: &Server, wrapped: &Wrapped) -> (Object, Vec<String>) {
        let (mut entry, mut changes) = (server.own_keys(), Vec::new());
        let program = Expander::of(server).word(&server.text(&["/command"]).unwrap_or_default());
        if Path::new(&program.text).is_absolute() && !Path::new(&program.text).exists() {
            entry.insert("command".into(), self.command().into());
            changes.push("the guard has moved".to_owned());
        }
        for option in self.options.iter().filter(|it| !wrapped.session_options.contains(it)) {
            if let Some(Value::Array(args)) = entry.get_mut("args") {
                set_option(args, option);
                changes.push(format!("it gets {}", option.name));
            }
        }
        let before = entry.clone();
        self.ask_for_state_variables(&mut entry, server);
        if entry != before {
            changes.push("the guard gets the variables that name its files".to_owned());
        }
        (entry, changes)
    }

    /// Without them the guard would keep its state elsewhere than the other commands look for it.
    fn ask_for_state_variables(&self, entry: &mut Object, server: &Server) {
        // Another clone may have a variable that this one lacks.
        let is_needed = |name: &&str| self.root.is_some() || env::var_os(name).is_some();
        if server.place.host.passes == Passes::Listed {
            list_variables(entry, server, STATE_VARIABLES.into_iter().filter(is_needed));
        }
    }
}

/// Puts `option` among the guard's arguments, in the place of another value for it.
fn set_option(args: &mut Vec<Value>, option: &SessionOption) {
    let end = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    let is_joined =
        |arg: &Value| arg.as_str().is_some_and(|it| it.starts_with(&format!("{}=", option.name)));
    let old = args.iter().take(end).enumerate().find_map(|(at, arg)| match arg {
        _ if is_joined(arg) => Some(at..at + 1),
        _ => (*arg == option.name).then_some(at..end.min(at + 2)),
    });
    args.splice(old.unwrap_or(end..end), option.words());
}

/// Replaces the keys of a URL with the variables by which their secrets reach the guard.
fn turn_into_command(entry: &mut Object, server: &Server, name: &str) {
    let host = server.place.host;
    entry.retain(|key, _| !keys::URL.contains(&&**key) && !keys::REMOTE.contains(&&**key));
    for (_, kind) in entry.iter_mut().filter(|(key, _)| keys::TYPE.contains(&key.as_str())) {
        *kind = host.types.stdio.into();
    }
    let handover = Handover::of(server, name);
    let mut added: Object = (handover.moved.into_iter())
        .map(|(variable, from)| (variable, server.get(&from).cloned().into()))
        .collect();
    let expander = Expander::of(server);
    let network =
        NETWORK_VARIABLES.into_iter().filter(|name| expander.variable(name).unset.is_empty());
    match host.passes {
        Passes::Listed => list_variables(
            entry,
            server,
            handover.forwarded.iter().map(String::as_str).chain(network.collect::<Vec<_>>()),
        ),
        Passes::AllButSecrets => {
            let looks_secret =
                |name: &&str| name.contains("CERT") || expander.variable(name).text.contains('@');
            let is_missing = |name: &&str| server.get(&format!("/env/{name}")).is_none();
            added.extend(
                network
                    .filter(looks_secret)
                    .filter(is_missing)
                    .map(|name| (name.into(), reference(name))),
            );
        }
        Passes::Unknown => {}
    }
    if !added.is_empty() {
        let mut env = entry.get("env").and_then(Value::as_object).cloned().unwrap_or_default();
        env.extend(added);
        entry.insert("env".into(), env.into());
    }
}

/// The value in `env` that passes on the host's own variable.
pub(super) fn reference(name: &str) -> Value {
    format!("${{{name}}}").into()
}

/// Adds `names` to `env_vars`.
fn list_variables<'a>(entry: &mut Object, server: &Server, names: impl Iterator<Item = &'a str>) {
    let own = entry.get("env_vars").and_then(Value::as_array);
    let mut listed = own.cloned().unwrap_or_else(|| server.list("env_vars").to_vec());
    for name in names {
        let is_set = server.get(&format!("/env/{name}")).is_some();
        if !is_set && !listed.iter().any(|item| item.get("name").unwrap_or(item) == name) {
            listed.push(name.into());
            entry.insert("env_vars".into(), listed.clone().into());
        }
    }
}
