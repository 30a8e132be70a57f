//! Finds a row by one of its names, in any case.

use std::borrow::Cow;
use std::hash::BuildHasher;

use hashbrown::{DefaultHashBuilder, HashTable};

use super::Row;

/// It holds only positions, and reads the names from the rows: a copy of each would double what a
/// register allocates.
#[derive(Clone, Debug)]
pub(super) struct Index {
    name_of: fn(&Row) -> &str,
    positions: HashTable<usize>,
    hasher: DefaultHashBuilder,
}

impl Index {
    pub fn new(name_of: fn(&Row) -> &str, capacity: usize) -> Self {
        Self {
            name_of,
            positions: HashTable::with_capacity(capacity),
            hasher: DefaultHashBuilder::default(),
        }
    }

    /// Where in `rows` the one with this name is.
    pub fn find(&self, rows: &[Row], name: &str) -> Option<usize> {
        let name: Cow<'_, str> = lowercase(name);
        self.positions
            .find(self.hasher.hash_one(&*name), |&at| {
                lowercase((self.name_of)(&rows[at])) == name
            })
            .copied()
    }

    /// Notes that `row` comes after `rows`. The error is its name, if one of them has that too.
    pub fn add<'r>(&mut self, rows: &[Row], row: &'r Row) -> Result<(), &'r str> {
        let key = |at: &usize| lowercase((self.name_of)(&rows[*at]));
        let (written, hasher) = ((self.name_of)(row), &self.hasher);
        let name: Cow<'_, str> = lowercase(written);
        let hash: u64 = hasher.hash_one(&*name);
        if self.positions.find(hash, |at| key(at) == name).is_some() {
            return Err(written);
        }
        self.positions
            .insert_unique(hash, rows.len(), |at| hasher.hash_one(&*key(at)));
        Ok(())
    }
}

fn lowercase(name: &str) -> Cow<'_, str> {
    let may_differ: bool = name
        .bytes()
        .any(|byte| byte.is_ascii_uppercase() || !byte.is_ascii());
    if may_differ {
        name.to_lowercase().into()
    } else {
        name.into()
    }
}
