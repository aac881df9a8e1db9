//! Codex.

use super::description::*;

pub const CODEX: Host = Host {
    name: "Codex",
    user_files: &["~/.codex/config.toml"],
    project_files: &[".codex/config.toml"],
    managed_files: &[
        by_system(
            "/etc/codex/config.toml",
            "/etc/codex/config.toml",
            "C:/ProgramData/OpenAI/Codex/config.toml",
        ),
        "/etc/codex/managed_config.toml",
    ],
    plugin_files: &[
        "~/.codex/plugins/cache/*/*/*/.mcp.json",
        "~/.codex/plugins/cache/*/*/*/mcp.json",
        // A manifest may hold the servers itself.
        "~/.codex/plugins/cache/*/*/*/.codex-plugin/plugin.json",
        "~/.codex/plugins/cache/*/*/*/.claude-plugin/plugin.json",
        "~/.codex/plugins/cache/*/*/*/.cursor-plugin/plugin.json",
    ],
    moves: &[Move::of("~/.codex", "CODEX_HOME")],
    merges_layers: true,
    lists: &[List::Identities {
        files: &[by_system(
            "/etc/codex/requirements.toml",
            "/etc/codex/requirements.toml",
            "C:/ProgramData/OpenAI/Codex/requirements.toml",
        )],
    }],
    tables: &[&["mcp_servers"]],
    types: Types { sse: None, ..Types::USUAL },
    is_strict: true,
    env_names_key: Some("env_vars"),
    passes: Passes::Listed,
    redirect: Redirect {
        uri: "http://127.0.0.1/callback",
        port_setting: Some("mcp_oauth_callback_port"),
        uri_setting: Some("mcp_oauth_callback_url"),
    },
    ..Host::USUAL
};
