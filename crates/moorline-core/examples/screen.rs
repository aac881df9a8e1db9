//! Screens definitions for `scripts/measure-poisoning`.
//!
//! Reads one listing a line from standard input, as a JSON array of definitions. For each it writes a line
//! with an array that holds every definition's findings, those of the rules and those of the model.

use std::error::Error;

use moorline_core::poison::{Budget, Finding, Siblings, screen, suspicions};
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        let listing: Vec<Value> = serde_json::from_str(&line?)?;
        let siblings = Siblings::new(listing.iter().filter_map(|item| item.get("name")?.as_str()));
        let mut budget = Budget::new();
        let mut answers = Vec::new();
        for definition in &listing {
            let mut rows: Vec<_> = screen(definition).iter().map(|it| row(it, false)).collect();
            for suspicion in suspicions(definition, &siblings, &mut budget) {
                let in_name = suspicion.in_key || suspicion.pointer == "/name";
                rows.push(row(&suspicion.finding, in_name));
            }
            answers.push(Value::Array(rows));
        }
        println!("{}", Value::Array(answers));
    }
    Ok(())
}

/// A name or a key cannot be trimmed, so a suspicion `in_name` hides the tool.
fn row(finding: &Finding, in_name: bool) -> Value {
    json!({"rule": finding.rule, "path": finding.path, "excerpt": finding.excerpt, "in_name": in_name})
}
