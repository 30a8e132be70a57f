use std::collections::HashSet;

use console::style;

use crate::cli::test_first::phase;
use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::Engine;
use crate::engine::report::{BlockState, FollowUp, GoalVerdict, Overview};
use crate::engine::steering::Pace;
use crate::error::{OrLog, Result};
use crate::lifecycle::{self, Call};
use crate::project::{BlockName, Register, lint};
use crate::rules::Standing;
use crate::text;

/// How many rows of one kind are shown without `--all`.
const SHOWN: usize = 25;

/// Show what is done, what runs, what is ready, and what waits on what
#[derive(clap::Args)]
pub struct Args {
    /// List every block, however many there are
    #[arg(long)]
    all: bool,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.engine()?;
    let lifecycle = Call::new(&engine).standing_if_begun();
    let (view, has_register) = (engine.fresh_view(), engine.trunk.has_register()?);
    let (overview, next, lifecycle) = match (view, lifecycle) {
        (Ok(view), lifecycle) => {
            let lifecycle = lifecycle.unwrap_or_else(|broken| {
                ui::warn(&broken.brief());
                None
            });
            let overview: Overview = engine.reports.reporter.overview(&view)?;
            let next: String = engine
                .reports
                .reporter
                .next_given(&view, &overview.unmet_goals)?
                .to_string();
            (overview, next, lifecycle)
        }
        // The lifecycle needs no pipeline.
        (Err(error), lifecycle) => match lifecycle?.filter(|_| !has_register) {
            Some(standing) => (
                Overview {
                    trunk: engine.trunk.name.clone(),
                    ..Overview::default()
                },
                phase::next(&standing),
                Some(standing),
            ),
            None => return Err(error),
        },
    };
    if has_register
        && overview
            .blocks
            .iter()
            .all(|block| block.status == Standing::Done)
    {
        warn_of_uncommitted(&engine, &overview);
    }
    let status = Status {
        overview,
        lifecycle,
    };
    ui.result(&status, || {
        let pipeline = has_register
            .then(|| render(&status.overview, if args.all { usize::MAX } else { SHOWN }));
        let sections = [
            pipeline,
            status.lifecycle.as_ref().map(phase::render),
            Some(ui::next_step(&next)),
        ];
        sections
            .into_iter()
            .flatten()
            .collect::<Vec<_>>()
            .join("\n\n")
    })
}

/// Names the blocks that only the working tree has. `lint` is for a register there that cannot be
/// read.
fn warn_of_uncommitted(engine: &Engine, Overview { trunk, blocks, .. }: &Overview) {
    let register = lint::register(&engine.repo.here.path, engine.layout_here())
        .or_log("read the register here");
    let known: HashSet<&BlockName> = blocks.iter().map(|state| &state.block).collect();
    let rows = register
        .iter()
        .flat_map(Register::rows)
        .filter(|row| !known.contains(&row.block));
    let new: Vec<&String> = rows.map(|row| &row.id).collect();
    if !new.is_empty() {
        ui::warn(&format!(
            "not on {trunk} yet: {}; a block counts once it is committed there",
            text::some_of(&new)
        ));
    }
}

#[derive(serde::Serialize)]
struct Status {
    #[serde(flatten)]
    overview: Overview,
    lifecycle: Option<lifecycle::LifecycleStatus>,
}

/// `shown` is the most rows of one kind.
fn render(overview: &Overview, shown: usize) -> String {
    let Overview {
        trunk,
        blocks,
        usage,
        ..
    } = overview;
    let done = blocks
        .iter()
        .filter(|block| block.status == Standing::Done)
        .count();
    let wanted = blocks
        .iter()
        .filter(|block| block.status != Standing::Cancelled)
        .count();
    let mut lines = vec![format!(
        "{}: {done} of {} done",
        style(trunk).bold(),
        text::count(wanted, "block")
    )];
    lines.extend(
        overview
            .run
            .filter(|pace| *pace != Pace::Running)
            .map(|pace| format!("The run is {pace}.")),
    );
    lines.extend(
        overview
            .halted
            .iter()
            .map(|why| format!("{} {why}", style("Halted:").red().bold())),
    );
    lines.extend(
        overview
            .moved
            .iter()
            .map(|why| format!("{} {why}", style("Stopped:").red().bold())),
    );

    let (mut rows, mut seen) = (Vec::new(), std::collections::BTreeMap::<&str, usize>::new());
    for block in blocks {
        let count = seen.entry(word(block)).or_default();
        *count += 1;
        rows.extend((*count <= shown).then(|| row(block)));
    }
    lines.extend((!rows.is_empty()).then(|| format!("\n{}", table(&rows))));
    let hidden: Vec<String> = seen
        .iter()
        .filter(|&(_, &count)| count > shown)
        .map(|(word, count)| format!("{} {word}", count - shown))
        .collect();
    lines.extend(
        (!hidden.is_empty()).then(|| format!("  and {} (--all lists them)", hidden.join(", "))),
    );
    lines.extend((overview.deferred > 0).then(|| {
        format!(
            "\nNot on {trunk} yet: {}.",
            text::count(overview.deferred, "bookkeeping commit")
        )
    }));
    lines.extend(follow_ups(&overview.follow_ups, shown));
    lines.extend(overview.unmet_goals.iter().map(goal_verdict));
    lines.extend(
        overview
            .last_run
            .map(|last| format!("\nLast run: {last}. In all: {usage}.")),
    );
    lines.join("\n")
}

/// The last `shown` of the reviewers' notes, if there are any.
pub fn follow_ups(notes: &[FollowUp], shown: usize) -> Option<String> {
    let earlier = notes.len().saturating_sub(shown);
    let rows: Vec<[String; 2]> = notes[earlier..]
        .iter()
        .map(|note| [note.id.clone(), note.text.clone()])
        .collect();
    let more = if earlier > 0 {
        format!("\n  and {earlier} more (git tron status --all lists them)")
    } else {
        String::new()
    };
    (!notes.is_empty()).then(|| format!("\nFollow-ups from the reviews:\n{}{more}", table(&rows)))
}

pub fn goal_verdict(
    GoalVerdict {
        title, met, text, ..
    }: &GoalVerdict,
) -> String {
    let news = if *met {
        style("The goal is met:").green()
    } else {
        style("The goal is not met yet:").yellow()
    };
    format!(
        "\n{} {title}\n{}",
        news.bold(),
        text::indent(&text::clip(text, 3000), "  ")
    )
}

/// A block's state in one word.
pub fn word(block: &BlockState) -> &'static str {
    match block.status {
        Standing::Done => "done",
        Standing::Unproven => "unproven",
        Standing::Hold => "hold",
        Standing::Cancelled => "cancelled",
        Standing::Doing if block.wall.is_some() => "wall",
        Standing::Doing | Standing::Elsewhere => "doing",
        Standing::Todo if block.ready => "ready",
        Standing::Todo if block.problem.is_some() => "not ready",
        Standing::Todo => "waiting",
    }
}

/// A block's id, name, title, state, and what more there is to say.
pub fn row(block: &BlockState) -> [String; 5] {
    let word = style(word(block));
    let word = match block.status {
        Standing::Done => word.green(),
        _ if block.wall.is_some()
            || block.problem.is_some()
            || block.status == Standing::Unproven =>
        {
            word.red()
        }
        Standing::Todo if !block.ready => word.dim(),
        Standing::Hold | Standing::Cancelled => word.dim(),
        _ => word.cyan(),
    };
    let details = [
        block.phase.as_ref().map(|phase| format!("in {phase}")),
        block
            .wall
            .clone()
            .or(block.driver.map(|driver| driver.to_string())),
        block.activity.clone(),
        block.problem.clone(),
        (!block.holds_up.is_empty())
            .then(|| format!("holds up {}", text::some_of(&block.holds_up))),
        (!block.waiting_on.is_empty()).then(|| format!("on {}", text::some_of(&block.waiting_on))),
        (block.status == Standing::Unproven)
            .then(|| "marked done, with no verdict that stands".to_owned()),
        (block.usage.tokens > 0).then(|| block.usage.to_string()),
    ];
    let detail = text::one_line(
        &details.into_iter().flatten().collect::<Vec<_>>().join(", "),
        140,
    );
    [
        block.id.clone(),
        block.block.to_string(),
        title(&block.block, block.title.as_deref()),
        word.to_string(),
        detail,
    ]
}

/// A block's title, cut to fit a line. It is empty if it says no more than the name.
pub fn title(block: &BlockName, title: Option<&str>) -> String {
    let title = title
        .filter(|title| *title != block.as_str())
        .unwrap_or_default();
    console::truncate_str(title, 60, "…").into_owned()
}

/// A block's name with its title.
pub fn titled(block: &BlockName, its_title: Option<&str>) -> String {
    match title(block, its_title).as_str() {
        "" => block.to_string(),
        title => format!("{block} ({title})"),
    }
}
