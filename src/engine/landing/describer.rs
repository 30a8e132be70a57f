//! Words the commit of a squashed block, so that the project's commit-msg hook takes it.

use std::sync::Arc;
use std::time::Duration;

use derive_more::Constructor;

use crate::engine::hooks::Installation;
use crate::engine::store::Bookkeeper;
use crate::error::{Context, Result};
use crate::files;
use crate::git::{ENGINE_MARK, Repo};
use crate::process::{Command, Outcome, Purpose, Runner, env};
use crate::project::message::MessageValues;
use crate::rules::{ActiveBlock, Delivery, View};
use crate::state::{Folding, Record};

/// The start of the subject of a commit in which the engine adds a session log for its worker. Such
/// a commit is left out when a block's commits are summed up.
pub const LOG_SUBJECT: &str = "Add the session log of";

const HOOK: &str = "commit-msg";

/// What came of showing a commit message to the commit-msg hook.
pub enum Described<T = String> {
    /// The message, as the hook has left it.
    As(T),
    /// Why no message will do.
    Refused(String),
}

/// What goes above a commit's trailers, and how those are to be folded.
pub(super) struct Wording {
    pub description: String,
    pub folding: Folding,
}

/// Drafts commit messages, and shows them to the hook. The describer commits nothing.
#[derive(Constructor)]
pub struct Describer {
    repo: Arc<Repo>,
    bookkeeper: Arc<Bookkeeper>,
    runner: Runner,
}

impl Describer {
    /// Drafts the message that goes above the trailers of `record`, and returns the first draft
    /// that the hook accepts. If it accepts none, the refusal quotes what it said of the first.
    pub(super) fn describe(
        &self,
        view: &View,
        active: ActiveBlock<'_>,
        delivery: &Delivery,
        record: &Record,
    ) -> Result<Described<Wording>> {
        let commits = self.repo.commits_since(delivery.base, delivery.head)?;
        let own: Vec<&str> = commits
            .iter()
            .rev()
            .filter(|commit| commit.parents.len() == 1)
            .map(|commit| commit.message.as_str())
            .filter(|message| !message.starts_with(LOG_SUBJECT))
            .collect();
        let values = MessageValues {
            id: view.id_of(active.block).to_owned(),
            block: active.block.to_string(),
            title: view
                .project
                .files
                .title(active.block)
                .unwrap_or_else(|| active.block.to_string()),
            summary: active.progress.summary.clone(),
            ..MessageValues::default()
        };
        let convention = self.bookkeeper.convention(view.project.commit)?;
        let template = active.workflow.landing.message();
        let drafts = match values.with_commits(&own).drafts(template, convention, &own) {
            Ok(drafts) => drafts,
            Err(why) => return Ok(Described::Refused(format!("landing.message: {why}"))),
        };

        let mut first_refusal = None;
        let foldings = [Folding::Wide, Folding::Narrow];
        for (draft, folding) in drafts
            .iter()
            .flat_map(|draft| foldings.map(|it| (draft, it)))
        {
            let message: String = record.below(draft, folding);
            match self.show_to_hook(&message, active.workflow.gate.timeout())? {
                Described::As(message) => {
                    let description: String = Record::description_in(&message);
                    return Ok(Described::As(Wording {
                        description,
                        folding,
                    }));
                }
                Described::Refused(said) => {
                    if first_refusal.is_none() {
                        first_refusal = Some(format!("{draft}\n\nThe hook said:\n{said}"));
                    }
                }
            }
        }
        let advice = format!(
            "Set `message` under [landing] in {} to one that it takes.",
            view.project.layout.workflow
        );
        Ok(Described::Refused(format!(
            "{}\n{advice}",
            first_refusal.unwrap_or_default()
        )))
    }

    /// Runs the hook on `message` as `git commit` would, in the operator's checkout, where its
    /// tools are installed. With no hook, the message is accepted as it is.
    pub fn show_to_hook(&self, message: &str, timeout: Duration) -> Result<Described> {
        if !self.repo.has_configured_hook(HOOK)
            && !Installation::find(&self.repo)?.dir.join(HOOK).exists()
        {
            return Ok(Described::As(message.to_owned()));
        }

        let scratch = tempfile::tempdir().could_not("make a temporary folder")?;
        let file = scratch.path().join("COMMIT_EDITMSG");
        files::write(&file, message)?;
        let mut variables = env::inherited();
        variables.extend([
            (ENGINE_MARK.into(), "1".into()),
            ("GIT_EDITOR".into(), ":".into()),
        ]);
        let args = ["hook", "run", "--ignore-missing", HOOK, "--"]
            .map(Into::into)
            .into_iter()
            .chain([file.clone().into()]);
        let command = Command {
            args: args.collect(),
            ..Command::new("git", &self.repo.checkout, variables, timeout)
        };
        let finished = self.runner.run(Purpose::Hook, command)?;
        match finished.outcome {
            Outcome::Green => files::read_text(&file).map(Described::As),
            outcome => Ok(Described::Refused(format!(
                "{}\n({outcome})",
                finished.excerpt().trim()
            ))),
        }
    }
}
