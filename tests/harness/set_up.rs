//! The two set-ups that a project can have, and running one test in each.

use std::fmt::Debug;
use std::fs;
use std::panic::{RefUnwindSafe, catch_unwind};

use toml::{Table, Value};

use super::Project;

/// Where a project keeps its scaffold, which flow it follows, and how its blocks land.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SetUp {
    /// Exactly what `git tron init --compact` writes: the scaffold in `.tron/`, the lean flow,
    /// squashed history, the level of proof `auto`, and the hooks. The scripted agent gives its
    /// evidence with DONE.
    NewUser,
    /// The scaffold at the top, the default flow and merged history, with no hooks. Proof is turned
    /// off, unless the test's settings choose a level.
    Classic,
}

impl SetUp {
    /// A committed project in this set-up. See [`Project::with`] for the arguments.
    pub fn project(self, needs: &[&str], files: &[(&str, &str)]) -> Project {
        Project::empty("repo").seed_as(self, "", needs, files)
    }

    /// Where this set-up keeps the file that the classic one keeps at `path`. Only the files of the
    /// scaffold differ.
    pub fn path(self, path: &str) -> String {
        const SCAFFOLD: [&str; 7] = [
            "blocks/",
            "logs/",
            "context.md",
            "pipeline.md",
            "principles.md",
            "reviews.md",
            "workflow.toml",
        ];
        if self == Self::NewUser && SCAFFOLD.iter().any(|name| path.starts_with(name)) {
            format!(".tron/{path}")
        } else {
            path.to_owned()
        }
    }
}

/// Runs `test` in the new user's set-up, and then in the classic one.
#[track_caller]
pub fn in_each_set_up(test: impl Fn(SetUp) + RefUnwindSafe) {
    in_each(&[SetUp::NewUser, SetUp::Classic], test);
}

/// Runs `test` on each of `cases`, and names the ones in which it failed.
#[track_caller]
pub fn in_each<Case>(cases: &[Case], test: impl Fn(Case) + RefUnwindSafe)
where
    Case: Copy + Debug + RefUnwindSafe,
{
    let mut failed = Vec::new();
    for case in cases {
        if catch_unwind(|| test(*case)).is_err() {
            failed.push(case);
        }
    }
    assert!(failed.is_empty(), "failed in {failed:?}");
}

impl Project {
    /// Lays `settings` over those that `init --compact` wrote, and keeps the rest.
    pub(super) fn add_settings(&self, settings: &str) {
        let path = self.set_up.path("workflow.toml");
        let written = fs::read_to_string(self.repo.join(&path)).unwrap();
        let mut table: Table = written.parse().unwrap();
        overlay(&mut table, settings.parse().unwrap());
        self.write(&path, table.to_string());
    }
}

/// `settings` with proof turned off, unless they choose a level themselves.
pub(super) fn without_proof(settings: &str) -> String {
    if let Some(unmarked) = settings.strip_prefix('\u{feff}') {
        return format!("\u{feff}{}", without_proof(unmarked));
    }
    let Ok(table) = settings.parse::<Table>() else {
        return settings.to_owned();
    };
    if table
        .get("gate")
        .is_some_and(|gate| gate.get("proof").is_some())
    {
        settings.to_owned()
    } else if settings.contains("[gate]\n") {
        settings.replacen("[gate]\n", "[gate]\nproof = 'none'\n", 1)
    } else {
        format!("gate.proof = 'none'\n{settings}")
    }
}

/// Sets each key of `changes` in `base`. A table that both have is merged, not replaced.
fn overlay(base: &mut Table, changes: Table) {
    for (key, change) in changes {
        match (base.get_mut(&key), change) {
            (Some(Value::Table(inner)), Value::Table(change)) => overlay(inner, change),
            (_, change) => {
                base.insert(key, change);
            }
        }
    }
}
