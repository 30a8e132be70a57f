//! `git tron sim`: plays a template with scripted agents, and compares each run with what is
//! expected.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use console::style;
use serde_json::json;

use crate::cli::authoring::plan::{Acceptance, Dialogue};
use crate::cli::shared::blocks;
use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::engine::{Notice, Notices};
use crate::error::{Context, Error, Kind, OrLog, Result};
use crate::fleet::sim::{SimulatedRun, Template, simulate};
use crate::project::PhaseOrder;
use crate::text;

/// Watch the real engine run a project with scripted agents, in a scratch repository
///
/// It needs no agent, key or network, and fails unless every run ends as its template expects.
#[derive(clap::Args)]
pub struct Args {
    /// The template to play [default: list them]
    template: Option<String>,
    /// How many times
    #[arg(value_name = "N", default_value = "1")]
    runs: NonZeroU32,
    /// Keep the last run's repository, in DIR or in a temporary folder
    #[arg(long, value_name = "DIR")]
    keep: Option<Option<PathBuf>>,
    /// Land by the train
    #[arg(long)]
    train: bool,
    /// Have each turn take this many seconds, so that git tron watch can follow from another
    /// terminal
    #[arg(long, value_name = "SECONDS", num_args = 0..=1, default_missing_value = "4")]
    slow: Option<u16>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let Some(name) = &args.template else {
        return list_templates(ui);
    };
    let template = Template::find(name)?;
    let keep_in = args.keep.clone().flatten();
    if let Some(dir) = &keep_in
        && is_occupied(dir)
    {
        return Err(Error::invalid(format!("{} is not empty", dir.display()))
            .help("name a new folder to keep the repository in"));
    }

    let scratch = tempfile::Builder::new()
        .prefix("tron-sim-")
        .tempdir()
        .could_not("make a scratch folder")?;
    let scratch_path = scratch.path().to_owned();
    ui::on_interrupt(move || {
        crate::files::remove(&scratch_path).or_log("remove the scratch folder");
    })?;

    let mut outcomes = Vec::new();
    let mut dir = PathBuf::new();
    for number in 1..=args.runs.get() {
        dir = match &keep_in {
            Some(keep_in) if number == args.runs.get() => keep_in.clone(),
            _ => scratch.path().join(number.to_string()).join(name),
        };
        outcomes.push(play(&template, number, &dir, &args, ui)?);
    }
    let keeps_scratch = args.keep == Some(None);
    if keeps_scratch {
        let _path = scratch.keep();
    }

    let ok = outcomes.iter().all(|outcome| outcome.surprises.is_empty());
    let kept = args.keep.is_some().then_some(dir);
    let result = json!({
        "template": name,
        "ok": ok,
        "runs": outcomes,
        "kept": kept.as_ref().map(|dir| dir.to_string_lossy()),
    });
    ui.result(&result, || {
        let next = match kept {
            Some(dir) => format!("cd {} && git tron log", text::shell_word(dir)),
            None => "git tron sim lists the other templates; in your own project: \
                     git tron start --goal \"WHAT YOU WANT\""
                .to_owned(),
        };
        format!(
            "\n{name}: {}\n\n{}\n\n{}\n{}",
            template.script.about,
            blocks_table(&outcomes),
            conclusions(&outcomes),
            ui::next_step(&next)
        )
    })?;
    Ok(Exit::failure_unless(ok, Kind::Refused))
}

/// Whether `dir` is a folder with something in it, or exists and cannot be listed.
fn is_occupied(dir: &Path) -> bool {
    match dir.read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => dir.exists(),
    }
}

/// Plays `template` once, in `dir`. `number` counts the runs from 1.
fn play(
    template: &Template,
    number: u32,
    dir: &Path,
    args: &Args,
    ui: &Ui,
) -> Result<SimulatedRun> {
    // One run is told as it happens; the rest only add their rows.
    let narrate = number == 1 && !ui.json;
    let has_goal = template.script.goal.is_some();
    let notices = Notices::to(move |notice| match notice {
        Notice::Recorded(event) if narrate => {
            if let Some(line) = ui::event_line(&event) {
                ui::print(&line);
            }
        }
        Notice::Busy { block: None, doing } if narrate && has_goal => {
            ui::print(&text::printable(&doing))
        }
        _ => {}
    });
    if args.slow.is_some() {
        let dir = text::shell_word(dir);
        ui::eprint(&format!("In another terminal: git -C {dir} tron watch"));
    }

    let order = if args.train {
        PhaseOrder::WrapFirst
    } else {
        PhaseOrder::AsWritten
    };
    let turn_time = Duration::from_secs(args.slow.unwrap_or(0).into());
    let dialogue = Dialogue {
        ui,
        acceptance: Acceptance::Automatic,
        is_quiet: !narrate,
        suite_problems: Vec::new(),
    };
    simulate(template, dir, order, turn_time, notices, &dialogue)
}

/// Renders a row for each block of each run.
fn blocks_table(outcomes: &[SimulatedRun]) -> String {
    let header = [
        "run",
        "id",
        "block",
        "status",
        "turns",
        "test runs",
        "bounces",
        "conflicts",
        "rejections",
        "walls",
    ];
    let mut rows = vec![header.map(|name| style(name).dim().to_string())];
    for (run, outcome) in (1..).zip(outcomes) {
        for block in &outcome.blocks {
            rows.push([
                run.to_string(),
                block.id.clone(),
                block.block.clone(),
                block.status.clone(),
                block.turns.to_string(),
                block.tests.to_string(),
                block.bounces.to_string(),
                block.conflicts.to_string(),
                block.rejections.to_string(),
                block.walls.to_string(),
            ]);
        }
    }
    table(&rows)
}

/// Says what the engine caught in the first run, and how any run differed from what was expected.
fn conclusions(outcomes: &[SimulatedRun]) -> String {
    let mut lines = Vec::new();
    if let Some(first) = outcomes.first() {
        for line in &first.caught {
            lines.push(format!("Caught: {}", text::clip(line, 160)));
        }
        if let Some(goal) = &first.goal {
            lines.push(blocks::goal_verdict(goal).trim_start().to_owned());
        }
    }
    for (run, outcome) in (1..).zip(outcomes) {
        for surprise in &outcome.surprises {
            let label = style("Unexpected in").red();
            lines.push(format!("{label} run {run}: {surprise}"));
        }
    }

    let expected = outcomes
        .iter()
        .filter(|outcome| outcome.surprises.is_empty())
        .count();
    let seconds: f64 = outcomes.iter().map(|outcome| outcome.seconds).sum();
    lines.push(format!(
        "{expected} of {} ended as expected, in {seconds:.1} s.",
        text::count(outcomes.len(), "run")
    ));
    lines.join("\n")
}

fn list_templates(ui: &Ui) -> Result<Exit> {
    let rows: Vec<[String; 2]> = Template::all()?
        .into_iter()
        .map(|template| [template.name, template.script.about])
        .collect();
    let templates: Vec<_> = rows
        .iter()
        .map(|[name, about]| json!({"name": name, "about": about}))
        .collect();
    ui.result(&json!({"templates": templates}), || {
        format!(
            "{}\n{}",
            table(&rows),
            ui::next_step("git tron sim project-01")
        )
    })
}
