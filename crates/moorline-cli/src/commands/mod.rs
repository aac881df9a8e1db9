//! One module for each command.

pub mod audit;
mod audit_reader;
pub mod call;
pub mod check;
mod field_diff;
pub mod init;
pub mod login;
pub mod review;
pub mod run;
pub mod status;
pub mod tools;
pub mod unwrap;
