//! The verdict on each tool of a complete listing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::context::{Basis, Context};
use super::decision::{Decision, Event, Report};
use super::definition::{Candidate, Judge, Judgement, Treatment, too_large};
use super::outcome::Need;
use super::standing_text::Screen;
use crate::lock::{Held, LockUpdate, Pins, comparable};
use crate::message::{Canonical, Object, edit, fold_case};
use crate::poison::{Finding, Siblings};
use crate::policy::{Action, Check, Verdict};
use crate::session::Page;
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

/// One tool of a [`Catalog`].
pub(crate) struct Judged {
    pub tool: Arc<Tool>,
    /// It is hidden unless this passes; otherwise this is the most that a call can get.
    pub verdict: Verdict,
    judgement: Judgement,
    pub(super) report: Report,
}

/// A complete listing, judged by one [`Basis`].
#[derive(Default)]
pub struct Catalog {
    /// `None` until the first listing.
    basis: Option<Arc<Basis>>,
    pages: Vec<Arc<Page>>,
    /// Whether calls mirror arguments in headers, so that an invalid `x-mcp-header` matters.
    mirrors_headers: bool,
    judged: Vec<Judged>,
    by_name: HashMap<String, usize>,
    update: Option<LockUpdate>,
    restores_pins: bool,
    holds_any: bool,
}

pub(super) fn invalid_header(why: &str) -> Verdict {
    Verdict::block(Check::Header, format!("it has an invalid x-mcp-header: {why}"))
}

fn is_same_definition(a: &Tool, b: &Tool) -> bool {
    let (a, b) = (&a.definition.value, &b.definition.value);
    a == b || comparable(a) == comparable(b)
}

impl Catalog {
    pub(super) fn judge(pages: Vec<Arc<Page>>, mirrors_headers: bool, basis: &Arc<Basis>) -> Self {
        let mut by_name = HashMap::new();
        let mut distinct: Vec<&Arc<Tool>> = Vec::new();
        let mut clashes = HashSet::new();
        for tool in pages.iter().flat_map(|page| page.tools(&basis.secrets)).flatten() {
            match by_name.get(&tool.name).and_then(|at| distinct.get::<usize>(*at)) {
                Some(first) if clashes.contains(&tool.name) || is_same_definition(first, tool) => {}
                Some(_) => _ = clashes.insert(&tool.name),
                None => {
                    by_name.insert(tool.name.clone(), distinct.len());
                    distinct.push(tool);
                }
            }
        }

        let mut judge = Judge::new(basis, Siblings::new(by_name.keys().map(String::as_str)));
        let novelty = Novelty::new(basis);
        let mut judged = Vec::with_capacity(distinct.len());
        for tool in distinct {
            let defect = defect(tool, clashes.contains(&tool.name), mirrors_headers);
            judged.push(Judged::new(tool, defect, &novelty, &mut judge));
        }
        record_listing(&judged, &mut judge);
        Self {
            basis: Some(basis.clone()),
            holds_any: judged.iter().any(Judged::is_held),
            restores_pins: judge.has_restored(),
            update: judge.into_update(),
            judged,
            by_name,
            mirrors_headers,
            pages,
        }
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Judged> {
        self.judged.get(*self.by_name.get(name)?)
    }

    /// The verdict on exactly this definition, if the listing had it.
    pub(super) fn get_same(&self, tool: &Arc<Tool>) -> Option<&Judged> {
        let judged = self.get(&tool.name)?;
        (Arc::ptr_eq(&judged.tool, tool) || is_same_definition(&judged.tool, tool))
            .then_some(judged)
    }

    pub(super) fn judged(&self) -> &[Judged] {
        &self.judged
    }

    pub(crate) fn pages(&self) -> &[Arc<Page>] {
        &self.pages
    }

    pub(super) fn mirrors_headers(&self) -> bool {
        self.mirrors_headers
    }

    /// Whether it is current. The empty catalog of a session that has not listed always is.
    pub(crate) fn is_based_on(&self, basis: &Arc<Basis>) -> bool {
        self.basis.as_ref().is_none_or(|own| Arc::ptr_eq(own, basis))
    }

    /// What the lock lacks of this listing.
    pub(crate) fn update(&self) -> Option<&LockUpdate> {
        self.update.as_ref()
    }

    /// Whether the update puts back pins that the lock has lost, and that show a change.
    pub(crate) fn restores_pins(&self) -> bool {
        self.restores_pins
    }

    /// Whether something awaits approval.
    pub(crate) fn holds_any(&self) -> bool {
        self.holds_any
    }

    /// What has to happen to the lock before something that `arrived` then is answered from this catalog.
    pub(super) fn need_of_lock(&self, arrived: u64, context: &Context<'_>) -> Option<Need> {
        if !self.is_based_on(context.basis) {
            return Some(Need::Turn);
        }
        let may_be_approved = self.holds_any && context.lock_read < arrived;
        (self.update.is_some() || may_be_approved).then(|| Need::Lock(self.update.clone()))
    }

    /// Whether a client would get the same listing from both.
    pub(crate) fn shows_the_same_as(&self, other: &Self) -> bool {
        self.judged.iter().map(Judged::shown).eq(other.judged.iter().map(Judged::shown))
    }

    /// Each tool, hidden ones too, with its verdict.
    pub fn reports(&self) -> Vec<ToolReport> {
        self.judged.iter().map(Judged::tool_report).collect()
    }
}

/// The refusal of a tool that no approval could make usable.
fn defect(tool: &Tool, has_namesake: bool, mirrors_headers: bool) -> Option<Verdict> {
    match &tool.defect {
        _ if has_namesake => Some(Verdict::block(
            Check::Duplicate,
            "the server lists two different tools with this name",
        )),
        Some(Defect::TooLarge) => Some(too_large()),
        Some(Defect::Ambiguous(why)) => {
            Some(Verdict::block(Check::OneReading, format!("in its definition, {why}")))
        }
        None if mirrors_headers => tool.headers().as_ref().err().map(|why| invalid_header(why)),
        None => None,
    }
}

/// Tells the tools that are new since the first listing.
struct Novelty<'a> {
    basis: &'a Basis,
    /// The pins that hold the record of the first listing, if there has been one.
    first_listing: Option<&'a Pins>,
    pinned_names: HashSet<String>,
}

impl<'a> Novelty<'a> {
    fn new(basis: &'a Basis) -> Self {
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
        if is_named || !self.is_new(tool) { Action::Allow } else { self.basis.entry.on_new_tool }
    }
}

/// Records the first listing, and completes old pins if the lock is going to be written anyway.
fn record_listing(judged: &[Judged], judge: &mut Judge<'_>) {
    let basis = judge.basis;
    // A gateway that is still starting lists nothing, and its tools are not new when they come.
    if !basis.pins.has_first_listing() && !judged.is_empty() {
        let hidden = judged.iter().filter(|judged| judged.is_hidden_by_rule());
        judge.record(|pins| {
            if basis.lost_pins.has_first_listing() {
                pins.restore_first_listing(&basis.lost_pins);
            } else {
                pins.note_first_listing(hidden.map(|judged| judged.tool.name.as_str()));
            }
        });
    }
    if judge.has_update() {
        for judged in judged.iter().filter(|judged| judged.is_visible()) {
            judge.complete(&judged.tool.definition);
        }
    }
}

impl Judged {
    fn new(
        tool: &Arc<Tool>,
        defect: Option<Verdict>,
        novelty: &Novelty<'_>,
        judge: &mut Judge<'_>,
    ) -> Self {
        let basis = judge.basis;
        let verdict = basis.entry.rules.at_best(&tool.name, basis.default_action);
        let mut judged = Self {
            tool: tool.clone(),
            verdict,
            judgement: Judgement::default(),
            report: Report::default(),
        };
        if !judged.verdict.action.passes() {
            if judged.verdict.rule == Check::DefaultAction && basis.is_listed && defect.is_none() {
                judged.hold_for_a_rule(novelty, judge);
            }
            return judged;
        }
        if let Some(verdict) = defect {
            let (subject, value) = (&tool.definition.subject, &tool.definition.value);
            if tool.defect.is_none()
                && basis.pins.is_first_sight(subject)
                && !basis.pins.has(subject)
            {
                judge.record(|pins| pins.note_refused(subject, value));
            }
            let decision = Decision::on_tool(Event::List, subject.name(), verdict.clone());
            judged.report.add(decision, Some(Held::defective(subject.clone(), &verdict)));
            return Self { verdict, ..judged };
        }

        let candidate =
            Candidate { definition: &tool.definition, json: tool.json(), name_key: Some("name") };
        judged.judgement = judge.pinned(candidate, || novelty.action(tool));
        if let Some(objection) = &judged.judgement.objection {
            let decision = Decision::on_tool(
                Event::List,
                tool.definition.subject.name(),
                objection.verdict.clone(),
            );
            judged.report.add(decision, judged.judgement.held.clone());
            match objection.treatment {
                Treatment::Warn | Treatment::Hide => judged.verdict = objection.verdict.clone(),
                Treatment::Show | Treatment::Revert | Treatment::Trim => {}
            }
        }
        if tool.has_free_meta && judged.is_visible() {
            judged.screen_free_meta(judge);
        }
        judged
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
        self.verdict.action.passes()
    }

    fn is_hidden_by_rule(&self) -> bool {
        !self.is_visible() && matches!(self.verdict.rule, Check::ToolRule(_) | Check::DefaultAction)
    }

    /// Whether something of it awaits approval.
    pub(super) fn is_held(&self) -> bool {
        self.report.held.iter().any(Held::awaits_approval)
    }

    pub(super) fn is_first_use(&self) -> bool {
        self.judgement.is_first_use
    }

    /// A check's warning, which is repeated for each call.
    pub(super) fn warning(&self) -> Option<&Verdict> {
        Some(&self.verdict).filter(|_| self.judgement.treatment() == Treatment::Warn)
    }

    /// The text that the client gets, unless the tool is hidden.
    pub(super) fn shown(&self) -> Option<&str> {
        self.is_visible().then(|| self.judgement.replacement.as_deref().unwrap_or(self.tool.json()))
    }

    fn tool_report(&self) -> ToolReport {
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
