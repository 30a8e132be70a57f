//! The live area of a run's display: the rows below the scrolling lines, which are redrawn in
//! place.

use std::collections::BTreeMap;
use std::time::Instant;

use console::{Term, measure_text_width, style, truncate_str};

use crate::cli::shared::blocks;
use crate::cli::shared::table::table;
use crate::error::OrLog;
use crate::project::{BlockName, Project};
use crate::state::{Cause, Wall};

/// What the live area shows: either the blocks at work, or the prompt for an answer to a wall.
#[derive(Default)]
pub struct Screen {
    /// Whether there is a live area at all.
    pub live: bool,
    /// How many rows of the live area are above the cursor, and so must be erased.
    pub drawn: usize,
    /// The line that says how far the run has come. Nothing is drawn while it is empty.
    pub headline: String,
    /// The project as it was last seen, for the titles of its blocks.
    pub project: Option<Project>,
    pub busy: BTreeMap<BlockName, BusyBlock>,
    /// Whether the operator is there to be asked.
    pub interactive: bool,
    /// The wall that the operator is being asked about.
    pub question: Option<WallQuestion>,
    /// Whether the operator's answer is on its way to the journal.
    pub answering: bool,
    /// The walls that have been put to the operator, so that none is put twice.
    pub asked: Vec<WallQuestion>,
}

/// What a block that is at work is doing, and since when.
pub struct BusyBlock {
    /// Empty until the block's phase is known.
    pub phase: String,
    pub doing: String,
    pub since: Instant,
}

/// A block's wall, as a question for the operator.
#[derive(Clone, PartialEq)]
pub struct WallQuestion {
    pub block: BlockName,
    pub wall: Wall,
}

impl Screen {
    /// Returns a block's name, with its title if that is known.
    pub fn name_and_title(&self, block: &BlockName) -> String {
        let project = self.project.as_ref();
        let title = project.and_then(|project| project.files.title(block));
        blocks::name_and_title(block, title.as_deref())
    }

    /// Notes that `block` has begun to do something else, in the same phase.
    pub fn set_busy(&mut self, block: &BlockName, doing: String) {
        let phase = self.busy.remove(block).map(|busy| busy.phase);
        let busy = BusyBlock {
            phase: phase.unwrap_or_default(),
            doing,
            since: Instant::now(),
        };
        self.busy.insert(block.clone(), busy);
    }

    /// Draws the live area afresh. An open question is left alone, with what has been typed after
    /// it.
    pub fn redraw(&mut self) {
        if self.question.is_none() {
            self.erase();
            self.draw();
        }
    }

    /// Clears the live area, so that a line can be printed where it was.
    pub fn erase(&mut self) {
        if self.live {
            self.clear_rows().or_log("clear the terminal");
        }
    }

    fn clear_rows(&mut self) -> std::io::Result<()> {
        let term = Term::stdout();
        term.clear_line()?;
        let rows = std::mem::take(&mut self.drawn);
        term.clear_last_lines(rows)
    }

    /// Draws the prompt of the open question or, if there is none, the blocks at work.
    pub fn draw(&mut self) {
        if !self.live || self.headline.is_empty() {
            return;
        }
        let term = Term::stdout();
        let (height, width) = term.size();
        let width = usize::from(width);

        if let Some(question) = &self.question {
            let prompt: String = question.prompt();
            term.write_str(&prompt).or_log("draw the question");
            // A prompt that is wider than the terminal has rows above the cursor's.
            self.drawn = measure_text_width(&prompt).saturating_sub(1) / width.max(1);
            return;
        }

        let headline = style(&self.headline).bold().to_string();
        let rows = self.busy_table();
        let lines = std::iter::once(headline.as_str()).chain(rows.lines());
        for line in lines.take(usize::from(height).saturating_sub(2)) {
            let line = truncate_str(line, width.saturating_sub(1), "…");
            term.write_line(&line).or_log("draw a line");
            self.drawn += 1;
        }
    }

    fn busy_table(&self) -> String {
        let mut rows = Vec::new();
        for (block, busy) in &self.busy {
            rows.push([
                style(block).cyan().to_string(),
                busy.phase.clone(),
                format!("{} s", busy.since.elapsed().as_secs()),
                busy.doing.clone(),
            ]);
        }
        table(&rows)
    }
}

impl WallQuestion {
    /// Returns the text after which the answer is typed.
    fn prompt(&self) -> String {
        let block = &self.block;
        let how = if self.wall.cause == Cause::Permission {
            format!("git tron diff {block} shows it; yes, or what to change")
        } else {
            "an answer, /retry or /drop".to_owned()
        };
        let label = style(format!("{block}>")).bold();
        format!("{label} ({how}; Enter leaves it) ")
    }
}
