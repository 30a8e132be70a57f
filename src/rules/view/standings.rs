//! Where each block stands, and which are ready.

use std::collections::HashMap;

use serde::Serialize;

use crate::project::{BlockName, Register, Row, Status};
use crate::state::Snapshot;

/// Where a block really stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Standing {
    Todo,
    Doing,
    /// The register says `doing`, and this journal does not hold the block.
    #[serde(rename = "doing")]
    #[strum(to_string = "doing")]
    Elsewhere,
    Done,
    /// The register says `done`, and nothing bears it out.
    Unproven,
    Hold,
    Cancelled,
}

impl Standing {
    /// Whether the operator has said that the block is not to be built now.
    pub fn is_set_aside(self) -> bool {
        matches!(self, Self::Hold | Self::Cancelled)
    }
}

/// The register, read in the light of the journal: a row's status cell alone is never believed.
pub struct Standings<'a> {
    register: &'a Register,
    state: &'a Snapshot,
    /// The stamps that the register is still to get.
    owed: HashMap<&'a BlockName, Status>,
}

impl<'a> Standings<'a> {
    pub fn new(register: &'a Register, state: &'a Snapshot) -> Self {
        let stamps = state
            .owed
            .iter()
            .filter_map(|entry| Some((&entry.record.block, entry.record.mark.status()?)));
        Self {
            register,
            state,
            owed: stamps.collect(),
        }
    }

    /// Where a row stands. A stamp that the register is still to get counts as if it were made.
    pub fn standing(&self, row: &Row) -> Standing {
        match self.owed.get(&row.block).unwrap_or(&row.status) {
            Status::Hold => Standing::Hold,
            Status::Cancelled => Standing::Cancelled,
            _ if self.state.in_flight.contains_key(&row.block) => Standing::Doing,
            Status::Todo => Standing::Todo,
            Status::Doing => Standing::Elsewhere,
            Status::Done if self.state.verdicts.contains_key(&row.block) => Standing::Done,
            Status::Done => Standing::Unproven,
        }
    }

    /// The rows that have this standing, in the register's order.
    pub fn rows(&self, standing: Standing) -> impl Iterator<Item = &'a Row> {
        self.register
            .rows()
            .iter()
            .filter(move |row| self.standing(row) == standing)
    }

    /// The dependencies of `row` that are not done.
    pub fn waiting_on(&self, row: &'a Row) -> impl Iterator<Item = &'a Row> {
        self.register
            .needs(row)
            .filter(|need| self.standing(need) != Standing::Done)
    }

    /// The rows that are still to be built, and depend on `row`.
    pub fn waiting_for(&self, row: &'a Row) -> impl Iterator<Item = &'a Row> {
        self.register
            .dependents(row)
            .filter(|other| matches!(self.standing(other), Standing::Todo | Standing::Doing))
    }

    /// The `todo` rows whose dependencies are done, in the register's order. Such a row is ready if
    /// its file is sound too.
    pub fn unblocked(&self) -> impl Iterator<Item = &'a Row> {
        self.rows(Standing::Todo)
            .filter(|row| self.waiting_on(row).next().is_none())
    }
}
