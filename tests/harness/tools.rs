//! The only programs on the tests' PATH. No agent program is among them.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const TOOLS: &str = "basename bwrap cat chmod chown cmp cp cut dirname env find grep head kill ln ls mkdir \
     mktemp mv ps rm rmdir sed setsid sh sleep sort strace stty tail tar touch tr uname wc xargs";

/// The git under test: `TRON_TEST_GIT`, else the one on PATH.
pub fn real_git() -> PathBuf {
    std::env::var_os("TRON_TEST_GIT").map_or_else(|| which::which("git").unwrap(), PathBuf::from)
}

/// The folder of links to the tools, to git and to our own binaries. All tests share it.
pub fn folder() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let folder = tempfile::Builder::new()
            .prefix("tools")
            .tempdir_in(env!("CARGO_TARGET_TMPDIR"))
            .unwrap()
            .keep();
        let ours = [
            ("git", real_git()),
            ("git-tron", env!("CARGO_BIN_EXE_git-tron").into()),
            ("tron", env!("CARGO_BIN_EXE_tron").into()),
        ];
        let others = TOOLS
            .split_whitespace()
            .filter_map(|name| Some((name, which::which(name).ok()?)));
        for (name, path) in others.chain(ours) {
            std::os::unix::fs::symlink(path, folder.join(name)).unwrap();
        }
        folder
    })
}
