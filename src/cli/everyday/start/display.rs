//! Shows a run: live on a terminal, where it also asks about walls, and as plain lines anywhere
//! else.

use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use console::{style, truncate_str};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{FlushArg, tcflush};
use parking_lot::Mutex;

use super::screen::{Screen, WallQuestion};
use crate::cli::shared::ui;
use crate::engine::operator::Operator;
use crate::engine::{Engine, Notice};
use crate::error::OrLog;
use crate::fleet::{RunOptions, Waker, Watcher};
use crate::rules::AfterDrop;
use crate::rules::{Due, Standing, View};
use crate::state::{Event, Step, Wall};
use crate::text;

/// How a run is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Lines that scroll, and below them an area that is redrawn.
    Live,
    /// Only lines that scroll, on stdout.
    Lines,
    /// Lines on stderr, since stdout is kept for the JSON summary.
    BesideJson,
}

/// Turns a run's notices and states into what the operator sees.
pub struct RunDisplay {
    style: Style,
    screen: Mutex<Screen>,
}

/// What is needed to act on the answers that the operator types during a run.
pub struct Answerer {
    pub engine: Arc<Engine>,
    /// Wakes the run after each answer.
    pub waker: Waker,
}

impl RunDisplay {
    pub fn new(style: Style) -> Self {
        Self {
            style,
            screen: Mutex::new(Screen {
                live: style == Style::Live,
                ..Screen::default()
            }),
        }
    }

    /// Announces the run, and starts to redraw the live area each second. With an `answerer`, lines
    /// typed on stdin answer the open question, and the thread that reads them is returned.
    pub fn begin(
        self: &Arc<Self>,
        options: &RunOptions,
        answerer: Option<Answerer>,
    ) -> Option<JoinHandle<()>> {
        self.screen.lock().live = self.style == Style::Live;
        self.write(&format!(
            "Starting with up to {} at once: {}.",
            text::count(options.workers, "block"),
            options.crew.roster()
        ));
        self.screen.lock().interactive = answerer.is_some();

        let display = Arc::clone(self);
        std::thread::spawn(move || display.redraw_until_closed());

        let Answerer { engine, waker } = answerer?;
        let display = Arc::clone(self);
        let read_answers = move || display.take_answers(&engine.blocks.operator, &waker);
        Some(std::thread::spawn(read_answers))
    }

    fn redraw_until_closed(&self) {
        loop {
            let mut screen = self.screen.lock();
            screen.redraw();
            if !screen.live {
                return;
            }
            drop(screen);
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// Removes the live area, which also ends the threads that [`Self::begin`] started.
    pub fn close(&self) {
        let mut screen = self.screen.lock();
        screen.erase();
        screen.live = false;
    }

    /// Shows a notice from the engine, in the live area or as a line that scrolls.
    pub fn notice(&self, notice: &Notice) {
        let mut screen = self.screen.lock();
        let line = match notice {
            Notice::Warning(warning) => {
                let label = style("warning:").yellow();
                Some(format!("{label} {}", text::printable(warning)))
            }
            Notice::Busy { block, doing } => {
                let doing = text::one_line(doing, 200);
                match block {
                    Some(block) if screen.live => {
                        screen.set_busy(block, doing);
                        None
                    }
                    Some(block) => Some(format!("{block}: {doing}")),
                    None => Some(doing),
                }
            }
            Notice::Activity { block, activity } => {
                if !activity.is_empty()
                    && let Some(busy) = screen.busy.get_mut(block)
                {
                    busy.doing.clone_from(activity);
                }
                None
            }
            Notice::Recorded(event) => line_for_event(&screen, event),
        };
        drop(screen);

        if let Some(line) = line {
            self.write(&line);
        }
    }

    /// Prints a line that scrolls, above the live area.
    fn write(&self, line: &str) {
        let mut screen = self.screen.lock();
        screen.erase();
        if self.style == Style::BesideJson {
            ui::eprint(line)
        } else {
            ui::print(line)
        }
        screen.draw();
    }

    /// Waits for the next line that is typed. Returns None once the input, or the run, has ended.
    fn next_line(&self) -> Option<String> {
        let stdin = std::io::stdin();
        while self.screen.lock().live {
            let ready = poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], 200_u8);
            if ready.is_ok_and(|count| count > 0) {
                return stdin.lines().next()?.or_log("read your answer");
            }
        }
        None
    }

    /// Gives each typed line to the wall that is being asked about, until the input or the run
    /// ends.
    fn take_answers(&self, operator: &Operator, waker: &Waker) {
        while let Some(line) = self.next_line() {
            let mut screen = self.screen.lock();
            // The terminal has echoed the line, so nothing that was drawn is where it was.
            screen.drawn = 0;
            let question = screen.question.clone();
            drop(screen);
            let Some(WallQuestion { block, .. }) = question else {
                continue;
            };

            let line = line.trim();
            let looks_like_command = line.starts_with('/') && !line.contains(' ');
            if looks_like_command && !["/retry", "/drop"].contains(&line) {
                self.write("That is neither /retry nor /drop.");
                continue;
            }

            self.screen.lock().answering = true;
            self.screen.lock().question = None;
            let result = match line {
                "" => Ok(Vec::new()),
                "/retry" => operator.retry(&block),
                "/drop" => operator.drop_block(&block, AfterDrop::Todo),
                answer => operator.answer(&block, answer),
            };
            self.screen.lock().answering = false;
            if let Err(error) = result {
                self.write(&error.in_full());
            }
            waker.wake();
        }

        let mut screen = self.screen.lock();
        screen.interactive = false;
        screen.question = None;
        waker.wake();
    }
}

impl Watcher for RunDisplay {
    /// Brings the live area up to date with `view`. Returns true while the operator is being asked,
    /// or their answer is being recorded.
    fn look(&self, view: &View, options: &RunOptions) -> bool {
        let mut screen = self.screen.lock();
        screen.project = Some(view.project.clone());
        if !screen.live {
            return false;
        }
        screen.headline = headline(view, options);
        update_busy_blocks(&mut screen, view);
        update_question(&mut screen, walls_to_ask_about(view, options));
        screen.redraw();
        screen.question.is_some() || screen.answering
    }
}

/// Says how many blocks of the run's scope are done, and what the run has spent.
fn headline(view: &View, options: &RunOptions) -> String {
    let standings = view.standings();
    let rows = view.project.register.rows().iter();
    let in_scope =
        rows.filter(|row| options.scope.covers(&row.block) && !view.is_set_aside(&row.block));
    let done = in_scope
        .clone()
        .filter(|row| standings.standing(row) == Standing::Done)
        .count();
    let mut headline = format!("{done} of {} done", in_scope.count());

    let this_shift = options.crew.shift.id.as_ref();
    let mut shifts = view.state.shifts.iter();
    if let Some((_, usage)) = shifts.find(|(shift, _)| Some(shift) == this_shift) {
        headline += &format!(", {usage}");
    }
    headline
}

/// Forgets the blocks that this run is no longer working on, and updates the phases of the rest.
fn update_busy_blocks(screen: &mut Screen, view: &View) {
    screen.busy.retain(|block, _| {
        view.in_flight(block)
            .is_some_and(|active| active.can_go_on() && view.viewpoint.is_this_run(active.holder()))
    });
    for (block, busy) in &mut screen.busy {
        let Some(active) = view.in_flight(block) else {
            continue;
        };
        let has_changed_phase = !busy.phase.is_empty() && busy.phase != active.phase_name();
        if has_changed_phase && active.due() == Due::Landing {
            busy.doing = "waiting to land".to_owned();
            busy.since = Instant::now();
        }
        active.phase_name().clone_into(&mut busy.phase);
    }
}

/// Returns the walls in the run's scope that wait for the operator. Each is on a block that this
/// run holds, or that nobody holds and that another run would not help.
fn walls_to_ask_about(view: &View, options: &RunOptions) -> Vec<WallQuestion> {
    let mut walls = Vec::new();
    for active in view.active_blocks() {
        if active.due() != Due::Operator || !options.scope.covers(active.block) {
            continue;
        }
        let is_ours = view.viewpoint.is_this_run(active.holder())
            || (view.viewpoint.is_vacant(active.holder()) && !active.is_stopped_by_environment());
        if is_ours && let Some(wall) = active.progress.stage.wall() {
            walls.push(WallQuestion {
                block: active.block.clone(),
                wall: wall.clone(),
            });
        }
    }
    walls
}

/// Withdraws the open question if it is no longer among `walls`, and then puts the next new one.
fn update_question(screen: &mut Screen, walls: Vec<WallQuestion>) {
    screen.asked.retain(|asked| walls.contains(asked));
    if let Some(open) = &screen.question
        && !walls.contains(open)
    {
        // The wall was answered elsewhere, and what was half typed for it must not start the next
        // answer.
        tcflush(std::io::stdin(), FlushArg::TCIFLUSH).or_log("discard typed input");
        screen.erase();
        screen.question = None;
    }

    if !screen.interactive || screen.question.is_some() {
        return;
    }
    let Some(new) = walls.into_iter().find(|wall| !screen.asked.contains(wall)) else {
        return;
    };
    screen.erase();
    ui::print(&format!(
        "\n{} {}",
        style(format!("{} needs you:", new.block)).yellow().bold(),
        text::indent(&new.wall.to_string(), "    ").trim_start()
    ));
    screen.asked.push(new.clone());
    screen.question = Some(new);
    screen.draw();
}

/// Words an event as a line that scrolls. Returns None for an event that is not to be shown now.
fn line_for_event(screen: &Screen, event: &Event) -> Option<String> {
    let name = |block| style(screen.name_and_title(block)).bold();
    match event {
        Event::Block {
            block,
            step: Step::Finished(_),
        } => Some(format!("{}: {}", name(block), style("done").green())),
        // Lines that scroll would break up what the operator is typing.
        _ if screen.question.is_some() => None,
        // The question that follows says it all.
        Event::Block {
            step: Step::Walled(Wall { operator: true, .. }),
            ..
        } if screen.interactive => None,
        Event::Block {
            block,
            step: Step::Assigned { .. } | Step::Taken { .. },
        } => {
            let words = text::one_line(&event.describe()?, 300);
            Some(format!("{}: {words}", name(block)))
        }
        _ if screen.live => ui::event_line(event).map(|line| shortened(&line, event)),
        _ => ui::event_line(event),
    }
}

/// Cuts the `lines` of a block's event to the first few if there are many, as in a test's output.
fn shortened(lines: &str, event: &Event) -> String {
    const SHOWN: usize = 5;
    let block = match event.block() {
        Some(block) if lines.lines().count() > SHOWN + 1 => block,
        _ => return lines.to_owned(),
    };
    let is_text = |line: &&str| !line.trim().is_empty() && !line.trim_start().starts_with('#');
    let first: Vec<_> = lines
        .lines()
        .filter(is_text)
        .take(SHOWN)
        .map(|line| truncate_str(line, 240, "…"))
        .collect();
    format!(
        "{}\n    {}",
        first.join("\n"),
        style(format!("(git tron show {block} has the rest)")).dim()
    )
}
