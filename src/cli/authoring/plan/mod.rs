mod dialogue;
mod screen;
mod set_up;
mod suite;

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::json;

pub use self::dialogue::Dialogue;
pub use self::set_up::ProvisionalInit;
use self::suite::try_the_suite;
use crate::cli::shared::crew::CrewArgs;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::planning::Kept;
use crate::error::{Error, Kind, OrLog, Result};
use crate::fleet::{AtALimit, Budget, Crew, Planned, Planning};
use crate::project::{self, Goal};
use crate::state::Usage;
use crate::text;

/// Have an agent turn a goal into blocks, for you to accept
///
/// The engine checks the plan and a reviewer reads it before you see it. Run it again to revise the
/// blocks that have not begun. In a repository with no scaffold it first does init --compact and
/// doctor --run.
#[derive(clap::Args)]
pub struct Args {
    /// What you want, in your own words
    #[arg(required_unless_present = "from")]
    goal: Option<String>,
    /// Read the goal from a file, or with - from stdin
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Take the recommended answers, and commit the plan
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    crew: CrewArgs,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let text: String = goal_text(args.goal.as_deref(), args.from.as_deref())?.unwrap_or_default();
    ui::on_interrupt(|| {
        ui::eprint("Interrupted: the planner is stopped. Run the same command again to resume.")
    })?;
    let (mut session, mut spent) = (
        Session::open(Path::new("."), &args.crew, args.yes, ui)?,
        Usage::default(),
    );
    let planned: Planned = session.plan(session.goal(&text)?, args.crew.budget(), &mut spent)?;
    report(&session, &planned, spent, ui)?;
    Ok(Exit::failure_unless(
        !matches!(
            planned,
            Planned::Kept(_, Kept::InWorkingTree { why: Some(_) })
        ),
        Kind::Operator,
    ))
}

/// The goal that was typed, followed by the one in a file. None if there is neither.
pub fn goal_text(typed: Option<&str>, file: Option<&Path>) -> Result<Option<String>> {
    let read = |path: &Path| {
        let (limit, mut bytes) = (Goal::MAX_BYTES as u64, Vec::new());
        let source: std::io::Result<Box<dyn Read>> = match path.to_str() {
            Some("-") => Ok(Box::new(std::io::stdin())),
            _ => std::fs::File::open(path).map(|file| Box::new(file) as Box<dyn Read>),
        };
        let length = source.and_then(|source| source.take(limit + 1).read_to_end(&mut bytes));
        Goal::check_length(length.map_err(|error| {
            Error::invalid(format!("could not read {}: {error}", path.display()))
        })?)?;
        project::decode(&path.to_string_lossy(), bytes).map(|source| Goal::parse("", &source).text)
    };
    let parts: Vec<String> = typed
        .map(String::from)
        .into_iter()
        .chain(file.map(read).transpose()?)
        .collect();
    (!parts.is_empty())
        .then(|| Goal::check(&parts.join("\n\n")))
        .transpose()
}

/// A repository that is ready to be planned for, and who is to do it.
pub struct Session<'a> {
    engine: Engine,
    crew: Crew,
    at_a_limit: AtALimit,
    dialogue: Dialogue<'a>,
}

impl<'a> Session<'a> {
    /// Sets the project up, if it is not.
    pub fn open(dir: &Path, flags: &CrewArgs, yes: bool, ui: &'a Ui) -> Result<Self> {
        let mut engine: Engine = ui.narrating_engine(dir)?;
        engine.caller.check_operator("plan")?;
        engine.repo.identity()?;
        let (crew, mut suite_problems) = (flags.choose_crew(&engine)?, Vec::new());
        let is_new: bool = ProvisionalInit::add_if_needed(&engine, dir, ui)?;
        if is_new {
            engine = ui.narrating_engine(dir)?;
        }
        if engine.trunk.try_tip()?.is_some()
            && !engine.trunk.has_register()?
            && !engine.trunk.is_checked_out_here()
        {
            let trunk: &str = &engine.trunk.name;
            ui::warn(&format!(
                "a first plan can only be committed on {trunk}, so this one will be left in the working tree\n\
                 to have it committed, press Ctrl-C, run git switch {trunk}, and run this again"
            ));
        }
        if is_new {
            suite_problems = try_the_suite(&engine, ui)?;
        }
        engine.fresh_view().or_log("bring the trunk up to date");
        let dialogue = Dialogue {
            ui,
            yes,
            is_quiet: false,
            suite_problems,
        };
        Ok(Self {
            engine,
            crew,
            at_a_limit: flags.at_a_limit(),
            dialogue,
        })
    }

    pub fn goal(&self, text: &str) -> Result<Goal> {
        Goal::find_or_new(
            text,
            &self
                .engine
                .planning
                .plan_reader
                .base()?
                .project
                .files
                .goals()?,
        )
    }

    /// Refuses to build on a first plan that was left in the working tree.
    pub fn check_is_committed(&self) -> Result<()> {
        let (trunk, home) = (&self.engine.trunk, self.engine.layout_here().home);
        if trunk.has_register()? {
            return Ok(());
        }
        let files: &str = if home.is_empty() { "its files" } else { home };
        Err(
            Error::invalid("the plan for this goal is in the working tree, and not committed")
                .help(format!(
                    "read it, commit {files} on {}, and run this again",
                    trunk.name
                )),
        )
    }

    /// Adds what it costs to `spent`, however it ends.
    pub fn plan(&mut self, goal: Goal, budget: Budget, spent: &mut Usage) -> Result<Planned> {
        let planning = Planning::new(&self.engine, &self.crew, budget, self.at_a_limit);
        let problems: &[String] = &self.dialogue.suite_problems;
        let planned = planning.plan(
            &self.engine.planning.plan_reader.base()?,
            goal,
            problems,
            &self.dialogue,
        );
        *spent += planning.spent();
        self.dialogue.suite_problems.clear();
        let settled: Result<()> = match planned {
            Ok(Planned::Kept(..)) => ProvisionalInit::keep(&self.engine),
            _ => ProvisionalInit::take_back(&self.engine, self.dialogue.ui),
        };
        settled.unwrap_or_else(|error| ui::warn(&error.in_full()));
        planned
    }
}

/// How planning ended, and what to do next.
pub fn outcome(
    Session { engine, .. }: &Session<'_>,
    planned: &Planned,
) -> (String, Option<&'static str>) {
    match planned {
        Planned::Kept(_, Kept::Committed { commit }) => {
            let next: &str = if engine.has_live_run() {
                "git tron watch follows the run, which takes the new blocks up"
            } else {
                "git tron start"
            };
            (
                format!(
                    "The plan is on {}, in {}.",
                    engine.trunk.name,
                    commit.short()
                ),
                Some(next),
            )
        }
        Planned::Kept(_, Kept::InWorkingTree { why }) => {
            let why: &str = why
                .as_deref()
                .unwrap_or("there is no terminal on which to accept it, and --yes was not given");
            (
                format!(
                    "The plan is in the working tree, and not committed: {}",
                    text::printable(why)
                ),
                Some("read it, commit it to the trunk, and run git tron start"),
            )
        }
        Planned::NothingToDo(reason) => {
            (format!("The planner found nothing to plan: {reason}"), None)
        }
        Planned::Discarded => ("The plan was discarded.".to_owned(), None),
    }
}

pub fn report(session: &Session<'_>, planned: &Planned, usage: Usage, ui: &Ui) -> Result<Exit> {
    let (news, next) = outcome(session, planned);
    let mut result = json!({"committed": false, "commit": null, "blocks": [], "message": news, "usage": usage, "next": next});
    if let Planned::Kept(proposal, kept) = planned {
        let (plan, goal) = (&proposal.plan, &proposal.goal);
        let commit = if let Kept::Committed { commit } = kept {
            Some(commit)
        } else {
            None
        };
        let more = [
            ("committed", json!(commit.is_some())),
            ("commit", json!(commit)),
            ("goal", json!(proposal.base.layout.goal(&goal.name))),
            ("settled", json!(goal.settled)),
            ("blocks", json!(plan.blocks)),
            (
                "groups",
                json!(plan.groups(&proposal.view.project.register)),
            ),
            ("removed", json!(plan.removed)),
            ("not_taken", json!(plan.not_taken)),
        ];
        more.into_iter()
            .for_each(|(key, value)| result[key] = value);
    }
    ui.result(&result, || {
        format!(
            "{news}\nPlanning took {usage}.\n{}",
            next.map(ui::next_step).unwrap_or_default()
        )
    })
}
