//! Tool rules: the first match wins.

use std::cell::LazyCell;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use moorline_eval::{Arguments, Condition, EvaluationError, Facts, ToolFacts};

use super::limit::Limit;
use super::verdict::{Action, Check, Verdict};
use crate::message::fold_case;
use crate::text;

/// The most rules of which a refusal says why they did not let the call through.
const MAX_NEAR_MISSES: usize = 4;
const MAX_QUOTED_CONDITION: usize = 500;

/// One item of `tools`, `resources`, `prompts` or `skills`.
#[derive(Debug)]
pub struct Rule {
    /// The name or pattern, as written.
    pub name: String,
    /// Its line in the policy.
    pub line: u64,
    /// What happens to a call that matches.
    pub action: Action,
    /// What must also be true of the arguments.
    pub condition: Option<Condition>,
    /// How often it lets a call through.
    pub limit: Option<Limit>,
    /// The policy's explanation.
    pub reason: Option<String>,
    /// What its verdicts say if it has no `reason`. It is worded when the rule first decides.
    pub(super) wording: OnceLock<String>,
}

/// An entry's rules, indexed so that rules for other tools cost nothing.
#[derive(Debug, Default)]
pub struct Rules {
    all: Vec<Rule>,
    exact: BTreeMap<String, Vec<usize>>,
    wildcards: Vec<(String, usize)>,
}

impl Rule {
    pub(super) fn verdict(&self) -> Verdict {
        let word = || {
            let when = if self.condition.is_some() { " when its condition holds" } else { "" };
            let (name, action) = (text::quote(&self.name), self.action.as_str());
            format!("the rule {name} on line {} says {action}{when}", self.line)
        };
        let reason = self.reason.as_ref().unwrap_or_else(|| self.wording.get_or_init(word));
        Verdict::new(self.action, Check::ToolRule(self.name.clone()), reason)
    }

    /// Its verdict. A refusal also says why no earlier rule let the call through.
    fn verdict_after(&self, near_misses: &[String]) -> Verdict {
        let mut verdict = self.verdict();
        if !self.action.may_pass() && !near_misses.is_empty() {
            verdict.reason = format!("{} ({})", verdict.reason, listed(near_misses));
        }
        verdict
    }

    /// What its condition requires and why, so that a model can correct its call.
    #[cold]
    fn requirement(&self) -> String {
        let source = self.condition.as_ref().map_or("", Condition::source);
        let source = source.split_whitespace().collect::<Vec<_>>().join(" ");
        let reason = self.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default();
        format!(
            "the condition of the rule {} on line {} (`{}`{reason})",
            text::quote(&self.name),
            self.line,
            text::excerpt(&source, MAX_QUOTED_CONDITION)
        )
    }
}

/// The last near misses. Later rules tend to be the more particular ones.
#[cold]
fn listed(near_misses: &[String]) -> String {
    near_misses.rchunks(MAX_NEAR_MISSES).next().unwrap_or_default().join("; ")
}

impl Verdict {
    #[cold]
    pub(super) fn by_default(action: Action, near_misses: &[String]) -> Self {
        let why = match near_misses {
            [] => "no rule matches".to_owned(),
            _ => listed(near_misses),
        };
        let reason = format!("{why}, and default_action is {}", action.as_str());
        Self::new(action, Check::DefaultAction, reason)
    }
}

impl Rules {
    pub(super) fn new(all: Vec<Rule>) -> Self {
        let mut rules = Self::default();
        for (index, rule) in all.iter().enumerate() {
            let name = fold_case(&rule.name).into_owned();
            if name.contains('*') {
                rules.wildcards.push((name, index));
            } else {
                rules.exact.entry(name).or_default().push(index);
            }
        }
        Self { all, ..rules }
    }

    /// Every rule, in the policy's order.
    pub fn iter(&self) -> impl Iterator<Item = &Rule> {
        self.all.iter()
    }

    /// The rules whose names match `tool`, in the policy's order.
    pub(super) fn matching(&self, tool: &str) -> impl Iterator<Item = &Rule> {
        let tool = fold_case(tool);
        let mut exact = self.exact.get(tool.as_ref()).into_iter().flatten().peekable();
        let mut wildcards = self.wildcards.iter().peekable();
        // A merge of the two, which tries no pattern beyond the rule that decides.
        let next = move || loop {
            let is_first =
                |index: &&usize| wildcards.peek().is_none_or(|(_, other)| *index < other);
            if let Some(index) = exact.next_if(is_first) {
                return Some(*index);
            }
            let (pattern, index) = wildcards.next()?;
            if text::matches_wildcard(pattern, &tool) {
                return Some(*index);
            }
        };
        std::iter::from_fn(next).filter_map(|index| self.all.get(index))
    }

    /// Whether a rule names `tool` without a wildcard.
    pub fn name_exactly(&self, tool: &str) -> bool {
        self.exact.contains_key(fold_case(tool).as_ref())
    }

    /// The conditions that have a say in calls to `tool`.
    pub fn conditions(&self, tool: &str) -> impl Iterator<Item = &Condition> {
        self.matching(tool).map_while(|rule| rule.condition.as_ref())
    }

    /// The most that a call to `tool` can get. The tool is listed unless that is `block`.
    pub fn at_best(&self, tool: &str, default: Action) -> Verdict {
        self.matching(tool)
            .find(|rule| rule.action.may_pass() || rule.condition.is_none())
            .map_or_else(|| Verdict::by_default(default, &[]), Rule::verdict)
    }

    /// The same once the tool's definition is known, by which some conditions are settled.
    pub(crate) fn at_best_for(&self, tool: &ToolFacts, default: Action) -> Verdict {
        let mut near_misses = Vec::new();
        for rule in self.matching(&tool.name) {
            match &rule.condition {
                None => return rule.verdict_after(&near_misses),
                Some(condition) if condition.is_false_for(tool) => {
                    if rule.action.may_pass() {
                        near_misses.push(format!("the tool does not meet {}", rule.requirement()));
                    }
                }
                Some(condition) if rule.action.may_pass() || condition.is_true_for(tool) => {
                    return rule.verdict_after(&near_misses);
                }
                Some(_) => {}
            }
        }
        Verdict::by_default(default, &near_misses)
    }

    /// The verdict on one call, whose arguments are JSON text, and the rule that gave it. An error in
    /// a condition never grants.
    pub fn decide(
        &self,
        tool: &str,
        arguments: &str,
        facts: &Facts<'_>,
        default: Action,
    ) -> (Verdict, Option<&Rule>) {
        let arguments = LazyCell::new(|| Arguments::new(arguments));
        // A look-alike name blocks the call even if an earlier rule would decide it. The first
        // condition is always evaluated, which checks its names too.
        for condition in self.conditions(tool).skip(1) {
            if let Err(EvaluationError::LookAlike(reason)) = condition.check_names(&arguments) {
                return (Verdict::block(Check::OneReading, reason), None);
            }
        }
        let mut near_misses = Vec::new();
        for rule in self.matching(tool) {
            let holds = match &rule.condition {
                Some(condition) => condition.evaluate_with(&arguments, facts),
                None => Ok(true),
            };
            let failure = |error| format!("{} could not be evaluated: {error}", rule.requirement());
            match (holds, rule.action) {
                (Ok(true), _) => return (rule.verdict_after(&near_misses), Some(rule)),
                (Err(EvaluationError::LookAlike(reason)), _) => {
                    return (Verdict::block(Check::OneReading, reason), None);
                }
                (Err(error), Action::Ask) => {
                    return (Verdict { reason: failure(error), ..rule.verdict() }, Some(rule));
                }
                (Err(error), Action::Block) => {
                    let advice =
                        "If an argument is optional, test it with has(), as in `has(args.x) && …`";
                    let reason = format!("{}. {advice}", failure(error));
                    return (Verdict { reason, ..rule.verdict() }, Some(rule));
                }
                (Err(error), Action::Allow | Action::Warn) => near_misses.push(failure(error)),
                (Ok(false), Action::Allow | Action::Warn | Action::Ask) => {
                    let by_tool = rule.condition.as_ref().zip(facts.tool);
                    let who = match by_tool
                        .is_some_and(|(condition, tool)| condition.is_false_for(tool))
                    {
                        true => "the tool does",
                        false => "the arguments do",
                    };
                    near_misses.push(format!("{who} not meet {}", rule.requirement()));
                }
                (Ok(false), Action::Block) => {}
            }
        }
        (Verdict::by_default(default, &near_misses), None)
    }
}
