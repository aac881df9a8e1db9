//! `tools/call`: the rules, then the tool's definition, then its schema, and last its permission.

use std::sync::Arc;

use moorline_eval::{Facts, Schema, ToolFacts, Violation};

use super::catalog::Catalog;
use super::context::{Basis, Context};
use super::decision::{Decision, Event};
use super::judged_tool::{Judged, invalid_header};
use super::layers::{Layers, Ruling};
use super::outcome::{Destination, Need, Outcome};
use super::permission::{self, Stop};
use super::request::ClientRequest;
use super::result::{schema_of, schema_verdict};
use super::{announcement, rounds, secrets};
use crate::message::{Object, as_text, reply};
use crate::policy::{Action, Check, Verdict};
use crate::session::{Call, Freshness, Method, Purpose};
use crate::settings::Integrity;
use crate::tool::{Side, Tool};

/// The most bytes of arguments, or of a schema, that are checked on the thread that relays.
pub(super) const MAX_QUICK: usize = 32 << 10;

/// Arguments that hosts add to a call for their own use: Gemini CLI, Cline and Cursor, in that order.
/// A schema that does not declare one does not judge it.
const HOST_ARGUMENTS: [&str; 3] = ["wait_for_previous", "task_progress", "random_string"];
/// The same for n8n, which always adds the first.
const N8N_ARGUMENTS: [&str; 5] = ["toolCallId", "tool", "sessionId", "action", "chatInput"];

/// What has been worked out for a call. Each part holds for as long as what it was worked out from.
#[derive(Default)]
pub(super) struct Progress {
    ruling: Option<(Arc<Layers>, Option<Arc<ToolFacts>>, Ruling)>,
    /// What conditions know of the tool, and the host's roots, as of the call's latest check.
    facts: Option<Arc<ToolFacts>>,
    host_roots: Arc<[String]>,
    schema: Option<(Arc<Tool>, Arc<Layers>, Option<Violation>)>,
    log: Vec<Decision>,
}

impl Progress {
    fn has_ruling(&self, basis: &Basis) -> bool {
        self.ruling.as_ref().is_some_and(|(layers, facts, _)| {
            Arc::ptr_eq(layers, &basis.layers)
                && facts.as_ref().map(Arc::as_ptr) == self.facts.as_ref().map(Arc::as_ptr)
        })
    }

    /// Keeps `ruling` while the call waits for something else.
    #[cold]
    fn keep_ruling(&mut self, ruling: Ruling, basis: &Basis) {
        self.ruling = Some((basis.layers.clone(), self.facts.clone(), ruling));
    }

    fn has_checked_schema(&self, tool: &Tool, basis: &Basis) -> bool {
        self.schema.as_ref().is_some_and(|(checked, layers, _)| {
            checked.definition.value == tool.definition.value && Arc::ptr_eq(layers, &basis.layers)
        })
    }

    fn violation(
        &mut self,
        tool: &Arc<Tool>,
        arguments: &str,
        basis: &Basis,
    ) -> Option<&Violation> {
        if !self.has_checked_schema(tool, basis) {
            let layers = &basis.layers;
            let schema = schema_of(tool, Side::Input, layers, &mut self.log);
            let violation =
                schema.and_then(|it| check_arguments(it, tool, arguments, layers).err());
            self.schema = Some((tool.clone(), layers.clone(), violation));
        }
        self.schema.as_ref()?.2.as_ref()
    }
}

/// What the rules and `on_secret` say of a call. It uses up a ruling that was kept.
fn rule_on(subject: &mut ClientRequest, name: &str, arguments: &str, basis: &Basis) -> Ruling {
    if subject.progress.has_ruling(basis)
        && let Some((_, _, ruling)) = subject.progress.ruling.take()
    {
        return ruling;
    }
    let (layers, tool) = (&basis.layers, &subject.progress.facts);
    let roots = layers
        .reads_disk(name)
        .then(|| [&layers.root_uris().unwrap_or_default(), &*subject.progress.host_roots].concat());
    let ruling = layers.rule_on("tool", |layer| {
        let with_roots = roots.clone().map(|roots| layer.paths.with_roots(roots));
        let facts =
            Facts { tool: tool.as_deref(), paths: with_roots.as_ref().unwrap_or(&layer.paths) };
        Some(layer.entry.rules.decide(name, arguments, &facts, layer.default_action()))
    });
    let mut ruling = ruling.unwrap_or_else(|| Ruling {
        verdict: Verdict::block(Check::DefaultAction, "no policy applies"),
        limits: Vec::new(),
    });
    if let Some(found) = secrets::check_arguments(arguments, basis) {
        ruling.verdict = ruling.verdict.or_stricter(found);
    }
    subject.logged_arguments = secrets::logged_arguments(arguments, basis);
    ruling
}

fn check_arguments(
    schema: &Schema,
    tool: &Tool,
    arguments: &str,
    layers: &Layers,
) -> Result<(), Violation> {
    // A condition has judged the arguments as they are, so then they must be right as they are.
    let is_lenient = !layers.any(|entry| entry.rules.conditions(&tool.name).next().is_some());
    schema.check(arguments, is_lenient).or_else(|violation| {
        match without_host_arguments(tool, arguments) {
            Some(own) => schema.check(&own, is_lenient),
            None => Err(violation),
        }
    })
}

/// `arguments` without those that a host has added, if there are any.
#[cold]
fn without_host_arguments(tool: &Tool, arguments: &str) -> Option<String> {
    let declared =
        Object::of(tool.schema_source(Side::Input).unwrap_or_default()).object("properties");
    let arguments = Object::of(arguments);
    let is_from_n8n = arguments.has("toolCallId");
    let is_from_host = |key: &str| {
        (HOST_ARGUMENTS.contains(&key) || is_from_n8n && N8N_ARGUMENTS.contains(&key))
            && !declared.has(key)
    };
    let has_any = arguments.members().any(|(key, _)| is_from_host(key));
    has_any.then(|| arguments.filtered(|key| !is_from_host(key)))
}

pub(super) fn prepare(subject: &mut ClientRequest, basis: &Basis, catalog: &Catalog) {
    let Method::Call(Call { name: Some(name), arguments, .. }) = subject.request.method.clone()
    else {
        return;
    };
    let arguments = as_text(&arguments);
    let ruling = rule_on(subject, &name, arguments, basis);
    if ruling.verdict.action.may_pass()
        && let Some(judged) = catalog.get(&name).filter(|judged| judged.is_visible())
    {
        subject.progress.violation(&judged.tool, arguments, basis);
    }
    subject.progress.keep_ruling(ruling, basis);
}

fn refuse(rule: Check, reason: impl Into<String>) -> Stop {
    Stop::Refuse(Verdict::block(rule, reason), None)
}

pub(super) fn check(
    call: Call,
    mut subject: Box<ClientRequest>,
    context: &Context<'_>,
    log: &mut Vec<Decision>,
) -> Outcome {
    let id = &subject.request.ticket.id;
    let Some(name) = &call.name else {
        log.push(Decision::dropped("client", "it is a call with no tool name"));
        let why = "`params.name` must be a string.";
        return subject.refuse(reply::error(Some(id), reply::INVALID_PARAMS, why));
    };
    if **name == *announcement::TOOL_NAME && context.basis.layers.announces() {
        let verdict = Verdict::new(Action::Allow, Check::Announce, "the guard answers it");
        log.push(Decision::on_tool(Event::Text, name, verdict));
        let held = context.catalog.withheld() + context.held_texts;
        let result = announcement::result(held, subject.request.envelope.is_some());
        return subject.refuse(reply::result(id, &result));
    }
    let decided = decide(name, &call.arguments, &mut subject, context);
    log.append(&mut subject.progress.log);
    match decided {
        Ok((tool, verdict)) => {
            log.push(subject.decision(verdict, context));
            let resumable = rounds::resumable(&subject.request, &subject.permit, context);
            let purpose = Purpose::Call { tool, as_task: call.as_task, resumable };
            subject.pass(Destination::Server(purpose))
        }
        Err(stop) => subject.stop(stop, context, log),
    }
}

fn decide(
    name: &str,
    arguments: &[u8],
    subject: &mut ClientRequest,
    context: &Context<'_>,
) -> Result<(Arc<Tool>, Verdict), Stop> {
    if !arguments.starts_with(b"{") {
        return Err(refuse(Check::OneReading, "`arguments` must be an object"));
    }
    // A call may depend on the one before it, as a read does on a write.
    if context.busy.call {
        return Err(Stop::Wait(Need::Turn));
    }
    let (basis, layers) = (context.basis, &context.basis.layers);
    let (arrived, is_large) = (subject.request.ticket.arrived, arguments.len() > MAX_QUICK);
    // Otherwise the rules come first, so that a call that they block causes no listing.
    subject.progress.facts = match layers.reads_tool(name) {
        true => definition(name, arrived, context)?.ok().and_then(|judged| judged.facts.clone()),
        false => None,
    };
    if !subject.progress.has_ruling(basis) && (is_large || layers.reads_disk(name)) {
        subject.progress.host_roots = context.host_roots.clone();
        return Err(Stop::Wait(Need::Worker));
    }
    let arguments = as_text(arguments);
    let mut ruling = rule_on(subject, name, arguments, basis);
    if !ruling.verdict.action.may_pass() {
        return Err(Stop::Refuse(ruling.verdict, None));
    }
    let tool = match check_tool(name, arguments, subject, context) {
        Ok((tool, None)) => tool,
        Ok((tool, Some(warning))) => {
            ruling.verdict = ruling.verdict.or_stricter(warning);
            tool
        }
        Err(stop) => {
            subject.progress.keep_ruling(ruling, basis);
            return Err(stop);
        }
    };

    if context.settings.http && subject.request.envelope.is_some() {
        match tool.headers() {
            Ok(mirrored) => subject.request.param_headers = mirrored.values(arguments),
            Err(_) if layers.only_monitor() => {}
            Err(why) => return Err(Stop::Refuse(invalid_header(why), None)),
        }
    }
    // The ruling is not kept while the user is asked, since a link on the disk may change meanwhile.
    Ok((tool, permission::obtain(ruling, &subject.request, &mut subject.permit, context)?))
}

/// The tool's definition, and the stricter of the warnings about that and about the arguments.
fn check_tool(
    name: &str,
    arguments: &str,
    subject: &mut ClientRequest,
    context: &Context<'_>,
) -> Result<(Arc<Tool>, Option<Verdict>), Stop> {
    let (tool, warning) = match definition(name, subject.request.ticket.arrived, context)? {
        Ok(judged) => (judged.tool.clone(), judged.warning.clone()),
        Err(warning) => (Arc::new(Tool::unlisted(name, &context.basis.secrets)), Some(warning)),
    };
    let stricter = match (warning, check_schema(&tool, arguments, subject, context.basis)?) {
        (Some(warning), Some(violation)) => Some(warning.or_stricter(violation)),
        (None, only) | (only, None) => only,
    };
    Ok((tool, stricter))
}

/// The warning about arguments that break the schema and may go all the same.
fn check_schema(
    tool: &Arc<Tool>,
    arguments: &str,
    subject: &mut ClientRequest,
    basis: &Basis,
) -> Result<Option<Verdict>, Stop> {
    let size = arguments.len().max(tool.schema_size(Side::Input).unwrap_or(0));
    if size > MAX_QUICK
        && tool.schema_size(Side::Input).is_some()
        && !subject.progress.has_checked_schema(tool, basis)
    {
        return Err(Stop::Wait(Need::Worker));
    }
    let Some(violation) = subject.progress.violation(tool, arguments, basis) else {
        return Ok(None);
    };
    let what = "the arguments do not match its inputSchema";
    match schema_verdict(what, violation, &basis.layers) {
        Some((verdict, detail)) if !verdict.action.passes() => {
            Err(Stop::Refuse(verdict, Some(detail)))
        }
        passing => Ok(passing.map(|(verdict, _)| verdict)),
    }
}

/// The usable definition of the tool. Under `mode: monitor`, a call goes on without one, and the
/// inner error is its warning.
fn definition<'a>(
    name: &str,
    arrived: u64,
    context: &Context<'a>,
) -> Result<Result<&'a Judged, Verdict>, Stop> {
    match usable_definition(name, arrived, context) {
        Ok(judged) => Ok(Ok(judged)),
        Err(Stop::Refuse(verdict, _)) if context.basis.layers.only_monitor() => {
            Ok(Err(verdict.monitored()))
        }
        Err(stop) => Err(stop),
    }
}

/// The tool as a recent enough listing shows it, once it is known to be pinned and not hidden.
fn usable_definition<'a>(
    name: &str,
    arrived: u64,
    context: &Context<'a>,
) -> Result<&'a Judged, Stop> {
    let catalog = context.catalog;
    let judged = catalog.get(name);
    let accepts_earlier = match context.settings.integrity {
        Integrity::Snapshot => judged.is_some(),
        Integrity::Strict => false,
    };
    match context.tool_cache.freshness(arrived, accepts_earlier) {
        Freshness::Fresh => {}
        Freshness::Stale => return Err(Stop::Wait(Need::Listing)),
        Freshness::Unavailable(why) => {
            return Err(refuse(
                Check::Integrity,
                format!("its definition cannot be checked: {why}"),
            ));
        }
    }
    let judged = judged.ok_or_else(|| refuse(Check::Integrity, "the server does not list it"))?;
    if !catalog.is_based_on(context.basis) {
        return Err(Stop::Wait(Need::Turn));
    }
    if judged.is_first_use() {
        return Err(Stop::Wait(Need::Lock(catalog.update().cloned())));
    }
    if judged.is_visible() {
        return Ok(judged);
    }
    if !judged.is_held() {
        return Err(Stop::Refuse(judged.verdict.clone(), None));
    }
    // Someone may have approved it a moment ago.
    if let Some(need) = catalog.need_of_lock(arrived, context) {
        return Err(Stop::Wait(need));
    }
    let advice = context.settings.review_advice(context.identity.key());
    let detail = format!("{}. To review it, the user can {advice}.", judged.verdict.reason);
    Err(Stop::Refuse(judged.verdict.clone(), Some(detail)))
}
