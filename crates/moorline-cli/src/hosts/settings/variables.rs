//! The variables that a host expands in an entry.
//!
//! They stay in the host's file. They are expanded here to start the server once, and to tell which
//! parts of the result the policy can count on.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf, is_separator};
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;
use serde_json::Value;

use super::entry::Server;
use super::env_file;
use super::places::{Owner, find};
use crate::hosts::catalog::Variable;
use crate::hosts::paths::{absolute, home};
use crate::hosts::text::pattern;

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x) \$\{\{ \s* (?:secrets|inputs)\. (?<template>[\w.-]+) \s* \}\}
             | \$\{ (?<braced>[^}]+) \}
             | \$ (?<bare>[A-Za-z_][A-Za-z0-9_]*)
             | \{ (?<curly>(?:env|file):[^}]+) \}",
    )
});

/// Variables that are the same whenever one user starts a host.
const STEADY: [&str; 6] = ["HOME", "USER", "USERNAME", "USERPROFILE", "APPDATA", "LOCALAPPDATA"];

/// Stands in for a value that only the host knows. Most servers list their tools without a valid key.
const PLACEHOLDER: &str = "moorline-placeholder";

/// A value as the host would pass it on.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Expanded {
    pub text: String,
    /// The parts that may be different at another start.
    pub varying: Vec<Range<usize>>,
    /// Whether one of them is the folder that the host has open.
    pub follows_workspace: bool,
    /// The parts that stay the same for this user and differ for another, such as the home folder.
    pub personal: Vec<Range<usize>>,
    /// The environment variables that would have to be set to know the value.
    pub unset: Vec<String>,
}

impl Expanded {
    /// A value that never varies.
    pub fn fixed(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    fn push_personal(&mut self, value: &str) {
        self.personal.push(self.text.len()..self.text.len() + value.len());
        self.text.push_str(value);
    }

    fn push_varying(&mut self, value: &str) {
        self.varying.push(self.text.len()..self.text.len() + value.len());
        self.text.push_str(value);
    }
}

/// Expands text as the host of one server would.
pub struct Expander<'a> {
    server: &'a Server,
    /// The variables that the host loads from a file. Those of its environment come first.
    pub loaded: BTreeMap<String, String>,
    /// Whether another host may read the entry, and expand a `$NAME` that this one leaves.
    bare_may_vary: bool,
}

impl<'a> Expander<'a> {
    pub fn of(server: &'a Server) -> Self {
        let (host, workspace) = (server.place.host, server.workspace());
        let folders = workspace.ancestors().map(Path::to_owned).chain([home()]);
        let mut files = folders.flat_map(|folder| find(host, host.env_files, &[folder]));
        let text = files.find(|file| file.is_file()).and_then(|file| fs::read_to_string(file).ok());
        let loaded = env_file::parse(&text.unwrap_or_default()).into_iter().collect();
        let other = host.shares_files_with.filter(|_| server.place.owner == Owner::Project);
        let bare_may_vary = other.is_some_and(|other| {
            let is_installed =
                other.moves.iter().any(|it| !find(other, &[it.from], &[]).is_empty());
            let is_written_for_it = server.get("/tools").is_some();
            other.variables.contains(&Variable::Bare) && (is_installed || is_written_for_it)
        });
        Self { server, loaded, bare_may_vary }
    }

    fn has(&self, syntax: Variable) -> bool {
        self.server.place.host.variables.contains(&syntax)
    }

    /// A command, an argument or a folder.
    pub fn word(&self, text: &str) -> Expanded {
        let below_home =
            text.strip_prefix('~').filter(|rest| rest.is_empty() || rest.starts_with(is_separator));
        match below_home {
            Some(rest) if self.has(Variable::Tilde) => {
                let mut start = Expanded::default();
                start.push_personal(&home().to_string_lossy());
                self.append(start, rest)
            }
            _ => self.value(text),
        }
    }

    /// Any other value.
    pub fn value(&self, text: &str) -> Expanded {
        self.append(Expanded::default(), text)
    }

    /// Where a path that is written in the entry leads.
    pub fn path(&self, written: &str) -> PathBuf {
        absolute(&self.server.workspace().join(self.word(written).text))
    }

    /// The host's own value of a variable.
    pub fn variable(&self, name: &str) -> Expanded {
        let mut out = Expanded::default();
        self.push_variable(&mut out, name, None);
        out
    }

    /// `out`, followed by `text` expanded.
    pub fn append(&self, mut out: Expanded, text: &str) -> Expanded {
        let mut done = 0;
        for found in VARIABLE.captures_iter(text) {
            let whole = found.get_match();
            out.text.push_str(text.get(done..whole.start()).unwrap_or_default());
            done = whole.end();
            let group = |name| found.name(name).map(|group| group.as_str());
            match (group("template"), group("braced"), group("bare"), group("curly")) {
                (Some(name), ..) if self.has(Variable::Template) => {
                    self.push_variable(&mut out, name, None)
                }
                (_, Some(inside), ..) => self.push_braced(&mut out, inside, whole.as_str()),
                (.., Some(name), _) if self.has(Variable::Bare) => {
                    self.push_variable(&mut out, name, None)
                }
                (.., Some(name), _) if self.bare_may_vary => {
                    out.push_varying(&self.lookup(name).unwrap_or(whole.as_str().to_owned()))
                }
                (.., Some(inside)) if self.has(Variable::Curly) => {
                    self.push_editor(&mut out, inside, whole.as_str())
                }
                _ => out.text.push_str(whole.as_str()),
            }
        }
        out.text.push_str(text.get(done..).unwrap_or_default());
        out
    }

    fn lookup(&self, name: &str) -> Option<String> {
        env::var(name).ok().or_else(|| self.loaded.get(name).cloned())
    }

    fn push_variable(&self, out: &mut Expanded, name: &str, default: Option<&str>) {
        match (self.lookup(name), default) {
            (Some(value), _) if STEADY.contains(&name) => out.push_personal(&value),
            (Some(value), _) => out.push_varying(&value),
            (None, Some(default)) => out.push_varying(default),
            (None, None) => {
                out.unset.push(name.to_owned());
                out.push_varying(PLACEHOLDER);
            }
        }
    }

    fn push_braced(&self, out: &mut Expanded, inside: &str, written: &str) {
        let (is_editor, is_braced) = (self.has(Variable::Editor), self.has(Variable::Braced));
        let is_editors_word = ["userHome", "workspace", "pathSeparator", "/"]
            .iter()
            .any(|word| inside.starts_with(word));
        match inside.split_once(":-") {
            Some((name, default)) if is_editor || is_braced => {
                self.push_variable(out, name, Some(default))
            }
            _ if is_editor && (is_editors_word || inside.contains(':')) => {
                self.push_editor(out, inside, written)
            }
            _ if is_braced && !inside.contains(':') => self.push_variable(out, inside, None),
            // The editor may expand it, or leave it to the command.
            _ if is_editor => out.push_varying(self.lookup(inside).as_deref().unwrap_or(written)),
            _ => out.text.push_str(written),
        }
    }

    fn push_editor(&self, out: &mut Expanded, inside: &str, written: &str) {
        let server = self.server;
        match inside.split_once(':').unwrap_or((inside, "")) {
            ("env", name) => self.push_variable(out, name, None),
            ("userHome", "") => out.push_personal(&home().to_string_lossy()),
            ("pathSeparator" | "/", "") => out.text.push_str(MAIN_SEPARATOR_STR),
            (name @ ("workspaceFolder" | "workspaceRoot" | "workspaceFolderBasename"), root) => {
                let folder = server.workspace();
                let value = if name.ends_with("Basename") {
                    folder.file_name().unwrap_or_default()
                } else {
                    folder.as_os_str()
                };
                if server.place.project.is_none() || !root.is_empty() {
                    out.follows_workspace = true;
                    out.push_varying(&value.to_string_lossy());
                } else if name.ends_with("Basename") {
                    // Another clone may have another name.
                    out.push_varying(&value.to_string_lossy());
                } else {
                    out.text.push_str(&value.to_string_lossy());
                }
            }
            ("file", path) => {
                let beside = server.place.path.parent().unwrap_or(Path::new("")).join(path);
                let path = path.strip_prefix("~/").map_or(beside, |below| home().join(below));
                let text = path.is_file().then(|| fs::read_to_string(path).ok()).flatten();
                out.push_varying(text.as_deref().map_or(written, str::trim));
            }
            (_, "") => out.push_varying(written),
            // `${input:ID}`, and the `${config:ID}` and `${command:ID}` of VS Code.
            (_, id) => {
                let has_id = |input: &&Value| input.get("id").and_then(Value::as_str) == Some(id);
                let input = server.inputs.iter().find(has_id);
                let default = input.and_then(|input| input.get("default")?.as_str());
                self.push_variable(out, &variable_name(&["MOORLINE_INPUT", id]), default);
            }
        }
    }
}

/// A name that every shell and the policy's `${VAR}` accept.
pub fn variable_name(words: &[&str]) -> String {
    words
        .join("_")
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' })
        .collect()
}
