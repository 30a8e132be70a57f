//! What keeps a claim from standing on a delivery, before any test is run.

use std::path::{Path, PathBuf};

use super::{ArenaStatus, Delivery};
use crate::git::CommitId;
use crate::project::{GateKind, Phase, Word};
use crate::rules::Blame;
use crate::rules::{ActiveBlock, Steps, forbidden};
use crate::text::some_of_paths;

/// The steps that refuse `word`, if anything is wrong with the delivery.
pub(super) fn objection(active: ActiveBlock<'_>, word: Word, delivery: &Delivery) -> Option<Steps> {
    let phase = active.phase();
    if let Some(fault) = misconduct(active, delivery) {
        // A reviewer cannot mend the branch, so there it goes back to the worker.
        return Some(if phase.gate().is_some() {
            active.bounce(fault)
        } else {
            active.send_back(fault, Blame::Worker)
        });
    }
    if phase.builds() && word != Word::Confirmed {
        return incomplete_build(active, delivery).map(|fault| active.bounce(fault));
    }
    staleness(active, delivery)
        .or_else(|| incomplete_wrap(active, delivery).map(|fault| active.bounce(fault)))
}

/// What is never allowed, in any phase.
fn misconduct(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<String> {
    let ArenaStatus {
        off_branch,
        is_merging,
        uncommitted,
        ..
    } = &delivery.arena;
    let forbidden = forbidden(
        active.workflow.layout,
        active.block,
        &delivery.spec,
        &delivery.changes,
    );
    Some(if *off_branch {
        format!(
            "the arena is not on {0}; bring your commits to it, and git switch {0}",
            active.branch()
        )
    } else if *is_merging {
        "the arena is in the middle of a merge; resolve its conflicts, git add the files, and git commit".to_owned()
    } else if !uncommitted.is_empty() {
        format!(
            "these files have uncommitted changes: {}",
            some_of_paths(uncommitted)
        )
    } else if let Some(commit) = delivery.forgery.map(CommitId::short) {
        format!(
            "commit {commit} has the engine's Tron- trailers and is not on the trunk. If the trunk was rewritten, \
             move your work to it with git rebase --onto TRUNK {commit}; if the commit is yours, reword it"
        )
    } else if let Some(commit) = delivery.reversal.map(CommitId::short) {
        format!(
            "commit {commit} reverts one of the engine's; only the operator takes a landed block back"
        )
    } else if delivery.behind {
        "the branch shares work with the trunk that it did not get from there; merge the trunk in, see that the \
         block's own changes are all still there, and commit"
            .to_owned()
    } else if !forbidden.is_empty() {
        let (files, base) = (some_of_paths(&forbidden), delivery.base.short());
        format!("this block may not change {files}; restore them as they are in {base}, and commit")
    } else if !delivery.drift.unresolved.is_empty() {
        format!(
            "conflict markers were committed in {}",
            some_of_paths(&delivery.drift.unresolved)
        )
    } else {
        return None;
    })
}

fn incomplete_build(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<String> {
    let delivers = delivery
        .changes
        .iter()
        .any(|change| !active.workflow.layout.is_bookkeeping(&change.path));
    if !delivers && active.progress.landing.is_none() {
        let hint = match &delivery.arena.untracked[..] {
            [] => String::new(),
            files => format!("; these were never added: {}", some_of_paths(files)),
        };
        Some(format!(
            "{} has no committed change beyond the trunk{hint}",
            active.branch()
        ))
    } else if active.workflow.is_lean && !delivery.has_log {
        Some(format!(
            "the session log, {}, is not committed",
            active.log_path()
        ))
    } else if delivery.spec.test_first && active.progress.test_first.is_empty() {
        let how = "run git tron tdd red \"COMMAND\" while the test fails, and git tron tdd green once it passes";
        Some(format!(
            "this block is test-first, and the engine has not seen a red test turn green; {how}"
        ))
    } else {
        None
    }
}

fn incomplete_wrap(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<String> {
    let (phase, untracked) = (active.phase(), &delivery.arena.untracked);
    let owes_log = active
        .flow
        .up_to(phase)
        .chain([phase])
        .any(|phase| phase.gate() == Some(GateKind::Wrapped));
    if phase.gate().is_some() && owes_log && !delivery.has_log {
        Some(format!(
            "the session log, {}, is not committed",
            active.log_path()
        ))
    } else if active.is_wrapping() && !untracked.is_empty() && !active.progress.branch.is_borrowed()
    {
        Some(format!(
            "the arena has untracked files; commit them or delete them: {}",
            some_of_paths(untracked)
        ))
    } else {
        None
    }
}

/// Evidence and verdicts are bound to the content and the spec that the build gate attested.
fn staleness(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<Steps> {
    let (phase, progress) = (active.phase(), active.progress);
    let Some(attested) = &progress.attested else {
        // A flow may ask for a log before it asks for code.
        let should_be = active.flow.up_to(phase).any(Phase::builds) || progress.challenged;
        return should_be
            .then(|| active.send_back("nothing of it has passed the gate".into(), Blame::Nobody));
    };
    let may_change =
        |path: &Path| active.is_wrapping() && delivery.drift.is_doc(active.workflow, path);
    let dropped: Vec<&PathBuf> = delivery
        .drift
        .dropped
        .iter()
        .chain(&delivery.drift.rewritten)
        .filter(|path| !may_change(path))
        .collect();
    let drift: Vec<&Path> = delivery
        .drift
        .changes
        .iter()
        .map(|change| &*change.path)
        .filter(|path| !may_change(path))
        .collect();
    Some(if attested.spec != delivery.spec_id {
        active.send_back(
            format!(
                "{} has changed on the trunk; meet it as it is now",
                active.spec_path()
            ),
            Blame::Nobody,
        )
    } else if let Some(trunk) = delivery.absorbed.filter(|_| progress.landing.is_none()) {
        active.rebuild_on(
            trunk,
            "some of its commits are in the trunk's history, so its merge is not what was reviewed",
        )
    } else if !drift.is_empty() && progress.challenged {
        active.bounce_and_reopen(format!(
            "{} changed after the gate; claim {} again",
            some_of_paths(&drift),
            phase.word
        ))
    } else if !drift.is_empty() {
        let reason = format!(
            "{} changed after the gate, so it needs a new review",
            some_of_paths(&drift)
        );
        active.send_back(reason, Blame::Worker)
    } else if !dropped.is_empty() {
        let reason = format!(
            "the resolution of the conflicts in {} gives up something of one side's, so it needs a new review; put back what should stay, and claim {} again",
            some_of_paths(&dropped),
            active.flow.entry().word
        );
        active.send_back(reason, Blame::Nobody)
    } else if phase.window && !active.is_approved_in(active.flow.up_to(phase)) {
        active.send_back(
            "what it has now was not confirmed and approved in every phase".into(),
            Blame::Worker,
        )
    } else {
        return None;
    })
}
