//! Taking a block that is done off the trunk again.

use std::collections::HashSet;

use crate::error::{Error, Result};
use crate::project::{BlockName, Row};
use crate::rules::{Check, Standing, Steps, View};
use crate::state::{Mark, OwedEntry, Record, Step};

/// Refuses to undo a block that is not done.
pub fn check(view: &View, block: &BlockName) -> Result<()> {
    view.check_trunk_unmoved()?;
    if view.standings().standing(view.row(block)?) == Standing::Done {
        return Ok(());
    }
    let message = format!("{block} is not done, so there is nothing to undo");
    let help = format!("git tron drop {} --cancel gives it up", view.id_of(block));
    Err(Error::refused(message).help(help))
}

/// The steps that record an undo in the journal, and the entry for the commit that makes it.
pub fn record(block: &BlockName, by: &str) -> (Steps, OwedEntry) {
    let record = Record {
        overrides: vec![format!("undone by {by}")],
        ..Record::new(Mark::Cancelled, block)
    };
    let steps = vec![Step::Reverted { by: by.to_owned() }];
    let entry = OwedEntry {
        subject: String::new(),
        record,
        review: None,
    };
    (steps, entry)
}

/// What the trunk must pass without the block: the project's own commands, and the tests of the
/// blocks that stay.
pub fn checks(view: &View, block: &BlockName) -> Vec<Check> {
    let mut without = view.clone();
    without
        .state
        .apply(&Step::Reverted { by: String::new() }.of(block));
    let mut checks = Check::landing(&without, []);
    let suite = Check::project(&view.project.workflow.gate);
    checks.retain(|check| suite.iter().all(|own| own.command != check.command));
    [suite, checks].concat()
}

/// The blocks that are done, and that depend on this one, directly or through others.
pub fn dependents<'v>(view: &'v View, block: &BlockName) -> Vec<&'v Row> {
    let register = &view.project.register;
    let standings = view.standings();

    // A breadth-first walk, which begins with the block's own row.
    let mut found = Vec::from_iter(register.row(block));
    let mut seen = HashSet::new();
    let mut next = 0;
    while let Some(row) = found.get(next).copied() {
        for dependent in register.dependents(row) {
            if standings.standing(dependent) != Standing::Done {
                continue;
            }
            if seen.insert(&dependent.block) {
                found.push(dependent);
            }
        }
        next += 1;
    }
    found.into_iter().skip(1).collect()
}
