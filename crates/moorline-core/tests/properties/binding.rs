//! What it means for a URL to be within a binding, stated apart from the code that decides it.
//! The `url` fuzz target uses this file too.

use std::path::Path;
use std::sync::Arc;

use moorline_core::origin::{Approved, Target, admit};
use moorline_core::policy::{Binding, Policy};
use percent_encoding::percent_decode;
use serde_json::json;

use crate::surroundings;

/// A policy with one entry, which is bound to `url`.
pub fn bind(url: &str) -> Option<Arc<Policy>> {
    let transport = json!({"type": "http", "url": url});
    let source = json!({"version": "2.0", "servers": {"s": {"transport": transport}}});
    Policy::parse(&source.to_string(), Path::new("/policy.yaml")).ok().map(Arc::new)
}

/// Where a lax server ends up: it decodes `times`, takes `\` for `/`, drops `;parameters` and
/// only then resolves dots.
fn destination(path: &str, times: usize) -> Vec<Vec<u8>> {
    let path = (0..times).fold(Vec::from(path), |path, _| percent_decode(&path).collect());
    let mut segments = Vec::new();
    for segment in path.split(|byte| b"/\\".contains(byte)) {
        match segment.split(|byte| *byte == b';').next().unwrap() {
            b"" | b"." => {}
            b".." => _ = segments.pop(),
            name => segments.push(name.to_vec()),
        }
    }
    segments
}

/// Whether the policy of [`bind`] admits `url`. It panics if what would be dialled is outside the binding.
pub fn admits(policy: &Arc<Policy>, url: &str) -> bool {
    let Ok((_, Approved::Url(approved))) =
        admit(policy, Target::Http(url.into()), None, &surroundings::surroundings())
    else {
        return false;
    };
    let Some(Binding::Remote(binding)) = &policy.entry("s").unwrap().transport else {
        unreachable!()
    };
    let (url, bound) = (approved.url(), binding.url.as_ref().unwrap());
    let [found, wanted] =
        [url, bound].map(|url| (url.scheme(), url.host_str(), url.port_or_known_default()));
    assert_eq!(found, wanted);
    assert_eq!((url.username(), url.password()), ("", None));
    for times in [1, 2] {
        let inside = destination(url.path(), times).starts_with(&destination(bound.path(), times));
        assert!(inside, "decoded {times} times, {url} leaves {bound}");
    }
    for (name, _) in bound.query_pairs() {
        let [found, wanted] = [url, bound].map(|url| {
            let namesakes = url.query_pairs().filter(|pair| pair.0 == name);
            let mut values: Vec<_> = namesakes.map(|pair| pair.1).collect();
            values.sort();
            values
        });
        assert_eq!(found, wanted, "{url} has another `{name}` than {bound}");
    }
    true
}
