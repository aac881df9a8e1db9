//! A first sandbox for a server, from its arguments and its entry's variables.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf, is_separator};

use moorline_core::origin::loads_code;
use serde_json::json;
use url::Url;

use super::command::relative;
use super::script::Local;
use crate::hosts::paths::{absolute, below, home, real, shown};
use crate::hosts::rewrite::wrap::Guard;
use crate::hosts::settings::launch::Launch;
use crate::hosts::syntax::Object;

/// Ports that the `url` crate does not know.
const PORTS: [(&str, u16); 7] = [
    ("postgres", 5432),
    ("postgresql", 5432),
    ("mysql", 3306),
    ("redis", 6379),
    ("rediss", 6379),
    ("mongodb", 27017),
    ("amqp", 5672),
];

/// An argument that names a file of these kinds gives the server its settings or a key, to read.
const SETTINGS_EXTENSIONS: [&str; 10] =
    ["json", "yaml", "yml", "toml", "ini", "conf", "env", "pem", "crt", "key"];

/// A server keeps its data in a file of these kinds.
const DATA_EXTENSIONS: [&str; 7] = ["db", "db3", "sqlite", "sqlite3", "duckdb", "jsonl", "ndjson"];
/// So it does in a file whose option or variable has one of these words, and none of the next.
const DATA_WORDS: [&str; 9] =
    ["db", "database", "sqlite", "data", "memory", "store", "storage", "state", "cache"];
const SETTINGS_WORDS: [&str; 11] = [
    "config",
    "settings",
    "key",
    "ca",
    "cert",
    "ssl",
    "tls",
    "credentials",
    "password",
    "secret",
    "token",
];

/// What a server does with a file that its entry names.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Use {
    Settings,
    /// It makes a journal beside the file, or renames a new version over it.
    Data,
    Unknown,
}

impl Use {
    /// `name` is the option or variable whose value is `text`.
    fn of(name: &str, text: &str, is_argument: bool) -> Self {
        let extension = Path::new(text).extension().unwrap_or_default();
        let is_one_of = |kinds: &[&str]| kinds.iter().any(|kind| extension == *kind);
        let name = name.to_lowercase();
        let says = |words: &[&str]| name.split(['-', '_']).any(|word| words.contains(&word));
        if is_one_of(&DATA_EXTENSIONS) || says(&DATA_WORDS) && !says(&SETTINGS_WORDS) {
            Self::Data
        } else if is_argument && is_one_of(&SETTINGS_EXTENSIONS) {
            Self::Settings
        } else {
            Self::Unknown
        }
    }
}

#[derive(Default)]
struct Grants {
    read: BTreeSet<PathBuf>,
    write: BTreeSet<PathBuf>,
    network: BTreeSet<String>,
    /// The files that work only if their folder is writable.
    data_files: BTreeSet<PathBuf>,
}

/// The value of `sandbox`. The server's own arguments begin at the position `own_arguments`.
pub fn first(
    launch: &Launch,
    local: &Local,
    own_arguments: usize,
    guard: &Guard,
    warnings: &mut Vec<String>,
) -> Object {
    let mut grants = Grants::default();
    let folder = local.cwd.as_deref().unwrap_or(&launch.folder);
    for (position, [previous, word]) in (1..).zip(launch.words().array_windows()) {
        let is_script = local.scripts.iter().any(|(at, _)| *at == position);
        if previous.text == "-m" {
            // The sandbox finds the code around a script by itself, but not a module's.
            let package = folder.join(word.text.split('.').next().unwrap_or_default());
            grants.read.extend(package.is_dir().then_some(package));
        } else if position >= own_arguments && word.unset.is_empty() && !is_script {
            let option = word.text.split_once('=').filter(|_| word.text.starts_with('-'));
            let flag = if previous.text.starts_with('-') { previous.text.as_str() } else { "" };
            let (name, text) = option.unwrap_or((flag, &word.text));
            grants.add(text, folder, Use::of(name, text, true));
        }
    }
    let mut names = Vec::new();
    for (name, value) in launch.account_variables() {
        if loads_code(name) {
            let paths = std::env::split_paths(&value.text).map(|path| absolute(&folder.join(path)));
            grants.read.extend(paths.filter(|path| path.exists()));
            continue;
        }
        names.push(name);
        // A word such as `test` may happen to be the name of a folder.
        if value.unset.is_empty() && value.text.contains(is_separator) {
            grants.add(&value.text, folder, Use::of(name, &value.text, false));
        }
    }
    warnings.extend(grants.add_data_folders(guard));

    let spelled = |path: &PathBuf| {
        let in_home = || {
            below(&home(), path).map(|way| if way == "." { "~".into() } else { format!("~/{way}") })
        };
        relative(guard, path)
            .or_else(in_home)
            .unwrap_or_else(|| path.to_string_lossy().into_owned())
    };
    let is_writable = |path: &&PathBuf| grants.write.iter().any(|folder| path.starts_with(folder));
    let lists = [
        ("read", Vec::from_iter(grants.read.iter().filter(|path| !is_writable(path)).map(spelled))),
        ("write", grants.write.iter().map(spelled).collect()),
        ("network", grants.network.iter().cloned().collect()),
        ("env", names.into_iter().cloned().collect()),
    ];
    let lists = lists.into_iter().filter(|(_, items)| !items.is_empty());
    lists.map(|(key, items)| (key.to_owned(), json!(items))).collect()
}

impl Grants {
    /// Grants what `text` names, if it is a URL or a path.
    fn add(&mut self, text: &str, folder: &Path, usage: Use) {
        if let Ok(url) = Url::parse(text)
            && let Some(host) = url.host_str()
        {
            let usual =
                PORTS.iter().find(|(scheme, _)| *scheme == url.scheme()).map(|(_, port)| *port);
            self.network
                .extend(url.port_or_known_default().or(usual).map(|port| format!("{host}:{port}")));
            return;
        }
        let path = match text.strip_prefix("~/") {
            Some(rest) => home().join(rest),
            None => absolute(&folder.join(text)),
        };
        if text.is_empty() || path.parent().is_none() {
            return;
        }
        if usage == Use::Settings && path.is_file() {
            self.read.insert(path);
        } else if usage == Use::Data && path.is_file() {
            self.data_files.insert(path);
        } else if path.exists() {
            self.write.insert(path);
        } else if text.contains(is_separator) && path.extension().is_some() {
            // The server is to create this file.
            self.data_files.insert(path);
        }
    }

    /// Grants the folder of each data file, and gives a warning where that cannot be done.
    fn add_data_folders(&mut self, guard: &Guard) -> Vec<String> {
        let mut warnings = Vec::new();
        for file in &self.data_files {
            let Some(folder) = file.parent().filter(|folder| folder.is_dir()) else { continue };
            // No sandbox lets a server add a file beside the policy.
            let holds_policy = guard.policy.parent().is_some_and(|it| real(it) == real(folder));
            if is_narrow(folder) && !holds_policy {
                self.write.insert(folder.to_owned());
                continue;
            }
            self.write.extend(file.exists().then(|| file.clone()));
            warnings.push(format!(
                "its sandbox does not grant the folder of {}, so saving that file may fail. Move it to a folder of its own.",
                shown(file)
            ));
        }
        warnings
    }
}

/// Whether a folder can be granted unasked: it does not hold the user's home.
fn is_narrow(folder: &Path) -> bool {
    !real(&home()).starts_with(real(folder))
}
