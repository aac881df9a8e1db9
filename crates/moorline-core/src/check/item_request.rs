//! A request about one resource, prompt or skill: the rules, then its pin.

use std::borrow::Cow;

use super::context::Context;
use super::decision::Decision;
use super::item_listing::is_pinned;
use super::item_rules::{event_of, has_rules, item_of, rule_on, skill_of};
use super::layers::Ruling;
use super::outcome::{Destination, Need, Outcome};
use super::permission::{self, Stop};
use super::request::ClientRequest;
use super::standing_text::filter_array;
use super::{rounds, secrets};
use crate::message::{json_string, string_value};
use crate::policy::{Action, Check, Item, Verdict};
use crate::secret::display_word;
use crate::session::{ItemCache, ItemKind, ItemUse, Purpose, Setting, Use};
use crate::settings::Integrity;
use crate::text::excerpt;

/// The most bytes in a name or URI that the rules look at.
const MAX_NAME: usize = 64 << 10;

/// The name or URI for the log and for refusals, without what may be a secret.
pub(super) fn shown_name(name: &str, context: &Context<'_>) -> String {
    let name = context.settings.secrets.redact(name);
    let start = name.get(..name.floor_char_boundary(1024)).unwrap_or_default();
    excerpt(&display_word(start), 256)
}

pub(super) fn check(
    wanted: ItemUse,
    mut subject: Box<ClientRequest>,
    context: &Context<'_>,
    log: &mut Vec<Decision>,
) -> Outcome {
    let verdict = match decide(&wanted, &mut subject, context) {
        Ok(verdict) => verdict,
        Err(stop) => return subject.stop(stop, context, log),
    };
    // A client completes at each keystroke, and reads nothing by it.
    if wanted.how != Use::Complete || verdict.action != Action::Allow {
        log.push(subject.decision(verdict, context));
    }
    let (request, asked) = (&subject.request, subject.request.ticket.arrived);
    let purpose = match wanted.how {
        Use::Read => Purpose::Read {
            kind: wanted.kind,
            name: shown_name(wanted.name.as_deref().unwrap_or_default(), context),
            resumable: rounds::resumable(request, &subject.permit, context),
        },
        Use::Describe => Purpose::Skill(asked),
        Use::ListDirectory => Purpose::Items(ItemKind::Resource, asked),
        Use::Subscribe => {
            match request.params().get("uri").filter(|_| request.envelope.is_none()) {
                Some(uri) => Purpose::Configure(Setting::Subscribe(uri.to_owned())),
                None => Purpose::Other,
            }
        }
        Use::Complete => Purpose::Other,
    };
    subject.pass(Destination::Server(purpose))
}

fn decide(
    wanted: &ItemUse,
    subject: &mut ClientRequest,
    context: &Context<'_>,
) -> Result<Verdict, Stop> {
    let basis = context.basis;
    let no_rules = || {
        let reason = format!("the policy has no rules for {}s", event_of(wanted.kind).as_str());
        Ruling { verdict: Verdict::new(Action::Allow, Check::NoRules, reason), limits: Vec::new() }
    };
    let mut ruling = match has_rules(wanted.kind, &basis.layers) {
        true => rule_on_request(wanted, subject, context)?.unwrap_or_else(no_rules),
        false => no_rules(),
    };
    if wanted.how != Use::Read {
        // These return no content, so nobody is asked, and no limit is used up.
        return match ruling.verdict.action {
            Action::Allow | Action::Warn => Ok(ruling.verdict),
            Action::Ask => Ok(Verdict { action: Action::Allow, ..ruling.verdict }),
            Action::Block => Err(Stop::Refuse(ruling.verdict, None)),
        };
    }
    if basis.layers.looks_for_secrets() || basis.layers.logs_arguments() {
        let params = subject.request.params();
        let sent = params.filtered(|key| matches!(key, "uri" | "arguments"));
        if let Some(found) = secrets::check_arguments(&sent, basis) {
            ruling.verdict = ruling.verdict.or_stricter(found);
        }
        subject.logged_arguments =
            params.get("arguments").and_then(|it| secrets::logged_arguments(it, basis));
    }
    permission::obtain(ruling, &subject.request, &mut subject.permit, context)
}

fn rule_on_request(
    wanted: &ItemUse,
    subject: &mut ClientRequest,
    context: &Context<'_>,
) -> Result<Option<Ruling>, Stop> {
    let (layers, arrived) = (&context.basis.layers, subject.request.ticket.arrived);
    let item = match wanted.name.as_deref() {
        Some(name) if name.len() > MAX_NAME => {
            Err(Verdict::block(Check::Limit, format!("its name or URI is over {MAX_NAME} bytes")))
        }
        name => item_of(wanted.kind, name),
    };
    let item = match item {
        Ok(item) => item,
        Err(verdict) => {
            return Ok(Some(Ruling { verdict: layers.uncheckable(verdict), limits: Vec::new() }));
        }
    };

    let (mut skill, mut objection) = (None, None);
    if let Item::Resource(uri) = &item
        && layers.any(|entry| entry.skills.is_some())
    {
        let skills = &context.items.skills;
        if !skills.has_listed_since(skills.changed().min(arrived)) {
            return Err(Stop::Wait(Need::Items(ItemKind::Skill)));
        }
        skill = skill_of(uri, |address| skills.get(address, 0).is_some());
        if let Some(address) = skill.as_ref().filter(|it| skills.get(it, 0).is_some()) {
            objection = standing(ItemKind::Skill, address, skills, arrived, context)?;
        }
    }
    let Some(mut ruling) = rule_on(wanted.kind, &item, skill.as_deref(), layers) else {
        return Ok(None);
    };
    match &item {
        _ if !ruling.verdict.action.may_pass() => return Ok(Some(ruling)),
        Item::Prompt(name) if is_pinned(ItemKind::Prompt, context.basis) => {
            objection = standing(ItemKind::Prompt, name, &context.items.prompts, arrived, context)?;
        }
        Item::Resource(uri) | Item::Skill(uri, _) if !layers.only_monitor() => {
            if let Some(resolved) = uri.resolved() {
                subject.request.set_param(&["uri"], Some(&json_string(resolved)));
            }
        }
        _ => {}
    }
    if let Some(mut objection) = objection {
        if !objection.action.passes() && objection.rule != Check::Integrity {
            let advice = context.settings.review_advice(context.identity.key());
            objection.reason = format!("{}. To review it, the user can {advice}", objection.reason);
        }
        ruling.verdict = ruling.verdict.or_stricter(objection);
    }
    Ok(Some(ruling))
}

/// The objection to a prompt or skill, as a recent enough listing shows it.
fn standing(
    kind: ItemKind,
    name: &str,
    cache: &ItemCache<Option<Verdict>>,
    arrived: u64,
    context: &Context<'_>,
) -> Result<Option<Verdict>, Stop> {
    let since = match context.settings.integrity {
        Integrity::Snapshot => cache.changed().min(arrived),
        Integrity::Strict => arrived,
    };
    match cache.get(name, since) {
        Some(objection) if objection.as_ref().is_none_or(|it| it.action.passes()) => {
            Ok(objection.clone())
        }
        // It may have been added, or approved, a moment ago.
        _ if !cache.has_listed_since(arrived) => Err(Stop::Wait(Need::Items(kind))),
        Some(objection) => Ok(objection.clone()),
        None => {
            let unlisted = Verdict::block(Check::Integrity, "the server does not list it");
            Ok(Some(context.basis.layers.uncheckable(unlisted)))
        }
    }
}

/// Takes the resources that the rules block out of a `subscriptions/listen`.
pub(super) fn filter_subscriptions(
    subject: &mut ClientRequest,
    context: &Context<'_>,
    log: &mut Vec<Decision>,
) {
    const PATH: [&str; 2] = ["notifications", "resourceSubscriptions"];
    let (kind, layers) = (ItemKind::Resource, &context.basis.layers);
    if !has_rules(kind, layers) {
        return;
    }
    let uris = subject.request.params().object(PATH[0]).get(PATH[1]).unwrap_or_default();
    let filtered = filter_array(uris, |json| {
        let uri = string_value(json);
        let verdict = match item_of(kind, uri.as_deref()) {
            Ok(item) => rule_on(kind, &item, None, layers).map(|ruling| ruling.verdict),
            Err(verdict) => Some(layers.uncheckable(verdict)),
        };
        let Some(verdict) = verdict.filter(|it| !it.action.may_pass()) else {
            return Some(Cow::Borrowed(json));
        };
        log.push(Decision::on_tool(event_of(kind), &shown_name(&uri?, context), verdict));
        None
    });
    if let Some(filtered) = filtered {
        subject.request.set_param(&PATH, Some(&filtered));
    }
}
