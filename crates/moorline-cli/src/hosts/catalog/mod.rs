//! What Moorline knows of each host. These files hold facts only; `settings/` acts on them.
//!
//! To add a host, write its [`Host`], add it to [`HOSTS`], and give it a case in `tests/test_host_catalog.py`.

mod agents;
mod claude;
mod codex;
mod description;
mod editors;
mod gemini;
pub mod keys;

pub use description::*;

/// Where two hosts read one file, the earlier one is named for it.
pub const HOSTS: &[&Host] = &[
    &claude::DESKTOP,
    &claude::CODE,
    &editors::CURSOR,
    &editors::DEVIN,
    &editors::WINDSURF,
    &gemini::GEMINI,
    &codex::CODEX,
    &agents::AMP,
    &editors::VS_CODE,
    &agents::COPILOT,
    &editors::ZED,
    &editors::CLINE,
    &editors::ROO,
    &editors::KIRO,
    &editors::AMAZON_Q,
    &editors::JUNIE,
    &editors::ANTIGRAVITY,
    &editors::CONTINUE,
    &agents::LM_STUDIO,
    &agents::OPENCODE,
    &gemini::QWEN,
    &agents::GOOSE,
];

/// For a file given with `--config` that is no known host's.
pub const OTHER: Host = Host { name: "Other host", variables: &[Variable::Editor], ..Host::USUAL };
