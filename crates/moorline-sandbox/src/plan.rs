//! What a caller asks for, and how that can fail.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::path::PathBuf;

/// What a confined process sees.
pub struct Plan {
    /// Its whole file system, by absolute paths that go through no symbolic link. The folders above
    /// these paths are there too, and hold nothing else.
    pub mounts: BTreeMap<PathBuf, Mount>,
    /// The folder that it runs in.
    pub cwd: PathBuf,
    /// A network of its own; `None` shares the machine's.
    pub network: Option<Network>,
    /// What must be denied before the program runs.
    pub probe: Probe,
}

/// What is at one path.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mount {
    /// The machine's file or folder of the same path.
    Shared {
        /// Whether it can be changed.
        writable: bool,
    },
    /// An empty, writable folder in memory.
    Private,
    /// A read-only folder that holds only what is mounted in it.
    Empty {
        /// Whether its names can be listed.
        listable: bool,
    },
    /// A read-only file with this text. With none, it cannot be opened.
    File(Option<String>),
    /// A symbolic link with this text, unless the folder that holds it is shared.
    Link(PathBuf),
    /// A folder, unless the folder that holds it is shared.
    Folder,
    /// A `/proc` with the confined processes alone.
    Processes,
    /// A `/dev/pts` of its own.
    Terminals,
}

/// A network with no way out, in which every address is local. The caller gets [`crate::Sockets`] in it.
pub struct Network {
    /// Where to listen for TCP connections from the start.
    pub listeners: Vec<SocketAddr>,
    /// How many IPv4 TCP sockets the caller wants to bind later.
    pub unbound: usize,
}

/// Files that the caller can open, and the confined process must not.
pub struct Probe {
    /// One to try to read.
    pub unreadable: PathBuf,
    /// One to try to open for writing. Nothing is written.
    pub unwritable: PathBuf,
}

/// Why a process was not started.
#[derive(Debug)]
pub enum Failure {
    /// This machine cannot confine a process. The text says what is missing.
    Unavailable(String),
    /// This path of the plan could not be set up.
    Path(PathBuf, io::Error),
    /// The program could not be executed.
    Program(io::Error),
}
