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
use crate::cli::history::follow::FETCH_EVERY;
use crate::cli::shared::ui::{Exit, Ui};
use crate::engine::{Engine, Notice, Notices};
use crate::error::{Context, Error, OrLog, Result};
use crate::process::Runner;

/// How long it waits for a key before it looks for news.
const TICK: Duration = Duration::from_millis(300);

/// Watch and steer on a full-screen board
///
/// What needs you comes first, then what is running, what waits and what is done. It shows any run
/// of this clone, or none, and quitting it leaves the run alone. The keys are on the screen.
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, ui: &Ui) -> Result<Exit> {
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
    engine.fresh_view()?;
    let (board, is_ending) = (Board::read(&engine)?, Arc::new(AtomicBool::new(false)));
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
        let shown = ratatui::try_init()
            .could_not("take over the terminal")
            .and_then(|mut terminal| {
                let shown = watch.show(&mut terminal, board, threads);
                if is_closed() {
                    // Dropping it would fail to show the cursor, and panic as it tried to say so.
                    std::mem::forget(terminal);
                    // Drawing or reading may have failed for that very reason.
                    shown.or_log("use a terminal that was closed");
                    return Ok(());
                }
                shown
            });
        ratatui::try_restore().or_log("give the terminal back");
        shown.map(|()| Exit::DONE)
    })
}

/// Whether the terminal is gone, as when its window was closed or its connection was lost.
fn is_closed() -> bool {
    !std::io::stdin().is_terminal()
}

/// Reads keys on a thread that nobody waits for: on a terminal that is gone, crossterm's read never
/// returns.
fn read_input() -> Receiver<std::io::Result<Event>> {
    let (sender, input) = mpsc::sync_channel(0);
    std::thread::spawn(move || while sender.send(event::read()).is_ok() {});
    input
}

struct Watch<'e> {
    engine: &'e Engine,
    /// For what came of an action, which runs on a thread of its own.
    sender: Sender<String>,
    messages: Receiver<String>,
    is_ending: Arc<AtomicBool>,
}

impl<'e> Watch<'e> {
    fn show<'s>(
        &self,
        terminal: &mut DefaultTerminal,
        mut board: Board,
        threads: &'s Scope<'s, '_>,
    ) -> Result<()>
    where
        'e: 's,
    {
        let (engine, mut screen, inputs) = (self.engine, Screen::default(), read_input());
        let (mut is_stale, mut fetched) = (true, Instant::now());
        while !self.is_ending.load(Ordering::Relaxed) && !is_closed() {
            if is_stale {
                screen.follow(engine, &board);
                terminal
                    .draw(|frame| draw::draw(frame, &board, &mut screen))
                    .could_not("draw the board")?;
            }
            let input = inputs
                .recv_timeout(TICK)
                .ok()
                .transpose()
                .could_not("read a key")?;
            is_stale = input.is_some();
            if let Some(Event::Key(key)) = input.filter(
                |input| matches!(input, Event::Key(key) if key.kind != KeyEventKind::Release),
            ) {
                match screen.press(key, &board) {
                    Some(Action::Quit) => break,
                    Some(action) => {
                        let sender = self.sender.clone();
                        threads.spawn(move || {
                            sender
                                .send(
                                    action
                                        .perform(engine)
                                        .unwrap_or_else(|error| error.in_full()),
                                )
                                .or_log("show a result")
                        });
                    }
                    None => {}
                }
            }
            if engine.trunk.remote.is_some() && fetched.elapsed() > FETCH_EVERY {
                fetched = Instant::now();
                threads.spawn(|| engine.fresh_view().map(drop).or_log("fetch"));
            }
            // A scaffold that is broken for a moment is no reason to leave.
            let message = match board.refresh(engine) {
                Ok(has_changed) => {
                    is_stale |= has_changed;
                    self.messages.try_iter().last()
                }
                Err(error) => Some(error.brief()),
            };
            if let Some(message) = message {
                (screen.message, is_stale) = (message, true);
            }
        }
        Ok(())
    }
}
