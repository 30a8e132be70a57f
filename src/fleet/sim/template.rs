//! The templates: a project, what its scripted agents do, and how the run should end.

use std::collections::BTreeMap;
use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use crate::error::{Context, Error, Result};
use crate::project::Word;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/evaluation/templates");

/// A simulation that is built into the program, from a folder of `evaluation/templates`.
#[derive(Clone)]
pub struct Template {
    pub name: String,
    pub script: Script,
}

/// A template's `script.toml`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
    /// What the template shows, for the list of templates.
    pub about: String,
    /// What a scripted planner is asked for, if the project has no blocks to begin with.
    pub goal: Option<String>,
    /// The template whose project and honest work this one borrows.
    base: Option<String>,
    /// The shell commands that build each block honestly.
    #[serde(default)]
    pub(super) build: BTreeMap<String, String>,
    /// The turns that differ from honest work, in the order that they come.
    #[serde(default)]
    pub(super) turn: Vec<ScriptedTurn>,
    #[serde(default)]
    pub(super) expect: Expectation,
}

/// A turn in which the scripted agent does something other than its honest work.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScriptedTurn {
    /// The block that the turn is on. Empty for a turn about the goal.
    #[serde(default)]
    pub block: String,
    /// The word that the turn is due to end with.
    pub word: Word,
    /// The shell commands to run. None does the honest work.
    pub run: Option<String>,
    /// What the agent replies. None gives the honest reply.
    pub reply: Option<String>,
    /// Whether the turn is played every time that it fits, and not only once.
    #[serde(default)]
    pub always: bool,
}

/// How a template's run must end.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Expectation {
    /// How many blocks end done, if not all.
    pub done: Option<usize>,
    pub bounces: usize,
    pub rejections: usize,
    pub walls: usize,
    /// Whether there must be at least one merge conflict.
    pub conflict: bool,
    /// Texts that the engine's refusals must have.
    pub caught: Vec<String>,
}

impl Template {
    /// All the templates: the projects first, then the lies.
    pub fn all() -> Result<Vec<Self>> {
        let mut names: Vec<&str> = TEMPLATES
            .dirs()
            .filter_map(|dir| dir.path().to_str())
            .collect();
        names.sort_by_key(|name| (!name.starts_with("project"), *name));
        names.into_iter().map(Self::find).collect()
    }

    /// The template called `name`, with the honest work of its base added to its own.
    pub fn find(name: &str) -> Result<Self> {
        let source = TEMPLATES
            .get_file(format!("{name}/script.toml"))
            .and_then(|file| file.contents_utf8());
        let unknown = || {
            Error::invalid(format!("there is no template `{name}`")).help("git tron sim lists them")
        };
        let mut script: Script =
            toml::from_str(source.ok_or_else(unknown)?).could_not("read the template")?;

        if let Some(base) = &script.base {
            let mut build = Self::find(base)?.script.build;
            build.extend(script.build);
            script.build = build;
        }
        Ok(Self {
            name: name.to_owned(),
            script,
        })
    }

    /// Writes the files of the base's project to `to`, and then the template's own over them.
    pub(super) fn write_project(&self, to: &Path) -> Result<()> {
        for name in self.script.base.iter().chain([&self.name]) {
            let Some(project) = TEMPLATES.get_dir(format!("{name}/project")) else {
                continue;
            };
            write_dir(project, to)
                .could_not(format_args!("write the project to {}", to.display()))?;
        }
        Ok(())
    }
}

/// Copies the embedded folder `dir` to `to`, with all that is in it.
fn write_dir(dir: &Dir<'_>, to: &Path) -> std::io::Result<()> {
    let place = |path: &Path| to.join(path.file_name().unwrap_or_default());
    std::fs::create_dir_all(to)?;
    for file in dir.files() {
        std::fs::write(place(file.path()), file.contents())?;
    }
    for inner in dir.dirs() {
        write_dir(inner, &place(inner.path()))?;
    }
    Ok(())
}
