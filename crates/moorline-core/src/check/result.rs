//! The result of a call, whether it comes at once or from a task.

use std::sync::Arc;

use bytes::Bytes;
use moorline_eval::{Schema, Violation};
use serde_json::json;

use super::decision::{Decision, Event};
use super::review::{Draft, News, without_marks};
use crate::message::reply::{self, BLOCKED, RAN};
use crate::message::{Id, Object};
use crate::policy::{Action, Check, Entry, Verdict};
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

    /// The tool result that stands for it.
    fn to_result(&self) -> String {
        let content = json!([{"type": "text", "text": self.text}]);
        let result_type = if self.is_stateless { r#","resultType":"complete""# } else { "" };
        format!(r#"{{"content":{content},"isError":true,"_meta":{}{result_type}}}"#, self.marks())
    }
}

/// A client that expects a task would take a tool result for a malformed reply, and hide the reason.
/// It gets an error instead.
pub(super) fn blocked_reply(id: &Id, block: &Block, as_task: bool) -> Bytes {
    if !as_task {
        return reply::result(id, &block.to_result());
    }
    let error =
        json!({"code": reply::INVALID_PARAMS, "message": block.text, "data": block.marks()});
    reply::raw_error(Some(id), &error.to_string())
}

/// The schema to check against, if there is one. One that does not compile is logged once.
pub(super) fn schema_of<'a>(
    tool: &'a Tool,
    side: Side,
    entry: &Entry,
    log: &mut Vec<Decision>,
) -> Option<&'a Schema> {
    match entry.on_schema_violation {
        Action::Allow => None,
        Action::Warn | Action::Block => tool.schema(side).unwrap_or_else(|why| {
            let reason =
                format!("its {} does not compile, so it is not checked: {why}", side.key());
            log.push(Decision::on_tool(
                Event::List,
                &tool.name,
                Verdict::new(Action::Warn, Check::Schema, reason),
            ));
            None
        }),
    }
}

/// The verdict on a violation, and the fuller account that only the model gets.
pub(super) fn schema_verdict(
    what: &str,
    violation: &Violation,
    entry: &Entry,
) -> (Verdict, String) {
    let reason = format!("{what}: {}", violation.summary);
    let verdict = Verdict::new(entry.on_schema_violation, Check::SchemaViolation, reason);
    (verdict, format!("{what}: {}", violation.detail))
}

/// Reviews the reply to `tools/call`.
pub(super) fn review_call(
    draft: &mut Draft<'_>,
    tool: &Arc<Tool>,
    as_task: bool,
    is_stateless: bool,
) -> Result<(), Block> {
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
        review_task_status(draft, Some(tool), Event::Result, is_stateless);
    }
    // A client may use structured content whatever else the result says.
    if is_final || draft.members.readings("structuredContent").any(|content| content != "null") {
        return review_final(draft, tool, is_stateless);
    }
    Ok(())
}

/// Reviews what a tool has returned in the end.
pub(super) fn review_final(
    draft: &mut Draft<'_>,
    tool: &Tool,
    is_stateless: bool,
) -> Result<(), Block> {
    let log = &mut draft.report.decisions;
    check_output(&draft.members, tool, &draft.judge.basis.entry, Event::Result, log)
        .map_err(|text| Block { text, has_run: true, is_stateless })
}

/// Reviews the description of a task, which holds the tool's result once that is there.
pub(super) fn review_task_status(
    draft: &mut Draft<'_>,
    tool: Option<&Tool>,
    event: Event,
    is_stateless: bool,
) {
    draft.screen("result", |screen, json| {
        let (result, entry) = (Object::of(json), &screen.judge.basis.entry);
        match tool
            .map(|tool| check_output(&result, tool, entry, event, &mut screen.report.decisions))
        {
            Some(Err(text)) => Some(Block { text, has_run: true, is_stateless }.to_result()),
            Some(Ok(())) | None => result.rewrite("_meta", without_marks),
        }
    });
}

/// The error is what the model is told in place of the result.
fn check_output(
    result: &Object<'_>,
    tool: &Tool,
    entry: &Entry,
    event: Event,
    log: &mut Vec<Decision>,
) -> Result<(), String> {
    // Python's client reads the string as a boolean too.
    let is_true = |value: &str| matches!(value, "true" | "\"true\"");
    if result.has("isError") && result.readings("isError").all(is_true) {
        return Ok(());
    }
    let Some(schema) = schema_of(tool, Side::Output, entry, log) else { return Ok(()) };
    let checked = if result.has("structuredContent") {
        result.readings("structuredContent").try_for_each(|content| schema.check(content, false))
    } else {
        let why = "it has no structuredContent";
        Err(Violation { detail: why.to_owned(), summary: why.to_owned() })
    };
    let Err(violation) = checked else { return Ok(()) };
    let (verdict, detail) =
        schema_verdict("its result does not match its outputSchema", &violation, entry);
    let passes = verdict.action.passes();
    log.push(Decision::on_tool(event, &tool.name, verdict));
    if passes {
        return Ok(());
    }
    Err(format!("The tool {} ran, but Moorline blocked the result: {detail}", quote(&tool.name)))
}
