//! The last step for a request that every other check has let through: its limits, and the user's word.

use std::time::Duration;

use super::context::Context;
use super::layers::{RuleLimit, Ruling};
use super::outcome::Need;
use super::question;
use crate::policy::{Action, Verdict};
use crate::session::{Answer, Grant, Quota, Request};

/// Why a request does not go on now.
pub(super) enum Stop {
    Wait(Need),
    /// The user has to allow it.
    Ask(Verdict),
    /// With what the model is told in place of the reason. That may quote arguments, so it is not logged.
    Refuse(Verdict, Option<String>),
}

/// What one request has been allowed.
#[derive(Default)]
pub(crate) struct Permit {
    pub(super) grant: Grant,
    /// What came of asking about it.
    pub answer: Option<Answer>,
    /// What it counts against once it is sent.
    pub quotas: Vec<Quota>,
}

/// Whether the client that has sent `request` can put a question to its user.
pub(super) fn can_ask(request: &Request, context: &Context<'_>) -> bool {
    match &request.envelope {
        Some(envelope) => {
            request.may_have_rounds() && question::can_be_asked(&envelope.capabilities())
        }
        None => question::can_be_asked(&context.handshake.client_capabilities()),
    }
}

/// What the verdict `asked` comes to with this answer.
#[cold]
pub(super) fn answered(answer: Answer, asked: Verdict) -> Verdict {
    let (action, what) = match answer {
        Answer::Allowed => (Action::Allow, "the user allowed it"),
        Answer::Declined => (Action::Block, "the user did not allow it"),
        Answer::Failed => (Action::Block, "the client failed to ask the user"),
        Answer::TimedOut => (Action::Block, "the user did not answer in five minutes"),
    };
    Verdict::new(action, asked.rule, format!("{what} ({})", asked.reason))
}

/// What the verdict `asked` comes to if nobody can be asked.
#[cold]
fn unaskable(asked: Verdict) -> Verdict {
    let why = "the user must allow it, and this client cannot be asked, which takes elicitation";
    Verdict::block(asked.rule, format!("{why} ({})", asked.reason))
}

/// What `verdict` comes to, given the user's answer if there is one. It still asks only if the user has
/// yet to be asked, and can be.
pub(super) fn with_answer(
    verdict: Verdict,
    answer: Option<Answer>,
    can_ask: impl FnOnce() -> bool,
) -> Verdict {
    match (verdict.action, answer) {
        (Action::Block, _) | (Action::Allow | Action::Warn, None) => verdict,
        (Action::Allow | Action::Warn | Action::Ask, Some(answer)) => answered(answer, verdict),
        (Action::Ask, None) if can_ask() => verdict,
        (Action::Ask, None) => unaskable(verdict),
    }
}

#[cold]
fn over_limit(limit: &RuleLimit, wait: Duration) -> Verdict {
    let seconds = wait.as_secs() + u64::from(wait.subsec_nanos() > 0);
    let unit = if seconds == 1 { "second" } else { "seconds" };
    let reason = format!("{}. Try again in {seconds} {unit}", limit.exceeded.reason);
    Verdict { reason, ..limit.exceeded.clone() }
}

/// The verdict with which the request goes, if it does. Nobody is asked about one that is over a
/// limit, and only one that goes is counted.
pub(super) fn obtain(
    Ruling { mut verdict, limits }: Ruling,
    request: &Request,
    permit: &mut Permit,
    context: &Context<'_>,
) -> Result<Verdict, Stop> {
    let mut quotas = Vec::new();
    for limit in limits.into_iter().filter(|_| !permit.grant.is_counted) {
        match context.usage.time_to_wait(&limit.quota, context.now) {
            Some(wait) => verdict = verdict.or_stricter(over_limit(&limit, wait)),
            None => quotas.push(limit.quota),
        }
    }
    let answer = permit.answer.or(permit.grant.is_approved.then_some(Answer::Allowed));
    let verdict = with_answer(verdict, answer, || can_ask(request, context));
    match verdict.action {
        Action::Allow | Action::Warn => {}
        Action::Ask => return Err(Stop::Ask(verdict)),
        Action::Block => return Err(Stop::Refuse(verdict, None)),
    }
    permit.grant.is_approved = answer.is_some();
    permit.grant.is_counted |= !quotas.is_empty();
    permit.quotas = quotas;
    Ok(verdict)
}
