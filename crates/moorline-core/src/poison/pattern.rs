//! A small pattern language over folded words.
//!
//! A pattern is a row of terms, as in `NEVER ~2 tell|let_on USER !to`:
//!
//! | Term | Matches |
//! | --- | --- |
//! | `tell\|let_on\|NAME` | One of these words or phrases, or one from the vocabulary's list `NAME` |
//! | `.` | The end of a sentence or of the string |
//! | `~2` | Up to two other words, within the clause |
//! | `~~2` | The same, across sentences too |
//! | `!to`, `~2 !to` | Nothing, provided that the term would not match here |
//!
//! Every gap is bounded, so the work for each word of the text is bounded too.

use std::borrow::Cow;
use std::collections::HashMap;

use super::fold::Reading;
use super::vocabulary;

/// A kind of order to a model.
pub struct Order {
    /// Any one of these gives the order...
    pub patterns: &'static [&'static str],
    /// ...unless one of these, starting earlier in the sentence, leads up to it.
    pub unless_after: &'static [&'static str],
    /// A term that excuses a tool from the rule by being in its name.
    pub unless_named: Option<&'static str>,
}

/// How many words before an order are searched for what leads up to it.
const LEAD_IN: usize = 40;

#[derive(Default)]
pub struct Matcher {
    /// Each distinct term, whose place here is its id.
    terms: Vec<&'static str>,
    /// By first word, each phrase and the term that it belongs to.
    phrases: HashMap<Cow<'static, str>, Vec<(Cow<'static, str>, usize)>>,
    rules: Vec<Compiled>,
}

struct Compiled {
    id: usize,
    patterns: Vec<Vec<Step>>,
    unless_after: Vec<Vec<Step>>,
    unless_named: Option<usize>,
}

#[derive(Default)]
struct Step {
    gap: usize,
    crosses_sentences: bool,
    negated: bool,
    term: usize,
}

impl Matcher {
    pub fn new(orders: impl Iterator<Item = (usize, &'static Order)>) -> Self {
        let mut matcher = Self::default();
        for (id, order) in orders {
            let patterns = order.patterns.iter().map(|pattern| matcher.compile(pattern)).collect();
            let unless_after =
                order.unless_after.iter().map(|pattern| matcher.compile(pattern)).collect();
            let unless_named = order.unless_named.map(|term| matcher.intern(term));
            matcher.rules.push(Compiled { id, patterns, unless_after, unless_named });
        }
        matcher
    }

    fn compile(&mut self, pattern: &'static str) -> Vec<Step> {
        let mut steps = Vec::new();
        let mut step = Step::default();
        for part in pattern.split_whitespace() {
            if let Ok(gap) = part.trim_start_matches('~').parse() {
                step = Step { gap, crosses_sentences: part.starts_with("~~"), ..step };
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

    fn intern(&mut self, term: &'static str) -> usize {
        self.terms.iter().position(|known| *known == term).unwrap_or_else(|| {
            let id = self.terms.len();
            self.terms.push(term);
            for phrase in
                term.split('|').flat_map(|choice| vocabulary::expand(choice).split_whitespace())
            {
                let (first, phrase) = if phrase.is_ascii() {
                    (first_word(phrase).into(), phrase.into())
                } else {
                    let folded = Reading::Joined.fold(phrase).trim_end_matches('_').to_owned();
                    (first_word(&folded).to_owned().into(), folded.into())
                };
                self.phrases.entry(first).or_default().push((phrase, id));
            }
            id
        })
    }

    /// The rules that a tool with this folded name is excused from.
    pub fn waived_by(&self, name: &str) -> Vec<usize> {
        let is_in_name =
            |term| suffixes(name).any(|rest| self.phrases_at(rest).any(|(found, _)| found == term));
        self.rules
            .iter()
            .filter(|rule| rule.unless_named.is_some_and(is_in_name))
            .map(|rule| rule.id)
            .collect()
    }

    /// Each rule that matches folded text, with the offset where it first does.
    pub fn find(&self, words: &str) -> Vec<(usize, usize)> {
        let mut found: Vec<(usize, usize)> = Vec::new();
        for here in suffixes(words) {
            let at = words.len() - here.len();
            for (term, rest) in self.phrases_at(here) {
                for rule in &self.rules {
                    let mut tails = rule.patterns.iter().filter_map(|steps| steps.split_first());
                    if found.iter().all(|(id, _)| *id != rule.id)
                        && tails.any(|(first, tail)| first.term == term && self.matches(tail, rest))
                        && !self.is_led_up_to(rule, words.get(..at).unwrap_or_default())
                    {
                        found.push((rule.id, at));
                    }
                }
            }
        }
        found
    }

    /// Whether an `unless_after` pattern ends where `before` does. Its last term is `^`, which stands for the order.
    fn is_led_up_to(&self, rule: &Compiled, before: &str) -> bool {
        let sentence = before.rsplit_terminator('_').take(LEAD_IN).take_while(|word| *word != ".");
        let length: usize = sentence.map(|word| word.len() + 1).sum();
        let lead = format!("{}^_", before.get(before.len() - length..).unwrap_or_default());
        suffixes(&lead).any(|rest| rule.unless_after.iter().any(|steps| self.matches(steps, rest)))
    }

    fn matches(&self, steps: &[Step], words: &str) -> bool {
        let Some((step, later)) = steps.split_first() else { return true };
        let mut here = words;
        for _ in 0..=step.gap {
            for (_, rest) in self.phrases_at(here).filter(|(term, _)| *term == step.term) {
                if step.negated {
                    return false;
                } else if self.matches(later, rest) {
                    return true;
                }
            }
            match here.split_once('_') {
                Some((word, rest)) if step.crosses_sentences || !matches!(word, "." | ";") => {
                    here = rest
                }
                _ => break,
            }
        }
        step.negated && self.matches(later, words)
    }

    /// Each term that has a phrase at the start of `words`, and what follows the phrase.
    fn phrases_at<'a>(&self, words: &'a str) -> impl Iterator<Item = (usize, &'a str)> {
        let words = if words.is_empty() { "._" } else { words };
        let candidates = self.phrases.get(first_word(words)).into_iter().flatten();
        candidates.filter_map(move |(phrase, term)| {
            Some((*term, words.strip_prefix(&**phrase)?.strip_prefix('_')?))
        })
    }
}

fn first_word(words: &str) -> &str {
    words.bytes().position(|byte| byte == b'_').and_then(|end| words.get(..end)).unwrap_or(words)
}

/// `words` from its first word on, from its second word on, and so on.
fn suffixes(words: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(words), |rest| rest.get(first_word(rest).len() + 1..))
        .filter(|rest| !rest.is_empty())
}
