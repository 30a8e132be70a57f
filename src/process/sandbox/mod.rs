//! Confines a command, by putting a sandbox's own program in front of it.

mod bubblewrap;
mod denial;
#[cfg(target_os = "linux")]
mod landlock;
mod policy;
mod seatbelt;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

pub use self::policy::{Access, Policy};
use super::Command;

/// The first argument with which our own program acts as Landlock's launcher.
const LAUNCH_WITH_LANDLOCK: &str = "--launch-with-landlock";
/// Set for every confined command, to the name of its sandbox.
pub const SANDBOX_VARIABLE: &str = "TRON_SANDBOX";
/// The file, in a confined command's temporary folder, that shows that its sandbox has started.
pub const STARTED: &str = ".tron-sandbox";
/// The first thing to run inside a sandbox. It writes to the file `$0`, and becomes the command.
const FIRST_INSIDE: &str = r#"echo >"$0" && exec "$@""#;
/// The other variables by which programs look for a temporary folder. Without the last, the
/// coverage tool nyc makes one in the home folder.
const TEMPORARY_FOLDER_VARIABLES: [&str; 4] =
    ["TMP", "TEMP", "CLAUDE_CODE_TMPDIR", "SPAWN_WRAP_SHIM_ROOT"];

/// A way of confining commands.
#[derive(Clone, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Mechanism {
    Bubblewrap {
        program: PathBuf,
        /// Whether a command may write anywhere in `/tmp`, to a layer that only it sees.
        has_own_tmp: bool,
    },
    Landlock,
    Seatbelt,
    /// A line of shell of the operator's own, which is given the command as its arguments.
    Wrapper(String),
}

/// How one command is confined.
#[derive(Clone, Debug)]
pub struct Confinement {
    pub mechanism: Mechanism,
    pub policy: Policy,
}

/// The file that a command's sandbox writes to once it has started. It is held open, since the
/// command may empty its temporary folder.
pub(super) struct StartMark(File);

impl StartMark {
    pub fn has_started(&self) -> io::Result<bool> {
        Ok(self.0.metadata()?.len() > 0)
    }
}

impl Mechanism {
    /// What this mechanism cannot stop or cannot offer on this machine, each as a clause.
    pub fn gaps(&self) -> Vec<&'static str> {
        match self {
            Self::Bubblewrap {
                has_own_tmp: false, ..
            } => vec!["/tmp is read-only there, so a program must heed TMPDIR"],
            Self::Bubblewrap { .. } | Self::Wrapper(_) => Vec::new(),
            #[cfg(target_os = "linux")]
            Self::Landlock => landlock::gaps(),
            #[cfg(not(target_os = "linux"))]
            Self::Landlock => Vec::new(),
            Self::Seatbelt => vec![
                "it does not close the Keychain",
                "tests share the machine's ports",
            ],
        }
    }
}

impl Confinement {
    /// Makes `command` run inside the sandbox, where it may also write to its temporary folder
    /// `scratch`.
    pub(super) fn wrap(
        &mut self,
        command: &mut Command<'_>,
        scratch: &Path,
    ) -> io::Result<StartMark> {
        self.policy.set(scratch, Access::Write);
        let started: PathBuf = scratch.join(STARTED);
        let mark = StartMark(File::create(&started)?);
        for name in TEMPORARY_FOLDER_VARIABLES {
            command.env.insert(name.into(), scratch.into());
        }
        let name: String = self.mechanism.to_string();
        command.env.insert(SANDBOX_VARIABLE.into(), name.into());

        let (program, mut args): (OsString, Vec<OsString>) = match &self.mechanism {
            Mechanism::Bubblewrap {
                program,
                has_own_tmp,
            } => (
                program.into(),
                bubblewrap::arguments(&self.policy, *has_own_tmp, command.dir),
            ),
            Mechanism::Landlock => {
                let policy: String = serde_json::to_string(&self.policy)?;
                let args = vec![LAUNCH_WITH_LANDLOCK.into(), policy.into()];
                (own_program()?.into(), args)
            }
            Mechanism::Seatbelt => {
                let profile: String = seatbelt::profile(&self.policy);
                (seatbelt::PROGRAM.into(), vec!["-p".into(), profile.into()])
            }
            Mechanism::Wrapper(line) => {
                self.describe_policy_in_variables(command);
                let script = format!("{} \"$@\"", line.trim_end());
                let args = vec!["-c".into(), script.into(), "tron.sandboxCmd".into()];
                ("/bin/sh".into(), args)
            }
        };
        args.extend(["/bin/sh", "-c", FIRST_INSIDE].map(OsString::from));
        args.push(started.into());
        args.push(std::mem::replace(&mut command.program, program));
        args.append(&mut command.args);
        command.args = args;
        Ok(mark)
    }

    /// Tells a wrapper of the operator's own what the command needs, with one path on each line.
    fn describe_policy_in_variables(&self, command: &mut Command<'_>) {
        let lines = |kinds: &[Access]| {
            let paths = kinds.iter().flat_map(|kind| self.policy.paths_with(*kind));
            let paths: Vec<_> = paths.map(Path::as_os_str).collect();
            paths.join("\n".as_ref())
        };
        let network: &str = if self.policy.is_offline { "0" } else { "1" };
        let variables: [(&str, OsString); 4] = [
            ("TRON_SANDBOX_WRITE", lines(&[Access::Write])),
            ("TRON_SANDBOX_READ", lines(&[Access::Read])),
            (
                "TRON_SANDBOX_HIDE",
                lines(&[Access::Hidden, Access::Unreachable]),
            ),
            ("TRON_SANDBOX_NETWORK", network.into()),
        ];
        for (name, value) in variables {
            command.env.insert(name.into(), value);
        }
    }

    /// If `output` complains of a path that this sandbox denies, says so, and how to allow it.
    pub(super) fn explain_denial(&self, output: &str) -> Option<String> {
        denial::explain(&self.policy, output)
    }
}

/// The path by which to start this very program again. On Linux that path still works after an
/// upgrade has replaced the program's file.
pub fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    }
}

/// If this process was started as Landlock's launcher, confines it and turns it into its command.
/// Returns None for any other process, and an error if the launch fails.
pub fn launch_if_asked() -> Option<io::Error> {
    let mut args = std::env::args_os().skip(1);
    if args.next()? != LAUNCH_WITH_LANDLOCK {
        return None;
    }
    #[cfg(target_os = "linux")]
    return landlock::launch(args).err();
    #[cfg(not(target_os = "linux"))]
    Some(io::Error::other("only Linux has Landlock"))
}
