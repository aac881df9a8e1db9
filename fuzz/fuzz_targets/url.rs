//! Two lines: the URL in a policy, and the URL that a caller asks for. With one line, the policy is fixed.
#![no_main]

#[path = "../../crates/moorline-core/tests/properties/binding.rs"]
mod binding;
#[path = "../../crates/moorline-core/tests/guard/surroundings.rs"]
mod surroundings;

use std::sync::{Arc, LazyLock};

use moorline_core::policy::Policy;

static FIXED: LazyLock<Arc<Policy>> =
    LazyLock::new(|| binding::bind("https://a.test/v1/mcp?team=red").unwrap());

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (policy, url) = match text.split_once('\n') {
        Some((bound, url)) => (binding::bind(bound), url),
        None => (Some(FIXED.clone()), text),
    };
    if let Some(policy) = policy {
        binding::admits(&policy, url);
    }
});
