//! The transports. Each moves raw messages between a server and its [`Port`], and leaves every
//! decision about them to the guard.

mod lent_output;
mod lines;
mod local_io;
mod port;
pub(crate) mod remote;
mod stdio;
mod upstream;

pub(crate) use lent_output::{Borrowed, OutputLoan};
pub use lines::{Lines, write_line};
pub(crate) use local_io::LocalIo;
pub(crate) use port::{Events, Outbox, Port};
pub(crate) use remote::open_remote;
pub(crate) use stdio::open_stdio;
pub use upstream::Upstream;
