//! What the trunk is told: the entries for its bookkeeping, and the trailers that go with them.

use crate::git::{BlobId, ContentId};
use crate::project::BranchPrefix;
use crate::project::Status;
use crate::project::{BlockName, GateKind, PhaseOrder, Project, Spec, Via, Word};
use crate::rules::{ActiveBlock, Steps};
use crate::state::Branch;
use crate::state::{Holder, Landing, Mark, OwedEntry, Record, Step, Verdict};
use crate::text;

/// Who takes a block on, and how.
#[derive(Clone, Debug, Default)]
pub struct Terms {
    pub holder: Holder,
    pub builder: String,
    pub train: bool,
    /// The operator is to be asked before its merge.
    pub ask: bool,
    /// The operator has said that a branch which has the block's name already is the block's.
    pub take_branch: bool,
    /// The person's own branch, which is to be the block's.
    pub borrowed: Option<String>,
}

fn owe(subject: String, record: Record, review: Option<String>) -> Step {
    Step::Owed(Box::new(OwedEntry {
        subject,
        record,
        review,
    }))
}

/// Puts a block in flight, in the first phase of its flow.
pub(in crate::rules) fn assignment(project: &Project, block: &BlockName, terms: &Terms) -> Steps {
    let (
        Terms {
            holder,
            builder,
            train,
            ask,
            ..
        },
        workflow,
    ) = (terms.clone(), &project.workflow);
    let prefix = &workflow.landing.branch_prefix;
    let branch = match terms.borrowed.clone() {
        Some(own) => Branch::Borrowed(own),
        None if *prefix == BranchPrefix::default() => Branch::Usual,
        None => Branch::Named(prefix.branch(block)),
    };
    let order = if train {
        PhaseOrder::WrapFirst
    } else {
        workflow.phase_order()
    };
    let record = Record {
        spec: project.spec_id(block),
        built_by: Some(builder.clone()),
        ..Record::new(Mark::Assigned, block)
    };
    let mut steps = vec![
        Step::Assigned {
            holder,
            builder,
            wrap_first: order == PhaseOrder::WrapFirst,
            ask,
            branch,
        },
        Step::Entered {
            phase: workflow.flow(order).entry().id.clone(),
            queued: false,
        },
    ];
    // A `doing` that arrived by pull request would be stale before it was merged, and a squashed
    // block is one commit.
    steps.extend(
        (workflow.landing.via == Via::Merge && !workflow.squashes())
            .then(|| owe(format!("Start {block}"), record, None)),
    );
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

/// Takes a block out of flight, and stamps its fate.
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
    let stamp = (fate != AfterDrop::Todo || !is_unstamped).then(|| stamp(block, fate));
    [Step::Dropped {
        reason: format!("by {by}{how}"),
    }]
    .into_iter()
    .chain(stamp)
    .collect()
}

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

    /// What the one commit of a squashed landing records, given the `steps` that the rules have for
    /// it. They are taken out of those, since the trunk is owed nothing more.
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
        entry
            .record
            .landing
            .take_if(|commit| *commit == landing.commit);
        entry.record.delivery = landing.delivery;
        entry
    }

    /// The commit of a verdict. A squashed block has none.
    pub(in crate::rules) fn review_entry(&self, word: Word, by: &str, said: &str) -> Option<Step> {
        let record = Record {
            reviewed_by: vec![by.to_owned()],
            ..self.record(Mark::Reviewed)
        };
        let subject = format!("Record the review of {}: {word}", self.block);
        (!self.workflow.squashes())
            .then(|| owe(subject, record, Some(self.review_section(word, by, said))))
    }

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
            // Quoted code: it renders as plain text, and none of its lines can pass for an entry.
            section += &format!("\n{}\n", text::indent(said, ">     "));
        }
        section
    }

    /// Makes the block done. `landing` is what makes that true. `corrected` is its spec, if the
    /// directives were corrected after it was merged.
    pub(in crate::rules) fn finish(&self, landing: &Landing, corrected: Option<BlobId>) -> Steps {
        let mut record = Record {
            content: Some(landing.content),
            tests: landing.tests.clone(),
            proof: self
                .progress
                .proof
                .iter()
                .flat_map(|proof| proof.lines())
                .collect(),
            landing: Some(landing.commit),
            log: (self.flow.wrap().is_some() || self.workflow.is_lean).then(|| self.log_path()),
            ..self.record(Mark::Done)
        };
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
        let reviews: Vec<&str> = self.progress.reviews.values().map(String::as_str).collect();
        let review = (!reviews.is_empty()).then(|| reviews.join("\n"));
        vec![
            Step::Finished(verdict),
            owe(format!("Finish {}", self.block), record, review),
        ]
    }

    /// The trailers for a commit about this block, as far as they are known before it lands.
    fn record(&self, mark: Mark) -> Record {
        let (progress, attested) = (self.progress, self.progress.attested.as_ref());
        Record {
            spec: attested.map(|attested| attested.spec),
            reviewed: attested.map(|attested| attested.content),
            confirmed: attested
                .filter(|_| progress.evidence.is_some())
                .map(|attested| attested.criteria),
            built_by: Some(progress.builder.clone()),
            reviewed_by: progress.approvals.values().cloned().collect(),
            overrides: progress.overrides.clone(),
            ..Record::new(mark, self.block)
        }
    }
}
