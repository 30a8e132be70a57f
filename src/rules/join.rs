//! Joins two journals that went on apart.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::project::BlockName;
use crate::state::Snapshot;

/// The snapshot with each side's progress, and the blocks that both moved on. For those, `theirs`
/// is kept.
pub fn join(base: &Snapshot, ours: &Snapshot, theirs: &Snapshot) -> (Snapshot, Vec<BlockName>) {
    let (mut joined, mut clashes) = (theirs.clone(), Vec::new());
    let blocks: BTreeSet<&BlockName> = [base, ours]
        .into_iter()
        .flat_map(|side| side.in_flight.keys().chain(side.verdicts.keys()))
        .collect();
    for block in blocks {
        let [before, here, there] = [base, ours, theirs]
            .map(|side| (side.in_flight.get(block), side.verdicts.contains_key(block)));
        if here == before || here == there {
            continue;
        } else if there != before {
            clashes.push(block.clone());
            continue;
        }
        joined.in_flight.remove(block);
        joined
            .in_flight
            .extend(here.0.map(|progress| (block.clone(), progress.clone())));
        let verdicts = Arc::make_mut(&mut joined.verdicts);
        verdicts.remove(block);
        verdicts.extend(
            ours.verdicts
                .get(block)
                .map(|verdict| (block.clone(), verdict.clone())),
        );
        let owed = ours
            .owed
            .iter()
            .filter(|entry| entry.record.block == *block && !base.owed.contains(entry));
        joined.owed.extend(owed.cloned());
    }
    joined.spent.turns = joined
        .spent
        .turns
        .saturating_add(ours.spent.turns.saturating_sub(base.spent.turns));
    joined.spent.tokens = joined
        .spent
        .tokens
        .saturating_add(ours.spent.tokens.saturating_sub(base.spent.tokens));
    let cost = ours
        .spent
        .microdollars
        .saturating_sub(base.spent.microdollars);
    joined.spent.microdollars = joined.spent.microdollars.saturating_add(cost);
    joined.decisions = joined.decisions.max(ours.decisions);
    (joined, clashes)
}
