//! Reads the scaffold from a repository's commits. `lint` checks the scaffold in a working tree,
//! and `seed` writes it there.

pub mod ignores;
pub mod lint;
mod project;
pub mod seed;
pub mod settings;

use std::path::Path;
use std::sync::Arc;

use quick_cache::sync::Cache;

pub use self::project::{Project, ProjectFiles};
use super::source::{decode, symlink_error, too_large, without_bom};
use super::{BlockName, Goal, Layout, Prompts, Register, Spec, Workflow, prompt, register, spec};
use crate::error::{Error, OrLog, Result};
use crate::git::{BlobId, CommitId, ContentId, Folder, Repo, TreeId};
use crate::{files, text};

/// The limit for every file of the scaffold but the register.
const FILE_BYTES: usize = spec::MAX_BYTES;

/// A commit's `workflow.toml`, and the templates that its phases may name.
#[derive(Clone)]
struct Settings {
    workflow: Arc<Workflow>,
    prompts: Arc<Prompts>,
}

/// Everything that [`Settings`] are read from, as the key that they are cached by.
#[derive(Clone, PartialEq, Eq, Hash)]
struct SettingsKey {
    /// The folder that holds the scaffold, which tells the two layouts apart.
    home: &'static str,
    workflow: Option<BlobId>,
    /// The project's own `prompts/` and `personas/`.
    template_folders: [Option<TreeId>; 2],
}

/// Where one commit keeps the scaffold. A project may move it, so that is looked up for each.
struct Home {
    layout: &'static Layout,
    /// The top of the commit's tree.
    top: Arc<Folder>,
    /// The folder that holds the scaffold: the top, or `.tron/`.
    folder: Arc<Folder>,
}

impl Home {
    /// The blob at one of the layout's paths, if the commit has it.
    fn file(&self, path: &str) -> Option<BlobId> {
        self.folder.file(self.layout.name_of(path))
    }

    /// Refuses a symbolic link at one of the layout's paths.
    fn check_no_link(&self, path: &str) -> Result<()> {
        check_no_link(&self.folder, self.layout.home, self.layout.name_of(path))
    }
}

/// Turns commits into [`Project`]s.
///
/// A run reads the trunk again and again, and little of it changes in between, so what was parsed
/// is kept by the id of the object that it came from.
pub struct Scaffold {
    repo: Arc<Repo>,
    /// The trunk's layout, or the one that the project is about to commit.
    pub layout: &'static Layout,
    /// Whether the trunk is a goal's branch, which changes how blocks land.
    is_goal_branch: bool,
    registers: Cache<(&'static str, BlobId), Arc<Register>>,
    settings: Cache<SettingsKey, Settings>,
    folders: Cache<TreeId, Arc<Folder>>,
    specs: Cache<BlobId, Arc<Spec>>,
    contents: Cache<TreeId, ContentId>,
}

impl Scaffold {
    /// Finds out the project's layout from `trunk`, the trunk's commit, or from the working tree if
    /// the trunk has none.
    pub fn new(repo: Arc<Repo>, trunk: Option<CommitId>) -> Result<Self> {
        let mut scaffold = Self {
            layout: Layout::in_folder(&repo.here.path).unwrap_or(Layout::TOP_LEVEL),
            repo,
            is_goal_branch: false,
            registers: Cache::new(4),
            settings: Cache::new(4),
            folders: Cache::new(16),
            specs: Cache::new(2048),
            contents: Cache::new(64),
        };
        if let Some(trunk) = trunk {
            scaffold.layout = scaffold.home(trunk)?.layout;
        }
        Ok(scaffold)
    }

    /// Has every commit's settings read as they hold on a goal's branch.
    pub fn on_a_goal_branch(self) -> Self {
        Self {
            is_goal_branch: true,
            ..self
        }
    }

    /// Reads the project as `commit` has it. Returns None if the commit has no register.
    pub fn project(self: &Arc<Self>, commit: CommitId) -> Result<Option<Project>> {
        let home = self.home(commit)?;
        let layout = home.layout;
        if layout.is_compact() && self.has_register_at_the_top(&home.top)? {
            return Err(Layout::two_registers());
        }
        let Some(register) = self.register_at(&home).transpose() else {
            return Ok(None);
        };
        // Of several faults, one in the settings is named first.
        let Settings { workflow, prompts } = self.settings(&home)?;
        let blocks = self.blocks(&home)?;
        let register = register?;
        let files = Arc::new(CommittedFiles {
            scaffold: Arc::clone(self),
            home,
            blocks,
        });
        Ok(Some(Project {
            commit,
            layout,
            register,
            workflow,
            prompts,
            files,
        }))
    }

    pub fn has_register(&self, commit: CommitId) -> Result<bool> {
        let home = self.home(commit)?;
        Ok(home.file(home.layout.register).is_some())
    }

    /// The register of any commit, if it has one.
    pub fn register_in(&self, commit: CommitId) -> Result<Option<Arc<Register>>> {
        self.register_at(&self.home(commit)?)
    }

    /// The settings of a commit, which need not have a register.
    pub fn workflow(&self, commit: CommitId) -> Result<Arc<Workflow>> {
        let home = self.home(commit)?;
        Ok(self.settings(&home)?.workflow)
    }

    /// The settings of a project that has none.
    pub fn default_workflow(&self) -> Result<Arc<Workflow>> {
        Workflow::parse("", &Prompts::built_in(self.layout)).map(Arc::new)
    }

    /// Parses `blob` as the file of `block`. The project's default test is not filled in.
    pub fn spec(&self, block: &BlockName, blob: BlobId) -> Result<Arc<Spec>> {
        self.specs.get_or_insert_with(&blob, || {
            let file = self.layout.spec(block);
            Spec::parse(&file, &self.read(&file, blob, spec::MAX_BYTES)?).map(Arc::new)
        })
    }

    /// The blob of a block's file in any commit.
    pub fn spec_id(&self, commit: CommitId, block: &BlockName) -> Result<Option<BlobId>> {
        let blocks = self.blocks(&self.home(commit)?)?;
        Ok(find_spec_file(&blocks, block).map(|file| file.blob))
    }

    /// Whether a commit has the block's session log.
    pub fn has_log(&self, commit: CommitId, block: &BlockName) -> Result<bool> {
        Ok(self
            .repo
            .file_in(commit, &self.layout.log(block))?
            .is_some())
    }

    /// The text of a commit's `reviews.md`, with plain line ends. It is empty if there is no such
    /// file.
    pub fn reviews(&self, commit: CommitId) -> Result<String> {
        let home = self.home(commit)?;
        let Some(blob) = home.file(home.layout.reviews) else {
            return Ok(String::new());
        };
        let bytes = self.repo.read(blob)?;
        Ok(String::from_utf8_lossy(&bytes).replace("\r\n", "\n"))
    }

    /// The id of a commit's content, which is its tree less the bookkeeping.
    pub fn content(&self, commit: CommitId) -> Result<ContentId> {
        self.content_of_tree(self.repo.tree_of(commit)?)
    }

    pub fn content_of_tree(&self, tree: TreeId) -> Result<ContentId> {
        let is_bookkeeping = |path: &str| self.layout.is_bookkeeping(Path::new(path));
        self.contents.get_or_insert_with(&tree, || {
            self.repo
                .tree_id_without(tree, self.layout.logs, is_bookkeeping)
        })
    }

    /// Finds out where `commit` keeps the scaffold.
    fn home(&self, commit: CommitId) -> Result<Home> {
        let top = self.folder(Some(self.repo.tree_of(commit)?))?;
        let inner = self.folder(top.folder(Layout::COMPACT.custom))?;
        let name = Layout::TOP_LEVEL.register;
        // Until a compact project's register is committed, a `pipeline.md` at the top may be a
        // document of its own.
        let is_compact = inner.file(name).is_some()
            || (self.layout.is_compact() && !self.has_register_at_the_top(&top)?);
        let layout = if is_compact {
            Layout::COMPACT
        } else {
            Layout::TOP_LEVEL
        };
        let folder = if is_compact { inner } else { Arc::clone(&top) };
        Ok(Home {
            layout,
            top,
            folder,
        })
    }

    /// Whether `top` has a `pipeline.md` with the register's header.
    fn has_register_at_the_top(&self, top: &Folder) -> Result<bool> {
        let Some(blob) = top.file(Layout::TOP_LEVEL.register) else {
            return Ok(false);
        };
        let bytes = self.repo.read_at_most(blob, register::MAX_BYTES)?;
        Ok(bytes.is_some_and(|bytes| register::has_header(&String::from_utf8_lossy(&bytes))))
    }

    /// Lists a tree. With no tree, the folder is empty.
    fn folder(&self, tree: Option<TreeId>) -> Result<Arc<Folder>> {
        let Some(tree) = tree else {
            return Ok(Arc::default());
        };
        self.folders
            .get_or_insert_with(&tree, || self.repo.folder(tree).map(Arc::new))
    }

    fn register_at(&self, home: &Home) -> Result<Option<Arc<Register>>> {
        let file = home.layout.register;
        let Some(blob) = home.file(file) else {
            return Ok(None);
        };
        home.check_no_link(file)?;
        home.check_no_link(home.layout.blocks)?;
        let parse =
            || Register::parse(file, self.read(file, blob, register::MAX_BYTES)?).map(Arc::new);
        self.registers
            .get_or_insert_with(&(file, blob), parse)
            .map(Some)
    }

    /// Lists the folder of block files.
    fn blocks(&self, home: &Home) -> Result<Arc<Folder>> {
        self.folder(home.folder.folder(home.layout.name_of(home.layout.blocks)))
    }

    fn settings(&self, home: &Home) -> Result<Settings> {
        let layout = home.layout;
        home.check_no_link(layout.workflow)?;
        check_no_link(&home.top, "", layout.custom)?;

        let custom = self.folder(home.top.folder(layout.custom))?;
        let key = SettingsKey {
            home: layout.home,
            workflow: home.file(layout.workflow),
            template_folders: prompt::FOLDERS.map(|name| custom.folder(name)),
        };
        self.settings.get_or_insert_with(&key, || {
            let prompts = self.prompts(layout, key.template_folders)?;
            let source = match key.workflow {
                Some(blob) => self.read(layout.workflow, blob, FILE_BYTES)?,
                None => String::new(),
            };
            let mut workflow = Workflow::parse(&source, &prompts)?;
            if self.is_goal_branch {
                workflow = workflow.on_a_goal_branch();
            }
            Ok(Settings {
                workflow: Arc::new(workflow),
                prompts: Arc::new(prompts),
            })
        })
    }

    /// Reads and checks the project's own templates, from the trees of its `prompts/` and
    /// `personas/`.
    fn prompts(&self, layout: &'static Layout, folders: [Option<TreeId>; 2]) -> Result<Prompts> {
        let mut prompts = Prompts::built_in(layout);
        for (folder, tree) in prompt::FOLDERS.into_iter().zip(folders) {
            let tree = self.folder(tree)?;
            let place = format!("{}/{folder}/", layout.custom);
            for (name, blob) in tree.files().filter(|(name, _)| name.ends_with(".md")) {
                check_no_link(&tree, &place, name)?;
                let source = self.read(&format!("{place}{name}"), blob, FILE_BYTES)?;
                prompts.custom.insert(format!("{folder}/{name}"), source);
            }
        }
        if !prompts.custom.is_empty() {
            prompts.check()?;
        }
        Ok(prompts)
    }

    /// Reads `blob` as text of at most `limit` bytes. `file` is its path, for errors.
    fn read(&self, file: &str, blob: BlobId, limit: usize) -> Result<String> {
        let bytes = self.repo.read_at_most(blob, limit)?;
        decode(file, bytes.ok_or_else(|| too_large(file, limit))?)
    }
}

/// Reads one commit's block files, goals and documents when they are asked for.
struct CommittedFiles {
    scaffold: Arc<Scaffold>,
    home: Home,
    blocks: Arc<Folder>,
}

impl ProjectFiles for CommittedFiles {
    fn spec_id(&self, block: &BlockName) -> Option<BlobId> {
        find_spec_file(&self.blocks, block).map(|file| file.blob)
    }

    fn spec(&self, block: &BlockName) -> Result<(BlobId, Arc<Spec>)> {
        let layout = self.home.layout;
        let SpecFile { name, blob } = find_spec_file(&self.blocks, block).ok_or_else(|| {
            Error::invalid(format!("{} is not on the trunk", layout.spec(block)))
                .help("write it, and commit it")
        })?;
        check_no_link(&self.blocks, &format!("{}/", layout.blocks), &name)?;
        Ok((blob, self.scaffold.spec(block, blob)?))
    }

    fn title(&self, block: &BlockName) -> Option<String> {
        let blob = self.spec_id(block)?;
        let bytes = self
            .scaffold
            .repo
            .read_at_most(blob, FILE_BYTES)
            .or_log("read a title")??;
        let title = Spec::title_of(&String::from_utf8_lossy(&bytes));
        let title = text::one_line(&title, 500);
        (!title.is_empty()).then_some(title)
    }

    fn goals(&self) -> Result<Vec<Goal>> {
        let scaffold = &self.scaffold;
        let layout = self.home.layout;
        let custom = scaffold.folder(self.home.top.folder(layout.custom))?;
        let folder = scaffold.folder(custom.folder(&files::name(Path::new(layout.goals))))?;

        let mut goals = Vec::new();
        for (file, blob) in folder.files() {
            if let Some(name) = file.strip_suffix(".md") {
                let source = scaffold.read(&layout.goal(name), blob, FILE_BYTES)?;
                goals.push(Goal::parse(name, &source));
            }
        }
        Ok(goals)
    }

    fn doc(&self, file: &str) -> Result<Option<String>> {
        const SHOWN: usize = 32 << 10;
        let Some(id) = self.home.file(file) else {
            return Ok(None);
        };
        if self.home.folder.is_link(self.home.layout.name_of(file)) {
            return Ok(Some(format!("(Read {file} in your checkout.)")));
        }
        let bytes = self.scaffold.repo.read(id)?;
        let doc = text::printable(without_bom(&String::from_utf8_lossy(&bytes)));
        let rest = if doc.len() > SHOWN {
            format!("\n\n(Read the rest in {file}.)")
        } else {
            String::new()
        };
        Ok(Some(text::clip(doc.trim(), SHOWN) + &rest))
    }
}

/// A block's file in the folder of block files.
struct SpecFile {
    /// The file's name, which may differ in case from the block's.
    name: String,
    blob: BlobId,
}

/// Finds a block's file by its exact name or, failing that, in any case.
fn find_spec_file(blocks: &Folder, block: &BlockName) -> Option<SpecFile> {
    let name = format!("{block}.md");
    if let Some(blob) = blocks.file(&name) {
        return Some(SpecFile { name, blob });
    }
    let (name, blob) = blocks
        .files()
        .find(|(other, _)| other.eq_ignore_ascii_case(&name))?;
    Some(SpecFile {
        name: name.into(),
        blob,
    })
}

/// Refuses a symbolic link called `name` in `folder`. `place` is the folder's path with its slash,
/// for the error.
fn check_no_link(folder: &Folder, place: &str, name: &str) -> Result<()> {
    if folder.is_link(name) {
        return Err(symlink_error(&format!("{place}{name}")));
    }
    Ok(())
}
