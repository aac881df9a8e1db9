//! What differs between operating systems.

#[cfg(target_os = "linux")]
mod linux;
mod per_process;
#[cfg(target_os = "linux")]
mod relay_thread;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(target_os = "linux")]
pub(crate) use linux::NamespaceTree;
use moorline_core::Platform;
pub(crate) use per_process::PerProcess;
#[cfg(target_os = "linux")]
pub use relay_thread::{RelayStream, RelayThread};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout};
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

/// The system that this was built for.
pub const PLATFORM: Platform = if cfg!(windows) {
    Platform::Windows
} else if cfg!(target_os = "macos") {
    Platform::MacOs
} else {
    Platform::Linux
};

/// The standard streams of a child.
pub(crate) struct Pipes {
    pub stdin: ChildStdin,
    pub stdout: ChildStdout,
    pub stderr: ChildStderr,
}

impl Pipes {
    fn new(
        stdin: Option<ChildStdin>,
        stdout: Option<ChildStdout>,
        stderr: Option<ChildStderr>,
    ) -> std::io::Result<Self> {
        match (stdin, stdout, stderr) {
            (Some(stdin), Some(stdout), Some(stderr)) => Ok(Self { stdin, stdout, stderr }),
            _ => Err(std::io::Error::other("its streams are not pipes")),
        }
    }
}
