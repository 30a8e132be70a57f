use std::num::NonZeroU32;
use std::path::PathBuf;
use std::time::Duration;

use console::style;
use serde_json::json;

use crate::cli::shared::table::table;
use crate::cli::shared::ui::{self, Exit, Ui};
use crate::cli::authoring::plan::Dialogue;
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
        return list(ui);
    };
    let template = Template::find(name)?;
    let is_taken = |dir: &PathBuf| {
        dir.read_dir()
            .map_or(dir.exists(), |mut entries| entries.next().is_some())
    };
    if let Some(dir) = args.keep.clone().flatten().filter(is_taken) {
        return Err(Error::invalid(format!("{} is not empty", dir.display()))
            .help("name a new folder to keep the repository in"));
    }
    let scratch = tempfile::Builder::new()
        .prefix("tron-sim-")
        .tempdir()
        .could_not("make a scratch folder")?;
    let litter = scratch.path().to_owned();
    ui::on_interrupt(move || {
        crate::files::remove(&litter).or_log("remove the scratch folder");
    })?;
    let order = if args.train {
        PhaseOrder::WrapFirst
    } else {
        PhaseOrder::AsWritten
    };
    let (mut outcomes, mut dir) = (Vec::new(), PathBuf::new());
    for run in 1..=args.runs.get() {
        let chosen = args
            .keep
            .clone()
            .flatten()
            .filter(|_| run == args.runs.get());
        dir = chosen.unwrap_or_else(|| scratch.path().join(run.to_string()).join(name));
        // One run is told as it happens; the rest only add their rows.
        let (narrate, plans) = (run == 1 && !ui.json, template.script.goal.is_some());
        let notices = Notices::to(move |notice| match notice {
            Notice::Recorded(event) if narrate => ui::event_line(&event)
                .iter()
                .for_each(|line| ui::print(line)),
            Notice::Busy { block: None, doing } if narrate && plans => {
                ui::print(&text::printable(&doing))
            }
            _ => {}
        });
        if args.slow.is_some() {
            ui::eprint(&format!(
                "In another terminal: git -C {} tron watch",
                text::shell_word(&dir)
            ));
        }
        outcomes.push(simulate(
            &template,
            &dir,
            order,
            Duration::from_secs(args.slow.unwrap_or(0).into()),
            notices,
            &Dialogue {
                ui,
                yes: true,
                is_quiet: !narrate,
                suite_problems: Vec::new(),
            },
        )?);
    }
    if args.keep == Some(None) {
        drop(scratch.keep());
    }
    let (ok, kept) = (
        outcomes.iter().all(|outcome| outcome.surprises.is_empty()),
        args.keep.map(|_| dir),
    );
    let result = json!({"template": name, "ok": ok, "runs": outcomes, "kept": kept.as_ref().map(|dir| dir.to_string_lossy())});
    ui.result(&result, || {
        let next = kept.map_or_else(
            || {
                "git tron sim lists the other templates; in your own project: git tron start --goal \"WHAT YOU WANT\""
                    .to_owned()
            },
            |dir| format!("cd {} && git tron log", text::shell_word(dir)),
        );
        format!("\n{name}: {}\n\n{}\n{}", template.script.about, render(&outcomes), ui::next_step(&next))
    })?;
    Ok(Exit::failure_unless(ok, Kind::Refused))
}

fn render(outcomes: &[SimulatedRun]) -> String {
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
    let mut lines = Vec::new();
    for (run, outcome) in (1..).zip(outcomes) {
        for block in &outcome.blocks {
            let [a, b, c, d, e, f] = [
                block.turns,
                block.tests,
                block.bounces,
                block.conflicts,
                block.rejections,
                block.walls,
            ]
            .map(|n| n.to_string());
            rows.push([
                run.to_string(),
                block.id.clone(),
                block.block.clone(),
                block.status.clone(),
                a,
                b,
                c,
                d,
                e,
                f,
            ]);
        }
        lines.extend(
            outcome
                .caught
                .iter()
                .filter(|_| run == 1)
                .map(|line| format!("Caught: {}", text::clip(line, 160))),
        );
        lines.extend(
            outcome
                .goal
                .iter()
                .filter(|_| run == 1)
                .map(|goal| blocks::goal_verdict(goal).trim_start().to_owned()),
        );
        lines.extend(
            outcome
                .surprises
                .iter()
                .map(|surprise| format!("{} run {run}: {surprise}", style("Unexpected in").red())),
        );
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
    format!("{}\n\n{}", table(&rows), lines.join("\n"))
}

fn list(ui: &Ui) -> Result<Exit> {
    let rows: Vec<[String; 2]> = Template::all()?
        .into_iter()
        .map(|template| [template.name, template.script.about])
        .collect();
    let templates: Vec<_> = rows
        .iter()
        .map(|[name, about]| json!({"name": name, "about": about}))
        .collect();
    ui.result(&json!({"templates": templates}), || {
        format!("{}\n{}", table(&rows), ui::next_step("git tron sim project-01"))
    })
}
