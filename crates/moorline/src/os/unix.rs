use std::fs::{DirBuilder, Metadata, OpenOptions};
use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group, test_kill_process_group};
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::Pipes;

/// How long the group gets between TERM and KILL.
const TERM_GRACE: Duration = Duration::from_secs(1);

/// Reads a process group's id, and ends that group when its stdin closes. The kernel closes it even
/// if the guard is killed, which no code in the guard could answer for.
const WATCHDOG: &str = r#"read group || exit; read _; kill -s TERM -- "-$group" && sleep 1; kill -s KILL -- "-$group""#;

/// A child and all that it starts: its process group. Dropping this ends them too.
pub(crate) struct ProcessTree {
    child: Child,
    group: Pid,
    /// `None` on a system with no shell.
    watchdog: Option<Child>,
    _leash: PipeWriter,
}

impl ProcessTree {
    /// It is not async: a caller who gave up before the watchdog knew the group would leave an orphan.
    pub fn spawn(mut command: Command) -> io::Result<(Self, Pipes)> {
        let (collar, mut leash) = io::pipe()?;
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", WATCHDOG, "moorline-watchdog"])
            .env_clear()
            .env("PATH", "/usr/bin:/bin")
            .current_dir("/");
        let watchdog = shell
            .process_group(0)
            .stdin(collar)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .ok();

        let mut child = command.process_group(0).spawn()?;
        let group = child
            .id()
            .and_then(|id| Pid::from_raw(id.try_into().ok()?))
            .ok_or(io::ErrorKind::NotFound)?;
        leash.write_all(format!("{}\n", group.as_raw_nonzero()).as_bytes())?;
        let pipes = Pipes::new(child.stdin.take(), child.stdout.take(), child.stderr.take())?;
        Ok((Self { child, group, watchdog, _leash: leash }, pipes))
    }

    /// Waits for the child itself.
    pub async fn wait(&mut self) -> Option<ExitStatus> {
        self.child.wait().await.ok()
    }

    /// Ends whatever is left: TERM, then KILL.
    pub async fn end(&mut self) {
        for signal in [Signal::TERM, Signal::KILL] {
            if kill_process_group(self.group, signal).is_err() {
                break;
            }
            let emptied = async {
                self.wait().await;
                while test_kill_process_group(self.group).is_ok() {
                    sleep(Duration::from_millis(10)).await;
                }
            };
            // After KILL, only zombies can be left, and they are their parent's to collect.
            let _ =
                timeout(if signal == Signal::TERM { TERM_GRACE } else { TERM_GRACE / 10 }, emptied)
                    .await;
        }
        if let Some(watchdog) = &mut self.watchdog {
            let _ = watchdog.kill().await;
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

pub(crate) fn is_program(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.mode() & 0o111 != 0)
}

/// Whether an open file has been deleted.
pub(crate) fn is_unlinked(file: &Metadata) -> bool {
    file.nlink() == 0
}

/// Creates `folder` and its parents for the owner alone.
pub(crate) fn create_private_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().mode(0o700).recursive(true).create(folder)
}

/// Options that create a file for the owner alone.
pub(crate) fn private_file() -> OpenOptions {
    OpenOptions::new().mode(0o600).clone()
}
