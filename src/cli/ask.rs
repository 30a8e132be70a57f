use super::ui::{Exit, Ui};
use super::verb::{self, Target};
use crate::error::Result;
use crate::project::{Reply, Word};

/// Raise a question, which stops the block until it is answered
#[derive(clap::Args)]
pub struct Args {
    /// The block's id or name, which may be left out in its arena; then the question
    #[arg(value_names = ["ID", "TEXT"], num_args = 1..=2, required_unless_present = "text")]
    words: Vec<String>,
    /// The question, as a flag
    #[arg(long, allow_hyphen_values = true)]
    text: Option<String>,
}

pub fn run(Args { mut words, text }: Args, ui: &Ui) -> Result<Exit> {
    let question = verb::required("the question", &text.or_else(|| words.pop()).unwrap_or_default())?;
    verb::say(ui, &Target { id: words.into_iter().next() }, &Reply::new(Word::Question, &question))
}
