//! The guard's part in a request of the stateless era that comes again with input.

use std::borrow::Cow;

use super::context::Context;
use super::layers::Layers;
use super::permission::{self, Permit};
use super::question::QUESTION_KEY;
use crate::message::{Object, object_text};
use crate::policy::{Action, Check, Verdict};
use crate::session::{Answer, Nonces, Request, Resumable, Round, Stage};

/// What a request brings back that has one of the guard's nonces as its state.
pub(crate) enum Returned {
    Round(Box<Round>),
    /// The nonce has been used, or has run out.
    Spent,
}

/// How a request goes on from its earlier round.
pub(super) enum Resumed {
    /// It is checked like any other, and the server gets what it expects.
    Continue,
    /// The user has allowed sampling, so the client gets this result, which was held back.
    Release(String, Box<Round>, Verdict),
}

fn refusal(why: &str) -> Verdict {
    Verdict::block(Check::Ask, format!("{why}. Send it again without `requestState`"))
}

#[cold]
pub(super) fn resume(
    returned: Returned,
    request: &mut Request,
    permit: &mut Permit,
) -> Result<Resumed, Verdict> {
    let mut round = match returned {
        Returned::Round(round) if round.request == request.digest() => round,
        Returned::Round(_) => return Err(refusal("its `requestState` is that of another request")),
        Returned::Spent => return Err(refusal("its `requestState` has been used, or has run out")),
    };
    let given = request.params().object("inputResponses");
    let answer = Answer::of(&given.object(QUESTION_KEY));
    permit.grant = round.grant;
    let responses = match std::mem::replace(&mut round.stage, Stage::Gathering) {
        Stage::AskedAboutRequest => {
            permit.answer = Some(answer);
            round.responses
        }
        Stage::AskedAboutSampling(result) => {
            let asked = Verdict::new(Action::Ask, Check::Sampling, "the server asks for sampling");
            let verdict = permission::answered(answer, asked);
            if !verdict.action.passes() {
                return Err(verdict);
            }
            return Ok(Resumed::Release(result, round, verdict));
        }
        Stage::Gathering => {
            let own = Object::of(round.responses.as_deref().unwrap_or_default());
            let from_client = given.members().filter(|(key, _)| !own.has(key));
            Some(object_text(from_client.chain(own.members()))).filter(|it| it != "{}")
        }
    };
    request.set_param(&["requestState"], round.state.as_deref());
    request.set_param(&["inputResponses"], responses.as_deref());
    Ok(Resumed::Continue)
}

/// The round in which the user is asked about `request`. What that came with is kept for the server.
///
/// Once the user has allowed a request, all its rounds carry this session's nonces. So a guard's nonce
/// or answer in a request that has yet to be allowed is left over from another session.
pub(super) fn asking_about(request: &Request, permit: &Permit) -> Result<Box<Round>, Verdict> {
    let params = request.params();
    if params.text("requestState").is_some_and(|state| Nonces::is_of_a_guard(&state))
        || params.object("inputResponses").has(QUESTION_KEY)
    {
        return Err(refusal("it answers a question that this session has not asked"));
    }
    Ok(Box::new(Round {
        request: request.digest(),
        grant: permit.grant,
        state: params.get("requestState").map(str::to_owned),
        responses: params.get("inputResponses").map(str::to_owned),
        stage: Stage::AskedAboutRequest,
    }))
}

/// What the guard needs if the server asks for input, unless the policy gives it no part in that.
pub(super) fn resumable(
    request: &Request,
    permit: &Permit,
    context: &Context<'_>,
) -> Option<Box<Resumable>> {
    let (grant, layers) = (permit.grant, &context.basis.layers);
    let has_part = grant.is_approved
        || grant.is_counted
        || layers.sets_roots()
        || layers.any(|entry| entry.sampling == Some(Action::Ask));
    (has_part && request.may_have_rounds()).then(|| {
        let can_ask = permission::can_ask(request, context);
        Box::new(Resumable { request: request.digest(), grant, can_ask })
    })
}

/// Puts the policy's roots in the place of any that the client sends as input, as it does for a task.
#[cold]
pub(super) fn replace_roots(request: &mut Request, layers: &Layers) {
    let Some(roots) = layers.roots_result() else { return };
    let replaced = request.params().object("inputResponses").rewrite_all(|_, response| {
        let has_roots = Object::of(response).has_reading("roots");
        Some(if has_roots { Cow::Owned(roots.clone()) } else { Cow::Borrowed(response) })
    });
    if let Some(responses) = replaced {
        request.set_param(&["inputResponses"], Some(&responses));
    }
}
