//! One module for each command.

pub mod approve;
pub mod audit;
pub mod call;
pub mod check;
pub mod diff;
pub mod dismiss;
pub mod init;
pub mod login;
pub mod run;
pub mod status;
pub mod tools;
pub mod unwrap;
pub mod update;
pub mod verify;
