//! The outcome of a check that fails.

/// How a value fails its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    /// For the model: enough to correct the call.
    pub detail: String,
    /// For the audit log: nothing from the value, not even a name that the schema does not declare.
    pub summary: String,
}

impl Violation {
    /// `text` has nothing from the value.
    #[cold]
    pub(super) fn saying(text: &str) -> Self {
        Self { detail: text.to_owned(), summary: text.to_owned() }
    }

    #[cold]
    pub(super) fn unreadable(why: String) -> Self {
        Self::saying(&format!("the value cannot be read: {why}"))
    }

    pub(super) fn too_costly() -> Self {
        Self::saying(
            "the value is too costly to check against the schema: the check ran out of its budget",
        )
    }

    /// The value is known to be invalid.
    pub(super) fn unexplained() -> Self {
        Self::saying("the value has too many faults to list: the check ran out of its budget")
    }
}
