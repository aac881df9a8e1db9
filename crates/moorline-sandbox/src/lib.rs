//! Starts a process in Linux namespaces, with no privilege and no helper program.
//!
//! This crate decides nothing: a [`Plan`] says what the process sees. Starting takes three processes:
//!
//! 1. The caller's child makes the namespaces, starts the other two as the caller's children, and exits.
//! 2. *Init* is process 1 of the namespace. It waits for a socket from the caller to close, and the
//!    kernel then kills every process inside. So nothing outlives a caller that is killed.
//! 3. The *server* builds its file system, gives up its rights, checks that it has, and executes.
//!
//! The caller may have threads, as Python and Node do. So everything is prepared before the fork,
//! and the code that runs after it makes system calls only: it neither allocates nor takes a lock.
#![cfg(target_os = "linux")]

mod child;
mod enter;
mod mounts;
mod network;
mod plan;
mod report;
mod rights;
mod spawn;
#[allow(unsafe_code)]
mod system;

pub use child::Child;
pub use network::Sockets;
pub use plan::{Failure, Mount, Network, Plan, Probe};
pub use spawn::{Started, spawn};
