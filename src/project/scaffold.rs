//! Reads the scaffold from a repository's commits.

use std::path::Path;
use std::sync::Arc;

use super::table;
use super::{
    BlockName, Layout, Project, ProjectFiles, Prompts, Register, Spec, Workflow, block, decode,
    is_a_link, prompt, register, too_large, without_bom,
};
use crate::error::OrLog;
use crate::error::{Error, Result};
use crate::files;
use crate::git::{BlobId, CommitId, ContentId, Folder, Repo, TreeId};
use crate::project::Goal;
use crate::text;
use quick_cache::sync::Cache;

/// The limit for every file of the scaffold but the register.
pub(super) const FILE_BYTES: usize = block::MAX_BYTES;

type Settings = (Arc<Workflow>, Arc<Prompts>);
/// The layout's home, the settings' file, and the folders of prompts.
type SettingsKey = (&'static str, Option<BlobId>, [Option<TreeId>; 2]);

/// Where one commit keeps the scaffold. A project may move it, so that is looked up for each.
struct Home {
    layout: &'static Layout,
    top: Arc<Folder>,
    folder: Arc<Folder>,
}

impl Home {
    fn file(&self, path: &str) -> Option<BlobId> {
        self.folder.file(self.layout.name_of(path))
    }

    fn check_no_link(&self, paths: &[&str]) -> Result<()> {
        paths.iter().try_for_each(|path| {
            check_no_link(&self.folder, self.layout.home, &[self.layout.name_of(path)])
        })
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
    registers: Cache<(&'static str, BlobId), Arc<Register>>,
    settings: Cache<SettingsKey, Settings>,
    folders: Cache<TreeId, Arc<Folder>>,
    specs: Cache<BlobId, Arc<Spec>>,
    contents: Cache<TreeId, ContentId>,
}

impl Scaffold {
    /// `trunk` is where the trunk is, if it has a commit.
    pub fn new(repo: Arc<Repo>, trunk: Option<CommitId>) -> Result<Self> {
        let mut scaffold = Self {
            layout: Layout::in_folder(&repo.here.path).unwrap_or(Layout::TOP_LEVEL),
            repo,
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

    /// None if the commit has no register.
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
        let ((workflow, prompts), blocks, register) =
            (self.settings(&home)?, self.blocks(&home)?, register?);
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
        self.home(commit)
            .map(|home| home.file(home.layout.register).is_some())
    }

    /// The register of any commit, if it has one.
    pub fn register_in(&self, commit: CommitId) -> Result<Option<Arc<Register>>> {
        self.register_at(&self.home(commit)?)
    }

    /// The settings of a commit, which need not have a register.
    pub fn workflow(&self, commit: CommitId) -> Result<Arc<Workflow>> {
        Ok(self.settings(&self.home(commit)?)?.0)
    }

    /// The settings of a project that has none.
    pub fn default_workflow(&self) -> Result<Arc<Workflow>> {
        Workflow::parse("", &Prompts::built_in(self.layout)).map(Arc::new)
    }

    pub fn spec(&self, block: &BlockName, blob: BlobId) -> Result<Arc<Spec>> {
        self.specs.get_or_insert_with(&blob, || {
            let file = self.layout.spec(block);
            Spec::parse(&file, &self.read(&file, blob, block::MAX_BYTES)?).map(Arc::new)
        })
    }

    /// The blob of a block's file in any commit.
    pub fn spec_id(&self, commit: CommitId, block: &BlockName) -> Result<Option<BlobId>> {
        Ok(spec_among(&*self.blocks(&self.home(commit)?)?, block).map(|(_, id)| id))
    }

    /// Whether a commit has the block's session log.
    pub fn has_log(&self, commit: CommitId, block: &BlockName) -> Result<bool> {
        Ok(self
            .repo
            .file_in(commit, &self.layout.log(block))?
            .is_some())
    }

    /// The text of a commit's `reviews.md`, with plain line ends.
    pub fn reviews(&self, commit: CommitId) -> Result<String> {
        let bytes = self
            .home(commit)
            .map(|home| home.file(home.layout.reviews))?
            .map(|blob| self.repo.read(blob))
            .transpose()?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).replace("\r\n", "\n"))
    }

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

    fn home(&self, commit: CommitId) -> Result<Home> {
        let top = self.folder(Some(self.repo.tree_of(commit)?))?;
        let inner = self.folder(top.folder(Layout::COMPACT.custom))?;
        let name = Layout::TOP_LEVEL.register;
        // Until a compact project's register is committed, a `pipeline.md` at the top may be a
        // document of its own.
        let is_compact = inner.file(name).is_some()
            || (self.layout.is_compact() && !self.has_register_at_the_top(&top)?);
        let (layout, folder) = if is_compact {
            (Layout::COMPACT, inner)
        } else {
            (Layout::TOP_LEVEL, Arc::clone(&top))
        };
        Ok(Home {
            layout,
            top,
            folder,
        })
    }

    fn has_register_at_the_top(&self, top: &Folder) -> Result<bool> {
        let bytes = top
            .file(Layout::TOP_LEVEL.register)
            .map(|blob| self.repo.read_at_most(blob, register::MAX_BYTES));
        Ok(bytes
            .transpose()?
            .flatten()
            .is_some_and(|bytes| table::has_header(&String::from_utf8_lossy(&bytes))))
    }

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
        home.check_no_link(&[file, home.layout.blocks])?;
        let parse =
            || Register::parse(file, self.read(file, blob, register::MAX_BYTES)?).map(Arc::new);
        self.registers
            .get_or_insert_with(&(file, blob), parse)
            .map(Some)
    }

    fn blocks(&self, home: &Home) -> Result<Arc<Folder>> {
        self.folder(home.folder.folder(home.layout.name_of(home.layout.blocks)))
    }

    fn settings(&self, home: &Home) -> Result<Settings> {
        let layout = home.layout;
        home.check_no_link(&[layout.workflow])?;
        check_no_link(&home.top, "", &[layout.custom])?;
        let (file, custom) = (
            home.file(layout.workflow),
            self.folder(home.top.folder(layout.custom))?,
        );
        let folders = prompt::FOLDERS.map(|name| custom.folder(name));
        self.settings
            .get_or_insert_with(&(layout.home, file, folders), || {
                let prompts = self.prompts(layout, folders)?;
                let source = file
                    .map(|file| self.read(layout.workflow, file, FILE_BYTES))
                    .transpose()?;
                Ok((
                    Arc::new(Workflow::parse(&source.unwrap_or_default(), &prompts)?),
                    Arc::new(prompts),
                ))
            })
    }

    fn prompts(&self, layout: &'static Layout, folders: [Option<TreeId>; 2]) -> Result<Prompts> {
        let mut prompts = Prompts::built_in(layout);
        for (folder, tree) in prompt::FOLDERS.into_iter().zip(folders) {
            let (tree, place) = (self.folder(tree)?, format!("{}/{folder}/", layout.custom));
            for (name, blob) in tree.files().filter(|(name, _)| name.ends_with(".md")) {
                check_no_link(&tree, &place, &[name])?;
                let source = self.read(&format!("{place}{name}"), blob, FILE_BYTES)?;
                prompts.custom.insert(format!("{folder}/{name}"), source);
            }
        }
        if prompts.custom.is_empty() {
            Ok(prompts)
        } else {
            prompts.check().map(|()| prompts)
        }
    }

    fn read(&self, file: &str, blob: BlobId, limit: usize) -> Result<String> {
        decode(
            file,
            self.repo
                .read_at_most(blob, limit)?
                .ok_or_else(|| too_large(file, limit))?,
        )
    }
}

struct CommittedFiles {
    scaffold: Arc<Scaffold>,
    home: Home,
    blocks: Arc<Folder>,
}

impl ProjectFiles for CommittedFiles {
    fn spec_id(&self, block: &BlockName) -> Option<BlobId> {
        spec_among(&self.blocks, block).map(|(_, id)| id)
    }

    fn spec(&self, block: &BlockName) -> Result<(BlobId, Arc<Spec>)> {
        let layout = self.home.layout;
        let (name, id) = spec_among(&self.blocks, block).ok_or_else(|| {
            Error::invalid(format!("{} is not on the trunk", layout.spec(block)))
                .help("write it, and commit it")
        })?;
        check_no_link(&self.blocks, &format!("{}/", layout.blocks), &[&name])?;
        Ok((id, self.scaffold.spec(block, id)?))
    }

    fn title(&self, block: &BlockName) -> Option<String> {
        let blob = self
            .scaffold
            .repo
            .read_at_most(self.spec_id(block)?, FILE_BYTES)
            .or_log("read a title")??;
        Some(text::one_line(
            &block::title(&String::from_utf8_lossy(&blob)),
            500,
        ))
        .filter(|title| !title.is_empty())
    }

    fn goals(&self) -> Result<Vec<Goal>> {
        let Self {
            scaffold,
            home: Home { layout, top, .. },
            ..
        } = self;
        let custom = scaffold.folder(top.folder(layout.custom))?;
        let folder = scaffold.folder(custom.folder(&files::name(Path::new(layout.goals))))?;
        let named = folder
            .files()
            .filter_map(|(file, blob)| Some((file.strip_suffix(".md")?, blob)));
        named
            .map(|(name, blob)| {
                Ok(Goal::parse(
                    name,
                    &scaffold.read(&layout.goal(name), blob, FILE_BYTES)?,
                ))
            })
            .collect()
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
        let doc = text::printable(without_bom(&String::from_utf8_lossy(&bytes)).0);
        let rest = if doc.len() > SHOWN {
            format!("\n\n(Read the rest in {file}.)")
        } else {
            String::new()
        };
        Ok(Some(text::clip(doc.trim(), SHOWN) + &rest))
    }
}

/// The name of a block's file, which may differ in case, and its blob.
fn spec_among(blocks: &Folder, block: &BlockName) -> Option<(String, BlobId)> {
    let name = format!("{block}.md");
    match blocks.file(&name) {
        Some(id) => Some((name, id)),
        None => blocks
            .files()
            .find(|(other, _)| other.eq_ignore_ascii_case(&name))
            .map(|(name, id)| (name.into(), id)),
    }
}

fn check_no_link(folder: &Folder, place: &str, names: &[&str]) -> Result<()> {
    let link = names.iter().find(|name| folder.is_link(name));
    link.map_or(Ok(()), |name| Err(is_a_link(&format!("{place}{name}"))))
}
