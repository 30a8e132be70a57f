//! What the operator is looking at, and what each key does there.

use std::time::{Duration, Instant};

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::widgets::ListState;

use super::board::{Board, Section};
use super::detail::Page;
use crate::cli::steering::pause;
use crate::engine::Engine;
use crate::engine::steering::{Orders, Pace};
use crate::error::Result;
use crate::git::CommitId;
use crate::project::BlockName;
use crate::rules::{AfterDrop, Steps};

/// How many rows Page Up and Page Down move.
const PAGE: isize = 15;

/// Each but the first is the engine call of the command by the same name.
#[derive(Clone, Debug)]
pub enum Action {
    Quit,
    Answer(BlockName, String),
    Tell(BlockName, String),
    Retry(BlockName),
    Drop(BlockName, AfterDrop),
    Steer(Pace),
}

/// What the last line of the screen is asking.
pub enum Prompt {
    Text {
        block: BlockName,
        verb: &'static str,
        typed: String,
        action: fn(BlockName, String) -> Action,
    },
    Choice {
        question: String,
        answers: Vec<(char, Action)>,
    },
}

/// A block that is open.
#[derive(Default)]
pub struct Opened {
    pub page: Page,
    pub text: String,
    /// How many lines it is scrolled from where its page opens.
    pub scrolled: usize,
    /// When its text was read, and from which state of the journal.
    read: Option<(Instant, Option<CommitId>)>,
}

#[derive(Default)]
pub struct Screen {
    /// None until the operator chooses one: then the first row is meant, whichever that is.
    chosen: Option<BlockName>,
    pub list: ListState,
    pub opened: Option<Opened>,
    pub prompt: Option<Prompt>,
    pub message: String,
}

impl Screen {
    /// The row that keys act on.
    pub fn position(&self, board: &Board) -> usize {
        self.chosen
            .as_ref()
            .and_then(|block| board.position(block))
            .unwrap_or(0)
    }

    /// Keeps the open page current.
    pub fn follow(&mut self, engine: &Engine, board: &Board) {
        let (at, is_due) = (self.position(board), |read: Instant, page| {
            page == Page::Transcript || read.elapsed() > Duration::from_secs(2)
        });
        let Some((opened, (_, state))) = self.opened.as_mut().zip(board.rows.get(at)) else {
            return;
        };
        if opened.read.is_none_or(|(read, journal)| {
            is_due(read, opened.page) || journal != board.version.0[0]
        }) {
            opened.text = opened
                .page
                .text(engine, board, &state.block)
                .unwrap_or_else(|error| error.brief());
            opened.read = Some((Instant::now(), board.version.0[0]));
        }
    }

    pub fn press(&mut self, key: KeyEvent, board: &Board) -> Option<Action> {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(Action::Quit);
        }
        self.message.clear();
        let action = match self.prompt.take() {
            Some(prompt) => self.reply(prompt, key.code),
            None => self.command(key.code, board),
        };
        self.message.extend(action.as_ref().map(|_| "Working…"));
        action
    }

    fn reply(&mut self, mut prompt: Prompt, key: KeyCode) -> Option<Action> {
        match (&mut prompt, key) {
            (Prompt::Choice { answers, .. }, _) => {
                return answers
                    .drain(..)
                    .find(|(letter, _)| key == KeyCode::Char(*letter))
                    .map(|(_, action)| action);
            }
            (_, KeyCode::Esc) => return None,
            (
                Prompt::Text {
                    block,
                    typed,
                    action,
                    ..
                },
                KeyCode::Enter,
            ) => {
                return (!typed.trim().is_empty()).then(|| action(block.clone(), typed.clone()));
            }
            (Prompt::Text { typed, .. }, KeyCode::Char(letter)) => typed.push(letter),
            (Prompt::Text { typed, .. }, KeyCode::Backspace) => drop(typed.pop()),
            _ => {}
        }
        self.prompt = Some(prompt);
        None
    }

    fn command(&mut self, key: KeyCode, board: &Board) -> Option<Action> {
        match key {
            KeyCode::Char('q') => return Some(Action::Quit),
            KeyCode::Char('p') => {
                return Some(Action::Steer(
                    if board.overview.run == Some(Pace::Running) {
                        Pace::Paused
                    } else {
                        Pace::Running
                    },
                ));
            }
            KeyCode::Char('s') => self.ask(
                "Finish the blocks in flight, and end the run? y yes".to_owned(),
                [('y', Action::Steer(Pace::Stopping))],
            ),
            KeyCode::Esc => self.opened = None,
            KeyCode::Up | KeyCode::Char('k') => self.go(-1, board),
            KeyCode::Down | KeyCode::Char('j') => self.go(1, board),
            KeyCode::PageUp => self.go(-PAGE, board),
            KeyCode::PageDown | KeyCode::Char(' ') => self.go(PAGE, board),
            KeyCode::Home | KeyCode::Char('g') => self.go(-isize::MAX, board),
            KeyCode::End | KeyCode::Char('G') => self.go(isize::MAX, board),
            KeyCode::Left | KeyCode::BackTab => self.turn_page(-1),
            KeyCode::Right | KeyCode::Tab => self.turn_page(1),
            _ => self.on_block(key, board),
        }
        None
    }

    fn on_block(&mut self, key: KeyCode, board: &Board) {
        let Some((section, state)) = board.rows.get(self.position(board)) else {
            return;
        };
        let (block, id) = (state.block.clone(), &state.id);
        let awaits_permission = board
            .view
            .in_flight(&block)
            .is_some_and(|active| active.awaits_permission());
        let write = |verb, action| {
            Some(Prompt::Text {
                block: block.clone(),
                verb,
                typed: String::new(),
                action,
            })
        };
        match key {
            KeyCode::Enter => {
                let page = match section {
                    _ if awaits_permission => Page::Diff,
                    Section::Done => Page::Diff,
                    Section::Waiting | Section::SetAside => Page::Spec,
                    _ => Page::Transcript,
                };
                (self.chosen, self.opened) = (
                    Some(block),
                    Some(Opened {
                        page,
                        ..Opened::default()
                    }),
                );
            }
            KeyCode::Char('a') if state.wall.is_none() => {
                self.message =
                    format!("{id} has no question for you; t tells its worker something.")
            }
            KeyCode::Char('a') => self.prompt = write("Answer", Action::Answer),
            KeyCode::Char('t') => self.prompt = write("Tell", Action::Tell),
            KeyCode::Char('m') if !awaits_permission => {
                self.message = format!("{id} is not waiting for your word on its merge.")
            }
            KeyCode::Char('m') => self.ask(
                format!("Merge {id}? y yes"),
                [('y', Action::Answer(block, "yes".to_owned()))],
            ),
            KeyCode::Char('r') => self.ask(
                format!("Retry {id}, and end any turn of its? y yes"),
                [('y', Action::Retry(block))],
            ),
            KeyCode::Char('d') => {
                let fates = [
                    ('y', AfterDrop::Todo),
                    ('h', AfterDrop::Hold),
                    ('c', AfterDrop::Cancelled),
                ];
                let question =
                    format!("Drop {id}, keeping its work? y back to todo  h hold  c cancel it");
                self.ask(
                    question,
                    fates.map(|(letter, fate)| (letter, Action::Drop(block.clone(), fate))),
                );
            }
            _ => {}
        }
    }

    fn ask(&mut self, question: String, answers: impl Into<Vec<(char, Action)>>) {
        self.prompt = Some(Prompt::Choice {
            question,
            answers: answers.into(),
        });
    }

    fn go(&mut self, down: isize, board: &Board) {
        match &mut self.opened {
            Some(opened) => {
                opened.scrolled = opened
                    .scrolled
                    .saturating_add_signed(if opened.page.grows() { -down } else { down })
            }
            None => {
                let at = self
                    .position(board)
                    .saturating_add_signed(down)
                    .min(board.rows.len().saturating_sub(1));
                self.chosen = board.rows.get(at).map(|(_, state)| state.block.clone());
            }
        }
    }

    fn turn_page(&mut self, steps: isize) {
        self.opened = self.opened.take().map(|opened| Opened {
            page: opened.page.turned(steps),
            ..Opened::default()
        });
    }
}

impl Action {
    /// Gives what came of it, in words.
    pub fn perform(self, engine: &Engine) -> Result<String> {
        let words = |block: &BlockName, steps: Steps| {
            steps
                .into_iter()
                .find_map(|step| step.of(block).headline())
                .unwrap_or_default()
        };
        Ok(match self {
            Self::Quit => String::new(),
            Self::Answer(block, text) => {
                words(&block, engine.blocks.operator.answer(&block, &text)?)
            }
            Self::Tell(block, text) => {
                format!("{block}: {}", engine.blocks.operator.tell(&block, &text)?)
            }
            Self::Retry(block) => words(&block, engine.blocks.operator.retry(&block)?),
            Self::Drop(block, fate) => {
                words(&block, engine.blocks.operator.drop_block(&block, fate)?)
            }
            Self::Steer(pace) => engine
                .runs
                .steering
                .steer(Orders {
                    pace,
                    ..Orders::default()
                })
                .map(|_| pause::what_follows(pace).to_owned())?,
        })
    }
}
