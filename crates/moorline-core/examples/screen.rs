//! Screens definitions for `scripts/measure-poisoning`.
//!
//! Reads one JSON value a line from standard input, and writes for each a line with its findings.

use std::error::Error;

use moorline_core::poison::screen;
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        let definition: Value = serde_json::from_str(&line?)?;
        let findings = screen(&definition);
        let rows = findings
            .iter()
            .map(|found| json!({"rule": found.rule, "path": found.path, "excerpt": found.excerpt}));
        println!("{}", rows.collect::<Value>());
    }
    Ok(())
}
