//! The checks' work on one message of the server: its edits, and what there is to report.

use std::borrow::Cow;
use std::sync::Arc;

use super::context::Basis;
use super::decision::Report;
use super::definition::Judge;
use super::standing_text::Screen;
use crate::lock::LockUpdate;
use crate::message::{Object, edit, fold_case};
use crate::poison::Siblings;
use crate::policy::Verdict;
use crate::session::{ItemKind, Round, SERVER_INFO};
use crate::tool::Tool;

/// What the guard learns from a reply that passes.
#[derive(Default)]
pub(crate) enum News {
    #[default]
    None,
    /// It is the reply to `initialize`.
    Initialized,
    /// It is a page of tools.
    Page {
        differs_from_catalog: bool,
    },
    /// A call to this tool has started the task with this id.
    Task(String, Arc<Tool>),
    /// The client will come again, and the guard has a part in that.
    Round(Box<Round>),
    Items(ItemPage),
}

/// A page of prompts or skills.
pub(crate) struct ItemPage {
    pub kind: ItemKind,
    /// The place in the session's sequence at which it was asked for.
    pub asked: u64,
    /// Each item, with the objection to it, if any.
    pub items: Vec<(String, Option<Verdict>)>,
    /// JSON text.
    pub next_cursor: Option<String>,
}

/// The `result` of a reply, or the `params` of any other message, while it is checked and edited.
pub(super) struct Draft<'a> {
    /// The members as they came. Edits do not show here.
    pub members: Object<'a>,
    json: &'a str,
    edited: Option<String>,
    pub judge: Judge<'a>,
    pub report: Report,
    pub news: News,
    /// What the user must allow before the client gets it, as the `params` of an elicitation.
    pub question: Option<String>,
}

/// A [`Draft`] that is done.
pub(super) struct Finished {
    /// The new text, unless nothing was edited.
    pub edited: Option<String>,
    pub report: Report,
    pub update: Option<LockUpdate>,
    pub news: News,
    pub question: Option<String>,
}

/// Whether a key of `_meta`, or of an error's `data`, is one of the marks that only the guard may set.
fn is_guard_mark(key: &str) -> bool {
    let key = fold_case(key);
    key == "moorline" || key.starts_with("moorline/")
}

/// The object `json` without the guard's marks, if it has any.
pub(crate) fn without_marks(json: &str) -> Option<String> {
    Object::of(json).rewrite_all(|key, value| (!is_guard_mark(key)).then_some(Cow::Borrowed(value)))
}

impl<'a> Draft<'a> {
    pub fn new(json: &'a str, basis: &'a Basis) -> Self {
        Self {
            members: Object::of(json),
            json,
            edited: None,
            judge: Judge::new(basis, Siblings::default()),
            report: Report::default(),
            news: News::None,
            question: None,
        }
    }

    pub fn is_edited(&self) -> bool {
        self.edited.is_some()
    }

    /// The text, with the edits so far.
    pub fn text(&self) -> &str {
        self.edited.as_deref().unwrap_or(self.json)
    }

    pub fn replace(&mut self, json: String) {
        self.edited = Some(json);
    }

    /// Sets or removes the member at `path`.
    #[cold]
    pub fn set(&mut self, path: &[&str], value: Option<&str>) {
        self.edited = Some(edit(self.text(), path, value));
    }

    /// Puts the member `name`, under every key that a client could take for it, through `rewrite`.
    pub fn screen(
        &mut self,
        name: &str,
        mut rewrite: impl FnMut(&mut Screen<'_, 'a>, &str) -> Option<String>,
    ) {
        if self.edited.is_some() || self.members.has_reading(name) {
            self.screen_member(name, &mut rewrite);
        }
    }

    #[cold]
    fn screen_member(
        &mut self,
        name: &str,
        rewrite: &mut dyn FnMut(&mut Screen<'_, 'a>, &str) -> Option<String>,
    ) {
        let mut screen = Screen { judge: &mut self.judge, report: &mut self.report };
        let rewrite = |json: &str| rewrite(&mut screen, json);
        let rewritten = match &self.edited {
            Some(edited) => Object::of(edited).rewrite(name, rewrite),
            None => self.members.rewrite(name, rewrite),
        };
        if rewritten.is_some() {
            self.edited = rewritten;
        }
    }

    /// Screens all the members of an object, such as `capabilities`.
    pub fn screen_fields(&mut self, name: &str) {
        self.screen(name, |screen, json| screen.fields(name, json, &|_| true));
    }

    /// Screens the `serverInfo` that any result of the stateless era may carry.
    pub fn screen_server_info(&mut self) {
        self.screen("_meta", |screen, meta| {
            let server_info = Object::of(meta).get(SERVER_INFO)?;
            let known_clean = &screen.judge.basis.clean_server_info;
            if known_clean.get().is_some_and(|clean| clean == server_info) {
                return None;
            }
            if screen.is_clean(server_info) {
                known_clean.get_or_init(|| server_info.to_owned());
                return None;
            }
            screen.fields("_meta", meta, &|key| key == SERVER_INFO)
        });
    }

    /// Tells the client not to keep this result. A cache would go on showing what the guard has
    /// since hidden, or would show one user's filtered list to another.
    pub fn forbid_caching(&mut self) {
        for (key, value) in [("ttlMs", "0"), ("cacheScope", "\"private\"")] {
            if self.members.get(key) != Some(value) {
                self.set(&[key], Some(value));
            }
        }
    }

    pub fn finish(self) -> Finished {
        let Self { edited, judge, report, news, question, .. } = self;
        Finished { edited, report, update: judge.into_update(), news, question }
    }
}
