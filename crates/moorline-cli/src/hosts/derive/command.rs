//! The `transport` of a server that is started as a command.

use std::env;
use std::path::{Path, PathBuf, is_separator};

use moorline_core::launcher;
use moorline_core::origin::loads_code;
use moorline_core::secret;
use moorline_core::text::quote;
use serde_json::{Value, json};

use super::argument;
use super::script::Local;
use super::transport::{Transport, object};
use crate::hosts::paths::{absolute, below, home, shown, way_within};
use crate::hosts::rewrite::wrap::Guard;
use crate::hosts::settings::Server;
use crate::hosts::settings::launch::{Launch, is_local_path};
use crate::hosts::settings::variables::Expanded;
use crate::hosts::syntax::Object;

/// How a policy's `env` says the home folder.
pub(super) const HOME_TEMPLATE: &str = if cfg!(windows) { "${USERPROFILE}" } else { "${HOME}" };

/// `path` as the policy of `guard` can say it without naming this machine's folders.
pub(super) fn relative(guard: &Guard, path: &Path) -> Option<String> {
    let folder = guard.policy.parent()?;
    let Some(root) = &guard.root else { return below(folder, path) };
    way_within(root, folder, path).or_else(|| Some(format!("~/{}", below(&home(), path)?)))
}

/// The same for `cwd` and `pin_files`, which know no `~`, or else the path as it is.
fn spelled(guard: &Guard, path: &Path) -> String {
    let way = relative(guard, path).filter(|way| !way.starts_with('~'));
    way.unwrap_or_else(|| path.to_string_lossy().into_owned())
}

/// Binds the command of one server.
pub struct Binder<'a> {
    guard: &'a Guard,
    launch: &'a Launch,
    local: Local,
    /// The position of the first word that is the server's own, if the command is a launcher's.
    own_arguments: Option<usize>,
    warnings: Vec<String>,
}

impl<'a> Binder<'a> {
    pub fn new(server: &Server, launch: &'a Launch, guard: &'a Guard) -> Self {
        let mut local = Local::of(server, launch);
        // A host may be started in any folder of the project.
        if guard.root.as_ref().is_some_and(|root| below(root, &launch.folder).is_some()) {
            local.cwd.get_or_insert_with(|| launch.folder.clone());
        }
        let words = launch.texts();
        let launcher =
            words.split_first().and_then(|(program, args)| launcher::parse(program, args));
        let own_arguments = launcher.map(|it| words.len().saturating_sub(it.args.len()));
        Self { guard, launch, local, own_arguments, warnings: Vec::new() }
    }

    pub fn bind(mut self, wants_sandbox: bool) -> Result<Transport, String> {
        let words = self.launch.words();
        let command = words.first().ok_or("its `command` is empty")?;
        if command.follows_workspace {
            return Err("its command depends on the folder that is open; move the entry to a project's settings".into());
        }
        if self.is_personal(command) {
            self.warn_of_own_path("its command");
        }
        let cwd = self.local.cwd.as_ref().map(|folder| spelled(self.guard, folder));
        if self.launch.cwd.as_ref().is_some_and(|written| self.is_personal(written))
            && cwd.as_ref().is_some_and(|cwd| Path::new(cwd).is_absolute())
        {
            self.warn_of_own_path("its `cwd`");
        }
        let scripts = self.pinned_scripts();
        let transport = object(json!({
            "type": "stdio",
            "command": command.text,
            "args": self.arguments(),
            "cwd": cwd,
            "env": self.variables(),
            "pin_files": (!scripts.is_empty()).then_some(scripts),
        }));
        let own_arguments = self.own_arguments.unwrap_or(1);
        let sandbox = wants_sandbox.then(|| {
            super::sandbox::first(
                self.launch,
                &self.local,
                own_arguments,
                self.guard,
                &mut self.warnings,
            )
        });
        let can_pin_package = self.can_pin_package();
        Ok(Transport {
            choices: vec![transport],
            cwd: self.local.cwd,
            can_pin_package,
            sandbox,
            warnings: self.warnings,
        })
    }

    /// Whether the policy is shared, and `word` is another text for another user.
    fn is_personal(&self, word: &Expanded) -> bool {
        self.guard.root.is_some() && !word.personal.is_empty()
    }

    /// For a part that the policy can only spell out.
    fn warn_of_own_path(&mut self, part: &str) {
        self.warnings.push(format!(
            "the policy binds {part} as it is for you, so it will not work for another user. Use a program on PATH, or a path in the repository."
        ));
    }

    /// The value of `pin_files`. A shared policy leaves out the scripts that each user has a copy of.
    fn pinned_scripts(&mut self) -> Vec<String> {
        let mut pinned = Vec::new();
        for (position, path) in &self.local.scripts {
            let word = self.launch.words().get(*position);
            let is_users_own = match relative(self.guard, path) {
                Some(way) => way.starts_with('~'),
                None => word.is_some_and(|word| self.is_personal(word)),
            };
            if is_users_own {
                self.warnings.push(format!(
                    "{} is not pinned, since it is outside the repository.",
                    shown(path)
                ));
            } else {
                pinned.push(spelled(self.guard, path));
            }
        }
        pinned
    }

    fn can_pin_package(&mut self) -> bool {
        let (Some(own_arguments), words) = (self.own_arguments, self.launch.texts()) else {
            return false;
        };
        let Some((program, args)) = words.split_first() else { return false };
        let varies =
            self.launch.words().iter().take(own_arguments).any(|it| !it.varying.is_empty());
        let obstacle = match launcher::pinnable(program, args) {
            Ok(_) if varies => "a variable chooses it".to_owned(),
            Ok(_) => return true,
            Err(obstacle) => obstacle.to_string(),
        };
        self.warnings
            .push(format!("what it downloads is not pinned: {}.", obstacle.trim_end_matches('.')));
        false
    }

    fn arguments(&mut self) -> Vec<Value> {
        let mut secret_parts = self.launch.secret_parts(&self.launch.texts()).into_iter().skip(1);
        let mut args = Vec::new();
        for (position, [previous, word]) in (1..).zip(self.launch.words().array_windows()) {
            let secret = secret_parts.next().unwrap_or_default();
            // Code is bound exactly, even where a variable leads to it.
            let is_script = self.local.scripts.iter().any(|(at, _)| *at == position);
            let is_plain = is_script || secret.is_empty() && word.varying.is_empty();
            let path = self.path_in(position, &word.text).filter(|_| is_plain);
            if let Some(way) = path.and_then(|path| relative(self.guard, &path)) {
                args.push(json!({"path": way}));
            } else if is_script {
                if self.is_personal(word) {
                    self.warn_of_own_path(&format!("argument {position}"));
                }
                args.push(json!(word.text));
            } else {
                let mut shared = self.with_root_varying(word);
                if self.is_personal(word) {
                    shared.varying.extend(word.personal.iter().cloned());
                }
                let (argument, warning) = argument::bind(&previous.text, &shared, secret);
                self.warnings
                    .extend(warning.map(|warning| format!("argument {position} {warning}")));
                args.push(argument);
            }
        }
        args
    }

    /// The path that the argument at `position` names, if it surely is one.
    fn path_in(&self, position: usize, text: &str) -> Option<PathBuf> {
        let path = Path::new(text);
        if path.is_absolute() {
            // A container's `/srv/notes:/data` is no path, and neither is a shell's `/srv/run --fast`.
            let may_be_new =
                !text.contains([':', ',', ' ']) && path.parent().is_some_and(Path::is_dir);
            return (path.exists() || may_be_new).then(|| path.to_owned());
        }
        let path =
            absolute(&self.local.cwd.as_ref().filter(|_| self.guard.root.is_some())?.join(path));
        let is_certain = match self.own_arguments {
            Some(first) => position >= first && !text.is_empty(),
            None => {
                text == "."
                    || text.contains(is_separator)
                    || self.local.scripts.contains(&(position, path.clone()))
            }
        };
        (is_certain && path.exists()).then_some(path)
    }

    /// In another clone, the project's folder is another text.
    fn with_root_varying(&self, word: &Expanded) -> Expanded {
        let mut word = word.clone();
        if let Some(root) = self.guard.root.as_ref().and_then(|root| root.to_str()) {
            word.varying.extend(word.text.match_indices(root).map(|(at, _)| at..at + root.len()));
        }
        word
    }

    /// The variables that can load code, which only a policy may set.
    fn variables(&mut self) -> Object {
        let mut env = Object::new();
        for (name, value) in self.launch.env.iter().filter(|(name, _)| loads_code(name)) {
            let home = home().to_string_lossy().into_owned();
            let is_personal = self.is_personal(value);
            let has_only_home =
                value.personal.iter().all(|part| value.text.get(part.clone()) == Some(&home));
            let value = self.with_root_varying(&Expanded {
                text: self.relative_list(&value.text),
                ..value.clone()
            });
            let is_fixed = value.varying.is_empty()
                && (!is_personal || has_only_home)
                && secret::find_in_variable(name, &value.text, &is_local_path).is_empty();
            let template = if is_fixed && is_personal {
                value.text.replace("${", "$${").replace(&home, HOME_TEMPLATE)
            } else if is_fixed {
                value.text.replace("${", "$${")
            } else {
                self.warnings.push(format!(
                    "{} can load code, and the policy accepts whatever value the host gives it.",
                    quote(name)
                ));
                format!(
                    "${{{name}{}}}",
                    if self.launch.optional.contains(name) { ":-" } else { "" }
                )
            };
            env.insert(name.clone(), template.into());
        }
        env
    }

    /// A list such as `PYTHONPATH`, with the project's paths relative to the folder that is bound.
    fn relative_list(&self, list: &str) -> String {
        let (Some(root), Some(cwd)) = (&self.guard.root, &self.local.cwd) else {
            return list.to_owned();
        };
        let paths = env::split_paths(list)
            .map(|path| way_within(root, cwd, &path).map_or(path, PathBuf::from));
        env::join_paths(paths).map_or(list.to_owned(), |list| list.to_string_lossy().into_owned())
    }
}
