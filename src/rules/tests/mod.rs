//! The rules alone, with no repository: a made-up project, and made-up facts.

mod promises;
mod schedule;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::*;
use crate::error::{Error, Result};
use crate::git::BlobId;
use crate::project::{BlockName, Layout, Project, ProjectFiles, Prompts, Register, Spec, Workflow};
use crate::state::{Holder, RunId, Snapshot};

const DEFAULT_FLOW: &str = include_str!("../../project/default-flow.toml");

/// An object id of any kind, from a number.
fn id<T: std::str::FromStr<Err = Error>>(number: u32) -> T {
    format!("{number:040x}").parse().unwrap()
}

fn block(number: usize) -> BlockName {
    format!("b{number}").parse().unwrap()
}

/// The blocks' files, which all have the same two criteria. The map holds the version of each file
/// that has been edited.
#[derive(Clone, Default)]
struct Specs(BTreeMap<BlockName, u32>);

impl ProjectFiles for Specs {
    fn spec_id(&self, block: &BlockName) -> Option<BlobId> {
        Some(id(self.0.get(block).copied().unwrap_or_default()))
    }

    fn spec(&self, block: &BlockName) -> Result<(BlobId, Arc<Spec>)> {
        Ok((
            self.spec_id(block).unwrap(),
            Arc::new(Spec::parse("b.md", "test: t\n## Tasks\n1. a\n2. b\n")?),
        ))
    }

    fn title(&self, _: &BlockName) -> Option<String> {
        None
    }

    fn goals(&self) -> Result<Vec<crate::project::Goal>> {
        Ok(Vec::new())
    }

    fn doc(&self, _: &str) -> Result<Option<String>> {
        Ok(None)
    }
}

/// What a new run sees of a project in which block `b<n>` depends on the blocks `needs[n]`.
fn view(needs: &[Vec<usize>], workflow: &str) -> View {
    let mut register = "| id | block | depends on | status |\n|-|-|-|-|\n".to_owned();
    for (number, needs) in needs.iter().enumerate() {
        let needs: Vec<String> = needs.iter().map(ToString::to_string).collect();
        register += &format!("| {number} | b{number} | {} | todo |\n", needs.join(","));
    }
    let layout = Layout::TOP_LEVEL;
    let run = RunId::new("0");
    let prompts = Prompts::built_in(layout);
    let project = Project {
        commit: id(0),
        layout,
        register: Arc::new(Register::parse(layout.register, register).unwrap()),
        workflow: Arc::new(Workflow::parse(workflow, &prompts).unwrap()),
        prompts: Arc::new(prompts),
        files: Arc::new(Specs::default()),
    };
    let viewpoint = Viewpoint {
        caller: Caller::Run(run.clone()),
        live_runs: [run].into(),
        ..Viewpoint::default()
    };
    View {
        project,
        state: Snapshot::default(),
        moved: None,
        viewpoint,
    }
}

/// The terms on which the view's run takes a block.
fn terms(view: &View) -> Terms {
    Terms {
        holder: Holder::Run(view.viewpoint.caller.run().unwrap().clone()),
        ..Terms::default()
    }
}

/// Applies `steps` to the view's state, as one decision.
fn record(view: &mut View, block: &BlockName, steps: Steps) {
    for step in steps {
        view.state.apply(&step.of(block));
    }
    view.state.decisions += 1;
}
