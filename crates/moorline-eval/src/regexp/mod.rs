//! Regular expressions that pay for their work from a [`Budget`].
//!
//! No engine's own limit does this. A "linear" search still costs the length of the text times the
//! size of the pattern, and a limit on backtracking does not count what a lookaround scans.

mod dialect;
mod lookaround;
mod plain;

use regex_automata::nfa::thompson::{self, NFA, WhichCaptures};
use regex_automata::util::syntax;

use crate::budget::{Budget, Spent};
use dialect::Translation;
use moorline_text::excerpt;
pub(crate) use plain::Scratch;

const MAX_BYTES: usize = 10 << 20;
const TOO_BIG: &str = "it is too big, or repeats too much";

/// A compiled pattern, in the syntax of RE2, JavaScript or Python.
#[derive(Debug)]
pub(crate) enum Regexp {
    Plain(Box<plain::Searcher>),
    /// With lookarounds or backreferences.
    Extended(lookaround::Searcher),
}

impl Regexp {
    /// The error says what is wrong, and does not quote the pattern.
    pub fn compile(source: &str, budget: &Budget) -> Result<Self, String> {
        budget.spend(source.len().saturating_mul(20)).map_err(|Spent| TOO_BIG)?;
        let Translation { parts, referenced, cost } = dialect::translate(source)?;
        budget.spend(cost).map_err(|Spent| TOO_BIG)?;
        if let ([only], []) = (parts.as_slice(), referenced.as_slice()) {
            let (nfa, _) = automaton(&only.text, WhichCaptures::None, budget)?;
            return Ok(Self::Plain(Box::new(plain::Searcher::new(nfa)?)));
        }
        let parts = parts.into_iter().map(|part| {
            let (nfa, longest) = automaton(&part.text, WhichCaptures::All, budget)?;
            Ok(lookaround::Part { nfa, longest, groups: part.groups })
        });
        Ok(Self::Extended(lookaround::Searcher {
            parts: parts.collect::<Result<_, String>>()?,
            referenced,
        }))
    }

    /// The size of the pattern, which bounds the work for each byte of a text.
    pub fn states(&self) -> usize {
        match self {
            Self::Plain(searcher) => searcher.states(),
            Self::Extended(searcher) => {
                searcher.parts.iter().map(|part| part.nfa.states().len()).sum()
            }
        }
    }

    /// Whether the pattern matches somewhere in `text`.
    pub fn is_match(&self, text: &str, budget: &Budget) -> Result<bool, Spent> {
        match self {
            Self::Plain(searcher) => searcher.is_match(text, budget),
            Self::Extended(searcher) => searcher.is_match(text, budget),
        }
    }
}

/// The automaton of a pattern in Rust's syntax, and the length of its longest match.
fn automaton(
    pattern: &str,
    captures: WhichCaptures,
    budget: &Budget,
) -> Result<(NFA, Option<usize>), String> {
    let hir = syntax::parse(pattern).map_err(|error| {
        // The lines before the last draw the translated pattern, which nobody wrote.
        let error = error.to_string();
        excerpt(error.lines().last().unwrap_or_default().trim_start_matches("error: "), 200)
    })?;
    let limit = MAX_BYTES.min(budget.left() * 2);
    let config = thompson::Config::new().which_captures(captures).nfa_size_limit(Some(limit));
    let nfa = thompson::Compiler::new().configure(config).build_from_hir(&hir);
    // A failure has done the work too.
    let paid = budget.spend(2_000 + nfa.as_ref().map_or(limit, NFA::memory_usage) / 2);
    match (nfa, paid) {
        (Ok(nfa), Ok(())) => Ok((nfa, hir.properties().maximum_len())),
        _ => Err(TOO_BIG.to_owned()),
    }
}

#[cfg(test)]
mod tests;
