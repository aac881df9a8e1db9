//! Rewriting one entry so that the host starts the guard, and back.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use moorline::internal::load_policy;
use moorline_core::policy::{Binding, RemoteKind};
use serde_json::{Value, json};

use super::entry::{TYPE_KEYS, URL_KEYS};
use super::places::{Host, real};
use super::settings::Server;
use super::syntax::Object;
use super::variables::variable_name;

/// With the URL, the keys that only a remote entry has. Codex refuses to start if one is left.
const REMOTE_KEYS: [&str; 8] = [
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
    "oauth",
    "oauth_resource",
    "auth",
    "authProviderType",
];

const CLIENT_SECRETS: [&str; 3] =
    ["/oauth/clientSecret", "/oauth/client_secret", "/auth/CLIENT_SECRET"];

/// Codex applies these to a URL itself, but passes them to a command only when told to.
const NETWORK_VARIABLES: &str =
    "HTTPS_PROXY https_proxy HTTP_PROXY http_proxy NO_PROXY no_proxy SSL_CERT_FILE SSL_CERT_DIR";

/// The arguments of an entry that starts `moorline run`, as written.
#[derive(Default)]
pub struct Wrapped {
    /// Each option that takes a value, such as `--policy`.
    options: BTreeMap<String, String>,
    pub name: Option<String>,
    /// What follows `--`.
    pub command_line: Vec<Value>,
}

impl Wrapped {
    pub fn of(server: &Server) -> Option<Self> {
        let command = server.text(&["/command"])?;
        let is_own = || std::env::current_exe().is_ok_and(|own| own == Path::new(&command));
        Self::arguments(server)
            .filter(|_| Path::new(&command).file_stem() == Some("moorline".as_ref()) || is_own())
    }

    /// For an entry whose command is known to be the guard.
    pub fn arguments(server: &Server) -> Option<Self> {
        let mut args = server.list("args").iter();
        args.next().filter(|command| *command == "run")?;
        let (mut options, mut name) = (BTreeMap::new(), None);
        while let Some(arg) = args.next().and_then(Value::as_str).filter(|arg| *arg != "--") {
            match arg.split_once('=') {
                _ if !arg.starts_with('-') => name = Some(arg.to_owned()),
                _ if arg == "--locked" => {}
                Some((option, value)) => _ = options.insert(option.to_owned(), value.to_owned()),
                None => _ = options.insert(arg.to_owned(), args.next()?.as_str()?.to_owned()),
            }
        }
        Some(Self { options, name, command_line: args.cloned().collect() })
    }

    pub fn option(&self, name: &str) -> Option<&str> {
        self.options.get(name).map(String::as_str)
    }

    /// The policy that the entry gives to the guard.
    pub fn policy(&self, server: &Server) -> Option<PathBuf> {
        let option = self.option("--policy").or(self.option("-p")).map(str::to_owned);
        Some(server.path(&option.or_else(|| server.text(&["/env/MOORLINE_POLICY"]))?))
    }

    /// Whether that is `policy`.
    pub fn uses(&self, server: &Server, policy: &Path) -> bool {
        self.policy(server).is_some_and(|own| real(&own) == real(policy))
    }
}

/// How the secrets of a remote entry reach the guard, which is a child process: as variables.
#[derive(Default)]
pub struct Handover {
    /// The `headers` of the policy.
    pub headers: BTreeMap<String, String>,
    /// The `oauth.client_secret` of the policy.
    pub client_secret: Option<String>,
    /// Each variable that joins `env`, with the JSON pointer of the value that it takes over.
    moved: BTreeMap<String, String>,
    /// The variables of its own that Codex must pass on.
    forwarded: Vec<String>,
}

impl Handover {
    /// For `server`, as the policy's entry `name`.
    pub fn of(server: &Server, name: &str) -> Self {
        let mut handover = Self::default();
        for table in ["headers", "http_headers"] {
            for (header, _) in server.pairs(table) {
                let pointer = format!("/{table}/{}", header.replace('~', "~0").replace('/', "~1"));
                let value = handover.take_over(pointer, &[name, &header]);
                handover.set_header(&header, value);
            }
        }
        for (header, variable) in server.pairs("env_http_headers") {
            handover.set_header(&header, format!("${{{variable}}}"));
            handover.forwarded.push(variable);
        }
        if let Some(variable) = server.text(&["/bearer_token_env_var"]) {
            handover.set_header("Authorization", format!("Bearer ${{{variable}}}"));
            handover.forwarded.push(variable);
        }
        if let Some(pointer) =
            CLIENT_SECRETS.into_iter().find(|pointer| server.text(&[pointer]).is_some())
        {
            handover.client_secret =
                Some(handover.take_over(pointer.to_owned(), &[name, "client_secret"]));
        }
        handover
    }

    fn take_over(&mut self, pointer: String, words: &[&str]) -> String {
        let mut variable = format!("MCP_{}", variable_name(words));
        while self.moved.contains_key(&variable) {
            variable.push('_');
        }
        let reference = format!("${{{variable}}}");
        self.moved.insert(variable, pointer);
        reference
    }

    fn set_header(&mut self, header: &str, value: String) {
        self.headers.retain(|other, _| !other.eq_ignore_ascii_case(header));
        self.headers.insert(header.to_owned(), value);
    }
}

/// The entry that starts `server` through the program `guard`, as the entry `name` of `policy`.
pub fn wrap(server: &Server, guard: &Path, policy: &Path, name: &str) -> Object {
    let mut entry = server.entry.as_object().cloned().unwrap_or_default();
    let mut args: Vec<Value> =
        ["run", "--policy", &policy.to_string_lossy(), name].map(Value::from).into();
    if let Some((_, url)) = server.url() {
        args.extend(["--url", url].map(Value::from));
        entry.retain(|key, _| {
            !URL_KEYS.contains(&key.as_str()) && !REMOTE_KEYS.contains(&key.as_str())
        });
        for (_, kind) in entry.iter_mut().filter(|(key, _)| TYPE_KEYS.contains(&key.as_str())) {
            *kind = "stdio".into();
        }
        let handover = Handover::of(server, name);
        if !handover.moved.is_empty() {
            let mut env =
                server.get("/env").and_then(Value::as_object).cloned().unwrap_or_default();
            env.extend(
                handover
                    .moved
                    .into_iter()
                    .map(|(variable, from)| (variable, server.get(&from).cloned().into())),
            );
            entry.insert("env".into(), env.into());
        }
        let mut forwarded = handover.forwarded;
        let is_needed =
            |name: &&str| server.place.host == Host::Codex && std::env::var_os(name).is_some();
        forwarded.extend(NETWORK_VARIABLES.split(' ').filter(is_needed).map(str::to_owned));
        if !forwarded.is_empty() {
            entry.insert("env_vars".into(), forwarded.into());
        }
    } else {
        args.push("--".into());
        args.extend(server.command_line());
    }
    entry.insert("command".into(), guard.to_string_lossy().into());
    entry.insert("args".into(), args.into());
    entry
}

/// The entry without the guard. `original` gives its former shape; the values are today's.
pub fn unwrap(
    server: &Server,
    wrapped: &Wrapped,
    original: Option<&Server>,
) -> Result<Object, String> {
    let mut entry = server.entry.as_object().cloned().unwrap_or_default();
    let restore = |entry: &mut Object, original: &Server, key: &str| match original.entry.get(key) {
        Some(value) => entry.insert(key.to_owned(), value.clone()),
        None => entry.remove(key),
    };
    let Some(url) = wrapped.option("--url") else {
        let (command, args) = wrapped
            .command_line
            .split_first()
            .ok_or("its entry does not say what the guard starts")?;
        entry.extend([("command".to_owned(), command.clone()), ("args".to_owned(), args.into())]);
        if let Some(original) =
            original.filter(|original| original.command_line() == wrapped.command_line)
        {
            restore(&mut entry, original, "command");
            restore(&mut entry, original, "args");
        }
        return Ok(entry);
    };

    let rebuilt;
    let original = match original.filter(|original| original.url().is_some()) {
        Some(original) => original,
        None => {
            rebuilt = rebuild(server, wrapped)?;
            &rebuilt
        }
    };
    for key in [["command", "args"].as_slice(), &URL_KEYS, &TYPE_KEYS, &REMOTE_KEYS].concat() {
        restore(&mut entry, original, key);
    }
    entry.extend(original.url().map(|(key, _)| (key.to_owned(), url.into())));
    let handover = Handover::of(original, wrapped.name.as_deref().unwrap_or_default());
    for (variable, pointer) in &handover.moved {
        let value = entry.get_mut("env").and_then(|env| env.as_object_mut()?.remove(variable));
        let (table, key) = pointer.trim_start_matches('/').split_once('/').unwrap_or_default();
        if let Some(table) = entry.get_mut(table).and_then(Value::as_object_mut) {
            let key = key.replace("~1", "/").replace("~0", "~");
            match value {
                Some(value) => table.insert(key, value),
                None => table.remove(&key),
            };
        }
    }
    if let Some(Value::Array(names)) = entry.get_mut("env_vars") {
        let added =
            handover.forwarded.iter().map(String::as_str).chain(NETWORK_VARIABLES.split(' '));
        names.retain(|name| !added.clone().any(|added| name == added));
    }
    for (key, empty) in [("env", json!({})), ("env_vars", json!([]))] {
        if entry.get(key) == Some(&empty) && original.entry.get(key) != Some(&empty) {
            entry.remove(key);
        }
    }
    match ["env", "env_vars", "cwd"].into_iter().find(|key| entry.contains_key(*key)) {
        Some(key) if server.place.host == Host::Codex => {
            Err(format!("Codex allows no `{key}` beside a `url`; remove what you added to it"))
        }
        _ => Ok(entry),
    }
}

/// The shape that a remote entry must have had, going by the policy, for when the backup is gone.
fn rebuild(server: &Server, wrapped: &Wrapped) -> Result<Server, String> {
    let policy = wrapped.policy(server).and_then(|path| load_policy(&path).ok());
    let policy =
        policy.ok_or("there is no backup, and its policy cannot be read; restore it by hand")?;
    let name = wrapped.name.as_deref().unwrap_or_default();
    let Some(Binding::Remote(remote)) =
        policy.entries.get(name).and_then(|entry| entry.transport.as_ref())
    else {
        return Err("there is no backup, and the policy does not bind it to a URL".into());
    };
    let host = server.place.host;
    let url_key = match (host, remote.kind) {
        (Host::Gemini, RemoteKind::Http) => "httpUrl",
        (Host::Windsurf, _) => "serverUrl",
        _ => "url",
    };
    let mut entry = Object::from_iter([(url_key.to_owned(), wrapped.option("--url").into())]);
    let kind = if remote.kind == RemoteKind::Sse { "sse" } else { "http" };
    entry.extend(
        TYPE_KEYS
            .into_iter()
            .filter(|key| server.entry.get(key).is_some())
            .map(|key| (key.into(), kind.into())),
    );
    let by_hand = || {
        "there is no backup, and the policy holds settings that its entry lacks; restore it by hand"
            .to_owned()
    };
    for (header, template) in &remote.headers {
        let written = template.expand(|variable| Some(format!("${variable}"))).unwrap_or_default();
        let (before, variable) = written.split_once('$').ok_or_else(by_hand)?;
        let table = match (before, server.list("env_vars").contains(&variable.into())) {
            ("Bearer ", true) => {
                entry.insert("bearer_token_env_var".into(), variable.into());
                continue;
            }
            ("", true) => "env_http_headers",
            ("", false) if variable != variable_name(&["MCP", name, header]) => {
                return Err(by_hand());
            }
            ("", false) if host == Host::Codex => "http_headers",
            ("", false) => "headers",
            _ => return Err(by_hand()),
        };
        if let Value::Object(table) = entry.entry(table).or_insert(json!({})) {
            table.insert(header.clone(), variable.into());
        }
    }
    if remote.oauth.is_some() {
        Err(by_hand())
    } else {
        Ok(Server { entry: entry.into(), ..server.clone() })
    }
}
