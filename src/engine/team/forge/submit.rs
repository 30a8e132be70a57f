//! Runs `landing.submit`, which opens a pull request on a forge that has no client here.

use std::path::Path;
use std::time::Duration;

use derive_more::Constructor;

use super::Proposed;
use crate::engine::Notices;
use crate::error::{Context, Result};
use crate::files;
use crate::process::{Command, Outcome, Purpose, Runner, env};
use crate::project::BlockName;
use crate::text::pattern;

/// What came of `landing.submit`.
pub enum Submitted {
    /// The command succeeded. `url` is the last address that it printed.
    Yes { url: Option<String> },
    /// The command failed, as this says.
    Failed(String),
}

/// Runs a project's `submit` command. The pull request's text reaches it in variables and in a
/// file, and never as shell.
#[derive(Clone, Constructor)]
pub struct Submitter {
    runner: Runner,
    notices: Notices,
}

impl Submitter {
    /// Runs `submit` in `dir`. `block` is None for the pull request of a whole goal.
    pub fn run(
        &self,
        submit: &str,
        proposed: &Proposed<'_>,
        block: Option<&BlockName>,
        dir: &Path,
        timeout: Duration,
    ) -> Result<Submitted> {
        self.notices.busy(block, format!("running `{submit}`"));
        let scratch = tempfile::tempdir().could_not("make a temporary folder")?;
        let body_file = scratch.path().join("body.md");
        files::write(&body_file, format!("{}\n", proposed.description.body))?;

        let mut variables = env::inherited();
        let named = [
            ("TRON_BLOCK", block.map_or("", BlockName::as_str)),
            ("TRON_BRANCH", proposed.branch),
            ("TRON_TRUNK", proposed.base),
            ("TRON_TITLE", &proposed.description.title),
            ("TRON_DRAFT", if proposed.is_draft { "1" } else { "" }),
        ];
        variables.extend(named.map(|(name, value)| (name.into(), value.into())));
        variables.insert("TRON_BODY_FILE".into(), body_file.into());

        let command = Command::shell(submit, dir, variables, timeout);
        let finished = self.runner.run(Purpose::Submit, command)?;
        if finished.outcome != Outcome::Green {
            let failure = format!("`{submit}`: {}\n{}", finished.outcome, finished.excerpt());
            return Ok(Submitted::Failed(failure));
        }
        let printed = finished.stdout.text;
        // An address with a user in it may hold a password.
        let addresses = pattern!(r"(?m)(https?://[^\s@]+)(\s|$)").captures_iter(&printed);
        let url = addresses.last().map(|found| found[1].to_owned());
        Ok(Submitted::Yes { url })
    }
}
