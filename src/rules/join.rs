//! Joins two journals that went on apart.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::project::BlockName;
use crate::state::Snapshot;

/// Merges two snapshots that both come from `base`. Returns the snapshot with each side's progress,
/// and the blocks that both sides moved on. For those, `theirs` is kept.
pub fn join(base: &Snapshot, ours: &Snapshot, theirs: &Snapshot) -> (Snapshot, Vec<BlockName>) {
    let mut joined = theirs.clone();
    let mut clashes = Vec::new();
    let blocks: BTreeSet<&BlockName> = [base, ours]
        .into_iter()
        .flat_map(|side| side.in_flight.keys().chain(side.verdicts.keys()))
        .collect();

    for block in blocks {
        let [before, here, there] = [base, ours, theirs]
            .map(|side| (side.in_flight.get(block), side.verdicts.contains_key(block)));
        if here == before || here == there {
            continue;
        }
        if there == before {
            take_ours(&mut joined, base, ours, block);
        } else {
            clashes.push(block.clone());
        }
    }

    joined.spent += ours.spent.since(base.spent);
    joined.decisions = joined.decisions.max(ours.decisions);
    (joined, clashes)
}

/// Makes `joined` say of `block` what `ours` says, and adds the entries that `ours` has come to owe
/// the trunk for it since `base`.
fn take_ours(joined: &mut Snapshot, base: &Snapshot, ours: &Snapshot, block: &BlockName) {
    match ours.in_flight.get(block) {
        Some(progress) => joined.in_flight.insert(block.clone(), progress.clone()),
        None => joined.in_flight.remove(block),
    };

    let verdicts = Arc::make_mut(&mut joined.verdicts);
    match ours.verdicts.get(block) {
        Some(verdict) => verdicts.insert(block.clone(), verdict.clone()),
        None => verdicts.remove(block),
    };

    let owed = ours
        .owed
        .iter()
        .filter(|entry| entry.record.block == *block && !base.owed.contains(entry));
    joined.owed.extend(owed.cloned());
}
