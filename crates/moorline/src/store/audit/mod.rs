//! The audit log: one JSON line for each decision.

mod files;
mod line;
mod record;
mod subscriber;
mod time_text;
mod writer;

pub use files::audit_files;
pub use record::{AUDIT_FORMAT, AuditRecord};
pub(crate) use subscriber::Subscriber;
pub(crate) use writer::{AuditOptions, Auditor};
