//! `tools/call` and its result.

use std::sync::Arc;

use bytes::Bytes;
use moorline_eval::{Schema, Violation};

use super::Guard;
use super::listing::Freshness;
use super::requests::{Purpose, Request};
use super::tool::{Side, Tool};
use crate::message::{Id, Object, reply, to_value};
use crate::policy::{Action, Verdict};
use crate::text::quote;

/// A verdict, with what the model is told beyond its reason. That may quote arguments, so it is not logged.
struct Refusal(Verdict, Option<String>);

/// The tool, the text of the arguments, and the verdict on a call that may go.
type Passed<'a> = (Arc<Tool>, &'a str, Verdict);

fn refusal(rule: &str, reason: impl Into<String>) -> Refusal {
    Refusal(Verdict::new(Action::Block, rule, reason), None)
}

impl Guard {
    pub(super) fn call(&mut self, request: Request<'_>) {
        let Some(name) = request.params.text("name") else {
            self.drop_message("client", "it is a call with no tool name");
            let error = reply::error(
                Some(&request.id),
                reply::INVALID_PARAMS,
                "`params.name` must be a string.",
            );
            return self.answer(&request.id, error);
        };
        match self.check_call(&name, &request) {
            Ok(None) => self.list_for(request),
            Ok(Some((tool, arguments, verdict))) => {
                let mirrored =
                    (self.settings.http && request.envelope.is_some()).then(|| tool.headers());
                let headers = mirrored
                    .into_iter()
                    .flatten()
                    .flat_map(|headers| {
                        Vec::from_iter(headers.values(&to_value(arguments).unwrap_or_default()))
                    })
                    .collect();
                self.audit("call", Some(&name), verdict);
                self.forward(request, Purpose::Call(tool), headers);
            }
            Err(Refusal(verdict, detail)) => {
                let why = detail.unwrap_or_else(|| verdict.reason.clone());
                let text = format!("Moorline blocked the call to {}: {why}", quote(&name));
                self.audit("call", Some(&name), verdict);
                self.answer(
                    &request.id,
                    reply::blocked(&request.id, &text, request.envelope.is_some()),
                );
            }
        }
    }

    /// `None` if the tools must be listed first.
    fn check_call<'a>(
        &mut self,
        name: &str,
        request: &Request<'a>,
    ) -> Result<Option<Passed<'a>>, Refusal> {
        let arguments = request.params.get("arguments").map_or("{}", |arguments| arguments.get());
        if !arguments.starts_with('{') {
            return Err(refusal("one_reading", "`arguments` must be an object"));
        }
        let entry = self.identity.entry().clone();
        let mut verdict = entry.rules.decide(name, arguments, self.identity.default_action());
        if verdict.action == Action::Block {
            return Err(Refusal(verdict, None));
        }
        let lenient = entry.rules.conditions(name).next().is_none();

        match self.freshness(request.parcel.arrived, self.snapshot_has(name)) {
            Freshness::Fresh => {}
            Freshness::Stale => return Ok(None),
            Freshness::Unavailable(why) => {
                return Err(refusal(
                    "integrity",
                    format!("its definition cannot be checked: {why}"),
                ));
            }
        }
        let judged = self
            .listings
            .catalog
            .get(name)
            .ok_or_else(|| refusal("integrity", "the server does not list it"))?;
        if !judged.is_visible() {
            let review = format!("The user can review it with {}.", self.review_command());
            let detail = judged.is_held().then(|| format!("{}. {review}", judged.verdict.reason));
            return Err(Refusal(judged.verdict.clone(), detail));
        }
        if judged.by_check {
            verdict = judged.verdict.clone();
        }

        let tool = judged.tool.clone();
        if let Some(Err(violation)) =
            self.schema(&tool, Side::Input).map(|schema| schema.check(arguments, lenient))
        {
            let Refusal(violated, detail) =
                self.violated("the arguments do not match its inputSchema", &violation);
            if violated.action == Action::Block {
                return Err(Refusal(violated, detail));
            }
            verdict = violated;
        }
        Ok(Some((tool, arguments, verdict)))
    }

    pub(super) fn call_result(
        &mut self,
        id: &Id,
        tool: &Tool,
        stateless: bool,
        result: &Object<'_>,
        line: Bytes,
    ) {
        let Some(violation) = self.check_result_schema(tool, stateless, result) else {
            return self.answer(id, line);
        };
        let Refusal(verdict, detail) =
            self.violated("its result does not match its outputSchema", &violation);
        let text = format!(
            "The tool {} ran, but Moorline blocked the result: {}",
            quote(&tool.name),
            detail.unwrap_or_default()
        );
        let line = if verdict.action == Action::Block {
            reply::blocked(id, &text, stateless)
        } else {
            line
        };
        self.audit("result", Some(&tool.name), verdict);
        self.answer(id, line);
    }

    fn check_result_schema(
        &mut self,
        tool: &Tool,
        stateless: bool,
        result: &Object<'_>,
    ) -> Option<Violation> {
        let schema = self.schema(tool, Side::Output).filter(|_| !result.is_true("isError"))?;
        let interim = result
            .text("resultType")
            .is_some_and(|kind| matches!(&*kind, "input_required" | "task"));
        let violation =
            |why: &str| Some(Violation { detail: why.to_owned(), summary: why.to_owned() });
        match result.get("structuredContent") {
            // A client of the handshake era knows no `resultType`, and would use the content.
            Some(_) if interim && stateless => None,
            Some(content) => schema.check(content.get(), false).err(),
            None if interim || result.get("task").is_some() => None,
            None if result.has("structuredContent") => schema.check("null", false).err(),
            None => violation("it has no structuredContent"),
        }
    }

    fn schema<'a>(&mut self, tool: &'a Tool, side: Side) -> Option<&'a Schema> {
        let checked = self.identity.entry().on_schema_violation != Action::Allow;
        let warn =
            |why| self.audit("list", Some(&tool.name), Verdict::new(Action::Warn, "schema", why));
        checked.then(|| tool.schema(side, warn)).flatten()
    }

    fn violated(&self, what: &str, violation: &Violation) -> Refusal {
        let action = self.identity.entry().on_schema_violation;
        let verdict =
            Verdict::new(action, "on_schema_violation", format!("{what}: {}", violation.summary));
        Refusal(verdict, Some(format!("{what}: {}", violation.detail)))
    }
}
