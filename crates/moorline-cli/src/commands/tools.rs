//! `moorline tools`.

use std::collections::BTreeSet;

use anstream::println;
use moorline::internal::load_policy;
use moorline_core::guard::ToolReport;
use moorline_core::policy::{Check, Rules};
use moorline_core::text;
use serde_json::json;

use crate::args::{PolicyArg, SessionArgs};
use crate::client::Client;
use crate::output::{self, DIM, Exit, Outcome, YELLOW, counted};
use crate::review::command_line::CommandLine;
use crate::review::show::{findings_json, print_findings, print_flags};

#[derive(clap::Args)]
pub struct ToolsArgs {
    #[command(flatten)]
    policy: PolicyArg,
    /// The policy entry
    name: String,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    session: SessionArgs,
}

pub async fn tools(args: ToolsArgs) -> Outcome {
    let policy = load_policy(&args.policy.policy)?;
    let rules = &policy.entry(&args.name)?.rules;
    let commands = CommandLine::here(&args.policy.policy, args.session.lock.as_deref());
    let (target, options) = args.session.into_session(args.policy.policy, Some(args.name.clone()));
    let (reported, tools) = Client::with(target, options, async |client| {
        Ok((client.name.clone(), client.tools().await?))
    })
    .await?;
    let hidden = |tool: &ToolReport| !tool.verdict.action.may_pass();
    if args.json {
        let tools = tools.iter().map(|tool| {
            json!({
                "name": tool.name,
                "verdict": tool.verdict.action,
                "hidden": hidden(tool),
                "trimmed": tool.is_trimmed,
                "held": tool.held.is_some(),
                "rule": tool.verdict.rule.as_str(),
                "reason": tool.verdict.reason,
                "findings": findings_json(&tool.findings),
                "unknown_fields": unknown_fields(rules, tool),
            })
        });
        return output::json(
            &json!({"server": args.name, "reported_name": reported, "tools": tools.collect::<Vec<_>>()}),
        );
    }
    let width = tools
        .iter()
        .map(|tool| text::excerpt(&tool.name, 128).chars().count())
        .max()
        .unwrap_or_default()
        .min(48);
    for tool in &tools {
        let (name, reason) = (text::excerpt(&tool.name, 128), text::escape(&tool.verdict.reason));
        println!("{}  {name:width$}  {DIM}{reason}{DIM:#}", output::verdict(tool.verdict.action));
        if let Some(held) = &tool.held {
            if !hidden(tool) {
                println!("       {YELLOW}awaits review{YELLOW:#}: {}", text::escape(&held.reason));
            }
            print_flags(held);
        } else if matches!(tool.verdict.rule, Check::Poisoning | Check::Suspicion) {
            print_findings(&tool.findings);
        }
        for field in unknown_fields(rules, tool) {
            let field = text::quote(&field);
            println!(
                "       {YELLOW}warning{YELLOW:#}: a condition reads {field}, which is not in this tool's inputSchema"
            );
        }
    }
    let trimmed = match tools.iter().filter(|tool| tool.is_trimmed).count() {
        0 => String::new(),
        count => format!(", {count} trimmed"),
    };
    println!(
        "{}, {} hidden{trimmed}.",
        counted(tools.len(), "tool"),
        tools.iter().filter(|tool| hidden(tool)).count()
    );
    if tools.iter().any(|tool| tool.held.is_some()) {
        println!("To review what is held back, run `{}`.", commands.command("diff", &[&args.name]));
    }
    Ok(Exit::Done)
}

/// The fields that the conditions for `tool` read and its schema lacks. Each is likely a typo.
fn unknown_fields(rules: &Rules, tool: &ToolReport) -> BTreeSet<String> {
    let mut fields = BTreeSet::new();
    if let Some(schema) = tool.definition.to_value().get("inputSchema") {
        for condition in rules.conditions(&tool.name) {
            fields.extend(condition.fields_missing_from(&schema.to_string()));
        }
    }
    fields
}
