//! Works out the values that prompts are filled in with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;
use serde_json::json;

use super::Background;
use crate::engine::proof::{Part, Split};
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::project::{Doc, Duty, PromptValues, Role, Row, Spec, WallValues, Word};
use crate::rules::{self, ActiveBlock, Standing, View};
use crate::state::{Attested, Cause, Landing, ProofResult};
use crate::text;

/// Reads the project and a block's history for what an agent should be told.
#[derive(Constructor)]
pub struct PromptFiller {
    repo: Arc<Repo>,
    pub(super) background: Background,
}

impl PromptFiller {
    /// The values for the turn of `active` that `word` would close, and that is taken in `dir`.
    pub(super) fn for_block(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        word: Word,
        dir: &Path,
    ) -> Result<PromptValues> {
        let (
            ActiveBlock {
                block, progress, ..
            },
            phase,
        ) = (active, active.phase());
        let (spec_id, spec) = view.project.spec(block)?;
        let feedback = progress
            .feedback
            .as_ref()
            .filter(|_| !progress.is_feedback_stale(Some(spec_id)));
        let spec_diff = self.background.spec_change(view, active)?;
        let mut values = PromptValues {
            persona: phase.persona.clone(),
            assign: phase.assign.clone(),
            note: phase.note.clone(),
            claim: Some(phase.word),
            block: Some(block.clone()),
            branch: active.branch(),
            phase: phase.id.clone(),
            spec_path: active.spec_path(),
            spec: spec.text.clone(),
            criteria: spec.criteria.clone(),
            test: spec.test_command(),
            trunk_test: spec.trunk_test_command(),
            test_first: spec.test_first,
            proof_level: spec.proof.unwrap_or(active.workflow.gate.proof),
            changes_tests: active.tests_that_may_change(&spec)?.patterns,
            protected: rules::off_limits(view.project.layout, &spec),
            editable: spec.editable.patterns.clone(),
            log: active.log_path(),
            landed: progress.landing.is_some(),
            commit: progress.cleared.map(CommitId::short).unwrap_or_default(),
            observed: progress.test_first.clone(),
            evidence: progress.evidence.clone().unwrap_or_default(),
            feedback: feedback.cloned().unwrap_or_default(),
            sent_back: progress.sent_back,
            spec_changed: !spec_diff.is_empty()
                || progress.briefed_on.is_some_and(|then| then != spec_id),
            spec_diff,
            cut_short: progress.cut_short.clone(),
            unreadable: progress
                .unreadable
                .as_ref()
                .map(|unreadable| json!(unreadable)),
            report: [progress.report.as_str(), &progress.summary]
                .join("\n\n")
                .trim()
                .to_owned(),
            findings: progress
                .findings
                .clone()
                .map(|(_, findings)| findings)
                .unwrap_or_default(),
            denied: progress.denied.clone(),
            goal: self.background.goals_of(view, block)?,
            rulings: progress
                .rulings
                .iter()
                .map(|ruling| json!(ruling))
                .collect(),
            ..self.for_project(view, word, dir)?
        };
        match (&phase.duty, progress.stage.wall()) {
            (_, Some(wall)) if word == Word::Answer => {
                let text = if wall.cause == Cause::Question {
                    wall.text.clone()
                } else {
                    wall.to_string()
                };
                values.wall = Some(WallValues {
                    cause: json!(wall.cause),
                    text,
                    role: phase.role(),
                    word: active.expected(),
                });
                (values.persona, values.assign, values.note) =
                    (Role::Architect.to_string(), "wall".to_owned(), None);
                values.other_rulings = self.background.other_rulings(block)?;
            }
            (Duty::Work { bounce, .. }, _) => {
                let rejected_in = progress.findings.as_ref().filter(|_| !progress.challenged);
                values.follow_ups.extend(rejected_in.map(|(phase, _)| {
                    match &active.flow.phase(phase).duty {
                        Duty::Verdict { fix, .. } => fix.clone(),
                        Duty::Work { .. } => "fix".to_owned(),
                    }
                }));
                values.follow_ups.extend(feedback.map(|_| bounce.clone()));
                values.messages.clone_from(&progress.unheard);
                if phase.builds() && !progress.challenged {
                    values.dependency_logs = self.background.dependency_logs(view, block)?;
                }
                if progress.conflict.is_some() {
                    values.conflicting_specs = self.background.conflicting_specs(view, block)?;
                }
                if progress.challenged {
                    values.assign = "challenge".to_owned();
                }
            }
            (Duty::Verdict { .. }, _) => self.add_change(active, &spec, &mut values)?,
        }
        Ok(values)
    }

    pub(super) fn for_aide(&self, view: &View, dir: &Path) -> Result<PromptValues> {
        let standings = view.standings();
        let describe = |row: &Row| {
            let waiting: Vec<&str> = standings
                .waiting_on(row)
                .map(|need| need.id.as_str())
                .collect();
            let state = if waiting.is_empty() {
                "ready".to_owned()
            } else {
                format!("after {}", waiting.join(", "))
            };
            format!("{} {} ({state})", row.id, row.block)
        };
        Ok(PromptValues {
            fresh: true,
            persona: Role::Aide.to_string(),
            assign: "advice".to_owned(),
            open_blocks: standings
                .rows(Standing::Todo)
                .take(100)
                .map(describe)
                .collect(),
            ..self.for_project(view, Word::Advice, dir)?
        })
    }

    fn for_project(
        &self,
        View {
            project, viewpoint, ..
        }: &View,
        word: Word,
        dir: &Path,
    ) -> Result<PromptValues> {
        let mut docs = Vec::new();
        for name in [
            project.layout.context,
            project.layout.principles,
            project.layout.playbook,
        ] {
            docs.extend(project.files.doc(name)?.map(|text| Doc {
                name: name.to_owned(),
                text,
            }));
        }
        let mut instructions = Vec::new();
        for name in ["AGENTS.md", "CLAUDE.md"]
            .into_iter()
            .filter(|_| project.layout.is_compact())
        {
            instructions.extend(
                self.repo
                    .file_in(project.commit, name)?
                    .map(|_| name.to_owned()),
            );
        }
        // In a team the local branch may be behind the trunk, or beside it.
        let is_current = viewpoint.team.is_none()
            || self.repo.branch_tip(&viewpoint.trunk)? == Some(project.commit);
        Ok(PromptValues {
            role: Some(word.role()),
            word: Some(word),
            docs,
            instructions,
            lean: project.workflow.is_lean,
            playbook: project.layout.playbook.to_owned(),
            blocks_dir: project.layout.blocks.to_owned(),
            policy: project.tolerated_findings()?,
            trunk: if is_current {
                viewpoint.trunk.clone()
            } else {
                project.commit.to_string()
            },
            dir: dir.display().to_string(),
            time_limit: time_in_words(project.workflow.limits.turn_seconds.get()),
            doc_paths: project.workflow.gate.docs.patterns.clone(),
            ..PromptValues::default()
        })
    }

    /// Adds what a reviewer is to look at.
    fn add_change(
        &self,
        active: ActiveBlock<'_>,
        spec: &Spec,
        values: &mut PromptValues,
    ) -> Result<()> {
        let Some(attested) = &active.progress.attested else {
            return Ok(());
        };
        let base = match &active.progress.landing {
            Some(landing) if landing.outside => self.base_without(attested, landing)?,
            _ => attested.base,
        };
        let (commands, progress) = (
            [
                &values.test,
                &values.trunk_test,
                &active.workflow.gate.verify,
            ],
            active.progress,
        );
        let commands: Vec<&str> = commands.into_iter().flatten().map(String::as_str).collect();
        let split = Split::new(
            &self.repo,
            active.workflow,
            &commands,
            base,
            attested.commit,
        )?;
        let may_change = active.tests_that_may_change(spec)?;
        let old_tests = split
            .parts
            .iter()
            .filter(|part| part.bears_on_old_tests())
            .take(200);
        let (runner, tests): (Vec<&Part>, Vec<&Part>) =
            old_tests.partition(|part| part.changes_the_runner());
        let (allowed, others): (Vec<&Part>, Vec<&Part>) = tests
            .into_iter()
            .partition(|part| may_change.covers(part.path()));
        let line = |part: &Part| {
            format!(
                "{} ({})",
                part.path().display(),
                if part.change.new.is_some() {
                    "changed"
                } else {
                    "deleted"
                }
            )
        };
        values.changed_tests = others.into_iter().map(line).collect();
        (values.changed_runner, values.runner_diff) = self.show(base, attested.commit, &runner)?;
        (values.allowed_tests, values.allowed_diff) = self.show(base, attested.commit, &allowed)?;
        if let Some(rejected) = progress
            .rejected
            .filter(|&old| progress.findings.is_some() && self.repo.has(old))
        {
            // Only the block's own files, since the trunk may have been merged in.
            let before = self.repo.diff_commits(
                self.repo.merge_base(base, rejected)?.unwrap_or(base),
                rejected,
            )?;
            let own = before
                .iter()
                .chain(split.parts.iter().map(|part| &part.change))
                .map(|change| &change.path);
            let paths: Vec<&PathBuf> = own.take(400).collect();
            (values.rejected, values.since_rejection) = (
                rejected.short(),
                self.patch(rejected, attested.commit, &paths)?,
            );
        }
        values.test_output.clone_from(&progress.output);
        if let Some(proof) = &progress.proof {
            values.proof = proof.lines();
            values.unneeded = proof
                .changes
                .as_ref()
                .map(|changes| changes.unneeded.clone())
                .unwrap_or_default();
            values.need_is_measured = proof.new_tests.as_ref().is_some_and(|check| {
                matches!(check.result, ProofResult::Passed | ProofResult::Failed)
            });
        }
        (values.base, values.diffstat) = (base.short(), self.repo.diffstat(base, attested.commit)?);
        Ok(())
    }

    /// The names of some changed files, and their diff.
    fn show(
        &self,
        base: CommitId,
        head: CommitId,
        parts: &[&Part],
    ) -> Result<(Vec<String>, String)> {
        let paths: Vec<&PathBuf> = parts.iter().map(|part| part.path()).collect();
        Ok((
            paths
                .iter()
                .map(|path| path.display().to_string())
                .collect(),
            self.patch(base, head, &paths)?,
        ))
    }

    /// The diff of some files, cut to fit a prompt.
    fn patch(&self, base: CommitId, head: CommitId, paths: &[&PathBuf]) -> Result<String> {
        const SHOWN: usize = 16 << 10;
        let patch = if paths.is_empty() {
            String::new()
        } else {
            self.repo.patch(base, head, paths)?
        };
        Ok(text::clip(&patch, SHOWN)
            + if patch.len() > SHOWN {
                "\n(git diff has the rest.)"
            } else {
                ""
            })
    }

    /// What to measure a block from that is on the trunk already: its base, less what it brought
    /// there.
    fn base_without(&self, attested: &Attested, landing: &Landing) -> Result<CommitId> {
        let (repo, onto) = (&self.repo, landing.onto.unwrap_or(landing.before));
        if attested.base != landing.commit && repo.contains(attested.base, landing.commit)? {
            let undone = repo.merge(
                attested.base,
                repo.write_scratch(repo.tree_of(onto)?, &[landing.commit])?,
            )?;
            if undone.conflicts.is_empty() {
                return repo.write_scratch(undone.tree, &[attested.base]);
            }
        }
        repo.fork_point(onto, attested.commit)
    }
}

fn time_in_words(seconds: u32) -> String {
    if seconds < 120 {
        text::count(seconds as usize, "second")
    } else {
        format!("{} minutes", seconds / 60)
    }
}
