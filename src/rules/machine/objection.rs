//! What keeps a claim from standing on a delivery, before any test is run.

use std::path::{Path, PathBuf};

use crate::rules::Delivery;

use crate::project::{GateKind, Phase, Word};
use crate::rules::Blame;
use crate::rules::goal::feedback::Origin;
use crate::rules::{ActiveBlock, LeakKind, Steps, forbidden};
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
    // No code is claimed with these words, so none can be incomplete or out of date.
    if matches!(word, Word::Tested | Word::Dispute) {
        return None;
    }
    if phase.builds() && word != Word::Confirmed {
        return incomplete_build(active, delivery).map(|fault| active.bounce(fault));
    }
    staleness(active, delivery)
        .or_else(|| incomplete_wrap(active, delivery).map(|fault| active.bounce(fault)))
}

/// The first thing about the delivery that no phase allows, in words for the worker.
fn misconduct(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<String> {
    leak_fault(delivery)
        .or_else(|| arena_fault(active, delivery))
        .or_else(|| history_fault(delivery))
        .or_else(|| content_fault(active, delivery))
}

/// Names the secret that the branch has, if any, and says how to take it out of the history.
fn leak_fault(delivery: &Delivery) -> Option<String> {
    let leak = delivery.leak.as_ref()?;
    let base = delivery.base.short();
    let instead: &str = match leak.kind {
        LeakKind::KeyOrToken(_) => "A test can make its own key as it runs.",
        LeakKind::OperatorsFile(_) => "Keep that file ignored, and read it at run time.",
    };
    Some(format!(
        "{leak}. A later commit that removes it is not enough, since the branch's history would \
         still have it: run git reset {base}, which keeps your files, take the secret out, and \
         commit again. {instead} Only the operator can allow a \
         fixture, with git config --add tron.allowSecrets PATH"
    ))
}

/// Why the arena does not match the branch, if it does not.
fn arena_fault(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<String> {
    let arena = &delivery.arena;
    if arena.is_unreadable {
        let fault = "git no longer knows the arena as a worktree, so what it holds cannot be \
                     checked; put its .git file back as it was";
        return Some(fault.to_owned());
    }
    if arena.off_branch {
        let branch = active.branch();
        return Some(format!(
            "the arena is not on {branch}; bring your commits to it, and git switch {branch}"
        ));
    }
    if arena.is_merging {
        let fault = "the arena is in the middle of a merge; resolve its conflicts, git add \
                     the files, and git commit";
        return Some(fault.to_owned());
    }
    if !arena.uncommitted.is_empty() {
        let files = some_of_paths(&arena.uncommitted);
        return Some(format!("these files have uncommitted changes: {files}"));
    }
    None
}

/// What is wrong with the branch's commits, if anything is.
fn history_fault(delivery: &Delivery) -> Option<String> {
    if let Some(commit) = delivery.lacks_merge {
        let commit = commit.short();
        return Some(format!(
            "this block finishes the merge {commit}, so its branch must be that commit with only \
             your own on top; git reset --hard {commit}, and resolve it there"
        ));
    }
    if let Some(commit) = delivery.forgery {
        let commit = commit.short();
        return Some(format!(
            "commit {commit} has the engine's Tron- trailers and is not on the \
             trunk. If the trunk was rewritten, move your work to it with git rebase \
             --onto TRUNK {commit}; if the commit is yours, reword it"
        ));
    }
    if let Some(commit) = delivery.reversal {
        let commit = commit.short();
        return Some(format!(
            "commit {commit} reverts one of the engine's; only the operator takes a \
             landed block back"
        ));
    }
    if delivery.behind {
        let fault = "the branch shares work with the trunk that it did not get from there; \
                     merge the trunk in, see that the block's own changes are all still \
                     there, and commit";
        return Some(fault.to_owned());
    }
    None
}

/// Names the forbidden files that the branch changes, or else those with conflict markers.
fn content_fault(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<String> {
    let layout = active.workflow.layout;
    let forbidden = forbidden(layout, active.block, &delivery.spec, &delivery.changes);
    if !forbidden.is_empty() {
        let files = some_of_paths(&forbidden);
        let base = delivery.base.short();
        return Some(format!(
            "this block may not change {files}; restore them as they are in {base}, \
             and commit"
        ));
    }
    if !delivery.drift.unresolved.is_empty() {
        let files = some_of_paths(&delivery.drift.unresolved);
        return Some(format!("conflict markers were committed in {files}"));
    }
    None
}

/// What a build still lacks, if anything: a change, the lean flow's log, or a test-first cycle.
fn incomplete_build(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<String> {
    let layout = active.workflow.layout;
    let delivers = delivery
        .changes
        .iter()
        .any(|change| !layout.is_bookkeeping(&change.path));
    // The right way to settle a conflict that has no markers may be to change nothing.
    if !delivers && active.progress.landing.is_none() && !Origin::is_merge(&delivery.spec) {
        let hint = match &delivery.arena.untracked[..] {
            [] => String::new(),
            files => format!("; these were never added: {}", some_of_paths(files)),
        };
        let branch = active.branch();
        return Some(format!(
            "{branch} has no committed change beyond the trunk{hint}"
        ));
    }
    if active.workflow.is_lean && !delivery.has_log {
        let log = active.log_path();
        return Some(format!("the session log, {log}, is not committed"));
    }
    if delivery.spec.test_first && active.progress.test_first.is_empty() {
        let fault = "this block is test-first, and the engine has not seen a red test turn green; \
                     run git tron tdd red \"COMMAND\" while the test fails, and \
                     git tron tdd green once it passes";
        return Some(fault.to_owned());
    }
    None
}

/// What a wrap, or a phase after one, still lacks: the session log, or a tidy arena.
fn incomplete_wrap(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<String> {
    let phase = active.phase();
    let untracked = &delivery.arena.untracked;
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

/// The steps that refuse a delivery which is no longer what passed the gate, if it is not. Evidence
/// and verdicts are bound to the content and the spec that the build gate attested.
fn staleness(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<Steps> {
    let phase = active.phase();
    let progress = active.progress;
    let Some(attested) = &progress.attested else {
        // A flow may ask for a log before it asks for code.
        let should_be_attested = active.flow.up_to(phase).any(Phase::builds) || progress.challenged;
        if !should_be_attested {
            return None;
        }
        return Some(active.send_back("nothing of it has passed the gate".into(), Blame::Nobody));
    };

    if attested.spec != delivery.spec_id {
        let spec = active.spec_path();
        let reason = format!("{spec} has changed on the trunk; meet it as it is now");
        return Some(active.send_back(reason, Blame::Nobody));
    }
    if let Some(trunk) = delivery.absorbed
        && progress.landing.is_none()
    {
        let why = "some of its commits are in the trunk's history, so its merge is not \
                   what was reviewed";
        return Some(active.rebuild_on(trunk, why));
    }
    if let Some(steps) = unreviewed_changes(active, delivery) {
        return Some(steps);
    }
    if phase.window && !active.is_approved_in(active.flow.up_to(phase)) {
        let reason = "what it has now was not confirmed and approved in every phase";
        return Some(active.send_back(reason.into(), Blame::Worker));
    }
    None
}

/// The steps that refuse what the branch has changed since the gate, or has lost or written in
/// resolving conflicts. A wrap may change docs.
fn unreviewed_changes(active: ActiveBlock<'_>, delivery: &Delivery) -> Option<Steps> {
    let drift = &delivery.drift;
    let may_change = |path: &Path| active.is_wrapping() && drift.is_doc(active.workflow, path);

    let changed: Vec<&Path> = drift
        .changes
        .iter()
        .map(|change| &*change.path)
        .filter(|path| !may_change(path))
        .collect();
    if !changed.is_empty() {
        let files = some_of_paths(&changed);
        if active.progress.challenged {
            let word = active.phase().word;
            let reason = format!("{files} changed after the gate; claim {word} again");
            return Some(active.bounce_and_reopen(reason));
        }
        let reason = format!("{files} changed after the gate, so it needs a new review");
        return Some(active.send_back(reason, Blame::Worker));
    }

    let word = active.flow.entry().word;
    let needs_review = |path: &&PathBuf| !may_change(path);
    let dropped: Vec<&PathBuf> = drift.dropped.iter().filter(needs_review).collect();
    if !dropped.is_empty() {
        let files = some_of_paths(&dropped);
        let reason = format!(
            "the resolution of the conflicts in {files} gives up something of one \
             side's, so it needs a new review; put back what should stay, and claim \
             {word} again"
        );
        return Some(active.send_back(reason, Blame::Nobody));
    }

    let rewritten: Vec<&PathBuf> = drift.rewritten.iter().filter(needs_review).collect();
    if rewritten.is_empty() {
        return None;
    }
    let files = some_of_paths(&rewritten);
    let reason = format!(
        "the resolution of the conflicts in {files} is more than one side after the other, so it \
         is tested and reviewed like any other change, at no cost in review cycles; if it is \
         right, you need only claim {word} again"
    );
    Some(active.send_back(reason, Blame::Nobody))
}
