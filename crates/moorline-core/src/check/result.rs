//! The result of a call, whether it comes at once or from a task.

use std::sync::Arc;

use bytes::Bytes;
use moorline_eval::{Schema, Violation};
use serde_json::json;

use super::decision::{CallOutcome, Decision, Event};
use super::layers::Layers;
use super::review::{Draft, News, without_marks};
use super::secrets::{self, Finding};
use crate::message::reply::{self, BLOCKED, RAN};
use crate::message::{Id, Object, json_string};
use crate::policy::{Action, Check, Verdict};
use crate::text::quote;
use crate::tool::{Side, Tool};

/// What the client is told in place of a result.
pub(super) struct Block {
    pub text: String,
    /// Whether the tool ran, and only its result is withheld.
    pub has_run: bool,
    pub is_stateless: bool,
}

impl Block {
    fn marks(&self) -> serde_json::Value {
        if self.has_run { json!({BLOCKED: true, RAN: true}) } else { json!({BLOCKED: true}) }
    }

    fn to_error(&self) -> String {
        json!({"code": reply::INVALID_PARAMS, "message": self.text, "data": self.marks()})
            .to_string()
    }

    /// The tool result that stands for it.
    fn to_result(&self) -> String {
        let content = json!([{"type": "text", "text": self.text}]);
        let result_type = if self.is_stateless { r#","resultType":"complete""# } else { "" };
        format!(r#"{{"content":{content},"isError":true,"_meta":{}{result_type}}}"#, self.marks())
    }
}

/// Only a plain call gets a tool result. Any other client, such as one that expects a task, would take
/// that for a malformed reply and hide the reason, so it gets an error.
#[cold]
pub(super) fn blocked_reply(id: &Id, block: &Block, as_error: bool) -> Bytes {
    if !as_error {
        return reply::result(id, &block.to_result());
    }
    reply::raw_error(Some(id), &block.to_error())
}

/// The schema to check against, if there is one. One that does not compile is logged once.
pub(super) fn schema_of<'a>(
    tool: &'a Tool,
    side: Side,
    layers: &Layers,
    log: &mut Vec<Decision>,
) -> Option<&'a Schema> {
    if !layers.any(|entry| entry.on_schema_violation > Action::Allow) {
        return None;
    }
    tool.schema(side).unwrap_or_else(|why| {
        std::hint::cold_path();
        let reason = format!("its {} does not compile, so it is not checked: {why}", side.key());
        let verdict = Verdict::new(Action::Warn, Check::Schema, reason);
        log.push(Decision::on_tool(Event::List, &tool.name, verdict));
        None
    })
}

/// The verdict on a violation, and the fuller account that only the model gets.
#[cold]
pub(super) fn schema_verdict(
    what: &str,
    violation: &Violation,
    layers: &Layers,
) -> Option<(Verdict, String)> {
    let reason = format!("{what}: {}", violation.summary);
    let verdict = layers.strictest(|layer| {
        Some(Verdict::new(layer.entry.on_schema_violation, Check::SchemaViolation, &reason))
    })?;
    Some((verdict, format!("{what}: {}", violation.detail)))
}

/// Reviews the reply to `tools/call`.
pub(super) fn review_call(
    draft: &mut Draft<'_>,
    tool: &Arc<Tool>,
    as_task: bool,
    is_stateless: bool,
) -> Result<(), String> {
    let result_type = draft.members.text("resultType");
    let task_id = match result_type.as_deref() {
        Some("task") if is_stateless => Some(draft.members.text("taskId")),
        _ if as_task && draft.members.get("task").is_some() => {
            Some(draft.members.object("task").text("taskId"))
        }
        _ => None,
    };
    let is_final = task_id.is_none() && result_type.as_deref() != Some("input_required");
    if let Some(task_id) = task_id {
        draft.news = News::Task(task_id.unwrap_or_default().into_owned(), tool.clone());
        review_task_status(draft, Some(tool), is_stateless);
    }
    // A client may use structured content whatever else the result says.
    if is_final || draft.members.readings("structuredContent").any(|content| content != "null") {
        return review_final(draft, Some(tool));
    }
    review_secrets(draft, Event::Result, &tool.name, true)
}

/// Reviews what a tool has returned in the end. The error is what the model is told in its place.
pub(super) fn review_final(draft: &mut Draft<'_>, tool: Option<&Tool>) -> Result<(), String> {
    if let Some(tool) = tool {
        check_output(&draft.members, tool, &draft.judge.basis.layers, &mut draft.report.decisions)?;
    }
    review_secrets(draft, Event::Result, tool.map_or("", |tool| &tool.name), true)
}

/// Applies `on_secret` to the whole of `draft`, which is about the tool, prompt or URI `name`.
pub(super) fn review_secrets(
    draft: &mut Draft<'_>,
    event: Event,
    name: &str,
    can_be_withheld: bool,
) -> Result<(), String> {
    let Some(finding) = secrets::check_result(draft.text(), can_be_withheld, draft.judge.basis)
    else {
        return Ok(());
    };
    if let Some(redacted) = apply_finding(finding, event, name, &mut draft.report.decisions)? {
        draft.replace(redacted);
    }
    Ok(())
}

/// Logs a secret in a result, and returns the result without it if that is what the client gets.
#[cold]
fn apply_finding(
    Finding { verdict, redacted }: Finding,
    event: Event,
    name: &str,
    log: &mut Vec<Decision>,
) -> Result<Option<String>, String> {
    let outcome = match event {
        _ if verdict.action.passes() => Ok(redacted),
        Event::Result => Err(withheld(name, &verdict.reason)),
        _ => Err(format!(
            "Moorline blocked the {} {}: {}",
            event.as_str(),
            quote(name),
            verdict.reason
        )),
    };
    log.push(Decision::on_tool(event, name, verdict));
    outcome
}

fn withheld(tool: &str, why: &str) -> String {
    format!("The tool {} ran, but Moorline blocked the result: {why}", quote(tool))
}

/// Reviews the description of a task, which holds the tool's result once that is there.
#[cold]
pub(super) fn review_task_status(draft: &mut Draft<'_>, tool: Option<&Tool>, is_stateless: bool) {
    let name = tool.map_or("", |tool| &tool.name);
    draft.screen("result", |screen, json| {
        let (result, basis, log) =
            (Object::of(json), screen.judge.basis, &mut screen.report.decisions);
        let unmarked = result.rewrite("_meta", without_marks);
        let checked = tool.map_or(Ok(()), |tool| check_output(&result, tool, &basis.layers, log));
        let redacted = checked.and_then(|()| {
            match secrets::check_result(unmarked.as_deref().unwrap_or(json), true, basis) {
                Some(finding) => apply_finding(finding, Event::Result, name, log),
                None => Ok(None),
            }
        });
        match redacted {
            Ok(redacted) => redacted.or(unmarked),
            Err(text) => Some(Block { text, has_run: true, is_stateless }.to_result()),
        }
    });
    // What is left is its message or its error, without which the status still has to get through.
    let _ = review_secrets(draft, Event::Message, name, false);
}

/// Turns the status of a task whose requests are refused into that of a failed one.
#[cold]
pub(super) fn fail_task(draft: &mut Draft<'_>, text: String) {
    draft.screen("inputRequests", |_, _| Some("{}".to_owned()));
    draft.set(&["inputRequests"], None);
    draft.set(&["status"], Some("\"failed\""));
    draft.set(&["statusMessage"], Some(&json_string(&text)));
    draft.set(&["error"], Some(&Block { text, has_run: true, is_stateless: true }.to_error()));
}

/// Whether a tool's result says that the tool failed. Python's client reads the string as a boolean too.
fn is_error(result: &Object<'_>) -> bool {
    result.has("isError") && result.readings("isError").all(|it| matches!(it, "true" | "\"true\""))
}

pub(super) fn outcome_of_result(result: &Object<'_>) -> CallOutcome {
    if is_error(result) { CallOutcome::Error } else { CallOutcome::Ok }
}

/// How the call behind a task has ended, if its status shows that.
pub(super) fn outcome_of_task(status: &Object<'_>) -> Option<CallOutcome> {
    match status.text("status").as_deref()? {
        "cancelled" => Some(CallOutcome::Cancelled),
        "failed" => Some(CallOutcome::Error),
        // In the handshake era, the result has yet to be asked for.
        "completed" => status.get("result").map(|result| outcome_of_result(&Object::of(result))),
        _ => None,
    }
}

/// The error is what the model is told in place of the result.
fn check_output(
    result: &Object<'_>,
    tool: &Tool,
    layers: &Layers,
    log: &mut Vec<Decision>,
) -> Result<(), String> {
    if is_error(result) {
        return Ok(());
    }
    let Some(schema) = schema_of(tool, Side::Output, layers, log) else { return Ok(()) };
    let checked = if result.has("structuredContent") {
        result.readings("structuredContent").try_for_each(|content| schema.check(content, false))
    } else {
        let why = "it has no structuredContent";
        Err(Violation { detail: why.to_owned(), summary: why.to_owned() })
    };
    let Err(violation) = checked else { return Ok(()) };
    let what = "its result does not match its outputSchema";
    let Some((verdict, detail)) = schema_verdict(what, &violation, layers) else { return Ok(()) };
    let passes = verdict.action.passes();
    log.push(Decision::on_tool(Event::Result, &tool.name, verdict));
    if passes { Ok(()) } else { Err(withheld(&tool.name, &detail)) }
}
