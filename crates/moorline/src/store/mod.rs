//! Moorline's files: the lock, the audit log and the state folder.

mod transaction;

pub use transaction::Transaction;
