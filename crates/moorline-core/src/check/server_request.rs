//! What a server asks of the client: sampling, elicitation and roots. In the handshake era each is a
//! request, and in the stateless one an item of a result's `inputRequests`.

use std::borrow::Cow;

use super::context::Basis;
use super::decision::{Decision, Event};
use super::layers::Layers;
use super::permission::with_answer;
use super::question;
use super::review::{Draft, News};
use crate::message::{Object, object_text, string_value};
use crate::policy::{Action, Check, Verdict};
use crate::session::{Grant, Resumable, Round, Stage};
use crate::text::quote;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Sampling,
    Elicitation,
    Roots,
}

impl Wanted {
    const ALL: [Self; 3] = [Self::Sampling, Self::Elicitation, Self::Roots];

    pub fn method(self) -> &'static str {
        match self {
            Self::Sampling => "sampling/createMessage",
            Self::Elicitation => "elicitation/create",
            Self::Roots => "roots/list",
        }
    }

    pub fn of(method: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|wanted| wanted.method().eq_ignore_ascii_case(method))
    }

    /// Whether some client would read this item of `inputRequests` as asking for it.
    fn is_in(self, request: &str) -> bool {
        let request = Object::of(request);
        let mut methods = request.readings("method").filter_map(string_value);
        methods.any(|method| Self::of(&method) == Some(self))
    }

    pub fn event(self) -> Event {
        match self {
            Self::Sampling => Event::Sampling,
            Self::Elicitation => Event::Elicitation,
            Self::Roots => Event::Roots,
        }
    }

    /// The policy's verdict, if it has the key.
    pub fn verdict(self, layers: &Layers) -> Option<Verdict> {
        let by_key = |rule: Check, action: Action| {
            let reason = format!("`{rule}` is {}", action.as_str());
            Verdict::new(action, rule, reason)
        };
        layers.strictest(|layer| match self {
            Self::Sampling => Some(by_key(Check::Sampling, layer.entry.sampling?)),
            Self::Elicitation => Some(by_key(Check::Elicitation, layer.entry.elicitation?)),
            Self::Roots => {
                layer.entry.roots.as_ref()?;
                let reason = "the server gets the policy's `roots`, and not the host's";
                Some(match layer.is_monitoring {
                    true => Verdict::new(Action::Warn, Check::Roots, reason).monitored_change(),
                    false => Verdict::new(Action::Allow, Check::Roots, reason),
                })
            }
        })
    }

    /// What the client is told in place of a result that asks for it.
    fn refusal(self, verdict: &Verdict) -> String {
        format!("Moorline blocked the server's request `{}`: {}", self.method(), verdict.reason)
    }
}

/// The question whether the server may have the completions that `details` describes.
pub(super) fn sampling_question(details: &str, verdict: &Verdict, basis: &Basis) -> String {
    let what = format!("the server {} to use your model", quote(&basis.entry.name));
    question::params(&what, &verdict.reason, Some(details), &basis.secrets)
}

/// Applies the policy to the `inputRequests` of a result or of a task's status. The error is what the
/// client is told in place of them.
#[cold]
pub(super) fn review_input_requests(
    draft: &mut Draft<'_>,
    resumable: Option<&Resumable>,
) -> Result<(), String> {
    let basis = draft.judge.basis;
    let is_interim = || draft.members.text("resultType").as_deref() == Some("input_required");
    let resumable = resumable.filter(|_| is_interim());
    let requests: Vec<_> = draft.members.readings("inputRequests").map(Object::of).collect();
    let asking_for = |wanted: Wanted| {
        requests.iter().flat_map(Object::members).filter(move |(_, it)| wanted.is_in(it))
    };

    for wanted in Wanted::ALL.into_iter().filter(|wanted| asking_for(*wanted).next().is_some()) {
        let Some(verdict) = wanted.verdict(&basis.layers) else { continue };
        let verdict = with_answer(verdict, None, || resumable.is_some_and(|it| it.can_ask));
        draft.report.add(Decision::new(wanted.event(), verdict.clone()), None);
        match verdict.action {
            Action::Allow | Action::Warn => {}
            Action::Ask => {
                let details = object_text(asking_for(wanted));
                draft.question = Some(sampling_question(&details, &verdict, basis));
            }
            Action::Block => return Err(wanted.refusal(&verdict)),
        }
    }

    let Some(resumable) = resumable else { return Ok(()) };
    let roots = basis.layers.roots_result().filter(|_| asking_for(Wanted::Roots).next().is_some());
    let responses = roots.map(|roots| {
        let own = requests.first().into_iter().flat_map(Object::members);
        object_text(own.filter(|(_, it)| Wanted::Roots.is_in(it)).map(|(key, _)| (key, &*roots)))
    });
    if responses.is_some() {
        remove_roots_requests(draft);
    }
    if responses.is_some() || draft.question.is_some() || resumable.grant != Grant::default() {
        draft.news = News::Round(Box::new(Round {
            request: resumable.request.clone(),
            grant: resumable.grant,
            state: draft.members.get("requestState").map(str::to_owned),
            responses,
            stage: Stage::Gathering,
        }));
    }
    Ok(())
}

/// With no request left, the client comes again at once, and the guard then adds its answers.
fn remove_roots_requests(draft: &mut Draft<'_>) {
    draft.screen("inputRequests", |_, requests| {
        let is_kept = |request: &&str| !Wanted::Roots.is_in(request);
        Object::of(requests)
            .rewrite_all(|_, request| Some(request).filter(is_kept).map(Cow::Borrowed))
    });
    if Object::of(draft.text()).get("inputRequests") == Some("{}") {
        draft.set(&["inputRequests"], None);
    }
}
