//! `git tron next`: names the first block that is ready.

use crate::cli::shared::ui::{self, Exit, Ui};
use crate::error::Result;
use crate::text;

/// Name the block that would start next
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?.or_first_goal()?;
    let upcoming = engine.reports.reporter.upcoming(&engine.fresh_view()?)?;
    // Scripts call this in a loop, and freeing a large register row by row would only delay the
    // exit.
    std::mem::forget(engine);
    ui.result(&upcoming, || {
        let line = match (&upcoming.id, &upcoming.block, &upcoming.title) {
            (Some(id), Some(block), Some(title)) => {
                format!("{id}  {block}  {}", text::one_line(title, 100))
            }
            _ => "No block is ready.".to_owned(),
        };
        format!("{}\n{}", line.trim_end(), ui::next_step(&upcoming.next))
    })
}
