//! Screens definitions for `scripts/measure-poisoning`.
//!
//! Reads one listing a line from standard input, as a JSON array of definitions. For each it writes a line
//! with an array that holds every definition's findings, those of the rules and those of the model.

use std::error::Error;

use moorline_core::poison::{Budget, Siblings, screen, suspicions};
use serde_json::{Value, json};

fn main() -> Result<(), Box<dyn Error>> {
    for line in std::io::stdin().lines() {
        let listing: Vec<Value> = serde_json::from_str(&line?)?;
        let siblings = Siblings::new(listing.iter().filter_map(|item| item.get("name")?.as_str()));
        let mut budget = Budget::new();
        let mut answers = Vec::new();
        for definition in &listing {
            let mut findings = screen(definition);
            for suspicion in suspicions(definition, &siblings, &mut budget) {
                findings.push(suspicion.finding);
            }
            let rows = findings.iter().map(
                |found| json!({"rule": found.rule, "path": found.path, "excerpt": found.excerpt}),
            );
            answers.push(rows.collect());
        }
        println!("{}", Value::Array(answers));
    }
    Ok(())
}
