mod display;
mod goal;
mod questions;
mod summary;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread::JoinHandle;

use self::display::{RunDisplay, Style};
use crate::cli::authoring::plan;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::cli::shared::crew::CrewArgs;
use crate::engine::{Engine, Notices};
use crate::error::{Error, Kind, Result};
use crate::fleet::{Budget, Run, RunOptions, Summary, check_project};
use crate::rules::View;
use crate::rules::schedule::Scope;
use crate::state::Usage;

/// Have agents take the project's blocks to done, or plan for a goal and then do so
///
/// On a terminal it first asks for what the flags leave open, and later asks about walls while
/// other blocks go on. It exits 0 only when its whole scope is done. Stop it at any time; the same
/// command resumes.
#[derive(clap::Args)]
pub struct Args {
    /// The project
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Plan for this goal first, as git tron plan does, and at the end have the result compared
    /// with it
    #[arg(long, value_name = "GOAL", conflicts_with_all = ["scope", "watch"])]
    goal: Option<String>,
    /// The same, for a goal that is written in a file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["scope", "watch"])]
    from: Option<PathBuf>,
    /// Ask nothing, and take the defaults
    #[arg(long, short)]
    yes: bool,
    /// Only these blocks [default: all]
    #[arg(long, value_name = "IDS", value_delimiter = ',', num_args = 1..)]
    scope: Option<Vec<String>>,
    /// How many blocks to work on at once [default: max_parallel]
    #[arg(long, value_name = "N")]
    workers: Option<NonZeroUsize>,
    #[command(flatten)]
    crew: CrewArgs,
    /// Show each block's diffstat, and wait for your word before it lands
    #[arg(long)]
    ask_before_merge: bool,
    /// Test and land the blocks that are waiting together, and not one by one
    #[arg(long)]
    train: bool,
    /// For these blocks, build on a branch that has the block's name already; it is deleted once it
    /// has landed
    #[arg(long, value_name = "IDS", value_delimiter = ',', num_args = 1..)]
    take_branch: Vec<String>,
    /// Stay when the work is done, and take up blocks as they are committed, until git tron stop
    #[arg(long)]
    watch: bool,
}

pub fn run(mut args: Args, ui: &Ui) -> Result<Exit> {
    if !args.path.exists() {
        return Err(Error::invalid(format!("there is no folder {}", args.path.display())).help("name the project's folder, or none; to run only some blocks: git tron start --scope IDS; to plan first: git tron start --goal \"GOAL\""));
    }
    let goal: Option<String> = plan::goal_text(args.goal.as_deref(), args.from.as_deref())?;
    let terminal = !ui.json && std::io::stdout().is_terminal();
    let style = if ui.json {
        Style::BesideJson
    } else if terminal {
        Style::Live
    } else {
        Style::Lines
    };
    let display = Arc::new(RunDisplay::new(style));
    let interrupted = Arc::clone(&display);
    let command: &str = if goal.is_some() {
        "the same command"
    } else {
        "git tron start"
    };
    ui::on_interrupt(move || {
        interrupted.close();
        ui::eprint(&format!(
            "Interrupted: agents and tests are stopped, and their work is kept. Run {command} again to resume."
        ));
    })?;
    let (summary, engine) = match goal {
        Some(goal) => match goal::pursue(&goal, &mut args, &display, ui)? {
            ControlFlow::Continue(ended) => ended,
            ControlFlow::Break(exit) => return Ok(exit),
        },
        None => {
            let (mut summary, engine) = args.run_once(Usage::default(), &display, ui)?;
            goal::judge_those_built(&mut summary, None, &args, &engine, ui)?;
            if summary.done.is_empty() && summary.complete {
                summary.goals = engine.reports.reporter.unmet_goals(&engine.view()?)?;
            }
            (summary, engine)
        }
    };
    let (Summary { usage, .. }, Budget { dollars, tokens }) = (&summary, args.crew.budget());
    if (dollars.is_some() || tokens.is_some())
        && usage.turns > 0
        && (usage.tokens == 0 || dollars.is_some() && usage.microdollars == 0)
    {
        ui::warn(
            "the agent program did not report what this run's limit counts, so the limit did nothing",
        );
    }
    summary.stopped.iter().for_each(ui::diagnose);
    ui.result(&summary, || {
        summary::render(&summary, engine.trunk.remote.as_deref())
    })?;
    Ok(Exit::failure_unless(summary.complete, Kind::Operator))
}

impl Args {
    /// One run, within what is left of the budget after `spent`.
    fn run_once(
        &mut self,
        spent: Usage,
        display: &Arc<RunDisplay>,
        ui: &Ui,
    ) -> Result<(Summary, Arc<Engine>)> {
        let (listening, attended) = (Arc::clone(display), !self.yes && ui.is_interactive());
        let (engine, announcement) = Engine::open_run(
            &self.path,
            Notices::to(move |notice| listening.notice(&notice)),
        )?;
        let (mut options, engine) = (
            self.run_options(&engine, &engine.fresh_view()?)?,
            Arc::new(engine),
        );
        for note in engine.reports.doctor.before_a_run(&engine.view()?)? {
            ui::warn(&note.in_full());
        }
        // Whoever has just accepted a plan has been asked enough.
        if attended && self.goal.is_none() && self.from.is_none() {
            questions::ask(&engine, &options, self)?;
            options = self.run_options(&engine, &engine.view()?)?;
        }
        options.budget = options.budget.less(spent);
        let run = Run::new(&engine, &announcement, &options)?;
        let listener = display.begin(
            &options,
            attended.then(|| (Arc::clone(&engine), run.waker())),
        );
        let summary = run.finish(&**display);
        display.close();
        // It must have let go of the terminal before anything else is asked there.
        listener
            .map(JoinHandle::join)
            .transpose()
            .map_err(|_| Error::system("the reader of your answers died"))?;
        Ok((summary?, engine))
    }

    fn run_options(&self, engine: &Engine, view: &View) -> Result<RunOptions> {
        check_project(engine, view)?;
        Ok(RunOptions {
            scope: self
                .scope
                .as_deref()
                .map_or(Ok(Scope::All), |names| scope(view, names))?,
            workers: self.workers.map_or(
                view.project.workflow.limits.max_parallel.get() as usize,
                NonZeroUsize::get,
            ),
            train: self.train,
            ask_before_merge: self.ask_before_merge,
            take_branch: self
                .take_branch
                .iter()
                .map(|name| view.find(name).map(|row| row.block.clone()))
                .collect::<Result<_>>()?,
            budget: self.crew.budget(),
            at_a_limit: self.crew.at_a_limit(),
            stays: self.watch,
            crew: self.crew.choose_crew(engine)?,
        })
    }
}

/// The blocks that `names` mean.
fn scope(view: &View, names: &[String]) -> Result<Scope> {
    let names = names.join(" ");
    if names.trim() == "all" && view.project.register.find("all").is_none() {
        return Ok(Scope::All);
    }
    let names = Some(names.split_whitespace().collect::<Vec<_>>())
        .filter(|names| !names.is_empty())
        .unwrap_or(vec![""]);
    names
        .into_iter()
        .map(|name| view.find(name).map(|row| row.block.clone()))
        .collect::<Result<_>>()
        .map(Scope::Only)
}
