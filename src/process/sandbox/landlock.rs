//! Confines a command with Landlock, which the Linux kernel offers to any process.
//!
//! A process can only confine itself. So our own program is started as a launcher, which does that
//! and then becomes the command.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;

use landlock::{
    ABI, Access as _, AccessFs, AccessNet, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd,
    Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};
use nix::sched::{CloneFlags, unshare};
use rustix::net::{self, AddressFamily, SendFlags, SocketType};
use rustix::thread::{CapabilitySet, CapabilitySets};

use super::{Access, Policy};
use crate::error::OrLog;

/// The newest interface whose rights we ask for. An older kernel enforces those that it knows.
const NEWEST: ABI = ABI::V9;
/// The devices that programs write to, for pseudo-terminals among other things.
const DEVICES: [&str; 8] = [
    "/dev/null",
    "/dev/zero",
    "/dev/full",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/ptmx",
    "/dev/pts",
];
/// Where programs keep semaphores and shared memory.
const SHARED_MEMORY: &str = "/dev/shm";
/// The sockets that any command may reach: those of name lookups and of local databases.
const OPEN_SOCKETS: [&str; 6] = [
    "/run/nscd",
    "/run/systemd/resolve",
    "/run/systemd/userdb",
    "/run/postgresql",
    "/run/mysqld",
    "/run/redis",
];

/// Confines this process, and replaces it with a command. `args` are the policy as JSON, the
/// command's program, and its arguments.
pub(super) fn launch(mut args: impl Iterator<Item = OsString>) -> io::Result<Infallible> {
    let policy: OsString = args.next().unwrap_or_default();
    let policy: Policy = serde_json::from_slice(policy.as_encoded_bytes())?;
    let program: OsString = args.next().unwrap_or_default();

    let is_online: bool = !policy.is_offline;
    let may_connect: bool = is_online || take_own_network()?;
    let mut rules = Rules(ruleset(may_connect).map_err(io::Error::other)?);
    rules.add_all(&policy)?;
    rules.0.restrict_self().map_err(io::Error::other)?;

    // Root would keep the powers that reach past the file system.
    let none: CapabilitySet = CapabilitySet::empty();
    let capabilities = CapabilitySets {
        effective: none,
        permitted: none,
        inheritable: none,
    };
    rustix::thread::set_capabilities(None, capabilities)?;
    Err(std::process::Command::new(program).args(args).exec())
}

/// What Landlock cannot stop on this machine, each as a clause.
pub(super) fn gaps() -> Vec<&'static str> {
    let strictly = || Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
    let mut gaps: Vec<&str> = vec![
        "it cannot stop a change of a file's mode or times, which can turn a hook off",
        "it cannot protect the settings in Codex's and Gemini CLI's own folders from that agent",
    ];
    if strictly().handle_access(AccessFs::Truncate).is_err() {
        gaps.push("with this kernel it cannot stop a file from being truncated");
    }
    if strictly().scope(Scope::Signal).is_err() {
        gaps.push("with this kernel it cannot stop a signal to your other processes");
    }
    if strictly().handle_access(AccessFs::ResolveUnix).is_err() {
        gaps.push("with this kernel it cannot close sockets, such as an SSH agent's or Docker's");
    }
    gaps
}

/// A ruleset that denies all that it can, apart from the network if the command `may_connect`.
fn ruleset(may_connect: bool) -> Result<RulesetCreated, landlock::RulesetError> {
    // Before the second interface, no file can be moved to another folder, which git needs.
    let mut ruleset: Ruleset = Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(ABI::V2))?;
    if !may_connect {
        ruleset = ruleset.handle_access(AccessNet::ConnectTcp)?;
    }
    ruleset
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::from_all(NEWEST))?
        .create()
}

/// A ruleset that rights are being added to.
struct Rules(RulesetCreated);

impl Rules {
    fn add_all(&mut self, policy: &Policy) -> io::Result<()> {
        let everything: BitFlags<AccessFs> = AccessFs::from_all(NEWEST);
        let hidden: Vec<&Path> = policy.paths_with(Access::Hidden).collect();
        self.allow(Path::new("/"), AccessFs::ReadDir.into())?;
        self.allow_reading(Path::new("/"), &hidden)?;

        for path in policy.paths_with(Access::Read) {
            if hidden.iter().any(|secret| path.starts_with(secret)) {
                self.allow_reading(path, &hidden)?;
            }
        }
        for path in policy.paths_with(Access::Write) {
            self.allow(path, everything)?;
        }
        for device in DEVICES {
            // With `ioctl`, a command could type into the operator's terminal.
            let rights = match device {
                "/dev/tty" => AccessFs::ReadFile | AccessFs::WriteFile,
                _ => AccessFs::from_file(NEWEST),
            };
            self.allow(Path::new(device), rights)?;
        }
        let mut protected = policy.paths_with(Access::Read);
        if !protected.any(|path| path.starts_with(SHARED_MEMORY)) {
            self.allow(Path::new(SHARED_MEMORY), everything)?;
        }
        for folder in OPEN_SOCKETS {
            self.allow(Path::new(folder), AccessFs::ResolveUnix.into())?;
        }
        Ok(())
    }

    /// Allows reading at `path` and below, apart from what is `hidden`. Landlock has no rule that
    /// denies, so a folder that holds a secret is allowed entry by entry.
    fn allow_reading(&mut self, path: &Path, hidden: &[&Path]) -> io::Result<()> {
        if hidden.contains(&path) {
            return Ok(());
        }
        if !hidden.iter().any(|secret| secret.starts_with(path)) {
            return self.allow(path, AccessFs::ReadFile | AccessFs::Execute);
        }
        let Some(entries) = fs::read_dir(path).or_log("list a folder") else {
            return Ok(());
        };
        for entry in entries {
            let entry: fs::DirEntry = entry?;
            // A rule for a link would be one for its target, which may be a secret.
            if !entry.path().is_symlink() {
                self.allow_reading(&entry.path(), hidden)?;
            }
        }
        Ok(())
    }

    /// Grants `rights` at `path` and below. A path that is not there needs none.
    fn allow(&mut self, path: &Path, mut rights: BitFlags<AccessFs>) -> io::Result<()> {
        let Ok(handle) = PathFd::new(path) else {
            return Ok(());
        };
        if !path.is_dir() {
            rights &= AccessFs::from_file(NEWEST);
        }
        let rule = PathBeneath::new(handle, rights);
        (&mut self.0).add_rule(rule).map_err(io::Error::other)?;
        Ok(())
    }
}

/// Moves this process to a network of its own, which has only loopback. Returns false if the
/// machine does not allow that.
fn take_own_network() -> io::Result<bool> {
    let user: u32 = rustix::process::getuid().as_raw();
    let group: u32 = rustix::process::getgid().as_raw();
    if unshare(CloneFlags::CLONE_NEWNET).is_err() {
        if unshare(CloneFlags::CLONE_NEWUSER | CloneFlags::CLONE_NEWNET).is_err() {
            return Ok(false);
        }
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    bring_loopback_up()?;
    Ok(true)
}

/// Does what `ip link set lo up` does, with the message that rtnetlink(7) describes.
fn bring_loopback_up() -> io::Result<()> {
    const LENGTH: u32 = 32;
    const NEW_LINK: u16 = 16;
    const REQUEST: u16 = 1;
    const LOOPBACK_INDEX: u32 = 1;
    const UP: u32 = 1;
    let message: Vec<u8> = [
        // The header, with no sequence number and no sender.
        &LENGTH.to_ne_bytes()[..],
        &NEW_LINK.to_ne_bytes(),
        &REQUEST.to_ne_bytes(),
        &[0; 8],
        // The link, of no particular family or type, then its new flags, and which of them count.
        &[0; 4],
        &LOOPBACK_INDEX.to_ne_bytes(),
        &UP.to_ne_bytes(),
        &UP.to_ne_bytes(),
    ]
    .concat();
    let socket = net::socket(AddressFamily::NETLINK, SocketType::RAW, None)?;
    net::send(&socket, &message, SendFlags::empty())?;
    Ok(())
}
