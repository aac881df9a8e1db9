//! Tool rules: the first match wins.

use std::cell::LazyCell;
use std::collections::HashMap;

use moorline_eval::{Arguments, Condition, EvaluationError};

use super::verdict::{Action, Check, Verdict};
use crate::message::fold_case;
use crate::text;

/// One item of `tools`.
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
    /// The policy's explanation, or else where the rule stands.
    pub reason: String,
}

/// An entry's rules, indexed so that rules for other tools cost nothing.
#[derive(Debug, Default)]
pub struct Rules {
    all: Vec<Rule>,
    exact: HashMap<String, Vec<usize>>,
    wildcards: Vec<(String, usize)>,
}

impl Verdict {
    fn by_rule(rule: &Rule) -> Self {
        Self::new(rule.action, Check::ToolRule(rule.name.clone()), &rule.reason)
    }

    fn by_default(action: Action, near_miss: Option<String>) -> Self {
        let why = near_miss.unwrap_or_else(|| "no rule matches".to_owned());
        Self::new(
            action,
            Check::DefaultAction,
            format!("{why}, and default_action is {}", action.as_str()),
        )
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
            if glob(pattern, &tool) {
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
            .find(|rule| rule.action.passes() || rule.condition.is_none())
            .map_or_else(|| Verdict::by_default(default, None), Verdict::by_rule)
    }

    /// The verdict on one call, whose arguments are JSON text. An error in a condition never grants.
    pub fn decide(&self, tool: &str, arguments: &str, default: Action) -> Verdict {
        let arguments = LazyCell::new(|| Arguments::new(arguments));
        // A look-alike name blocks the call even if an earlier rule would decide it.
        for condition in self.conditions(tool) {
            if let Err(EvaluationError::LookAlike(reason)) = condition.check_names(&arguments) {
                return Verdict::block(Check::OneReading, reason);
            }
        }
        let mut near_miss = None;
        for rule in self.matching(tool) {
            let outcome = rule
                .condition
                .as_ref()
                .map_or(Ok(true), |condition| condition.evaluate(&arguments));
            let subject = || {
                format!(
                    "the condition of the rule {} on line {}",
                    text::quote(&rule.name),
                    rule.line
                )
            };
            match outcome {
                Ok(true) => {
                    let mut verdict = Verdict::by_rule(rule);
                    if let Some(near_miss) = near_miss.filter(|_| !rule.action.passes()) {
                        verdict.reason = format!("{} ({near_miss})", verdict.reason);
                    }
                    return verdict;
                }
                Err(EvaluationError::LookAlike(reason)) => {
                    return Verdict::block(Check::OneReading, reason);
                }
                Err(error) if !rule.action.passes() => {
                    let advice =
                        "If an argument is optional, test it with has(), as in `has(args.x) && …`";
                    let reason = format!("{} could not be evaluated: {error}. {advice}", subject());
                    return Verdict::block(Check::ToolRule(rule.name.clone()), reason);
                }
                Ok(false) if !rule.action.passes() => {}
                Ok(false) => near_miss = Some(format!("the arguments do not meet {}", subject())),
                Err(error) => {
                    near_miss = Some(format!("{} could not be evaluated: {error}", subject()))
                }
            }
        }
        Verdict::by_default(default, near_miss)
    }
}

/// Whether `pattern`, in which `*` stands for any text, matches all of `text`.
fn glob(pattern: &str, text: &str) -> bool {
    if pattern == "*" {
        return true;
    }
    let mut pieces = pattern.split('*');
    let (first, last) = (pieces.next().unwrap_or_default(), pieces.next_back().unwrap_or_default());
    let middle = text.strip_prefix(first).and_then(|rest| rest.strip_suffix(last));
    middle
        .and_then(|middle| pieces.try_fold(middle, |rest, piece| Some(rest.split_once(piece)?.1)))
        .is_some()
}
