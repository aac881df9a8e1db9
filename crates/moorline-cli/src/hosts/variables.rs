//! The variables that a host expands in an entry.
//!
//! They stay in the host's file. They are expanded here to start the server once, and to tell which
//! parts of the result the policy can count on.

use std::ops::Range;
use std::path::{MAIN_SEPARATOR_STR, Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use regex::Regex;
use serde_json::Value;

use super::pattern;
use super::places::Host;
use super::settings::Server;

static VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\$\{([^}]+)\}|\$([A-Za-z_][A-Za-z0-9_]*)|^~[/\\]"));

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
    /// The environment variables that would have to be set to know the value.
    pub unset: Vec<String>,
}

impl Expanded {
    fn push_varying(&mut self, value: &str) {
        self.varying.push(self.text.len()..self.text.len() + value.len());
        self.text.push_str(value);
    }

    fn push_environment(&mut self, name: &str, default: Option<&str>, when_unset: &str) {
        match (env::var(name).ok(), default) {
            (Some(value), _) if STEADY.contains(&name) => self.text.push_str(&value),
            (Some(value), _) => self.push_varying(&value),
            (None, Some(default)) => self.push_varying(default),
            (None, None) => {
                self.unset.push(name.to_owned());
                self.push_varying(when_unset);
            }
        }
    }
}

/// The folder that the host is taken to have open.
pub fn workspace(server: &Server) -> PathBuf {
    server.place.project.clone().unwrap_or_else(|| env::current_dir().unwrap_or_default())
}

/// `text` as the host of `server` would expand it.
pub fn expand(server: &Server, text: &str) -> Expanded {
    let mut out = Expanded::default();
    let mut done = 0;
    for found in VARIABLE.captures_iter(text) {
        let whole = found.get_match();
        out.text.push_str(text.get(done..whole.start()).unwrap_or_default());
        done = whole.end();
        let written = whole.as_str();
        match (server.place.host, found.get(1), found.get(2)) {
            (Host::ClaudeDesktop | Host::Codex, ..) => out.text.push_str(written),
            (_, Some(inside), _) => push_braced(&mut out, server, inside.as_str(), written),
            (Host::Gemini, _, Some(name)) => out.push_environment(name.as_str(), None, written),
            (Host::VsCode, None, None) => out.text.push_str(&written.replacen('~', &home(), 1)),
            _ => out.text.push_str(written),
        }
    }
    out.text.push_str(text.get(done..).unwrap_or_default());
    out
}

fn push_braced(out: &mut Expanded, server: &Server, inside: &str, written: &str) {
    if let Some((name, default)) = inside.split_once(":-") {
        return out.push_environment(name, Some(default), written);
    }
    match inside.split_once(':').unwrap_or((inside, "")) {
        ("env", name) => out.push_environment(name, None, PLACEHOLDER),
        ("userHome", "") => out.text.push_str(&home()),
        ("pathSeparator" | "/", "") => out.text.push_str(MAIN_SEPARATOR_STR),
        (name @ ("workspaceFolder" | "workspaceRoot" | "workspaceFolderBasename"), root) => {
            let folder = workspace(server);
            let value = if name.ends_with("Basename") {
                folder.file_name().unwrap_or_default()
            } else {
                folder.as_os_str()
            };
            if server.place.project.is_some() && root.is_empty() {
                out.text.push_str(&value.to_string_lossy());
            } else {
                out.follows_workspace = true;
                out.push_varying(&value.to_string_lossy());
            }
        }
        ("file", path) if !path.is_empty() => {
            let path = path
                .strip_prefix("~/")
                .map_or(PathBuf::from(path), |below| Path::new(&home()).join(below));
            out.push_varying(fs::read_to_string(path).as_deref().map_or(written, str::trim));
        }
        (name, "") if matches!(server.place.host, Host::ClaudeCode | Host::Gemini) => {
            out.push_environment(name, None, written);
        }
        // Another host may expand it, or leave it to the command.
        (name, "") => out.push_varying(env::var(name).as_deref().unwrap_or(written)),
        // `${input:ID}`, and the `${config:ID}` and `${command:ID}` of VS Code.
        (_, id) => {
            let input = server
                .inputs
                .iter()
                .find(|input| input.get("id").and_then(Value::as_str) == Some(id));
            let default = input.and_then(|input| input.get("default")?.as_str());
            out.push_environment(&variable_name(&["MOORLINE_INPUT", id]), default, PLACEHOLDER);
        }
    }
}

fn home() -> String {
    dirs::home_dir().unwrap_or_default().to_string_lossy().into_owned()
}

/// A name that every shell and the policy's `${VAR}` accept.
pub fn variable_name(words: &[&str]) -> String {
    words
        .join("_")
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { '_' })
        .collect()
}

/// The variables of an `envFile`. Hosts expand nothing in it.
pub fn parse_env_file(text: &str) -> Vec<(String, String)> {
    static LINE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r#"(?m)^[\u{feff} \t]*(?:export[ \t]+)?([\w.-]+)[ \t]*=[ \t]*(?:"([^"]*)"|'([^']*)'|([^#\r\n]*))"#,
        )
    });
    let lines = LINE.captures_iter(text).map(|line| line.extract().1);
    lines.map(|[name, value]| (name.to_owned(), value.trim_end().to_owned())).collect()
}
