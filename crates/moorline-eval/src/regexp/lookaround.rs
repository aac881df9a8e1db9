//! Searches with lookarounds and backreferences: all paths through the automaton advance together,
//! so that nested repetition does not backtrack.

use std::cmp::Reverse;
use std::collections::{BTreeSet, BinaryHeap};

use regex_automata::nfa::thompson::{NFA, State};

use super::dialect::{Group, MAX_REFERENCED};
use crate::budget::{Budget, Spent};

/// Where each referenced group starts and ends. One that has not matched is empty, as in JavaScript.
type Captures = [[usize; 2]; MAX_REFERENCED];

/// The whole pattern, or the inside of a lookaround.
#[derive(Debug)]
pub(super) struct Part {
    pub nfa: NFA,
    pub longest: Option<usize>,
    pub groups: Vec<Group>,
}

#[derive(Debug)]
pub(crate) struct Searcher {
    /// The last is the whole pattern.
    pub(super) parts: Vec<Part>,
    pub(super) referenced: Vec<usize>,
}

#[derive(Clone, Copy)]
enum Place {
    Anywhere,
    StartingAt(usize),
    EndingAt(usize),
}

impl Searcher {
    pub(super) fn is_match(&self, text: &str, budget: &Budget) -> Result<bool, Spent> {
        let search = Search { searcher: self, text, budget };
        Ok(search.find(self.parts.len() - 1, Place::Anywhere, Captures::default())?.is_some())
    }
}

struct Search<'a> {
    searcher: &'a Searcher,
    text: &'a str,
    budget: &'a Budget,
}

impl Search<'_> {
    fn find(
        &self,
        part: usize,
        place: Place,
        captures: Captures,
    ) -> Result<Option<Captures>, Spent> {
        let Some(Part { nfa, longest, groups }) = self.searcher.parts.get(part) else {
            return Ok(None);
        };
        let (mut now, start, end) = match place {
            Place::Anywhere => (0, nfa.start_unanchored(), None),
            Place::StartingAt(at) => (at, nfa.start_anchored(), None),
            Place::EndingAt(at) => {
                (at.saturating_sub(longest.unwrap_or(at)), nfa.start_unanchored(), Some(at))
            }
        };
        let bytes = self.text.as_bytes();
        let mut paths = BinaryHeap::from([Reverse((now, start, captures))]);
        let mut seen = BTreeSet::new();
        let mut found = None;
        while let Some(Reverse((at, state, captures))) = paths.pop() {
            if end.is_some_and(|end| at > end) {
                break;
            }
            if at > now {
                now = at;
                seen.clear();
            }
            if !seen.insert((state, captures)) {
                continue;
            }
            let waiting = paths.len();
            let mut go = |at, state| paths.push(Reverse((at, state, captures)));
            let mut read = |next: Option<_>| next.into_iter().for_each(|next| go(at + 1, next));
            match nfa.state(state) {
                State::ByteRange { trans } => read(trans.matches(bytes, at).then_some(trans.next)),
                State::Sparse(ranges) => read(ranges.matches(bytes, at)),
                State::Dense(table) => read(table.matches(bytes, at)),
                State::Look { look, next } if nfa.look_matcher().matches(*look, bytes, at) => {
                    go(at, *next)
                }
                State::Union { alternates } => alternates.iter().for_each(|next| go(at, *next)),
                State::BinaryUnion { alt1, alt2 } => {
                    [alt1, alt2].into_iter().for_each(|next| go(at, *next))
                }
                State::Capture { next, group_index, slot, .. } => {
                    let group =
                        group_index.as_usize().checked_sub(1).and_then(|index| groups.get(index));
                    if let Some((at, captures)) =
                        self.cross(group, slot.as_usize() % 2 == 0, at, captures)?
                    {
                        paths.push(Reverse((at, *next, captures)));
                    }
                }
                State::Match { .. } if end.is_none_or(|end| at == end) => {
                    found = Some(captures);
                    // What a lookahead captures for a backreference is taken from its longest match.
                    if self.searcher.referenced.is_empty() || !matches!(place, Place::StartingAt(_))
                    {
                        break;
                    }
                }
                State::Look { .. } | State::Match { .. } | State::Fail => {}
            }
            // A crowd of paths is slower to keep in order, and takes memory.
            self.budget.spend((1 + paths.len() - waiting) * (1 + waiting.min(1024) / 64))?;
        }
        Ok(found)
    }

    /// Takes a path over one parenthesis of a group, or ends it.
    fn cross(
        &self,
        group: Option<&Group>,
        opening: bool,
        at: usize,
        mut captures: Captures,
    ) -> Result<Option<(usize, Captures)>, Spent> {
        let slot = |number| self.searcher.referenced.iter().position(|it| it == number);
        match group {
            _ if !self.text.is_char_boundary(at) => return Ok(None),
            Some(Group::Capture(number)) => {
                if let Some(span) = slot(number).and_then(|slot| captures.get_mut(slot)) {
                    *span = [if opening { at } else { span[0] }, at];
                }
            }
            Some(Group::Reference(number)) if opening => {
                let [start, end] =
                    slot(number).and_then(|slot| captures.get(slot)).copied().unwrap_or_default();
                let again = self.text.get(start..end).unwrap_or_default();
                self.budget.scan(again)?;
                let follows = self.text.get(at..).is_some_and(|rest| rest.starts_with(again));
                return Ok(follows.then_some((at + again.len(), captures)));
            }
            Some(&Group::Lookaround { part, behind, negated }) if opening => {
                self.budget.spend(4)?;
                let found = self.find(
                    part,
                    if behind { Place::EndingAt(at) } else { Place::StartingAt(at) },
                    captures,
                )?;
                return Ok((found.is_some() != negated).then_some((at, found.unwrap_or(captures))));
            }
            _ => {}
        }
        Ok(Some((at, captures)))
    }
}
