//! `tools/call`: the rules, then the tool's definition, then its schema.

use std::sync::Arc;

use moorline_eval::{Schema, Violation};

use super::catalog::{Catalog, Judged, invalid_header};
use super::context::{Basis, Context};
use super::decision::{Decision, Event};
use super::outcome::{Destination, Need, Outcome};
use super::request::ClientRequest;
use super::result::{self, Block, schema_of, schema_verdict};
use crate::message::{Object, as_text, reply};
use crate::policy::{Action, Check, Entry, Verdict};
use crate::session::{Call, Freshness, Method, Purpose};
use crate::settings::Integrity;
use crate::text::quote;
use crate::tool::{Side, Tool};

/// The most bytes of arguments, or of a schema, that are checked on the thread that relays.
const MAX_QUICK: usize = 32 << 10;

/// Arguments that hosts add to a call for their own use: Gemini CLI, Cline and Cursor, in that order.
/// A schema that does not declare one does not judge it.
const HOST_ARGUMENTS: [&str; 3] = ["wait_for_previous", "task_progress", "random_string"];
/// The same for n8n, which always adds the first.
const N8N_ARGUMENTS: [&str; 5] = ["toolCallId", "tool", "sessionId", "action", "chatInput"];

/// What has been worked out for a call. Each part holds for as long as what it was worked out from.
#[derive(Default)]
pub(super) struct Progress {
    rules: Option<(Arc<Entry>, Verdict)>,
    schema: Option<(Arc<Tool>, Option<Violation>)>,
    log: Vec<Decision>,
}

impl Progress {
    fn has_rules_verdict(&self, basis: &Basis) -> bool {
        self.rules.as_ref().is_some_and(|(entry, _)| Arc::ptr_eq(entry, &basis.entry))
    }

    fn rules_verdict(&mut self, name: &str, arguments: &[u8], basis: &Basis) -> Verdict {
        match &self.rules {
            Some((_, verdict)) if self.has_rules_verdict(basis) => verdict.clone(),
            _ => {
                let verdict =
                    basis.entry.rules.decide(name, as_text(arguments), basis.default_action);
                self.rules.insert((basis.entry.clone(), verdict)).1.clone()
            }
        }
    }

    fn has_checked_schema(&self, tool: &Tool) -> bool {
        self.schema.as_ref().is_some_and(|(it, _)| it.definition.value == tool.definition.value)
    }

    fn violation(
        &mut self,
        tool: &Arc<Tool>,
        arguments: &[u8],
        entry: &Entry,
    ) -> Option<Violation> {
        if !self.has_checked_schema(tool) {
            let schema = schema_of(tool, Side::Input, entry, &mut self.log);
            let violation =
                schema.and_then(|it| check_arguments(it, tool, as_text(arguments), entry).err());
            self.schema = Some((tool.clone(), violation));
        }
        self.schema.as_ref()?.1.clone()
    }
}

fn check_arguments(
    schema: &Schema,
    tool: &Tool,
    arguments: &str,
    entry: &Entry,
) -> Result<(), Violation> {
    // A condition has judged the arguments as they are, so then they must be right as they are.
    let is_lenient = entry.rules.conditions(&tool.name).next().is_none();
    let Err(violation) = schema.check(arguments, is_lenient) else { return Ok(()) };
    let declared =
        Object::of(tool.schema_source(Side::Input).unwrap_or_default()).object("properties");
    let arguments = Object::of(arguments);
    let is_from_n8n = arguments.has("toolCallId");
    let is_from_host = |key: &str| {
        (HOST_ARGUMENTS.contains(&key) || is_from_n8n && N8N_ARGUMENTS.contains(&key))
            && !declared.has(key)
    };
    if !arguments.members().any(|(key, _)| is_from_host(key)) {
        return Err(violation);
    }
    schema.check(&arguments.filtered(|key| !is_from_host(key)), is_lenient)
}

pub(super) fn prepare(subject: &mut ClientRequest, basis: &Basis, catalog: &Catalog) {
    let Method::Call(Call { name: Some(name), arguments, .. }) = &subject.request.method else {
        return;
    };
    if subject.progress.rules_verdict(name, arguments, basis).action.passes()
        && let Some(judged) = catalog.get(name).filter(|judged| judged.is_visible())
    {
        subject.progress.violation(&judged.tool, arguments, &basis.entry);
    }
}

/// Why a call does not go on now.
enum Stop {
    Wait(Need),
    /// With what the model is told in place of the reason. That may quote arguments, so it is not logged.
    Refuse(Verdict, Option<String>),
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
    let id = subject.request.ticket.id.clone();
    let Some(name) = &call.name else {
        log.push(Decision::dropped("client", "it is a call with no tool name"));
        return subject.refuse(reply::error(
            Some(&id),
            reply::INVALID_PARAMS,
            "`params.name` must be a string.",
        ));
    };
    let decided = decide(name, &call.arguments, &mut subject, context);
    log.append(&mut subject.progress.log);
    match decided {
        Ok((tool, verdict)) => {
            log.push(Decision::on_tool(Event::Call, name, verdict));
            subject.pass(Destination::Server(Purpose::Call { tool, as_task: call.as_task }))
        }
        Err(Stop::Wait(need)) => subject.wait(need),
        Err(Stop::Refuse(verdict, detail)) => {
            let why = detail.as_deref().unwrap_or(&verdict.reason);
            let text = format!("Moorline blocked the call to {}: {why}", quote(name));
            let block =
                Block { text, has_run: false, is_stateless: subject.request.envelope.is_some() };
            log.push(Decision::on_tool(Event::Call, name, verdict));
            subject.refuse(result::blocked_reply(&id, &block, call.as_task))
        }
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
    let (basis, is_large) = (context.basis, arguments.len() > MAX_QUICK);
    if is_large && !subject.progress.has_rules_verdict(basis) {
        return Err(Stop::Wait(Need::Worker));
    }
    let mut verdict = subject.progress.rules_verdict(name, arguments, basis);
    if !verdict.action.passes() {
        return Err(Stop::Refuse(verdict, None));
    }

    let judged = usable_definition(name, subject.request.ticket.arrived, context)?;
    let tool = &judged.tool;
    if let Some(warning) = judged.warning() {
        verdict = warning.clone();
    }

    let is_slow = is_large || tool.schema_size(Side::Input).is_some_and(|size| size > MAX_QUICK);
    if is_slow && !subject.progress.has_checked_schema(tool) {
        return Err(Stop::Wait(Need::Worker));
    }
    if let Some(violation) = subject.progress.violation(tool, arguments, &basis.entry) {
        let what = "the arguments do not match its inputSchema";
        let (violated, detail) = schema_verdict(what, &violation, &basis.entry);
        match violated.action {
            Action::Allow => {}
            Action::Warn => verdict = violated,
            Action::Block => return Err(Stop::Refuse(violated, Some(detail))),
        }
    }

    if context.settings.http && subject.request.envelope.is_some() {
        let mirrored =
            tool.headers().as_ref().map_err(|why| Stop::Refuse(invalid_header(why), None))?;
        subject.request.param_headers = mirrored.values(as_text(arguments));
    }
    Ok((tool.clone(), verdict))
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
    let review = context.settings.review_command(context.identity.key());
    let detail = format!("{}. The user can review it with {review}.", judged.verdict.reason);
    Err(Stop::Refuse(judged.verdict.clone(), Some(detail)))
}
