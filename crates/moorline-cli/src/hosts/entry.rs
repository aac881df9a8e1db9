//! The keys of a server's entry, in the spelling of each host.

use std::path::PathBuf;

use moorline_core::policy::RemoteKind;
use moorline_core::text::excerpt;
use serde_json::Value;

use super::places::{Host, absolute, shown};
use super::settings::Server;
use super::variables::{expand, workspace};

/// The keys that give a URL. Gemini CLI prefers `httpUrl` to `url`.
pub const URL_KEYS: [&str; 3] = ["httpUrl", "serverUrl", "url"];

/// The keys that name the transport.
pub const TYPE_KEYS: [&str; 2] = ["type", "transport"];

/// A string, or a number or boolean as the host would pass it.
pub fn text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

impl Server {
    /// Its name for a person to read, with its project where one file serves many.
    pub fn label(&self) -> String {
        let name = excerpt(&self.name, 80);
        match (self.at.first(), &self.place.project) {
            (Some(key), Some(project)) if key == "projects" => {
                format!("{name} ({})", shown(project))
            }
            _ => name,
        }
    }

    /// Where a path that is written in the entry leads.
    pub fn path(&self, written: &str) -> PathBuf {
        absolute(&workspace(self).join(expand(self, written).text))
    }

    /// The value at a JSON pointer. Null counts as absent.
    pub fn get(&self, pointer: &str) -> Option<&Value> {
        self.entry.pointer(pointer).filter(|value| !value.is_null())
    }

    /// The first of `pointers` that leads to text.
    pub fn text(&self, pointers: &[&str]) -> Option<String> {
        pointers.iter().find_map(|pointer| text(self.get(pointer)?)).filter(|text| !text.is_empty())
    }

    /// The items of a table such as `env` or `headers`.
    pub fn pairs(&self, key: &str) -> Vec<(String, String)> {
        let table = self.entry.get(key).and_then(Value::as_object);
        table
            .into_iter()
            .flatten()
            .filter_map(|(name, value)| Some((name.clone(), text(value)?)))
            .collect()
    }

    /// The items of a list such as `args`.
    pub fn list(&self, key: &str) -> &[Value] {
        self.entry.get(key).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The key and value of the URL, if the host reaches the server by one.
    pub fn url(&self) -> Option<(&'static str, &str)> {
        let url = URL_KEYS.into_iter().find_map(|key| Some((key, self.entry.get(key)?.as_str()?)));
        let by_command = match self.transport_type() {
            Some(kind) => kind == "stdio",
            None => self.text(&["/command"]).is_some() && self.place.host != Host::Gemini,
        };
        url.filter(|(_, url)| !by_command && !url.is_empty())
    }

    fn transport_type(&self) -> Option<String> {
        let kind = TYPE_KEYS.into_iter().find_map(|key| self.entry.get(key)?.as_str())?;
        Some(kind.to_lowercase().replace(['-', '_'], "").replace("local", "stdio"))
    }

    /// The transports that the host would try for the URL, the likelier first.
    pub fn remote_kinds(&self) -> Vec<RemoteKind> {
        let Some((key, url)) = self.url() else { return Vec::new() };
        let path = url.split('?').next().unwrap_or_default().trim_end_matches('/');
        match self.transport_type().as_deref() {
            _ if key == "httpUrl" || self.place.host == Host::Codex => vec![RemoteKind::Http],
            Some("sse") => vec![RemoteKind::Sse],
            None if path.ends_with("/sse") => vec![RemoteKind::Sse, RemoteKind::Http],
            _ => vec![RemoteKind::Http, RemoteKind::Sse],
        }
    }

    /// The command and its arguments, as written.
    pub fn command_line(&self) -> Vec<Value> {
        let command = self.text(&["/command"]).unwrap_or_default();
        // Cursor splits a command such as `npx -y server` at its spaces.
        let first = command.split(' ').next().unwrap_or_default();
        let splits = self.place.host == Host::Cursor
            && !first.contains(['/', '\\'])
            && !command.contains(['"', '\'']);
        let words =
            if splits { command.split_whitespace().collect() } else { vec![command.as_str()] };
        words.into_iter().map(Value::from).chain(self.list("args").iter().cloned()).collect()
    }

    /// What is wrong with the entry, such that no host could start it.
    pub fn mistake(&self) -> Option<String> {
        if self.url().is_none() && self.text(&["/command"]).is_none() {
            return Some("its entry has neither a `command` nor a `url`".into());
        }
        if self.get("/args").is_some_and(|args| !args.is_array())
            || self.list("args").iter().any(|arg| text(arg).is_none())
        {
            return Some("its `args` must be a list of strings".into());
        }
        let tables = ["env", "headers", "http_headers", "env_http_headers"];
        let wrong = tables
            .into_iter()
            .find(|key| self.get(&format!("/{key}")).is_some_and(|value| !value.is_object()));
        wrong.map(|key| format!("its `{key}` must map names to values"))
    }

    /// Why the server must stay as it is: wrapping it would break it, or start what the user has stopped.
    pub fn obstacle(&self) -> Option<&'static str> {
        let is_other_than = |pointers: &[&str], usual: &str| {
            self.text(pointers).is_some_and(|value| value != usual)
        };
        let scheme =
            self.url().and_then(|(_, url)| url.split_once("://")).map(|(scheme, _)| scheme);
        let known_type =
            |kind: String| ["stdio", "sse", "http", "streamablehttp"].contains(&kind.as_str());
        let reasons = [
            (self.disabled, "it is disabled"),
            (
                self.place.project.as_ref().is_some_and(|folder| !folder.is_dir()),
                "its project folder is gone",
            ),
            (
                !self.transport_type().is_none_or(known_type)
                    || matches!(scheme, Some("ws" | "wss" | "unix" | "pipe")),
                "its transport is not stdio, SSE or Streamable HTTP",
            ),
            (
                self.text(&["/headersHelper", "/http_headers_helper"]).is_some(),
                "the host computes its headers",
            ),
            (
                is_other_than(&["/authProviderType"], "dynamic_discovery")
                    || is_other_than(&["/auth"], "oauth"),
                "it signs in with the host's own credentials",
            ),
            (
                self.get("/sandboxEnabled") == Some(&true.into()),
                "the host's sandbox would keep the guard from its files",
            ),
            (self.get("/dev/debug").is_some(), "the host attaches a debugger to its command"),
            (
                is_other_than(&["/environment_id", "/experimental_environment"], "local"),
                "it runs on another machine",
            ),
        ];
        reasons.into_iter().find_map(|(holds, reason)| holds.then_some(reason))
    }
}
