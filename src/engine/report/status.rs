//! Where every block stands, as `status`, `next` and `show` tell it. The JSON is a public contract.

use std::path::PathBuf;
use std::sync::Arc;

use derive_more::Constructor;
use serde::Serialize;

use super::GoalVerdict;
use crate::engine::gate::drift;
use crate::engine::live::{LiveTurn, LiveTurns};
use crate::engine::steering::{Pace, Steering};
use crate::engine::team::RemoteBranches;
use crate::engine::workspace::Places;
use crate::error::{Error, Result};
use crate::git::{CommitId, Repo};
use crate::next_action::{BlockAction, NextAction};
use crate::project::{BlockName, Row};
use crate::rules::{self, Standing, Standings, View};
use crate::state::{Event, Holder, Journal, Step, TestKind, Usage};

#[derive(Debug, Default, Serialize)]
pub struct Overview {
    pub trunk: String,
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
}

/// A reviewer's note on a block that is done.
#[derive(Debug, Serialize)]
pub struct FollowUp {
    pub id: String,
    pub block: BlockName,
    pub text: String,
}

#[derive(Debug, Serialize)]
pub struct BlockState {
    pub id: String,
    pub block: BlockName,
    pub title: Option<String>,
    pub status: Standing,
    pub phase: Option<String>,
    pub ready: bool,
    pub waiting_on: Vec<String>,
    /// If it is on hold or cancelled, the blocks that wait on it.
    pub holds_up: Vec<String>,
    pub branch: Option<String>,
    pub arena: Option<PathBuf>,
    pub wall: Option<String>,
    /// What is wrong with its file.
    pub problem: Option<String>,
    pub driver: Option<HeldBy>,
    /// The last thing that its agent did in a turn that is under way, or what is being done between
    /// two turns.
    pub activity: Option<String>,
    pub usage: Usage,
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

/// The block that would start next. Its fields are null if there is none.
#[derive(Debug, Serialize)]
pub struct Upcoming {
    pub id: Option<String>,
    pub block: Option<BlockName>,
    pub title: Option<String>,
    pub next: NextAction,
}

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
    repo: Arc<Repo>,
    journal: Arc<Journal>,
    places: Arc<Places>,
    remote_branches: Arc<RemoteBranches>,
    live: Arc<LiveTurns>,
    steering: Arc<Steering>,
}

impl Reporter {
    pub fn overview(&self, view: &View) -> Result<Overview> {
        let standings = view.standings();
        let blocks = view
            .project
            .register
            .rows()
            .iter()
            .map(|row| self.block_state(view, &standings, row));
        let mut usage = view.state.spent;
        let mut last_run = view.state.runs.last().cloned();
        for live in self.live.all()?.values() {
            usage += live.spent();
            if let Some((_, spent)) = last_run
                .as_mut()
                .filter(|(run, _)| live.turn.run.as_ref() == Some(run))
            {
                *spent += live.spent();
            }
        }
        Ok(Overview {
            follow_ups: self.follow_ups(view),
            unmet_goals: self.unmet_goals(view)?,
            run: self.steering.pace()?,
            trunk: view.viewpoint.trunk.clone(),
            halted: view
                .state
                .halt()
                .map(|(block, red)| format!("with {block} merged, {}", red.reason)),
            moved: view.check_steady().err().map(|error| error.message),
            deferred: view.state.owed.len(),
            usage,
            last_run: last_run.map(|(_, usage)| usage),
            blocks: blocks.collect::<Result<_>>()?,
        })
    }

    pub fn block_state<'a>(
        &self,
        view: &View,
        standings: &Standings<'a>,
        row: &'a Row,
    ) -> Result<BlockState> {
        let (status, block, viewpoint) = (standings.standing(row), &row.block, &view.viewpoint);
        let active = view.in_flight(block);
        let waiting_on: Vec<String> = standings
            .waiting_on(row)
            .filter(|_| status == Standing::Todo)
            .chain(
                active
                    .into_iter()
                    .flat_map(|active| view.unmet_dependencies(active)),
            )
            .map(|need| need.id.clone())
            .collect();
        let is_unblocked = status == Standing::Todo && waiting_on.is_empty();
        let problem = (is_unblocked || active.is_some())
            .then(|| view.project.spec(block).err())
            .flatten();
        let driver = match active.map(|active| active.holder()) {
            Some(holder) if viewpoint.is_vacant(holder) => Some(HeldBy::Nobody),
            Some(holder) if !viewpoint.is_local(holder) => Some(HeldBy::Elsewhere),
            Some(Holder::Hand(_)) => Some(HeldBy::Hand),
            Some(_) => Some(HeldBy::Run),
            None => (status == Standing::Elsewhere).then_some(HeldBy::Elsewhere),
        };
        let (live, mut usage) = (
            active.and_then(|_| self.live.get(block)),
            view.state.usage_of(block),
        );
        usage += live.as_ref().map(LiveTurn::spent).unwrap_or_default();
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
            branch: (active.is_some() || !(status == Standing::Todo || status.is_set_aside()))
                .then(|| view.branch(block)),
            arena: active
                .map(|_| self.places.existing_arena(view, block))
                .transpose()?
                .flatten()
                .map(|arena| arena.path),
            wall: active
                .and_then(|active| active.progress.stage.wall())
                .map(ToString::to_string),
            problem: problem.map(|error| error.brief()),
            driver,
            activity: match live.filter(|live| live.is_running(view)) {
                Some(live) => Some(live.activity).filter(|activity| !activity.is_empty()),
                None => active
                    .and_then(|_| self.live.between_turns(block))
                    .map(String::from),
            },
            usage,
        })
    }

    /// The reviewers' notes, in the register's order.
    pub fn follow_ups(&self, view: &View) -> Vec<FollowUp> {
        let notes_on = |row: &Row| {
            let notes = view
                .state
                .verdicts
                .get(&row.block)
                .into_iter()
                .flat_map(|verdict| &verdict.follow_ups);
            notes
                .map(|text| FollowUp {
                    id: row.id.clone(),
                    block: row.block.clone(),
                    text: text.clone(),
                })
                .collect::<Vec<_>>()
        };
        view.project
            .register
            .rows()
            .iter()
            .flat_map(notes_on)
            .collect()
    }

    pub fn report_on(&self, view: &View, block: &BlockName) -> Result<BlockReport> {
        let state = self.block_state(view, &view.standings(), view.row(block)?)?;
        let next = if state.status == Standing::Done {
            self.next(view)
        } else {
            self.next_for(view, block)
        }?;
        Ok(BlockReport { state, next })
    }

    pub fn upcoming(&self, view: &View) -> Result<Upcoming> {
        let standings = view.standings();
        let row = view
            .ready(&standings)
            .next()
            .filter(|_| view.moved.is_none() && view.state.halt().is_none());
        Ok(Upcoming {
            id: row.map(|row| row.id.clone()),
            block: row.map(|row| row.block.clone()),
            title: row
                .and_then(|row| view.project.sound_spec(&row.block))
                .map(|spec| spec.title.clone()),
            next: row.map_or_else(
                || self.next(view),
                |row| self.unless_futile(view, BlockAction::StartOrAssign.on(&row.id)),
            )?,
        })
    }

    /// What to do next for the pipeline as a whole.
    pub fn next(&self, view: &View) -> Result<NextAction> {
        self.next_given(view, &self.unmet_goals(view)?)
    }

    /// The same, for a caller that has looked the unmet goals up already.
    pub fn next_given(&self, view: &View, unmet_goals: &[GoalVerdict]) -> Result<NextAction> {
        match unmet_goals.first() {
            Some(unmet) => Ok(NextAction::PlanWhatIsMissing {
                goal_file: unmet.file.clone(),
            }),
            None => self.unless_futile(view, view.next()),
        }
    }

    /// What to do next for one block.
    pub fn next_for(&self, view: &View, block: &BlockName) -> Result<NextAction> {
        self.unless_futile(view, view.next_for(block))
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
            decisions.extend(is_new.then_some(decision));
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
        let (mut last, mut seen) = (None, 0);
        self.journal.walk(self.journal.tip()?, |decision| {
            last = decision
                .events
                .into_iter()
                .rev()
                .find_map(|event| match event {
                    Event::Block {
                        step: Step::Tested { runs, .. },
                        ..
                    } => Some(runs).filter(|runs| {
                        runs.iter()
                            .any(|run| run.kind == TestKind::Regression && !run.reused)
                    }),
                    _ => None,
                });
            seen += 1;
            last.is_none() && seen < RECENT
        })?;
        Ok(last.and_then(|runs| rules::slow_regression(&runs)))
    }

    /// The rules cannot see a run that holds no block, nor when a branch makes it no use to wait
    /// for its pull request.
    fn unless_futile(&self, view: &View, action: NextAction) -> Result<NextAction> {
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
        let (repo, trunk) = (&self.repo, view.project.commit);
        let Some(cleared) = view
            .active(block)?
            .progress
            .cleared
            .filter(|_| view.viewpoint.team.is_some())
        else {
            return Ok(action);
        };
        let trouble = match self.remote_branches.tip(block)? {
            None => "is gone, and the trunk lacks its work",
            Some(head)
                if !drift(
                    repo,
                    view.project.layout,
                    cleared,
                    repo.fork_point(trunk, head)?,
                    head,
                )?
                .is_empty() =>
            {
                "has changed after its review"
            }
            Some(head) if !repo.merge(trunk, head)?.conflicts.is_empty() => {
                "conflicts with the trunk"
            }
            Some(_) => return Ok(action),
        };
        Ok(BlockAction::Resubmit {
            reason: format!("{} {trouble}", self.remote_branches.name(block)),
        }
        .on(view.id_of(block)))
    }
}
