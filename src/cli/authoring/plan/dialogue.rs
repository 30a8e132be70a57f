//! Puts a planner's questions, and its plan, to the operator.

use std::path::{Path, PathBuf};

use super::screen;
use crate::cli::shared::question::{DefaultAnswer, discard_early_enters, question, yes_or_no};
use crate::cli::shared::ui::Ui;
use crate::engine::planning::Proposal;
use crate::error::{Error, Result};
use crate::fleet::{PlanClient, PlanDecision};
use crate::project::Question;
use crate::rules::plan::PlannedBlock;
use crate::text;

const SUITE_WARNING: &str = "\
The trial of the project's tests found a problem, which is shown above. Unless a block mends it, \
do so before the run; git tron doctor --run tries them again.";

/// Whether a plan needs the operator's word.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Acceptance {
    /// The recommended answers are taken, and the plan is committed.
    Automatic,
    /// The operator is asked. With no terminal, the plan is left in the working tree.
    Ask,
}

impl Acceptance {
    pub fn from_yes_flag(yes: bool) -> Self {
        if yes { Self::Automatic } else { Self::Ask }
    }
}

/// The operator's side of planning: the person at the terminal or, with `--yes` or no terminal, the
/// defaults.
pub struct Dialogue<'a> {
    pub ui: &'a Ui,
    pub acceptance: Acceptance,
    /// Whether nothing is shown, as in the second run of a simulation.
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
        self.acceptance == Acceptance::Ask && self.ui.is_interactive()
    }
}

impl PlanClient for Dialogue<'_> {
    /// Shows what the planner said before its questions.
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

    /// Puts one question to the operator. Returns None if the recommended answer is taken.
    fn answer(&self, Question { text, recommended }: &Question) -> Result<Option<String>> {
        let default: &str = recommended.as_deref().unwrap_or("the planner decides");
        self.say(&format!("\nThe planner asks: {text}"));
        if self.may_ask() {
            return question("Your answer?", default, |line| Ok(line.to_owned()));
        }
        self.say(&format!("Taken as recommended: {default}"));
        Ok(None)
    }

    /// Shows the plan, and finds out what the operator wants done with it.
    fn decide(&self, proposal: &Proposal) -> Result<PlanDecision> {
        self.say(&screen::render(proposal));
        if !self.suite_problems.is_empty() {
            self.say(SUITE_WARNING);
        }
        if !self.may_ask() {
            return Ok(match self.acceptance {
                Acceptance::Automatic => PlanDecision::Commit,
                Acceptance::Ask => PlanDecision::LeaveInWorkingTree,
            });
        }
        discard_early_enters()?;
        loop {
            let read = |line: &str| read_choice(line, &proposal.plan.blocks);
            let prompt = "Accept it? yes, no, show (in full), edit, or say what to change";
            match question(prompt, "yes", read)? {
                Some(Choice::Show(blocks)) => self.say(&screen::in_full(&blocks, proposal)),
                Some(Choice::Decide(wish)) => return Ok(wish),
                None => return Ok(PlanDecision::Commit),
            }
        }
    }

    /// Opens the plan's files in the editor, after showing the `faults` of the last edit. Returns
    /// false if the operator gives the edit up.
    fn edit(&self, dir: &Path, files: &[PathBuf], faults: &[String]) -> Result<bool> {
        for fault in faults {
            self.say(&text::printable(fault));
        }
        if !faults.is_empty() {
            let prompt = "Edit it again? With no, the plan is as it was before.";
            if !yes_or_no(prompt, DefaultAnswer::Yes)? {
                return Ok(false);
            }
        }
        crate::git::open_editor(dir, files)
    }
}

/// The operator's answer to a plan: a decision, or a request to see some of its blocks in full.
enum Choice<'a> {
    Decide(PlanDecision),
    Show(Vec<&'a PlannedBlock>),
}

/// Parses the operator's answer to a plan of these `blocks`. A sentence that is no command says
/// what to change, and a single unknown word is an error.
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

    if is_assent(&said) {
        return Ok(Choice::Decide(PlanDecision::Commit));
    }
    if ["n", "no", "no thanks", "q", "quit", "cancel", "discard"].contains(&&*said) {
        return Ok(Choice::Decide(PlanDecision::Discard));
    }
    Ok(match (verb, named) {
        ("e" | "edit", Some(_)) => Choice::Decide(PlanDecision::Edit),
        ("s" | "show", Some(named)) => Choice::Show(named),
        _ if line.is_ascii() && !line.contains(' ') => {
            return Err(Error::invalid(
                "type yes, no, show or edit, or a sentence on what to change",
            ));
        }
        _ => Choice::Decide(PlanDecision::Change(line.to_owned())),
    })
}

/// Whether a line only agrees, as "yes, looks good" does.
fn is_assent(said: &str) -> bool {
    const AGREEING: [&str; 16] = [
        "y", "yes", "yep", "yeah", "ok", "okay", "sure", "accept", "approved", "good", "great",
        "fine", "lgtm", "go", "proceed", "ship",
    ];
    const FILLER: [&str; 9] = [
        "looks", "sounds", "ahead", "please", "thanks", "it", "that", "to", "me",
    ];
    let words = || said.split_whitespace();
    words().any(|word| AGREEING.contains(&word))
        && words().all(|word| AGREEING.contains(&word) || FILLER.contains(&word))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_request_that_begins_with_yes_is_no_assent() {
        for line in ["yes", "looks good to me", "ok go ahead please", "ship it"] {
            assert!(super::is_assent(line), "{line}");
        }
        for line in ["yes but split it", "not good", "please", ""] {
            assert!(!super::is_assent(line), "{line}");
        }
    }
}
