//! Finding the files that the descriptions of the hosts name.

use std::path::{Path, PathBuf};
use std::{env, fs};

use serde_json::Value;

use crate::hosts::catalog::{Files, HOSTS, Host, OTHER, PluginIndex};
use crate::hosts::paths::{absolute, children, current_folder, home, real, repository};
use crate::hosts::syntax::Syntax;
use crate::hosts::text::matches_wildcard;

/// A settings file.
#[derive(Clone)]
pub struct Place {
    pub host: &'static Host,
    pub path: PathBuf,
    /// The folder that the file configures, unless it applies to all.
    pub project: Option<PathBuf>,
    pub owner: Owner,
}

/// Whose file it is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    User,
    Project,
    Administrator,
    Plugin,
}

/// The settings files that exist: the user's, those of the current project, then those of others.
pub fn discover() -> Vec<Place> {
    let mut found = user_places();
    for folder in project_folders() {
        found.extend(HOSTS.iter().flat_map(|host| project_places(host, &folder)));
    }
    for host in HOSTS {
        found.extend(places(host, host.managed_files, Owner::Administrator));
        found.extend(places(host, host.plugin_files, Owner::Plugin));
        let installed = host.plugin_index.iter().flat_map(|index| installed_plugins(host, index));
        found.extend(installed.map(|path| Place {
            host,
            path,
            project: None,
            owner: Owner::Plugin,
        }));
    }
    found
}

/// The current folder and those above it, up to the root of its repository. Outside a repository, they
/// end at the home folder.
pub fn project_folders() -> Vec<PathBuf> {
    let (here, home) = (current_folder(), real(&home()));
    let top = repository(&here).unwrap_or(if here.starts_with(&home) { &home } else { &here });
    here.ancestors().filter(|folder| folder.starts_with(top)).map(Path::to_owned).collect()
}

fn user_places() -> Vec<Place> {
    HOSTS.iter().flat_map(|host| places(host, host.user_files, Owner::User)).collect()
}

/// The existing files of `host` that belong to no project.
pub fn places(host: &'static Host, files: Files, owner: Owner) -> Vec<Place> {
    let paths = find(host, files, &[]).into_iter();
    paths.map(|path| Place { host, path, project: None, owner }).collect()
}

/// The existing files of `host` in the project at `folder`.
pub fn project_places(host: &'static Host, folder: &Path) -> Vec<Place> {
    let paths = find(host, host.project_files, &[folder.to_owned()]).into_iter();
    let project = Some(folder.to_owned());
    paths
        .map(|path| Place { host, path, project: project.clone(), owner: Owner::Project })
        .collect()
}

/// What a file is, going by its path.
pub fn identify(path: &Path) -> Place {
    let path = absolute(path);
    if let Some(place) = user_places().into_iter().find(|place| real(&place.path) == real(&path)) {
        return Place { path, ..place };
    }
    for host in HOSTS {
        for file in host.project_files {
            let Some(folder) = path.ancestors().nth(file.split('/').count()) else { continue };
            if descend(folder.to_owned(), file).contains(&path) {
                let project = Some(folder.to_owned());
                return Place { host, path, project, owner: Owner::Project };
            }
        }
    }
    Place { host: &OTHER, path, project: None, owner: Owner::User }
}

/// The existing files that these patterns of `host` name. A relative one is tried in each of `projects`.
pub fn find(host: &Host, files: &[&str], projects: &[PathBuf]) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for file in files {
        let (folders, rest) = match moved(host, file) {
            Some((folder, rest)) => (vec![folder], rest),
            None => start_of(file, projects),
        };
        found.extend(folders.iter().flat_map(|folder| descend(absolute(folder), rest)));
    }
    found.retain(|path| path.exists());
    found
}

/// Where a variable has moved the start of `file`, and the rest of it.
fn moved<'a>(host: &Host, file: &'a str) -> Option<(PathBuf, &'a str)> {
    host.moves.iter().find_map(|it| {
        let rest = Path::new(file).strip_prefix(it.from).ok()?.to_str()?;
        let mut start = variable(it.variable)?;
        start.extend(Path::new(it.to));
        Some((start, rest))
    })
}

fn variable(name: &str) -> Option<PathBuf> {
    env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

/// The folders in which `file` starts, and the rest of it.
fn start_of<'a>(file: &'a str, projects: &[PathBuf]) -> (Vec<PathBuf>, &'a str) {
    let (first, rest) = file.split_once('/').unwrap_or((file, ""));
    let folders = match first {
        "~" => Vec::from_iter(dirs::home_dir()),
        "CONFIG" => Vec::from_iter(dirs::config_dir()),
        "LOCAL" => Vec::from_iter(dirs::data_local_dir()),
        "XDG" => vec![variable("XDG_CONFIG_HOME").unwrap_or_else(|| home().join(".config"))],
        "EDITOR" => {
            let mut folders = descend(dirs::config_dir().unwrap_or_default(), "*/User");
            folders.push(home().join(".vscode-server/data/User"));
            folders
        }
        "" | "C:" => vec![PathBuf::from(format!("{first}/"))],
        _ => return (projects.to_vec(), file),
    };
    (folders, rest)
}

/// Each path below `folder` that `pattern` names.
fn descend(folder: PathBuf, pattern: &str) -> Vec<PathBuf> {
    let mut paths = vec![folder];
    for name in pattern.split_terminator('/') {
        if name.contains('*') {
            paths = paths.iter().flat_map(|path| children(path)).collect();
            paths.retain(|path| has_name(path, name));
        } else {
            paths.iter_mut().for_each(|path| path.push(name));
        }
    }
    paths
}

/// Whether the last name of `path` matches that of the pattern `file`.
pub fn has_name(path: &Path, file: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    matches_wildcard(file.rsplit('/').next().unwrap_or(file), &name)
}

/// The files with servers of each plugin that is installed and not switched off.
fn installed_plugins(host: &Host, index: &PluginIndex) -> Vec<PathBuf> {
    let member = |file: &str, key: &str| top_member(find(host, &[file], &[]).first()?, key);
    let enabled = member(index.settings, "enabledPlugins").unwrap_or_default();
    let Some(Value::Object(plugins)) = member(index.file, "plugins") else { return Vec::new() };
    let mut folders = Vec::new();
    for (id, installed) in &plugins {
        if enabled.get(id) != Some(&Value::Bool(false)) {
            let copies = one_or_many(installed).iter();
            let paths = copies.filter_map(|copy| copy.get("installPath")?.as_str());
            folders.extend(paths.map(PathBuf::from));
        }
    }
    let mut files = find(host, index.files, &folders);
    for folder in folders {
        // A manifest may name other files in the place of its servers.
        let manifests = find(host, index.files, std::slice::from_ref(&folder));
        let named = manifests.iter().filter_map(|file| top_member(file, "mcpServers"));
        let named: Vec<_> = named.flat_map(|it| one_or_many(&it).to_vec()).collect();
        let paths = named.iter().filter_map(Value::as_str).map(|path| absolute(&folder.join(path)));
        files.extend(
            paths.filter(|path| path.extension() == Some("json".as_ref()) && path.is_file()),
        );
    }
    files
}

fn top_member(file: &Path, key: &str) -> Option<Value> {
    Syntax::Jsonc.parse(&fs::read_to_string(file).ok()?).ok()?.remove(key)
}

fn one_or_many(value: &Value) -> &[Value] {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice)
}
