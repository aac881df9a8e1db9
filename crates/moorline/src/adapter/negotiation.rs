//! The fallback from `initialize` to the stateless era.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use moorline_core::message::{Kind, Message, Object};
use moorline_core::text;

use super::guard_error::guard_error;
use crate::{Error, Result};

/// The most characters of a server's or an SDK's words that an error quotes.
const MAX_QUOTE: usize = 2000;

/// A way to begin a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Era {
    /// `initialize`, up to protocol version 2025-11-25.
    Handshake,
    /// `server/discover`, from 2026-07-28.
    Stateless,
}

/// Chooses the era in which a client begins its session. Clones share their state.
///
/// The client tries [`Self::era`], and shows [`Self::observe`] each message that it receives. If the
/// attempt fails, [`Self::fall_back`] either gives the error to report or moves on to the next era.
#[derive(Clone, Default)]
pub struct Negotiation(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    /// What the user would have to install for the stateless era, if the client lacks it.
    stateless_needs: Option<String>,
    reply: Reply,
    /// Why `initialize` failed, once the client has moved on to the stateless era.
    declined: Option<Error>,
}

/// How the current attempt has been answered.
#[derive(Default)]
enum Reply {
    #[default]
    None,
    Error(Error),
    Result,
}

impl Negotiation {
    /// For a client that speaks both eras, or else only the first until `stateless_needs` is installed.
    pub fn new(stateless_needs: Option<String>) -> Self {
        Self(Arc::new(Mutex::new(State { stateless_needs, ..State::default() })))
    }

    /// The era to try now.
    pub fn era(&self) -> Era {
        if self.state().declined.is_some() { Era::Stateless } else { Era::Handshake }
    }

    /// Takes note of a message for the client. After the first result, it no longer reads them.
    pub fn observe(&self, message: &[u8]) {
        let mut state = self.state();
        if matches!(state.reply, Reply::Result) {
            return;
        }
        match Message::read(message).map(|message| message.kind) {
            Ok(Kind::Result(..)) => state.reply = Reply::Result,
            Ok(Kind::Error(_, error)) => state.reply = Reply::Error(reply_error(error)),
            _ => {}
        }
    }

    /// Decides what follows a failed attempt. `failure` is the session's, if it has ended, and
    /// `client_error` is what the client says went wrong.
    pub fn fall_back(&self, failure: Option<Error>, client_error: &str) -> Result<()> {
        if let Some(failure) = failure {
            return Err(failure);
        }
        let mut state = self.state();
        let error = match (std::mem::take(&mut state.reply), state.declined.clone()) {
            // The client could not use the result, or gave up by itself. Another era would not help.
            (Reply::Result, _) | (Reply::None, None) => return Err(handshake_failed(client_error)),
            (Reply::Error(error), Some(_)) if error.is_refusal() => return Err(error),
            // A server of the handshake era says what is wrong in its answer to `initialize`.
            (_, Some(declined)) => return Err(declined),
            (Reply::Error(error), None) => error,
        };
        match (&state.stateless_needs, error) {
            (Some(package), Error::Connection(why)) => Err(Error::Connection(format!(
                "{why} If the server speaks only 2026-07-28, that takes {package}."
            ))),
            (Some(_), error) => Err(error),
            (None, error) => {
                state.declined = Some(error);
                Ok(())
            }
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn reply_error(error: &str) -> Error {
    guard_error(error).unwrap_or_else(|| {
        let message = Object::parse(error).unwrap_or_default().text("message").unwrap_or_default();
        handshake_failed(&format!("the server answered with an error: {message}"))
    })
}

fn handshake_failed(why: &str) -> Error {
    let why = text::excerpt(why.trim_end_matches('.'), MAX_QUOTE);
    Error::Connection(format!("the handshake failed: {why}."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn answer_with_error(negotiation: &Negotiation, message: &str) {
        let error = serde_json::json!({"code": -32601, "message": message});
        negotiation.observe(format!(r#"{{"jsonrpc":"2.0","id":1,"error":{error}}}"#).as_bytes());
    }

    #[test]
    fn a_declined_initialize_is_followed_by_one_stateless_attempt() {
        let negotiation = Negotiation::new(None);
        assert_eq!(negotiation.era(), Era::Handshake);
        answer_with_error(&negotiation, "no licence");
        assert_eq!(negotiation.fall_back(None, ""), Ok(()));
        assert_eq!(negotiation.era(), Era::Stateless);
        answer_with_error(&negotiation, "unknown method");
        assert!(negotiation.fall_back(None, "").unwrap_err().message().contains("no licence"));
    }

    #[test]
    fn nothing_else_leads_to_a_second_attempt() {
        let silent = Negotiation::new(None);
        assert!(silent.fall_back(None, "timed out").unwrap_err().message().contains("timed out"));

        let unusable = Negotiation::new(None);
        unusable.observe(br#"{"jsonrpc":"2.0","id":1,"result":{}}"#);
        assert!(unusable.fall_back(None, "bad version").is_err());

        let (refused, refusal) = (Negotiation::new(None), Error::ServerIdentity("no".to_owned()));
        answer_with_error(&refused, "no");
        assert_eq!(refused.fall_back(Some(refusal.clone()), ""), Err(refusal));

        let old_sdk = Negotiation::new(Some("sdk 2".to_owned()));
        answer_with_error(&old_sdk, "no");
        assert!(old_sdk.fall_back(None, "").unwrap_err().message().ends_with("takes sdk 2."));
    }
}
