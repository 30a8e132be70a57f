//! A plan, as the operator reads it.

use console::style;

use crate::cli::shared::table::table;
use crate::engine::planning::Proposal;
use crate::rules::Standing;
use crate::rules::plan::PlannedBlock;
use crate::text;

/// The plan on one screen.
pub fn render(
    Proposal {
        plan,
        goal,
        base,
        view,
        notes,
    }: &Proposal,
) -> String {
    let row = |planned: &PlannedBlock| {
        [
            planned.id.clone(),
            text::one_line(&planned.title, 60) + if planned.new { "" } else { " (revised)" },
            Some(planned.after.join(", "))
                .filter(|ids| !ids.is_empty())
                .unwrap_or_else(|| "—".to_owned()),
            planned.proof.to_string(),
            text::one_line(planned.test.as_deref().unwrap_or_default(), 200),
        ]
    };
    let header =
        ["id", "block", "after", "proof", "test"].map(|name| style(name).dim().to_string());
    let rows: Vec<[String; 5]> = [header]
        .into_iter()
        .chain(plan.blocks.iter().map(row))
        .collect();
    let groups = plan
        .groups(&view.project.register)
        .into_iter()
        .map(|group| match &group[..] {
            [alone] => (*alone).to_owned(),
            several => format!("{} side by side", several.join(", ")),
        });
    let mut lines: Vec<String> = vec![
        format!("\n{} {}\n", style("The plan for:").bold(), goal.title()),
        table(&rows),
        String::new(),
    ];
    lines.extend(
        (plan.blocks.len() > 1)
            .then(|| format!("Order: {}.", groups.collect::<Vec<_>>().join("; then "))),
    );
    lines.extend(
        plan.blocks
            .iter()
            .filter_map(|planned| revision(&base.sound_spec(&planned.block)?.text, planned)),
    );
    lines.extend(
        (!plan.removed.is_empty()).then(|| format!("It removes {}.", text::some_of(&plan.removed))),
    );
    lines.extend(plan.context.as_ref().map(|_| {
        format!(
            "It adds {}, which every agent reads.",
            view.project.layout.context
        )
    }));
    lines.extend((!plan.not_taken.is_empty()).then(|| {
        format!(
            "Left out, since a planner may not change it: {}.",
            text::some_of(&plan.not_taken)
        )
    }));
    lines.extend(
        notes
            .iter()
            .map(|note| format!("The reviewer notes: {note}")),
    );
    let others: usize = view
        .standings()
        .rows(Standing::Todo)
        .filter(|row| !goal.blocks.contains(&row.block))
        .count();
    lines.extend((others > 0).then(|| {
        format!(
            "A run also builds {} that the register has already.",
            text::count(others, "other block")
        )
    }));
    lines.join("\n").trim_end().to_owned()
}

/// The first few lines that a block loses and gains. None if its file stays as it was.
fn revision(old: &str, planned: &PlannedBlock) -> Option<String> {
    const SHOWN: usize = 4;
    let only_in = |sign: char, one: &str, other: &str| -> String {
        let lines = text::lines_not_in(one, other).into_iter();
        let lines = lines
            .take(SHOWN + 1)
            .enumerate()
            .map(|(at, line)| if at < SHOWN { line } else { "…" });
        lines
            .map(|line| format!("\n  {sign} {}", text::one_line(line, 110)))
            .collect()
    };
    let changes: String =
        only_in('-', old, &planned.spec.text) + &only_in('+', &planned.spec.text, old);
    (!changes.is_empty()).then(|| format!("In {}:{changes}", planned.id))
}

/// The files of these blocks.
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
