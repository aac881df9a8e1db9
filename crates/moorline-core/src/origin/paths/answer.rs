//! One answer from several readings, or the reason why there is none.

use std::fmt;

/// The answer of all the readings, if they have one.
pub(super) fn unanimous(answers: &[bool]) -> Option<bool> {
    answers.first().copied().filter(|first| answers.iter().all(|answer| answer == first))
}

/// Why the guard cannot tell whether a path is inside a folder. The model reads this, and can often
/// correct its call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Unclear {
    TooLong,
    Nul,
    NotAFile,
    OtherMachine,
    Drive,
    Variable,
    UnknownHome,
    UnknownStart,
    Unresolved,
    StartsDisagree,
    ReadingsDisagree,
    NotComparable,
}

impl fmt::Display for Unclear {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::TooLong => "the path is too long, or has too many readings",
            Self::Nul => "the path has a NUL character",
            Self::NotAFile => "the path is a URL that does not name a file",
            Self::OtherMachine => "the path names another machine",
            Self::Drive => "the path has a drive or lacks one, against the custom of this system",
            Self::Variable => "the path starts with a variable, which some servers expand",
            Self::UnknownHome => {
                "the path starts with a home folder that is not known; send an absolute path"
            }
            Self::UnknownStart => {
                "the path is relative, and the server's folder is not known; send an absolute path"
            }
            Self::Unresolved => {
                "the path or the folder cannot be followed: links form a loop or lead through /proc, \
                 or a folder cannot be searched"
            }
            Self::StartsDisagree => {
                "the path is relative, and is inside the folder from only some of the places where \
                 the server may start it; send an absolute path"
            }
            Self::ReadingsDisagree => {
                "servers read this path in different ways, and only some are inside the folder; \
                 send a plain absolute path without `..`"
            }
            Self::NotComparable => {
                "the server is remote, and the path does not start as the folder does: both must be \
                 absolute, or both relative"
            }
        })
    }
}
