//! `git tron ask`: raises a question, which puts a block at a wall.

use crate::cli::shared::ui::{Exit, Ui};
use crate::cli::shared::verb::{self, Target};
use crate::error::Result;
use crate::project::{Reply, Word};

/// Raise a question, which stops the block until it is answered
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name, which may be left out in its arena; then the question
    #[arg(value_name = "[ID] TEXT", required_unless_present = "text")]
    words: Vec<String>,
    /// The question, as a flag
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
}

pub fn run(Args { mut words, text }: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine_for(words.first().map(String::as_str))?;
    // In an arena the first word is an id only if it names a block.
    let is_id = |first: &String| engine.block_here().is_none() || engine.block(Some(first)).is_ok();
    let id = if words.first().is_some_and(is_id) {
        Some(words.remove(0))
    } else {
        None
    };

    let text = text.unwrap_or_else(|| words.join(" "));
    let question = verb::require_text("the question", &text)?;
    verb::say(ui, &Target { id }, &Reply::new(Word::Question, &question))
}
