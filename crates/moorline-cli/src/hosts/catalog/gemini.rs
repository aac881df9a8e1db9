//! Gemini CLI, and Qwen Code, which began as a fork of it.

use super::description::*;

const GEMINI_SYSTEM: &str = by_system(
    "/etc/gemini-cli/settings.json",
    "/Library/Application Support/GeminiCli/settings.json",
    "C:/ProgramData/gemini-cli/settings.json",
);
const GEMINI_DEFAULTS: &str = by_system(
    "/etc/gemini-cli/system-defaults.json",
    "/Library/Application Support/GeminiCli/system-defaults.json",
    "C:/ProgramData/gemini-cli/system-defaults.json",
);
const GEMINI_LAYERS: Files =
    &[GEMINI_DEFAULTS, "~/.gemini/settings.json", ".gemini/settings.json", GEMINI_SYSTEM];

pub const GEMINI: Host = Host {
    name: "Gemini CLI",
    user_files: &["~/.gemini/settings.json"],
    project_files: &[".gemini/settings.json"],
    managed_files: &[GEMINI_DEFAULTS, GEMINI_SYSTEM],
    plugin_files: &["~/.gemini/extensions/*/gemini-extension.json"],
    moves: &[
        Move { variable: "GEMINI_CLI_HOME", from: "~/.gemini", to: ".gemini" },
        Move::of(GEMINI_SYSTEM, "GEMINI_CLI_SYSTEM_SETTINGS_PATH"),
        Move::of(GEMINI_DEFAULTS, "GEMINI_CLI_SYSTEM_DEFAULTS_PATH"),
    ],
    lists: &[
        List::Disabled { files: GEMINI_LAYERS, keys: &[&["mcp", "excluded"]] },
        List::AllowedNames { files: GEMINI_LAYERS, keys: &["mcp", "allowed"] },
        List::Enablement { files: &["~/.gemini/mcp-server-enablement.json"] },
    ],
    url_key: "httpUrl",
    prefers_url: true,
    variables: &[Variable::Braced, Variable::Bare],
    env_files: &[".gemini/.env", ".env"],
    passes: Passes::AllButSecrets,
    redirect: Redirect::to("http://localhost/oauth/callback"),
    ..Host::USUAL
};

const QWEN_SYSTEM: &str = by_system(
    "/etc/qwen-code/settings.json",
    "/Library/Application Support/QwenCode/settings.json",
    "C:/ProgramData/qwen-code/settings.json",
);
const QWEN_DEFAULTS: &str = by_system(
    "/etc/qwen-code/system-defaults.json",
    "/Library/Application Support/QwenCode/system-defaults.json",
    "C:/ProgramData/qwen-code/system-defaults.json",
);
const QWEN_LAYERS: Files =
    &[QWEN_DEFAULTS, "~/.qwen/settings.json", ".qwen/settings.json", QWEN_SYSTEM];

pub const QWEN: Host = Host {
    name: "Qwen Code",
    user_files: &["~/.qwen/settings.json"],
    project_files: &[".mcp.json", ".qwen/settings.json"],
    managed_files: &[QWEN_DEFAULTS, QWEN_SYSTEM],
    plugin_files: &["~/.qwen/extensions/*/qwen-extension.json", "~/.qwen/extensions/*/mcp.json"],
    moves: &[
        Move::of("~/.qwen", "QWEN_HOME"),
        Move::of(QWEN_SYSTEM, "QWEN_CODE_SYSTEM_SETTINGS_PATH"),
        Move::of(QWEN_DEFAULTS, "QWEN_CODE_SYSTEM_DEFAULTS_PATH"),
    ],
    lists: &[
        List::Disabled { files: QWEN_LAYERS, keys: &[&["mcp", "excluded"]] },
        List::AllowedNames { files: QWEN_LAYERS, keys: &["mcp", "allowed"] },
    ],
    has_name_patterns: true,
    env_files: &[".qwen/.env", ".env"],
    passes: Passes::Unknown,
    redirect: Redirect::to("http://localhost:7777/oauth/callback"),
    ..GEMINI
};
