mod display;
mod questions;

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::Arc;

use clap::builder::NonEmptyStringValueParser;
use console::style;

use self::display::{RunDisplay, Style};
use super::status;
use super::table::table;
use super::ui::{self, Exit, Ui};
use crate::engine::{Engine, Notices};
use crate::error::{Error, Kind, Result};
use crate::fleet::{AtALimit, Budget, Choice, Crew, Launcher, Run, RunOptions, Summary, check_project};
use crate::project::Role;
use crate::rules::schedule::Scope;
use crate::rules::{Standing, View};
use crate::text;

/// Have agents take the project's blocks to done
///
/// On a terminal it first asks for what the flags leave open, and later asks about walls while other blocks go on.
/// It exits 0 only when its whole scope is done. Stop it at any time; the same command resumes.
#[derive(clap::Args)]
pub struct Args {
    /// The project
    #[arg(default_value = ".")]
    path: PathBuf,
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
    agent: AgentArgs,
    /// The reviewer's program, if not the worker's
    #[arg(long, value_name = "NAME")]
    reviewer_agent: Option<String>,
    /// A command that speaks the Agent Client Protocol, as the reviewer
    #[arg(long, value_name = "CMD", conflicts_with = "reviewer_agent")]
    reviewer_agent_acp: Option<String>,
    /// The reviewer's model
    #[arg(long, value_name = "MODEL")]
    reviewer_model: Option<String>,
    /// The architect's program, if not the worker's
    #[arg(long, value_name = "NAME")]
    architect_agent: Option<String>,
    /// A command that speaks the Agent Client Protocol, as the architect
    #[arg(long, value_name = "CMD", conflicts_with = "architect_agent")]
    architect_agent_acp: Option<String>,
    /// The architect's model
    #[arg(long, value_name = "MODEL")]
    architect_model: Option<String>,
    /// Show each block's diffstat, and wait for your word before it lands
    #[arg(long)]
    ask_before_merge: bool,
    /// Wrap before the window, and land waiting blocks together
    #[arg(long)]
    train: bool,
    /// For these blocks, build on a branch that has the block's name already; it is deleted once it has landed
    #[arg(long, value_name = "IDS", value_delimiter = ',', num_args = 1..)]
    take_branch: Vec<String>,
    /// Start no new turn once the run has cost this many US dollars
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// Start no new turn once the run has used this many tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// At a usage limit, sleep until it resets, and then go on
    #[arg(long)]
    wait: bool,
    /// Stay when the work is done, and take up blocks as they are committed, until git tron stop
    #[arg(long)]
    watch: bool,
}

#[derive(Clone, clap::Args)]
pub struct AgentArgs {
    /// The agent program: claude, codex, gemini or opencode
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// A shell command to run for each turn, with the prompt on stdin and the reply on stdout
    #[arg(long, value_name = "CMD", conflicts_with = "agent", value_parser = NonEmptyStringValueParser::new())]
    agent_cmd: Option<String>,
    /// A command that speaks the Agent Client Protocol, such as "gemini --acp"
    #[arg(long, value_name = "CMD", conflicts_with_all = ["agent", "agent_cmd"], value_parser = NonEmptyStringValueParser::new())]
    agent_acp: Option<String>,
    /// The model, as the agent program names it
    #[arg(long)]
    model: Option<String>,
}

impl AgentArgs {
    pub fn choice(self) -> Choice {
        Choice { launcher: Launcher::first_of(self.agent, self.agent_acp, self.agent_cmd), model: self.model }
    }
}

pub fn dollars(amount: &str) -> Result<f64, &'static str> {
    amount
        .trim_start_matches('$')
        .parse()
        .ok()
        .filter(|dollars: &f64| *dollars >= 0.0)
        .ok_or("give an amount, such as 2.50")
}

pub fn run(mut args: Args, ui: &Ui) -> Result<Exit> {
    if !args.path.exists() {
        return Err(Error::invalid(format!("there is no folder {}", args.path.display()))
            .help("name the project's folder, or none; to run only some blocks: git tron start --scope IDS"));
    }
    let terminal = !ui.json && std::io::stdout().is_terminal();
    let attended = !args.yes && ui.is_attended();
    let style = if ui.json {
        Style::BesideJson
    } else if terminal {
        Style::Live
    } else {
        Style::Lines
    };
    let display = Arc::new(RunDisplay::new(style));
    let (listening, interrupted) = (Arc::clone(&display), Arc::clone(&display));
    let (engine, announcement) = Engine::open_run(&args.path, Notices::to(move |notice| listening.notice(&notice)))?;
    let options = args.run_options(&engine, &engine.fresh_view()?)?;
    for note in engine.doctor.before_a_run(&engine.view()?)? {
        ui::warn(&note.in_full());
    }
    let (engine, limited) = (Arc::new(engine), args.max_cost.is_some() || args.max_tokens.is_some());
    ui::on_interrupt(move || {
        interrupted.close();
        ui::eprint(
            "Interrupted: agents and tests are stopped, and their work is kept. Run git tron start again to resume.",
        );
    })?;
    let options = if attended {
        questions::ask(&engine, &options, &mut args).and_then(|()| args.run_options(&engine, &engine.view()?))?
    } else {
        options
    };
    let run = Run::new(&engine, &announcement, &options)?;
    display.begin(&options, attended.then(|| (Arc::clone(&engine), run.waker())));
    let summary = run.finish(&*display);
    display.close();
    let summary = summary?;
    let Summary { usage, .. } = summary;
    if limited && usage.turns > 0 && (usage.tokens == 0 || args.max_cost.is_some() && usage.microdollars == 0) {
        ui::warn("the agent program did not report what this run's limit counts, so the limit did nothing");
    }
    summary.stopped.iter().for_each(ui::diagnose);
    ui.result(&summary, || render(&summary, engine.trunk.remote.as_deref()))?;
    Ok(Exit::unless(summary.complete, Kind::Operator))
}

impl Args {
    fn run_options(&self, engine: &Engine, view: &View) -> Result<RunOptions> {
        check_project(engine, view)?;
        let choice = |agent: &Option<String>, acp: &Option<String>, model: &Option<String>| Choice {
            launcher: Launcher::first_of(agent.clone(), acp.clone(), None),
            model: model.clone(),
        };
        let by_role = BTreeMap::from([
            (Role::Reviewer, choice(&self.reviewer_agent, &self.reviewer_agent_acp, &self.reviewer_model)),
            (Role::Architect, choice(&self.architect_agent, &self.architect_agent_acp, &self.architect_model)),
        ]);
        Ok(RunOptions {
            scope: self.scope.as_deref().map_or(Ok(Scope::All), |names| scope(view, names))?,
            workers: self.workers.map_or(view.project.workflow.limits.max_parallel.get() as usize, NonZeroUsize::get),
            train: self.train,
            ask_before_merge: self.ask_before_merge,
            take_branch: self
                .take_branch
                .iter()
                .map(|name| view.find(name).map(|row| row.block.clone()))
                .collect::<Result<_>>()?,
            budget: Budget { dollars: self.max_cost, tokens: self.max_tokens },
            at_a_limit: if self.wait { AtALimit::Wait } else { AtALimit::Pause },
            stays: self.watch,
            crew: Crew::choose(&engine.repo, &self.agent.clone().choice(), &by_role)?,
        })
    }
}

/// The blocks that `names` mean.
fn scope(view: &View, names: &[String]) -> Result<Scope> {
    let names = names.join(" ");
    if names.trim() == "all" && view.project.register.find("all").is_none() {
        return Ok(Scope::All);
    }
    let names =
        Some(names.split_whitespace().collect::<Vec<_>>()).filter(|names| !names.is_empty()).unwrap_or(vec![""]);
    names.into_iter().map(|name| view.find(name).map(|row| row.block.clone())).collect::<Result<_>>().map(Scope::Only)
}

fn render(summary: &Summary, remote: Option<&str>) -> String {
    const SHOWN: usize = 25;
    let Summary { done, remaining, usage, seconds, .. } = summary;
    let finished = format!("{} in {seconds:.1} s", text::count(done.len(), "block"));
    let mut lines = vec![match remote {
        Some(_) => format!("\nThe team finished {finished}; this run took {usage}."),
        None => format!("\nThis run finished {finished}, with {usage}."),
    }];
    let outcome = match remaining.len() {
        0 => style("Nothing is left to do.".to_owned()).green(),
        left => style(format!("Left to do: {}.", text::count(left, "block"))).yellow(),
    };
    lines[0] += &format!(" {}", outcome.bold());
    let states = done.iter().take(SHOWN).chain(remaining.iter().take(SHOWN).map(|left| &left.state));
    lines.extend(Some(table(&states.map(status::row).collect::<Vec<_>>())).filter(|rows| !rows.is_empty()));
    lines.extend((remaining.len() > SHOWN).then(|| format!("  and {} more to do", remaining.len() - SHOWN)));
    lines.extend(
        (summary.deferred > 0)
            .then(|| format!("Not on the trunk yet: {}.", text::count(summary.deferred, "bookkeeping commit"))),
    );
    let set_aside: Vec<String> =
        summary.set_aside.iter().map(|state| format!("{} ({})", state.id, state.status)).collect();
    lines.extend((!set_aside.is_empty()).then(|| format!("Passed over: {}.", text::some_of(&set_aside))));
    lines.extend(status::follow_ups(&summary.follow_ups, SHOWN));
    let mut stuck: Vec<_> =
        remaining.iter().filter(|left| left.error.is_some() || left.state.status != Standing::Todo).collect();
    // With none, what remains waits on a block outside the scope, or on a file.
    stuck.extend(remaining.first().filter(|_| stuck.is_empty()));
    for left in stuck.into_iter().take(SHOWN) {
        let why = left.error.as_ref().map(|error| error.in_full()).or(left.state.wall.clone());
        lines.extend(
            why.map(|why| {
                format!("\n{}: {}", style(&left.state.block).bold(), text::indent(&why, "    ").trim_start())
            }),
        );
        lines.extend(summary.stopped.is_none().then(|| ui::next(&left.next)).filter(|line| !lines.contains(line)));
    }
    lines.extend(summary.complete.then(|| ui::next("git tron audit shows the proof of each block")));
    lines.join("\n")
}
