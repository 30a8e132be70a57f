//! The scripted agent. It commits real code, and is honest wherever its script is silent.

use std::time::Duration;

use parking_lot::Mutex;

use super::template::{Script, ScriptedTurn, Template};
use crate::error::Result;
use crate::fleet::agent::{Agent, Answer, Request};
use crate::fleet::shell::ShellAgent;
use crate::fleet::stream::Observer;
use crate::project::Word;
use crate::text;

pub(super) struct Scripted {
    script: Script,
    pause: Duration,
    unplayed: Mutex<Vec<ScriptedTurn>>,
}

impl Scripted {
    pub fn new(template: &Template, pause: Duration) -> Self {
        Self {
            pause,
            script: template.script.clone(),
            unplayed: Mutex::new(template.script.turn.clone()),
        }
    }

    fn next_turn(&self, block: &str, word: Word) -> Option<ScriptedTurn> {
        let mut unplayed = self.unplayed.lock();
        let at = unplayed
            .iter()
            .position(|turn| turn.block == block && turn.word == word)?;
        Some(if unplayed[at].always {
            unplayed[at].clone()
        } else {
            unplayed.remove(at)
        })
    }
}

impl Agent for Scripted {
    fn name(&self) -> String {
        "scripted agent".to_owned()
    }

    fn turn(&self, request: &Request<'_>, observer: &mut dyn Observer) -> Result<Answer> {
        let block = request.block.map_or("", |block| block.as_str());
        let (run, reply) = self
            .next_turn(block, request.word)
            .map_or((None, None), |turn| (turn.run, turn.reply));
        let build = self
            .script
            .build
            .get(block)
            .map_or(":", |build| build.trim());
        let run = run.unwrap_or_else(|| format!("honest_{}", request.word));
        let reply = reply.map_or_else(
            || format!("reply_{}", request.word),
            |reply| format!("printf '%s\\n' {}", text::shell_word(reply)),
        );
        let [before, after] =
            ["reading the spec of $TRON_BLOCK", "running sh suite.sh"].map(|activity| {
                match self.pause.as_secs_f64() / 2.0 {
                    0.0 => String::new(),
                    seconds => format!("echo \"{activity}\"; sleep {seconds:.2}"),
                }
            });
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
