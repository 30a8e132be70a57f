//! Turns a policy into the arguments of bubblewrap, which builds a view of the machine from mounts.

use std::ffi::OsString;
use std::path::Path;

use super::{Access, Policy};

/// What every command gets.
///
/// Root would keep its capabilities without `--cap-drop`, and a new session keeps the command from
/// typing into the operator's terminal. `--die-with-parent` is left out, since it would kill the
/// command before that can tidy up. The runner ends bubblewrap's first process like any daemon, and
/// all others die with that one.
const ALWAYS: &str = "--unshare-user --unshare-pid --unshare-ipc --cap-drop ALL --new-session \
                      --ro-bind / / --dev /dev --proc /proc";

/// The arguments that come before a command that is to run in `dir`.
pub(super) fn arguments(policy: &Policy, has_own_tmp: bool, dir: &Path) -> Vec<OsString> {
    let mut args: Vec<OsString> = ALWAYS.split_whitespace().map(OsString::from).collect();
    let mut add = |flag: &str, paths: &[&Path]| {
        args.push(flag.into());
        args.extend(paths.iter().map(OsString::from));
    };
    if policy.is_offline {
        add("--unshare-net", &[]);
    }
    if has_own_tmp {
        add("--overlay-src", &[Path::new("/tmp")]);
        add("--tmp-overlay", &[Path::new("/tmp")]);
    }

    let mut emptied: Vec<&Path> = Vec::new();
    for (path, access) in policy.rules() {
        match access {
            Access::Read if is_read_only_already(policy, path) => {}
            Access::Read => add("--ro-bind-try", &[path, path]),
            // Only a mount for devices lets one be opened.
            Access::Write if path.starts_with("/dev") => add("--dev-bind-try", &[path, path]),
            Access::Write => add("--bind-try", &[path, path]),
            Access::Hidden | Access::Unreachable if path.is_dir() => {
                add("--tmpfs", &[path]);
                emptied.push(path);
            }
            Access::Hidden | Access::Unreachable => {
                add("--ro-bind", &[Path::new("/dev/null"), path]);
            }
        }
    }
    // This comes last, since a folder that is emptied may need room for a mount below it.
    for folder in emptied {
        add("--remount-ro", &[folder]);
    }
    add("--chdir", &[dir]);
    add("--", &[]);
    args
}

/// Whether `path` is seen as it is, and read-only, without a mount of its own.
fn is_read_only_already(policy: &Policy, path: &Path) -> bool {
    let is_replaced: bool = path.starts_with("/tmp") || path.starts_with("/dev");
    let above = path.parent().map(|parent| policy.access_to(parent));
    !is_replaced && above.is_none_or(|access| access == Access::Read)
}
