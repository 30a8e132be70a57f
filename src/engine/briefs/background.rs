//! Reads what the rest of the project knows that bears on a turn: other blocks' logs, specs and
//! rulings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;
use gix::bstr::ByteSlice;

use crate::engine::gate::times;
use crate::engine::report::Changes;
use crate::error::{OrLog, Result};
use crate::git::{CommitId, Repo};
use crate::project::{BlockName, Doc, RevisedBlock, instructions};
use crate::rules::{ActiveBlock, View, plan};
use crate::state::{Event, Journal, Record, Step};
use crate::text;

/// The most other blocks that a prompt tells of.
const MAX_BLOCKS: usize = 8;
/// The most bytes that a prompt has of each log, spec or diff.
const BYTES_EACH: usize = 3000;

/// Reads the trunk and the journal for what other blocks have left behind.
#[derive(Constructor)]
pub struct Background {
    repo: Arc<Repo>,
    journal: Arc<Journal>,
    pub(super) changes: Arc<Changes>,
}

impl Background {
    /// Returns the session logs of the blocks that `block` depends on.
    pub(super) fn dependency_logs(&self, view: &View, block: &BlockName) -> Result<Vec<Doc>> {
        let project = &view.project;
        let Ok(row) = view.row(block) else {
            return Ok(Vec::new());
        };
        let mut logs = Vec::new();
        for need in project.register.needs(row).take(MAX_BLOCKS) {
            let name = project.layout.log(&need.block);
            if let Some(log) = self.read_text(project.commit, &name)? {
                let text = text::clip(&log, BYTES_EACH);
                logs.push(Doc { name, text });
            }
        }
        Ok(logs)
    }

    /// Returns the spec and the diff of the block that `block` revises. None if it revises none.
    pub(super) fn revised_block(&self, view: &View, block: &BlockName) -> Option<RevisedBlock> {
        const SHOWN: usize = 24 << 10;
        let old: &BlockName = view.revised_by(block)?;
        // A revision's own spec is one sentence, so those of the blocks behind it follow.
        let chain = std::iter::successors(Some(old), |block| view.revised_by(block));
        let specs = chain
            .take(10)
            .filter_map(|block| view.project.sound_spec(block));
        let specs: Vec<String> = specs.map(|spec| spec.text.clone()).collect();
        // A shallow or rewritten history may have lost the landing.
        let diff = self.changes.patch(view, old, SHOWN);
        Some(RevisedBlock {
            name: view.project.layout.spec(old),
            spec: text::clip(&specs.join("\n"), SHOWN),
            diff: diff.or_log("find the revised change").unwrap_or_default(),
        })
    }

    /// How long the project's suite took when it last ran, in words. None if it never has.
    pub(super) fn suite_time(&self, view: &View) -> Option<String> {
        let command: &str = plan::whole_check(&view.project)?;
        times::last_time(&self.repo, command).map(text::duration)
    }

    /// Returns the text of the goals that `block` was planned for, which is empty if it has none.
    pub(super) fn goals_of(&self, view: &View, block: &BlockName) -> Result<String> {
        const SHOWN: usize = 16 << 10;
        let project = &view.project;
        let mut texts = Vec::new();
        for goal in project.files.goals()? {
            if !goal.blocks.contains(block) {
                continue;
            }
            let whole = goal.in_full();
            if whole.len() > SHOWN {
                let start = text::clip(&whole, SHOWN);
                let path = project.layout.goal(&goal.name);
                texts.push(format!("{start}\n\n(Read the rest in {path}.)"));
            } else {
                texts.push(whole);
            }
        }
        Ok(texts.join("\n\n"))
    }

    /// Returns the diff of the block's spec on the trunk since its branch left the trunk. The diff
    /// is empty if the spec has not changed.
    pub(super) fn spec_change(&self, view: &View, active: ActiveBlock<'_>) -> Result<String> {
        let repo = &self.repo;
        let trunk = view.project.commit;
        let path = active.spec_path();
        let Some(tip) = repo.branch_tip(&active.branch())? else {
            return Ok(String::new());
        };
        if repo.file_in(tip, &path)? == view.project.spec_id(active.block) {
            return Ok(String::new());
        }
        let Some(fork) = repo.merge_base(trunk, tip)? else {
            return Ok(String::new());
        };
        let patch = repo.patch(fork, trunk, &[&PathBuf::from(path)])?;
        Ok(text::clip(&patch, BYTES_EACH))
    }

    /// Returns the specs of the landed blocks whose changes conflict with the branch of `block`.
    pub(super) fn conflicting_specs(&self, view: &View, block: &BlockName) -> Result<Vec<Doc>> {
        let repo = &self.repo;
        let project = &view.project;
        let Some(tip) = repo.branch_tip(&view.branch(block))? else {
            return Ok(Vec::new());
        };
        let conflicts = repo.merge(project.commit, tip)?.conflicts;
        let commits = repo.commits_since(tip, project.commit)?;
        if conflicts.is_empty() {
            return Ok(Vec::new());
        }

        let mut specs = BTreeMap::new();
        for commit in commits.iter().take(1000) {
            let Some(record) = Record::all_in(&commit.message).pop() else {
                continue;
            };
            let Some(&parent) = commit.parents.first() else {
                continue;
            };
            if record.block == *block {
                continue;
            }
            let changes = repo.diff_commits(parent, commit.id)?;
            let is_in_conflict = changes
                .iter()
                .any(|change| conflicts.contains(&change.path));
            if is_in_conflict && let Some(spec) = project.sound_spec(&record.block) {
                let text = text::clip(&spec.text, BYTES_EACH);
                specs.insert(project.layout.spec(&record.block), text);
            }
        }
        Ok(specs
            .into_iter()
            .take(MAX_BLOCKS)
            .map(|(name, text)| Doc { name, text })
            .collect())
    }

    /// Returns the latest rulings on blocks other than `own`, oldest first, each with the wall that
    /// it answered.
    pub(super) fn other_rulings(&self, own: &BlockName) -> Result<Vec<Doc>> {
        const MAX_RULINGS: usize = 20;
        const MAX_DECISIONS_READ: usize = 20_000;
        let mut rulings = Vec::<Doc>::new();
        // The journal is read backwards, so a ruling is met before its wall. This holds, for each
        // block, the index of the ruling whose wall is still to come.
        let mut unmatched = BTreeMap::new();
        let mut seen = 0;
        self.journal.walk(self.journal.tip()?, |decision| {
            for event in decision.events.into_iter().rev() {
                let Event::Block { block, step } = event else {
                    continue;
                };
                if block == *own {
                    continue;
                }
                match step {
                    Step::Answered { text, operator, .. } if rulings.len() < MAX_RULINGS => {
                        let who = if operator { "operator" } else { "architect" };
                        let text = format!("The {who} ruled: {}", text::clip(&text, 1000));
                        rulings.push(Doc {
                            name: block.to_string(),
                            text,
                        });
                        unmatched.insert(block, rulings.len() - 1);
                    }
                    Step::Walled(wall) => {
                        let index = unmatched.remove(&block);
                        if let Some(ruling) = index.and_then(|index| rulings.get_mut(index)) {
                            let matter = text::one_line(&wall.text, 500);
                            ruling.text = format!("The matter: {matter}\n{}", ruling.text);
                        }
                    }
                    _ => {}
                }
            }
            seen += 1;
            seen < MAX_DECISIONS_READ && (rulings.len() < MAX_RULINGS || !unmatched.is_empty())
        })?;
        rulings.reverse();
        Ok(rulings)
    }

    /// Returns the text of the trunk's `CLAUDE.md`, followed by the files that it imports.
    pub(super) fn claude_md(&self, trunk: CommitId) -> Result<String> {
        const MOST_FILES: usize = 10;
        let mut paths = ["CLAUDE.md", ".claude/CLAUDE.md"]
            .map(PathBuf::from)
            .to_vec();
        let mut texts = Vec::new();
        for at in 0..MOST_FILES {
            let Some(path) = paths.get(at).cloned() else {
                break;
            };
            let Some(mut text) = self.read_text(trunk, &path.to_string_lossy())? else {
                continue;
            };
            // A link's text is the path that it leads to.
            if self.repo.has_link(trunk, &path)? {
                text.insert(0, '@');
            }
            for import in instructions::imports(&text) {
                let import = instructions::resolve(path.parent().unwrap_or(Path::new("")), import);
                if !paths.contains(&import) && import.extension().is_some() {
                    paths.push(import);
                }
            }
            texts.push(text::clip(&text, 40 << 10));
        }
        Ok(texts.join("\n\n"))
    }

    /// Reads a file of `commit` as text, without any byte order mark. Returns None if there is no
    /// such file, or if it is over 1 MiB.
    fn read_text(&self, commit: CommitId, path: &str) -> Result<Option<String>> {
        let blob = self.repo.file_in(commit, path)?;
        let Some(blob) = blob.filter(|&blob| self.repo.has_blob(blob)) else {
            return Ok(None);
        };
        let Some(bytes) = self.repo.read_at_most(blob, 1 << 20)? else {
            return Ok(None);
        };
        let text = bytes.to_str_lossy();
        Ok(Some(text.trim_start_matches('\u{feff}').to_owned()))
    }
}
