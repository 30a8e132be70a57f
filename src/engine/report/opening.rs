//! Gathers what the closing summary, `status` and the report begin with.

use std::collections::BTreeSet;

use super::Reporter;
use super::goals::LastReview;
use crate::error::Result;
use crate::project::sides::hunks::Comparison;
use crate::project::{BlockName, Goal, Row};
use crate::rules::opening::{Errand, GoalOutcome, GoalStanding, Opening, Sight};
use crate::rules::{Due, Standing, View, plan};
use crate::state::GoalStage;

impl Reporter {
    /// Says how `goals` stand, what needs the operator, and what to read first. That covers the
    /// recent blocks, those in `also`, and the rest of their goals. A goal that was met earlier is
    /// left out.
    pub fn opening(&self, view: &View, goals: &[Goal], also: &[BlockName]) -> Result<Opening> {
        let unread: BTreeSet<&BlockName> = view.unread_blocks();
        let is_news = |block: &BlockName| unread.contains(block) || also.contains(block);
        let is_built = |goal: &&Goal| plan::is_built(view, goal);
        let mut reviews = self.last_reviews(&goals.iter().filter(is_built).collect::<Vec<_>>())?;

        let mut opening = Opening::default();
        let mut of_goals: Vec<&BlockName> = Vec::new();
        for goal in goals {
            let review: Option<LastReview> = reviews.remove(&goal.name);
            // The work that met the goal may have been a block that is not among its own.
            let is_just_judged: bool = match &review {
                Some(review) => !self.is_outdated(view, review)?,
                None => false,
            };
            let standing: GoalStanding = self.standing_of(view, goal, review)?;
            let is_open: bool = match standing.outcome {
                GoalOutcome::Unmet => true,
                GoalOutcome::UnderWay => standing.blocks > 0,
                GoalOutcome::Met | GoalOutcome::Unjudged => false,
            };
            if is_open || is_just_judged || goal.blocks.iter().any(is_news) {
                of_goals.extend(&goal.blocks);
                opening.goals.push(standing);
            }
        }

        let mut sights: Vec<Sight> = Vec::new();
        for row in view.project.register.rows() {
            opening.needs_you.extend(self.errand_for(view, row)?);
            let items = view.state.attention_of(&row.block);
            if !items.is_empty() && (is_news(&row.block) || of_goals.contains(&&row.block)) {
                sights.extend(Sight::all_of(&row.id, &row.block, items));
            }
        }

        // The operator has read a block whose revision is done.
        let covered = view.project.register.rows().iter().map(|row| &row.block);
        let covered = covered.filter(|block| is_news(block) || of_goals.contains(block));
        let done = covered.filter(|block| view.state.verdicts.contains_key(*block));
        let revised: BTreeSet<&BlockName> = done.filter_map(|it| view.revised_by(it)).collect();
        sights.retain(|sight| !revised.contains(&sight.block));

        opening.add_sights(sights);
        for sight in &mut opening.read_first {
            sight.item.line = self.line_on_trunk(view, sight)?.or(sight.item.line);
        }
        Ok(opening)
    }

    /// Where the line of `sight` is on the trunk, since other blocks may have moved it. None if its
    /// block is not done, or the file as it was delivered is not at hand.
    fn line_on_trunk(&self, view: &View, sight: &Sight) -> Result<Option<usize>> {
        let verdict = view.state.verdicts.get(&sight.block);
        let delivery = verdict.and_then(|verdict| verdict.delivery);
        let Some(delivery) = delivery.filter(|&commit| self.repo.has(commit)) else {
            return Ok(None);
        };
        let Some((file, line)) = sight.item.file.as_ref().zip(sight.item.line) else {
            return Ok(None);
        };
        let as_delivered = self.repo.file_in(delivery, file)?;
        let as_it_is = self.repo.file_in(view.project.commit, file)?;
        let Some((old, new)) = as_delivered.zip(as_it_is) else {
            return Ok(None);
        };
        if old == new {
            return Ok(Some(line));
        }
        let old: Vec<u8> = self.repo.read(old)?;
        let new: Vec<u8> = self.repo.read(new)?;
        Ok(Some(Comparison::of(&old, &new).line_now(line)))
    }

    fn standing_of(
        &self,
        view: &View,
        goal: &Goal,
        review: Option<LastReview>,
    ) -> Result<GoalStanding> {
        let mut standing = GoalStanding::unreviewed(view, goal);
        if let Some(review) = review.filter(|review| !review.is_planned_for) {
            standing.is_outdated = !review.met && self.is_outdated(view, &review)?;
            standing.outcome = if review.met {
                GoalOutcome::Met
            } else {
                GoalOutcome::Unmet
            };
            standing.text = review.text;
        } else if standing.outcome == GoalOutcome::Unjudged
            && view.state.stage_of(&goal.name) == Some(GoalStage::Met)
        {
            // The review was made in another clone.
            standing.outcome = GoalOutcome::Met;
        }
        Ok(standing)
    }

    /// What only the operator can do for the block in `row`. None if it needs nothing.
    fn errand_for(&self, view: &View, row: &Row) -> Result<Option<Errand>> {
        let text: String = match view.in_flight(&row.block) {
            Some(active) if !view.is_set_aside(&row.block) => {
                let stage = &active.progress.stage;
                match (stage.wall(), stage.red_trunk()) {
                    (_, Some(red)) => format!("the trunk is red with it merged: {}", red.reason),
                    (Some(wall), _) if active.due() == Due::Operator => wall.to_string(),
                    _ => return Ok(None),
                }
            }
            None if view.standings().standing(row) == Standing::Unproven => {
                "it is marked done, with no verdict that stands".to_owned()
            }
            _ => return Ok(None),
        };
        let next = self.next_for(view, &row.block)?;
        let is_on_a_branch: bool = view.state.goal_branch.is_some();
        let goal_branch: Option<&str> = is_on_a_branch.then_some(&view.viewpoint.trunk);
        Ok(Some(Errand {
            id: row.id.clone(),
            block: row.block.clone(),
            text,
            next: next.worded_for(goal_branch),
        }))
    }
}
