//! A host's settings file, and the servers in it.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::places::{self, Host, Place, real, shown};
use super::syntax::{Object, Syntax};

/// The keys that lead to a table of servers. `*` is a project's folder.
const TABLES: [&[&str]; 6] = [
    &["mcpServers"],
    &["servers"],
    &["mcp_servers"],
    &["mcp", "servers"],
    &["settings", "mcp", "servers"],
    &["projects", "*", "mcpServers"],
];

/// A settings file that was read.
pub struct Settings {
    pub place: Place,
    pub text: String,
    root: Object,
}

/// One server of a settings file.
#[derive(Clone)]
pub struct Server {
    /// The file. Its project is the entry's own where one file serves many.
    pub place: Place,
    /// The keys that lead to the entry.
    pub at: Vec<String>,
    pub name: String,
    pub entry: Value,
    /// Whether the user has switched it off in the host.
    pub disabled: bool,
    /// VS Code's `inputs`.
    pub inputs: Vec<Value>,
}

impl Settings {
    pub fn read(place: &Place) -> Result<Self, String> {
        let text = fs::read_to_string(&place.path);
        Self::parse(
            place,
            text.map_err(|error| format!("cannot read {}: {error}", shown(&place.path)))?,
        )
    }

    pub fn parse(place: &Place, text: String) -> Result<Self, String> {
        let root = syntax(place)
            .parse(&text)
            .map_err(|error| format!("cannot parse {}: {error}", shown(&place.path)))?;
        let host = match place.host {
            Host::Other
                if root.contains_key("servers")
                    || !follow(&root, &["mcp", "servers"]).is_empty() =>
            {
                Host::VsCode
            }
            Host::Other if place.path.ends_with("settings.json") => Host::Gemini,
            host => host,
        };
        Ok(Self { place: Place { host, ..place.clone() }, text, root })
    }

    pub fn servers(&self) -> Vec<Server> {
        let mut servers = Vec::new();
        for keys in TABLES {
            let Some((last, parents)) = keys.split_last() else { continue };
            for (at, parent) in follow(&self.root, parents) {
                let mut place = self.place.clone();
                if let [_, folder] = at.as_slice()
                    && parents.contains(&"*")
                {
                    place.project = Some(PathBuf::from(folder));
                }
                let switched_off = self.switched_off(parent);
                for (name, entry) in
                    parent.get(*last).and_then(Value::as_object).into_iter().flatten()
                {
                    let is = |key, value| entry.get(key) == Some(&Value::Bool(value));
                    servers.push(Server {
                        place: place.clone(),
                        at: at.iter().cloned().chain([(*last).to_owned(), name.clone()]).collect(),
                        name: name.clone(),
                        entry: entry.clone(),
                        disabled: is("disabled", true)
                            || is("enabled", false)
                            || switched_off.contains(&name.as_str().into())
                            || self.is_off_in_gemini(name),
                        inputs: list(parent.get("inputs")),
                    });
                }
            }
        }
        servers
    }

    /// The names that Claude Code and Gemini CLI switch off in lists, away from the entries.
    fn switched_off(&self, parent: &Object) -> Vec<Value> {
        let mut names = list(parent.get("disabledMcpServers"));
        names.extend(list(parent.get("mcp").and_then(|mcp| mcp.get("excluded"))));
        if let (Host::ClaudeCode, Some(project)) = (self.place.host, &self.place.project) {
            let state = read_json(&places::claude_code_file());
            let projects = follow(&state, &["projects", "*"]).into_iter();
            let own = projects.filter(|(at, _)| {
                at.last().is_some_and(|folder| real(Path::new(folder)) == real(project))
            });
            let files = [".claude/settings.json", ".claude/settings.local.json"]
                .map(|file| read_json(&project.join(file)));
            for settings in own.map(|(_, settings)| settings).chain(&files) {
                names.extend(list(settings.get("disabledMcpjsonServers")));
                names.extend(list(settings.get("disabledMcpServers")));
            }
        }
        names
    }

    /// Whether `gemini mcp disable` has been run on `name`.
    fn is_off_in_gemini(&self, name: &str) -> bool {
        self.place.host == Host::Gemini
            && read_json(&places::gemini_folder().join("mcp-server-enablement.json"))
                .get(&name.trim().to_lowercase())
                .is_some_and(|state| state.get("enabled") == Some(&false.into()))
    }

    /// The text with some entries replaced, each given by the keys that lead to it.
    pub fn with_entries(&self, entries: &[(Vec<String>, Object)]) -> Result<String, String> {
        let mut root = self.root.clone();
        for (at, entry) in entries {
            if let Some(slot) =
                at.iter().try_fold(&mut root, |object, key| object.get_mut(key)?.as_object_mut())
            {
                slot.clone_from(entry);
            }
        }
        syntax(&self.place)
            .edit(&self.text, &root)
            .map_err(|error| format!("{}: {error}", shown(&self.place.path)))
    }
}

fn syntax(place: &Place) -> Syntax {
    if place.host == Host::Codex { Syntax::Toml } else { Syntax::Jsonc }
}

/// A file that cannot be read holds nothing.
fn read_json(path: &Path) -> Object {
    Syntax::Jsonc.parse(&fs::read_to_string(path).unwrap_or_default()).unwrap_or_default()
}

fn list(value: Option<&Value>) -> Vec<Value> {
    value.and_then(Value::as_array).cloned().unwrap_or_default()
}

/// Each object that `keys` lead to, with the keys that were taken.
fn follow<'a>(root: &'a Object, keys: &[&str]) -> Vec<(Vec<String>, &'a Object)> {
    let mut found = vec![(Vec::new(), root)];
    for wanted in keys {
        let mut next = Vec::new();
        for (at, object) in found {
            for (key, value) in object.iter().filter(|(key, _)| *wanted == "*" || key == wanted) {
                next.extend(
                    value
                        .as_object()
                        .map(|inner| ([at.as_slice(), std::slice::from_ref(key)].concat(), inner)),
                );
            }
        }
        found = next;
    }
    found
}
