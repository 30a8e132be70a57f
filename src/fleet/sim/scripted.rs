//! The scripted agent, which commits real code, and is honest wherever its script is silent.

use std::time::Duration;

use parking_lot::Mutex;

use super::template::{Script, ScriptedTurn, Template};
use crate::error::Result;
use crate::fleet::agent::{Agent, Answer, Observer, Request};
use crate::fleet::drivers::ShellAgent;
use crate::project::Word;
use crate::text;

/// An agent whose every turn is a shell script, made from a template.
pub(super) struct ScriptedAgent {
    script: Script,
    /// How much longer each turn takes than it needs.
    pause: Duration,
    /// The script's turns that are still to be played.
    unplayed: Mutex<Vec<ScriptedTurn>>,
}

impl ScriptedAgent {
    pub fn new(template: &Template, pause: Duration) -> Self {
        Self {
            pause,
            script: template.script.clone(),
            unplayed: Mutex::new(template.script.turn.clone()),
        }
    }

    /// Takes the script's next turn for `block` and `word`. None if the agent is to work honestly.
    fn next_turn(&self, block: &str, word: Word) -> Option<ScriptedTurn> {
        let mut unplayed = self.unplayed.lock();
        let at = unplayed
            .iter()
            .position(|turn| turn.block == block && turn.word == word)?;
        if unplayed[at].always {
            return Some(unplayed[at].clone());
        }
        Some(unplayed.remove(at))
    }

    /// A line of shell that prints `activity`, and sleeps for half of the pause. Empty with no
    /// pause.
    fn pretend(&self, activity: &str) -> String {
        if self.pause.is_zero() {
            return String::new();
        }
        let seconds = self.pause.as_secs_f64() / 2.0;
        format!("echo \"{activity}\"; sleep {seconds:.2}")
    }
}

impl Agent for ScriptedAgent {
    fn name(&self) -> String {
        "scripted agent".to_owned()
    }

    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer> {
        let block = request.block.map_or("", |block| block.as_str());
        let scripted = self.next_turn(block, request.word);
        let build = self
            .script
            .build
            .get(block)
            .map_or(":", |build| build.trim());

        // `honest.sh` defines an `honest_` and a `reply_` function for each word.
        let run = match scripted.as_ref().and_then(|turn| turn.run.clone()) {
            Some(run) => run,
            None => format!("honest_{}", request.word),
        };
        let reply = match scripted.and_then(|turn| turn.reply) {
            Some(reply) => format!("printf '%s\\n' {}", text::shell_word(reply)),
            None => format!("reply_{}", request.word),
        };

        let before = self.pretend("reading the spec of $TRON_BLOCK");
        let after = self.pretend("running sh suite.sh");
        let command = format!(
            "{}\nbuild() {{\n{build}\n}}\n{{\n{before}\n{run}\n{after}\n}} >&2\n{reply}",
            include_str!("honest.sh")
        );
        ShellAgent {
            command,
            model: None,
        }
        .turn(request, observer)
    }
}
