//! The verdict on one tool of a listing: by its rules, its pin and both screens.

use std::collections::HashSet;
use std::sync::Arc;

use moorline_eval::ToolFacts;

use super::announcement;
use super::context::Basis;
use super::decision::{Decision, Event, Report};
use super::definition::{Candidate, Judge, Judgement, Treatment, too_large};
use super::layers::Layers;
use super::standing_text::Screen;
use crate::lock::{Held, Pins};
use crate::message::{Canonical, Object, edit, fold_case};
use crate::poison::Finding;
use crate::policy::{Action, Check, Verdict};
use crate::tool::{Defect, Tool, is_pinned_meta};

/// A tool and what the guard makes of it.
#[derive(Debug, Clone)]
pub struct ToolReport {
    /// Its name.
    pub name: String,
    /// Its definition, as it is pinned.
    pub definition: Canonical,
    /// It is hidden if this is `block`; otherwise this is the most that a call can get.
    pub verdict: Verdict,
    /// What `approve` would accept of it.
    pub held: Option<Held>,
    /// Whether the client gets it with a string cut short.
    pub is_trimmed: bool,
    /// What the screens found.
    pub findings: Vec<Finding>,
}

/// One tool of a catalog.
pub(crate) struct Judged {
    pub tool: Arc<Tool>,
    /// It is hidden if this is `block`; otherwise this is the most that a call can get.
    pub verdict: Verdict,
    /// Whether the user's rules hide it by its name alone, so that it gets no pin.
    pub(super) is_hidden_by_rule: bool,
    /// A check's warning, which is repeated for each call.
    pub(super) warning: Option<Verdict>,
    /// What conditions know as `tool`, if any reads that.
    pub(super) facts: Option<Arc<ToolFacts>>,
    judgement: Judgement,
    pub(super) report: Report,
}

pub(super) fn invalid_header(why: &str) -> Verdict {
    Verdict::block(Check::Header, format!("it has an invalid x-mcp-header: {why}"))
}

/// The refusal of a tool that no approval could make usable.
pub(super) fn defect(
    tool: &Tool,
    has_namesake: bool,
    mirrors_headers: bool,
    layers: &Layers,
) -> Option<Verdict> {
    match &tool.defect {
        _ if has_namesake => Some(Verdict::block(
            Check::Duplicate,
            "the server lists two different tools with this name",
        )),
        _ if tool.name == announcement::TOOL_NAME && layers.announces() => {
            Some(Verdict::block(Check::Duplicate, "it has the name of the guard's own tool"))
        }
        Some(Defect::TooLarge) => Some(too_large()),
        Some(Defect::Ambiguous(why)) => {
            Some(Verdict::block(Check::OneReading, format!("in its definition, {why}")))
        }
        None if mirrors_headers => tool.headers().as_ref().err().map(|why| invalid_header(why)),
        None => None,
    }
}

/// Tells the tools that are new since the first listing.
pub(super) struct Novelty<'a> {
    basis: &'a Basis,
    /// The pins that hold the record of the first listing, if there has been one.
    first_listing: Option<&'a Pins>,
    pinned_names: HashSet<String>,
}

impl<'a> Novelty<'a> {
    pub fn new(basis: &'a Basis) -> Self {
        let known = [&*basis.pins, &basis.lost_pins];
        let names = known.iter().flat_map(|pins| pins.tool_names());
        Self {
            basis,
            pinned_names: names.map(|name| fold_case(name).into_owned()).collect(),
            first_listing: known.into_iter().find(|pins| pins.has_first_listing()),
        }
    }

    /// Of the tools that got no pin at first, only one that a rule hid is known by its name. One that
    /// a check refused is known by its definition, or it could come back reworded.
    fn is_new(&self, tool: &Tool) -> bool {
        self.first_listing.is_some_and(|pins| {
            !pins.was_hidden_by_rule(&tool.name) && !pins.was_refused(&tool.definition.value)
        })
    }

    /// What `on_new_tool` makes of a tool that has no pin.
    fn action(&self, tool: &Tool) -> Action {
        // Rules ignore case, so `READ` must not come in under the rule that was written for `read`.
        let is_named = self.basis.entry.rules.name_exactly(&tool.name)
            && !self.pinned_names.contains(&*fold_case(&tool.name));
        if is_named || !self.is_new(tool) { Action::Allow } else { self.basis.on_new_item() }
    }
}

/// The hints of a definition, with the specification's defaults.
fn facts_of(name: &str, json: &str) -> ToolFacts {
    let hints = Object::of(json).object("annotations");
    let is_false = |hint| hints.get(hint) == Some("false");
    ToolFacts {
        name: name.to_owned(),
        read_only: hints.is_true("readOnlyHint"),
        destructive: !is_false("destructiveHint"),
        idempotent: hints.is_true("idempotentHint"),
        open_world: !is_false("openWorldHint"),
    }
}

impl Judged {
    pub(super) fn new(
        tool: &Arc<Tool>,
        defect: Option<Verdict>,
        novelty: &Novelty<'_>,
        judge: &mut Judge<'_>,
    ) -> Self {
        let basis = judge.basis;
        let verdict = basis.entry.rules.at_best(&tool.name, basis.default_action);
        let mut judged = Self {
            tool: tool.clone(),
            is_hidden_by_rule: !verdict.action.may_pass(),
            verdict,
            warning: None,
            facts: None,
            judgement: Judgement::default(),
            report: Report::default(),
        };
        if judged.verdict.rule == Check::DefaultAction
            && judged.is_hidden_by_rule
            && basis.is_listed
            && defect.is_none()
        {
            judged.hold_for_a_rule(novelty, judge);
        }
        if basis.layers.is_user_monitoring() {
            judged.verdict = judged.verdict.monitored();
            judged.report.decisions.clear();
        }
        match defect {
            _ if !judged.is_visible() => {}
            Some(verdict) => judged.note_defect(verdict, judge),
            None => judged.judge_definition(novelty, judge),
        }
        if judged.is_visible() {
            judged.apply_all_rules(&basis.layers);
        }
        if judged.verdict.would == Some(Action::Block) && judged.warning.is_none() {
            judged.log(judged.verdict.clone(), None);
        }
        judged
    }

    fn log(&mut self, verdict: Verdict, held: Option<Held>) {
        let name = self.tool.definition.subject.name();
        self.report.add(Decision::on_tool(Event::List, name, verdict), held);
    }

    fn note_objection(&mut self, verdict: Verdict) {
        self.warning = Some(verdict.clone()).filter(|verdict| verdict.action.passes());
        self.verdict = self.verdict.clone().or_stricter(verdict);
    }

    fn note_defect(&mut self, verdict: Verdict, judge: &mut Judge<'_>) {
        let (basis, definition) = (judge.basis, &self.tool.definition);
        let subject = &definition.subject;
        if self.tool.defect.is_none()
            && basis.pins.is_first_sight(subject)
            && !basis.pins.has(subject)
        {
            judge.record(|pins| pins.note_refused(subject, &definition.value));
        }
        let verdict = basis.layers.uncheckable(verdict);
        self.log(verdict.clone(), Some(Held::defective(subject.clone(), &verdict)));
        self.note_objection(verdict);
    }

    fn judge_definition(&mut self, novelty: &Novelty<'_>, judge: &mut Judge<'_>) {
        let tool = self.tool.clone();
        let candidate =
            Candidate { definition: &tool.definition, json: tool.json(), name_key: Some("name") };
        self.judgement = match self.is_hidden_by_rule {
            // Only `mode: monitor` shows it.
            true => judge.under_layers(candidate, std::mem::take(&mut self.judgement)),
            false => judge.pinned(candidate, || novelty.action(&tool)),
        };
        if let Some(objection) = &self.judgement.objection {
            let (treatment, verdict) = (objection.treatment, objection.verdict.clone());
            self.log(verdict.clone(), self.judgement.held.clone());
            match treatment {
                Treatment::Warn | Treatment::Hide => self.note_objection(verdict),
                Treatment::Show | Treatment::Revert | Treatment::Trim => {}
            }
        }
        if tool.has_free_meta && self.is_visible() {
            self.screen_free_meta(judge);
        }
    }

    /// Applies the managed policies' rules, and the conditions on `tool`. Those go by the definition
    /// as it is pinned, so a tool that they hide has a pin too, and cannot come in by a new claim.
    fn apply_all_rules(&mut self, layers: &Layers) {
        let name = &self.tool.name;
        if layers.reads_tool(name) {
            self.facts = Some(Arc::new(facts_of(name, self.shown().unwrap_or_default())));
        }
        let verdict = layers.strictest(|layer| {
            let (rules, default) = (&layer.entry.rules, layer.default_action());
            Some(match &self.facts {
                Some(facts) => rules.at_best_for(facts, default),
                None => rules.at_best(name, default),
            })
        });
        if let Some(verdict) =
            verdict.into_iter().chain(self.warning.clone()).reduce(Verdict::or_stricter)
        {
            self.verdict = verdict;
        }
    }

    /// Saves a tool that no rule matches, so that `approve` can give it one.
    fn hold_for_a_rule(&mut self, novelty: &Novelty<'_>, judge: &mut Judge<'_>) {
        let definition = &self.tool.definition;
        let mut held =
            Held::new(definition.subject.clone(), definition.value.clone(), &self.verdict);
        held.left_out = !novelty.is_new(&self.tool) || judge.basis.pins.has(&definition.subject);
        if held.left_out {
            return self.report.held.push(held);
        }
        held.reason = format!("it is new since the first listing: {}", held.reason);
        held.cuts = judge.cuts(definition).to_vec();
        let decision =
            Decision::on_tool(Event::List, definition.subject.name(), self.verdict.clone());
        self.report.add(decision, Some(held.clone()));
        self.judgement.held = Some(held);
    }

    fn screen_free_meta(&mut self, judge: &mut Judge<'_>) {
        let json = self.judgement.replacement.as_deref().unwrap_or(self.tool.json());
        let path = format!("{}._meta", self.tool.definition.subject.name());
        let meta = Object::of(json).get("_meta").unwrap_or_default();
        let mut screen = Screen { judge, report: &mut self.report };
        if let Some(cleaned) = screen.fields(&path, meta, &|key| !is_pinned_meta(key)) {
            self.judgement.replacement = Some(edit(json, &["_meta"], Some(&cleaned)));
        }
    }

    pub fn is_visible(&self) -> bool {
        self.verdict.action.may_pass()
    }

    /// Whether something of it awaits approval.
    pub(super) fn is_held(&self) -> bool {
        self.report.held.iter().any(Held::awaits_approval)
    }

    /// Whether `status` shows something of it.
    pub(super) fn is_withheld(&self) -> bool {
        self.report.held.iter().any(|held| !held.left_out)
    }

    pub(super) fn is_first_use(&self) -> bool {
        self.judgement.is_first_use
    }

    /// The text that the client gets, unless the tool is hidden.
    pub(super) fn shown(&self) -> Option<&str> {
        self.is_visible().then(|| self.judgement.replacement.as_deref().unwrap_or(self.tool.json()))
    }

    pub(super) fn tool_report(&self) -> ToolReport {
        let definition = &self.tool.definition;
        ToolReport {
            name: self.tool.name.clone(),
            definition: definition.value.clone(),
            verdict: self.verdict.clone(),
            held: self.judgement.held.clone(),
            is_trimmed: self.judgement.treatment() == Treatment::Trim,
            findings: [definition.findings(), &self.judgement.suspicions].concat(),
        }
    }
}
