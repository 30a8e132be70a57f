//! Puts a planner's questions, and its plan, to the operator.

use std::path::{Path, PathBuf};

use super::screen;
use crate::cli::shared::question::{discard_early_enters, question, yes_or_no};
use crate::cli::shared::ui::Ui;
use crate::engine::planning::Proposal;
use crate::error::{Error, Result};
use crate::fleet::{Client, Wish};
use crate::project::Question;
use crate::rules::plan::PlannedBlock;
use crate::text;

const DOUBTFUL_SUITE: &str = "The trial of the project's tests found a problem, which is shown above. Unless a block mends it, \
                              do so before the run; git tron doctor --run tries them again.";

/// The person at the terminal or, with `--yes` or no terminal, their defaults.
pub struct Dialogue<'a> {
    pub ui: &'a Ui,
    pub yes: bool,
    /// Nothing is shown, as in the second run of a simulation.
    pub is_quiet: bool,
    /// What was found wrong when the project's tests were tried, before its first plan.
    pub suite_problems: Vec<String>,
}

impl Dialogue<'_> {
    fn say(&self, lines: &str) {
        if !self.is_quiet {
            self.ui.say(lines);
        }
    }

    fn may_ask(&self) -> bool {
        !self.yes && self.ui.is_interactive()
    }
}

impl Client for Dialogue<'_> {
    fn hear(&self, preamble: &str) -> Result<()> {
        if !preamble.is_empty() {
            self.say(&format!(
                "\nThe planner says:\n{}",
                text::indent(text::last_lines(preamble, 1500), "  ")
            ));
        }
        if self.may_ask() {
            discard_early_enters()
        } else {
            Ok(())
        }
    }

    fn answer(&self, Question { text, recommended }: &Question) -> Result<Option<String>> {
        let default: &str = recommended.as_deref().unwrap_or("the planner decides");
        self.say(&format!("\nThe planner asks: {text}"));
        if self.may_ask() {
            return question("Your answer?", default, |line| Ok(line.to_owned()));
        }
        self.say(&format!("Taken as recommended: {default}"));
        Ok(None)
    }

    fn decide(&self, proposal: &Proposal) -> Result<Wish> {
        self.say(&screen::render(proposal));
        if !self.suite_problems.is_empty() {
            self.say(DOUBTFUL_SUITE);
        }
        if !self.may_ask() {
            return Ok(if self.yes {
                Wish::Commit
            } else {
                Wish::LeaveInWorkingTree
            });
        }
        discard_early_enters()?;
        loop {
            let read = |line: &str| read_choice(line, &proposal.plan.blocks);
            match question(
                "Accept it? yes, no, show (in full), edit, or say what to change",
                "yes",
                read,
            )? {
                Some(Choice::Show(blocks)) => self.say(&screen::in_full(&blocks, proposal)),
                Some(Choice::Decide(wish)) => return Ok(wish),
                None => return Ok(Wish::Commit),
            }
        }
    }

    fn edit(&self, dir: &Path, files: &[PathBuf], faults: &[String]) -> Result<bool> {
        faults
            .iter()
            .for_each(|fault| self.say(&text::printable(fault)));
        if !faults.is_empty()
            && !yes_or_no(
                "Edit it again? With no, the plan is as it was before.",
                true,
            )?
        {
            return Ok(false);
        }
        crate::git::open_editor(dir, files)
    }
}

/// What is typed under a plan.
enum Choice<'a> {
    Decide(Wish),
    Show(Vec<&'a PlannedBlock>),
}

fn read_choice<'a>(line: &str, blocks: &'a [PlannedBlock]) -> Result<Choice<'a>> {
    let said: String = line.to_lowercase().replace([',', '.', '!'], "");
    let (verb, objects) = said.split_once(' ').unwrap_or((&said, ""));
    let block = |word: &str| {
        let is_named = |planned: &&PlannedBlock| {
            planned.id.trim_start_matches('0') == word.trim_start_matches('0')
                || planned.block.as_str() == word
        };
        blocks.iter().find(is_named)
    };
    let named: Option<Vec<&PlannedBlock>> = match objects {
        "" | "all" | "it" | "me" | "in full" => Some(blocks.iter().collect()),
        _ => objects.split_whitespace().map(block).collect(),
    };
    Ok(match (verb, named) {
        _ if is_assent(&said) => Choice::Decide(Wish::Commit),
        _ if ["n", "no", "no thanks", "q", "quit", "cancel", "discard"].contains(&&*said) => {
            Choice::Decide(Wish::Discard)
        }
        ("e" | "edit", Some(_)) => Choice::Decide(Wish::Edit),
        ("s" | "show", Some(named)) => Choice::Show(named),
        _ if line.is_ascii() && !line.contains(' ') => {
            return Err(Error::invalid(
                "type yes, no, show or edit, or a sentence on what to change",
            ));
        }
        _ => Choice::Decide(Wish::Change(line.to_owned())),
    })
}

/// Whether a line only agrees, as "yes, looks good" does.
fn is_assent(said: &str) -> bool {
    const AGREEING: [&str; 16] = [
        "y", "yes", "yep", "yeah", "ok", "okay", "sure", "accept", "approved", "good", "great",
        "fine", "lgtm", "go", "proceed", "ship",
    ];
    const FILLING: [&str; 9] = [
        "looks", "sounds", "ahead", "please", "thanks", "it", "that", "to", "me",
    ];
    let words = || said.split_whitespace();
    words().any(|word| AGREEING.contains(&word))
        && words().all(|word| AGREEING.contains(&word) || FILLING.contains(&word))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_wish_that_begins_with_yes_is_no_assent() {
        assert!(
            ["yes", "looks good to me", "ok go ahead please", "ship it"]
                .into_iter()
                .all(super::is_assent)
        );
        assert!(
            !["yes but split it", "not good", "please", ""]
                .into_iter()
                .any(super::is_assent)
        );
    }
}
