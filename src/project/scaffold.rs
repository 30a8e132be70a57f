//! Reads the scaffold from a repository's commits.

use std::path::Path;
use std::sync::Arc;

use quick_cache::sync::Cache;

use super::{
    BlockName, Layout, Project, ProjectFiles, Prompts, Register, Spec, Workflow, block, decode, is_a_link, prompt,
    register, too_large, without_bom,
};
use crate::error::{Error, Result};
use crate::git::{BlobId, CommitId, ContentId, Folder, Repo, TreeId};
use crate::text;

/// The limit for every file of the scaffold but the register.
pub(super) const FILE_BYTES: usize = block::MAX_BYTES;

type Settings = (Arc<Workflow>, Arc<Prompts>);

/// Turns commits into [`Project`]s.
///
/// A run reads the trunk again and again, and little of it changes in between, so what was parsed is kept by the id of
/// the object that it came from.
pub struct Scaffold {
    repo: Arc<Repo>,
    pub layout: &'static Layout,
    registers: Cache<BlobId, Arc<Register>>,
    settings: Cache<(Option<BlobId>, Option<TreeId>), Settings>,
    folders: Cache<TreeId, Arc<Folder>>,
    specs: Cache<BlobId, Arc<Spec>>,
    contents: Cache<TreeId, ContentId>,
}

impl Scaffold {
    pub fn new(repo: Arc<Repo>, layout: &'static Layout) -> Self {
        Self {
            repo,
            layout,
            registers: Cache::new(4),
            settings: Cache::new(4),
            folders: Cache::new(4),
            specs: Cache::new(2048),
            contents: Cache::new(64),
        }
    }

    /// None if the commit has no register.
    pub fn project(self: &Arc<Self>, commit: CommitId) -> Result<Option<Project>> {
        let (layout, top) = (self.layout, self.top(commit)?);
        let Some(register) = top.file(layout.register) else { return Ok(None) };
        check_no_link(&top, "", &[layout.register, layout.blocks])?;
        let (workflow, prompts) = self.settings(&top)?;
        let (register, blocks) = (self.register(register)?, self.blocks(&top)?);
        let files = Arc::new(CommittedFiles { scaffold: Arc::clone(self), top, blocks });
        Ok(Some(Project { commit, layout, register, workflow, prompts, files }))
    }

    pub fn has_register(&self, commit: CommitId) -> Result<bool> {
        Ok(self.top(commit)?.file(self.layout.register).is_some())
    }

    pub fn register(&self, blob: BlobId) -> Result<Arc<Register>> {
        let file = self.layout.register;
        let parse = || Register::parse(file, self.read(file, blob, register::MAX_BYTES)?).map(Arc::new);
        self.registers.get_or_insert_with(&blob, parse)
    }

    /// The register of any commit, if it has one.
    pub fn register_in(&self, commit: CommitId) -> Result<Option<Arc<Register>>> {
        self.top(commit)?.file(self.layout.register).map(|blob| self.register(blob)).transpose()
    }

    /// The settings of a commit, which need not have a register.
    pub fn workflow(&self, commit: CommitId) -> Result<Arc<Workflow>> {
        Ok(self.settings(&self.top(commit)?)?.0)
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
        Ok(spec_among(&*self.blocks(&self.top(commit)?)?, block).map(|(_, id)| id))
    }

    /// Whether a commit has the block's session log.
    pub fn has_log(&self, commit: CommitId, block: &BlockName) -> Result<bool> {
        Ok(self.repo.file_in(commit, &self.layout.log(block))?.is_some())
    }

    /// The text of a commit's `reviews.md`, with plain line ends.
    pub fn reviews(&self, commit: CommitId) -> Result<String> {
        let bytes = self.repo.file_in(commit, self.layout.reviews)?.map(|blob| self.repo.read(blob)).transpose()?;
        Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).replace("\r\n", "\n"))
    }

    pub fn content(&self, commit: CommitId) -> Result<ContentId> {
        self.content_of_tree(self.repo.tree_of(commit)?)
    }

    pub fn content_of_tree(&self, tree: TreeId) -> Result<ContentId> {
        let is_bookkeeping = |path: &str| self.layout.is_bookkeeping(Path::new(path));
        self.contents.get_or_insert_with(&tree, || self.repo.tree_id_without(tree, self.layout.logs, is_bookkeeping))
    }

    fn top(&self, commit: CommitId) -> Result<Folder> {
        self.repo.folder(self.repo.tree_of(commit)?)
    }

    fn blocks(&self, top: &Folder) -> Result<Arc<Folder>> {
        let Some(tree) = top.folder(self.layout.blocks) else { return Ok(Arc::default()) };
        self.folders.get_or_insert_with(&tree, || self.repo.folder(tree).map(Arc::new))
    }

    fn settings(&self, top: &Folder) -> Result<Settings> {
        let layout = self.layout;
        check_no_link(top, "", &[layout.workflow, layout.custom])?;
        let (file, custom) = (top.file(layout.workflow), top.folder(layout.custom));
        self.settings.get_or_insert_with(&(file, custom), || {
            let prompts = custom.map_or_else(|| Ok(Prompts::built_in(layout)), |custom| self.prompts(custom))?;
            let source = file.map(|file| self.read(layout.workflow, file, FILE_BYTES)).transpose()?;
            Ok((Arc::new(Workflow::parse(&source.unwrap_or_default(), &prompts)?), Arc::new(prompts)))
        })
    }

    fn prompts(&self, custom: TreeId) -> Result<Prompts> {
        let (mut prompts, custom) = (Prompts::built_in(self.layout), self.repo.folder(custom)?);
        for folder in prompt::FOLDERS {
            let Some(tree) = custom.folder(folder) else { continue };
            let (tree, place) = (self.repo.folder(tree)?, format!("{}/{folder}/", self.layout.custom));
            for (name, blob) in tree.files().filter(|(name, _)| name.ends_with(".md")) {
                check_no_link(&tree, &place, &[name])?;
                let source = self.read(&format!("{place}{name}"), blob, FILE_BYTES)?;
                prompts.custom.insert(format!("{folder}/{name}"), source);
            }
        }
        prompts.check().map(|()| prompts)
    }

    fn read(&self, file: &str, blob: BlobId, limit: usize) -> Result<String> {
        decode(file, self.repo.read_at_most(blob, limit)?.ok_or_else(|| too_large(file, limit))?)
    }
}

struct CommittedFiles {
    scaffold: Arc<Scaffold>,
    top: Folder,
    blocks: Arc<Folder>,
}

impl ProjectFiles for CommittedFiles {
    fn spec_id(&self, block: &BlockName) -> Option<BlobId> {
        spec_among(&self.blocks, block).map(|(_, id)| id)
    }

    fn spec(&self, block: &BlockName) -> Result<(BlobId, Arc<Spec>)> {
        let layout = self.scaffold.layout;
        let (name, id) = spec_among(&self.blocks, block).ok_or_else(|| {
            Error::invalid(format!("{} is not on the trunk", layout.spec(block))).help("write it, and commit it")
        })?;
        check_no_link(&self.blocks, &format!("{}/", layout.blocks), &[&name])?;
        Ok((id, self.scaffold.spec(block, id)?))
    }

    fn doc(&self, file: &str) -> Result<Option<String>> {
        const SHOWN: usize = 32 << 10;
        let Some(id) = self.top.file(file) else { return Ok(None) };
        if self.top.is_link(file) {
            return Ok(Some(format!("(Read {file} in your checkout.)")));
        }
        let bytes = self.scaffold.repo.read(id)?;
        let doc = text::printable(without_bom(&String::from_utf8_lossy(&bytes)).0);
        let rest = if doc.len() > SHOWN { format!("\n\n(Read the rest in {file}.)") } else { String::new() };
        Ok(Some(text::clip(doc.trim(), SHOWN) + &rest))
    }
}

/// The name of a block's file, which may differ in case, and its blob.
fn spec_among(blocks: &Folder, block: &BlockName) -> Option<(String, BlobId)> {
    let name = format!("{block}.md");
    match blocks.file(&name) {
        Some(id) => Some((name, id)),
        None => blocks.files().find(|(other, _)| other.eq_ignore_ascii_case(&name)).map(|(name, id)| (name.into(), id)),
    }
}

fn check_no_link(folder: &Folder, place: &str, names: &[&str]) -> Result<()> {
    let link = names.iter().find(|name| folder.is_link(name));
    link.map_or(Ok(()), |name| Err(is_a_link(&format!("{place}{name}"))))
}
