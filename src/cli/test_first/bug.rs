//! `git tron bug`: records a reference to a bug in the lifecycle.

use crate::cli::shared::choice::one_of;
use crate::cli::shared::ui::{Exit, Ui};
use crate::error::{Error, Result};
use crate::lifecycle::{BugStatus, Call, RecordBug};
use crate::text;

/// Record, or update, a reference to a bug in an external tracker
#[derive(clap::Args)]
pub struct Args {
    /// The bug's id in its tracker
    id: String,
    /// Its address there, which cannot change later
    #[arg(long, value_name = "URL")]
    link: String,
    /// Where it stands
    #[arg(long, default_value = "open", value_parser = one_of::<BugStatus>())]
    status: BugStatus,
    /// The recorded group, task or bug that it concerns [default: the active task]
    #[arg(long = "ref", value_name = "NAME")]
    linked: Option<String>,
    /// A tag; may be repeated
    #[arg(long)]
    tag: Option<Vec<String>>,
}

pub fn run(args: Args, ui: &Ui) -> Result<Exit> {
    let engine = ui.lifecycle_engine()?;
    let mut call = Call::new(&engine);
    let no_task_error = || {
        Error::invalid("there is no active task to link the bug to")
            .help("name a group, task or bug with --ref")
    };
    let linked_ref = args
        .linked
        .or(call.status()?.active_task)
        .ok_or_else(no_task_error)?;
    let message = text::one_line(
        &format!("Recorded bug {}, linked to: {linked_ref}", args.id),
        2000,
    );
    let bug = RecordBug {
        id: args.id,
        external_link: args.link,
        status: args.status,
        linked_ref,
        tags: args.tag,
    };
    ui.result(&call.perform(bug)?, || message)
}
