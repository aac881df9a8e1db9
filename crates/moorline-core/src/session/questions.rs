//! The guard's own questions to the user that have had no answer, in the handshake era.

use std::collections::HashMap;
use std::time::Duration;

use crate::message::{Id, Object};

/// How long the user has to answer.
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(300);

/// What came of a question.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Answer {
    Allowed,
    Declined,
    /// The client answered with an error, or with something that is no answer.
    Failed,
    TimedOut,
}

impl Answer {
    /// Reads the result of an elicitation.
    pub fn of(result: &Object<'_>) -> Self {
        match result.text("action").as_deref() {
            Some("accept") if result.object("content").is_true("allow") => Self::Allowed,
            Some("accept" | "decline" | "cancel") => Self::Declined,
            _ => Self::Failed,
        }
    }
}

/// Each question's id, with the time on the session's clock at which it runs out.
#[derive(Default)]
pub(crate) struct Questions(HashMap<Id, Duration>);

impl Questions {
    pub fn insert(&mut self, id: Id, now: Duration) {
        self.0.insert(id, now + ANSWER_TIMEOUT);
    }

    /// Takes a question out, and says whether it was there.
    pub fn remove(&mut self, id: &Id) -> bool {
        self.0.remove(id).is_some()
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The questions whose time is up.
    pub fn expired(&self, now: Duration) -> Vec<Id> {
        self.0.iter().filter(|(_, deadline)| now >= **deadline).map(|(id, _)| id.clone()).collect()
    }
}
