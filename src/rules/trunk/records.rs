//! What the trunk is told: the entries for its bookkeeping, and the trailers that go with them.

use crate::git::{BlobId, ContentId};
use crate::project::{
    BlockName, BranchPrefix, GateKind, PhaseOrder, Project, Spec, Status, TestsBy, Via, Word,
};
use crate::rules::{ActiveBlock, Steps};
use crate::state::{
    Account, Branch, Holder, Landing, Mark, OwedEntry, Proof, REVIEW_TEXT_PREFIX, Record, Step,
    Verdict,
};
use crate::text;

/// Who takes a block on, and how.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub holder: Holder,
    pub builder: String,
    /// The block is to land in a train, and so wraps before it enters the window.
    pub train: bool,
    /// The operator is to be asked before the block's merge.
    pub ask: bool,
    /// The operator has said that a branch which has the block's name already is the block's.
    pub take_branch: bool,
    /// The person's own branch, which is to be the block's.
    pub borrowed: Option<String>,
}

/// The step that has a bookkeeping commit made on the trunk. `review` is a section for
/// `reviews.md`.
fn owe(subject: String, record: Record, review: Option<String>) -> Step {
    Step::Owed(Box::new(OwedEntry {
        subject,
        record,
        review,
    }))
}

/// Puts a block in flight, in the first phase of its flow.
pub(in crate::rules) fn assignment(project: &Project, block: &BlockName, terms: &Terms) -> Steps {
    let workflow = &project.workflow;
    let prefix = &workflow.landing.branch_prefix;
    let branch = match terms.borrowed.clone() {
        Some(own) => Branch::Borrowed(own),
        None if *prefix == BranchPrefix::default() => Branch::Usual,
        None => Branch::Named(prefix.branch(block)),
    };
    let order = if terms.train {
        PhaseOrder::WrapFirst
    } else {
        workflow.phase_order()
    };

    let spec = project.sound_spec(block);
    let tests_by: TestsBy = spec.map_or(TestsBy::Worker, |spec| spec.test_writer(&workflow.gate));
    let mut steps = vec![
        Step::Assigned {
            holder: terms.holder.clone(),
            builder: terms.builder.clone(),
            wrap_first: order == PhaseOrder::WrapFirst,
            ask: terms.ask,
            branch,
        },
        Step::Entered {
            phase: workflow.flow(order).first(tests_by).id.clone(),
            queued: false,
        },
    ];
    // A `doing` that arrived by pull request would be stale before it was merged, and a squashed
    // block is one commit.
    if workflow.landing.via == Via::Merge && !workflow.squashes() {
        let record = Record {
            spec: project.spec_id(block),
            built_by: Some(terms.builder.clone()),
            ..Record::new(Mark::Assigned, block)
        };
        steps.push(owe(format!("Start {block}"), record, None));
    }
    steps
}

/// What becomes of a block that is dropped.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AfterDrop {
    #[default]
    Todo,
    Hold,
    Cancelled,
}

/// Takes a block out of flight, and stamps its row with `fate`. With squashed history the row may
/// still say `todo`, and then needs no stamp to say so.
pub(in crate::rules) fn dropping(
    project: &Project,
    block: &BlockName,
    by: &str,
    fate: AfterDrop,
) -> Steps {
    let how = match fate {
        AfterDrop::Todo => "",
        AfterDrop::Hold => ", and put on hold",
        AfterDrop::Cancelled => ", and cancelled",
    };
    let is_unstamped = project.workflow.squashes()
        && project
            .register
            .row(block)
            .is_some_and(|row| row.status == Status::Todo);

    let mut steps = vec![Step::Dropped {
        reason: format!("by {by}{how}"),
    }];
    if fate != AfterDrop::Todo || !is_unstamped {
        steps.push(stamp(block, fate));
    }
    steps
}

/// The step that has a block's row stamped as `todo`, on hold or cancelled.
pub(in crate::rules) fn stamp(block: &BlockName, fate: AfterDrop) -> Step {
    let (subject, mark) = match fate {
        AfterDrop::Todo => (format!("Put {block} back to todo"), Mark::Dropped),
        AfterDrop::Hold => (format!("Put {block} on hold"), Mark::Held),
        AfterDrop::Cancelled => (format!("Cancel {block}"), Mark::Cancelled),
    };
    owe(subject, Record::new(mark, block), None)
}

/// Makes a block done on the operator's word.
pub(in crate::rules) fn adoption(
    project: &Project,
    block: &BlockName,
    by: &str,
    reason: &str,
) -> Steps {
    let overrides = vec![format!("adopted by {by}: {reason}")];
    let record = Record {
        spec: project.spec_id(block),
        overrides,
        ..Record::new(Mark::Adopted, block)
    };
    vec![
        Step::Adopted {
            by: by.to_owned(),
            reason: reason.to_owned(),
        },
        Step::Finished(Verdict {
            at: Some(project.commit),
            ..Verdict::default()
        }),
        owe(format!("Adopt {block} as done"), record, None),
    ]
}

/// Puts a verdict back on the trunk, after a rewrite lost the commit that carried it.
pub(in crate::rules) fn restoration(record: Record) -> Step {
    owe(
        format!("Restore the verdict of {}", record.block),
        record,
        None,
    )
}

/// How a verdict's section of `reviews.md` starts.
pub fn review_heading(block: &BlockName, word: Word) -> String {
    format!("## {block}: {word}")
}

impl ActiveBlock<'_> {
    /// The message of the commit that merges this block, and that gives the trunk `content`.
    pub fn merge_message(&self, spec: &Spec, content: ContentId) -> String {
        let subject = match (self.phase().gate(), &*spec.title) {
            (Some(GateKind::Wrapped), _) => format!("Wrap up {}", self.block),
            (_, "") => format!("Land {}", self.block),
            (_, title) => format!("Land {}: {}", self.block, text::one_line(title, 80)),
        };
        Record {
            content: Some(content),
            ..self.record(Mark::Landed)
        }
        .message(&subject)
    }

    /// What the one commit of a squashed landing records. The owed entries are taken out of
    /// `steps`, the rules' steps for that landing, since the trunk is owed nothing more.
    pub fn squashed_entry(&self, landing: &Landing, steps: &mut Steps) -> OwedEntry {
        let stamp = steps
            .extract_if(.., |step| matches!(step, Step::Owed(_)))
            .last();
        let mut entry = match stamp {
            Some(Step::Owed(entry)) => *entry,
            _ => OwedEntry {
                subject: String::new(),
                record: Record {
                    content: Some(landing.content),
                    ..self.record(Mark::Landed)
                },
                review: None,
            },
        };

        // The commit cannot name itself as the landing.
        if entry.record.landing == Some(landing.commit) {
            entry.record.landing = None;
        }
        entry.record.delivery = landing.delivery;
        entry
    }

    /// The step that has a reviewer's verdict committed to the trunk. None with squashed history,
    /// where a review has no commit of its own.
    pub(in crate::rules) fn review_entry(&self, word: Word, by: &str, said: &str) -> Option<Step> {
        if self.workflow.squashes() {
            return None;
        }
        let record = Record {
            reviewed_by: vec![by.to_owned()],
            ..self.record(Mark::Reviewed)
        };
        let subject = format!("Record the review of {}: {word}", self.block);
        let section = self.review_section(word, by, said);
        Some(owe(subject, record, Some(section)))
    }

    /// The section of `reviews.md` for a reviewer's verdict.
    pub(in crate::rules) fn review_section(&self, word: Word, by: &str, said: &str) -> String {
        let mut section = format!(
            "{}\n\n- phase: {}\n",
            review_heading(self.block, word),
            self.phase().id
        );
        section += &format!("- by: `{}`\n", text::one_line(by, 200).replace('`', "'"));
        if let Some(attested) = &self.progress.attested {
            section += &format!(
                "- commit: {}\n- content: {}\n- spec: {}\n",
                attested.commit, attested.content, attested.spec
            );
        }
        if !said.is_empty() {
            section += &format!("\n{}\n", text::indent(said, REVIEW_TEXT_PREFIX));
        }
        section
    }

    /// Makes the block done, on the strength of `landing`. `corrected` is the block's spec, if its
    /// directives were corrected after the merge.
    pub(in crate::rules) fn finish(&self, landing: &Landing, corrected: Option<BlobId>) -> Steps {
        let mut record = Record {
            content: Some(landing.content),
            tests: landing.tests.clone(),
            marks: self.progress.proof.as_ref().map(Proof::marks),
            landing: Some(landing.commit),
            is_logged: self.flow.wrap().is_some() || self.workflow.is_lean,
            ..self.record(Mark::Done)
        };
        if landing.is_mid_train {
            record.train_tests = std::mem::take(&mut record.tests);
        }
        if corrected.is_some() {
            record.spec = corrected;
            record
                .overrides
                .push("its directives were corrected after it was merged".to_owned());
        }

        let verdict = Verdict {
            at: Some(landing.commit),
            delivery: landing.delivery,
            ..Verdict::default()
        };
        let review = self.waiting_reviews();
        vec![
            Step::Finished(verdict),
            owe(format!("Finish {}", self.block), record, review),
        ]
    }

    /// The sections of `reviews.md` that wait for the block's stamp, if any do. On a goal's branch
    /// the block's account follows them.
    fn waiting_reviews(&self) -> Option<String> {
        let mut sections: Vec<String> = self.progress.reviews.values().cloned().collect();
        if self.workflow.is_goal_branch {
            sections.push(self.account().section(self.block));
        }
        (!sections.is_empty()).then(|| sections.join("\n"))
    }

    /// What a pull request is to say of this block.
    pub fn account(&self) -> Account {
        let progress = self.progress;
        let evidence: &str = progress.evidence.as_deref().unwrap_or_default();
        Account {
            summary: text::clip(&progress.summary, 2000),
            evidence: text::clip(evidence, 4000),
            proof: progress.proof.iter().flat_map(Proof::lines).collect(),
            attention: progress.attention(),
            usage: progress.usage,
        }
    }

    /// What a landing in the present phase would write to the trunk's files. None if that landing
    /// does not make the block done.
    pub fn entry_on_landing(&self) -> Option<OwedEntry> {
        if self.flow.after(self.phase()).is_some() {
            return None;
        }
        Some(OwedEntry {
            subject: String::new(),
            record: self.record(Mark::Done),
            review: self.waiting_reviews(),
        })
    }

    /// The trailers for a commit about this block, as far as they are known before it lands.
    fn record(&self, mark: Mark) -> Record {
        let progress = self.progress;
        let attested = progress.attested.as_ref();
        let confirmed = match attested {
            Some(attested) if progress.evidence.is_some() => Some(attested.criteria),
            _ => None,
        };
        Record {
            spec: attested.map(|attested| attested.spec),
            reviewed: attested.map(|attested| attested.content),
            confirmed,
            tests_by: progress
                .written_tests
                .as_ref()
                .map(|tests| tests.by.clone()),
            built_by: Some(progress.builder.clone()),
            reviewed_by: progress.approvals.values().cloned().collect(),
            overrides: progress.overrides.clone(),
            ..Record::new(mark, self.block)
        }
    }
}
