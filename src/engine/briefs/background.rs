//! What the rest of the project knows that bears on a turn: other blocks' logs, specs and rulings.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;
use gix::bstr::ByteSlice;

use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::project::{BlockName, Doc, instructions};
use crate::rules::{ActiveBlock, View};
use crate::state::{Event, Journal, Record, Step};
use crate::text;

/// The most other blocks that a prompt tells of, and how much it has of each.
const BLOCKS: usize = 8;
const BYTES_EACH: usize = 3000;

/// Reads the trunk and the journal for what other blocks have left behind.
#[derive(Constructor)]
pub struct Background {
    repo: Arc<Repo>,
    journal: Arc<Journal>,
}

impl Background {
    /// The session logs of the blocks that this one depends on.
    pub(super) fn dependency_logs(&self, view: &View, block: &BlockName) -> Result<Vec<Doc>> {
        let (project, mut logs) = (&view.project, Vec::new());
        let Ok(row) = view.row(block) else {
            return Ok(logs);
        };
        for name in project
            .register
            .needs(row)
            .take(BLOCKS)
            .map(|need| project.layout.log(&need.block))
        {
            logs.extend(self.text(project.commit, &name)?.map(|text| Doc {
                name,
                text: text::clip(&text, BYTES_EACH),
            }));
        }
        Ok(logs)
    }

    /// The goals that the block was planned for. Empty if it has none.
    pub(super) fn goals_of(
        &self,
        View { project, .. }: &View,
        block: &BlockName,
    ) -> Result<String> {
        const SHOWN: usize = 16 << 10;
        let goals = project
            .files
            .goals()?
            .into_iter()
            .filter(|goal| goal.blocks.contains(block));
        let shown = goals.map(|goal| match goal.in_full() {
            long if long.len() > SHOWN => {
                format!(
                    "{}\n\n(Read the rest in {}.)",
                    text::clip(&long, SHOWN),
                    project.layout.goal(&goal.name)
                )
            }
            whole => whole,
        });
        Ok(shown.collect::<Vec<_>>().join("\n\n"))
    }

    /// How the block's spec has changed on the trunk since its branch left it. Empty if it has not.
    pub(super) fn spec_change(&self, view: &View, active: ActiveBlock<'_>) -> Result<String> {
        let (repo, trunk, path) = (&self.repo, view.project.commit, active.spec_path());
        let Some(tip) = repo.branch_tip(&active.branch())? else {
            return Ok(String::new());
        };
        if repo.file_in(tip, &path)? == view.project.spec_id(active.block) {
            return Ok(String::new());
        }
        let Some(fork) = repo.merge_base(trunk, tip)? else {
            return Ok(String::new());
        };
        Ok(text::clip(
            &repo.patch(fork, trunk, &[&PathBuf::from(path)])?,
            BYTES_EACH,
        ))
    }

    /// The specs of the landed blocks whose changes this one's branch conflicts with.
    pub(super) fn conflicting_specs(&self, view: &View, block: &BlockName) -> Result<Vec<Doc>> {
        let (repo, project, mut specs) = (&self.repo, &view.project, BTreeMap::new());
        let Some(tip) = repo.branch_tip(&view.branch(block))? else {
            return Ok(Vec::new());
        };
        let conflicts = repo.merge(project.commit, tip)?.conflicts;
        for commit in repo
            .commits_since(tip, project.commit)?
            .iter()
            .take(1000)
            .filter(|_| !conflicts.is_empty())
        {
            let (Some(record), Some(&parent)) = (
                Record::all_in(&commit.message).pop(),
                commit.parents.first(),
            ) else {
                continue;
            };
            if record.block != *block
                && repo
                    .diff_commits(parent, commit.id)?
                    .iter()
                    .any(|change| conflicts.contains(&change.path))
            {
                let spec = project
                    .sound_spec(&record.block)
                    .map(|spec| text::clip(&spec.text, BYTES_EACH));
                specs.extend(spec.map(|text| (project.layout.spec(&record.block), text)));
            }
        }
        Ok(specs
            .into_iter()
            .take(BLOCKS)
            .map(|(name, text)| Doc { name, text })
            .collect())
    }

    /// The latest rulings on other blocks, oldest first, each with its matter.
    pub(super) fn other_rulings(&self, own: &BlockName) -> Result<Vec<Doc>> {
        const RULINGS: usize = 20;
        const DECISIONS: usize = 20_000;
        // The journal is read backwards, so a ruling is met before its wall.
        let (mut rulings, mut unmatched, mut seen) = (Vec::<Doc>::new(), BTreeMap::new(), 0);
        self.journal.walk(self.journal.tip()?, |decision| {
            for event in decision.events.into_iter().rev() {
                match event {
                    Event::Block { block, .. } if block == *own => {}
                    Event::Block {
                        block,
                        step: Step::Answered { text, operator, .. },
                    } if rulings.len() < RULINGS => {
                        let who = if operator { "operator" } else { "architect" };
                        let text = format!("The {who} ruled: {}", text::clip(&text, 1000));
                        rulings.push(Doc {
                            name: block.to_string(),
                            text,
                        });
                        unmatched.insert(block, rulings.len() - 1);
                    }
                    Event::Block {
                        block,
                        step: Step::Walled(wall),
                    } => {
                        if let Some(ruling) =
                            unmatched.remove(&block).and_then(|at| rulings.get_mut(at))
                        {
                            ruling.text = format!(
                                "The matter: {}\n{}",
                                text::one_line(&wall.text, 500),
                                ruling.text
                            );
                        }
                    }
                    _ => {}
                }
            }
            seen += 1;
            seen < DECISIONS && (rulings.len() < RULINGS || !unmatched.is_empty())
        })?;
        rulings.reverse();
        Ok(rulings)
    }

    /// The trunk's `CLAUDE.md`, with the files that it imports.
    pub(super) fn claude_md(&self, trunk: CommitId) -> Result<String> {
        const MOST_FILES: usize = 10;
        let (mut paths, mut texts) = (
            ["CLAUDE.md", ".claude/CLAUDE.md"]
                .map(PathBuf::from)
                .to_vec(),
            Vec::new(),
        );
        for at in 0..MOST_FILES {
            let Some(path) = paths.get(at).cloned() else {
                break;
            };
            let Some(mut text) = self.text(trunk, &path.to_string_lossy())? else {
                continue;
            };
            // A link's text is the path that it leads to.
            if self.repo.has_link(trunk, &path)? {
                text.insert(0, '@');
            }
            for import in instructions::imports(&text) {
                let import = instructions::resolve(path.parent().unwrap_or(Path::new("")), import);
                paths.extend(
                    Some(import)
                        .filter(|import| !paths.contains(import) && import.extension().is_some()),
                );
            }
            texts.push(text::clip(&text, 40 << 10));
        }
        Ok(texts.join("\n\n"))
    }

    fn text(&self, commit: CommitId, path: &str) -> Result<Option<String>> {
        let blob = self
            .repo
            .file_in(commit, path)?
            .filter(|&blob| self.repo.has_blob(blob));
        let bytes = blob
            .map(|blob| self.repo.read_at_most(blob, 1 << 20))
            .transpose()?
            .flatten();
        Ok(bytes.map(|bytes| {
            bytes
                .to_str_lossy()
                .trim_start_matches('\u{feff}')
                .to_owned()
        }))
    }
}
