//! Evaluates conditions without a disk.
#![allow(dead_code, reason = "each test file uses a part")]

use moorline_eval::{Arguments, Condition, Facts, Paths};
use serde_json::Value;

/// Takes a path for inside a folder if its text starts with the folder's.
pub struct Prefixes;

impl Paths for Prefixes {
    fn inside(&self, path: &str, folder: &str) -> Result<bool, String> {
        if path.contains("..") { Err("unclear".to_owned()) } else { Ok(path.starts_with(folder)) }
    }
}

pub const NO_TOOL: Facts<'static> = Facts { tool: None, paths: &Prefixes };

pub fn evaluate(source: &str, arguments: &Value) -> Result<bool, String> {
    Condition::compile(source)
        .unwrap_or_else(|error| panic!("{source}: {error:?}"))
        .evaluate_with(&Arguments::new(&arguments.to_string()), &NO_TOOL)
        .map_err(|error| error.to_string())
}
