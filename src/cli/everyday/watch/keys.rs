//! What the operator is looking at, and what each key does there.

use std::time::{Duration, Instant};

use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::widgets::ListState;

use super::board::{Board, Row, Section};
use super::detail::Page;
use crate::cli::shared::steer;
use crate::engine::Engine;
use crate::engine::live::steering::{Orders, Pace};
use crate::error::Result;
use crate::git::CommitId;
use crate::project::BlockName;
use crate::rules::{AfterDrop, Steps};

/// How many rows Page Up and Page Down move.
const PAGE: isize = 15;

/// What a key asks to have done. Each action but `Quit` is the engine call of a command.
#[derive(Clone, Debug)]
pub enum Action {
    Quit,
    Answer(BlockName, String),
    Tell(BlockName, String),
    Revise(BlockName, String),
    Retry(BlockName),
    Drop(BlockName, AfterDrop),
    Steer(Pace),
}

/// What the last line of the screen is asking.
pub enum Prompt {
    /// A line of text, from which `action` makes the action. `verb` heads the prompt.
    Text {
        block: BlockName,
        verb: &'static str,
        typed: String,
        action: fn(BlockName, String) -> Action,
    },
    /// A single key, which picks one of the answers. Any other key closes the prompt.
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
    /// How many lines the page is scrolled from where it opens.
    pub scrolled: usize,
    /// None until `text` has been read.
    last_read: Option<LastRead>,
}

/// When a page was read, and at which tip of the journal.
struct LastRead {
    time: Instant,
    journal: Option<CommitId>,
}

impl Opened {
    fn at(page: Page) -> Self {
        Self {
            page,
            ..Self::default()
        }
    }

    /// Whether the page should be read again, now that the journal is at `journal`.
    fn is_stale(&self, journal: Option<CommitId>) -> bool {
        let Some(last_read) = &self.last_read else {
            return true;
        };
        self.page == Page::Transcript
            || last_read.time.elapsed() > Duration::from_secs(2)
            || last_read.journal != journal
    }
}

/// What the operator has chosen, opened and typed on the board.
#[derive(Default)]
pub struct Screen {
    /// The selected block. Until the operator chooses one this is None, and the first row is meant,
    /// whichever that is.
    chosen: Option<BlockName>,
    pub list: ListState,
    pub opened: Option<Opened>,
    pub prompt: Option<Prompt>,
    /// The line above the keys, such as the result of the last action. It may be empty.
    pub message: String,
    /// The pace that `message` announces. The message goes once the run has another.
    pub announced_pace: Option<Pace>,
    /// The list of keys covers the board.
    pub shows_help: bool,
}

impl Screen {
    /// Returns the index of the row that keys act on.
    pub fn position(&self, board: &Board) -> usize {
        self.chosen
            .as_ref()
            .and_then(|block| board.position(block))
            .unwrap_or(0)
    }

    /// Reads the open page again, if it may be out of date.
    pub fn refresh_page(&mut self, engine: &Engine, board: &Board) {
        let Some(row) = board.rows.get(self.position(board)) else {
            return;
        };
        let Some(opened) = &mut self.opened else {
            return;
        };
        let journal = board.version.journal;
        if opened.is_stale(journal) {
            let text = opened.page.text(engine, board, &row.state.block);
            opened.text = text.unwrap_or_else(|error| error.brief());
            opened.last_read = Some(LastRead {
                time: Instant::now(),
                journal,
            });
        }
    }

    /// Handles a key. Returns the action to perform, or None if the key only changes the screen.
    pub fn press(&mut self, key: KeyEvent, board: &Board) -> Option<Action> {
        if key.modifiers.contains(KeyModifiers::CONTROL) {
            return (key.code == KeyCode::Char('c')).then_some(Action::Quit);
        }
        self.message.clear();
        if std::mem::take(&mut self.shows_help) {
            return None;
        }
        let action = match self.prompt.take() {
            Some(prompt) => self.press_in_prompt(prompt, key.code),
            None => self.press_on_board(key.code, board),
        };
        if action.is_some() {
            self.message.push_str("Working…");
        }
        self.announced_pace = match action {
            Some(Action::Steer(pace)) => Some(pace),
            _ => None,
        };
        action
    }

    /// Takes back the notice of a pause or the like, when the run goes from that pace to another.
    pub fn note_change_of_pace(&mut self, from: Option<Pace>) {
        if from.is_some() && self.announced_pace == from {
            self.announced_pace = None;
            self.message.clear();
        }
    }

    /// Gives a key to `prompt`, and puts the prompt back on the screen unless the key ends it.
    fn press_in_prompt(&mut self, mut prompt: Prompt, key: KeyCode) -> Option<Action> {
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
            (Prompt::Text { typed, .. }, KeyCode::Backspace) => {
                typed.pop();
            }
            _ => {}
        }
        self.prompt = Some(prompt);
        None
    }

    /// Handles a key while no prompt is open.
    fn press_on_board(&mut self, key: KeyCode, board: &Board) -> Option<Action> {
        match key {
            KeyCode::Char('q') => return Some(Action::Quit),
            KeyCode::Char('?') => self.shows_help = true,
            KeyCode::Char('p') => {
                let is_running = board.overview.run == Some(Pace::Running);
                let pace = if is_running {
                    Pace::Paused
                } else {
                    Pace::Running
                };
                return Some(Action::Steer(pace));
            }
            KeyCode::Char('s') => self.ask(
                "Finish the blocks in flight, and end the run? y yes".to_owned(),
                [('y', Action::Steer(Pace::Stopping))],
            ),
            KeyCode::Esc => self.opened = None,
            KeyCode::Up | KeyCode::Char('k') => self.move_down(-1, board),
            KeyCode::Down | KeyCode::Char('j') => self.move_down(1, board),
            KeyCode::PageUp => self.move_down(-PAGE, board),
            KeyCode::PageDown | KeyCode::Char(' ') => self.move_down(PAGE, board),
            KeyCode::Home | KeyCode::Char('g') => self.move_down(-isize::MAX, board),
            KeyCode::End | KeyCode::Char('G') => self.move_down(isize::MAX, board),
            KeyCode::Left | KeyCode::BackTab => self.turn_page(-1),
            KeyCode::Right | KeyCode::Tab => self.turn_page(1),
            _ => self.press_on_block(key, board),
        }
        None
    }

    /// Handles a key that concerns the selected block, by opening the block or a prompt.
    fn press_on_block(&mut self, key: KeyCode, board: &Board) {
        let Some(Row { section, state }) = board.rows.get(self.position(board)) else {
            return;
        };
        let block = state.block.clone();
        let id = &state.id;
        let awaits_permission = board
            .view
            .in_flight(&block)
            .is_some_and(|active| active.awaits_permission());
        let text_prompt = |verb, action| {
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
                    Section::Done if !state.attention.is_empty() => Page::Proof,
                    Section::Done => Page::Diff,
                    Section::Waiting | Section::SetAside => Page::Spec,
                    _ => Page::Transcript,
                };
                self.chosen = Some(block);
                self.opened = Some(Opened::at(page));
            }
            KeyCode::Char('a') if state.wall.is_none() => {
                self.message =
                    format!("{id} has no question for you; t tells its worker something.")
            }
            KeyCode::Char('a') => self.prompt = text_prompt("Answer", Action::Answer),
            KeyCode::Char('t') => self.prompt = text_prompt("Tell", Action::Tell),
            KeyCode::Char('v') if *section != Section::Done => {
                self.message = format!("{id} is not done; t tells its worker something.")
            }
            KeyCode::Char('v') => self.prompt = text_prompt("Revise", Action::Revise),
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
                let choices = [
                    ('y', AfterDrop::Todo),
                    ('h', AfterDrop::Hold),
                    ('c', AfterDrop::Cancelled),
                ];
                let question =
                    format!("Drop {id}, keeping its work? y back to todo  h hold  c cancel it");
                self.ask(
                    question,
                    choices.map(|(letter, after)| (letter, Action::Drop(block.clone(), after))),
                );
            }
            _ => {}
        }
    }

    /// Opens a prompt in which one key picks one of the `answers`.
    fn ask(&mut self, question: String, answers: impl Into<Vec<(char, Action)>>) {
        self.prompt = Some(Prompt::Choice {
            question,
            answers: answers.into(),
        });
    }

    /// Scrolls the open page, or else moves the selection, by `rows`. A negative number goes up.
    fn move_down(&mut self, rows: isize, board: &Board) {
        if let Some(opened) = &mut self.opened {
            let change = if opened.page.opens_at_end() {
                -rows
            } else {
                rows
            };
            opened.scrolled = opened.scrolled.saturating_add_signed(change);
            return;
        }
        let last = board.rows.len().saturating_sub(1);
        let index = self.position(board).saturating_add_signed(rows).min(last);
        self.chosen = board.rows.get(index).map(|row| row.state.block.clone());
    }

    /// Shows the page that is `steps` to the right, if a block is open.
    fn turn_page(&mut self, steps: isize) {
        if let Some(opened) = &mut self.opened {
            *opened = Opened::at(opened.page.turned(steps));
        }
    }
}

impl Action {
    /// Has the engine do this action, and returns the result in words.
    pub fn perform(self, engine: &Engine) -> Result<String> {
        let operator = &engine.blocks.operator;
        let headline = |block: &BlockName, steps: Steps| {
            steps
                .into_iter()
                .find_map(|step| step.of(block).headline())
                .unwrap_or_default()
        };
        Ok(match self {
            Self::Quit => String::new(),
            Self::Answer(block, text) => headline(&block, operator.answer(&block, &text)?),
            Self::Tell(block, text) => format!("{block}: {}", operator.tell(&block, &text)?),
            Self::Revise(block, text) => {
                let reviser = &engine.planning.reviser;
                let revision = reviser.draft(&block, &text)?;
                reviser.keep(&revision)?.to_string()
            }
            Self::Retry(block) => headline(&block, operator.retry(&block)?),
            Self::Drop(block, after) => headline(&block, operator.drop_block(&block, after)?),
            Self::Steer(pace) => {
                let orders = Orders {
                    pace,
                    ..Orders::default()
                };
                engine.runs.steering.steer(orders)?;
                steer::describe_pace(pace).to_owned()
            }
        })
    }
}
