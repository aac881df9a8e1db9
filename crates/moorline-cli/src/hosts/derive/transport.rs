//! The `transport` that binds a host's server: as exact as it can be without holding a secret.

use std::path::PathBuf;

use serde_json::Value;

use crate::hosts::syntax::Object;

/// How the policy will bind a server.
#[derive(Clone, Default)]
pub struct Transport {
    /// The value of the key. Where the host would try both remote types, there is one for each.
    pub choices: Vec<Object>,
    /// The folder that it binds.
    pub cwd: Option<PathBuf>,
    /// Whether the command launches a package that may be pinned.
    pub can_pin_package: bool,
    /// A first sandbox for it, if one is wanted.
    pub sandbox: Option<Object>,
    /// Where the binding is looser than the user might think.
    pub warnings: Vec<String>,
}

/// The members of `value` that are neither null nor an empty map.
pub(super) fn object(value: Value) -> Object {
    let Value::Object(mut members) = value else { return Object::new() };
    members.retain(|_, value| !value.is_null() && !value.as_object().is_some_and(Object::is_empty));
    members
}
