//! The processes of a running sandbox.

use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions};

/// A confined program and all that it starts. Dropping this kills them, and waits until they are gone.
pub struct Child {
    /// Init, and then the server. Both are collected only on drop, so their ids stay theirs.
    processes: Vec<Pid>,
    /// Init exits when this closes.
    _lifeline: OwnedFd,
    /// A pidfd of the server.
    server: Option<OwnedFd>,
}

impl Child {
    pub(crate) fn new(processes: Vec<Pid>, lifeline: OwnedFd) -> Self {
        let open = |pid: &Pid| rustix::process::pidfd_open(*pid, PidfdFlags::empty()).ok();
        Self { server: processes.get(1).and_then(open), processes, _lifeline: lifeline }
    }

    /// A descriptor that becomes readable when the program exits.
    pub fn exit_signal(&self) -> io::Result<BorrowedFd<'_>> {
        Ok(self.server.as_ref().ok_or(io::ErrorKind::NotFound)?.as_fd())
    }

    /// How the program exited, if it has.
    pub fn status(&self) -> Option<ExitStatus> {
        let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
        let status =
            rustix::process::waitid(WaitId::Pid(*self.processes.get(1)?), options).ok()??;
        let code = status.exit_status().map(|code| code << 8);
        Some(ExitStatus::from_raw(code.or(status.terminating_signal())?))
    }

    /// Sends TERM, gives the program at most `grace` to exit, and kills what is left. It blocks.
    pub fn end(self, grace: Duration) {
        let Some(Ok(group)) =
            self.processes.first().map(|init| rustix::process::getpgid(Some(*init)))
        else {
            return;
        };
        let _ = rustix::process::kill_process_group(group, Signal::TERM);
        if let (Some(server), Ok(grace)) = (&self.server, Timespec::try_from(grace)) {
            let mut exit = [PollFd::new(server, PollFlags::IN)];
            let _ = retry_on_intr(|| rustix::event::poll(&mut exit, Some(&grace)));
        }
    }
}

impl Drop for Child {
    fn drop(&mut self) {
        if let Some(init) = self.processes.first() {
            let _ = rustix::process::kill_process(*init, Signal::KILL);
        }
        // Init does not finish exiting until the server has been collected.
        for pid in self.processes.iter().rev() {
            let _ =
                retry_on_intr(|| rustix::process::waitid(WaitId::Pid(*pid), WaitIdOptions::EXITED));
        }
    }
}
