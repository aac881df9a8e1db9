//! One server of a settings file, and what its keys say.

use std::collections::BTreeMap;
use std::path::PathBuf;

use moorline_core::policy::RemoteKind;
use moorline_core::text::excerpt;
use serde_json::Value;

use super::places::{Owner, Place};
use crate::hosts::catalog::keys;
use crate::hosts::paths::{current_folder, shown};
use crate::hosts::syntax::Object;

/// One server of a settings file.
#[derive(Clone)]
pub struct Server {
    /// The file. Its project is the entry's own where one file serves many.
    pub place: Place,
    /// The keys that lead to the entry.
    pub at: Vec<String>,
    pub name: String,
    /// The entry in the usual spelling.
    pub entry: Value,
    /// What weaker layers of the settings say of it. Its own keys come first.
    pub inherited: Object,
    /// VS Code's `inputs`.
    pub inputs: Vec<Value>,
}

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

    /// The same server with another entry.
    pub fn with_entry(&self, entry: Object) -> Self {
        Self { entry: entry.into(), ..self.clone() }
    }

    /// The keys of its own layer.
    pub fn own_keys(&self) -> Object {
        self.entry.as_object().cloned().unwrap_or_default()
    }

    /// The folder that the host is taken to have open.
    pub fn workspace(&self) -> PathBuf {
        self.place.project.clone().unwrap_or_else(current_folder)
    }

    /// The value at a JSON pointer. Null counts as absent.
    pub fn get(&self, pointer: &str) -> Option<&Value> {
        let inherited = || {
            let keys = pointer.strip_prefix('/')?;
            let (key, rest) = keys.split_at(keys.find('/').unwrap_or(keys.len()));
            self.inherited.get(key)?.pointer(rest)
        };
        self.entry.pointer(pointer).or_else(inherited).filter(|value| !value.is_null())
    }

    /// The first of `pointers` that leads to text.
    pub fn text(&self, pointers: &[&str]) -> Option<String> {
        pointers.iter().find_map(|pointer| text(self.get(pointer)?)).filter(|text| !text.is_empty())
    }

    /// The items of a table such as `env` or `headers`.
    pub fn pairs(&self, key: &str) -> Vec<(String, String)> {
        let tables = [self.inherited.get(key), self.entry.get(key)].into_iter().flatten();
        let items: BTreeMap<_, _> = tables.filter_map(Value::as_object).flatten().collect();
        items.into_iter().filter_map(|(name, value)| Some((name.clone(), text(value)?))).collect()
    }

    /// The items of a list such as `args`.
    pub fn list(&self, key: &str) -> &[Value] {
        self.get(&format!("/{key}")).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    /// The key and value of the URL, if the host reaches the server by one.
    pub fn url(&self) -> Option<(&'static str, &str)> {
        let url = keys::URL
            .into_iter()
            .find_map(|key| Some((key, self.get(&format!("/{key}"))?.as_str()?)));
        let by_command = match self.transport_type() {
            Some(kind) => kind == "stdio",
            None => self.text(&["/command"]).is_some() && !self.place.host.prefers_url,
        };
        url.filter(|(_, url)| !by_command && !url.is_empty())
    }

    fn transport_type(&self) -> Option<String> {
        let kind = keys::TYPE.into_iter().find_map(|key| self.get(&format!("/{key}"))?.as_str())?;
        Some(kind.to_lowercase().replace(['-', '_'], "").replace("local", "stdio"))
    }

    /// The transports that the host would try for the URL, the likelier first.
    pub fn remote_kinds(&self) -> Vec<RemoteKind> {
        let Some((key, url)) = self.url() else { return Vec::new() };
        let path = url.split('?').next().unwrap_or_default().trim_end_matches('/');
        match self.transport_type().as_deref() {
            _ if key == "httpUrl" || self.place.host.types.sse.is_none() => vec![RemoteKind::Http],
            Some("sse") => vec![RemoteKind::Sse],
            None if path.ends_with("/sse") => vec![RemoteKind::Sse, RemoteKind::Http],
            _ => vec![RemoteKind::Http, RemoteKind::Sse],
        }
    }

    /// The command and its arguments, as written.
    pub fn command_line(&self) -> Vec<Value> {
        let command = self.text(&["/command"]).unwrap_or_default();
        let first = command.split(' ').next().unwrap_or_default();
        let splits = self.place.host.splits_command
            && !first.contains(['/', '\\'])
            && !command.contains(['"', '\'']);
        let words =
            if splits { command.split_whitespace().collect() } else { vec![command.as_str()] };
        words.into_iter().map(Value::from).chain(self.list("args").iter().cloned()).collect()
    }

    /// What is wrong with the entry, such that no host could start it.
    pub fn mistake(&self) -> Option<String> {
        if !self.has_origin() {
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

    /// Whether it has a command or a URL.
    pub fn has_origin(&self) -> bool {
        self.url().is_some() || self.text(&["/command"]).is_some()
    }

    /// Whether it is a part of the host, and no server.
    pub fn is_built_in(&self) -> bool {
        self.text(&["/type"]).is_some_and(|kind| self.place.host.types.built_in.contains(&&*kind))
    }

    /// Why the host does not start it, going by the entry alone.
    pub fn why_off(&self) -> Option<&'static str> {
        let is = |pointer, value| self.get(pointer) == Some(&Value::Bool(value));
        if is("/disabled", true) || is("/enabled", false) {
            return Some("it is disabled");
        }
        let is_gone = self.place.project.as_ref().is_some_and(|folder| !folder.is_dir());
        is_gone.then_some("its project folder is gone")
    }

    /// Why the server must stay as it is, though the host starts it.
    pub fn obstacle(&self) -> Option<&'static str> {
        match self.place.owner {
            Owner::Administrator => return Some("the administrator's settings start it"),
            Owner::Plugin => return Some("a plugin starts it"),
            Owner::User | Owner::Project => {}
        }
        if self.place.host.has_partial_entries && !self.has_origin() {
            return Some("an extension or a service supplies its command");
        }
        let scheme =
            self.url().and_then(|(_, url)| url.split_once("://")).map(|(scheme, _)| scheme);
        let is_known =
            |kind: String| ["stdio", "sse", "http", "streamablehttp", "remote"].contains(&&*kind);
        if !self.transport_type().is_none_or(is_known)
            || matches!(scheme, Some("ws" | "wss" | "unix" | "pipe"))
        {
            return Some("its transport is not stdio, SSE or Streamable HTTP");
        }
        let applies = |obstacle: &&keys::Obstacle| {
            self.text(obstacle.pointers).is_some_and(|value| Some(&*value) != obstacle.harmless)
        };
        keys::OBSTACLES.iter().find(applies).map(|obstacle| obstacle.reason)
    }
}
