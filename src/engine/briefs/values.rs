//! Works out the values that prompts are filled in with.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use derive_more::Constructor;
use serde_json::json;

use super::Background;
use crate::engine::proof::{Part, Split};
use crate::error::Result;
use crate::git::{CommitId, Repo};
use crate::project::paths::PathSet;
use crate::project::{Doc, Duty, GateSettings, PromptValues, Role, Row, Spec, WallValues, Word};
use crate::rules::{self, ActiveBlock, Check, Standing, View};
use crate::state::{Attested, Cause, Landing, Progress, Proof, ProofResult, Wall};
use crate::text;

/// The two commits that a diff compares.
#[derive(Clone, Copy)]
struct DiffRange {
    base: CommitId,
    head: CommitId,
}

/// Reads the project and a block's history for what an agent should be told.
#[derive(Constructor)]
pub struct PromptFiller {
    repo: Arc<Repo>,
    pub(super) background: Background,
}

impl PromptFiller {
    /// Returns the values for the block's turn that `word` would end, and that is taken in `dir`.
    pub(super) fn for_block(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        word: Word,
        dir: &Path,
    ) -> Result<PromptValues> {
        let ActiveBlock {
            block, progress, ..
        } = active;
        let phase = active.phase();
        let (spec_id, spec) = view.project.spec(block)?;
        let feedback = if progress.is_feedback_stale(Some(spec_id)) {
            None
        } else {
            progress.feedback.as_ref()
        };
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
            suite: commands_besides_test(&spec, &active.workflow.gate),
            test_first: spec.test_first,
            proof_level: spec.proof_level(&active.workflow.gate),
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
            handed_over: progress.handed_over.clone().unwrap_or_default(),
            shares: spec.shares.patterns.clone(),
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
            revised: self.background.revised_block(view, block),
            rulings: progress
                .rulings
                .iter()
                .map(|ruling| json!(ruling))
                .collect(),
            ..self.for_project(view, word, dir)?
        };

        add_written_tests(progress, &mut values);
        if word == Word::Answer
            && let Some(wall) = progress.stage.wall()
        {
            self.add_wall(active, wall, &mut values)?;
            return Ok(values);
        }
        match &phase.duty {
            Duty::Work { bounce, .. } => {
                self.add_work(view, active, &mut values)?;
                if feedback.is_some() {
                    values.follow_ups.push(bounce.clone());
                }
            }
            Duty::Verdict { .. } => self.add_change(active, &spec, &mut values)?,
        }
        Ok(values)
    }

    /// Addresses the turn to the architect, and adds the wall that it is to answer.
    fn add_wall(
        &self,
        active: ActiveBlock<'_>,
        wall: &Wall,
        values: &mut PromptValues,
    ) -> Result<()> {
        let text = if wall.cause == Cause::Question {
            wall.text.clone()
        } else {
            wall.to_string()
        };
        values.wall = Some(WallValues {
            cause: json!(wall.cause),
            text,
            role: active.phase().role(),
            word: active.expected(),
        });
        values.persona = Role::Architect.to_string();
        values.assign = "wall".to_owned();
        values.note = None;
        values.other_rulings = self.background.other_rulings(active.block)?;
        Ok(())
    }

    /// Adds what a worker needs: the prompt for fixing a rejection, the operator's messages, and
    /// what other blocks have left that bears on its work.
    fn add_work(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        values: &mut PromptValues,
    ) -> Result<()> {
        let ActiveBlock {
            block, progress, ..
        } = active;
        if active.phase().is_testers() {
            values.dependency_logs = self.background.dependency_logs(view, block)?;
            return Ok(());
        }
        if !progress.challenged
            && let Some((rejected_in, _)) = &progress.findings
        {
            let fix = match &active.flow.phase(rejected_in).duty {
                Duty::Verdict { fix, .. } => fix.clone(),
                Duty::Work { .. } => "fix".to_owned(),
            };
            values.follow_ups.push(fix);
        }
        values.messages.clone_from(&progress.unheard);
        if active.phase().builds() && !progress.challenged {
            values.dependency_logs = self.background.dependency_logs(view, block)?;
        }
        if progress.conflict.is_some() {
            values.conflicting_specs = self.background.conflicting_specs(view, block)?;
        }
        if progress.challenged {
            values.assign = "challenge".to_owned();
        }
        Ok(())
    }

    /// Returns the values for the aide's turn, which list the blocks that are still to do.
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

    /// Returns the values that every turn has, whatever its block: the project's documents and
    /// settings.
    fn for_project(&self, view: &View, word: Word, dir: &Path) -> Result<PromptValues> {
        let View {
            project, viewpoint, ..
        } = view;
        let layout = project.layout;
        let mut docs = Vec::new();
        for name in [layout.context, layout.principles, layout.playbook] {
            if let Some(text) = project.files.doc(name)? {
                docs.push(Doc {
                    name: name.to_owned(),
                    text,
                });
            }
        }
        let mut instructions = Vec::new();
        if layout.is_compact() {
            for name in ["AGENTS.md", "CLAUDE.md"] {
                if self.repo.file_in(project.commit, name)?.is_some() {
                    instructions.push(name.to_owned());
                }
            }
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

    /// Adds what a reviewer is to look at: the attested change, what it does to the old tests, and
    /// the results of the gate. Adds nothing if no commit is attested.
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
        let commands = [
            &values.test,
            &values.trunk_test,
            &active.workflow.gate.test,
            &active.workflow.gate.verify,
        ];
        let commands: Vec<&str> = commands.into_iter().flatten().map(String::as_str).collect();
        let split = Split::new(
            &self.repo,
            active.workflow,
            &commands,
            base,
            attested.commit,
        )?;
        let range = DiffRange {
            base,
            head: attested.commit,
        };

        let may_change = split.by_either_name(&active.tests_that_may_change(spec)?)?;
        self.add_changed_tests(&split, range, &may_change, values)?;
        let progress = active.progress;
        let last_seen = progress.reviewed.get(&progress.phase).copied();
        if let Some(reviewed) = last_seen.or(progress.rejected)
            && self.repo.has(reviewed)
        {
            values.rejected = reviewed.short();
            values.since_rejection = self.patch_since(reviewed, &split, range)?;
        }
        values.test_results.clone_from(&progress.results);
        values.test_output.clone_from(&progress.output);
        if let Some(proof) = &progress.proof {
            add_proof(proof, values);
        }
        if let Some(answer) = &progress.answer {
            values.answer.clone_from(answer);
        }
        values.base = base.short();
        values.diffstat = self.repo.diffstat(base, attested.commit)?;
        Ok(())
    }

    /// Adds the changed files that bear on the old tests, in three groups: what runs the tests, the
    /// tests in `may_change`, and the other tests. The first two come with their diffs.
    fn add_changed_tests(
        &self,
        split: &Split<'_>,
        range: DiffRange,
        may_change: &PathSet,
        values: &mut PromptValues,
    ) -> Result<()> {
        let mut runner = Vec::new();
        let mut allowed = Vec::new();
        let mut others = Vec::new();
        let parts = split.parts.iter().filter(|part| part.bears_on_old_tests());
        for part in parts.take(200) {
            if part.changes_the_runner() {
                runner.push(part.path());
            } else if may_change.covers(part.path()) {
                allowed.push(part.path());
            } else {
                others.push(describe_change(part));
            }
        }

        values.changed_tests = others;
        values.changed_runner = names_of(&runner);
        values.runner_diff = self.patch(range, &runner)?;
        values.allowed_tests = names_of(&allowed);
        values.allowed_diff = self.patch(range, &allowed)?;
        Ok(())
    }

    /// Returns the diff from the `reviewed` commit to the delivery. It has only the block's own
    /// files, since the trunk may have been merged in.
    fn patch_since(
        &self,
        reviewed: CommitId,
        split: &Split<'_>,
        range: DiffRange,
    ) -> Result<String> {
        let fork = self.repo.merge_base(range.base, reviewed)?;
        let earlier = self
            .repo
            .diff_commits(fork.unwrap_or(range.base), reviewed)?;
        let current = split.parts.iter().map(|part| &part.change);
        let paths: Vec<&PathBuf> = earlier
            .iter()
            .chain(current)
            .map(|change| &change.path)
            .take(400)
            .collect();
        self.patch(
            DiffRange {
                base: reviewed,
                ..range
            },
            &paths,
        )
    }

    /// Returns the diff of `paths`, cut to fit a prompt. With no paths, the diff is empty.
    fn patch(&self, range: DiffRange, paths: &[&PathBuf]) -> Result<String> {
        const SHOWN: usize = 16 << 10;
        if paths.is_empty() {
            return Ok(String::new());
        }
        let patch = self.repo.patch(range.base, range.head, paths)?;
        let mut shown = text::clip(&patch, SHOWN);
        if patch.len() > SHOWN {
            shown.push_str("\n(git diff has the rest.)");
        }
        Ok(shown)
    }

    /// Returns the commit to measure a block from when it is on the trunk already: its base, less
    /// what the block brought there.
    fn base_without(&self, attested: &Attested, landing: &Landing) -> Result<CommitId> {
        let repo = &self.repo;
        let onto = landing.onto.unwrap_or(landing.before);
        if attested.base != landing.commit && repo.contains(attested.base, landing.commit)? {
            let revert = repo.write_scratch(repo.tree_of(onto)?, &[landing.commit])?;
            let undone = repo.merge(attested.base, revert)?;
            if undone.conflicts.is_empty() {
                return repo.write_scratch(undone.tree, &[attested.base]);
            }
        }
        repo.fork_point(onto, attested.commit)
    }
}

/// The commands that the build gate runs besides the block's own test.
fn commands_besides_test(spec: &Spec, gate: &GateSettings) -> Vec<String> {
    let mut commands: Vec<String> = Check::build(spec, gate)
        .into_iter()
        .map(|check| check.command)
        .collect();
    commands.retain(|command| Some(command) != spec.test_command().as_ref());
    commands
}

/// Adds the results of the proof's checks, for a reviewer.
fn add_proof(proof: &Proof, values: &mut PromptValues) {
    values.proof = proof.lines();
    values.attention = proof.attention.iter().map(ToString::to_string).collect();
    values.unproven = proof.is_unproven();
    values.removed_tests.clone_from(&proof.removed_tests);
    values.unneeded = proof
        .changes
        .as_ref()
        .map(|changes| changes.unneeded.clone())
        .unwrap_or_default();
    values.need_is_measured = proof
        .new_tests
        .as_ref()
        .is_some_and(|check| matches!(check.result, ProofResult::Passed | ProofResult::Failed));
}

/// Adds the tests that a tester has written, and any dispute over them.
fn add_written_tests(progress: &Progress, values: &mut PromptValues) {
    if let Some(tests) = &progress.written_tests {
        values.tests_by.clone_from(&tests.by);
        values.tester_files = tests.files.iter().map(|file| file.path.clone()).collect();
        values.tester_evidence.clone_from(&tests.evidence);
    }
    if let Some(dispute) = &progress.dispute {
        values.dispute.clone_from(&dispute.reason);
        if let Some(answer) = &dispute.answer {
            values.testers_answer.clone_from(&answer.text);
            values.tests_were_mended = answer.is_mended;
        }
    }
}

/// Names a file, and says whether it was changed or deleted.
fn describe_change(part: &Part) -> String {
    let how = if part.change.new.is_some() {
        "changed"
    } else {
        "deleted"
    };
    format!("{} ({how})", part.path().display())
}

fn names_of(paths: &[&PathBuf]) -> Vec<String> {
    paths
        .iter()
        .map(|path| path.display().to_string())
        .collect()
}

fn time_in_words(seconds: u32) -> String {
    if seconds < 120 {
        text::count(seconds as usize, "second")
    } else {
        format!("{} minutes", seconds / 60)
    }
}
