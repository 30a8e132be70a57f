//! `git tron plan`: has a planner turn a goal into blocks. `start --goal` plans through this too.

mod branch;
mod dialogue;
mod guesses;
mod provisional_init;
mod screen;
mod suite;

use std::io::Read;
use std::path::{Path, PathBuf};

use serde_json::json;

pub use self::branch::OpenBranch;
pub use self::dialogue::{Acceptance, Dialogue};
pub use self::provisional_init::ProvisionalInit;
use self::suite::{try_the_guesses, try_the_suite};
use crate::cli::shared::crew::CrewArgs;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::planning::{PlanLocation, Proposal};
use crate::engine::team::goal::Mandate;
use crate::error::{Error, Kind, OrLog, Result};
use crate::fleet::{AtALimit, Budget, Crew, Planned, Planning};
use crate::project::{self, Goal};
use crate::rules::plan::whole_check;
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
    /// Commit the plan to this branch, which is made from the trunk if need be, and leave your
    /// checkout alone
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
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
    let acceptance = Acceptance::from_yes_flag(args.yes);
    let dir = Path::new(".");
    let mut open_branch: Option<OpenBranch> = None;
    let mut session = match goal_branch(args.branch, dir, ui)? {
        Some(name) => {
            let mandate = Mandate {
                goal: Some(text.clone()),
                wants_pull_request: false,
            };
            let branch = open_branch.insert(OpenBranch::open(dir, &name, &mandate, ui)?);
            let engine = ui.narrating_engine(dir, Some(&name))?;
            let problems = branch.suite_problems.clone();
            Session::on_branch(engine, &args.crew, acceptance, problems, ui)?
        }
        None => Session::open(dir, &args.crew, acceptance, ui)?,
    };
    let mut spent = Usage::default();
    let planned: Planned = session.plan(session.goal(&text)?, args.crew.budget(), &mut spent)?;
    report(&session, &planned, spent, ui)?;

    let could_not_commit = matches!(
        planned,
        Planned::Kept(_, PlanLocation::InWorkingTree { why: Some(_) })
    );
    Ok(Exit::failure_unless(!could_not_commit, Kind::Operator))
}

/// The goal's branch that a command in `dir` is for: the one that is `named`, or else the one that
/// `dir` belongs to. None means the project's trunk.
pub fn goal_branch(named: Option<String>, dir: &Path, ui: &Ui) -> Result<Option<String>> {
    if named.is_some() {
        return Ok(named);
    }
    let engine = ui.narrating_engine(dir, None)?;
    Ok(engine.trunk.goal_branch().map(String::from))
}

/// Returns the goal that was typed, followed by the one in `file`. Returns None if there is
/// neither.
pub fn goal_text(typed: Option<&str>, file: Option<&Path>) -> Result<Option<String>> {
    let mut parts: Vec<String> = Vec::new();
    if let Some(typed) = typed {
        parts.push(typed.to_owned());
    }
    if let Some(file) = file {
        parts.push(read_goal(file)?);
    }
    if parts.is_empty() {
        return Ok(None);
    }
    Goal::check(&parts.join("\n\n")).map(Some)
}

/// Reads the text of a goal from a file, and refuses one that is too long.
fn read_goal(path: &Path) -> Result<String> {
    let bytes = read_at_most(path, Goal::MAX_BYTES as u64 + 1)
        .map_err(|error| Error::invalid(format!("could not read {}: {error}", path.display())))?;
    Goal::check_length(bytes.len())?;
    let source = project::decode(&path.to_string_lossy(), bytes)?;
    Ok(Goal::parse("", &source).text)
}

/// Reads up to `limit` bytes of a file, or of stdin if the path is `-`.
fn read_at_most(path: &Path, limit: u64) -> std::io::Result<Vec<u8>> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path)?),
    };
    let mut bytes = Vec::new();
    source.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A repository that is ready to be planned for, with the agents that will plan and the operator's
/// side of the dialogue.
pub struct Session<'a> {
    engine: Engine,
    crew: Crew,
    at_a_limit: AtALimit,
    dialogue: Dialogue<'a>,
}

impl<'a> Session<'a> {
    /// Opens the repository around `dir`. A project that has no scaffold is given one, and its
    /// tests are tried.
    pub fn open(dir: &Path, flags: &CrewArgs, acceptance: Acceptance, ui: &'a Ui) -> Result<Self> {
        let mut engine: Engine = ui.narrating_engine(dir, None)?;
        engine.caller.check_operator("plan")?;
        engine.repo.identity()?;
        let crew = flags.choose_crew(&engine.repo)?;
        engine.workspace.sandbox.mechanism()?;
        engine.planning.plan_keeper.take_back_unfinished()?;
        let is_new: bool = ProvisionalInit::add_if_needed(&engine, dir, ui)?;
        if is_new {
            engine = ui.narrating_engine(dir, None)?;
        }
        if engine.trunk.try_tip()?.is_some()
            && !engine.trunk.has_register()?
            && !engine.trunk.is_checked_out_here()
        {
            let trunk: &str = &engine.trunk.name;
            ui::warn(&format!(
                "a first plan can only be committed on {trunk}, so this one will be left in the \
                 working tree\n\
                 to have it committed, press Ctrl-C, run git switch {trunk}, and run this again"
            ));
        }
        // The command that set the project up may have ended before it had tried its guesses.
        if ProvisionalInit::is_pending(&engine.repo) && !engine.trunk.has_register()? {
            try_the_guesses(&engine)?;
        }
        let suite_problems = if is_new {
            try_the_suite(&engine, ui)?
        } else {
            Vec::new()
        };

        engine.fresh_view().or_log("bring the trunk up to date");
        let dialogue = Dialogue {
            ui,
            acceptance,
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

    /// A session for a goal's branch, which is open already and is the trunk of `engine`.
    /// `suite_problems` are what was found wrong with a new project's tests.
    pub fn on_branch(
        engine: Engine,
        flags: &CrewArgs,
        acceptance: Acceptance,
        suite_problems: Vec<String>,
        ui: &'a Ui,
    ) -> Result<Self> {
        engine.view()?.check_wants_work()?;
        let dialogue = Dialogue {
            ui,
            acceptance,
            is_quiet: false,
            suite_problems,
        };
        Ok(Self {
            crew: flags.choose_crew(&engine.repo)?,
            at_a_limit: flags.at_a_limit(),
            engine,
            dialogue,
        })
    }

    /// Returns the project's goal that has this text, or else a new goal.
    pub fn goal(&self, text: &str) -> Result<Goal> {
        let base = self.engine.planning.plan_reader.base()?;
        Goal::find_or_new(text, &base.project.files.goals()?)
    }

    /// Refuses to build on a first plan that was left in the working tree.
    pub fn check_is_committed(&self) -> Result<()> {
        let trunk = &self.engine.trunk;
        let home = self.engine.layout_here().home;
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

    /// Plans for `goal`, and adds the cost to `spent` however that ends. If no plan is kept, a
    /// scaffold that was added for it is removed again.
    pub fn plan(&mut self, goal: Goal, budget: Budget, spent: &mut Usage) -> Result<Planned> {
        let is_on_a_branch = self.engine.trunk.is_a_goals();
        let Dialogue { acceptance, ui, .. } = self.dialogue;
        if is_on_a_branch && acceptance == Acceptance::Ask && !ui.is_interactive() {
            return Err(
                Error::invalid("there is no terminal on which to accept the plan")
                    .help("add --yes: the plan goes only to the branch, where you can read it"),
            );
        }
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
            _ if is_on_a_branch => Ok(()),
            Ok(Planned::Kept(..)) => ProvisionalInit::keep(&self.engine.repo),
            _ => ProvisionalInit::take_back(&self.engine, self.dialogue.ui),
        };
        if let Err(error) = settled {
            ui::warn(&error.in_full());
        }
        planned
    }
}

/// How planning ended, in words.
pub struct Outcome {
    pub message: String,
    /// The step to suggest next, if there is one.
    next: Option<String>,
}

/// Says how planning ended, and what to do next.
pub fn outcome(session: &Session<'_>, planned: &Planned) -> Outcome {
    let engine = &session.engine;
    match planned {
        Planned::Kept(_, PlanLocation::Committed { commit }) => {
            let next: String = match engine.trunk.goal_branch() {
                Some(branch) => format!("git tron start --branch {}", text::shell_word(branch)),
                None if engine.has_live_run() => {
                    "git tron watch follows the run, which takes the new blocks up".to_owned()
                }
                None => "git tron start".to_owned(),
            };
            let trunk = &engine.trunk.name;
            Outcome {
                message: format!("The plan is on {trunk}, in {}.", commit.short()),
                next: Some(next),
            }
        }
        Planned::Kept(_, PlanLocation::InWorkingTree { why }) => {
            let why: &str = why
                .as_deref()
                .unwrap_or("there is no terminal on which to accept it, and --yes was not given");
            let why = text::printable(why);
            Outcome {
                message: format!("The plan is in the working tree, and not committed: {why}"),
                next: Some("read it, commit it to the trunk, and run git tron start".to_owned()),
            }
        }
        Planned::NothingToDo(reason) => Outcome {
            message: format!("The planner found nothing to plan: {reason}"),
            next: None,
        },
        Planned::Discarded => Outcome {
            message: "The plan was discarded.".to_owned(),
            next: None,
        },
    }
}

/// Prints how planning ended, and what it cost, as the command's result.
pub fn report(session: &Session<'_>, planned: &Planned, usage: Usage, ui: &Ui) -> Result<Exit> {
    let Outcome { message, next } = outcome(session, planned);
    let mut result = json!({
        "committed": false,
        "commit": null,
        "blocks": [],
        "message": message,
        "usage": usage,
        "next": next,
    });
    if let Planned::Kept(proposal, kept) = planned {
        let Proposal {
            plan,
            goal,
            base,
            view,
            ..
        } = &**proposal;
        if let PlanLocation::Committed { commit } = kept {
            result["committed"] = json!(true);
            result["commit"] = json!(commit);
        }
        result["goal"] = json!(base.layout.goal(&goal.name));
        result["settled"] = json!(goal.settled);
        result["blocks"] = json!(plan.blocks);
        result["groups"] = json!(plan.groups(&view.project.register));
        result["verify"] = json!(whole_check(&view.project));
        result["adds_verify"] = json!(plan.verify.is_some());
        result["removed"] = json!(plan.removed);
        result["not_taken"] = json!(plan.not_taken);
    }
    ui.result(&result, || {
        let next = next.as_deref().map(ui::next_step).unwrap_or_default();
        format!("{message}\nPlanning took {usage}.\n{next}")
    })
}
