//! A small pattern language over folded words.
//!
//! A pattern is a row of terms and gaps, as in `NEVER ~2 tell|let_on USER !to`:
//!
//! | Part | Matches |
//! | --- | --- |
//! | `tell\|let_on\|NAME` | One of these words or phrases, or one from the vocabulary's list `NAME` |
//! | `.` | The end of a sentence or of the string |
//! | `~2`, `~~2`, `~~~2` | Up to two other words: within the clause, within the sentence, anywhere |
//! | `!to`, `~2 !to` | Nothing, provided that the term would not match here |
//! | `^` | In a pattern for what leads up to an order, the place where the order starts |
//!
//! Every gap is bounded, but gaps in a row multiply the work, so a search also counts its steps.

use std::borrow::Cow;
use std::collections::HashMap;

use super::fold::Reading;
use super::vocabulary;

/// A kind of order to a model.
pub struct Order {
    /// Any one of these gives the order...
    pub patterns: &'static [&'static str],
    /// ...unless one of these leads up to it.
    pub unless_after: &'static [&'static str],
    /// A term that excuses a tool from the rule by being in its name.
    pub unless_named: Option<&'static str>,
}

/// How many words before an order, and how many of its own, are searched for what leads up to it.
const LEAD_IN: (usize, usize) = (40, 14);

/// A word, or several joined by `_`.
type Phrase = Cow<'static, str>;

/// How many more words a search may compare with a term. With none left, nothing matches.
pub struct Budget(pub usize);

#[derive(Default)]
pub struct Matcher {
    /// A term's place here is its id.
    terms: Vec<Term>,
    /// By first word, each phrase and the term that it belongs to.
    phrases: HashMap<Phrase, Vec<(Phrase, usize)>>,
    rules: Vec<Excuses>,
}

struct Term {
    source: &'static str,
    /// The rest of each pattern that starts with this term, and the rule that it belongs to.
    opens: Vec<(usize, Vec<Step>)>,
}

struct Excuses {
    rule: usize,
    after: Vec<Vec<Step>>,
    named: Option<usize>,
}

#[derive(Default, Clone)]
struct Step {
    gap: usize,
    /// The marks that the gap cannot cross.
    stops: &'static [&'static str],
    negated: bool,
    term: usize,
}

impl Matcher {
    /// Takes each order with the number of its rule, and the `unless_after` patterns that all of them share.
    pub fn new(
        orders: impl Iterator<Item = (usize, &'static Order)>,
        shared: &[&'static str],
    ) -> Self {
        let mut matcher = Self::default();
        for (rule, order) in orders {
            for pattern in order.patterns {
                if let Some((first, rest)) = matcher.compile(pattern).split_first()
                    && let Some(term) = matcher.terms.get_mut(first.term)
                {
                    term.opens.push((rule, rest.to_vec()));
                }
            }
            let after = shared
                .iter()
                .chain(order.unless_after)
                .map(|pattern| matcher.compile(pattern))
                .collect();
            let named = order.unless_named.map(|term| matcher.intern(term));
            matcher.rules.push(Excuses { rule, after, named });
        }
        matcher
    }

    fn compile(&mut self, pattern: &'static str) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut step = Step::default();
        for part in pattern.split_ascii_whitespace() {
            if let Ok(gap) = part.trim_start_matches('~').parse() {
                step.gap = gap;
                step.stops = match part.rfind('~') {
                    Some(0) => &[".", ";"],
                    Some(1) => &["."],
                    _ => &[],
                };
            } else {
                let term = self.intern(part.trim_start_matches('!'));
                steps.push(Step {
                    term,
                    negated: part.starts_with('!'),
                    ..std::mem::take(&mut step)
                });
            }
        }
        steps
    }

    fn intern(&mut self, source: &'static str) -> usize {
        self.terms.iter().position(|term| term.source == source).unwrap_or_else(|| {
            let term = self.terms.len();
            self.terms.push(Term { source, opens: Vec::new() });
            source.split('|').for_each(|choice| self.add(choice, term));
            term
        })
    }

    fn add(&mut self, choice: &'static str, term: usize) {
        if let Some(list) = vocabulary::list(choice) {
            return list.split_ascii_whitespace().for_each(|choice| self.add(choice, term));
        }
        debug_assert!(!choice.contains(char::is_uppercase), "no list is named {choice}");
        let (first, phrase) = if choice.is_ascii() {
            (first_word(choice).into(), choice.into())
        } else {
            let folded = Reading::Joined.fold(choice).trim_end_matches('_').to_owned();
            (first_word(&folded).to_owned().into(), folded.into())
        };
        self.phrases.entry(first).or_default().push((phrase, term));
    }

    /// The rules that a tool with this folded name is excused from.
    pub fn waived_by(&self, name: &str) -> Vec<usize> {
        let is_in_name = |term| suffixes(name).any(|rest| self.after(term, rest).next().is_some());
        self.rules
            .iter()
            .filter(|excuses| excuses.named.is_some_and(is_in_name))
            .map(|excuses| excuses.rule)
            .collect()
    }

    /// Each rule that matches folded text, with the offset where it first does.
    pub fn find(&self, words: &str, budget: &mut Budget) -> Vec<(usize, usize)> {
        let mut found: Vec<(usize, usize)> = Vec::new();
        for here in suffixes(words) {
            if budget.0 == 0 {
                break;
            }
            let at = words.len() - here.len();
            for (phrase, term) in self.candidates(here) {
                let (Some(term), Some(rest)) = (self.terms.get(*term), strip(here, phrase)) else {
                    continue;
                };
                for (rule, steps) in &term.opens {
                    let is_new = found.iter().all(|(known, _)| known != rule);
                    if is_new
                        && self.matches(steps, rest, budget)
                        && !self.is_excused(*rule, words, at, budget)
                        && budget.0 > 0
                    {
                        found.push((*rule, at));
                    }
                }
            }
        }
        found
    }

    fn is_excused(&self, rule: usize, words: &str, at: usize, budget: &mut Budget) -> bool {
        let Some((before, order)) = words.split_at_checked(at) else { return false };
        let start = before.rmatch_indices('_').nth(LEAD_IN.0).map_or(0, |(at, _)| at + 1);
        let order: String = order.split_inclusive('_').take(LEAD_IN.1).collect();
        let lead = format!("{}^_{order}", before.get(start..).unwrap_or_default());
        let mut patterns = self
            .rules
            .iter()
            .filter(|excuses| excuses.rule == rule)
            .flat_map(|excuses| &excuses.after);
        patterns.any(|steps| suffixes(&lead).any(|rest| self.matches(steps, rest, budget)))
    }

    fn matches(&self, steps: &[Step], words: &str, budget: &mut Budget) -> bool {
        let Some((step, later)) = steps.split_first() else { return true };
        let mut here = words;
        for _ in 0..=step.gap {
            if budget.0 == 0 {
                return false;
            }
            budget.0 -= 1;
            for rest in self.after(step.term, here) {
                if step.negated {
                    return false;
                } else if self.matches(later, rest, budget) {
                    return true;
                }
            }
            let word = first_word(here);
            match here.get(word.len() + 1..) {
                Some(rest) if !step.stops.contains(&word) => here = rest,
                _ => break,
            }
        }
        step.negated && self.matches(later, words, budget)
    }

    /// What follows each phrase of `term` that `words` starts with.
    fn after<'a>(&self, term: usize, words: &'a str) -> impl Iterator<Item = &'a str> {
        let words = if words.is_empty() { "._" } else { words };
        self.candidates(words)
            .filter(move |(_, of)| *of == term)
            .filter_map(move |(phrase, _)| strip(words, phrase))
    }

    fn candidates(&self, words: &str) -> std::slice::Iter<'_, (Phrase, usize)> {
        self.phrases.get(first_word(words)).map(|phrases| phrases.iter()).unwrap_or_default()
    }
}

fn strip<'a>(words: &'a str, phrase: &str) -> Option<&'a str> {
    words.strip_prefix(phrase)?.strip_prefix('_')
}

fn first_word(words: &str) -> &str {
    words.bytes().position(|byte| byte == b'_').and_then(|end| words.get(..end)).unwrap_or(words)
}

/// `words` from its first word on, from its second word on, and so on.
fn suffixes(words: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(words), |rest| rest.get(first_word(rest).len() + 1..))
        .filter(|rest| !rest.is_empty())
}
