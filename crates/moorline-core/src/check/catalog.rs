//! The verdict on each tool of a complete listing.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::context::{Basis, Context};
use super::definition::Judge;
use super::judged_tool::{Judged, Novelty, ToolReport, defect};
use super::outcome::Need;
use crate::lock::{LockUpdate, comparable};
use crate::poison::Siblings;
use crate::session::Page;
use crate::tool::Tool;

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
            let defect = defect(tool, clashes.contains(&tool.name), mirrors_headers, &basis.layers);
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

    /// How many tools the model is told are held back.
    pub(super) fn withheld(&self) -> usize {
        self.judged.iter().filter(|judged| judged.is_withheld()).count()
    }

    fn announced(&self) -> Option<usize> {
        self.basis.as_ref().filter(|basis| basis.layers.announces()).map(|_| self.withheld())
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
            && self.announced().unwrap_or(0) == other.announced().unwrap_or(0)
    }

    /// Each tool, hidden ones too, with its verdict.
    pub fn reports(&self) -> Vec<ToolReport> {
        self.judged.iter().map(Judged::tool_report).collect()
    }
}

/// Records the first listing, and completes old pins if the lock is going to be written anyway.
fn record_listing(judged: &[Judged], judge: &mut Judge<'_>) {
    let basis = judge.basis;
    // A gateway that is still starting lists nothing, and its tools are not new when they come.
    if !basis.pins.has_first_listing() && !judged.is_empty() {
        let hidden = judged.iter().filter(|judged| judged.is_hidden_by_rule);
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
