//! Finds look-alike names while a condition is evaluated, so that computed names count too.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use cel::Value;

use super::error::{Failure, Outcome};
use super::fields::Fields;
use super::spellings::fold;
use super::values;
use crate::budget::{Budget, Spent};
use crate::json::{Object, Slot};

/// A larger object gets an index of its folded names.
const MAX_SCANNED: usize = 16;

/// What one evaluation knows of the names in the arguments.
pub(super) struct Names<'a> {
    fields: &'a Fields,
    budget: &'a Budget,
    /// The strings that a loop took from the names of an object. Holding one keeps its address unique.
    taken: HashMap<*const String, Arc<String>>,
    /// For each large object, the hash of each folded name and the member's index, in order.
    indexes: HashMap<Slot, Vec<(u32, u32)>>,
}

impl<'a> Names<'a> {
    pub fn new(fields: &'a Fields, budget: &'a Budget) -> Self {
        Self { fields, budget, taken: HashMap::new(), indexes: HashMap::new() }
    }

    /// Notes that `value` is a name from the arguments, or was made from one.
    pub fn mark(&mut self, value: &Value) -> Result<(), Spent> {
        if let Value::String(name) = value {
            self.budget.spend(8 + values::keeping_steps(value))?;
            self.taken.insert(Arc::as_ptr(name), name.clone());
        }
        Ok(())
    }

    pub fn is_name(&self, text: &Arc<String>) -> bool {
        self.taken.contains_key(&Arc::as_ptr(text))
    }

    /// Fails if `object`, which is at `slot`, has a look-alike of `wanted`.
    pub fn check_lookup(&mut self, slot: Slot, object: Object<'_>, wanted: &str) -> Outcome<()> {
        let folded = fold(wanted, self.budget)?;
        if object.len() > MAX_SCANNED {
            let candidates = self.candidates(slot, object, &folded)?;
            return candidates
                .into_iter()
                .try_for_each(|it| self.check_member(object, it, wanted, &folded));
        }
        (0..object.len()).try_for_each(|index| self.check_member(object, index, wanted, &folded))
    }

    /// Fails if the member at `index` is a look-alike of `wanted`, whose folded form is `folded`.
    fn check_member(
        &self,
        object: Object<'_>,
        index: usize,
        wanted: &str,
        folded: &str,
    ) -> Outcome<()> {
        let Some((name, _)) = object.member(index) else { return Ok(()) };
        let name = name.string();
        if name != wanted
            && fold(&name, self.budget)? == folded
            && !self.fields.tells_apart(&name, wanted)
        {
            return Err(self.look_alike(wanted, folded));
        }
        Ok(())
    }

    /// The indexes of the members of a large object whose names may fold to `folded`.
    #[cold]
    fn candidates(&mut self, slot: Slot, object: Object<'_>, folded: &str) -> Outcome<Vec<usize>> {
        let hash =
            |text: &str| BuildHasherDefault::<DefaultHasher>::default().hash_one(text) as u32;
        let index = match self.indexes.entry(slot) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                self.budget.spend(4 * object.len())?;
                let mut index = Vec::with_capacity(object.len());
                for (position, (name, _)) in object.iter().enumerate() {
                    index.push((hash(&fold(&name.string(), self.budget)?), position as u32));
                }
                index.sort_unstable();
                entry.insert(index)
            }
        };
        let wanted = hash(folded);
        let start = index.partition_point(|(hash, _)| *hash < wanted);
        let alike = index.iter().skip(start).take_while(|(hash, _)| *hash == wanted);
        Ok(alike.map(|(_, position)| *position as usize).collect())
    }

    /// `test(text, wanted)`. Fails if `text` is a name that passes only in another case, unless the
    /// condition also spells that case, as `k == 'a' || k == 'A'` does.
    pub fn test(
        &self,
        text: &Arc<String>,
        wanted: &str,
        test: fn(&str, &str) -> bool,
    ) -> Outcome<bool> {
        if test(text, wanted) {
            return Ok(true);
        }
        if self.is_name(text) {
            let folded = fold(wanted, self.budget)?;
            if test(&fold(text, self.budget)?, &folded)
                && !self.fields.spellings.of(&folded).any(|other| test(text, other))
            {
                return Err(self.look_alike(wanted, &folded));
            }
        }
        Ok(false)
    }

    /// Whether two strings are equal. Either may be a name.
    pub fn equal(&self, a: &Arc<String>, b: &Arc<String>) -> Outcome<bool> {
        let (text, wanted) = if self.is_name(a) { (a, b) } else { (b, a) };
        self.test(text, wanted, |a, b| a == b)
    }

    /// Only a name that the condition spells may be shown: any other comes from the arguments.
    fn look_alike(&self, wanted: &str, folded: &str) -> Failure {
        Failure::look_alike(self.fields.spellings.of(folded).find(|it| *it == wanted))
    }
}
