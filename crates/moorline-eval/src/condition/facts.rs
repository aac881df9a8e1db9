//! What a condition may know of a call besides its arguments.

use cel::Value;

/// The tool that is called, which a condition reads as `tool`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolFacts {
    /// `tool.name`.
    pub name: String,
    /// `tool.readOnlyHint`.
    pub read_only: bool,
    /// `tool.destructiveHint`.
    pub destructive: bool,
    /// `tool.idempotentHint`.
    pub idempotent: bool,
    /// `tool.openWorldHint`.
    pub open_world: bool,
}

/// Answers `inside(path, folder)` for one server.
pub trait Paths {
    /// Whether `path` is `folder` or lies below it. An error says why that cannot be told, and holds
    /// nothing of `path`.
    fn inside(&self, path: &str, folder: &str) -> Result<bool, String>;
}

/// The context of one evaluation.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    /// Without it, reading `tool` is an error.
    pub tool: Option<&'a ToolFacts>,
    /// How the server reads paths.
    pub paths: &'a dyn Paths,
}

/// For an evaluation that must not depend on the disk.
pub(super) struct UnknownPaths;

impl Paths for UnknownPaths {
    fn inside(&self, _: &str, _: &str) -> Result<bool, String> {
        Err("the server's folders are not known".to_owned())
    }
}

/// A field of `tool`.
#[derive(Clone, Copy, Debug)]
pub(super) enum ToolField {
    Name,
    ReadOnly,
    Destructive,
    Idempotent,
    OpenWorld,
}

impl ToolField {
    pub const ALL: [(&str, Self); 5] = [
        ("name", Self::Name),
        ("readOnlyHint", Self::ReadOnly),
        ("destructiveHint", Self::Destructive),
        ("idempotentHint", Self::Idempotent),
        ("openWorldHint", Self::OpenWorld),
    ];

    pub fn of(self, tool: &ToolFacts) -> Value {
        match self {
            Self::Name => tool.name.as_str().into(),
            Self::ReadOnly => tool.read_only.into(),
            Self::Destructive => tool.destructive.into(),
            Self::Idempotent => tool.idempotent.into(),
            Self::OpenWorld => tool.open_world.into(),
        }
    }
}
