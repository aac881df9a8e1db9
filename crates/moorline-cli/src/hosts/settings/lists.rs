//! A host's own lists of allowed, denied and disabled servers. They decide before Moorline does.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use serde_json::Value;

use super::entry::Server;
use super::file::read_value;
use super::layers::Layers;
use super::list_rules::{self, Candidate};
use super::places::{Owner, find, project_folders};
use super::tables::follow;
use crate::hosts::catalog::{Files, Keys, List};
use crate::hosts::paths::{real, shown};
use crate::hosts::text::matches_glob;

/// What the lists say of one entry.
pub enum Verdict {
    Allowed,
    /// A list of what is allowed spells out this very command.
    AllowedByCommand,
    /// A list of what is allowed lacks it.
    Unlisted(Objection),
    /// A list names it as denied or switched off.
    Denied(Objection),
    /// A list cannot be read, for this reason. It may deny the server.
    Unknown(String),
}

/// Why the host would not start an entry.
pub struct Objection {
    pub reason: String,
    /// What to add to the list, given the entry's name and command line.
    lines: Option<fn(&str, &[String]) -> String>,
}

impl Objection {
    /// The lines that would let the host start `command_line` under `name`.
    pub fn lines(&self, name: &str, command_line: &[String]) -> Option<String> {
        self.lines.map(|lines| lines(name, command_line))
    }
}

impl Verdict {
    /// What two lists say together.
    fn and(self, other: Self) -> Self {
        match (&self, &other) {
            (Self::Denied(_), _) => self,
            (Self::Allowed, _)
            | (_, Self::Denied(_))
            | (Self::AllowedByCommand, Self::Unlisted(_)) => other,
            _ => self,
        }
    }

    pub fn objection(self) -> Option<Objection> {
        match self {
            Self::Allowed | Self::AllowedByCommand => None,
            Self::Unlisted(objection) | Self::Denied(objection) => Some(objection),
            Self::Unknown(reason) => Some(Objection { reason, lines: None }),
        }
    }

    /// The objection to a server that holds also behind the guard, where the lists give `wrapped`.
    /// Wrapping must not bring a server to life, unless a list asks for the wrapped command.
    pub fn objection_behind(self, wrapped: &Self) -> Option<Objection> {
        match (self, wrapped) {
            (Self::Unlisted(_), Self::AllowedByCommand) => None,
            (verdict, _) => verdict.objection(),
        }
    }
}

type File = (PathBuf, Rc<Value>);

/// Reads the lists, each file once.
#[derive(Default)]
pub struct Lists(RefCell<HashMap<PathBuf, Result<Rc<Value>, String>>>);

impl Lists {
    pub fn verdict(&self, server: &Server) -> Verdict {
        if let Some(reason) = server.why_off()
            && !Layers::of(server).is_switched_on()
        {
            return denied(reason.to_owned());
        }
        let mut verdict = Verdict::Allowed;
        for list in server.place.host.lists {
            match self.ask(list, server) {
                Err(error) => {
                    return Verdict::Unknown(format!("the host's lists are unknown: {error}"));
                }
                Ok(other) => verdict = verdict.and(other),
            }
        }
        verdict
    }

    fn read(&self, server: &Server, files: Files) -> Result<Vec<File>, String> {
        let mut cache = self.0.borrow_mut();
        let paths = find(server.place.host, files, &projects(server)).into_iter();
        let read = |path: PathBuf| {
            let content =
                cache.entry(path.clone()).or_insert_with(|| read_value(&path).map(Rc::new));
            Ok((path, content.clone()?))
        };
        paths.map(read).collect()
    }

    fn ask(&self, list: &List, server: &Server) -> Result<Verdict, String> {
        let read = |files| self.read(server, files);
        let switched_off = |file: &File| denied(format!("it is disabled in {}", shown(&file.0)));
        let is_its_name = |name: &str| {
            name == server.name
                || server.place.host.has_name_patterns && matches_glob(name, &server.name)
        };
        let has_name = |list: &&Vec<Value>| list.iter().filter_map(Value::as_str).any(is_its_name);
        let verdict = match *list {
            List::DisabledInProject { .. } if server.place.owner != Owner::Project => None,
            List::Disabled { files, keys } | List::DisabledInProject { files, keys } => {
                let names_it = |(_, root): &&File| {
                    keys.iter().any(|keys| lists_at(root, keys, server).iter().any(has_name))
                };
                read(files)?.iter().find(names_it).map(switched_off)
            }
            List::AllowedNames { files, keys } => {
                let lacks_it = |(_, root): &&File| {
                    lists_at(root, keys, server)
                        .iter()
                        .any(|list| !list.is_empty() && !has_name(list))
                };
                let reason = |path| format!("`{}` in {} lacks it", keys.join("."), shown(path));
                read(files)?.iter().find(lacks_it).map(|(path, _)| denied(reason(path)))
            }
            List::Enablement { files } => {
                let key = server.name.trim().to_lowercase();
                let is_off = |(_, root): &&File| {
                    root.get(&key).and_then(|state| state.get("enabled")) == Some(&false.into())
                };
                read(files)?.iter().find(is_off).map(switched_off)
            }
            List::Exclusive { .. } if server.place.owner == Owner::Administrator => None,
            List::Exclusive { files } => read(files)?.first().map(|(path, _)| {
                denied(format!("the host starts only the servers in {}", shown(path)))
            }),
            List::AllowedAndDenied { managed, others } => {
                Some(allowed_and_denied(server, read(managed)?, read(others)?))
            }
            List::Matchers { files, allowed, denied } => {
                let files = read(files)?;
                files
                    .iter()
                    .filter_map(|file| matchers(server, file, allowed, denied))
                    .reduce(Verdict::and)
            }
            List::Identities { files } => {
                read(files)?.iter().find_map(|file| identities(server, file))
            }
            List::Permissions { files, key } => {
                read(files)?.iter().find_map(|file| permissions(server, file, key))
            }
        };
        Ok(verdict.unwrap_or(Verdict::Allowed))
    }
}

fn denied(reason: String) -> Verdict {
    Verdict::Denied(Objection { reason, lines: None })
}

/// The projects whose settings have a say over `server`.
fn projects(server: &Server) -> Vec<PathBuf> {
    let mut folders = project_folders();
    if let Some(own) = &server.place.project
        && !folders.iter().any(|folder| real(folder) == real(own))
    {
        folders = vec![own.clone()];
    }
    folders
}

/// The lists that `keys` lead to. A `*` leads only into a project of `server`.
fn lists_at<'a>(root: &'a Value, keys: Keys, server: &Server) -> Vec<&'a Vec<Value>> {
    let projects: Vec<_> = projects(server).iter().map(|folder| real(folder)).collect();
    let applies = |at: &[String]| {
        keys.iter()
            .zip(at)
            .all(|(key, taken)| *key != "*" || projects.contains(&real(Path::new(taken))))
    };
    let found = follow(root, keys).into_iter();
    found.filter(|(at, _)| applies(at)).filter_map(|(_, list)| list.as_array()).collect()
}

fn rules<'a>(file: &'a File, key: &str) -> Option<&'a Vec<Value>> {
    file.1.get(key)?.as_array()
}

fn allowed_and_denied(server: &Server, managed: Vec<File>, others: Vec<File>) -> Verdict {
    let candidate = Candidate::of(server);
    let matches = |rule: &Value, key: &str| candidate.matches_server_rule(rule, key);
    for file in managed.iter().chain(&others) {
        let mut denials = rules(file, "deniedMcpServers").into_iter().flatten();
        if denials.any(|rule| matches(rule, "serverName") || matches(rule, candidate.rule_key())) {
            return denied(format!("`deniedMcpServers` in {} names it", shown(&file.0)));
        }
    }
    let is_exclusive =
        |(_, root): &File| root.get("allowManagedMcpServersOnly") == Some(&true.into());
    let others = if managed.iter().any(is_exclusive) { &[] } else { others.as_slice() };
    let lists = managed.iter().chain(others);
    let lists: Vec<_> =
        lists.filter_map(|file| Some((&file.0, rules(file, "allowedMcpServers")?))).collect();
    let Some((path, _)) = lists.first() else { return Verdict::Allowed };
    let all = || lists.iter().flat_map(|(_, rules)| *rules);
    // A name counts only while no rule is of the server's own kind.
    if all().any(|rule| matches(rule, candidate.rule_key())) {
        return Verdict::AllowedByCommand;
    }
    if all().all(|rule| rule.get(candidate.rule_key()).is_none())
        && all().any(|rule| matches(rule, "serverName"))
    {
        return Verdict::Allowed;
    }
    Verdict::Unlisted(Objection {
        reason: format!("`allowedMcpServers` in {} lacks it", shown(path)),
        lines: Some(list_rules::server_rule_lines),
    })
}

fn matchers(server: &Server, file: &File, allowed: &str, denials: &str) -> Option<Verdict> {
    let candidate = Candidate::of(server);
    let has = |list: &str, key: &str| {
        rules(file, list).into_iter().flatten().any(|rule| candidate.matches_server_rule(rule, key))
    };
    if has(denials, "serverName") || has(denials, candidate.rule_key()) {
        return Some(denied(format!("`{denials}` in {} names it", shown(&file.0))));
    }
    rules(file, allowed)?;
    if has(allowed, candidate.rule_key()) {
        return Some(Verdict::AllowedByCommand);
    }
    let reason = format!("`{allowed}` in {} lacks it", shown(&file.0));
    let objection = Objection { reason, lines: Some(list_rules::server_rule_lines) };
    (!has(allowed, "serverName")).then_some(Verdict::Unlisted(objection))
}

fn identities(server: &Server, (path, root): &File) -> Option<Verdict> {
    let required = root.get("mcp_servers").filter(|_| server.place.owner != Owner::Plugin)?;
    let identity = required.get(&server.name).and_then(|it| it.get("identity"));
    if identity.is_some_and(|identity| Candidate::of(server).has_identity(identity)) {
        return Some(Verdict::AllowedByCommand);
    }
    Some(Verdict::Unlisted(Objection {
        reason: format!("`mcp_servers` in {} lacks it", shown(path)),
        lines: Some(list_rules::identity_lines),
    }))
}

fn permissions(server: &Server, file: &File, key: &str) -> Option<Verdict> {
    let candidate = Candidate::of(server);
    let applies =
        |rule: &&Value| rule.get("matches").is_some_and(|it| candidate.matches_patterns(it));
    let rule = rules(file, key)?.iter().find(applies)?;
    if rule.get("action") != Some(&"reject".into()) {
        return Some(Verdict::Allowed);
    }
    Some(Verdict::Denied(Objection {
        reason: format!("`{key}` in {} rejects it", shown(&file.0)),
        lines: Some(list_rules::permission_lines),
    }))
}
