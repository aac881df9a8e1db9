//! The check of a complete listing of tools, which yields a [`Catalog`].

use std::sync::Arc;

use bytes::Bytes;

use super::catalog::Catalog;
use super::context::{Basis, Context};
use super::decision::{Decision, Report};
use super::outcome::{Need, Outcome, Passed, Refusal, Route, Subject};
use crate::session::{Listing, Page};
use crate::settings::MAX_TOOLS;

pub(crate) struct ListingCheck {
    /// `None` to judge the tools of the current catalog again, because the lock has changed.
    pub listing: Option<Box<Listing>>,
    mirrors_headers: bool,
    stage: Stage,
}

enum Stage {
    Unjudged,
    TooManyTools,
    /// With what the previous catalog did not report already.
    Judged(Arc<Catalog>, Report),
}

impl ListingCheck {
    pub fn new(listing: Box<Listing>, over_http: bool) -> Box<Self> {
        let mirrors_headers = over_http && listing.envelope.is_some();
        Box::new(Self { listing: Some(listing), mirrors_headers, stage: Stage::Unjudged })
    }

    #[cold]
    pub fn again(catalog: &Catalog) -> Box<Self> {
        let mirrors_headers = catalog.mirrors_headers();
        Box::new(Self { listing: None, mirrors_headers, stage: Stage::Unjudged })
    }

    pub fn size(&self) -> usize {
        self.listing.as_ref().map_or(0, |listing| listing.size())
    }

    /// Whether `catalog` is the judgement of exactly these pages.
    fn is_judged_by(&self, catalog: &Catalog, basis: &Arc<Basis>) -> bool {
        let has_same_pages = self.listing.as_ref().is_none_or(|listing| {
            listing.pages().map(Arc::as_ptr).eq(catalog.pages().iter().map(Arc::as_ptr))
        });
        has_same_pages
            && self.mirrors_headers == catalog.mirrors_headers()
            && catalog.is_based_on(basis)
    }
}

/// Whether these pages have too many tools. Those that follow the one too many are not parsed.
pub(super) fn has_too_many_tools(pages: &[Arc<Page>], basis: &Basis) -> bool {
    let mut count = 0;
    pages.iter().any(|page| {
        count += page.tools(&basis.secrets).len();
        count > MAX_TOOLS
    })
}

pub(super) fn prepare(subject: &mut ListingCheck, basis: &Arc<Basis>, previous: &Catalog) {
    let pages = match &subject.listing {
        Some(listing) => listing.pages().cloned().collect(),
        None => previous.pages().to_vec(),
    };
    if has_too_many_tools(&pages, basis) {
        subject.stage = Stage::TooManyTools;
        return;
    }
    let catalog = Catalog::judge(pages, subject.mirrors_headers, basis);
    let mut news = Report::default();
    for judged in catalog.judged() {
        if previous.get(&judged.tool.name).is_none_or(|old| old.report != judged.report) {
            news.decisions.extend_from_slice(&judged.report.decisions);
            news.held.extend_from_slice(&judged.report.held);
        }
    }
    subject.stage = Stage::Judged(Arc::new(catalog), news);
}

#[cold]
pub(super) fn check(
    mut subject: Box<ListingCheck>,
    context: &Context<'_>,
    log: &mut Vec<Decision>,
) -> Outcome {
    let is_unchanged = subject.is_judged_by(context.catalog, context.basis);
    let catalog = match &mut subject.stage {
        Stage::Unjudged if context.busy.listing => {
            return Outcome::Wait(Subject::Listing(subject), Need::Turn);
        }
        Stage::Unjudged if is_unchanged => context.catalog.clone(),
        Stage::Unjudged => return Outcome::Wait(Subject::Listing(subject), Need::Worker),
        Stage::TooManyTools => match subject.listing {
            Some(listing) => {
                return Outcome::Refuse(Refusal::Listing(
                    listing,
                    Listing::over_limit(MAX_TOOLS, "tools"),
                ));
            }
            None => context.catalog.clone(),
        },
        Stage::Judged(_, news) if !news.held.is_empty() => {
            let held = std::mem::take(&mut news.held);
            return Outcome::Wait(Subject::Listing(subject), Need::Save(held));
        }
        Stage::Judged(catalog, news) => {
            log.append(&mut news.decisions);
            catalog.clone()
        }
    };
    Outcome::Pass(Passed::new(Route::Catalog(catalog, subject.listing), Bytes::new()))
}
