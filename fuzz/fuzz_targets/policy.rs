//! Any text is a policy that can be used, or an error that names the file and is safe to print.
#![no_main]

use std::path::Path;

use moorline_core::origin::ServerPaths;
use moorline_core::policy::{Action, Policy};
use moorline_eval::Facts;

fn assert_printable(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}

libfuzzer_sys::fuzz_target!(|source: &str| {
    let policy = match Policy::parse(source, Path::new("/policy.yaml")) {
        Ok(policy) => policy,
        Err(error) => {
            assert!(error.message().contains("policy.yaml"), "{error}");
            return assert_printable(error.message());
        }
    };
    policy.warnings().iter().for_each(|warning| assert_printable(&warning.message));
    let arguments = r#"{"sql": "SELECT 1", "n": 7, "list": [1.5, "é", null], "map": {"a": true}}"#;
    for entry in policy.entries.values() {
        for rule in entry.rules.iter().take(8) {
            // A tool that is not listed can never be called.
            let listed = entry.rules.at_best(&rule.name, policy.default_action);
            let facts = Facts { tool: None, paths: &ServerPaths::remote("/".into()) };
            let (called, _) =
                entry.rules.decide(&rule.name, arguments, &facts, policy.default_action);
            assert!(listed.action != Action::Block || called.action == Action::Block);
        }
        if let Some(range) = &entry.version {
            _ = ["1.2.3-next.1", "2026.08.31", "1!2rc1", ""].map(|version| range.allows(version));
        }
    }
});
