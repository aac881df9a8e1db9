//! Claude Desktop and Claude Code.

use super::agents::COPILOT;
use super::description::*;

pub const DESKTOP: Host = Host {
    name: "Claude Desktop",
    user_files: &[
        "CONFIG/Claude/claude_desktop_config.json",
        // Windows redirects the %APPDATA% of a packaged app.
        "LOCAL/Packages/Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json",
    ],
    ..Host::USUAL
};

const MANAGED_SERVERS: &str = by_system(
    "/etc/claude-code/managed-mcp.json",
    "/Library/Application Support/ClaudeCode/managed-mcp.json",
    "C:/Program Files/ClaudeCode/managed-mcp.json",
);
const MANAGED_SETTINGS: &str = by_system(
    "/etc/claude-code/managed-settings.json",
    "/Library/Application Support/ClaudeCode/managed-settings.json",
    "C:/Program Files/ClaudeCode/managed-settings.json",
);
const MANAGED_ADDITIONS: &str = by_system(
    "/etc/claude-code/managed-settings.d/*.json",
    "/Library/Application Support/ClaudeCode/managed-settings.d/*.json",
    "C:/Program Files/ClaudeCode/managed-settings.d/*.json",
);
const MANAGED: Files = &[MANAGED_SETTINGS, MANAGED_ADDITIONS, "~/.claude/remote-settings.json"];
const SETTINGS: Files =
    &["~/.claude/settings.json", ".claude/settings.json", ".claude/settings.local.json"];

pub const CODE: Host = Host {
    name: "Claude Code",
    user_files: &["~/.claude.json"],
    project_files: &[".mcp.json"],
    managed_files: &[MANAGED_SERVERS, MANAGED_SETTINGS],
    plugin_index: Some(PluginIndex {
        file: "~/.claude/plugins/installed_plugins.json",
        settings: "~/.claude/settings.json",
        files: &[".mcp.json", ".claude-plugin/plugin.json"],
    }),
    moves: &[
        Move { variable: "CLAUDE_CONFIG_DIR", from: "~/.claude.json", to: ".claude.json" },
        Move::of("~/.claude/plugins", "CLAUDE_CODE_PLUGIN_CACHE_DIR"),
        Move::of("~/.claude", "CLAUDE_CONFIG_DIR"),
    ],
    shares_files_with: Some(&COPILOT),
    lists: &[
        List::Exclusive { files: &[MANAGED_SERVERS] },
        List::AllowedAndDenied { managed: MANAGED, others: SETTINGS },
        List::Disabled {
            files: &["~/.claude.json"],
            keys: &[&["disabledMcpServers"], &["projects", "*", "disabledMcpServers"]],
        },
        List::Disabled { files: SETTINGS, keys: &[&["disabledMcpServers"]] },
        List::DisabledInProject {
            files: &["~/.claude.json"],
            keys: &[&["projects", "*", "disabledMcpjsonServers"]],
        },
        List::DisabledInProject { files: SETTINGS, keys: &[&["disabledMcpjsonServers"]] },
        List::DisabledInProject { files: MANAGED, keys: &[&["disabledMcpjsonServers"]] },
    ],
    tables: &[&["mcpServers"], &["projects", "*", "mcpServers"], &["managedMcpServers"]],
    variables: &[Variable::Braced],
    needs_handshake_over_stdio: true,
    redirect: Redirect::to("http://localhost/callback"),
    ..Host::USUAL
};
