//! Reads and writes git's settings, including who the user is.

use super::Repo;
use crate::error::{Error, Result};

impl Repo {
    /// The value of a git setting. None if the setting is unset or empty.
    pub fn config(&self, key: &str) -> Option<String> {
        // gix does not see `git -c key=value`.
        let value = if std::env::var_os("GIT_CONFIG_PARAMETERS").is_some() {
            self.git().args(["config", "--get", key]).line().ok()
        } else {
            self.gix()
                .config_snapshot()
                .string(key)
                .map(|value| value.to_string())
        };
        value.filter(|value| !value.is_empty())
    }

    /// The value of a git setting that must be a whole number. None if the setting is unset.
    pub fn number<T: std::str::FromStr>(&self, key: &str) -> Result<Option<T>> {
        let parse = |value: String| {
            value.parse().map_err(|_| {
                Error::invalid(format!("{key} is `{value}`")).help("set it to a whole number")
            })
        };
        self.config(key).map(parse).transpose()
    }

    pub fn set_config(&self, key: &str, value: &str) -> Result<()> {
        self.git().args(["config", key, value]).run()?;
        Ok(())
    }

    /// The value of `key` in a config file whose content is `text`. None if git finds none there.
    pub fn setting_in(&self, text: &[u8], key: &str) -> Result<Option<String>> {
        let git = self.git().args(["config", "--file", "-", "--get", key]);
        let output = git.input(text).output()?;
        if !output.status.success() {
            return Ok(None);
        }
        let value = String::from_utf8_lossy(&output.stdout);
        Ok(Some(value.trim_end_matches('\n').to_owned()))
    }

    pub fn unset_config(&self, key: &str) -> Result<()> {
        self.git().args(["config", "--unset-all", key]).run()?;
        Ok(())
    }

    /// `Name <email>` of whoever is typing.
    pub fn identity(&self) -> Result<String> {
        self.signature()
            .map(|signature| format!("{} <{}>", signature.name, signature.email))
    }

    /// The committer's name and email, with the time. Fails if git has no name for them.
    pub(super) fn signature(&self) -> Result<gix::actor::Signature> {
        let signature = self
            .gix()
            .committer()
            .and_then(|signature| signature.ok()?.to_owned().ok());
        match signature {
            Some(signature) if !signature.name.is_empty() => Ok(signature),
            _ => Err(
                Error::invalid("git does not know who you are, and verdicts are commits").help(
                    "git config --global user.name \"Your Name\"\n\
                 git config --global user.email you@example.com",
                ),
            ),
        }
    }
}
