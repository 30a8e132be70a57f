//! Merges two registers row by row. Git would see a conflict wherever both have added rows.

use std::collections::HashMap;

use super::TakenNames;
use crate::error::Result;
use crate::project::{BlockName, BranchPrefix, Register, Row, Status};

/// The text of `theirs` with all that `ours` has changed since `base`: its new rows, its stamps,
/// its dependencies and its removals. A new row whose id `theirs` has taken gets the next free one.
/// `file` is the register's path, for errors.
pub fn merge_registers(
    file: &'static str,
    base: Option<&Register>,
    ours: &Register,
    theirs: &Register,
    prefix: &BranchPrefix,
) -> Result<String> {
    let in_base = |block: &BlockName| base.and_then(|base| base.row(block));
    let is_new = |row: &&Row| in_base(&row.block).is_none() && theirs.row(&row.block).is_none();
    let new_rows: Vec<&Row> = ours.rows().iter().filter(is_new).collect();

    let mut taken = TakenNames::default();
    taken.add_register(theirs);
    taken.add_register(ours);
    let mut ids: HashMap<&BlockName, String> = HashMap::new();
    for row in theirs.rows() {
        ids.insert(&row.block, row.id.clone());
    }
    for row in &new_rows {
        let id = match theirs.find(&row.id) {
            Some(_) => taken.take_id(),
            None => row.id.clone(),
        };
        ids.insert(&row.block, id);
    }
    let id_of = |row: &Row| ids.get(&row.block).map(String::as_str);
    let needs_cell = |row: &Row| {
        let needs: Vec<&str> = ours.needs(row).filter_map(id_of).collect();
        needs.join(", ")
    };

    let mut new_needs: Vec<(&Row, String)> = Vec::new();
    let mut removed: Vec<&Row> = Vec::new();
    for their_row in theirs.rows() {
        let Some((base, old_row)) = base.zip(in_base(&their_row.block)) else {
            continue;
        };
        match ours.row(&their_row.block) {
            Some(row) if needed_blocks(ours, row) != needed_blocks(base, old_row) => {
                new_needs.push((their_row, needs_cell(row)));
            }
            None if their_row.status == old_row.status => removed.push(their_row),
            _ => {}
        }
    }
    let added = new_rows
        .iter()
        .filter_map(|row| Some((id_of(row)?, &row.block, needs_cell(row), Status::Todo)));
    let merged = Register::parse(file, theirs.revised(&new_needs, &removed, added))?;

    let mut stamps: Vec<(&Row, Status)> = Vec::new();
    for row in ours.rows() {
        let old_status = in_base(&row.block).map_or(Status::Todo, |old| old.status);
        let Some(merged_row) = merged.row(&row.block) else {
            continue;
        };
        let is_done_by_them = merged_row.status == Status::Done && old_status != Status::Done;
        if row.status != old_status && !is_done_by_them {
            stamps.push((merged_row, row.status));
        }
    }
    Ok(merged.stamped(stamps, prefix))
}

fn needed_blocks<'r>(register: &'r Register, row: &'r Row) -> Vec<&'r BlockName> {
    register.needs(row).map(|need| &need.block).collect()
}
