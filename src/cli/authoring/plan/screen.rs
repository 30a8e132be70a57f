//! Renders a plan for the operator to read.

use console::style;

use crate::cli::shared::table::table;
use crate::engine::planning::Proposal;
use crate::project::TestsBy;
use crate::rules::Standing;
use crate::rules::plan::{PlannedBlock, whole_check};
use crate::text;

/// Renders the plan on one screen: a table of its blocks, and then what else accepting it does.
pub fn render(proposal: &Proposal) -> String {
    let Proposal {
        plan,
        goal,
        base,
        view,
        notes,
    } = proposal;
    let header =
        ["id", "block", "after", "proof", "test"].map(|name| style(name).dim().to_string());
    let mut rows: Vec<[String; 5]> = vec![header];
    rows.extend(plan.blocks.iter().map(block_row));
    let mut lines: Vec<String> = vec![
        format!("\n{} {}\n", style("The plan for:").bold(), goal.title()),
        table(&rows),
        String::new(),
    ];

    if plan.blocks.len() > 1 {
        lines.push(format!("Order: {}.", build_order(proposal)));
    }
    for planned in &plan.blocks {
        if let Some(old) = base.sound_spec(&planned.block) {
            lines.extend(revision(&old.text, planned));
        }
    }
    if !plan.removed.is_empty() {
        lines.push(format!("It removes {}.", text::some_of(&plan.removed)));
    }
    if plan.context.is_some() {
        let file = view.project.layout.context;
        lines.push(format!("It adds {file}, which every agent reads."));
    }
    let settings = view.project.layout.workflow;
    if let Some(verify) = &plan.verify {
        let verify = text::printable(verify);
        lines.push(format!(
            "It sets `verify` in {settings}, which every block must pass: {verify}"
        ));
    } else if whole_check(&view.project).is_none() {
        lines.push(
            "No check of the whole project is known, so only the blocks' own tests run.".to_owned(),
        );
    }
    if !plan.not_taken.is_empty() {
        let files = text::some_of(&plan.not_taken);
        lines.push(format!(
            "Left out, since a planner may not change it: {files}."
        ));
    }
    for note in notes {
        lines.push(format!("The reviewer notes: {note}"));
    }

    let others: usize = view
        .standings()
        .rows(Standing::Todo)
        .filter(|row| !goal.blocks.contains(&row.block))
        .count();
    if others > 0 {
        let others = text::count(others, "other block");
        lines.push(format!(
            "A run also builds {others} that the register has already."
        ));
    }
    lines.join("\n").trim_end().to_owned()
}

/// Returns a block's row of the table: its id, title, dependencies, level of proof and test.
fn block_row(planned: &PlannedBlock) -> [String; 5] {
    let mut title = text::one_line(&planned.title, 60);
    if !planned.new {
        title += " (revised)";
    }
    let mut after = planned.after.join(", ");
    if after.is_empty() {
        after = "—".to_owned();
    }
    let test = text::one_line(planned.test.as_deref().unwrap_or_default(), 200);
    let proof: String = match planned.tests_by {
        TestsBy::Worker => planned.proof.to_string(),
        TestsBy::Tester => format!("{}, tests by a tester", planned.proof),
    };
    [planned.id.clone(), title, after, proof, test]
}

/// Says in which order the blocks can be built, as in `01; then 02, 03 side by side`.
fn build_order(Proposal { plan, view, .. }: &Proposal) -> String {
    let groups: Vec<String> = plan
        .groups(&view.project.register)
        .into_iter()
        .map(|group| match &group[..] {
            [alone] => (*alone).to_owned(),
            several => format!("{} side by side", several.join(", ")),
        })
        .collect();
    groups.join("; then ")
}

/// Lists the first few lines that a block's file loses and gains. Returns None if there are none.
fn revision(old: &str, planned: &PlannedBlock) -> Option<String> {
    let new = &planned.spec.text;
    let changes: String = lines_only_in('-', old, new) + &lines_only_in('+', new, old);
    (!changes.is_empty()).then(|| format!("In {}:{changes}", planned.id))
}

/// Lists the first few lines that `one` has and `other` lacks, each on a new line after `sign`.
fn lines_only_in(sign: char, one: &str, other: &str) -> String {
    const SHOWN: usize = 4;
    let mut lines = text::lines_not_in(one, other);
    if lines.len() > SHOWN {
        lines.truncate(SHOWN);
        lines.push("…");
    }
    lines
        .into_iter()
        .map(|line| format!("\n  {sign} {}", text::one_line(line, 110)))
        .collect()
}

/// Renders the whole file of each of these blocks, below its path.
pub fn in_full(blocks: &[&PlannedBlock], Proposal { base, .. }: &Proposal) -> String {
    let file = |planned: &PlannedBlock| {
        let spec: String = text::indent(text::printable(&planned.spec.text).trim(), "    ");
        format!(
            "\n{}\n{spec}\n",
            style(base.layout.spec(&planned.block)).bold()
        )
    };
    blocks.iter().copied().map(file).collect()
}
