//! Shows a run: live on a terminal, where it also asks about walls, and as plain lines anywhere
//! else.

use std::collections::BTreeMap;
use std::os::fd::AsFd;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use console::{Term, measure_text_width, style, truncate_str};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::termios::{FlushArg, tcflush};
use parking_lot::Mutex;

use crate::cli::shared::blocks;
use crate::cli::shared::table::table;
use crate::cli::shared::ui;
use crate::engine::{Engine, Notice};
use crate::error::OrLog;
use crate::fleet::{RunOptions, Waker, Watcher};
use crate::project::Project;
use crate::project::{BlockName, Role};
use crate::rules::AfterDrop;
use crate::rules::{Due, Standing, View};
use crate::state::{Cause, Event, Step, Wall};
use crate::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// Lines that scroll, and below them an area that is redrawn.
    Live,
    Lines,
    /// Lines on stderr, since stdout is kept for the JSON summary.
    BesideJson,
}

/// Turns a run's notices and states into what the operator sees.
pub struct RunDisplay {
    style: Style,
    screen: Mutex<Screen>,
}

#[derive(Default)]
struct Screen {
    /// There is a live area below the lines that scroll, and this many rows of it are drawn.
    live: bool,
    drawn: usize,
    headline: String,
    /// Where titles come from.
    project: Option<Project>,
    /// Each block at work: its phase, what it is doing, and since when.
    busy: BTreeMap<BlockName, (String, String, Instant)>,
    /// The operator is there to be asked.
    attended: bool,
    question: Option<(BlockName, Wall)>,
    /// Their answer is on its way to the journal.
    answering: bool,
    /// The walls that have been put to them.
    asked: Vec<(BlockName, Wall)>,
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

    /// With an `operator`, lines typed on stdin answer the open question, and the thread that reads
    /// them is given.
    pub fn begin(
        self: &Arc<Self>,
        options: &RunOptions,
        operator: Option<(Arc<Engine>, Waker)>,
    ) -> Option<JoinHandle<()>> {
        self.screen.lock().live = self.style == Style::Live;
        let [worker, reviewer] = [Role::Worker, Role::Reviewer].map(|role| options.crew.name(role));
        self.write(&format!(
            "Starting with up to {} at once: {worker}, {reviewer}.",
            text::count(options.workers, "block")
        ));
        self.screen.lock().attended = operator.is_some();
        let (ticking, listening) = (Arc::clone(self), Arc::clone(self));
        std::thread::spawn(move || {
            while ticking.screen.lock().redraw() {
                std::thread::sleep(Duration::from_secs(1));
            }
        });
        operator.map(|(engine, waker)| {
            std::thread::spawn(move || listening.take_answers(&engine, &waker))
        })
    }

    pub fn close(&self) {
        let mut screen = self.screen.lock();
        screen.erase();
        screen.live = false;
    }

    pub fn notice(&self, notice: &Notice) {
        let mut screen = self.screen.lock();
        let line = match notice {
            Notice::Warning(warning) => Some(format!(
                "{} {}",
                style("warning:").yellow(),
                text::printable(warning)
            )),
            Notice::Busy {
                block: Some(block),
                doing,
            } if screen.live => {
                let phase = screen
                    .busy
                    .remove(block)
                    .map(|(phase, ..)| phase)
                    .unwrap_or_default();
                screen.busy.insert(
                    block.clone(),
                    (phase, text::one_line(doing, 200), Instant::now()),
                );
                None
            }
            Notice::Activity { block, activity } => {
                if let Some((_, doing, _)) =
                    screen.busy.get_mut(block).filter(|_| !activity.is_empty())
                {
                    doing.clone_from(activity);
                }
                None
            }
            Notice::Busy { block, doing } => Some(
                block
                    .iter()
                    .map(|block| format!("{block}: "))
                    .collect::<String>()
                    + &text::one_line(doing, 200),
            ),
            Notice::Recorded(Event::Block {
                block,
                step: Step::Finished(_),
            }) => Some(format!(
                "{}: {}",
                style(screen.titled(block)).bold(),
                style("done").green()
            )),
            // Lines that scroll would break up what the operator is typing.
            Notice::Recorded(_) if screen.question.is_some() => None,
            // The question that follows says it all.
            Notice::Recorded(Event::Block {
                step: Step::Walled(Wall { operator: true, .. }),
                ..
            }) if screen.attended => None,
            Notice::Recorded(
                event @ Event::Block {
                    block,
                    step: Step::Assigned { .. } | Step::Taken { .. },
                },
            ) => event.describe().map(|words| {
                format!(
                    "{}: {}",
                    style(screen.titled(block)).bold(),
                    text::one_line(&words, 300)
                )
            }),
            Notice::Recorded(event) if screen.live => {
                ui::event_line(event).map(|line| shortened(&line, event))
            }
            Notice::Recorded(event) => ui::event_line(event),
        };
        drop(screen);
        line.iter().for_each(|line| self.write(line));
    }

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

    /// The next line that is typed. None once the input, or the run, has ended.
    fn next_line(&self) -> Option<String> {
        let stdin = std::io::stdin();
        while self.screen.lock().live {
            if poll(&mut [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)], 200_u8)
                .is_ok_and(|ready| ready > 0)
            {
                return stdin.lines().next()?.or_log("read your answer");
            }
        }
        None
    }

    fn take_answers(&self, engine: &Engine, waker: &Waker) {
        while let Some(line) = self.next_line() {
            let mut screen = self.screen.lock();
            // The terminal has echoed the line, so nothing that was drawn is where it was.
            screen.drawn = 0;
            let question = screen.question.clone();
            drop(screen);
            let Some((block, _)) = question else { continue };
            let line = line.trim();
            if line.starts_with('/') && !line.contains(' ') && !["/retry", "/drop"].contains(&line)
            {
                self.write("That is neither /retry nor /drop.");
                continue;
            }
            self.screen.lock().answering = true;
            self.screen.lock().question = None;
            let result = match line {
                "" => Ok(Vec::new()),
                "/retry" => engine.blocks.operator.retry(&block),
                "/drop" => engine.blocks.operator.drop_block(&block, AfterDrop::Todo),
                answer => engine.blocks.operator.answer(&block, answer),
            };
            self.screen.lock().answering = false;
            result
                .err()
                .iter()
                .for_each(|error| self.write(&error.in_full()));
            waker.wake();
        }
        let mut screen = self.screen.lock();
        (screen.attended, screen.question) = (false, None);
        waker.wake();
    }
}

impl Watcher for RunDisplay {
    fn look(&self, view: &View, options: &RunOptions) -> bool {
        let mut screen = self.screen.lock();
        screen.project = Some(view.project.clone());
        if !screen.live {
            return false;
        }
        let (standings, rows) =
            (
                view.standings(),
                view.project.register.rows().iter().filter(|row| {
                    options.scope.covers(&row.block) && !view.is_set_aside(&row.block)
                }),
            );
        let done = rows
            .clone()
            .filter(|row| standings.standing(row) == Standing::Done)
            .count();
        let spent = view
            .state
            .runs
            .iter()
            .find(|(run, _)| Some(run) == view.viewpoint.caller.run())
            .map(|(_, usage)| format!(", {usage}"));
        screen.headline = format!(
            "{done} of {} done{}",
            rows.count(),
            spent.unwrap_or_default()
        );
        screen.busy.retain(|block, _| {
            view.in_flight(block).is_some_and(|active| {
                active.can_go_on() && view.viewpoint.is_this_run(active.holder())
            })
        });
        for (block, (phase, doing, since)) in &mut screen.busy {
            let Some(active) = view.in_flight(block) else {
                continue;
            };
            if !phase.is_empty() && phase != active.phase_name() && active.due() == Due::Landing {
                (*doing, *since) = ("waiting to land".to_owned(), Instant::now());
            }
            active.phase_name().clone_into(phase);
        }

        let stopped = view
            .active_blocks()
            .filter(|active| active.due() == Due::Operator && options.scope.covers(active.block));
        let ours = stopped.filter(|active| {
            view.viewpoint.is_this_run(active.holder())
                || (view.viewpoint.is_vacant(active.holder()) && !active.is_worth_another_run())
        });
        let walls: Vec<(BlockName, Wall)> = ours
            .filter_map(|active| {
                Some((active.block.clone(), active.progress.stage.wall()?.clone()))
            })
            .collect();
        screen.asked.retain(|asked| walls.contains(asked));
        if screen
            .question
            .as_ref()
            .is_some_and(|open| !walls.contains(open))
        {
            // It was answered elsewhere, and what was half typed for it must not start the next
            // answer.
            tcflush(std::io::stdin(), FlushArg::TCIFLUSH).or_log("discard typed input");
            screen.erase();
            screen.question = None;
        }
        if let Some(new) = walls.into_iter().find(|wall| {
            screen.attended && screen.question.is_none() && !screen.asked.contains(wall)
        }) {
            screen.erase();
            ui::print(&format!(
                "\n{} {}",
                style(format!("{} needs you:", new.0)).yellow().bold(),
                text::indent(&new.1.to_string(), "    ").trim_start()
            ));
            screen.asked.push(new.clone());
            screen.question = Some(new);
            screen.draw();
        }
        screen.redraw();
        screen.question.is_some() || screen.answering
    }
}

impl Screen {
    fn titled(&self, block: &BlockName) -> String {
        blocks::name_and_title(
            block,
            self.project
                .as_ref()
                .and_then(|project| project.files.title(block))
                .as_deref(),
        )
    }

    /// False once there is no live area. An open question is left alone, with what has been typed
    /// after it.
    fn redraw(&mut self) -> bool {
        if self.question.is_none() {
            self.erase();
            self.draw();
        }
        self.live
    }

    fn erase(&mut self) {
        if self.live {
            Term::stdout()
                .clear_line()
                .and_then(|()| Term::stdout().clear_last_lines(std::mem::take(&mut self.drawn)))
                .or_log("clear the terminal");
        }
    }

    fn draw(&mut self) {
        let term = Term::stdout();
        if !self.live || self.headline.is_empty() {
            return;
        }
        let (height, width) = term.size();
        if let Some((block, wall)) = &self.question {
            let how = if wall.cause == Cause::Permission {
                format!("git tron diff {block} shows it; yes, or what to change")
            } else {
                "an answer, /retry or /drop".to_owned()
            };
            let prompt: String = format!(
                "{} ({how}; Enter leaves it) ",
                style(format!("{block}>")).bold()
            );
            term.write_str(&prompt).or_log("draw the question");
            // One that is wider than the terminal has rows above the cursor's.
            self.drawn = measure_text_width(&prompt).saturating_sub(1) / usize::from(width.max(1));
            return;
        }
        let row = |(block, (phase, doing, since)): (&BlockName, &(String, String, Instant))| {
            [
                style(block).cyan().to_string(),
                phase.clone(),
                format!("{} s", since.elapsed().as_secs()),
                doing.clone(),
            ]
        };
        let rows = table(&self.busy.iter().map(row).collect::<Vec<_>>());
        let headline = style(&self.headline).bold().to_string();
        for line in [headline.as_str()]
            .into_iter()
            .chain(rows.lines())
            .take(usize::from(height).saturating_sub(2))
        {
            term.write_line(&truncate_str(
                line,
                usize::from(width).saturating_sub(1),
                "…",
            ))
            .or_log("draw a line");
            self.drawn += 1;
        }
    }
}

/// The first lines of an event that has many, such as a test's output.
fn shortened(lines: &str, event: &Event) -> String {
    const SHOWN: usize = 5;
    let Some(block) = event.block().filter(|_| lines.lines().count() > SHOWN + 1) else {
        return lines.to_owned();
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
