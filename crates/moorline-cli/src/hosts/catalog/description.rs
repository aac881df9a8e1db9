//! The terms in which a host is described.
//!
//! A file is written as a pattern. It starts with a folder below, or is absolute, or else is relative
//! to a project. A `*` stands for any text within one name.
//!
//! | Start | Folder |
//! | --- | --- |
//! | `~` | The user's home |
//! | `CONFIG` | `~/.config`, `~/Library/Application Support` or `%APPDATA%` |
//! | `XDG` | `~/.config` on every system |
//! | `LOCAL` | `%LOCALAPPDATA%` and its like |
//! | `EDITOR` | The user's folder of each editor that runs VS Code's extensions |
//! | `$NAME` | None, unless a [`Move`] gives one. For a variable that only some of a host's programs obey |

/// File patterns.
pub type Files = &'static [&'static str];

/// The keys that lead into a file. A `*` is the folder of a project.
pub type Keys = &'static [&'static str];

/// A program that starts MCP servers from settings files.
pub struct Host {
    pub name: &'static str,

    /// The user's own settings, the weakest layer first.
    pub user_files: Files,
    /// A project's settings, which are stronger than the user's.
    pub project_files: Files,
    /// The administrator's servers, which `init` reports and does not change.
    pub managed_files: Files,
    /// The servers of plugins, likewise.
    pub plugin_files: Files,
    pub plugin_index: Option<PluginIndex>,
    pub moves: &'static [Move],
    /// Another host that reads the same project files, with rules of its own.
    pub shares_files_with: Option<&'static Host>,
    /// Whether entries of one name are merged key by key. Otherwise the strongest replaces the others.
    pub merges_layers: bool,
    pub lists: &'static [List],

    /// Where a file has its servers.
    pub tables: &'static [Keys],
    /// How its entries differ from the usual `command`, `args`, `env`, `url` and `headers`.
    pub spellings: &'static [Spelling],
    pub types: Types,
    /// The key for the URL of Streamable HTTP.
    pub url_key: &'static str,
    /// Whether an entry with both a URL and a command is reached by the URL.
    pub prefers_url: bool,
    /// Whether it splits a `command` such as `npx -y server` at its spaces.
    pub splits_command: bool,
    /// Whether an entry may lack a command and a URL, because an extension or a service supplies it.
    pub has_partial_entries: bool,
    /// Whether a name in its lists may have `*` and `?`.
    pub has_name_patterns: bool,
    /// Whether it refuses a file in which a URL's entry has `env` or `cwd`.
    pub is_strict: bool,

    /// What it expands in an entry.
    pub variables: &'static [Variable],
    /// Files of variables that it loads for itself: the first that is found from the project upwards.
    pub env_files: Files,
    /// A key of an entry that lists variables whose values only the host has.
    pub env_names_key: Option<&'static str>,
    /// Which of its own variables a command gets.
    pub passes: Passes,
    /// Whether an entry's `PATH` is appended to the host's.
    pub appends_path: bool,

    /// Whether it begins with `initialize` over stdio, though it speaks 2026-07-28 to a URL.
    pub needs_handshake_over_stdio: bool,
    pub redirect: Redirect,
}

impl Host {
    /// What most hosts do.
    pub const USUAL: Self = Self {
        name: "",
        user_files: &[],
        project_files: &[],
        managed_files: &[],
        plugin_files: &[],
        plugin_index: None,
        moves: &[],
        shares_files_with: None,
        merges_layers: false,
        lists: &[],
        tables: &[&["mcpServers"]],
        spellings: &[],
        types: Types::USUAL,
        url_key: "url",
        prefers_url: false,
        splits_command: false,
        has_partial_entries: false,
        has_name_patterns: false,
        is_strict: false,
        variables: &[],
        env_files: &[],
        env_names_key: None,
        passes: Passes::Unknown,
        appends_path: false,
        needs_handshake_over_stdio: false,
        redirect: Redirect::to("http://127.0.0.1/callback"),
    };
}

/// A variable that moves files: what starts with `from` is at `to` below the variable's value.
pub struct Move {
    pub variable: &'static str,
    pub from: &'static str,
    pub to: &'static str,
}

impl Move {
    /// The variable names the file or folder itself.
    pub const fn of(from: &'static str, variable: &'static str) -> Self {
        Self { variable, from, to: "" }
    }
}

/// A file that says where plugins are installed, as `plugins: {ID: [{installPath}]}`.
pub struct PluginIndex {
    pub file: &'static str,
    /// The file whose `enabledPlugins` may switch one off.
    pub settings: &'static str,
    /// The files of a plugin that have servers.
    pub files: Files,
}

/// A list by which a host decides whether to start a server.
pub enum List {
    /// Names that are switched off.
    Disabled { files: Files, keys: &'static [Keys] },
    /// The same, for the servers of a project's files only.
    DisabledInProject { files: Files, keys: &'static [Keys] },
    /// Each of these lists that exists must have the name.
    AllowedNames { files: Files, keys: Keys },
    /// A map from a name in lower case to `{enabled: false}`.
    Enablement { files: Files },
    /// While one of these files exists, only its servers start.
    Exclusive { files: Files },
    /// `allowedMcpServers` and `deniedMcpServers`, by name, command or URL.
    AllowedAndDenied { managed: Files, others: Files },
    /// Rules of the same form under these keys. Each file decides alone, and a name always counts.
    Matchers { files: Files, allowed: &'static str, denied: &'static str },
    /// `mcp_servers.NAME.identity`, which each server must match once the table exists.
    Identities { files: Files },
    /// Rules with `matches` and `action`, of which the first that matches decides.
    Permissions { files: Files, key: &'static str },
}

/// A usual key, and the JSON pointer at which a host has it.
pub type Renamed = (&'static str, &'static str);

/// A difference from the usual form of an entry.
pub enum Spelling {
    Keys(&'static [Renamed]),
    /// These keys, in an entry that has a value at the pointer `present`.
    KeysIf {
        present: &'static str,
        keys: &'static [Renamed],
    },
    /// `command` is a list of the command and its arguments.
    CommandList,
}

/// The values of an entry's `type`.
pub struct Types {
    pub stdio: &'static str,
    pub http: &'static str,
    /// `None` if the host has no HTTP+SSE.
    pub sse: Option<&'static str>,
    /// Parts of the host itself, which are no servers.
    pub built_in: &'static [&'static str],
}

impl Types {
    pub const USUAL: Self = Self { stdio: "stdio", http: "http", sse: Some("sse"), built_in: &[] };
}

/// A syntax of variables.
#[derive(PartialEq, Eq)]
pub enum Variable {
    /// `${NAME}` and `${NAME:-default}`.
    Braced,
    /// `$NAME`.
    Bare,
    /// `${env:NAME}`, `${userHome}`, `${input:ID}`, `${file:PATH}` and `${workspaceFolder}`.
    Editor,
    /// The host is known to expand `${workspaceFolder}` in the arguments of a project's entry.
    WorkspaceFolder,
    /// A `~` that starts the command, an argument or `cwd`.
    Tilde,
    /// `{env:NAME}` and `{file:PATH}`.
    Curly,
    /// `${{ secrets.NAME }}`.
    Template,
    /// `${NAME}` and `$NAME` in headers only, from the entry's own variables.
    InHeaders,
}

/// Which of a host's variables reach a command.
#[derive(PartialEq, Eq)]
pub enum Passes {
    /// It may be all or few, and an entry cannot ask for more.
    Unknown,
    /// A few, and those that the entry lists in `env_vars`.
    Listed,
    /// All but those that look secret. An entry's `env` can bring them back.
    AllButSecrets,
}

/// The redirect URI of an OAuth client that is registered for this host.
pub struct Redirect {
    pub uri: &'static str,
    /// The top-level key of the user's settings that gives another port.
    pub port_setting: Option<&'static str>,
    /// The one that gives another URI.
    pub uri_setting: Option<&'static str>,
}

impl Redirect {
    pub const fn to(uri: &'static str) -> Self {
        Self { uri, port_setting: None, uri_setting: None }
    }
}

/// The one of three paths that belongs to this system.
pub const fn by_system(
    linux: &'static str,
    macos: &'static str,
    windows: &'static str,
) -> &'static str {
    if cfg!(windows) {
        windows
    } else if cfg!(target_os = "macos") {
        macos
    } else {
        linux
    }
}
