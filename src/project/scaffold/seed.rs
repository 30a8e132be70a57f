//! Writes the files that a project, or a block, starts from.

use std::collections::HashSet;
use std::path::Path;

use include_dir::{Dir, include_dir};

use super::lint;
use crate::error::{Error, Result};
use crate::files::batch::{Batch, Wanted};
pub use crate::project::name::slug;
use crate::project::source::too_large;
use crate::project::{
    BlockName, Layout, ProofLevel, Register, Spec, Status, TestsBy, Toolchain, register, spec,
};
use crate::{files, text};

static SEEDS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/project/scaffold/seeds");

/// Adds the scaffold files that the working tree at `top` lacks, and returns their paths. A new
/// `workflow.toml` gets the commands of `toolchain`.
pub fn add_missing(
    top: &Path,
    layout: &Layout,
    toolchain: Option<&Toolchain>,
) -> Result<Vec<String>> {
    files::remove_leftovers(&top.join(layout.home))?;
    let mut added = Vec::new();
    for (seed, path) in seeds(layout).files().zip(paths(layout)) {
        if top.join(&path).symlink_metadata().is_ok() {
            continue;
        }
        let text = fill_in_settings(seed.contents_utf8().unwrap_or_default(), layout, toolchain);
        files::make_folder(&top.join(layout.home))?;
        files::replace(&top.join(&path), text.as_bytes())?;
        added.push(path);
    }
    added.sort();
    Ok(added)
}

/// The files of a new project's scaffold, from the top of the project.
pub fn paths(layout: &Layout) -> impl Iterator<Item = String> {
    let seeds = seeds(layout).files();
    seeds.map(|seed| format!("{}{}", layout.home, files::name(seed.path())))
}

/// The text of the `workflow.toml` that a new project with this toolchain gets.
pub fn settings(layout: &Layout, toolchain: &Toolchain) -> String {
    let name = layout.name_of(layout.workflow);
    let seed = seeds(layout)
        .files()
        .find(|seed| seed.path().ends_with(name));
    let seed = seed.and_then(|seed| seed.contents_utf8());
    fill_in_settings(seed.unwrap_or_default(), layout, Some(toolchain))
}

fn seeds(layout: &Layout) -> &'static Dir<'static> {
    match SEEDS.get_dir("compact") {
        Some(compact) if layout.is_compact() => compact,
        _ => &SEEDS,
    }
}

/// Returns `seed` with each of the toolchain's commands in place of its commented-out example.
fn fill_in_settings(seed: &str, layout: &Layout, toolchain: Option<&Toolchain>) -> String {
    let commands = toolchain
        .map(|toolchain| toolchain.gate_commands(layout.is_compact()))
        .unwrap_or_default();
    let mut text = String::new();
    for line in seed.lines() {
        let command = commands
            .iter()
            .find(|command| line.starts_with(&format!("# {} = ", command.key)));
        match command {
            Some(command) => text += &command.line(),
            None => text += line,
        }
        text.push('\n');
    }
    text
}

/// A new block, as a person describes it. Nothing in it is checked yet.
pub struct Draft<'a> {
    pub title: &'a str,
    /// The ids or names of the blocks that the new one depends on.
    pub after: &'a [String],
    pub test: Option<&'a str>,
    /// The folder that the block's commands run in, from the top of the repository.
    pub dir: Option<&'a str>,
    pub proof: Option<ProofLevel>,
    pub tests_by: Option<TestsBy>,
    /// The block's criteria. With none, the title is the only one.
    pub tasks: &'a [String],
}

/// Writes a block file and its row into the working tree, and returns the new id and name.
pub fn add_block(top: &Path, layout: &Layout, draft: &Draft<'_>) -> Result<(String, BlockName)> {
    let register = lint::register(top, layout)?;
    let title = text::one_line(draft.title, 500);
    if title.is_empty() {
        return Err(
            Error::invalid("a block needs a title").help("git tron new \"What it delivers\"")
        );
    }
    let directives = directive_lines(draft)?;

    let mut needs = Vec::new();
    for name in draft.after {
        let row = register.find(name.trim()).ok_or_else(|| {
            Error::invalid(format!("{} has no block `{name}`", layout.register))
                .help("name ids from its id column")
        })?;
        needs.push(row.id.as_str());
    }

    let (id, block) = Names::new(top, layout, &register).take(&title)?;
    let tasks = if draft.tasks.is_empty() {
        std::slice::from_ref(&title)
    } else {
        draft.tasks
    };
    let tasks: String = (1..)
        .zip(tasks)
        .map(|(number, task)| format!("{number}. {}\n", text::one_line(task, 4000)))
        .collect();
    // With no directives, the blank lines on both sides of them become one.
    let spec = format!("# Block {id} — {title}\n\n{directives}\n\n## Tasks\n\n{tasks}")
        .replace("\n\n\n\n", "\n\n");

    files::make_folder(&top.join(layout.blocks))?;
    files::replace(&top.join(layout.spec(&block)), spec.as_bytes())?;
    let rows = register.with_row(&id, &block, &needs);
    files::replace(&top.join(layout.register), rows.as_bytes())?;
    Ok((id, block))
}

/// Checks a draft's test and folder, and returns the `test:`, `dir:` and `proof:` lines that it
/// calls for.
fn directive_lines(draft: &Draft<'_>) -> Result<String> {
    let mut lines = Vec::new();
    if let Some(test) = draft.test {
        if test.contains(['\n', '\r']) {
            return Err(Error::invalid("a `test:` command is one line")
                .help("join its lines with &&, or put it in a script"));
        }
        if !test.trim().is_empty() {
            lines.push(format!("test: {test}"));
        }
    }
    if let Some(dir) = draft.dir {
        let dir = spec::normalize_dir(dir).filter(|dir| !dir.contains(['\n', '\r']));
        let Some(dir) = dir else {
            return Err(
                Error::invalid("a block's folder must be inside the repository")
                    .help("give its path from the top"),
            );
        };
        if !dir.is_empty() {
            lines.push(format!("dir: {dir}"));
        }
    }
    if let Some(level) = draft.proof {
        lines.push(format!("proof: {level}"));
    }
    if let Some(seat) = draft.tests_by {
        lines.push(format!("tests-by: {seat}"));
    }
    Ok(lines.join("\n").trim().to_owned())
}

/// A block that is ready to be written, with its row.
#[derive(Debug, PartialEq, Eq)]
pub struct NewBlock {
    pub id: String,
    pub name: BlockName,
    /// The ids of the rows that the block depends on.
    pub needs: Vec<String>,
    pub status: Status,
    /// The whole text of the block's file.
    pub text: String,
}

/// The register's text with a row for each of `blocks`. Refuses whatever the engine could not read
/// afterwards.
pub fn check_blocks(layout: &Layout, register: &Register, blocks: &[NewBlock]) -> Result<String> {
    for block in blocks {
        let file = layout.spec(&block.name);
        if block.text.len() > spec::MAX_BYTES {
            return Err(too_large(&file, spec::MAX_BYTES));
        }
        Spec::parse(&file, &block.text)?;
    }
    let text = register.with_rows(
        blocks
            .iter()
            .map(|new| (&*new.id, &new.name, new.needs.join(", "), new.status)),
    );
    if text.len() > register::MAX_BYTES {
        return Err(
            too_large(layout.register, register::MAX_BYTES).help("add fewer blocks at a time")
        );
    }
    Register::parse(layout.register, text.clone())?;
    Ok(text)
}

/// Writes all of `blocks` and their rows into the working tree, or none. If this is killed,
/// [`Batch::settle`] makes that true.
pub fn add_blocks(
    top: &Path,
    layout: &Layout,
    register: &Register,
    blocks: &[NewBlock],
    batch: &Batch,
) -> Result<()> {
    let rows = check_blocks(layout, register, blocks)?;
    let wanted = |path: &str, text| Wanted {
        path: top.join(path),
        text: Some(text),
    };
    let specs = blocks
        .iter()
        .map(|block| wanted(&layout.spec(&block.name), &*block.text));
    // The register comes last, so that no row is ever without its file.
    let files: Vec<Wanted<'_>> = specs.chain([wanted(layout.register, &rows)]).collect();
    batch.write(&files)?;
    batch.keep()
}

/// Hands out ids and names that no row, no file and no earlier call has.
pub struct Names<'a> {
    top: &'a Path,
    layout: &'a Layout,
    register: &'a Register,
    /// The highest numeric id so far.
    highest: u64,
    /// How many digits an id is padded to.
    width: usize,
    /// The names that were handed out.
    taken: HashSet<String>,
}

impl<'a> Names<'a> {
    pub fn new(top: &'a Path, layout: &'a Layout, register: &'a Register) -> Self {
        let numbers = register
            .rows()
            .iter()
            .filter_map(|row| Some((row.id.parse::<u32>().ok()?, row.id.len())));
        let (highest, width) = numbers.max().unwrap_or((0, 2));
        Self {
            top,
            layout,
            register,
            highest: highest.into(),
            width,
            taken: HashSet::new(),
        }
    }

    /// Returns the next free id, which is the number after the highest and as wide as the others,
    /// and a free name. In a compact project the name is made from `title`.
    pub fn take(&mut self, title: &str) -> Result<(String, BlockName)> {
        loop {
            self.highest += 1;
            let id = format!("{:0width$}", self.highest, width = self.width);
            if self.register.find(&id).is_some() {
                continue;
            }
            let candidates = match slug(title) {
                Some(slug) if self.layout.is_compact() => {
                    vec![slug.clone(), format!("{slug}-{id}")]
                }
                _ => vec![format!("block-{id}")],
            };
            for name in candidates {
                if self.register.find(&name).is_some() {
                    continue;
                }
                let block: BlockName = name.parse()?;
                let file = self.top.join(self.layout.spec(&block));
                if file.symlink_metadata().is_err() && !self.taken.contains(&name) {
                    self.taken.insert(name);
                    return Ok((id, block));
                }
            }
        }
    }
}
