//! What can be seen to be wrong with a plan without running anything.

use std::collections::BTreeSet;
use std::path::Path;

use super::graph::ancestors;
use super::{Plan, PlannedBlock};
use crate::project::{ProofLevel, Register, Row, Spec, Workflow};
use crate::rules::{Standing, View};
use crate::text;

/// The most blocks that a plan may have, since nobody reads a longer one.
const MOST_BLOCKS: usize = 20;
/// Programs that pass whatever the code does.
const ALWAYS_GREEN: [&str; 5] = ["true", ":", "exit", "echo", "printf"];
/// Criteria that say nothing.
const PLACEHOLDERS: [&str; 7] = ["", "todo", "tbd", "fixme", "n/a", "it works", "done"];

/// Lists a plan's faults, each with what would mend it. `view` has the plan in its project, and
/// `exists` says whether that project has a file.
pub fn faults(view: &View, plan: &Plan, exists: &dyn Fn(&str) -> bool) -> Vec<String> {
    if plan.is_empty() {
        return vec![format!(
            "the plan adds no block: write the block files, and their rows in {}",
            view.project.layout.register
        )];
    }
    if plan.blocks.len() > MOST_BLOCKS {
        return vec![format!(
            "the plan has {} blocks, and {MOST_BLOCKS} is the most: join some, and \
             leave out what the goal does not need",
            plan.blocks.len()
        )];
    }

    let mut faults = Vec::new();
    for planned in &plan.blocks {
        let file: String = view.project.layout.spec(&planned.block);
        for warning in planned.spec.warnings(&file) {
            faults.push(warning.in_full());
        }
        for fault in faults_of(view, planned, exists) {
            faults.push(format!("{file} {fault}"));
        }
    }
    faults.extend(unordered_edits(view, plan, exists));
    faults
}

/// Whether a block's test names a file that is not there yet, and that it or a block before it is
/// to write.
pub fn may_make_its_test(
    view: &View,
    planned: &PlannedBlock,
    exists: &dyn Fn(&str) -> bool,
) -> bool {
    let register = &view.project.register;
    let test = planned.spec.test.as_deref().unwrap_or_default();
    let before = register
        .row(&planned.block)
        .map(|row| ancestors(register, row))
        .unwrap_or_default();
    let specs = before
        .into_iter()
        .chain([&planned.block])
        .filter_map(|block| view.project.sound_spec(block));
    let to_come: Vec<String> = specs
        .flat_map(|spec| spec.listed_files())
        .filter(|file| !exists(file))
        .collect();
    test.split_whitespace().any(|word| {
        to_come
            .iter()
            .any(|file| file == word.trim_start_matches("./"))
    })
}

/// The faults of one block, each worded to follow the name of its file.
fn faults_of(view: &View, planned: &PlannedBlock, exists: &dyn Fn(&str) -> bool) -> Vec<String> {
    let spec = &*planned.spec;
    let project = &view.project;
    let mut faults = Vec::new();

    if planned.title.is_empty() {
        faults.push("has no title: begin it with a `# ` heading".to_owned());
    }
    if !spec.has_tasks() || spec.criteria.iter().any(|task| is_placeholder(task)) {
        let fault = "lacks criteria that can be checked: under `## Tasks`, number what a \
                     reviewer can see to be so";
        faults.push(fault.to_owned());
    }
    if spec.test.as_deref().is_some_and(cannot_fail) {
        let fault = "has a `test:` that cannot fail: name the command that runs its tests";
        faults.push(fault.to_owned());
    }
    if let Some(fault) = unfitting_proof(spec, &project.workflow, &edited_files(spec, exists)) {
        faults.push(fault.to_owned());
    }

    let mut scaffold = project.layout.scaffold().into_iter();
    if planned.new
        && let Some(path) = scaffold.find(|path| makes_editable(spec, path))
    {
        faults.push(format!(
            "opens {path} with `editable-paths:`, which only the operator may do: \
             remove that line"
        ));
    }

    for id in &planned.after {
        if let Some(need) = project.register.find(id)
            && view.is_set_aside(&need.block)
        {
            faults.push(format!(
                "depends on {}, which is on hold or cancelled, so it would never start",
                need.id
            ));
        }
    }
    faults
}

fn is_placeholder(criterion: &str) -> bool {
    let words = criterion.trim_matches(|c: char| !c.is_alphanumeric());
    PLACEHOLDERS.contains(&words.to_lowercase().as_str())
}

/// Whether a spec's `editable-paths:` covers `path`, as a file or as a folder of Markdown files.
fn makes_editable(spec: &Spec, path: &str) -> bool {
    let file_inside = format!("{path}/any.md");
    spec.editable.covers(Path::new(path)) || spec.editable.covers(Path::new(&file_inside))
}

/// Whether a shell command is green whatever the code does: all its programs always pass, or it
/// ends in something like `|| true`.
pub fn cannot_fail(command: &str) -> bool {
    let is_green = |step: &str| {
        step.split_whitespace()
            .next()
            .is_none_or(|program| ALWAYS_GREEN.contains(&program))
    };
    let last: &str = command.rsplit("||").next().unwrap_or_default().trim();
    command.split(['&', ';', '|']).all(is_green) || ["true", ":", "exit 0"].contains(&last)
}

/// What is wrong with a block's level of proof, given the `files` that it edits. None if it fits.
fn unfitting_proof(
    spec: &Spec,
    workflow: &Workflow,
    files: &BTreeSet<String>,
) -> Option<&'static str> {
    let is_doc = |file: &String| workflow.gate.docs.covers(Path::new(file));
    let is_source = |file: &String| crate::project::sides::is_source(Path::new(file));
    match spec.proof {
        None if workflow.gate.proof == ProofLevel::None => Some(
            "has no `proof:` line: write `required` for new behaviour, `refactor` \
             for none, or `none` for docs alone",
        ),
        Some(ProofLevel::None) if files.iter().any(is_source) => Some(
            "has `proof: none` and edits code: write `required` for new behaviour, \
             or else `refactor`",
        ),
        Some(ProofLevel::Required)
            if !spec.listed_files().is_empty() && files.iter().all(is_doc) =>
        {
            Some("has `proof: required` and edits only docs, which no test needs: write `none`")
        }
        _ => None,
    }
}

/// A fault for each pair of open blocks that would edit one file, where neither waits on the other
/// and at least one is in the plan.
fn unordered_edits(view: &View, plan: &Plan, exists: &dyn Fn(&str) -> bool) -> Vec<String> {
    let register: &Register = &view.project.register;
    let standings = view.standings();
    let mut open: Vec<(&Row, BTreeSet<String>)> = Vec::new();
    for row in standings
        .rows(Standing::Todo)
        .chain(standings.rows(Standing::Doing))
    {
        if let Some(spec) = view.project.sound_spec(&row.block) {
            let mut files: BTreeSet<String> = edited_files(&spec, exists);
            files.retain(|file| !spec.shares.covers(Path::new(file)));
            open.push((row, files));
        }
    }

    let is_planned = |row: &Row| plan.blocks.iter().any(|planned| planned.block == row.block);
    let waits_on = |row: &Row, other: &Row| ancestors(register, row).contains(&other.block);
    let mut faults: Vec<String> = Vec::new();
    for (row, files) in open.iter().filter(|(row, _)| is_planned(row)) {
        for (other, theirs) in &open {
            // A pair of planned blocks is looked at only once.
            if is_planned(other) && other.id >= row.id {
                continue;
            }
            let shared: Vec<&String> = files.intersection(theirs).collect();
            if !shared.is_empty() && !waits_on(row, other) && !waits_on(other, row) {
                let shared = text::some_of(&shared);
                faults.push(format!(
                    "{} and {} would both edit {shared}: make one depend on the other or, if they \
                     only add lines there, put it on the `shares:` line of both",
                    other.id, row.id
                ));
            }
        }
    }
    faults
}

/// The files on a block's `files:` line. Without one, those that it may edit by name, or that its
/// tasks name.
fn edited_files(spec: &Spec, exists: &dyn Fn(&str) -> bool) -> BTreeSet<String> {
    let mut files: Vec<String> = spec.listed_files();
    if files.is_empty() {
        let code_spans = spec
            .criteria
            .iter()
            .flat_map(|task| task.split('`').skip(1).step_by(2));
        let is_a_file = |name: &&str| {
            let is_a_path: bool = name.contains('/') && Path::new(name).extension().is_some();
            !name.contains([' ', '*', ':']) && (is_a_path || exists(name))
        };
        let is_its_test =
            |name: &&str| spec.test.as_deref().is_some_and(|test| test.contains(name));
        let named = spec
            .editable
            .patterns
            .iter()
            .map(String::as_str)
            .chain(code_spans.filter(|name| !is_its_test(name)));
        files.extend(named.filter(is_a_file).map(String::from));
    }
    files
        .iter()
        .map(|file| file.trim_start_matches("./").to_owned())
        .filter(|file| !file.ends_with('/'))
        .collect()
}
