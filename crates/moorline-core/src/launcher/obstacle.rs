//! Why a command's package cannot be pinned.

use std::fmt;

use crate::secret::display_word;
use crate::text::quote;

/// Why a command's package cannot be pinned. It prints as the end of a sentence, with what to do.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Obstacle {
    /// The command starts no launcher.
    NotALauncher,
    /// It is a launcher whose lock files Moorline does not read.
    OtherLauncher(String),
    /// It runs a container image.
    Container,
    /// This program starts the launcher, and may do anything else besides.
    Wrapped(String),
    /// A shell would read the command, and may make another of it.
    ShellSyntax,
    /// It names no package.
    NoPackage,
    /// This word is a path, a URL or a repository, or is no package at all.
    NotFromRegistry(String),
    /// The meaning of this option would be lost.
    UnsupportedOption(String),
    /// This option is the last word, and needs a value.
    MissingValue(String),
}

impl Obstacle {
    /// The whole message for the entry `name`, which has `pin_package`.
    pub fn explain(&self, name: &str) -> String {
        format!("{} has `pin_package`, and cannot be pinned: {self}.", quote(name))
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |word: &str| quote(&display_word(word));
        match self {
            Self::NotALauncher => f.write_str(
                "the command is not `npx`, `npm exec`, `uvx`, `uv tool run` or `pipx run`. For a server that is \
                 already on disk, use `pin_files`",
            ),
            Self::OtherLauncher(name) => {
                write!(f, "{} is not a launcher that can be pinned. Start the package with `npx`", shown(name))
            }
            Self::Container => f.write_str(
                "the command runs a container image, which is pinned by naming its digest, as in IMAGE@sha256:DIGEST",
            ),
            Self::Wrapped(name) => write!(
                f,
                "the launcher is started by {}, which decides what really runs. Make the launcher the `command`",
                shown(name)
            ),
            Self::ShellSyntax => f.write_str(
                "a shell reads part of the command, and decides what really runs. Give the launcher plain arguments",
            ),
            Self::NoPackage => f.write_str("the command names no package"),
            Self::NotFromRegistry(word) => write!(
                f,
                "{} is not a package of a registry, so no registry has its digest. For a folder or a file, use \
                 `pin_files`",
                shown(word)
            ),
            Self::UnsupportedOption(name) => write!(
                f,
                "a pinned package starts without its launcher, so the option {} would be lost. Remove it",
                shown(name)
            ),
            Self::MissingValue(name) => write!(f, "the option {} has no value", shown(name)),
        }
    }
}
