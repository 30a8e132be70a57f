//! `git tron start`: turns the flags into a run, shows the run, and prints its summary.

mod branch;
mod display;
mod goal;
mod questions;
mod screen;
mod summary;

use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::Arc;

use self::display::{Answerer, RunDisplay, Style};
use crate::cli::authoring::plan::{self, Acceptance, Session};
use crate::cli::shared::crew::CrewArgs;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::{Engine, Notices};
use crate::error::{Error, Kind, Result};
use crate::fleet::{Budget, Run, RunOptions, Shift, Summary, check_project};
use crate::rules::View;
use crate::rules::goal::OwnWork;
use crate::rules::schedule::Scope;
use crate::state::{RunId, Usage};
use crate::text;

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
    #[arg(long, value_name = "GOAL", conflicts_with = "scope")]
    goal: Option<String>,
    /// The same, for a goal that is written in a file
    #[arg(long, value_name = "FILE", conflicts_with = "scope")]
    from: Option<PathBuf>,
    /// Make this branch the trunk for the work, and leave your checkout alone; it is made from the
    /// trunk if need be
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Push the branch, and open one pull request for it, whose feedback comes back as work
    #[arg(long)]
    pr: bool,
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
    /// Stay when the work is done, and take up blocks as they are committed, until git tron stop;
    /// on a branch, take up feedback until its pull request is merged or closed
    #[arg(long)]
    watch: bool,
    /// What the command's earlier rounds on a branch have spent of its budget.
    #[arg(skip)]
    spent_before: Usage,
    /// The run that stands for all of those rounds, whose orders each round's own run takes over.
    #[arg(skip)]
    rounds_run: Option<RunId>,
}

/// A run that has ended, with the engine that it used.
struct FinishedRun {
    summary: Summary,
    engine: Arc<Engine>,
}

pub fn run(mut args: Args, ui: &Ui) -> Result<Exit> {
    if !args.path.exists() {
        let error = Error::invalid(format!("there is no folder {}", args.path.display()));
        return Err(error.help(
            "name the project's folder, or none; to run only some blocks: \
             git tron start --scope IDS; to plan first: git tron start --goal \"GOAL\"",
        ));
    }
    let goal: Option<String> = plan::goal_text(args.goal.as_deref(), args.from.as_deref())?;
    args.goal.clone_from(&goal);
    args.branch = plan::goal_branch(args.branch.take(), &args.path, ui)?;
    if args.branch.is_none() && goal.is_none() {
        check_is_not_all_on_a_branch(&args, ui)?;
    }
    args.check_branch_flags()?;
    args.crew.shift = Arc::new(Shift::of_a_run());

    let style = if ui.json {
        Style::BesideJson
    } else if std::io::stdout().is_terminal() {
        Style::Live
    } else {
        Style::Lines
    };
    let display = Arc::new(RunDisplay::new(style));
    let display_to_close = Arc::clone(&display);
    let command: &str = if goal.is_some() || args.branch.is_some() {
        "the same command"
    } else {
        "git tron start"
    };
    ui::on_interrupt(move || {
        display_to_close.close();
        ui::eprint(&format!(
            "Interrupted: agents and tests are stopped, and their work is kept. \
             Run {command} again to resume."
        ));
    })?;

    let ending = match (args.branch.clone(), goal) {
        (Some(name), _) => branch::run(&name, &mut args, &display, ui)?,
        (None, Some(goal)) => {
            let mut session = Session::open(&args.path, &args.crew, args.acceptance(), ui)?;
            goal::plan_and_run(&goal, &mut session, &mut args, &display, ui)?
        }
        (None, None) => ControlFlow::Continue(run_without_planning(&mut args, &display, ui)?),
    };
    let FinishedRun {
        mut summary,
        engine,
    } = match ending {
        ControlFlow::Continue(finished) => finished,
        ControlFlow::Break(exit) => return Ok(exit),
    };
    summary.opening = summary::opening(&summary, &engine)?;
    summary.usage_by = args.crew.shift.spent_by();

    warn_if_limit_did_nothing(args.crew.budget(), summary.usage);
    if let Some(error) = &summary.stopped {
        ui::diagnose(error);
    }
    ui.result(&summary, || {
        summary::render(&summary, engine.trunk.remote.as_deref())
    })?;
    Ok(Exit::failure_unless(summary.complete, Kind::Operator))
}

/// Refuses a run on a trunk that has no pipeline, if a goal's branch has one.
fn check_is_not_all_on_a_branch(args: &Args, ui: &Ui) -> Result<()> {
    let engine = ui.narrating_engine(&args.path, None)?.or_first_goal()?;
    let Some(branch) = engine.trunk.goal_branch() else {
        return Ok(());
    };
    let trunk = engine.trunk.base_name();
    let help = format!("git tron start --branch {}", text::shell_word(branch));
    Err(Error::invalid(format!("{trunk} has no blocks, and {branch} has")).help(help))
}

/// Runs the blocks that the project has, and has any goal that they complete judged. A run that
/// finds nothing to build repeats the goals that are still unmet.
fn run_without_planning(
    args: &mut Args,
    display: &Arc<RunDisplay>,
    ui: &Ui,
) -> Result<FinishedRun> {
    let FinishedRun {
        mut summary,
        engine,
    } = args.run_once(Usage::default(), display, ui)?;
    goal::judge_built_goals(&mut summary, None, args, &engine, ui)?;
    if summary.done.is_empty() && summary.complete {
        summary.goals.retain(|verdict| verdict.met);
        let unmet = engine.reports.reporter.unmet_goals(&engine.view()?)?;
        summary.goals.extend(unmet);
    }
    Ok(FinishedRun { summary, engine })
}

/// Warns if the run had a limit on something that the agent program does not report.
fn warn_if_limit_did_nothing(budget: Budget, usage: Usage) {
    let has_limit = budget.dollars.is_some() || budget.tokens.is_some();
    let lacks_cost = budget.dollars.is_some() && usage.microdollars == 0;
    if has_limit && usage.turns > 0 && (usage.tokens == 0 || lacks_cost) {
        ui::warn(
            "the agent program did not report what this run's limit counts, \
             so the limit did nothing",
        );
    }
}

impl Args {
    /// Refuses the flags that need a goal's branch, if there is none.
    fn check_branch_flags(&self) -> Result<()> {
        let flags = match (&self.branch, &self.goal) {
            (None, _) if self.pr => "--pr",
            (None, Some(_)) if self.watch => "--watch with a goal",
            _ => return Ok(()),
        };
        Err(
            Error::invalid(format!("{flags} needs a branch for the work"))
                .help("add --branch NAME"),
        )
    }

    fn acceptance(&self) -> Acceptance {
        Acceptance::from_yes_flag(self.yes)
    }

    /// What is left of the budget once this round has `spent` so much.
    fn budget_left(&self, spent: Usage) -> Budget {
        self.crew.budget().less(self.spent_before).less(spent)
    }

    /// The blocks to deliver on a goal's branch, whose own work is `own`. Blocks that the engine
    /// has written for feedback are delivered whatever `--scope` says.
    fn scope_on_branch(&self, own: &OwnWork<'_>) -> Result<Scope> {
        match &self.scope {
            Some(names) => Ok(own.narrowed_to(parse_scope(own.view(), names)?)),
            None => Ok(own.scope()),
        }
    }

    /// Does one run, within what is left of the budget after `spent`. Answers that are given at the
    /// terminal are written into these flags.
    fn run_once(
        &mut self,
        spent: Usage,
        display: &Arc<RunDisplay>,
        ui: &Ui,
    ) -> Result<FinishedRun> {
        let may_ask = !self.yes && ui.is_interactive();
        let listener = Arc::clone(display);
        let notices = Notices::to(move |notice| listener.notice(&notice));
        let (engine, announcement) = Engine::open_run(&self.path, self.branch.as_deref(), notices)?;
        let mut options = self.run_options(&engine, &engine.fresh_view()?)?;
        let engine = Arc::new(engine);

        for note in engine.reports.doctor.check_before_run(&engine.view()?)? {
            ui::warn(&note.in_full());
        }
        // Whoever has just accepted a plan has been asked enough.
        if may_ask && self.goal.is_none() && self.branch.is_none() {
            questions::ask(&engine, &options, self)?;
            options = self.run_options(&engine, &engine.view()?)?;
        }
        options.budget = self.budget_left(spent);

        let run = Run::new(&engine, &announcement, &options)?;
        if let Some(rounds_run) = &self.rounds_run {
            engine.runs.steering.take_over_orders(rounds_run)?;
        }
        let answerer = may_ask.then(|| Answerer {
            engine: Arc::clone(&engine),
            waker: run.waker(),
        });
        let answer_thread = display.begin(&options, answerer);
        let summary = run.finish(&**display);
        display.close();

        // The thread must have let go of the terminal before anything else is asked there.
        if let Some(thread) = answer_thread {
            thread
                .join()
                .map_err(|_| Error::system("the reader of your answers died"))?;
        }
        Ok(FinishedRun {
            summary: summary?,
            engine,
        })
    }

    /// Checks that the project can be run, and turns these flags into the options of a run.
    fn run_options(&self, engine: &Engine, view: &View) -> Result<RunOptions> {
        check_project(engine, view)?;
        let scope = match &self.scope {
            _ if self.branch.is_some() => {
                self.scope_on_branch(&engine.goal.upstream.own_work(view, self.goal.as_deref())?)?
            }
            Some(names) => parse_scope(view, names)?,
            None => Scope::All,
        };
        let workers = match self.workers {
            Some(workers) => workers.get(),
            None => view.project.workflow.limits.max_parallel.get() as usize,
        };
        let take_branch = self
            .take_branch
            .iter()
            .map(|name| view.find(name).map(|row| row.block.clone()))
            .collect::<Result<_>>()?;
        Ok(RunOptions {
            scope,
            workers,
            train: self.train,
            ask_before_merge: self.ask_before_merge,
            take_branch,
            budget: self.crew.budget(),
            at_a_limit: self.crew.at_a_limit(),
            stays: self.watch && self.branch.is_none(),
            crew: self.crew.choose_crew(&engine.repo)?,
        })
    }
}

/// Finds the blocks that `names` mean. The word `all` means every block, unless one has that name.
fn parse_scope(view: &View, names: &[String]) -> Result<Scope> {
    let names = names.join(" ");
    if names.trim() == "all" && view.project.register.find("all").is_none() {
        return Ok(Scope::All);
    }
    let mut names: Vec<&str> = names.split_whitespace().collect();
    if names.is_empty() {
        // An empty scope is refused, as a block that cannot be found.
        names.push("");
    }
    names
        .into_iter()
        .map(|name| view.find(name).map(|row| row.block.clone()))
        .collect::<Result<_>>()
        .map(Scope::Only)
}
