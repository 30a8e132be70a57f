//! The pages of a block that has been opened on the board, as text.

use strum::VariantArray;

use super::board::Board;
use crate::cli::shared::blocks;
use crate::engine::Engine;
use crate::engine::live::{EntryKind, LiveTurns, TranscriptReader};
use crate::error::Result;
use crate::project::BlockName;
use crate::state::Step;
use crate::text;

/// The most that is shown of a transcript or a diff.
const MAX_BYTES: usize = 128 << 10;

/// One of the tabs of an open block.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::Display, VariantArray)]
pub enum Page {
    #[default]
    Transcript,
    Diff,
    Tests,
    Proof,
    Review,
    Spec,
}

impl Page {
    /// Returns the page that is `steps` to the right, wrapping round at either end.
    pub fn turned(self, steps: isize) -> Self {
        let count = Self::VARIANTS.len() as isize;
        let index = (self as isize + steps).rem_euclid(count);
        Self::VARIANTS[index as usize]
    }

    /// Whether the page opens at its end, because that is where its latest lines are.
    pub fn opens_at_end(self) -> bool {
        !matches!(self, Self::Diff | Self::Proof | Self::Spec)
    }

    /// Reads this page of `block`, as text that is safe to draw.
    pub fn text(self, engine: &Engine, board: &Board, block: &BlockName) -> Result<String> {
        let text = match self {
            Self::Transcript => transcript(&engine.runs.live, block)?,
            Self::Diff => engine
                .reports
                .changes
                .patch(&board.view, block, MAX_BYTES)?,
            Self::Spec => board.view.project.spec(block)?.1.text.clone(),
            Self::Proof => proof(engine, board, block)?,
            Self::Tests | Self::Review => {
                let history = engine.reports.reporter.history(Some(block), 500)?;
                let entries = history.iter().filter_map(|logged| {
                    self.describe_step(logged.event.step_of(block)?, logged.event.describe()?)
                });
                entries.collect::<Vec<_>>().join("\n\n")
            }
        };
        Ok(if text.trim().is_empty() {
            "There is nothing here yet.".to_owned()
        } else {
            text::printable(&text).replace('\t', "    ")
        })
    }

    /// Returns what this page says of a step, whose usual description is `words`. Returns None if
    /// the step does not belong on this page.
    fn describe_step(self, step: &Step, words: String) -> Option<String> {
        Some(match (self, step) {
            (Self::Tests, Step::Attested { output, .. }) => {
                format!("{output}\n{words}").trim().to_owned()
            }
            (Self::Review, Step::Approved { follow_ups, .. }) => {
                let mut text = words;
                for follow_up in follow_ups {
                    if !text.contains(follow_up) {
                        text += &format!("\nFollow-up: {follow_up}");
                    }
                }
                text
            }
            (
                Self::Tests,
                Step::Tested { .. }
                | Step::Bounced { .. }
                | Step::Questioned { .. }
                | Step::TestsWritten(_)
                | Step::Disputed(_)
                | Step::DisputeAnswered(_),
            )
            | (
                Self::Review,
                Step::Confirmed { .. }
                | Step::Rejected { .. }
                | Step::Told { .. }
                | Step::Answered { .. }
                | Step::Walled(_),
            ) => words,
            _ => return None,
        })
    }
}

/// Renders what there is to look at in a block, and the results of its last proof. A check that
/// does not stand is followed by the end of its output.
fn proof(engine: &Engine, board: &Board, block: &BlockName) -> Result<String> {
    let mut parts: Vec<String> = vec![blocks::attention(&board.view.state.attention_of(block))];
    let history = engine.reports.reporter.history(Some(block), 500)?;
    let mut newest_first = history.iter().rev();
    let last_proof = newest_first.find_map(|logged| match logged.event.step_of(block)? {
        Step::Proved { proof } => Some(proof),
        _ => None,
    });
    if let Some(proof) = last_proof {
        parts.push(proof.lines().join("\n"));
        let checks = proof.new_tests.iter().chain(&proof.old_tests);
        for check in checks.filter(|check| !check.stands()) {
            parts.push(text::indent(text::last_lines(&check.output, 2000), "    "));
        }
    }
    Ok(parts.join("\n\n").trim_start().to_owned())
}

/// Renders the transcripts of a block's last few turns.
fn transcript(live: &LiveTurns, block: &BlockName) -> Result<String> {
    const TURNS: usize = 4;
    let paths = live.transcripts(block)?;
    let mut lines = Vec::new();
    for path in &paths[paths.len().saturating_sub(TURNS)..] {
        for line in TranscriptReader::new(path.clone(), (MAX_BYTES / TURNS) as u64).read()? {
            lines.push(match line.kind {
                EntryKind::Says | EntryKind::Log => format!("  {}", line.text),
                EntryKind::Tool => format!("$ {}", line.text),
                EntryKind::Result | EntryKind::Failed => format!("    {}", line.text),
                EntryKind::Told => format!("You: {}", line.text),
                EntryKind::End => format!("── the turn ended: {}\n", line.text),
            });
        }
    }
    Ok(lines.join("\n"))
}
