use std::fs::{DirBuilder, DirEntry, File, Metadata, OpenOptions};
use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{DirBuilderExt, DirEntryExt, MetadataExt, OpenOptionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::{sleep, timeout};

use super::Pipes;

/// How long the group gets between TERM and KILL.
pub(super) const TERM_TIMEOUT: Duration = Duration::from_secs(1);
/// After KILL, only zombies can be left, and they are their parent's to collect.
const KILL_TIMEOUT: Duration = Duration::from_millis(100);

/// Reads a process group's id, and ends that group at the next line or when its stdin closes. The
/// kernel closes it even if the guard is killed, which no code in the guard could answer for.
const WATCHDOG_SCRIPT: &str = r#"read group || exit; read _; kill -s TERM -- "-$group" && sleep 1; kill -s KILL -- "-$group""#;

/// A child and all that it starts: its process group. Dropping this ends them too.
pub(crate) struct ProcessTree {
    child: Child,
    group: Pid,
    /// `None` on a system with no shell, and once the group has been ended.
    watchdog: Option<Watchdog>,
}

impl ProcessTree {
    /// It is not async: a caller who gave up before the watchdog knew the group would leave an orphan.
    pub fn spawn(mut command: Command) -> io::Result<(Self, Pipes)> {
        let mut watchdog = Watchdog::spawn().ok();
        let mut child = command.process_group(0).spawn()?;
        let group = child
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .ok_or(io::ErrorKind::NotFound)?;
        if let Some(watchdog) = &mut watchdog {
            watchdog.watch(group)?;
        }
        let pipes = Pipes::new(child.stdin.take(), child.stdout.take(), child.stderr.take())?;
        Ok((Self { child, group, watchdog }, pipes))
    }

    /// Waits for the child itself.
    pub async fn wait(&mut self) -> Option<ExitStatus> {
        self.child.wait().await.ok()
    }

    /// Ends whatever is left: TERM, then KILL.
    pub async fn end(&mut self) {
        for (signal, limit) in [(Signal::TERM, TERM_TIMEOUT), (Signal::KILL, KILL_TIMEOUT)] {
            if kill_process_group(self.group, signal).is_err() {
                break;
            }
            let emptied = async {
                self.wait().await;
                while test_kill_process_group(self.group).is_ok() {
                    sleep(Duration::from_millis(10)).await;
                }
            };
            let _ = timeout(limit, emptied).await;
        }
        if let Some(watchdog) = self.watchdog.take() {
            watchdog.cancel().await;
        }
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        if self.watchdog.is_none() && self.child.id().is_some() {
            let _ = kill_process_group(self.group, Signal::KILL);
        }
    }
}

/// A shell that runs [`WATCHDOG_SCRIPT`]. Dropping this makes it end the group.
struct Watchdog {
    /// It is not Tokio's `Child`, which would hold one more descriptor for the whole session.
    shell: Option<std::process::Child>,
    stdin: PipeWriter,
    is_watching: bool,
}

impl Watchdog {
    fn spawn() -> io::Result<Self> {
        let (reader, stdin) = io::pipe()?;
        let shell = std::process::Command::new("/bin/sh")
            .args(["-c", WATCHDOG_SCRIPT, "moorline-watchdog"])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/")
            .process_group(0)
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { shell: Some(shell), stdin, is_watching: false })
    }

    fn watch(&mut self, group: Pid) -> io::Result<()> {
        self.stdin.write_all(format!("{}\n", group.as_raw_nonzero()).as_bytes())?;
        self.is_watching = true;
        Ok(())
    }

    /// Ends the shell before it can signal a group whose id may by then be another's.
    async fn cancel(mut self) {
        if let Some(mut shell) = self.shell.take() {
            let _ = shell.kill();
            let _ = tokio::task::spawn_blocking(move || shell.wait()).await;
        }
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let Some(mut shell) = self.shell.take() else { return };
        if self.is_watching {
            // Closing the pipe is not enough, since a forked process may hold it too.
            let _ = self.stdin.write_all(b"\n");
        } else {
            let _ = shell.kill();
        }
        // It would otherwise stay as a zombie.
        let _ = std::thread::Builder::new().spawn(move || shell.wait());
    }
}

/// Writes without the lock of [`io::stderr`], which a forked child could inherit while it is held.
pub(crate) fn write_stderr(mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        let written = rustix::io::retry_on_intr(|| rustix::io::write(io::stderr(), bytes))?;
        bytes = bytes.get(written..).unwrap_or_default();
    }
    Ok(())
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// The length of an open file, unless it has been deleted. This asks for no timestamp: after that,
/// Linux would have to store a new one with the next write.
#[cfg(target_os = "linux")]
pub(crate) fn length_unless_deleted(file: &File) -> Option<u64> {
    use rustix::fs::{AtFlags, StatxFlags, statx};
    let file = statx(file, c"", AtFlags::EMPTY_PATH, StatxFlags::SIZE | StatxFlags::NLINK).ok()?;
    (file.stx_nlink > 0).then_some(file.stx_size)
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn length_unless_deleted(file: &File) -> Option<u64> {
    let file = file.metadata().ok()?;
    (file.nlink() > 0).then_some(file.len())
}

pub(crate) fn inode(entry: &DirEntry) -> u64 {
    entry.ino()
}

/// The inode of a file that has more than one name.
pub(crate) fn shared_inode(file: &Metadata) -> Option<u64> {
    (file.is_file() && file.nlink() > 1).then(|| file.ino())
}

/// Creates `folder` and its parents for the owner alone.
pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(folder)
}

/// Options that create a file for the owner alone.
pub(crate) fn private_file() -> OpenOptions {
    OpenOptions::new().mode(0o600).clone()
}

pub(crate) fn into_pipe(stdout: ChildStdout) -> io::Result<PipeReader> {
    stdout.into_owned_fd().map(PipeReader::from)
}

pub(crate) fn has_unread_bytes(pipe: impl AsFd) -> bool {
    rustix::io::ioctl_fionread(pipe).is_ok_and(|count| count > 0)
}
