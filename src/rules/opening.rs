//! What every account of the work begins with: how the goals stand, what needs the operator, and
//! the few places that deserve a person's eyes. The JSON is a public contract.

use std::fmt::{self, Display};

use serde::Serialize;

use super::{Standing, View};
use crate::project::{BlockName, Goal};
use crate::state::Attention;
use crate::text;

/// The most places that a person is asked to read first.
const MOST_SIGHTS: usize = 7;

/// The opening of the closing summary, `status`, the report and the pull request.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Opening {
    pub goals: Vec<GoalStanding>,
    pub needs_you: Vec<Errand>,
    /// The places to read, with the worst first.
    pub read_first: Vec<Sight>,
    /// How many more items the same blocks have.
    pub more: usize,
}

/// How far one goal is.
#[derive(Clone, Debug, Serialize)]
pub struct GoalStanding {
    pub goal: String,
    pub title: String,
    pub outcome: GoalOutcome,
    /// What the goal's reviewer found delivered, or missing. Empty if there is no verdict.
    pub text: String,
    /// The trunk has changed since the goal was found unmet.
    pub is_outdated: bool,
    /// How many of its blocks are done, and how many are wanted.
    pub done: usize,
    pub blocks: usize,
}

/// Whether a goal is met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum GoalOutcome {
    Met,
    Unmet,
    /// Some of its blocks are not done.
    UnderWay,
    /// Its blocks are done, and this journal has no review of the result.
    Unjudged,
}

/// Something that only the operator can do for a block.
#[derive(Clone, Debug, Serialize)]
pub struct Errand {
    pub id: String,
    pub block: BlockName,
    /// What has stopped the block.
    pub text: String,
    pub next: String,
}

/// One place to read, in the change of one block.
#[derive(Clone, Debug, Serialize)]
pub struct Sight {
    pub id: String,
    pub block: BlockName,
    #[serde(flatten)]
    pub item: Attention,
}

impl Opening {
    /// Offers `sights` for the list of what to read first. Of one block's items of one kind, only
    /// the first is listed, so that no block can crowd out the others.
    pub fn add_sights(&mut self, sights: Vec<Sight>) {
        let offered: usize = self.read_first.len() + sights.len();
        let mut chosen: Vec<Sight> = std::mem::take(&mut self.read_first);
        chosen.extend(sights);
        chosen.sort_by_key(|sight| sight.item.kind);
        chosen.dedup_by(|a, b| a.block == b.block && a.item.kind == b.item.kind);
        chosen.truncate(MOST_SIGHTS);
        self.more += offered - chosen.len();
        self.read_first = chosen;
    }

    /// Adds the opening of another pipeline, whose word holds for a goal or block that both have.
    pub fn extend(&mut self, other: Self) {
        let has_goal = |name: &String| other.goals.iter().any(|goal| goal.goal == *name);
        self.goals.retain(|goal| !has_goal(&goal.goal));
        self.goals.extend(other.goals);
        let has_errand = |block: &BlockName| other.needs_you.iter().any(|it| it.block == *block);
        self.needs_you.retain(|errand| !has_errand(&errand.block));
        self.needs_you.extend(other.needs_you);
        self.more += other.more;
        self.add_sights(other.read_first);
    }
}

impl GoalStanding {
    /// How `goal` stands by its blocks alone.
    pub fn unreviewed(view: &View, goal: &Goal) -> Self {
        let standings = view.standings();
        let rows = goal.blocks.iter();
        let rows = rows.filter_map(|block| view.project.register.row(block));
        let mut done: usize = 0;
        let mut blocks: usize = 0;
        let mut left: Vec<String> = Vec::new();
        for row in rows {
            match standings.standing(row) {
                Standing::Cancelled => continue,
                Standing::Done => done += 1,
                _ => {
                    let title: Option<String> = view.project.files.title(&row.block);
                    let title: String = title.unwrap_or_else(|| row.block.to_string());
                    left.push(format!("{} {title}", row.id));
                }
            }
            blocks += 1;
        }
        let is_built: bool = blocks > 0 && left.is_empty();
        Self {
            goal: goal.name.clone(),
            title: goal.title(),
            outcome: if is_built {
                GoalOutcome::Unjudged
            } else {
                GoalOutcome::UnderWay
            },
            text: if left.is_empty() {
                String::new()
            } else {
                format!("Not done: {}.", text::some_of(&left))
            },
            is_outdated: false,
            done,
            blocks,
        }
    }

    /// The words that go before the goal's title.
    pub fn heading(&self) -> String {
        match self.outcome {
            GoalOutcome::Met => "The goal is met:".to_owned(),
            GoalOutcome::Unmet if self.is_outdated => {
                "The goal was not met before the latest changes:".to_owned()
            }
            GoalOutcome::Unmet => "The goal is not met yet:".to_owned(),
            GoalOutcome::UnderWay => format!(
                "The goal is not met yet, with {} of {} done:",
                self.done,
                text::count(self.blocks, "block")
            ),
            GoalOutcome::Unjudged => {
                "The goal is built, with no verdict on record here:".to_owned()
            }
        }
    }
}

impl Sight {
    /// A sight for each of the `items` of the block with this id and name.
    pub fn all_of(id: &str, block: &BlockName, items: Vec<Attention>) -> Vec<Self> {
        let sight = |item: Attention| Self {
            id: id.to_owned(),
            block: block.clone(),
            item,
        };
        items.into_iter().map(sight).collect()
    }
}

/// Writes the sight on one line, as in `src/tax.py:12 (block 03): …`.
impl Display for Sight {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.item.location() {
            Some(location) => write!(f, "{location} (block {})", self.id)?,
            None => write!(f, "Block {}", self.id)?,
        }
        write!(f, ": {}", self.item.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::state::AttentionKind::{SpecialCase, Untested};

    #[test]
    fn the_worst_comes_first_and_no_block_crowds_out_another() {
        let sights = |id: &str, kind, count| {
            let items = vec![Attention::new(kind, "Look."); count];
            Sight::all_of(id, &format!("b{id}").parse().unwrap(), items)
        };
        let mut opening = Opening::default();
        opening.add_sights([sights("01", Untested, 12), sights("02", Untested, 1)].concat());
        opening.add_sights(sights("03", SpecialCase, 1));
        let ids: Vec<_> = opening.read_first.iter().map(|it| &*it.id).collect();
        assert_eq!((ids, opening.more), (vec!["03", "01", "02"], 11));
    }
}
