//! Searches with a lazy DFA, which pays for each transition that it has to work out.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use regex_automata::Input;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::NFA;

use crate::budget::{Budget, Spent};

/// How much worst-case work (bytes times states) a check may do unmetered, on shared transitions.
const UNMETERED: usize = 1 << 18;

/// The transitions of one check. They start empty, so what it pays does not depend on earlier ones.
#[derive(Default)]
pub(crate) struct Scratch {
    unmetered: Cell<usize>,
    transitions: RefCell<BTreeMap<u64, Transitions>>,
}

#[derive(Debug)]
struct Transitions {
    cache: Cache,
    /// The bytes of the largest state so far, which is what the cost of a transition grows with.
    widest: usize,
}

#[derive(Debug)]
pub(crate) struct Searcher {
    id: u64,
    dfa: DFA,
    shared: Mutex<Option<Transitions>>,
}

impl Searcher {
    pub(super) fn new(nfa: NFA) -> Result<Self, String> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let config = DFA::config().skip_cache_capacity_check(true);
        let dfa = DFA::builder()
            .configure(config)
            .build_from_nfa(nfa)
            .map_err(|error| error.to_string())?;
        Ok(Self { id: NEXT_ID.fetch_add(1, Ordering::Relaxed), dfa, shared: Mutex::new(None) })
    }

    pub(super) fn states(&self) -> usize {
        self.dfa.get_nfa().states().len()
    }

    pub(super) fn is_match(&self, text: &str, budget: &Budget) -> Result<bool, Spent> {
        let fresh = || Transitions { cache: self.dfa.create_cache(), widest: 0 };
        let states = self.states();
        let scratch = &budget.scratch;
        let worst = states.saturating_mul(text.len() + 1).saturating_add(scratch.unmetered.get());
        if worst <= UNMETERED
            && let Ok(mut shared) = self.shared.lock()
        {
            scratch.unmetered.set(worst);
            return self.search(text, shared.get_or_insert_with(fresh), |_| Ok(()));
        }
        let mut own = scratch.transitions.borrow_mut();
        if !own.contains_key(&self.id) {
            budget.spend(100 + states * 4)?;
        }
        budget.scan(text)?;
        self.search(text, own.entry(self.id).or_insert_with(fresh), |steps| budget.spend(steps))
    }

    // The DFA is set neither to quit nor to give up, so its errors cannot happen.
    fn search(
        &self,
        text: &str,
        Transitions { cache, widest }: &mut Transitions,
        spend: impl Fn(usize) -> Result<(), Spent>,
    ) -> Result<bool, Spent> {
        let mut state =
            self.dfa.start_state_forward(cache, &Input::new(text)).map_err(|_| Spent)?;
        for &byte in text.as_bytes() {
            if state.is_match() || state.is_dead() {
                return Ok(state.is_match());
            }
            let known = self.dfa.next_state_untagged(cache, state, byte);
            if known.is_unknown() {
                let before = cache.memory_usage();
                state = self.dfa.next_state(cache, state, byte).map_err(|_| Spent)?;
                *widest = cache.memory_usage().saturating_sub(before).max(*widest);
                spend(10 + *widest / 4)?;
            } else {
                state = known;
            }
        }
        Ok(state.is_match() || self.dfa.next_eoi_state(cache, state).map_err(|_| Spent)?.is_match())
    }
}
