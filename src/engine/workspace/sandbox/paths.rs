//! Where a machine keeps its toolchains' downloads, and where it keeps the operator's secrets.

use std::path::{Path, PathBuf};

use crate::error::{OrLog, Result};
use crate::files;
use crate::git::Repo;
use crate::process::sandbox::{Access, Policy};

/// A folder that a variable can move.
#[derive(Clone, Copy)]
pub(super) struct Base {
    variable: &'static str,
    /// The folder's usual place, from the home folder.
    usual: &'static str,
}

pub(super) const HOME: Base = Base::new("HOME", "");
pub(super) const CONFIG: Base = Base::new("XDG_CONFIG_HOME", ".config");
pub(super) const DATA: Base = Base::new("XDG_DATA_HOME", ".local/share");
pub(super) const STATE: Base = Base::new("XDG_STATE_HOME", ".local/state");
pub(super) const XDG_CACHE: Base = Base::new("XDG_CACHE_HOME", ".cache");
/// Where most toolchains keep their caches on this kind of system.
pub(super) const CACHE: Base = if cfg!(target_os = "macos") {
    Base::new("", "Library/Caches")
} else {
    XDG_CACHE
};
const CARGO: Base = Base::new("CARGO_HOME", ".cargo");
const GRADLE: Base = Base::new("GRADLE_USER_HOME", ".gradle");
const GO: Base = Base::new("GOPATH", "go");

impl Base {
    pub const fn new(variable: &'static str, usual: &'static str) -> Self {
        Self { variable, usual }
    }

    /// The path of `below` in this folder. None if there is no home folder to find it from.
    pub fn join(self, below: &str) -> Option<PathBuf> {
        let folder: PathBuf = match path_in_variable(self.variable) {
            Some(moved) => moved,
            None => std::env::home_dir()?.join(self.usual),
        };
        Some(folder.join(below))
    }
}

/// The path of `below` in the user's folder of settings.
pub fn in_config_folder(below: &str) -> Option<PathBuf> {
    CONFIG.join(below)
}

/// The absolute path in a variable, or the first of a list of them.
fn path_in_variable(name: &str) -> Option<PathBuf> {
    let first: PathBuf = std::env::split_paths(&std::env::var_os(name)?).next()?;
    first.is_absolute().then_some(first)
}

/// The folders where toolchains keep what they download and build, each with the program that
/// needs it. None of them holds a toolchain's settings, or programs that are on `PATH`.
#[rustfmt::skip]
const CACHES: [(&str, Base, &str); 27] = [
    ("cargo", CARGO, "registry"),
    ("cargo", CARGO, "git"),
    ("sccache", CACHE, "sccache"),
    ("ccache", CACHE, "ccache"),
    ("npm", Base::new("npm_config_cache", ".npm"), ""),
    ("npm", CACHE, "node-gyp"),
    ("corepack", XDG_CACHE, "node/corepack"),
    ("pnpm", Base::new("PNPM_HOME", ".local/share/pnpm"), "store"),
    ("pnpm", CACHE, "pnpm"),
    ("pnpm", STATE, "pnpm"),
    ("yarn", CACHE, "yarn"),
    ("yarn", HOME, ".yarn/berry"),
    ("bun", Base::new("BUN_INSTALL", ".bun"), "install/cache"),
    ("deno", CACHE, "deno"),
    ("go", GO, "pkg"),
    ("go", CACHE, "go-build"),
    ("golangci-lint", CACHE, "golangci-lint"),
    ("python3", CACHE, "pip"),
    ("uv", XDG_CACHE, "uv"),
    ("poetry", CACHE, "pypoetry"),
    ("mvn", HOME, ".m2/repository"),
    ("mvn", HOME, ".m2/wrapper"),
    ("gradle", GRADLE, "caches"),
    ("gradle", GRADLE, "wrapper"),
    ("gradle", GRADLE, "daemon"),
    ("gradle", GRADLE, "native"),
    ("gradle", GRADLE, ".tmp"),
];
/// The variables that name a cache in full.
const CACHE_VARIABLES: [&str; 5] = [
    "GOCACHE",
    "GOMODCACHE",
    "PIP_CACHE_DIR",
    "UV_CACHE_DIR",
    "YARN_CACHE_FOLDER",
];
/// The files with which Cargo keeps two downloads from getting in each other's way.
const CARGO_LOCKS: [&str; 3] = [".package-cache", ".package-cache-mutate", ".global-cache"];

/// Where keys, and the credentials of git, forges and clouds, are kept.
#[rustfmt::skip]
const SECRETS: [(Base, &str); 31] = [
    (HOME, ".ssh"),
    (HOME, ".gnupg"),
    (Base::new("GNUPGHOME", ".gnupg"), ""),
    (HOME, ".password-store"),
    (DATA, "keyrings"),
    (HOME, ".git-credentials"),
    (CONFIG, "git/credentials"),
    (HOME, ".gcm/store"),
    (HOME, ".netrc"),
    (HOME, ".config/gh"),
    (CONFIG, "gh"),
    (Base::new("GH_CONFIG_DIR", ".config/gh"), ""),
    (CONFIG, "hub"),
    (CONFIG, "glab-cli"),
    (CONFIG, "tea"),
    (HOME, ".tea"),
    (HOME, "Library/Application Support/tea"),
    (DATA, "forgejo-cli"),
    (HOME, ".aws"),
    (HOME, ".azure"),
    (Base::new("CLOUDSDK_CONFIG", ".config/gcloud"), ""),
    (HOME, ".boto"),
    (HOME, ".s3cfg"),
    (HOME, ".oci"),
    (HOME, ".kube"),
    (HOME, ".docker/config.json"),
    (CONFIG, "doctl"),
    (HOME, ".fly/config.yml"),
    (HOME, ".terraform.d/credentials.tfrc.json"),
    (HOME, ".vault-token"),
    (CONFIG, "op"),
];
/// The variables that name a file of credentials.
const SECRET_VARIABLES: [&str; 6] = [
    "NETRC",
    "KUBECONFIG",
    "AWS_SHARED_CREDENTIALS_FILE",
    "AWS_CONFIG_FILE",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
];

/// The sockets of programs that hold keys, or that would run a command outside the sandbox.
#[rustfmt::skip]
const SOCKETS: [(Base, &str); 10] = [
    (HOME, ".git-credential-cache"),
    (XDG_CACHE, "git/credential"),
    (HOME, ".1password"),
    (HOME, ".docker/run"),
    (HOME, ".docker/desktop"),
    (HOME, "/var/run/docker.sock"),
    (HOME, "/run/containerd/containerd.sock"),
    (HOME, "/run/podman/podman.sock"),
    (HOME, "/run/dbus/system_bus_socket"),
    (HOME, "/run/systemd/private"),
];
/// How the names of such sockets, or of their folders, begin in `/tmp`.
const SOCKETS_IN_TMP: [&str; 5] = ["ssh-", "tmux-", "gpg-", "vscode-", ".X11-unix"];

/// The caches that a command may write to. A missing one is made if its toolchain is installed,
/// since the command could not make it.
pub(super) fn toolchain_caches() -> Vec<PathBuf> {
    let mut folders: Vec<PathBuf> = Vec::new();
    for (program, base, below) in CACHES {
        let Some(folder) = base.join(below) else {
            continue;
        };
        if folder.is_dir() || which::which(program).is_ok() {
            folders.push(folder);
        }
    }
    folders.extend(CACHE_VARIABLES.into_iter().filter_map(path_in_variable));
    for folder in &folders {
        files::make_folder(folder).or_log("make a toolchain's cache");
    }
    folders.extend(CARGO_LOCKS.into_iter().filter_map(|name| CARGO.join(name)));
    folders
}

/// Adds the rules that keep the operator's secrets from a command.
pub(super) fn hide_secrets(policy: &mut Policy, repo: &Repo) -> Result<()> {
    let listed = SECRETS.iter().filter_map(|(base, below)| base.join(below));
    let mut secrets: Vec<PathBuf> = listed.collect();
    secrets.extend(SECRET_VARIABLES.into_iter().filter_map(path_in_variable));
    secrets.extend(secrets_of_git(repo)?);
    // People keep their keys with their dotfiles, and link to them.
    if let Some(ssh) = HOME.join(".ssh") {
        let entries: Vec<PathBuf> = files::list(&ssh).or_log("list keys").unwrap_or_default();
        secrets.extend(entries.into_iter().filter(|entry| entry.is_symlink()));
    }
    for path in secrets {
        let is_device: bool = files::real_path(&path).starts_with("/dev");
        if !is_device && policy.access_to(&path) != Access::Hidden {
            policy.set(&path, Access::Hidden);
        }
    }
    close_sockets(policy);
    Ok(())
}

/// The files that git's settings show to hold a secret: config files with a token in them, files of
/// stored credentials, and the keys that git signs or logs in with.
fn secrets_of_git(repo: &Repo) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<PathBuf> = Vec::new();
    for setting in repo.settings()? {
        if setting.is_secret() {
            paths.extend(setting.file.clone());
        }
        let words: Vec<String> = shlex::split(&setting.value).unwrap_or_default();
        let named: Option<&str> = match (setting.section(), setting.name()) {
            ("credential", "helper") => value_of_flag(&words, "--file"),
            ("core", "sshcommand") => value_of_flag(&words, "-i"),
            ("user", "signingkey") => Some(setting.value.trim_end_matches(".pub")),
            _ => None,
        };
        let named: Option<PathBuf> = named.map(|path| files::expand_home(path, &repo.primary));
        paths.extend(named.filter(|path| path.is_file()));
    }
    Ok(paths)
}

/// The value that a command's `words` give to `flag`, in the next word or after `=`.
fn value_of_flag<'a>(words: &'a [String], flag: &str) -> Option<&'a str> {
    let index: usize = words.iter().position(|word| word.starts_with(flag))?;
    let joined: Option<&str> = words[index][flag.len()..].strip_prefix('=');
    joined.or_else(|| words.get(index + 1).map(String::as_str))
}

fn close_sockets(policy: &mut Policy) {
    let listed = SOCKETS.iter().filter_map(|(base, below)| base.join(below));
    let mut sockets: Vec<PathBuf> = listed.collect();
    let in_tmp: Option<Vec<PathBuf>> = files::list(Path::new("/tmp")).or_log("list /tmp");
    sockets.extend(in_tmp.unwrap_or_default().into_iter().filter(|path| {
        let name: String = files::name(path);
        SOCKETS_IN_TMP.iter().any(|start| name.starts_with(start)) && holds_a_socket(path)
    }));
    let user: u32 = rustix::process::getuid().as_raw();
    let mut sessions: Vec<PathBuf> = vec![format!("/run/user/{user}").into()];
    sessions.extend(path_in_variable("XDG_RUNTIME_DIR").filter(|it| holds_a_socket(it)));
    sockets.extend(sessions.iter().cloned());
    sockets.extend(path_in_variable("SSH_AUTH_SOCK"));
    for path in sockets {
        if policy.access_to(&path) == Access::Read {
            policy.set(&path, Access::Unreachable);
        }
    }

    // Version managers such as fnm keep the links to their programs among the session's sockets.
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
        for session in &sessions {
            let below: Option<&Path> = folder.strip_prefix(session).ok();
            if let Some(entry) = below.and_then(|below| below.iter().next()) {
                policy.set(&session.join(entry), Access::Read);
            }
        }
    }
}

/// Whether `path` is a socket, or a folder with one near its top.
fn holds_a_socket(path: &Path) -> bool {
    use std::os::unix::fs::FileTypeExt;
    let mut entries = walkdir::WalkDir::new(path)
        .max_depth(2)
        .into_iter()
        .flatten();
    entries.any(|entry| entry.file_type().is_socket())
}
