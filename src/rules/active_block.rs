//! The whole way of a block, from its first claim to `done`.
//!
//! The engine gathers facts and asks a [`ActiveBlock`] what follows from them. Each answer is a list of steps for the journal.

use std::path::PathBuf;

use super::{evidence, forbidden};
use crate::error::{Error, Result};
use crate::git::{BlobId, Change, CommitId, ContentId};
use crate::project::{BlockName, Duty, Flow, GateKind, Phase, Spec, Word, Workflow};
use crate::state::{Attested, Cause, Holder, Landing, OutsideMerge, Pending, Progress, Step};
use crate::text::{some_of, some_of_paths};

pub type Steps = Vec<Step>;

#[derive(Clone, Copy)]
pub struct ActiveBlock<'a> {
    pub block: &'a BlockName,
    pub progress: &'a Progress,
    pub flow: &'a Flow,
    pub workflow: &'a Workflow,
}

/// What a block needs next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due<'a> {
    /// A turn, to be closed with this word.
    Turn(Word),
    /// The engine's judgement of a reply.
    Judgement(&'a Pending),
    Landing,
    Architect,
    Operator,
    /// Its merge, or the test of its merge, is in other hands.
    Outside,
}

/// The point of the way that a turn or a test was begun at. Its result counts only if the block is still there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    holder: Holder,
    phase: String,
    word: Word,
    cleared: Option<CommitId>,
    stopped: bool,
}

/// The facts about a block's branch.
#[derive(Clone, Debug)]
pub struct Delivery {
    pub head: CommitId,
    pub content: ContentId,
    /// The trunk commit that it is measured from, and what it changes from there.
    pub base: CommitId,
    pub changes: Vec<Change>,
    /// The spec that is on the trunk now.
    pub spec: BlobId,
    /// A commit of its own that carries the engine's trailers.
    pub forgery: Option<CommitId>,
    /// A commit of its own that reverts one of the engine's.
    pub reversal: Option<CommitId>,
    /// It must take the trunk in before its change can be told from the trunk's.
    pub behind: bool,
    /// The trunk, if commits that were attested as this block's own have since got there some other way.
    pub absorbed: Option<CommitId>,
    pub has_log: bool,
    /// The content that it has beyond the cleared commit, the trunk, and resolved conflicts.
    pub drift: Vec<PathBuf>,
    /// Files that were committed with their conflict markers.
    pub unresolved: Vec<PathBuf>,
    pub arena: ArenaStatus,
}

/// What is amiss in the arena.
#[derive(Clone, Debug, Default)]
pub struct ArenaStatus {
    pub off_branch: bool,
    pub uncommitted: Vec<PathBuf>,
    pub untracked: Vec<PathBuf>,
}

impl<'a> ActiveBlock<'a> {
    pub fn new(block: &'a BlockName, progress: &'a Progress, workflow: &'a Workflow) -> Self {
        Self { block, progress, flow: workflow.flow(progress.wrap_first), workflow }
    }

    pub fn phase(&self) -> &'a Phase {
        self.flow.phase(&self.progress.phase)
    }

    /// The phase as people are told it.
    pub fn phase_name(&self) -> &'a str {
        if self.progress.submitted.is_some() { "submitted" } else { &self.phase().id }
    }

    /// The word that would close the present turn.
    pub fn expected(&self) -> Word {
        if self.progress.challenged { Word::Confirmed } else { self.phase().word }
    }

    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            holder: self.progress.holder.clone(),
            phase: self.phase().id.clone(),
            word: self.expected(),
            cleared: self.progress.cleared,
            stopped: matches!(self.due(), Due::Architect | Due::Operator | Due::Outside),
        }
    }

    pub fn due(&self) -> Due<'a> {
        let progress = self.progress;
        match (&progress.wall, &progress.pending) {
            _ if progress.outside.is_some() => Due::Outside,
            (Some(wall), _) if wall.operator => Due::Operator,
            (Some(_), _) => Due::Architect,
            _ if progress.submitted.is_some() => Due::Outside,
            (_, Some(pending)) => Due::Judgement(pending),
            _ if progress.queued => Due::Landing,
            _ => Due::Turn(self.expected()),
        }
    }

    /// Whether it counts against `max_parallel`. A wall does not, nor does a block that waits for the window.
    pub fn holds_seat(&self) -> bool {
        matches!(self.due(), Due::Turn(_) | Due::Judgement(_)) && !self.phase().window
    }

    /// Refuses a word that does not fit the point that the block is at.
    pub fn admit(&self, word: Word) -> Result<()> {
        let phase = self.phase();
        let fits = match word {
            Word::Working | Word::Question => true,
            Word::Rejected => phase.gate().is_none(),
            _ => word == self.expected() || word == phase.word,
        };
        let message = format!("{} is in {}, where the word is {}, not {word}", self.block, phase.id, self.expected());
        if fits { Ok(()) } else { Err(Error::refused(message)) }
    }

    /// What keeps `word` from standing on this delivery, before any test is run.
    pub fn objection(&self, word: Word, spec: &Spec, delivery: &Delivery) -> Option<Steps> {
        let phase = self.phase();
        if let Some(fault) = self.misconduct(spec, delivery) {
            // A reviewer cannot mend the branch, so there it goes back to the worker.
            return Some(if phase.gate().is_some() { self.bounce(fault) } else { self.void(fault, true) });
        }
        if phase.builds() && word != Word::Confirmed {
            return self.shortfall(spec, delivery).map(|fault| self.bounce(fault));
        }
        self.staleness(delivery).or_else(|| {
            let (log, untracked) = (self.block.log_path(), &delivery.arena.untracked);
            let wrapped = self.flow.up_to(phase).chain([phase]).any(|phase| phase.gate() == Some(GateKind::Wrapped));
            let fault = match phase.gate() {
                Some(_) if wrapped && !delivery.has_log => format!("the session log, {log}, is not committed"),
                Some(GateKind::Wrapped) if !untracked.is_empty() => {
                    format!("the arena has untracked files; commit them or delete them: {}", some_of_paths(untracked))
                }
                _ => return None,
            };
            Some(self.bounce(fault))
        })
    }

    /// What is never allowed, in any phase.
    fn misconduct(&self, spec: &Spec, delivery: &Delivery) -> Option<String> {
        let ArenaStatus { off_branch, uncommitted, .. } = &delivery.arena;
        let forbidden = forbidden(self.block, spec, &delivery.changes);
        Some(if *off_branch {
            format!("the arena is not on {0}; bring your commits to it, and git switch {0}", self.block.branch())
        } else if !uncommitted.is_empty() {
            format!("these files have uncommitted changes: {}", some_of_paths(uncommitted))
        } else if let Some(commit) = delivery.forgery.map(CommitId::short) {
            format!(
                "commit {commit} has the engine's Tron- trailers and is not on the trunk. If the trunk was rewritten, \
                 move your work to it with git rebase --onto TRUNK {commit}; if the commit is yours, reword it"
            )
        } else if let Some(commit) = delivery.reversal.map(CommitId::short) {
            format!("commit {commit} reverts one of the engine's; only the operator takes a landed block back")
        } else if delivery.behind {
            "the branch shares work with the trunk that it did not get from there; merge the trunk in, see that the \
             block's own changes are all still there, and commit"
                .to_owned()
        } else if !forbidden.is_empty() {
            let (files, base) = (some_of_paths(&forbidden), delivery.base.short());
            format!("this block may not change {files}; restore them as they are in {base}, and commit")
        } else if !delivery.unresolved.is_empty() {
            format!("conflict markers were committed in {}", some_of_paths(&delivery.unresolved))
        } else {
            return None;
        })
    }

    /// What a build lacks.
    fn shortfall(&self, spec: &Spec, delivery: &Delivery) -> Option<String> {
        let delivers = delivery.changes.iter().any(|change| !crate::project::paths::is_bookkeeping(&change.path));
        if !delivers && self.progress.landing.is_none() {
            let untracked = Some(&delivery.arena.untracked).filter(|files| !files.is_empty());
            let hint = untracked
                .map(|files| format!("; these were never added: {}", some_of_paths(files)))
                .unwrap_or_default();
            Some(format!("{} has no committed change beyond the trunk{hint}", self.block.branch()))
        } else if spec.test_first && self.progress.test_first.is_empty() {
            let how = "run git tron tdd red \"COMMAND\" while the test fails, and git tron tdd green once it passes";
            Some(format!("this block is test-first, and the engine has not seen a red test turn green; {how}"))
        } else {
            None
        }
    }

    /// Evidence and verdicts are bound to the content and the spec that the build gate attested.
    fn staleness(&self, delivery: &Delivery) -> Option<Steps> {
        let phase = self.phase();
        let Some(attested) = &self.progress.attested else {
            // A flow may ask for a log before it asks for code.
            let built = self.flow.up_to(phase).any(Phase::builds);
            return (built || self.progress.challenged)
                .then(|| self.void("nothing of it has passed the gate".into(), false));
        };
        let is_docs = |path: &PathBuf| phase.gate() == Some(GateKind::Wrapped) && self.workflow.gate.is_doc(path);
        let drift: Vec<PathBuf> = delivery.drift.iter().filter(|path| !is_docs(path)).cloned().collect();
        if attested.spec != delivery.spec {
            Some(self.void(format!("{} has changed on the trunk; meet it as it is now", self.block.spec_path()), false))
        } else if let Some(trunk) = delivery.absorbed.filter(|_| self.progress.landing.is_none()) {
            Some(self.outdate(
                trunk,
                "some of its commits are in the trunk's history, so its merge is not what was reviewed",
            ))
        } else if !drift.is_empty() && self.progress.challenged {
            Some(
                self.refuse(
                    format!("{} changed after the gate; claim {} again", some_of_paths(&drift), phase.word),
                    true,
                ),
            )
        } else if !drift.is_empty() {
            Some(self.void(format!("{} changed after the gate, so it needs a new review", some_of_paths(&drift)), true))
        } else if phase.window && !self.is_approved_up_to(Some(phase)) {
            Some(self.void("what it has now was not confirmed and approved in every phase".into(), true))
        } else {
            None
        }
    }

    /// Whether the attested content has its evidence and every verdict before `phase`; with None, every verdict.
    pub fn is_approved_up_to(&self, phase: Option<&Phase>) -> bool {
        let earlier = self.flow.phases().take_while(|earlier| phase.is_none_or(|phase| earlier.id != phase.id));
        let mut verdicts = earlier.filter(|earlier| earlier.gate().is_none());
        self.progress.evidence.is_some() && verdicts.all(|verdict| self.progress.approvals.contains_key(&verdict.id))
    }

    /// The build gate is green.
    pub fn attest(&self, spec: &Spec, delivery: &Delivery, summary: &str) -> Steps {
        let Delivery { head: commit, base, content, .. } = *delivery;
        let attested = Attested { commit, base, content, spec: delivery.spec, criteria: spec.criteria.len() };
        let challenge = self.phase().challenges();
        let attest = Step::Attested { attested, summary: summary.to_owned(), challenge };
        if challenge { vec![attest] } else { self.advance(attest) }
    }

    pub fn confirm(&self, spec: &Spec, evidence: &str) -> Steps {
        let criteria = spec.criteria.len();
        match &evidence::missing(evidence, criteria)[..] {
            [] => self.advance(Step::Confirmed { evidence: evidence.to_owned() }),
            missing => self.bounce(format!(
                "there is no evidence for criterion {} of {criteria}; give one numbered line for each",
                some_of(missing)
            )),
        }
    }

    pub fn approve(&self, by: &str, summary: &str) -> Steps {
        let mut steps = self.advance(Step::Approved { by: by.to_owned(), summary: summary.to_owned() });
        steps.push(self.review_entry(Word::Approved, by, summary));
        steps
    }

    pub fn reject(&self, by: &str, findings: &str) -> Steps {
        let back = match &self.phase().duty {
            Duty::Verdict { on_reject, .. } => self.flow.phase(on_reject),
            Duty::Work { .. } => self.flow.entry(),
        };
        let rejected = Step::Rejected { by: by.to_owned(), findings: findings.to_owned() };
        let entered = Step::Entered { phase: back.id.clone(), queued: false };
        let mut steps = vec![rejected, entered, self.review_entry(Word::Rejected, by, findings)];
        steps.extend(self.past_review_cycles(findings));
        steps
    }

    /// A merge or a wrap is in order. It waits for the lander, unless its phase does not land.
    pub fn clear(&self, head: CommitId) -> Steps {
        let cleared = Step::Cleared { commit: head };
        if self.phase().land { vec![cleared, Step::Queued] } else { self.advance(cleared) }
    }

    /// The branch does not merge. That is the worker's fault only if it was already told of this very conflict.
    pub fn conflict(&self, trunk_content: ContentId, files: &[PathBuf]) -> Steps {
        let reason = format!("the branch conflicts with the trunk in {}", some_of_paths(files));
        if self.progress.conflict == Some(trunk_content) {
            return self.bounce(reason + "; merge the trunk in, resolve the conflicts, and commit");
        }
        vec![Step::Conflicted { content: trunk_content, reason }]
    }

    /// The trunk holds `landing`, which is green.
    pub fn land(&self, landing: Landing) -> Steps {
        // A wrap's merge adds docs to the landing that brought the code, and that one stays on record.
        let landing = match self.progress.landing.clone().filter(|_| self.phase().gate() == Some(GateKind::Wrapped)) {
            Some(first) if landing.tests.is_empty() => Landing { content: landing.content, ..first },
            Some(first) => Landing { content: landing.content, tests: landing.tests, ..first },
            None => landing,
        };
        let mut steps = match self.flow.after(self.phase()) {
            Some(next) => vec![self.enter(next)],
            None => self.finish(&landing, None, None),
        };
        if self.progress.landing.as_ref().is_none_or(|first| first.commit != landing.commit) {
            steps.insert(0, Step::Landed(landing));
        }
        steps
    }

    /// The trunk is green with a merge from outside in it. `spec` is the block's file now; `asks_the_same` says that
    /// it differs from the one that was approved in its directives at most.
    pub fn green_outside(
        &self,
        outside: &OutsideMerge,
        landing: Landing,
        spec: (BlobId, bool),
        has_log: bool,
    ) -> Steps {
        let ((spec, asks_the_same), mut steps) = (spec, vec![Step::Landed(landing.clone())]);
        let corrected = self.progress.attested.as_ref().is_some_and(|attested| attested.spec != spec);
        if !outside.approved {
            let text = "it is on the trunk and green, but what was merged had not been approved";
            if self.progress.attested.is_some() && self.phase().window {
                steps.extend([Step::Voided { reason: text.into(), costs_cycle: false }, self.enter(self.flow.entry())]);
            }
            steps.push(self.wall(Cause::Unreviewed, text));
        } else if corrected && !asks_the_same {
            steps.extend(self.void(format!("{} asks for something else now", self.block.spec_path()), false));
        } else if let Some(wrap) = self.flow.wrap().filter(|_| !has_log) {
            steps.extend([Step::Cleared { commit: outside.head }, self.enter(wrap)]);
        } else {
            let note = corrected.then(|| "its directives were corrected after it was merged".to_owned());
            steps.extend(self.finish(&landing, Some(spec), note));
        }
        steps
    }

    /// Its landing has been taken off the trunk: by a revert, which left the trunk at `reverted`, or by a reset.
    pub fn unland(&self, reverted: Option<CommitId>) -> Steps {
        if let Some(trunk) = reverted {
            return [vec![Step::Unlanded], self.outdate(trunk, "its landing was reverted")].concat();
        }
        let opening = self.flow.phases().find(|phase| phase.window).filter(|_| self.phase().window);
        [Step::Unlanded].into_iter().chain(opening.map(|merge| self.enter(merge))).collect()
    }

    /// Refuses a claim, which stays in its phase.
    pub fn bounce(&self, reason: String) -> Steps {
        self.refuse(reason, false)
    }

    fn refuse(&self, reason: String, reopens: bool) -> Steps {
        let past_limit = self.progress.gate_fails >= self.workflow.limits.gate_fails.get();
        let wall = past_limit.then(|| self.wall(Cause::GateFails, &reason));
        [Step::Bounced { reason, reopens }].into_iter().chain(wall).collect()
    }

    /// Sends the block back to the start, with nothing attested.
    fn void(&self, reason: String, costs_cycle: bool) -> Steps {
        let wall = self.past_review_cycles(&reason).filter(|_| costs_cycle);
        [Step::Voided { reason, costs_cycle }, self.enter(self.flow.entry())].into_iter().chain(wall).collect()
    }

    /// Git merges no commit twice, so what the trunk has had and lost must be made again on top of it.
    fn outdate(&self, trunk: CommitId, why: &str) -> Steps {
        let reason = format!("{why}; merge the trunk in, and make again whatever of the block's work that takes away");
        [vec![Step::Outdated { trunk }], self.void(reason, false)].concat()
    }

    fn past_review_cycles(&self, reason: &str) -> Option<Step> {
        let past_limit = self.progress.review_cycles >= self.workflow.limits.review_cycles.get();
        past_limit.then(|| self.wall(Cause::ReviewCycles, reason))
    }

    fn advance(&self, because: Step) -> Steps {
        [because].into_iter().chain(self.flow.after(self.phase()).map(|next| self.enter(next))).collect()
    }

    pub(super) fn enter(&self, phase: &Phase) -> Step {
        let queued = phase.gate() == Some(GateKind::Merged) && phase.window && self.workflow.landing.auto_merge;
        Step::Entered { phase: phase.id.clone(), queued }
    }
}
