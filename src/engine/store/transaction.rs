//! One decision, before it is published.

use std::sync::Arc;

use super::{Presence, Trunk};
use crate::error::Result;
use crate::git::CommitId;
use crate::project::{BlockName, Project, Via};
use crate::rules::{Facts, Input, Steps, View};
use crate::state::{Event, Head, Move, PipelineEvent, Snapshot, Step};

/// The events of one decision, and the state that they lead to.
///
/// A transaction has two kinds of event. *Findings* say what has happened on the trunk, and are the
/// same whoever looks. *Decisions* are the caller's own. Findings alone never begin a journal, so a
/// refused command changes nothing.
pub struct Transaction {
    trunk: Arc<Trunk>,
    presence: Arc<Presence>,
    /// The journal's commit that the events are to follow.
    pub head: Head,
    /// The head's state, with `events` applied.
    pub state: Snapshot,
    /// Where the trunk really is.
    pub tip: CommitId,
    /// The findings and decisions that are not written yet, in order.
    pub events: Vec<Event>,
    has_decision: bool,
    /// Commits for the journal to keep reachable.
    pub keep: Vec<CommitId>,
    /// The move of the trunk that the decision makes, if any. Set it with [`Self::move_trunk`].
    pub landing: Option<Move>,
    /// Branches that a team's remote is to get along with the decision.
    pub branches: Vec<(BlockName, CommitId)>,
}

impl Transaction {
    /// Has the trunk move to the commit `to`, and records the events `then` once it has.
    pub fn move_trunk(&mut self, to: CommitId, then: Vec<Event>) {
        self.landing = Some(Move {
            from: self.tip,
            to,
            then,
        });
    }

    pub(super) fn new(
        trunk: Arc<Trunk>,
        presence: Arc<Presence>,
        head: Head,
        tip: CommitId,
    ) -> Self {
        Self {
            trunk,
            presence,
            state: head.state.clone(),
            head,
            tip,
            events: Vec::new(),
            has_decision: false,
            keep: Vec::new(),
            landing: None,
            branches: Vec::new(),
        }
    }

    /// The project at the trunk's last accepted commit.
    pub fn project(&self) -> Result<Project> {
        self.trunk.project(self.state.trunk.unwrap_or(self.tip))
    }

    /// What the rules see: the project, and the state with the events so far applied.
    pub fn view(&self) -> Result<View> {
        self.view_of(self.project()?)
    }

    /// Like [`view`](Self::view), with a project that need not be the trunk's.
    pub fn view_of(&self, project: Project) -> Result<View> {
        let viewpoint = self.presence.viewpoint(&self.state)?;
        Ok(View {
            project,
            state: self.state.clone(),
            moved: self.moved(),
            viewpoint,
        })
    }

    /// Where the trunk is, if that is not where the journal has it.
    pub fn moved(&self) -> Option<CommitId> {
        let recorded = self.state.trunk?;
        (recorded != self.tip).then_some(self.tip)
    }

    /// Adds a finding.
    pub fn note(&mut self, event: impl Into<Event>) {
        let event = event.into();
        self.state.apply(&event);
        self.events.push(event);
    }

    /// Adds a block's steps as findings.
    pub fn note_steps(&mut self, block: &BlockName, steps: Steps) {
        for step in steps {
            self.note(step.of(block));
        }
    }

    /// Adds a decision about the pipeline as a whole.
    pub fn record(&mut self, event: PipelineEvent) {
        self.has_decision = true;
        self.note(event);
    }

    /// Adds what the rules decide about a block, and gives those steps. A commit that they accept
    /// as its delivery is kept reachable, and goes to a team's remote.
    pub fn decide(&mut self, block: &BlockName, input: Input<'_>, facts: &Facts) -> Result<Steps> {
        let steps = self.view()?.steps(block, input, facts)?;
        for step in &steps {
            let commit = match step {
                Step::Attested { attested, .. } => attested.commit,
                Step::TestsWritten(tests) => tests.commit,
                Step::Cleared { commit } => *commit,
                _ => continue,
            };
            self.keep.push(commit);
            self.branches.push((block.clone(), commit));
        }
        self.has_decision |= !steps.is_empty();
        self.note_steps(block, steps.clone());
        Ok(steps)
    }

    /// Has the findings published even if they are all that a new journal will hold.
    pub fn begin_journal(&mut self) {
        self.has_decision |= self.head.commit.is_none();
    }

    /// Whether the caller has decided anything, as opposed to only finding things.
    pub fn has_decision(&self) -> bool {
        self.has_decision
    }

    /// Whether there is nothing to write.
    pub fn is_idle(&self) -> bool {
        let has_findings = self.head.commit.is_some() && !self.events.is_empty();
        let has_bookkeeping = !self.state.owed.is_empty() && self.may_write_trunk();
        !(self.has_decision || self.landing.is_some() || has_findings || has_bookkeeping)
    }

    /// Whether bookkeeping can go to the trunk now. With a broken scaffold it waits, and the
    /// command says why.
    pub fn may_write_trunk(&self) -> bool {
        self.moved().is_none()
            && self
                .project()
                .is_ok_and(|project| project.workflow.landing.via == Via::Merge)
    }

    /// Notes that the trunk has made this move, and what follows from that.
    pub fn complete_move(&mut self, Move { to, then, .. }: Move) {
        self.note(PipelineEvent::Moved { to });
        for event in then {
            self.note(event);
        }
    }
}
