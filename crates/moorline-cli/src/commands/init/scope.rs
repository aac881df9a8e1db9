//! Choosing the policy for each settings file.

use std::env;
use std::path::{Path, PathBuf};

use moorline::{Error, Result};

use crate::hosts::derive::history::History;
use crate::hosts::in_use::most_used_policy;
use crate::hosts::paths::{absolute, below, current_folder, real, repository, shown};
use crate::hosts::settings::places::{Owner, Place};
use crate::hosts::settings::wrapped::Wrapped;
use crate::hosts::settings::{Server, Settings};

const DEFAULT: &str = "policy.yaml";

/// A policy, and the root of its project if that is to work in any clone.
pub type Choice = (PathBuf, Option<PathBuf>);

/// What the command line says of the files to guard and of their policy.
pub struct Scope {
    /// The root of the project, under `--project`.
    root: Option<PathBuf>,
    /// The value of `--policy`.
    named: Option<PathBuf>,
}

impl Scope {
    pub fn new(is_project: bool, named: Option<&Path>) -> Result<Self> {
        let (here, named) = (current_folder(), named.map(absolute));
        let root = is_project.then(|| repository(&here).unwrap_or(&here).to_owned());
        if let (Some(root), Some(named)) = (&root, &named)
            && below(root, named).is_none()
        {
            return Err(outside(named, root));
        }
        Ok(Self { root, named })
    }

    /// Whether `init` is to look at a file.
    pub fn covers(&self, place: &Place) -> bool {
        self.root
            .as_ref()
            .is_none_or(|root| place.owner == Owner::Project && below(root, &place.path).is_some())
    }

    /// The policy for a file that says nothing of one. `known` is every server of every host.
    pub fn usual(&self, known: &[Server]) -> Choice {
        let is_portable = |server: &&Server| Wrapped::of(server).is_some_and(|it| it.is_portable());
        if let Some(root) = &self.root {
            let in_use = most_used_policy(
                known.iter().filter(|it| self.covers(&it.place)).filter(is_portable),
            );
            let policy = self.named.clone().or(in_use.map(|(policy, _)| policy));
            return (policy.unwrap_or_else(|| root.join(DEFAULT)), Some(root.clone()));
        }
        let personal = || known.iter().filter(|server| !is_portable(server));
        let here = absolute(Path::new(DEFAULT));
        let uses_here =
            |server: &Server| Wrapped::of(server).is_some_and(|it| it.uses(server, &here));
        let is_here_in_use = personal().any(uses_here);
        let in_use =
            || most_used_policy(personal()).filter(|_| !is_here_in_use).map(|(policy, _)| policy);
        // The user's own servers do not belong in a policy that the project shares.
        let is_shared = known.iter().filter(is_portable).any(uses_here) && !is_here_in_use;
        let own_folder = dirs::config_dir().filter(|_| is_shared).map(|it| it.join("moorline"));
        let chosen = self.named.clone().or_else(from_environment).or_else(in_use);
        (chosen.or(own_folder.map(|folder| folder.join(DEFAULT))).unwrap_or(here), None)
    }

    /// A file keeps to the policy that it uses, unless the user names another.
    pub fn choose(
        &self,
        file: &Settings,
        history: &History,
        usual: &Choice,
        known: &[Server],
    ) -> Result<Choice> {
        if let Some(root) = self.root.as_ref().filter(|_| !self.covers(&file.place)) {
            return Err(outside(&file.place.path, root));
        }
        let own = most_used_policy(file.servers().iter())
            .or_else(|| most_used_policy(history.recent().iter()));
        let own = own.filter(|(policy, _)| {
            self.named.as_ref().is_none_or(|named| real(named) == real(policy))
        });
        Ok(match own {
            _ if self.root.is_some() => usual.clone(),
            Some((policy, true)) => {
                let folder = policy.parent().unwrap_or(&policy);
                let root = repository(folder).unwrap_or(folder).to_owned();
                (policy, Some(root))
            }
            Some((policy, false)) if from_environment().is_none() => (policy, None),
            // Another file of a project that shares its policy is shared too.
            _ => self.shared_by_project(file, known).unwrap_or_else(|| usual.clone()),
        })
    }

    fn shared_by_project(&self, file: &Settings, known: &[Server]) -> Option<Choice> {
        let root = repository(&file.place.path)?;
        let is_within =
            |place: &Place| place.owner == Owner::Project && below(root, &place.path).is_some();
        if self.named.is_some() || !is_within(&file.place) {
            return None;
        }
        let (policy, is_portable) =
            most_used_policy(known.iter().filter(|it| is_within(&it.place)))?;
        is_portable.then(|| (policy, Some(root.to_owned())))
    }
}

fn from_environment() -> Option<PathBuf> {
    let path = env::var_os("MOORLINE_POLICY").filter(|path| !path.is_empty())?;
    Some(absolute(Path::new(&path)))
}

fn outside(path: &Path, root: &Path) -> Error {
    Error::Configuration(format!(
        "{} does not belong to the project at {}, so --project cannot use it.",
        shown(path),
        shown(root)
    ))
}
