//! One module for each command.

pub mod audit;
pub mod call;
pub mod check;
mod field_diff;
pub mod review;
pub mod run;
pub mod tools;
