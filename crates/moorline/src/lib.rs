//! A guard for clients of the Model Context Protocol.
//!
//! Moorline binds each server in `policy.yaml` to the command or URL that reaches it, pins DNS, and
//! stops forbidden, changed, poisoned and malformed tool traffic. Each function here returns
//! [`rmcp`]'s own client, after the handshake and all identity checks.
//!
//! ```no_run
//! use moorline::rmcp::model::CallToolRequestParams;
//! use moorline::{Command, secure_stdio_session};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let server = Command::new("node").args(["build/index.js"]);
//! let session = secure_stdio_session(server, "policy.yaml").await?;
//! let result = session.call_tool(CallToolRequestParams::new("query_db")).await?;
//! session.cancel().await?;
//! # Ok(())
//! # }
//! ```
//!
//! [`Connection`] is the layer below: raw messages in and out, for any other client.

mod account;
mod adapter;
mod byte_limit;
mod connection;
mod disk;
mod driver;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod launch;
mod net;
mod oauth;
mod open;
mod options;
mod os;
mod package;
mod queue;
mod relay_task;
mod session;
mod stderr;
mod store;
mod task;
mod transport;
mod update;
mod workers;

pub use connection::Connection;
pub use moorline_core::guard::Integrity;
pub use moorline_core::origin::{Command, Remote, Target};
pub use moorline_core::{Error, Result};
pub use options::Options;
pub use rmcp;
pub use session::{
    Session, mcp_guard, secure_http_session, secure_sse_session, secure_stdio_session,
};

/// What Moorline's own command line and bindings share with the library. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::account::{log_in, log_out};
    pub use crate::adapter::*;
    pub use crate::byte_limit::Reservation;
    pub use crate::disk::RealDisk;
    pub use crate::launch::sandbox::{BACKUPS_FOLDER, UNDO_RECORD};
    pub use crate::net::Resolver;
    pub use crate::oauth::{finish_refreshes, login_command, needs_login};
    pub use crate::open::load_managed_policies;
    pub use crate::os::PLATFORM;
    #[cfg(target_os = "linux")]
    pub use crate::os::{RelayStream, RelayThread};
    pub use crate::package::{PackagePinFile, as_trial, changed_installation};
    pub use crate::relay_task::spawn as spawn_relay_task;
    pub use crate::stderr::{flush_stderr, notice};
    pub use crate::store::*;
    pub use crate::transport::{Lines, Upstream, write_line};
    pub use crate::update::PackageUpdate;
}
