//! A request about one resource, prompt or skill: the rules, then its pin.

use std::borrow::Cow;
use std::sync::Arc;

use super::call::MAX_QUICK;
use super::context::{Basis, Context};
use super::decision::Decision;
use super::item_listing::is_pinned;
use super::item_rules::{event_of, has_rules, item_of, rule_on};
use super::layers::{Layers, Ruling};
use super::outcome::{Destination, Need, Outcome};
use super::permission::{self, Stop};
use super::request::ClientRequest;
use super::skills::{self, Membership};
use super::standing_text::filter_array;
use super::{rounds, secrets};
use crate::message::{elements, json_string, string_value};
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

#[cold]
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
    let arrived = subject.request.ticket.arrived;
    let Ruled { ruling, resolved_uri } =
        rule_on_name(wanted.kind, wanted.name.as_deref(), arrived, context).map_err(Stop::Wait)?;
    if let Some(uri) = resolved_uri {
        subject.request.set_param(&["uri"], Some(&json_string(&uri)));
    }
    let mut ruling = ruling.unwrap_or_else(no_rules);
    if wanted.how != Use::Read {
        // These return no content, so nobody is asked, and no limit is used up.
        return match ruling.verdict.action {
            Action::Allow | Action::Warn => Ok(ruling.verdict),
            Action::Ask => Ok(Verdict { action: Action::Allow, ..ruling.verdict }),
            Action::Block => Err(Stop::Refuse(ruling.verdict, None)),
        };
    }
    if basis.layers.looks_for_secrets() || basis.layers.logs_arguments() {
        if subject.request.bytes.len() > MAX_QUICK && scan_of(subject, basis).is_none() {
            // One request at a time is with a worker.
            return Err(Stop::Wait(if context.busy.call { Need::Turn } else { Need::Worker }));
        }
        prepare(subject, basis);
        if let Some(found) = scan_of(subject, basis).and_then(|scan| scan.verdict.clone()) {
            ruling.verdict = ruling.verdict.or_stricter(found);
        }
    }
    permission::obtain(ruling, &subject.request, &mut subject.permit, context)
}

/// What `on_secret` says of a read, under these layers.
pub(super) struct SecretScan {
    layers: Arc<Layers>,
    verdict: Option<Verdict>,
}

fn scan_of<'a>(subject: &'a ClientRequest, basis: &Basis) -> Option<&'a SecretScan> {
    subject.secret_scan.as_ref().filter(|scan| Arc::ptr_eq(&scan.layers, &basis.layers))
}

/// Looks for secrets in a read, and masks its arguments for the log, unless that has been done.
pub(super) fn prepare(subject: &mut ClientRequest, basis: &Basis) {
    if scan_of(subject, basis).is_some() {
        return;
    }
    let params = subject.request.params();
    let sent = params.filtered(|key| matches!(key, "uri" | "arguments"));
    let verdict = secrets::check_arguments(&sent, basis);
    subject.logged_arguments =
        params.get("arguments").and_then(|it| secrets::logged_arguments(it, basis));
    subject.secret_scan = Some(SecretScan { layers: basis.layers.clone(), verdict });
}

/// What the rules and the pins say of one name or URI.
#[derive(Default)]
struct Ruled {
    /// `None` if no layer has rules for it.
    ruling: Option<Ruling>,
    /// What the server must get in place of a URI with dot segments.
    resolved_uri: Option<String>,
}

fn rule_on_name(
    kind: ItemKind,
    name: Option<&str>,
    arrived: u64,
    context: &Context<'_>,
) -> Result<Ruled, Need> {
    let layers = &context.basis.layers;
    if !has_rules(kind, layers) {
        return Ok(Ruled::default());
    }
    let uncheckable = |verdict| {
        let ruling = Ruling { verdict: layers.uncheckable(verdict), limits: Vec::new() };
        Ok(Ruled { ruling: Some(ruling), resolved_uri: None })
    };
    if name.is_some_and(|name| name.len() > MAX_NAME) {
        let reason = format!("its name or URI is over {MAX_NAME} bytes");
        return uncheckable(Verdict::block(Check::Limit, reason));
    }
    let item = match item_of(kind, name) {
        Ok(item) => item,
        Err(verdict) => return uncheckable(verdict),
    };
    let membership = match &item {
        Item::Resource(uri) => skills::membership(uri, arrived, context)?,
        Item::Template(_) | Item::Prompt(_) | Item::Skill(..) => Membership::None,
    };
    let skill = match &membership {
        Membership::Skill { address, .. } => Some(address.as_str()),
        Membership::None => None,
        Membership::Unknown => {
            let reason = "the server has failed to list its skills, and this may be a file of one";
            return uncheckable(Verdict::block(Check::Integrity, reason));
        }
    };
    let Some(mut ruling) = rule_on(kind, &item, skill, layers) else { return Ok(Ruled::default()) };
    if !ruling.verdict.action.may_pass() {
        return Ok(Ruled { ruling: Some(ruling), resolved_uri: None });
    }

    let objection = match (&item, &membership) {
        (Item::Prompt(name), _) if is_pinned(ItemKind::Prompt, context.basis) => {
            standing(ItemKind::Prompt, name, &context.items.prompts, arrived, context)?
        }
        (_, Membership::Skill { address, needs_entry: true }) => {
            standing(ItemKind::Skill, address, &context.items.skills, arrived, context)?
        }
        _ => None,
    };
    if let Some(mut objection) = objection {
        if !objection.action.passes() && objection.rule != Check::Integrity {
            let advice = context.settings.review_advice(context.identity.key());
            objection.reason = format!("{}. To review it, the user can {advice}", objection.reason);
        }
        ruling.verdict = ruling.verdict.or_stricter(objection);
    }
    let resolved_uri = match &item {
        Item::Resource(uri) | Item::Skill(uri, _) if !layers.only_monitor() => uri.resolved(),
        _ => None,
    };
    Ok(Ruled { ruling: Some(ruling), resolved_uri: resolved_uri.map(str::to_owned) })
}

/// The objection to a prompt or skill, as a recent enough listing shows it.
fn standing(
    kind: ItemKind,
    name: &str,
    cache: &ItemCache<Option<Verdict>>,
    arrived: u64,
    context: &Context<'_>,
) -> Result<Option<Verdict>, Need> {
    let since = match context.settings.integrity {
        Integrity::Snapshot => cache.changed().min(arrived),
        Integrity::Strict => arrived,
    };
    match cache.get(name, since) {
        Some(objection) if objection.as_ref().is_none_or(|it| it.action.passes()) => {
            Ok(objection.clone())
        }
        // It may have been added, or approved, a moment ago.
        _ if !cache.has_listed_since(arrived) => Err(Need::Items(kind)),
        Some(objection) => Ok(objection.clone()),
        None => {
            let unlisted = Verdict::block(Check::Integrity, "the server does not list it");
            Ok(Some(context.basis.layers.uncheckable(unlisted)))
        }
    }
}

/// Takes the resources that could not be subscribed to one by one out of a `subscriptions/listen`.
#[cold]
pub(super) fn filter_subscriptions(
    subject: &mut ClientRequest,
    context: &Context<'_>,
    log: &mut Vec<Decision>,
) -> Result<(), Need> {
    const PATH: [&str; 2] = ["notifications", "resourceSubscriptions"];
    let (kind, arrived) = (ItemKind::Resource, subject.request.ticket.arrived);
    if !has_rules(kind, &context.basis.layers) {
        return Ok(());
    }
    let uris = subject.request.params().object(PATH[0]).get(PATH[1]).unwrap_or_default();
    // Nothing is logged until all are ruled on, since a request that waits is checked again.
    let all: Vec<Ruled> = elements(uris)
        .map(|json| rule_on_name(kind, string_value(json).as_deref(), arrived, context))
        .collect::<Result<_, _>>()?;
    let mut all = all.into_iter();
    let filtered = filter_array(uris, |json| {
        let Ruled { ruling, resolved_uri } = all.next()?;
        let Some(Ruling { verdict, .. }) = ruling.filter(|it| !it.verdict.action.may_pass()) else {
            return Some(resolved_uri.map_or(Cow::Borrowed(json), |it| json_string(&it).into()));
        };
        let name = shown_name(&string_value(json)?, context);
        log.push(Decision::on_tool(event_of(kind), &name, verdict));
        None
    });
    if let Some(filtered) = filtered {
        subject.request.set_param(&PATH, Some(&filtered));
    }
    Ok(())
}
