//! A table of deadlines, one per key. Equal deadlines fire in the order they were set.

use std::collections::{BTreeMap, HashMap};
use std::hash::Hash;

use super::time::Time;

pub struct Timers<K> {
    due: BTreeMap<(Time, u64), K>,
    slots: HashMap<K, (Time, u64)>,
    serial: u64,
}

impl<K> Default for Timers<K> {
    fn default() -> Self {
        Self { due: BTreeMap::new(), slots: HashMap::new(), serial: 0 }
    }
}

impl<K: Clone + Eq + Hash> Timers<K> {
    pub fn set(&mut self, key: K, at: Time) {
        self.serial += 1;
        if let Some(old) = self.slots.insert(key.clone(), (at, self.serial)) {
            self.due.remove(&old);
        }
        self.due.insert((at, self.serial), key);
    }

    pub fn clear(&mut self, key: &K) {
        if let Some(old) = self.slots.remove(key) {
            self.due.remove(&old);
        }
    }

    pub fn contains(&self, key: &K) -> bool {
        self.slots.contains_key(key)
    }

    pub fn count(&self) -> usize {
        self.slots.len()
    }

    pub fn next(&self) -> Option<Time> {
        self.due.first_key_value().map(|((at, _), _)| *at)
    }

    pub fn pop_due(&mut self, now: Time) -> Option<K> {
        let key = self.due.first_entry().filter(|first| first.key().0 <= now)?.remove();
        self.slots.remove(&key);
        Some(key)
    }
}
