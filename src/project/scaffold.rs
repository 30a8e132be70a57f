//! Reads the scaffold: from a commit for every command, and from the working tree for `lint`.

use std::sync::Arc;

use quick_cache::sync::Cache;

use super::paths::{BLOCKS, CUSTOM, POLICY, REGISTER, WORKFLOW};
use super::{BlockName, Prompts, Register, Row, Spec, Workflow, block, decode, is_a_link, prompt, register, too_large};
use crate::error::{Error, Result};
use crate::git::{BlobId, CommitId, Folder, Repo, TreeId};
use crate::text;

/// The limit for every file of the scaffold but the register.
pub(super) const FILE_BYTES: usize = block::MAX_BYTES;

type Settings = (Arc<Workflow>, Arc<Prompts>);

/// Reads projects from a repository's commits.
pub struct Scaffold {
    registers: Cache<BlobId, Arc<Register>>,
    workflows: Cache<(Option<BlobId>, Option<TreeId>), Settings>,
    folders: Cache<TreeId, Arc<Folder>>,
    specs: Cache<BlobId, Arc<Spec>>,
}

impl Default for Scaffold {
    fn default() -> Self {
        Self { registers: Cache::new(4), workflows: Cache::new(4), folders: Cache::new(4), specs: Cache::new(2048) }
    }
}

/// The scaffold as one commit has it.
#[derive(Clone)]
pub struct Project<'a> {
    repo: &'a Repo,
    scaffold: &'a Scaffold,
    pub commit: CommitId,
    pub register: Arc<Register>,
    pub workflow: Arc<Workflow>,
    pub prompts: Arc<Prompts>,
    top: Arc<Folder>,
    blocks: Arc<Folder>,
}

impl Scaffold {
    /// None if the commit has no register.
    pub fn project<'a>(&'a self, repo: &'a Repo, commit: CommitId) -> Result<Option<Project<'a>>> {
        let top = Arc::new(repo.folder(repo.tree_of(commit)?)?);
        let Some(register) = top.file(REGISTER) else { return Ok(None) };
        check_no_link(&top, "", [REGISTER, BLOCKS])?;
        let (workflow, prompts) = self.settings(repo, &top)?;
        let (register, blocks) = (self.register(repo, register)?, self.blocks(repo, &top)?);
        Ok(Some(Project { repo, scaffold: self, commit, register, workflow, prompts, top, blocks }))
    }

    pub fn register(&self, repo: &Repo, blob: BlobId) -> Result<Arc<Register>> {
        self.registers.get_or_insert_with(&blob, || {
            Register::parse(read(repo, REGISTER, blob, register::MAX_BYTES)?).map(Arc::new)
        })
    }

    /// The settings of a commit, which need not have a register.
    pub fn workflow(&self, repo: &Repo, commit: CommitId) -> Result<Arc<Workflow>> {
        Ok(self.settings(repo, &repo.folder(repo.tree_of(commit)?)?)?.0)
    }

    pub fn spec(&self, repo: &Repo, block: &BlockName, blob: BlobId) -> Result<Arc<Spec>> {
        let file = block.spec_path();
        self.specs
            .get_or_insert_with(&blob, || Spec::parse(&file, &read(repo, &file, blob, block::MAX_BYTES)?).map(Arc::new))
    }

    /// The blob of a block's file in any commit.
    pub fn spec_id(&self, repo: &Repo, commit: CommitId, block: &BlockName) -> Result<Option<BlobId>> {
        Ok(spec_among(&*self.blocks(repo, &repo.folder(repo.tree_of(commit)?)?)?, block).map(|(_, id)| id))
    }

    fn blocks(&self, repo: &Repo, top: &Folder) -> Result<Arc<Folder>> {
        top.folder(BLOCKS).map_or_else(
            || Ok(Arc::default()),
            |id| self.folders.get_or_insert_with(&id, || repo.folder(id).map(Arc::new)),
        )
    }

    fn settings(&self, repo: &Repo, top: &Folder) -> Result<Settings> {
        check_no_link(top, "", [WORKFLOW, CUSTOM])?;
        let (file, custom) = (top.file(WORKFLOW), top.folder(CUSTOM));
        self.workflows.get_or_insert_with(&(file, custom), || {
            let prompts = custom.map_or_else(|| Ok(Prompts::default()), |custom| read_prompts(repo, custom))?;
            let source = file.map(|file| read(repo, WORKFLOW, file, FILE_BYTES)).transpose()?;
            Ok((Arc::new(Workflow::parse(&source.unwrap_or_default(), &prompts)?), Arc::new(prompts)))
        })
    }
}

impl Project<'_> {
    /// The row that someone means by `name`.
    pub fn find(&self, name: &str) -> Result<&Row> {
        self.register.find(name).ok_or_else(|| {
            Error::invalid(format!("the trunk's {REGISTER} has no block `{}`", text::one_line(name, 120)))
                .help("git tron status lists the blocks; a new one counts once it is committed")
        })
    }

    /// The blob of a block's file. It names the version of the spec that a verdict is bound to.
    pub fn spec_id(&self, block: &BlockName) -> Option<BlobId> {
        spec_among(&self.blocks, block).map(|(_, id)| id)
    }

    pub fn spec(&self, block: &BlockName) -> Result<(BlobId, Arc<Spec>)> {
        let (name, id) = spec_among(&self.blocks, block).ok_or_else(|| {
            Error::invalid(format!("{} is not on the trunk", block.spec_path())).help("write it, and commit it")
        })?;
        check_no_link(&self.blocks, "blocks/", [&*name])?;
        Ok((id, self.scaffold.spec(self.repo, block, id)?))
    }

    pub fn has(&self, file: &str) -> bool {
        self.top.file(file).is_some()
    }

    /// One of the core docs, for a prompt.
    pub fn doc(&self, file: &str) -> Result<Option<String>> {
        const SHOWN: usize = 32 << 10;
        let Some(id) = self.top.file(file) else { return Ok(None) };
        if self.top.is_link(file) {
            return Ok(Some(format!("(Read {file} in your checkout.)")));
        }
        let bytes = self.repo.read(id)?;
        let doc = text::printable(super::without_bom(&String::from_utf8_lossy(&bytes)).0);
        let rest = if doc.len() > SHOWN { format!("\n\n(Read the rest in {file}.)") } else { String::new() };
        Ok(Some(text::clip(doc.trim(), SHOWN) + &rest))
    }

    /// The findings that a reviewer may let pass.
    pub fn tolerated_findings(&self) -> Result<String> {
        let policy = self.doc(POLICY)?.unwrap_or_default();
        Ok(block::directive(&policy, "findings").map_or("none", |(value, _)| value).to_owned())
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

fn check_no_link<const N: usize>(folder: &Folder, path: &str, names: [&str; N]) -> Result<()> {
    let link = names.into_iter().find(|name| folder.is_link(name));
    link.map_or(Ok(()), |name| Err(is_a_link(&format!("{path}{name}"))))
}

fn read(repo: &Repo, file: &str, blob: BlobId, limit: usize) -> Result<String> {
    decode(file, repo.read_at_most(blob, limit)?.ok_or_else(|| too_large(file, limit))?)
}

fn read_prompts(repo: &Repo, custom: TreeId) -> Result<Prompts> {
    let (mut prompts, custom) = (Prompts::default(), repo.folder(custom)?);
    for folder in prompt::FOLDERS {
        let Some(tree) = custom.folder(folder) else { continue };
        let tree = repo.folder(tree)?;
        for (name, blob) in tree.files().filter(|(name, _)| name.ends_with(".md")) {
            check_no_link(&tree, &format!("{CUSTOM}/{folder}/"), [name])?;
            let path = format!("{folder}/{name}");
            prompts.custom.insert(path.clone(), read(repo, &format!("{CUSTOM}/{path}"), blob, FILE_BYTES)?);
        }
    }
    prompts.check().map(|()| prompts)
}
