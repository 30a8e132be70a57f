//! The templates: a project, what its scripted agents do, and how the run should end.

use std::collections::BTreeMap;
use std::path::Path;

use include_dir::{Dir, include_dir};
use serde::Deserialize;

use crate::error::{Context, Error, Result};
use crate::project::Word;

static TEMPLATES: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/evaluation/templates");

#[derive(Clone)]
pub struct Template {
    pub name: String,
    pub script: Script,
}

/// A template's `script.toml`.
#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Script {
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

#[derive(Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct ScriptedTurn {
    /// Empty for a turn about the goal.
    #[serde(default)]
    pub block: String,
    pub word: Word,
    pub run: Option<String>,
    pub reply: Option<String>,
    /// It is played every time, and not only once.
    #[serde(default)]
    pub always: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Expectation {
    /// How many blocks end done, if not all.
    pub done: Option<usize>,
    pub bounces: usize,
    pub rejections: usize,
    pub walls: usize,
    pub conflict: bool,
    /// Texts that the engine's refusals must have.
    pub caught: Vec<String>,
}

impl Template {
    /// The projects first, then the lies.
    pub fn all() -> Result<Vec<Self>> {
        let mut names: Vec<&str> = TEMPLATES
            .dirs()
            .filter_map(|dir| dir.path().to_str())
            .collect();
        names.sort_by_key(|name| (!name.starts_with("project"), *name));
        names.into_iter().map(Self::find).collect()
    }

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
            script.build = Self::find(base)?
                .script
                .build
                .into_iter()
                .chain(script.build)
                .collect();
        }
        Ok(Self {
            name: name.to_owned(),
            script,
        })
    }

    pub(super) fn write_project(&self, to: &Path) -> Result<()> {
        for project in self
            .script
            .base
            .iter()
            .chain([&self.name])
            .filter_map(|name| TEMPLATES.get_dir(format!("{name}/project")))
        {
            write(project, to).could_not(format_args!("write the project to {}", to.display()))?;
        }
        Ok(())
    }
}

fn write(dir: &Dir<'_>, to: &Path) -> std::io::Result<()> {
    let place = |path: &Path| to.join(path.file_name().unwrap_or_default());
    std::fs::create_dir_all(to)?;
    dir.files()
        .try_for_each(|file| std::fs::write(place(file.path()), file.contents()))?;
    dir.dirs()
        .try_for_each(|inner| write(inner, &place(inner.path())))
}
