//! One block, opened: its pages, as text.

use strum::VariantArray;

use super::board::Board;
use crate::engine::Engine;
use crate::engine::live::{EntryKind, TranscriptReader};
use crate::error::Result;
use crate::project::BlockName;
use crate::state::Step;
use crate::text;

/// The most that is shown of a transcript or a diff.
const BYTES: usize = 128 << 10;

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
    /// The page that is `steps` to the right, going round.
    pub fn turned(self, steps: isize) -> Self {
        Self::VARIANTS[(self as isize + steps).rem_euclid(Self::VARIANTS.len() as isize) as usize]
    }

    /// Whether the latest is at its end, and so is what it opens at.
    pub fn grows(self) -> bool {
        !matches!(self, Self::Diff | Self::Spec)
    }

    pub fn text(self, engine: &Engine, board: &Board, block: &BlockName) -> Result<String> {
        let text = match self {
            Self::Transcript => transcript(engine, block)?,
            Self::Diff => engine.reports.changes.patch(&board.view, block, BYTES)?,
            Self::Spec => board.view.project.spec(block)?.1.text.clone(),
            Self::Tests | Self::Proof | Self::Review => {
                let history = engine.reports.reporter.history(Some(block), 500)?;
                let told = history.iter().filter_map(|logged| {
                    self.telling(logged.event.step_of(block)?, logged.event.describe()?)
                });
                told.collect::<Vec<_>>().join("\n\n")
            }
        };
        Ok(if text.trim().is_empty() {
            "There is nothing here yet.".to_owned()
        } else {
            text::printable(&text).replace('\t', "    ")
        })
    }

    /// What this page says of a step, if it is one of its own.
    fn telling(self, step: &Step, words: String) -> Option<String> {
        Some(match (self, step) {
            (Self::Tests, Step::Attested { output, .. }) => {
                format!("{output}\n{words}").trim().to_owned()
            }
            (Self::Proof, Step::Proved { proof }) => {
                let outputs = proof
                    .new_tests
                    .iter()
                    .chain(&proof.old_tests)
                    .map(|check| text::indent(&check.output, "    "));
                [words]
                    .into_iter()
                    .chain(outputs)
                    .collect::<Vec<_>>()
                    .join("\n")
                    .trim()
                    .to_owned()
            }
            (Self::Review, Step::Approved { follow_ups, .. }) => {
                [&[words], &follow_ups[..]].concat().join("\nFollow-up: ")
            }
            (Self::Tests, Step::Tested { .. } | Step::Bounced { .. })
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

/// The last few turns.
fn transcript(engine: &Engine, block: &BlockName) -> Result<String> {
    const TURNS: usize = 4;
    let (paths, mut lines) = (engine.runs.live.transcripts(block)?, Vec::new());
    for path in &paths[paths.len().saturating_sub(TURNS)..] {
        for line in TranscriptReader::new(path.clone(), (BYTES / TURNS) as u64).read()? {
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
