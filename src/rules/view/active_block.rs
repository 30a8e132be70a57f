//! A block in flight, read in the light of its flow.

use crate::error::{Error, Result};
use crate::git::CommitId;
use crate::project::paths::PathSet;
use crate::project::{BlockName, Flow, GateKind, Phase, Spec, Word, Workflow};
use crate::rules::Steps;
use crate::state::{Cause, Holder, Pending, Progress, Stage, Step, Wall};
use crate::text;

/// How many walls of one block the architect may rule on before the operator hears of the next.
const MAX_ARCHITECT_RULINGS: usize = 8;

/// A block in flight, together with the flow and the limits that it is under.
///
/// The journal's [`Progress`] holds only names, such as a phase's id. This resolves them: which
/// phase that is, which word would close it, and who is due to act. It also makes the steps that
/// several parts of the state machine share.
#[derive(Clone, Copy)]
pub struct ActiveBlock<'a> {
    pub block: &'a BlockName,
    pub progress: &'a Progress,
    pub flow: &'a Flow,
    pub workflow: &'a Workflow,
}

/// Who is to act on a block next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Due<'a> {
    /// An agent or a person, with a turn that this word would close.
    Turn(Word),
    /// The engine, with its judgement of a reply.
    Judgement(&'a Pending),
    /// The lander.
    Landing,
    /// The architect, with a ruling on the block's wall.
    Architect,
    /// The operator, with an answer to the block's wall.
    Operator,
    /// Whoever is to merge the block's pull request, or to make the trunk green with the block in
    /// it.
    Outside,
}

/// Where a block stood when a turn or a test was begun. The result counts only if the block still
/// stands there.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    holder: Holder,
    phase: String,
    word: Word,
    cleared: Option<CommitId>,
    stopped: bool,
}

/// Whether being sent back counts against `review_cycles`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::rules) enum Blame {
    Worker,
    Nobody,
}

impl<'a> ActiveBlock<'a> {
    pub fn new(block: &'a BlockName, progress: &'a Progress, workflow: &'a Workflow) -> Self {
        Self {
            block,
            progress,
            flow: workflow.flow(progress.phase_order()),
            workflow,
        }
    }

    pub fn holder(&self) -> &'a Holder {
        &self.progress.holder
    }

    pub fn branch(&self) -> String {
        self.progress.branch.name(self.block)
    }

    pub fn phase(&self) -> &'a Phase {
        let phase: &Phase = self.flow.phase(&self.progress.phase);
        // Once the code is on the trunk, no test can be seen to fail there.
        if phase.is_testers() && self.progress.landing.is_some() {
            return self.flow.entry();
        }
        phase
    }

    /// The name of the phase as it is shown to people: `submitted` while a pull request is open.
    pub fn phase_name(&self) -> &'a str {
        if self.progress.stage.submitted().is_some() {
            "submitted"
        } else {
            &self.phase().id
        }
    }

    pub fn is_wrapping(&self) -> bool {
        self.phase().gate() == Some(GateKind::Wrapped)
    }

    pub fn log_path(&self) -> String {
        self.workflow.layout.log(self.block)
    }

    pub fn spec_path(&self) -> String {
        self.workflow.layout.spec(self.block)
    }

    /// The old tests that the spec or the operator lets the block change.
    pub fn tests_that_may_change(&self, spec: &Spec) -> Result<PathSet> {
        let mut patterns = spec.changes_tests.patterns.clone();
        patterns.extend_from_slice(&self.progress.allowed_tests);
        patterns.try_into()
    }

    /// The word that would close the present turn.
    pub fn expected(&self) -> Word {
        if self.progress.challenged {
            Word::Confirmed
        } else {
            self.phase().word
        }
    }

    /// Who is to act on the block next.
    pub fn due(&self) -> Due<'a> {
        match &self.progress.stage {
            Stage::Working => Due::Turn(self.expected()),
            Stage::Replied(pending) => Due::Judgement(pending),
            Stage::Queued if self.phase().land => Due::Landing,
            // The flow has changed under it.
            Stage::Queued => Due::Turn(self.expected()),
            Stage::Walled { wall, .. } if wall.operator => Due::Operator,
            Stage::Walled { .. } => Due::Architect,
            Stage::Submitted(_) | Stage::MergedOutside { .. } => Due::Outside,
        }
    }

    /// Where the block stands now, to compare with later.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            holder: self.holder().clone(),
            phase: self.phase().id.clone(),
            word: self.expected(),
            cleared: self.progress.cleared,
            stopped: matches!(self.due(), Due::Architect | Due::Operator | Due::Outside),
        }
    }

    /// Whether the block counts against `max_parallel`. A block at a wall does not, nor does one
    /// that waits for the window.
    pub fn holds_seat(&self) -> bool {
        matches!(self.due(), Due::Turn(_) | Due::Judgement(_)) && !self.phase().window
    }

    /// Whether a run has anything to do for the block without the operator's help.
    pub fn can_go_on(&self) -> bool {
        !matches!(self.due(), Due::Operator | Due::Outside)
    }

    /// Whether the block is at a wall because its agent's program or its setup failed. Starting a
    /// new run is the answer to that.
    pub fn is_stopped_by_environment(&self) -> bool {
        self.progress
            .stage
            .wall()
            .is_some_and(|wall| matches!(wall.cause, Cause::Agent | Cause::Setup))
    }

    /// Whether the block is stopped only for the operator's permission to merge.
    pub fn awaits_permission(&self) -> bool {
        self.progress
            .stage
            .wall()
            .is_some_and(|wall| wall.cause == Cause::Permission)
    }

    /// Refuses a word that does not fit the point that the block is at.
    pub fn check_word(&self, word: Word) -> Result<()> {
        let phase = self.phase();
        let fits = match word {
            Word::Working | Word::Question => true,
            Word::Rejected => phase.gate().is_none(),
            Word::Satisfied => phase.builds() || phase.is_testers(),
            Word::Dispute => {
                let progress = self.progress;
                phase.builds() && progress.written_tests.is_some() && progress.landing.is_none()
            }
            _ => word == self.expected() || word == phase.word,
        };
        if fits {
            return Ok(());
        }
        Err(Error::refused(format!(
            "{} is in {}, where the word is {}, not {word}",
            self.block,
            phase.id,
            self.expected()
        )))
    }

    /// Whether the attested content has its evidence, and the approval of every verdict among
    /// `phases`.
    pub(in crate::rules) fn is_approved_in<'p>(
        &self,
        phases: impl Iterator<Item = &'p Phase>,
    ) -> bool {
        let mut verdicts = phases.filter(|phase| phase.gate().is_none());
        self.progress.evidence.is_some()
            && verdicts.all(|verdict| self.progress.approvals.contains_key(&verdict.id))
    }

    /// The step that puts the block at a wall.
    pub(in crate::rules) fn wall(&self, cause: Cause, text: &str) -> Step {
        Step::Walled(self.new_wall(cause, text))
    }

    /// A wall for the block. The architect gets it first, unless it recurs or only the operator
    /// could lift it.
    pub(in crate::rules) fn new_wall(&self, cause: Cause, text: &str) -> Wall {
        let text = text::clip(text::printable(text).trim_end(), 16 << 10);
        let wall = Wall {
            cause,
            text,
            operator: false,
            escalation: None,
        };
        let is_beyond_the_architect = matches!(
            cause,
            Cause::Agent
                | Cause::Unreviewed
                | Cause::Red
                | Cause::Undone
                | Cause::Remote
                | Cause::Permission
                | Cause::Message
                | Cause::Satisfied
        );
        let ruled = &self.progress.ruled;
        let operator = is_beyond_the_architect
            || ruled.contains(&self.progress.wall_key(&wall))
            || ruled.len() >= MAX_ARCHITECT_RULINGS;
        Wall { operator, ..wall }
    }

    /// Refuses a claim. The block stays in its phase.
    pub(in crate::rules) fn bounce(&self, reason: String) -> Steps {
        let wall = self.wall_if_out_of_bounces(&reason);
        let mut steps = vec![Step::Bounced {
            reason,
            reopens: false,
        }];
        steps.extend(wall);
        steps
    }

    /// Refuses evidence, and withdraws the attestation that it was for.
    pub(in crate::rules) fn bounce_and_reopen(&self, reason: String) -> Steps {
        let wall = self.wall_if_out_of_bounces(&reason);
        let mut steps = vec![Step::Bounced {
            reason,
            reopens: true,
        }];
        steps.extend(wall);
        steps
    }

    /// Sends the block back to its first phase, with nothing attested.
    pub(in crate::rules) fn send_back(&self, reason: String, blame: Blame) -> Steps {
        let costs_cycle = blame == Blame::Worker;
        let wall = if costs_cycle {
            self.wall_if_out_of_cycles(&reason)
        } else {
            None
        };

        let mut steps = vec![Step::Voided {
            reason,
            costs_cycle,
        }];
        steps.push(self.enter(self.flow.entry()));
        steps.extend(wall);
        steps
    }

    /// Sends the block back to be rebuilt on the commit `trunk`. Git merges no commit twice, so
    /// what the trunk has had and lost must be made again on top of it.
    pub(in crate::rules) fn rebuild_on(&self, trunk: CommitId, why: &str) -> Steps {
        let reason = format!(
            "{why}; merge the trunk in, and make again whatever of the block's work that takes away"
        );
        let mut steps = vec![Step::Outdated { trunk }];
        steps.extend(self.send_back(reason, Blame::Nobody));
        steps
    }

    /// The step `because`, followed by entering the next phase if there is one.
    pub(in crate::rules) fn advance(&self, because: Step) -> Steps {
        let mut steps = vec![because];
        if let Some(next) = self.flow.after(self.phase()) {
            steps.push(self.enter(next));
        }
        steps
    }

    /// The step that enters `phase`. With `auto_merge`, a phase that only lands the merge goes
    /// straight to the lander's queue.
    pub(in crate::rules) fn enter(&self, phase: &Phase) -> Step {
        let queued = phase.gate() == Some(GateKind::Merged)
            && phase.land
            && self.workflow.landing.auto_merge;
        Step::Entered {
            phase: phase.id.clone(),
            queued,
        }
    }

    /// A wall, if the block has used up its `review_cycles`.
    pub(in crate::rules) fn wall_if_out_of_cycles(&self, reason: &str) -> Option<Step> {
        let is_past_limit = self.progress.review_cycles >= self.workflow.limits.review_cycles.get();
        is_past_limit.then(|| self.wall(Cause::ReviewCycles, reason))
    }

    /// A wall, if the block has used up its `gate_fails`.
    fn wall_if_out_of_bounces(&self, reason: &str) -> Option<Step> {
        let is_past_limit = self.progress.gate_fails >= self.workflow.limits.gate_fails.get();
        is_past_limit.then(|| self.wall(Cause::GateFails, reason))
    }
}
