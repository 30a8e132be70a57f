//! Writes the files that a project, or a block, starts from.

use std::collections::HashSet;
use std::path::Path;

use include_dir::{Dir, include_dir};

use super::{
    BlockName, Layout, ProofLevel, Register, Spec, Status, Toolchain, block, lint, register,
    too_large,
};
use crate::error::{Error, OrLog, Result};
use crate::{files, text};

static SEEDS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/src/project/seeds");

/// Adds the core files that `top` lacks, and names them. New settings get the commands of
/// `toolchain`.
pub fn add_missing(
    top: &Path,
    layout: &Layout,
    toolchain: Option<&Toolchain>,
) -> Result<Vec<String>> {
    let mut added = Vec::new();
    let seeds = SEEDS
        .get_dir("compact")
        .filter(|_| layout.is_compact())
        .unwrap_or(&SEEDS);
    for seed in seeds.files() {
        let path = format!("{}{}", layout.home, files::name(seed.path()));
        if top.join(&path).symlink_metadata().is_ok() {
            continue;
        }
        let mut settings = toolchain.map(Toolchain::settings).unwrap_or_default();
        // A planner may give a block a narrower test, and the whole suite must still pass when that
        // block lands.
        settings.extend(
            toolchain
                .filter(|_| layout.is_compact())
                .and_then(Toolchain::verify_setting),
        );
        // Each takes the place of its example.
        let fill_in = |line: &str| {
            let setting = settings
                .iter()
                .find(|(key, _)| line.starts_with(&format!("# {key} = ")));
            format!("{}\n", setting.map_or(line, |(_, setting)| setting))
        };
        let text: String = seed
            .contents_utf8()
            .unwrap_or_default()
            .lines()
            .map(fill_in)
            .collect();
        files::make_folder(&top.join(layout.home))?;
        files::replace(&top.join(&path), text.as_bytes())?;
        added.push(path);
    }
    added.sort();
    Ok(added)
}

pub struct Draft<'a> {
    pub title: &'a str,
    pub after: &'a [String],
    pub test: Option<&'a str>,
    /// The folder that its commands run in, from the top of the repository.
    pub dir: Option<&'a str>,
    pub proof: Option<ProofLevel>,
    pub tasks: &'a [String],
}

/// Writes a block file and its row into the working tree. Gives the new id and name.
pub fn add_block(top: &Path, layout: &Layout, draft: &Draft<'_>) -> Result<(String, BlockName)> {
    let register = lint::register(top, layout)?;
    let title = text::one_line(draft.title, 500);
    if title.is_empty() {
        return Err(
            Error::invalid("a block needs a title").help("git tron new \"What it delivers\"")
        );
    }
    if draft.test.is_some_and(|test| test.contains(['\n', '\r'])) {
        return Err(Error::invalid("a `test:` command is one line")
            .help("join its lines with &&, or put it in a script"));
    }
    let outside = || {
        Error::invalid("a block's folder must be inside the repository")
            .help("give its path from the top")
    };
    let dir = draft
        .dir
        .map(|dir| {
            block::folder(dir)
                .filter(|dir| !dir.contains(['\n', '\r']))
                .ok_or_else(outside)
        })
        .transpose()?;
    let need = |name: &String| {
        let unknown = || {
            Error::invalid(format!("{} has no block `{name}`", layout.register))
                .help("name ids from its id column")
        };
        register
            .find(name.trim())
            .map(|row| row.id.as_str())
            .ok_or_else(unknown)
    };
    let needs = draft.after.iter().map(need).collect::<Result<Vec<_>>>()?;
    let (id, block) = Names::new(top, layout, &register).take(&title)?;
    let tasks = if draft.tasks.is_empty() {
        std::slice::from_ref(&title)
    } else {
        draft.tasks
    };
    let tasks: String = (1..)
        .zip(tasks)
        .map(|(n, task)| format!("{n}. {}\n", text::one_line(task, 4000)))
        .collect();
    let mut test = draft
        .test
        .filter(|test| !test.trim().is_empty())
        .map(|test| format!("test: {test}"))
        .unwrap_or_default();
    test.extend(
        dir.filter(|dir| !dir.is_empty())
            .map(|dir| format!("\ndir: {dir}")),
    );
    test.extend(draft.proof.map(|level| format!("\nproof: {level}")));
    let spec = format!(
        "# Block {id} — {title}\n\n{}\n\n## Tasks\n\n{tasks}",
        test.trim()
    )
    .replace("\n\n\n\n", "\n\n");
    files::make_folder(&top.join(layout.blocks))?;
    files::replace(&top.join(layout.spec(&block)), spec.as_bytes())?;
    files::replace(
        &top.join(layout.register),
        register.with_row(&id, &block, &needs).as_bytes(),
    )?;
    Ok((id, block))
}

/// A block that is ready to be written, with its row.
#[derive(Debug, PartialEq, Eq)]
pub struct NewBlock {
    pub id: String,
    pub name: BlockName,
    /// The ids of the rows that it depends on.
    pub needs: Vec<String>,
    pub status: Status,
    /// The whole of its file.
    pub text: String,
}

/// The register's text with a row for each of `blocks`. Refuses whatever the engine could not read
/// afterwards.
pub fn check_blocks(layout: &Layout, register: &Register, blocks: &[NewBlock]) -> Result<String> {
    for block in blocks {
        let file = layout.spec(&block.name);
        if block.text.len() > block::MAX_BYTES {
            return Err(too_large(&file, block::MAX_BYTES));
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
    Register::parse(layout.register, text.clone()).map(|_| text)
}

/// Writes all of `blocks` and their rows into the working tree, or none.
pub fn add_blocks(
    top: &Path,
    layout: &Layout,
    register: &Register,
    blocks: &[NewBlock],
) -> Result<()> {
    let rows = check_blocks(layout, register, blocks)?;
    let path = |block: &NewBlock| top.join(layout.spec(&block.name));
    files::make_folder(&top.join(layout.blocks))?;
    // The register comes last, so that no row is ever without its file.
    let written = blocks
        .iter()
        .try_for_each(|block| files::replace(&path(block), block.text.as_bytes()));
    written
        .and_then(|()| files::replace(&top.join(layout.register), rows.as_bytes()))
        .inspect_err(|_| {
            for block in blocks {
                files::remove(&path(block)).or_log("take back a block file");
            }
        })
}

/// Hands out ids and names that no row, no file and no earlier call has.
pub struct Names<'a> {
    top: &'a Path,
    layout: &'a Layout,
    register: &'a Register,
    highest: u64,
    width: usize,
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

    /// The number after the highest id, as wide as the others, and a name: in a compact project
    /// from the title.
    pub fn take(&mut self, title: &str) -> Result<(String, BlockName)> {
        let Self {
            top,
            layout,
            register,
            width,
            ..
        } = *self;
        loop {
            self.highest += 1;
            let id = format!("{:0width$}", self.highest);
            let slug = slug(title).filter(|_| layout.is_compact());
            let names = slug.map_or_else(
                || vec![format!("block-{id}")],
                |slug| vec![slug.clone(), format!("{slug}-{id}")],
            );
            for name in names
                .into_iter()
                .filter(|name| register.find(&id).or(register.find(name)).is_none())
            {
                let block: BlockName = name.parse()?;
                if top.join(layout.spec(&block)).symlink_metadata().is_err()
                    && self.taken.insert(name)
                {
                    return Ok((id, block));
                }
            }
        }
    }
}

/// The first words of a title, joined by hyphens. None if they would not make a name, or could pass
/// for an id.
pub fn slug(title: &str) -> Option<String> {
    const LONGEST: usize = 40;
    let (title, mut slug) = (title.to_lowercase().replace(['\'', '’'], ""), String::new());
    for word in title
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
    {
        if slug.len() + word.len() >= LONGEST {
            break;
        }
        slug.extend([if slug.is_empty() { "" } else { "-" }, word]);
    }
    Some(slug).filter(|slug| {
        slug.contains(char::is_alphabetic) && !["all", "none", "readme"].contains(&slug.as_str())
    })
}
