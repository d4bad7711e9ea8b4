//! Lists that keep their items in the order in which they first came.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

/// Each of `items`, once.
pub(crate) fn distinct<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    let mut seen = HashSet::new();
    items.into_iter().filter(move |item| seen.insert(item.clone()))
}

/// The place in `list` that `places` has for `key`. A new key gets a `new` item, at the end.
pub(crate) fn place_of<K: Eq + Hash, T>(
    key: K,
    places: &mut HashMap<K, usize>,
    list: &mut Vec<T>,
    new: impl FnOnce() -> T,
) -> usize {
    *places.entry(key).or_insert_with(|| {
        list.push(new());
        list.len() - 1
    })
}
