//! Agents for the terminal and the desktop.

use super::description::*;

/// The administrator's lists for Copilot, in the terminal and in VS Code.
pub const COPILOT_MANAGED_LISTS: List = List::Matchers {
    files: &[by_system(
        "/etc/github-copilot/managed-settings.json",
        "/Library/Application Support/GitHubCopilot/managed-settings.json",
        "C:/Program Files/GitHubCopilot/managed-settings.json",
    )],
    allowed: "allowedMcpServers",
    denied: "deniedMcpServers",
};

pub const COPILOT: Host = Host {
    name: "Copilot CLI",
    user_files: &["~/.copilot/mcp-config.json"],
    project_files: &[".github/mcp.json", ".mcp.json"],
    plugin_files: &[
        "~/.copilot/installed-plugins/*/*/.mcp.json",
        "~/.copilot/installed-plugins/*/*/mcp.json",
        "~/.copilot/installed-plugins/*/*/.github/mcp.json",
        // A manifest may hold the servers itself.
        "~/.copilot/installed-plugins/*/*/plugin.json",
        "~/.copilot/installed-plugins/*/*/.plugin/plugin.json",
        "~/.copilot/installed-plugins/*/*/.github/plugin/plugin.json",
        "~/.copilot/installed-plugins/*/*/.claude-plugin/plugin.json",
    ],
    moves: &[Move::of("~/.copilot", "COPILOT_HOME")],
    lists: &[
        COPILOT_MANAGED_LISTS,
        List::Disabled {
            files: &["~/.copilot/settings.json", "~/.copilot/config.json"],
            keys: &[&["disabledMcpServers"], &["disabled_mcp_servers"]],
        },
    ],
    tables: &[&["mcpServers"], &[]],
    // VS Code reads the user's file too.
    variables: &[Variable::Braced, Variable::Bare, Variable::Editor],
    ..Host::USUAL
};

pub const LM_STUDIO: Host = Host {
    name: "LM Studio",
    user_files: &["~/.lmstudio/mcp.json", "~/.cache/lm-studio/mcp.json"],
    redirect: Redirect::to("http://127.0.0.1:33389/mcp-oauth-callback"),
    ..Host::USUAL
};

const AMP_MANAGED: &str = by_system(
    "/etc/ampcode/managed-settings.json",
    "/Library/Application Support/ampcode/managed-settings.json",
    "C:/ProgramData/ampcode/managed-settings.json",
);

pub const AMP: Host = Host {
    name: "Amp",
    user_files: &["XDG/amp/settings.json", "XDG/amp/settings.jsonc"],
    project_files: &[".amp/settings.json", ".amp/settings.jsonc"],
    managed_files: &[AMP_MANAGED],
    moves: &[Move::of("XDG/amp/settings.json", "AMP_SETTINGS_FILE")],
    lists: &[List::Permissions {
        files: &[
            AMP_MANAGED,
            ".amp/settings.json",
            ".amp/settings.jsonc",
            "XDG/amp/settings.json",
            "XDG/amp/settings.jsonc",
        ],
        key: "amp.mcpPermissions",
    }],
    tables: &[&["amp.mcpServers"]],
    variables: &[Variable::Braced],
    ..Host::USUAL
};

pub const OPENCODE: Host = Host {
    name: "opencode",
    user_files: &[
        "XDG/opencode/config.json",
        "XDG/opencode/opencode.json",
        "XDG/opencode/opencode.jsonc",
    ],
    project_files: &[
        "opencode.json",
        "opencode.jsonc",
        ".opencode/opencode.json",
        ".opencode/opencode.jsonc",
    ],
    merges_layers: true,
    tables: &[&["mcp"]],
    spellings: &[Spelling::CommandList, Spelling::Keys(&[("env", "/environment")])],
    types: Types { stdio: "local", http: "remote", sse: Some("remote"), built_in: &[] },
    has_partial_entries: true,
    variables: &[Variable::Curly],
    redirect: Redirect::to("http://127.0.0.1:19876/mcp/oauth/callback"),
    ..Host::USUAL
};

pub const GOOSE: Host = Host {
    name: "Goose",
    user_files: &[by_system(
        "XDG/goose/config.yaml",
        "XDG/goose/config.yaml",
        "CONFIG/Block/goose/config/config.yaml",
    )],
    tables: &[&["extensions"]],
    spellings: &[Spelling::Keys(&[("command", "/cmd"), ("env", "/envs"), ("url", "/uri")])],
    types: Types {
        http: "streamable_http",
        built_in: &["builtin", "platform", "frontend"],
        ..Types::USUAL
    },
    variables: &[Variable::InHeaders],
    env_names_key: Some("env_keys"),
    ..Host::USUAL
};
