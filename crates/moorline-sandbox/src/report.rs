//! What the new processes tell the caller, over a socket, before the program runs.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{BorrowedFd, OwnedFd};

use rustix::io::Errno;
use rustix::net::{
    AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, SocketFlags, SocketType,
};
use rustix::process::Pid;

/// How many descriptors go in one message. The kernel takes 253.
pub const BATCH: usize = 64;

const PROCESS: i32 = 0;
const SOCKETS: i32 = 1;
const STAGE: i32 = 2;
const MOUNT: i32 = 3;

/// What was being done when entering the sandbox failed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    Namespaces,
    Network,
    FileSystem,
    Rights,
    Probe,
}

const STAGES: [Stage; 5] =
    [Stage::Namespaces, Stage::Network, Stage::FileSystem, Stage::Rights, Stage::Probe];

/// Where entering the sandbox failed.
#[derive(Debug, Clone, Copy)]
pub enum Place {
    Stage(Stage),
    /// The step of this index among the mounts.
    Mount(usize),
}

pub type Fault = (Place, Errno);

/// Labels an error with its stage.
pub fn at(stage: Stage) -> impl Fn(Errno) -> Fault {
    move |error| (Place::Stage(stage), error)
}

/// The sending end, and the receiving one.
pub fn channel() -> io::Result<(Reporter, OwnedFd)> {
    let flags = SocketFlags::CLOEXEC | SocketFlags::NONBLOCK;
    let (sender, receiver) =
        rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, flags, None)?;
    Ok((Reporter(sender), receiver))
}

/// Sends messages of a kind and a number. It does not allocate.
pub struct Reporter(OwnedFd);

impl Reporter {
    pub fn process(&self, pid: Pid) -> rustix::io::Result<()> {
        self.send(PROCESS, pid.as_raw_nonzero().get(), &[])
    }

    /// At most [`BATCH`] of them.
    pub fn sockets(&self, sockets: &[BorrowedFd<'_>]) -> rustix::io::Result<()> {
        self.send(SOCKETS, 0, sockets)
    }

    pub fn failure(&self, place: Place) {
        let _ = match place {
            Place::Stage(stage) => self.send(STAGE, stage as i32, &[]),
            Place::Mount(index) => self.send(MOUNT, index.try_into().unwrap_or(i32::MAX), &[]),
        };
    }

    fn send(&self, kind: i32, number: i32, sockets: &[BorrowedFd<'_>]) -> rustix::io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if !sockets.is_empty() && !control.push(SendAncillaryMessage::ScmRights(sockets)) {
            return Err(Errno::MSGSIZE);
        }
        let (kind, number) = (kind.to_ne_bytes(), number.to_ne_bytes());
        let parts = [IoSlice::new(&kind), IoSlice::new(&number)];
        rustix::net::sendmsg(&self.0, &parts, &mut control, SendFlags::NOSIGNAL).map(drop)
    }
}

/// All that was sent.
#[derive(Default)]
pub struct Report {
    /// Init, and then the server.
    pub processes: Vec<Pid>,
    pub sockets: Vec<OwnedFd>,
    pub failure: Option<Place>,
}

impl Report {
    /// Reads what is waiting in `receiver`.
    pub fn read(receiver: &OwnedFd) -> Self {
        let mut report = Self::default();
        loop {
            let (mut kind, mut number) = ([0; 4], [0; 4]);
            let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(BATCH))];
            let mut control = RecvAncillaryBuffer::new(&mut space);
            let mut parts = [IoSliceMut::new(&mut kind), IoSliceMut::new(&mut number)];
            let flags = RecvFlags::CMSG_CLOEXEC;
            let received = rustix::net::recvmsg(receiver, &mut parts, &mut control, flags);
            if !received.is_ok_and(|message| message.bytes > 0) {
                return report;
            }
            for message in control.drain() {
                if let RecvAncillaryMessage::ScmRights(sockets) = message {
                    report.sockets.extend(sockets);
                }
            }
            let number = i32::from_ne_bytes(number);
            let index = usize::try_from(number).unwrap_or_default();
            match i32::from_ne_bytes(kind) {
                PROCESS => report.processes.extend(Pid::from_raw(number)),
                STAGE => report.failure = STAGES.get(index).copied().map(Place::Stage),
                MOUNT => report.failure = Some(Place::Mount(index)),
                _ => {}
            }
        }
    }
}
