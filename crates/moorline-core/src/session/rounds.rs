//! The requests of the stateless era that the client is expected to send again.
//!
//! There, a request that needs input ends with the result `input_required`, and the client repeats
//! it with the input and the result's `requestState`. Where the guard has a part in that, it gives
//! the client a nonce as the state, and keeps the rest here. A nonce works once.

use std::collections::VecDeque;
use std::time::Duration;

use super::questions::ANSWER_TIMEOUT;

/// How long the client has for input that the server wants, which may take a visit to a web page.
const INPUT_TIMEOUT: Duration = Duration::from_secs(3600);
const MAX_ROUNDS: usize = 4096;

/// What a request has been granted, and keeps in its later rounds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Grant {
    /// The user has allowed it.
    pub is_approved: bool,
    /// It has been counted against a `limit`.
    pub is_counted: bool,
}

/// What the guard needs in order to take part in the next round of a request that it has sent.
#[derive(Clone)]
pub(crate) struct Resumable {
    /// The [digest](super::Request::digest) of the request.
    pub request: String,
    pub grant: Grant,
    pub can_ask: bool,
}

/// What the guard keeps between two rounds.
pub(crate) struct Round {
    /// The [digest](super::Request::digest) of the only request that may go on from here.
    pub request: String,
    pub grant: Grant,
    /// The `requestState` that the server gets, as JSON text.
    pub state: Option<String>,
    /// The `inputResponses` that the server gets from the guard, as JSON text.
    pub responses: Option<String>,
    pub stage: Stage,
}

pub(crate) enum Stage {
    /// The user is being asked whether the request may go.
    AskedAboutRequest,
    /// The user is being asked whether the client may get this result, which asks for sampling.
    AskedAboutSampling(String),
    /// The client is gathering the input that the server wants.
    Gathering,
}

impl Round {
    fn size(&self) -> usize {
        let result = match &self.stage {
            Stage::AskedAboutSampling(result) => Some(result),
            Stage::AskedAboutRequest | Stage::Gathering => None,
        };
        self.state.iter().chain(&self.responses).chain(result).map(String::len).sum()
    }
}

/// Beyond the limits, the oldest round is forgotten, and its request is refused if it comes.
pub(crate) struct Rounds {
    /// Each has its nonce and the time at which it runs out. The oldest is first.
    open: VecDeque<(String, Duration, Round)>,
    bytes: usize,
    max_bytes: usize,
}

impl Rounds {
    pub fn new(max_bytes: usize) -> Self {
        Self { open: VecDeque::new(), bytes: 0, max_bytes }
    }

    pub fn insert(&mut self, nonce: String, round: Round, now: Duration) {
        while (self.open.len() >= MAX_ROUNDS || self.bytes > self.max_bytes)
            && let Some((.., oldest)) = self.open.pop_front()
        {
            self.bytes -= oldest.size();
        }
        let timeout = match round.stage {
            Stage::AskedAboutRequest | Stage::AskedAboutSampling(_) => ANSWER_TIMEOUT,
            Stage::Gathering => INPUT_TIMEOUT,
        };
        self.bytes += round.size();
        self.open.push_back((nonce, now + timeout, round));
    }

    /// Takes the round out, unless it has been taken before or has run out.
    pub fn take(&mut self, nonce: &str, now: Duration) -> Option<Round> {
        let index = self.open.iter().rposition(|(own, ..)| own == nonce)?;
        let (_, deadline, round) = self.open.remove(index)?;
        self.bytes -= round.size();
        (now < deadline).then_some(round)
    }
}
