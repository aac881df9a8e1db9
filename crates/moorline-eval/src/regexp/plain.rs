//! Searches with a lazy DFA, which pays for each transition that it has to work out.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use regex_automata::Input;
use regex_automata::hybrid::dfa::{Cache, DFA};
use regex_automata::nfa::thompson::NFA;

use crate::budget::{Budget, Spent};

/// How much worst-case work (bytes times states) a check may do unmetered, on shared transitions.
const UNMETERED: usize = 1 << 18;

/// The most that a pattern keeps of its shared transitions.
pub(super) const MAX_KEPT_BYTES: usize = 64 << 10;

/// When the transitions of one check outgrow this, it forgets them and pays for them again.
const MAX_SCRATCH_BYTES: usize = 32 << 20;

/// The transitions of one check. They start empty, so what it pays does not depend on earlier ones.
#[derive(Default)]
pub(crate) struct Scratch {
    unmetered: Cell<usize>,
    /// Most checks have no pattern.
    transitions: OnceCell<RefCell<BTreeMap<u64, Transitions>>>,
    bytes: Cell<usize>,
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

    pub(super) fn is_match(
        &self,
        text: &str,
        budget: &Budget,
        scratch: &Scratch,
    ) -> Result<bool, Spent> {
        let fresh = || Transitions { cache: self.dfa.create_cache(), widest: 0 };
        let states = self.dfa.get_nfa().states().len();
        let worst = states.saturating_mul(text.len() + 1).saturating_add(scratch.unmetered.get());
        if worst <= UNMETERED
            && let Ok(mut shared) = self.shared.lock()
        {
            scratch.unmetered.set(worst);
            let found = self.search(text, shared.get_or_insert_with(fresh), |_| Ok(()));
            shared.take_if(|it| it.cache.memory_usage() > MAX_KEPT_BYTES);
            return found;
        }
        let mut all = scratch.transitions.get_or_init(RefCell::default).borrow_mut();
        if scratch.bytes.get() > MAX_SCRATCH_BYTES {
            all.clear();
            scratch.bytes.set(0);
        }
        let before = match all.get(&self.id) {
            Some(own) => own.cache.memory_usage(),
            None => budget.spend(100 + states * 4).map(|()| 0)?,
        };
        budget.scan(text)?;
        let own = all.entry(self.id).or_insert_with(fresh);
        let found = self.search(text, own, |steps| budget.spend(steps));
        scratch.bytes.set(scratch.bytes.get() + own.cache.memory_usage().saturating_sub(before));
        found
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
