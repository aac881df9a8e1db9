//! The options of one session, and the limits that hold for all.

use crate::Error;
use crate::origin::Location;
use crate::secret::Secrets;
use crate::text::{excerpt, quote};

/// The most tools in a listing.
pub const MAX_TOOLS: usize = 10_000;
/// The most pages in a listing.
pub const MAX_PAGES: usize = 1_000;
/// The most bytes in one definition, or in the instructions. It bounds the work of the screen.
pub const MAX_DEFINITION: usize = 1 << 20;
/// The most levels of nesting in one definition. It bounds the stack that compiling a schema takes.
pub const MAX_DEFINITION_DEPTH: usize = 128;
/// The most bytes in all the pages of a listing: room for [`MAX_TOOLS`] of the usual size.
pub const MAX_LISTING: usize = 24 << 20;
/// The most pending requests in each direction.
pub const MAX_PENDING: usize = 65_536;
/// The most bytes in the ids of the pending requests of one direction.
pub const MAX_PENDING_IDS: usize = 8 << 20;

/// When the guard checks a server's tools against their pins.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub enum Integrity {
    /// At each listing, and again after the server says that its tools changed.
    #[default]
    Snapshot,
    /// Before every call.
    Strict,
}

impl std::str::FromStr for Integrity {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        match text {
            "snapshot" => Ok(Self::Snapshot),
            "strict" => Ok(Self::Strict),
            _ => Err(Error::Configuration(format!(
                "integrity is `snapshot` or `strict`, not {}.",
                quote(text)
            ))),
        }
    }
}

/// What a guard needs to know besides its server's identity.
#[derive(Debug, Clone)]
pub struct Settings {
    /// When tools are checked.
    pub integrity: Integrity,
    /// Whether to record nothing, and hide what has no pin.
    pub locked: bool,
    /// Whether the transport is Streamable HTTP, which mirrors requests in headers.
    pub http: bool,
    /// Whether the transport can lose its session and turn requests away.
    pub remote: bool,
    /// The most bytes in a message.
    pub max_message: usize,
    /// The seconds that a handshake, or a request of the guard's own, may take.
    pub handshake_timeout: u64,
    /// The number of the guard's first own request. It should be far from the client's ids, and
    /// differ between sessions, since guards can be chained.
    pub first_own_id: u64,
    /// The options with which a command in any folder finds this session's policy and lock.
    pub file_options: String,
    /// The secrets that the server was given. They are kept out of its pins.
    pub secrets: Secrets,
    /// Where the server runs.
    pub location: Location,
    /// A random text, from which the guard makes names that a server must not be able to guess.
    pub seed: String,
}

impl Settings {
    /// How to see what is held back of the server `key`. It begins with words that are in no host's
    /// entry, because Claude Code blanks out those that are.
    pub(crate) fn review_advice(&self, key: &str) -> String {
        let diff = format!("moorline diff {} {}", excerpt(key, 100), self.file_options);
        format!("run `moorline status`, or `{diff}`")
    }
}
