//! Where every block stands, as `status`, `next` and `show` tell it. The JSON is a public contract.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use serde::Serialize;

use super::{GoalBranchState, GoalVerdict, readable_goals};
use crate::engine::gate::drift;
use crate::engine::live::steering::{Pace, Steering};
use crate::engine::live::{LiveTurn, LiveTurns};
use crate::engine::team::RemoteBranches;
use crate::engine::workspace::Places;
use crate::error::{Error, Result};
use crate::git::{CommitId, Repo};
use crate::next_action::{BlockAction, NextAction};
use crate::project::{BlockName, Row};
use crate::rules::opening::Opening;
use crate::rules::{self, Standing, Standings, View};
use crate::state::{Attention, Event, Holder, Journal, Step, TestKind, TestRun, Usage};

/// The whole pipeline, as `status` shows it.
#[derive(Debug, Default, Serialize)]
pub struct Overview {
    pub trunk: String,
    pub opening: Opening,
    /// Why the trunk is red.
    pub halted: Option<String>,
    /// The move of the trunk that awaits `accept`.
    pub moved: Option<String>,
    /// Stamps and reviews that are decided and not yet on the trunk.
    pub deferred: usize,
    /// How the run in this clone is going, if there is one.
    pub run: Option<Pace>,
    pub usage: Usage,
    pub last_run: Option<Usage>,
    pub blocks: Vec<BlockState>,
    pub follow_ups: Vec<FollowUp>,
    pub unmet_goals: Vec<GoalVerdict>,
    /// The goals' branches whose work the trunk lacks.
    pub branches: Vec<GoalBranchState>,
}

/// A reviewer's note on a block that is done.
#[derive(Debug, Serialize)]
pub struct FollowUp {
    pub id: String,
    pub block: BlockName,
    pub text: String,
}

/// Where one block stands.
#[derive(Debug, Serialize)]
pub struct BlockState {
    pub id: String,
    pub block: BlockName,
    pub title: Option<String>,
    pub status: Standing,
    pub phase: Option<String>,
    pub ready: bool,
    pub waiting_on: Vec<String>,
    /// The blocks that wait on this one, if it is on hold or cancelled.
    pub holds_up: Vec<String>,
    pub branch: Option<String>,
    /// The goal's branch that the block lands on, until that is merged.
    pub goal_branch: Option<String>,
    pub arena: Option<PathBuf>,
    pub wall: Option<String>,
    /// What is wrong with the block's spec.
    pub problem: Option<String>,
    pub driver: Option<HeldBy>,
    /// The last thing that the block's agent did in a turn that is under way, or what is being done
    /// between two turns.
    pub activity: Option<String>,
    /// Who wrote the block's tests, once a tester has.
    pub tests_by: Option<String>,
    /// What there is to look at in the block, with the gravest first.
    pub attention: Vec<Attention>,
    pub usage: Usage,
    /// What each agent has cost in the turns that have ended, by its name.
    pub usage_by: BTreeMap<String, Usage>,
}

/// Who drives a block, as seen from this clone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum HeldBy {
    #[strum(to_string = "by hand")]
    Hand,
    #[strum(to_string = "running")]
    Run,
    #[strum(to_string = "no run holds it")]
    Nobody,
    #[strum(to_string = "someone else's")]
    Elsewhere,
}

impl HeldBy {
    fn of(holder: &Holder, view: &View) -> Self {
        if view.viewpoint.is_vacant(holder) {
            Self::Nobody
        } else if !view.viewpoint.is_local(holder) {
            Self::Elsewhere
        } else if matches!(holder, Holder::Hand(_)) {
            Self::Hand
        } else {
            Self::Run
        }
    }
}

/// The block that would start next. Its fields are null if there is none.
#[derive(Debug, Serialize)]
pub struct Upcoming {
    pub id: Option<String>,
    pub block: Option<BlockName>,
    pub title: Option<String>,
    pub next: NextAction,
}

/// An event of the journal, with the time of its decision.
#[derive(Debug, Serialize)]
pub struct Logged {
    pub time: jiff::Timestamp,
    #[serde(flatten)]
    pub event: Event,
}

/// A block's state, with what to do next.
#[derive(Debug, Serialize)]
pub struct BlockReport {
    #[serde(flatten)]
    pub state: BlockState,
    pub next: NextAction,
}

/// Describes the pipeline and its blocks, for people and for programs.
#[derive(Constructor)]
pub struct Reporter {
    pub(super) repo: Arc<Repo>,
    pub(super) journal: Arc<Journal>,
    places: Arc<Places>,
    remote_branches: Arc<RemoteBranches>,
    live: Arc<LiveTurns>,
    steering: Arc<Steering>,
}

impl Reporter {
    /// Describes the whole pipeline. The usage includes what the turns under way have spent so far.
    pub fn overview(&self, view: &View) -> Result<Overview> {
        let standings = view.standings();
        let blocks = view
            .project
            .register
            .rows()
            .iter()
            .map(|row| self.block_state(view, &standings, row));
        let mut usage = view.state.spent;
        let mut last_run = view.state.shifts.last().cloned();
        for live in self.live.all()?.values() {
            usage += live.spent();
            if let Some((shift, spent)) = &mut last_run
                && live.turn.payer().as_ref() == Some(&*shift)
            {
                *spent += live.spent();
            }
        }
        Ok(Overview {
            opening: self.opening(view, &readable_goals(view), &[])?,
            follow_ups: self.follow_ups(view),
            unmet_goals: self.unmet_goals(view)?,
            run: self.steering.pace()?,
            trunk: view.viewpoint.trunk.clone(),
            halted: view
                .state
                .halt()
                .map(|(block, red)| format!("with {block} merged, {}", red.reason)),
            moved: view.check_trunk_unmoved().err().map(|error| error.message),
            deferred: view.state.owed.len(),
            usage,
            last_run: last_run.map(|(_, usage)| usage),
            blocks: blocks.collect::<Result<_>>()?,
            branches: Vec::new(),
        })
    }

    /// Describes the block in `row`.
    pub fn block_state<'a>(
        &self,
        view: &View,
        standings: &Standings<'a>,
        row: &'a Row,
    ) -> Result<BlockState> {
        let status = standings.standing(row);
        let block = &row.block;
        let active = view.in_flight(block);

        let mut waiting_on: Vec<String> = Vec::new();
        if status == Standing::Todo {
            waiting_on.extend(standings.waiting_on(row).map(|need| need.id.clone()));
        }
        if let Some(active) = active {
            for need in view.unmet_dependencies(active) {
                waiting_on.push(need.id.clone());
            }
        }
        let is_unblocked = status == Standing::Todo && waiting_on.is_empty();
        let problem = if is_unblocked || active.is_some() {
            view.project.spec(block).err()
        } else {
            None
        };
        let driver = match active {
            Some(active) => Some(HeldBy::of(active.holder(), view)),
            None => (status == Standing::Elsewhere).then_some(HeldBy::Elsewhere),
        };
        let has_branch = active.is_some() || !(status == Standing::Todo || status.is_set_aside());

        let mut usage = view.state.usage_of(block);
        let mut arena = None;
        let mut activity = None;
        if active.is_some() {
            let live = self.live.get(block);
            usage += live.as_ref().map(LiveTurn::spent).unwrap_or_default();
            arena = self.places.existing_arena(view, block)?;
            activity = self.activity(view, block, live);
        }
        Ok(BlockState {
            id: row.id.clone(),
            block: block.clone(),
            title: view.project.files.title(block),
            status,
            phase: active.map(|active| active.phase_name().to_owned()),
            ready: is_unblocked && problem.is_none(),
            waiting_on,
            holds_up: if status.is_set_aside() {
                standings
                    .waiting_for(row)
                    .map(|other| other.id.clone())
                    .collect()
            } else {
                Vec::new()
            },
            branch: has_branch.then(|| view.branch(block)),
            goal_branch: None,
            arena: arena.map(|arena| arena.path),
            wall: active
                .and_then(|active| active.progress.stage.wall())
                .map(ToString::to_string),
            problem: problem.map(|error| error.brief()),
            driver,
            activity,
            tests_by: view.state.tester_of(block).cloned(),
            attention: view.state.attention_of(block),
            usage,
            usage_by: view.state.usage_by_agent(block),
        })
    }

    /// Says what the agent last did, if the `live` turn is running, or else what is being done with
    /// the block between turns. Returns None if there is nothing to tell.
    fn activity(&self, view: &View, block: &BlockName, live: Option<LiveTurn>) -> Option<String> {
        match live.filter(|live| live.is_running(view)) {
            Some(live) if live.activity.is_empty() => None,
            Some(live) => Some(live.activity),
            None => self.live.between_turns(block).map(String::from),
        }
    }

    /// The reviewers' notes, in the register's order.
    pub fn follow_ups(&self, view: &View) -> Vec<FollowUp> {
        let mut notes = Vec::new();
        for row in view.project.register.rows() {
            let Some(verdict) = view.state.verdicts.get(&row.block) else {
                continue;
            };
            notes.extend(verdict.follow_ups.iter().map(|text| FollowUp {
                id: row.id.clone(),
                block: row.block.clone(),
                text: text.clone(),
            }));
        }
        notes
    }

    /// Describes one block, with what to do next for it or, if it is done, for the pipeline.
    pub fn report_on(&self, view: &View, block: &BlockName) -> Result<BlockReport> {
        let state = self.block_state(view, &view.standings(), view.row(block)?)?;
        let next = if state.status == Standing::Done {
            self.next(view)
        } else {
            self.next_for(view, block)
        }?;
        Ok(BlockReport { state, next })
    }

    /// Finds the block that would start next. There is none while the trunk has moved or is halted.
    pub fn upcoming(&self, view: &View) -> Result<Upcoming> {
        let standings = view.standings();
        let can_start = view.moved.is_none() && view.state.halt().is_none();
        let row = if can_start {
            view.ready(&standings).next()
        } else {
            None
        };
        Ok(Upcoming {
            id: row.map(|row| row.id.clone()),
            block: row.map(|row| row.block.clone()),
            title: row
                .and_then(|row| view.project.sound_spec(&row.block))
                .map(|spec| spec.title.clone()),
            next: row.map_or_else(
                || self.next(view),
                |row| self.correct_advice(view, BlockAction::StartOrAssign.on(&row.id)),
            )?,
        })
    }

    /// What to do next for the pipeline as a whole.
    pub fn next(&self, view: &View) -> Result<NextAction> {
        self.next_with_unmet_goals(view, &self.unmet_goals(view)?)
    }

    /// Does what [`Self::next`] does, for a caller that has looked the unmet goals up already.
    pub fn next_with_unmet_goals(
        &self,
        view: &View,
        unmet_goals: &[GoalVerdict],
    ) -> Result<NextAction> {
        match unmet_goals.first() {
            Some(unmet) => Ok(NextAction::PlanWhatIsMissing {
                goal_file: unmet.file.clone(),
            }),
            None => self.correct_advice(view, view.next()),
        }
    }

    /// What to do next for one block.
    pub fn next_for(&self, view: &View, block: &BlockName) -> Result<NextAction> {
        self.correct_advice(view, view.next_for(block))
    }

    /// The last `limit` events, of one block or of all, oldest first. The engine's own housekeeping
    /// is left out.
    pub fn history(&self, block: Option<&BlockName>, limit: usize) -> Result<Vec<Logged>> {
        let is_wanted = |event: &Event| block.is_none_or(|block| event.step_of(block).is_some());
        let mut logged = Vec::new();
        self.journal.walk(self.journal.tip()?, |decision| {
            let events = decision
                .events
                .into_iter()
                .rev()
                .filter(|event| is_wanted(event) && event.describe().is_some());
            logged.extend(events.map(|event| Logged {
                time: decision.time,
                event,
            }));
            logged.len() < limit
        })?;
        logged.truncate(limit);
        logged.reverse();
        Ok(logged)
    }

    /// The events of the decisions after `seen` and up to `tip`, oldest first.
    pub fn history_between(
        &self,
        seen: Option<CommitId>,
        tip: Option<CommitId>,
    ) -> Result<Vec<Logged>> {
        let mut decisions = Vec::new();
        self.journal.walk(tip, |decision| {
            let is_new = Some(decision.commit) != seen;
            if is_new {
                decisions.push(decision);
            }
            is_new
        })?;
        let logged = decisions.into_iter().rev().flat_map(|decision| {
            decision.events.into_iter().map(move |event| Logged {
                time: decision.time,
                event,
            })
        });
        Ok(logged
            .filter(|logged| logged.event.describe().is_some())
            .collect())
    }

    /// The advice to set `gate.verify`, if the last landing's regression tests were slow.
    pub fn slow_regression(&self) -> Result<Option<Error>> {
        const RECENT: usize = 200;
        let is_fresh_regression = |run: &TestRun| run.kind == TestKind::Regression && !run.reused;
        let mut last = None;
        let mut seen = 0;
        self.journal.walk(self.journal.tip()?, |decision| {
            let mut newest_first = decision.events.into_iter().rev();
            last = newest_first.find_map(|event| match event {
                Event::Block {
                    step: Step::Tested { runs, .. },
                    ..
                } if runs.iter().any(is_fresh_regression) => Some(runs),
                _ => None,
            });
            seen += 1;
            last.is_none() && seen < RECENT
        })?;
        Ok(last.and_then(|runs| rules::slow_regression(&runs)))
    }

    /// Replaces the rules' `action` where it would be of no use. The rules cannot see a run that
    /// holds no block, nor a branch that makes it futile to wait for its pull request.
    fn correct_advice(&self, view: &View, action: NextAction) -> Result<NextAction> {
        if matches!(
            action,
            NextAction::StartRun
                | NextAction::FollowRun
                | NextAction::Block {
                    action: BlockAction::StartOrAssign,
                    ..
                }
        ) {
            return Ok(match self.steering.pace()? {
                Some(Pace::Paused) => NextAction::ResumeRun,
                Some(_) => NextAction::FollowRun,
                None => action,
            });
        }
        let NextAction::AwaitPullRequest { id, .. } = &action else {
            return Ok(action);
        };
        let block = &view.find(id)?.block;
        let Some(trouble) = self.pull_request_trouble(view, block)? else {
            return Ok(action);
        };
        let reason = format!("{} {trouble}", self.remote_branches.name(block));
        Ok(BlockAction::Resubmit { reason }.on(view.id_of(block)))
    }

    /// Says why the remote's branch of a submitted block cannot land as it is. Returns None if
    /// nothing is known against it.
    fn pull_request_trouble(&self, view: &View, block: &BlockName) -> Result<Option<&'static str>> {
        let repo = &self.repo;
        let trunk = view.project.commit;
        let Some(cleared) = view.active(block)?.progress.cleared else {
            return Ok(None);
        };
        if view.viewpoint.team.is_none() {
            return Ok(None);
        }

        let Some(head) = self.remote_branches.tip(block)? else {
            return Ok(Some("is gone, and the trunk lacks its work"));
        };
        let base = repo.fork_point(trunk, head)?;
        if !drift(repo, view.project.layout, cleared, base, head)?.is_empty() {
            return Ok(Some("has changed after its review"));
        }
        if !repo.merge(trunk, head)?.conflicts.is_empty() {
            return Ok(Some("conflicts with the trunk"));
        }
        Ok(None)
    }
}
