//! Turns a policy into a profile for `sandbox-exec`, the sandbox of macOS.

use std::path::Path;

use super::{Access, Policy};

pub(super) const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// What every profile begins with. Of two rules that match, the later one holds.
const ALWAYS: &str = r#"(version 1)
(allow default)
(deny file-write*)
(allow file-write* (literal "/dev/null") (literal "/dev/zero") (literal "/dev/ptmx") (literal "/dev/dtracehelper") (subpath "/dev/fd") (regex #"^/dev/tty"))
(deny signal)
(allow signal (target same-sandbox))
(deny appleevent-send lsopen job-creation)
(deny process-exec (regex #"/git-credential-osxkeychain$"))
"#;

const OFFLINE: &str = r#"(deny network-outbound (remote ip "*:*"))
(allow network-outbound (remote ip "localhost:*"))
"#;

pub(super) fn profile(policy: &Policy) -> String {
    let mut profile: String = ALWAYS.to_owned();
    if policy.is_offline {
        profile += OFFLINE;
    }
    for (path, access) in policy.rules() {
        let place: String = subpath(path);
        let sockets = format!("network-outbound (remote unix-socket {place})");
        profile += &match access {
            Access::Read => format!("(allow file-read* {place})\n(deny file-write* {place})\n"),
            Access::Write => format!("(allow file-read* file-write* {place})\n(allow {sockets})\n"),
            Access::Hidden | Access::Unreachable => {
                format!("(deny file-read-data file-write* {place})\n(deny {sockets})\n")
            }
        };
    }
    profile
}

/// The filter that matches `path` and all that is below it.
fn subpath(path: &Path) -> String {
    let path = path.to_string_lossy();
    let quoted: String = path.replace('\\', r"\\").replace('"', r#"\""#);
    format!("(subpath \"{quoted}\")")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deeper_rule_comes_later_and_a_path_stays_text() {
        let mut policy = Policy::of(&[
            ("/Users/a/.codex/config.toml", Access::Read),
            ("/Users/a/.codex", Access::Write),
            ("/Users/a/.ssh", Access::Hidden),
            ("/Users/a/x\") (allow default", Access::Write),
        ]);
        policy.is_offline = true;
        insta::assert_snapshot!(profile(&policy).strip_prefix(ALWAYS).unwrap(), @r#"
        (deny network-outbound (remote ip "*:*"))
        (allow network-outbound (remote ip "localhost:*"))
        (allow file-read* file-write* (subpath "/Users/a/.codex"))
        (allow network-outbound (remote unix-socket (subpath "/Users/a/.codex")))
        (allow file-read* (subpath "/Users/a/.codex/config.toml"))
        (deny file-write* (subpath "/Users/a/.codex/config.toml"))
        (deny file-read-data file-write* (subpath "/Users/a/.ssh"))
        (deny network-outbound (remote unix-socket (subpath "/Users/a/.ssh")))
        (allow file-read* file-write* (subpath "/Users/a/x\") (allow default"))
        (allow network-outbound (remote unix-socket (subpath "/Users/a/x\") (allow default")))
        "#);
    }
}
