//! Searches with lookarounds and backreferences, by `fancy-regex`.
//!
//! Its backtrack limit bounds one search, but does not say what a search has cost, or count what a
//! lookaround scans. So the engine is given a text that charges the budget for each read.

use std::cell::Cell;
use std::sync::{Mutex, PoisonError};

use fancy_regex::{Input, Regex, RegexBuilder};
use regex_syntax::hir::{Hir, HirKind};

use super::dialect::Backtracking;
use crate::budget::{self, BYTES_PER_STEP, Budget, Spent};

const MAX_BACKTRACKS: usize = 1_000_000;

/// The most memory that one search may keep for going back.
const MAX_STACK_BYTES: usize = 128 << 20;

/// The engine keeps its stack for the next search. After one that may have made it larger than
/// this, the pattern is compiled anew.
pub(super) const MAX_KEPT_BYTES: usize = 512 << 10;

#[derive(Debug)]
pub(crate) struct Searcher {
    pattern: Backtracking,
    regex: Mutex<Regex>,
    compile_steps: usize,
    shape: Shape,
}

impl Searcher {
    /// `outline` is the pattern with plain groups in place of its lookarounds and backreferences.
    pub(super) fn new(
        pattern: Backtracking,
        outline: &Hir,
        compile_steps: usize,
    ) -> Result<Self, fancy_regex::Error> {
        let regex = Mutex::new(compile(&pattern)?);
        Ok(Self { pattern, regex, compile_steps, shape: Shape::of(outline) })
    }

    pub(super) fn is_match(&self, text: &str, budget: &Budget) -> Result<bool, Spent> {
        let Shape { run, slots } = self.shape;
        // One read can stand for a run of the pattern, or for a comparison or scan of the text.
        let mut reach = run;
        if self.pattern.has_backreference {
            reach = reach.saturating_add(text.len() / 16);
        }
        if self.pattern.has_variable_lookbehind {
            reach = reach.saturating_add(text.len().saturating_mul(run));
        }
        // Each read can leave a place to go back to, with a copy of each slot.
        let bytes_per_read = 24 + 32 * slots;
        let input = MeteredText {
            text,
            budget,
            steps_per_read: 1 + reach / BYTES_PER_STEP,
            reads: Cell::new(0),
            max_reads: MAX_STACK_BYTES / bytes_per_read,
        };
        let mut regex = self.regex.lock().unwrap_or_else(PoisonError::into_inner);
        let found = budget::interruptible(|| regex.is_match(&input));
        if input.reads.get() * bytes_per_read > MAX_KEPT_BYTES {
            *regex = compile(&self.pattern).map_err(|_| Spent)?;
            budget.spend(self.compile_steps)?;
        }
        // The engine's own errors are its limits on backtracks and on its stack.
        found?.map_err(|_| Spent)
    }
}

fn compile(pattern: &Backtracking) -> Result<Regex, fancy_regex::Error> {
    RegexBuilder::new(&pattern.text)
        .backtrack_limit(MAX_BACKTRACKS)
        .delegate_dfa_size_limit(64 << 10)
        .build()
}

/// What a pattern can make the engine do for each read of the text.
#[derive(Clone, Copy, Debug)]
struct Shape {
    /// The most elements that it can pass without another read.
    run: usize,
    /// Its groups and repetitions, each of which keeps a position or a count.
    slots: usize,
}

impl Shape {
    fn of(hir: &Hir) -> Self {
        match hir.kind() {
            HirKind::Empty | HirKind::Class(_) | HirKind::Look(_) => Self { run: 1, slots: 0 },
            HirKind::Literal(literal) => Self { run: literal.0.len(), slots: 0 },
            HirKind::Capture(group) => {
                let inner = Self::of(&group.sub);
                Self { run: inner.run, slots: inner.slots + 1 }
            }
            HirKind::Repetition(repetition) => {
                let inner = Self::of(&repetition.sub);
                let may_be_empty = repetition.sub.properties().minimum_len() == Some(0);
                let times = match repetition.max {
                    Some(max) if may_be_empty => max,
                    _ => repetition.min,
                };
                Self {
                    run: inner.run.saturating_mul(times.max(1) as usize),
                    slots: inner.slots + 1,
                }
            }
            HirKind::Concat(parts) | HirKind::Alternation(parts) => {
                let mut sum = Self { run: 0, slots: 0 };
                for part in parts.iter().map(Self::of) {
                    sum.run = sum.run.saturating_add(part.run);
                    sum.slots += part.slots;
                }
                sum
            }
        }
    }
}

struct MeteredText<'a> {
    text: &'a str,
    budget: &'a Budget,
    steps_per_read: usize,
    reads: Cell<usize>,
    max_reads: usize,
}

impl Input for MeteredText<'_> {
    type Match<'t>
        = ()
    where
        Self: 't;

    fn as_bytes(&self) -> &[u8] {
        self.reads.set(self.reads.get() + 1);
        if self.reads.get() > self.max_reads {
            budget::interrupt();
        }
        budget::or_interrupt(self.budget.spend(self.steps_per_read));
        self.text.as_bytes()
    }

    fn len(&self) -> usize {
        self.text.len()
    }

    fn is_char_boundary(&self, index: usize) -> bool {
        self.text.is_char_boundary(index)
    }

    fn is_ascii(&self) -> bool {
        budget::or_interrupt(self.budget.scan(self.text));
        self.text.is_ascii()
    }

    fn prev_codepoint_ix(&self, index: usize) -> usize {
        self.text.prev_codepoint_ix(index)
    }

    fn make_match(&self, _: usize, _: usize) {}

    fn advance_position(&self, index: usize) -> usize {
        self.text.advance_position(index)
    }
}
