//! Chooses the sandbox that `tron.sandbox` asks for, and sees that it works by running it.

use std::path::Path;
use std::time::Duration;

use crate::error::{Error, Result};
use crate::git::Repo;
use crate::process::sandbox::{Confinement, Mechanism, Policy};
use crate::process::{Command, Outcome, Purpose, Runner, env};
use crate::text;

const SETTING: &str = "tron.sandbox";
/// How long a sandbox may take to run a command that does nothing.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(20);

/// The values of `tron.sandbox`.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "lowercase", ascii_case_insensitive)]
enum Choice {
    Auto,
    Bubblewrap,
    Landlock,
    Seatbelt,
    Off,
}

/// The mechanism that the settings choose. None if they turn the sandbox off.
pub(super) fn choose(repo: &Repo, runner: &Runner) -> Result<Option<Mechanism>> {
    let choice: Choice = read_choice(repo)?;
    if let Some(wrapper) = repo.config("tron.sandboxCmd") {
        return Ok(Some(Mechanism::Wrapper(wrapper)));
    }
    let candidates: &[Choice] = match choice {
        Choice::Off => return Ok(None),
        Choice::Auto if cfg!(target_os = "macos") => &[Choice::Seatbelt],
        Choice::Auto => &[Choice::Bubblewrap, Choice::Landlock],
        _ => &[choice],
    };

    let mut causes: Vec<String> = Vec::new();
    for &candidate in candidates {
        match first_that_works(candidate, runner) {
            Ok(mechanism) => return Ok(Some(mechanism)),
            Err(cause) => causes.push(format!("{candidate}: {cause}")),
        }
    }
    let message = format!(
        "there is no sandbox to confine agents in\n{}",
        causes.join("\n")
    );
    Err(Error::sandbox(message).help(
        "on Linux, install bubblewrap, as with: sudo apt install bubblewrap\n\
         or name a wrapper of your own, such as a container, in tron.sandboxCmd\n\
         or let agents do whatever you can: git config tron.sandbox off",
    ))
}

/// Whether the operator has left the choice to us.
pub(super) fn is_automatic(repo: &Repo) -> bool {
    read_choice(repo).is_ok_and(|choice| choice == Choice::Auto)
}

fn read_choice(repo: &Repo) -> Result<Choice> {
    let Some(value) = repo.config(SETTING) else {
        return Ok(Choice::Auto);
    };
    value.trim().parse().map_err(|_| {
        Error::invalid(format!("{SETTING} is `{value}`"))
            .help("set it to auto, bubblewrap, landlock, seatbelt or off")
    })
}

/// The best form of one kind of sandbox that runs here, or else why none does.
fn first_that_works(choice: Choice, runner: &Runner) -> Result<Mechanism, String> {
    match choice {
        Choice::Bubblewrap => {
            let program = which::which("bwrap").map_err(|_| "bwrap is not on PATH".to_owned())?;
            let with = |has_own_tmp: bool| Mechanism::Bubblewrap {
                program: program.clone(),
                has_own_tmp,
            };
            // Older versions of bubblewrap, and older kernels, cannot lay a layer over a folder.
            try_out(with(true), runner).or_else(|_| try_out(with(false), runner))
        }
        Choice::Seatbelt => try_out(Mechanism::Seatbelt, runner),
        _ => try_out(Mechanism::Landlock, runner),
    }
}

/// Runs a command that does nothing in `mechanism`, and returns the mechanism if that works.
fn try_out(mechanism: Mechanism, runner: &Runner) -> Result<Mechanism, String> {
    let mut command = Command::shell(":", Path::new("/"), env::exact(&[]), TRIAL_TIMEOUT);
    command.confinement = Some(Confinement {
        mechanism: mechanism.clone(),
        policy: Policy::default(),
    });
    match runner.run(Purpose::Trial, command) {
        Ok(finished) if finished.outcome == Outcome::Green => Ok(mechanism),
        Ok(finished) => Err(format!("a trial command {}", finished.outcome)),
        Err(error) => Err(text::one_line(&error.message, 300)),
    }
}
