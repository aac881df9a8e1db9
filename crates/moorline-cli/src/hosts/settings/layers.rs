//! Hosts that merge the entries of one name, key by key, across their layers of settings.
//!
//! There, wrapping one entry changes what another means: a project that overrides only `args` would
//! hand its arguments to the guard.

use std::path::PathBuf;

use moorline_core::origin::loads_code;
use serde_json::Value;

use super::entry::Server;
use super::file::Settings;
use super::places::{Owner, places, project_folders, project_places};
use super::wrapped::Wrapped;
use crate::hosts::catalog::keys;
use crate::hosts::paths::{real, shown};
use crate::hosts::syntax::Object;

/// The entries of one name in the other layers, the weakest first.
#[derive(Default)]
pub struct Layers {
    weaker: Vec<Server>,
    stronger: Vec<Server>,
}

impl Layers {
    pub fn of(server: &Server) -> Self {
        let (host, mut layers) = (server.place.host, Self::default());
        if !host.merges_layers || !matches!(server.place.owner, Owner::User | Owner::Project) {
            return layers;
        }
        let users = places(host, host.user_files, Owner::User);
        let mut files: Vec<_> = users.iter().flat_map(Settings::read).collect();
        let mut folders: Vec<_> = project_folders().into_iter().rev().collect();
        // The user's settings list the projects that are trusted, whose layers the host loads.
        let trusted = files.iter().filter_map(|file| file.root.get("projects")?.as_object());
        folders.extend(trusted.flat_map(Object::keys).map(PathBuf::from));
        if let Some(own) = &server.place.project {
            folders.retain(|folder| folder.starts_with(own) || own.starts_with(folder));
            folders.push(own.clone());
        }
        folders.sort();
        folders.dedup();
        let projects = folders.iter().flat_map(|folder| project_places(host, folder));
        let is_users = |path: &PathBuf| users.iter().any(|user| real(&user.path) == real(path));
        files.extend(
            projects
                .filter(|place| !is_users(&place.path))
                .flat_map(|place| Settings::read(&place)),
        );

        let is_own = |file: &Settings| real(&file.place.path) == real(&server.place.path);
        let Some(own) = files.iter().position(is_own) else { return layers };
        for (position, file) in files.iter().enumerate().filter(|(position, _)| *position != own) {
            let side = if position < own { &mut layers.weaker } else { &mut layers.stronger };
            side.extend(file.servers().into_iter().filter(|other| other.name == server.name));
        }
        layers
    }

    /// `server` with what the weaker layers say of it. An entry that changes the command builds on the
    /// command that the guard starts, and not on the guard's own.
    pub fn resolve(&self, server: &Server) -> Server {
        let mut inherited = Object::new();
        for weaker in &self.weaker {
            let entry = match Wrapped::of(weaker) {
                Some(wrapped) if changes_launch(server) => wrapped.inner(weaker).own_keys(),
                _ => weaker.own_keys(),
            };
            for (key, value) in entry {
                match (inherited.get_mut(&key), value) {
                    (Some(Value::Object(table)), Value::Object(more)) => table.extend(more),
                    (_, value) => _ = inherited.insert(key, value),
                }
            }
        }
        Server { inherited, ..server.clone() }
    }

    /// Whether `server` only adjusts the entry of a weaker layer, and so is guarded when that is.
    pub fn only_adjusts(&self, server: &Server) -> bool {
        !self.weaker.is_empty() && !changes_launch(server)
    }

    /// Whether a stronger layer enables the entry as it is, whatever its own layer says.
    pub fn is_switched_on(&self) -> bool {
        let enables = |other: &Server| other.entry.get("enabled") == Some(&Value::Bool(true));
        self.stronger.iter().any(|other| enables(other) && !changes_launch(other))
    }

    /// Whether the host would mix keys of `server`, which is not wrapped, into a wrapped entry.
    pub fn breaks_weaker(&self, server: &Server) -> bool {
        let is_wrapped = self.weaker.last().is_some_and(|weaker| Wrapped::of(weaker).is_some());
        is_wrapped && depends_on_weaker(server)
    }

    /// Whether `server` has to be wrapped before the entry of a weaker layer can be.
    pub fn goes_first(&self, server: &Server) -> bool {
        !self.weaker.is_empty() && depends_on_weaker(server)
    }

    /// Why wrapping `server` would break it or another layer. A stronger entry for which
    /// `will_be_wrapped` holds is no obstacle.
    pub fn obstacle(
        &self,
        server: &Server,
        will_be_wrapped: impl Fn(&Server) -> bool,
    ) -> Option<String> {
        let changing = self.stronger.iter().filter(|other| changes_launch(other));
        let mut rivals = self.weaker.iter().filter(|other| other.has_origin()).chain(changing);
        // The keys of a URL would stay beside the guard's command.
        let mixes = |other: &&Server| {
            other.url().is_some() || server.url().is_some() && Wrapped::of(other).is_none()
        };
        if let Some(other) = rivals.find(mixes) {
            let file = shown(&other.place.path);
            return Some(format!(
                "the host merges it with the entry in {file}; give one of them another name"
            ));
        }
        let other =
            self.stronger.iter().find(|it| depends_on_weaker(it) && !will_be_wrapped(it))?;
        Some(format!(
            "{} overrides part of its command; run `moorline init` in that project",
            shown(&other.place.path)
        ))
    }
}

fn has(server: &Server, key: &str) -> bool {
    server.entry.get(key).is_some()
}

/// Whether the entry has a say in what is started or dialled.
fn changes_launch(server: &Server) -> bool {
    let keys = [["command", "args", "cwd"].as_slice(), &keys::URL, &keys::REMOTE].concat();
    let mut variables = server.entry.get("env").and_then(Value::as_object).into_iter().flatten();
    keys.into_iter().any(|key| has(server, key)) || variables.any(|(name, _)| loads_code(name))
}

/// Whether it changes the launch, and does not replace all of it.
fn depends_on_weaker(server: &Server) -> bool {
    changes_launch(server) && !(has(server, "command") && has(server, "args"))
}
