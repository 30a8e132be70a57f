//! The dependencies between a register's rows.

use std::collections::BTreeSet;

use crate::project::{BlockName, Register, Row};

/// The ids of the rows that `row` depends on directly, sorted.
pub(super) fn dependency_ids(register: &Register, row: &Row) -> Vec<String> {
    let mut ids: Vec<String> = register.needs(row).map(|need| need.id.clone()).collect();
    ids.sort();
    ids
}

/// The blocks that `row` depends on, directly or through others.
pub(super) fn ancestors<'r>(register: &'r Register, row: &'r Row) -> BTreeSet<&'r BlockName> {
    let mut found = BTreeSet::new();
    let mut unvisited = vec![row];
    while let Some(row) = unvisited.pop() {
        for need in register.needs(row) {
            if found.insert(&need.block) {
                unvisited.push(need);
            }
        }
    }
    found
}
