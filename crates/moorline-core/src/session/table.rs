//! A map for requests that are pending.

use std::collections::BTreeMap;

/// Most of the time one request is pending. It has a place of its own, so that it costs no work on a tree.
/// The entries come in no useful order.
pub(super) struct Table<K, V> {
    first: Option<(K, V)>,
    others: BTreeMap<K, V>,
}

impl<K, V> Default for Table<K, V> {
    fn default() -> Self {
        Self { first: None, others: BTreeMap::new() }
    }
}

impl<K: Ord, V> Table<K, V> {
    pub fn len(&self) -> usize {
        usize::from(self.first.is_some()) + self.others.len()
    }

    pub fn contains_key(&self, key: &K) -> bool {
        self.get(key).is_some()
    }

    pub fn get(&self, key: &K) -> Option<&V> {
        match &self.first {
            Some((first, value)) if first == key => Some(value),
            _ => self.others.get(key),
        }
    }

    pub fn get_mut(&mut self, key: &K) -> Option<&mut V> {
        match &mut self.first {
            Some((first, value)) if first == key => Some(value),
            _ => self.others.get_mut(key),
        }
    }

    /// Adds an entry, in place of any that has this key.
    pub fn insert(&mut self, key: K, value: V) {
        if self.len() == 0 {
            self.first = Some((key, value));
        } else {
            self.insert_another(key, value);
        }
    }

    #[cold]
    fn insert_another(&mut self, key: K, value: V) {
        self.first.take_if(|(first, _)| *first == key);
        self.others.insert(key, value);
    }

    pub fn remove(&mut self, key: &K) -> Option<V> {
        match self.first.take_if(|(first, _)| first == key) {
            Some((_, value)) => Some(value),
            None if self.others.is_empty() => None,
            None => self.remove_another(key),
        }
    }

    #[cold]
    fn remove_another(&mut self, key: &K) -> Option<V> {
        self.others.remove(key)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&K, &V)> {
        self.first.iter().map(|(key, value)| (key, value)).chain(&self.others)
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut V> {
        self.first.iter_mut().map(|(_, value)| value).chain(self.others.values_mut())
    }

    pub fn into_entries(self) -> impl Iterator<Item = (K, V)> {
        self.first.into_iter().chain(self.others)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_holds_what_a_plain_map_would(steps: Vec<(bool, u8)>) {
            let (mut table, mut map) = (Table::default(), BTreeMap::new());
            for (step, (inserts, key)) in steps.into_iter().enumerate() {
                let key = key % 3;
                if inserts {
                    table.insert(key, step);
                    map.insert(key, step);
                } else {
                    prop_assert_eq!(table.remove(&key), map.remove(&key));
                }
                prop_assert_eq!((table.len(), table.get(&key)), (map.len(), map.get(&key)));
                prop_assert_eq!(BTreeMap::from_iter(table.iter()), BTreeMap::from_iter(&map));
            }
        }
    }
}
