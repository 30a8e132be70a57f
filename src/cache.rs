//! The cache of what has been parsed.

pub use quick_cache::sync::Cache;

/// A cache of the `capacity` items that were used most. It has one shard, since `Cache::new` would
/// count the processors to choose a number, and that is a fiftieth of what a short command costs.
pub fn holding<K: Eq + std::hash::Hash, V: Clone>(capacity: usize) -> Cache<K, V> {
    let options = quick_cache::OptionsBuilder::new()
        .shards(1)
        .weight_capacity(capacity as u64)
        .build();
    options.map_or_else(
        |_| Cache::new(capacity),
        |options| {
            Cache::with_options(
                options,
                Default::default(),
                Default::default(),
                Default::default(),
            )
        },
    )
}
