//! `git tron watch`: takes over the terminal, and runs the board's loop of drawing and reading
//! keys.

mod board;
mod detail;
mod draw;
mod keys;

use std::io::IsTerminal;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::Scope;
use std::time::{Duration, Instant};

use ratatui::DefaultTerminal;
use ratatui::crossterm::event::{self, Event, KeyEventKind};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use self::board::Board;
use self::keys::{Action, Screen};
use crate::cli::history::FETCH_EVERY;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::{Engine, Notice, Notices};
use crate::error::{Context, Error, OrLog, Result};
use crate::process::Runner;

/// How long the board waits for a key before it looks for news.
const TICK: Duration = Duration::from_millis(300);

/// Watch and steer on a full-screen board
///
/// What needs you comes first, then what is running, what waits and what is done. It shows any run
/// of this clone, or none, and quitting it leaves the run alone. The keys are on the screen.
#[derive(clap::Args)]
pub struct Args {
    /// The goal's branch to show [default: the trunk or, with nothing to do there, the latest goal]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    if ui.json || !std::io::stdout().is_terminal() || !std::io::stdin().is_terminal() {
        return Err(Error::invalid("the board needs a terminal")
            .help("git tron log --follow prints lines, also with --json"));
    }
    let (sender, messages) = mpsc::channel();
    let warnings = sender.clone();
    let notices = Notices::to(move |notice| {
        if let Notice::Warning(warning) = notice {
            warnings.send(warning).or_log("show a warning");
        }
    });
    let engine = Engine::open(Path::new("."), Runner::default(), notices)?;
    let engine = engine.for_showing(args.branch.as_deref())?;
    engine.fresh_view()?;
    let board = Board::read(&engine)?;

    let is_ending = Arc::new(AtomicBool::new(false));
    for signal in [SIGHUP, SIGINT, SIGQUIT, SIGTERM] {
        signal_hook::flag::register(signal, Arc::clone(&is_ending))
            .could_not("listen for signals")?;
    }

    // The terminal is given back first, also after a panic. Then an action that is under way is
    // waited for.
    std::thread::scope(|threads| {
        let watch = Watch {
            engine: &engine,
            sender,
            messages,
            is_ending,
        };
        let shown = watch.take_over_terminal(board, threads);
        ratatui::try_restore().or_log("give the terminal back");
        shown?;
        Ok(Exit::DONE)
    })
}

/// Whether the terminal is gone, as when its window was closed or its connection was lost.
fn is_terminal_closed() -> bool {
    !std::io::stdin().is_terminal()
}

/// Reads keys on a thread that nobody waits for: on a terminal that is gone, crossterm's read never
/// returns.
fn read_input() -> Receiver<std::io::Result<Event>> {
    let (sender, input) = mpsc::sync_channel(0);
    std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
    input
}

/// What the board's loop needs: the engine, and the ways in which other threads reach the loop.
struct Watch<'e> {
    engine: &'e Engine,
    /// Takes the result of each action, which runs on a thread of its own, to `messages`.
    sender: Sender<String>,
    /// Results and warnings, to be shown in the footer.
    messages: Receiver<String>,
    /// Set by a signal that asks the program to end.
    is_ending: Arc<AtomicBool>,
}

impl<'e> Watch<'e> {
    /// Puts the terminal into full-screen mode, and shows the board. The caller restores the
    /// terminal.
    fn take_over_terminal<'s>(&self, board: Board, threads: &'s Scope<'s, '_>) -> Result<()>
    where
        'e: 's,
    {
        let mut terminal = ratatui::try_init().could_not("take over the terminal")?;
        let shown = self.show(&mut terminal, board, threads);
        if is_terminal_closed() {
            // Dropping the terminal would fail to show the cursor, and panic as it tried to say so.
            std::mem::forget(terminal);
            // Drawing or reading may have failed for that very reason.
            shown.or_log("use a terminal that was closed");
            return Ok(());
        }
        shown
    }

    /// Draws the board and handles keys, until the operator quits, a signal comes or the terminal
    /// is closed.
    fn show<'s>(
        &self,
        terminal: &mut DefaultTerminal,
        mut board: Board,
        threads: &'s Scope<'s, '_>,
    ) -> Result<()>
    where
        'e: 's,
    {
        let engine = self.engine;
        let mut screen = Screen::default();
        let inputs = read_input();
        let mut needs_redraw = true;
        let mut last_fetch = Instant::now();

        while !self.is_ending.load(Ordering::Relaxed) && !is_terminal_closed() {
            if needs_redraw {
                screen.refresh_page(engine, &board);
                terminal
                    .draw(|frame| draw::draw(frame, &board, &mut screen))
                    .could_not("draw the board")?;
            }

            let input = match inputs.recv_timeout(TICK) {
                Ok(input) => Some(input.could_not("read a key")?),
                Err(_) => None,
            };
            needs_redraw = input.is_some();
            if let Some(Event::Key(key)) = input
                && key.kind != KeyEventKind::Release
            {
                match screen.press(key, &board) {
                    Some(Action::Quit) => break,
                    Some(action) => self.perform_in_background(action, threads),
                    None => {}
                }
            }

            if engine.trunk.remote.is_some() && last_fetch.elapsed() > FETCH_EVERY {
                last_fetch = Instant::now();
                threads.spawn(|| {
                    engine.fresh_view().or_log("fetch");
                });
            }

            let pace = board.overview.run;
            // A scaffold that is broken for a moment is no reason to leave.
            let message = match board.refresh(engine) {
                Ok(has_changed) => {
                    needs_redraw |= has_changed;
                    self.messages.try_iter().last()
                }
                Err(error) => Some(error.brief()),
            };
            if let Some(message) = message {
                screen.message = message;
                needs_redraw = true;
            }
            if board.overview.run != pace {
                screen.note_change_of_pace(pace);
            }
        }
        Ok(())
    }

    /// Performs `action` on a thread of its own, which sends the result to the footer.
    fn perform_in_background<'s>(&self, action: Action, threads: &'s Scope<'s, '_>)
    where
        'e: 's,
    {
        let engine = self.engine;
        let sender = self.sender.clone();
        threads.spawn(move || {
            let message = action
                .perform(engine)
                .unwrap_or_else(|error| error.in_full());
            sender.send(message).or_log("show a result");
        });
    }
}
