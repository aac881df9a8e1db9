//! Editors, and the agents that live in them.

use super::agents::COPILOT_MANAGED_LISTS;
use super::description::*;

pub const CURSOR: Host = Host {
    name: "Cursor",
    user_files: &["~/.cursor/mcp.json"],
    project_files: &[".cursor/mcp.json"],
    splits_command: true,
    variables: &[Variable::Editor, Variable::WorkspaceFolder],
    redirect: Redirect::to("http://localhost:8787/callback"),
    ..Host::USUAL
};

pub const VS_CODE: Host = Host {
    name: "VS Code",
    user_files: &[
        "CONFIG/Code*/User/mcp.json",
        "CONFIG/Code*/User/settings.json",
        "CONFIG/Code*/User/profiles/*/mcp.json",
        "~/.vscode-server/data/User/mcp.json",
        "~/.vscode-server/data/User/settings.json",
        "~/.vscode-server/data/User/profiles/*/mcp.json",
    ],
    project_files: &[".vscode/mcp.json", ".vscode/settings.json", "*.code-workspace"],
    lists: &[
        COPILOT_MANAGED_LISTS,
        List::Matchers {
            files: &["CONFIG/Code*/User/settings.json"],
            allowed: "chat.mcp.allowedServers",
            denied: "chat.mcp.deniedServers",
        },
    ],
    tables: &[
        &["servers"],
        &["mcp", "servers"],
        &["settings", "mcp", "servers"],
        &["amp.mcpServers"],
    ],
    variables: &[Variable::Editor, Variable::WorkspaceFolder, Variable::Tilde],
    appends_path: true,
    redirect: Redirect::to("http://127.0.0.1:33418/"),
    ..Host::USUAL
};

pub const DEVIN: Host = Host {
    name: "Devin Desktop",
    user_files: &[
        by_system(
            "XDG/devin/mcp_config.json",
            "XDG/devin/mcp_config.json",
            "CONFIG/devin/mcp_config.json",
        ),
        by_system("XDG/devin/config.json", "XDG/devin/config.json", "CONFIG/devin/config.json"),
    ],
    project_files: &[
        ".devin/mcp_config.json",
        ".devin/mcp_config.local.json",
        ".devin/config.json",
        ".devin/config.local.json",
    ],
    variables: &[Variable::Editor],
    ..Host::USUAL
};

/// Devin Desktop before it had that name.
pub const WINDSURF: Host = Host {
    name: "Windsurf",
    user_files: &["~/.codeium/windsurf/mcp_config.json", "~/.codeium/mcp_config.json"],
    url_key: "serverUrl",
    variables: &[Variable::Editor],
    ..Host::USUAL
};

pub const ZED: Host = Host {
    name: "Zed",
    user_files: &[by_system(
        "XDG/zed/settings.json",
        "~/.config/zed/settings.json",
        "CONFIG/Zed/settings.json",
    )],
    project_files: &[".zed/settings.json"],
    tables: &[&["context_servers"]],
    // The form of earlier versions.
    spellings: &[Spelling::KeysIf {
        present: "/command/path",
        keys: &[("command", "/command/path"), ("args", "/command/args"), ("env", "/command/env")],
    }],
    has_partial_entries: true,
    ..Host::USUAL
};

pub const CLINE: Host = Host {
    name: "Cline",
    user_files: &[
        "~/.cline/data/settings/cline_mcp_settings.json",
        "EDITOR/globalStorage/saoudrizwan.claude-dev/settings/cline_mcp_settings.json",
    ],
    moves: &[
        Move::of("~/.cline/data/settings/cline_mcp_settings.json", "CLINE_MCP_SETTINGS_PATH"),
        Move::of("~/.cline/data", "CLINE_DATA_DIR"),
        Move::of("~/.cline", "CLINE_DIR"),
    ],
    // The form that its command line writes.
    spellings: &[Spelling::KeysIf {
        present: "/transport/type",
        keys: &[
            ("type", "/transport/type"),
            ("command", "/transport/command"),
            ("args", "/transport/args"),
            ("cwd", "/transport/cwd"),
            ("env", "/transport/env"),
            ("url", "/transport/url"),
            ("headers", "/transport/headers"),
        ],
    }],
    types: Types { http: "streamableHttp", ..Types::USUAL },
    variables: &[Variable::Editor],
    ..Host::USUAL
};

pub const ROO: Host = Host {
    name: "Roo Code",
    user_files: &["EDITOR/globalStorage/rooveterinaryinc.roo-cline/settings/*mcp_settings.json"],
    project_files: &[".roo/mcp.json"],
    types: Types { http: "streamable-http", ..Types::USUAL },
    is_strict: true,
    variables: &[Variable::Editor, Variable::WorkspaceFolder],
    ..Host::USUAL
};

pub const KIRO: Host = Host {
    name: "Kiro",
    user_files: &[
        "~/.kiro/settings/mcp.json",
        "~/.kiro/agents/*.json",
        "$KIRO_HOME/settings/mcp.json",
        "$KIRO_HOME/agents/*.json",
    ],
    project_files: &[".kiro/settings/mcp.json", ".kiro/agents/*.json"],
    moves: &[Move::of("$KIRO_HOME", "KIRO_HOME")],
    variables: &[Variable::Braced, Variable::Editor],
    ..Host::USUAL
};

pub const AMAZON_Q: Host = Host {
    name: "Amazon Q",
    user_files: &[
        "~/.aws/amazonq/mcp.json",
        "~/.aws/amazonq/default.json",
        "~/.aws/amazonq/agents/*.json",
        "~/.aws/amazonq/cli-agents/*.json",
    ],
    project_files: &[
        ".amazonq/mcp.json",
        ".amazonq/default.json",
        ".amazonq/agents/*.json",
        ".amazonq/cli-agents/*.json",
    ],
    variables: &[Variable::Editor],
    ..Host::USUAL
};

pub const JUNIE: Host = Host {
    name: "Junie",
    user_files: &["~/.junie/mcp/mcp.json", "$JUNIE_HOME/mcp/mcp.json"],
    project_files: &[".junie/mcp/mcp.json"],
    moves: &[Move::of("$JUNIE_HOME", "JUNIE_HOME")],
    ..Host::USUAL
};

pub const ANTIGRAVITY: Host = Host {
    name: "Antigravity",
    user_files: &["~/.gemini/config/mcp_config.json", "~/.gemini/antigravity*/mcp_config.json"],
    project_files: &[".agents/mcp_config.json"],
    url_key: "serverUrl",
    redirect: Redirect::to("https://antigravity.google/oauth-callback"),
    ..Host::USUAL
};

pub const CONTINUE: Host = Host {
    name: "Continue",
    user_files: &[
        "~/.continue/config.yaml",
        "~/.continue/mcpServers/*.yaml",
        "~/.continue/mcpServers/*.yml",
        "~/.continue/mcpServers/*.json",
    ],
    project_files: &[
        ".continue/mcpServers/*.yaml",
        ".continue/mcpServers/*.yml",
        ".continue/mcpServers/*.json",
    ],
    moves: &[Move::of("~/.continue", "CONTINUE_GLOBAL_DIR")],
    // Only the entries of its YAML files have a `name`. Its JSON files have the usual form.
    spellings: &[Spelling::KeysIf {
        present: "/name",
        keys: &[("headers", "/requestOptions/headers")],
    }],
    types: Types { http: "streamable-http", ..Types::USUAL },
    has_partial_entries: true,
    variables: &[Variable::Template, Variable::Braced],
    env_files: &[".continue/.env", ".env"],
    ..Host::USUAL
};
