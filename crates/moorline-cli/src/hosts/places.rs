//! The hosts, and where each keeps its MCP settings. All that differs between systems is here.

use std::path::{Path, PathBuf};
use std::{env, fs};

/// A program that starts MCP servers from a settings file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Host {
    ClaudeDesktop,
    ClaudeCode,
    Cursor,
    VsCode,
    Windsurf,
    Gemini,
    Codex,
    /// A file given with `--config` whose name is no host's.
    Other,
}

impl Host {
    pub fn name(self) -> &'static str {
        match self {
            Self::ClaudeDesktop => "Claude Desktop",
            Self::ClaudeCode => "Claude Code",
            Self::Cursor => "Cursor",
            Self::VsCode => "VS Code",
            Self::Windsurf => "Windsurf",
            Self::Gemini => "Gemini CLI",
            Self::Codex => "Codex",
            Self::Other => "Other host",
        }
    }
}

/// A settings file.
#[derive(Debug, Clone)]
pub struct Place {
    pub host: Host,
    pub path: PathBuf,
    /// The folder that the file configures, unless it is the user's own.
    pub project: Option<PathBuf>,
}

/// Relative to the project's folder.
const PROJECT_FILES: [(Host, &str); 6] = [
    (Host::ClaudeCode, ".mcp.json"),
    (Host::Cursor, ".cursor/mcp.json"),
    (Host::VsCode, ".vscode/mcp.json"),
    (Host::VsCode, ".vscode/settings.json"),
    (Host::Gemini, ".gemini/settings.json"),
    (Host::Codex, ".codex/config.toml"),
];

/// The settings files that exist: the user's, the current folder's and its repository's.
pub fn discover() -> Vec<Place> {
    let here = env::current_dir().unwrap_or_default();
    let repository = here.ancestors().find(|folder| folder.join(".git").exists());
    let mut places = user_places();
    for folder in [Some(here.as_path()), repository].into_iter().flatten() {
        let project = Some(folder.to_owned());
        places.extend(PROJECT_FILES.map(|(host, file)| Place {
            host,
            path: folder.join(file),
            project: project.clone(),
        }));
    }
    places.retain(|place| place.path.exists());
    places
}

/// What a file is, going by its path.
pub fn identify(path: &Path) -> Place {
    let path = absolute(path);
    if let Some(place) = user_places().into_iter().find(|place| real(&place.path) == real(&path)) {
        return Place { path, ..place };
    }
    if let Some((host, file)) = PROJECT_FILES.into_iter().find(|(_, file)| path.ends_with(file)) {
        let project =
            path.ancestors().nth(Path::new(file).components().count()).map(Path::to_owned);
        return Place { host, path, project };
    }
    let host = match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "claude_desktop_config.json" => Host::ClaudeDesktop,
        ".claude.json" => Host::ClaudeCode,
        "mcp_config.json" => Host::Windsurf,
        name if name.ends_with(".code-workspace") => Host::VsCode,
        name if name.to_lowercase().ends_with(".toml") => Host::Codex,
        _ => Host::Other,
    };
    Place { host, path, project: None }
}

/// The folder that `variable` names, or else `usual` in the home folder.
fn movable(variable: &str, usual: &str) -> PathBuf {
    let moved = env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    moved.unwrap_or_else(|| dirs::home_dir().unwrap_or_default().join(usual))
}

pub fn claude_code_file() -> PathBuf {
    movable("CLAUDE_CONFIG_DIR", "").join(".claude.json")
}

pub fn gemini_folder() -> PathBuf {
    movable("GEMINI_CLI_HOME", "").join(".gemini")
}

fn user_places() -> Vec<Place> {
    // `config_dir` is ~/.config, ~/Library/Application Support or %APPDATA%.
    let (Some(home), Some(config)) = (dirs::home_dir(), dirs::config_dir()) else {
        return Vec::new();
    };
    let mut files = vec![
        (Host::ClaudeDesktop, config.join("Claude/claude_desktop_config.json")),
        (Host::ClaudeCode, claude_code_file()),
        (Host::Cursor, home.join(".cursor/mcp.json")),
        (Host::Windsurf, home.join(".codeium/windsurf/mcp_config.json")),
        (Host::Windsurf, home.join(".codeium/mcp_config.json")),
        (Host::Gemini, gemini_folder().join("settings.json")),
        (Host::Codex, movable("CODEX_HOME", ".codex").join("config.toml")),
        (Host::VsCode, movable("COPILOT_HOME", ".copilot").join("mcp-config.json")),
    ];
    // Windows redirects the %APPDATA% of a packaged app.
    if let Some(local) = dirs::data_local_dir().filter(|_| cfg!(windows)) {
        let packages = children(&local.join("Packages")).into_iter();
        let claude = packages.filter(|path| {
            path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("Claude_"))
        });
        files.extend(claude.map(|path| {
            (Host::ClaudeDesktop, path.join("LocalCache/Roaming/Claude/claude_desktop_config.json"))
        }));
    }
    for user in [
        config.join("Code/User"),
        config.join("Code - Insiders/User"),
        home.join(".vscode-server/data/User"),
    ] {
        files.extend([
            (Host::VsCode, user.join("mcp.json")),
            (Host::VsCode, user.join("settings.json")),
        ]);
        files.extend(
            children(&user.join("profiles"))
                .iter()
                .map(|profile| (Host::VsCode, profile.join("mcp.json"))),
        );
    }
    files
        .into_iter()
        .map(|(host, path)| Place { host, path: absolute(&path), project: None })
        .collect()
}

/// What a folder holds, sorted. One that cannot be read holds nothing.
pub fn children(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// `path` from the root, with its links kept.
pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.to_owned())
}

/// The one name of a file that may have several, for comparing.
pub fn real(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| absolute(path))
}

/// `path` for a person to read, with the home folder as `~`.
pub fn shown(path: &Path) -> String {
    let below_home =
        dirs::home_dir().and_then(|home| Some(Path::new("~").join(path.strip_prefix(home).ok()?)));
    moorline_core::text::escape(&below_home.as_deref().unwrap_or(path).to_string_lossy())
        .into_owned()
}
