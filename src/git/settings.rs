//! Lists git's settings, tells which of them are secrets, and writes config files.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use super::Repo;
use crate::error::Result;

/// Whose file a setting is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    User,
    Repository,
    /// The machine's, one worktree's, or the command line.
    Other,
}

/// One value of one of git's settings.
#[derive(Clone, Debug)]
pub struct Setting {
    /// The section and the name are in lower case, if git has listed the setting.
    pub key: String,
    pub value: String,
    pub scope: Scope,
    /// The file that the setting is in, if it is in one.
    pub file: Option<PathBuf>,
}

impl Setting {
    pub fn new(key: &str, value: &str) -> Self {
        Self {
            key: key.to_owned(),
            value: value.to_owned(),
            scope: Scope::Other,
            file: None,
        }
    }

    /// Parses an entry of `git config --list -z`. A key that has no value means `true`.
    fn parse(entry: &[u8]) -> Self {
        let entry = String::from_utf8_lossy(entry);
        let (key, value) = entry.split_once('\n').unwrap_or((&entry, "true"));
        Self::new(key, value)
    }

    /// The first part of the key, such as `remote` in `remote.origin.url`.
    pub fn section(&self) -> &str {
        self.key.split('.').next().unwrap_or_default()
    }

    /// The last part of the key, such as `url` in `remote.origin.url`.
    pub fn name(&self) -> &str {
        self.key.rsplit('.').next().unwrap_or_default()
    }

    /// The middle part of the key, such as `origin` in `remote.origin.url`.
    fn subsection(&self) -> Option<&str> {
        let (_, rest) = self.key.split_once('.')?;
        Some(rest.rsplit_once('.')?.0)
    }

    /// Whether the setting has a password or a token in it.
    pub fn is_secret(&self) -> bool {
        let name: &str = self.name();
        let endings: [&str; 5] = ["extraheader", "token", "password", "smtppass", "secret"];
        endings.iter().any(|ending| name.ends_with(ending))
            || (self.section() == "credential" && self.value.contains("password="))
            || self.subsection().and_then(without_login).is_some()
            || without_login(&self.value).is_some()
    }

    /// The setting as a confined command may see it. None if nothing is left without its secret.
    pub fn without_secret(&self) -> Option<Self> {
        if self.section() == "credential" {
            return None;
        }
        let mut public: Self = self.clone();
        if let Some(address) = without_login(&self.value) {
            public.value = address;
        }
        (!public.is_secret()).then_some(public)
    }
}

/// A web address without its user name and password, either of which may be a token. None if `text`
/// is no web address, or has neither.
fn without_login(text: &str) -> Option<String> {
    let (scheme, rest) = text.split_once("://")?;
    let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
    let address = format!("{scheme}://{}", &rest[login.len() + 1..]);
    scheme.starts_with("http").then_some(address)
}

/// The text of a config file that has these settings.
pub fn config_file(settings: &[Setting]) -> String {
    let quoted = |text: &str| {
        let escaped: String = text.replace('\\', r"\\").replace('"', r#"\""#);
        format!("\"{}\"", escaped.replace('\n', r"\n"))
    };
    let entry = |setting: &Setting| {
        let subsection: Option<String> = setting.subsection().map(|it| format!(" {}", quoted(it)));
        format!(
            "[{}{}]\n\t{} = {}\n",
            setting.section(),
            subsection.unwrap_or_default(),
            setting.name(),
            quoted(&setting.value)
        )
    };
    settings.iter().map(entry).collect()
}

impl Repo {
    /// Every setting that holds in the operator's checkout, in git's order. They are read once.
    pub fn settings(&self) -> Result<&[Setting]> {
        let listed = self.settings.get_or_init(|| self.list_settings());
        listed.as_deref().map_err(Clone::clone)
    }

    /// Each value of a setting that may be given several times. An empty value drops those before.
    pub fn config_values(&self, key: &str) -> Result<Vec<&str>> {
        let mut values: Vec<&str> = Vec::new();
        for setting in self.settings()? {
            if !setting.key.eq_ignore_ascii_case(key) {
                continue;
            }
            match setting.value.as_str() {
                "" => values.clear(),
                value => values.push(value),
            }
        }
        Ok(values)
    }

    fn list_settings(&self) -> Result<Vec<Setting>> {
        let list = ["config", "--list", "-z", "--show-scope", "--show-origin"];
        let output: Vec<u8> = self.git().with_hooks().args(list).run()?;
        let fields: Vec<&[u8]> = output.split(|&byte| byte == 0).collect();
        let mut settings: Vec<Setting> = Vec::new();
        for [scope, origin, entry] in fields.as_chunks().0 {
            let file: Option<&[u8]> = origin.strip_prefix(b"file:");
            settings.push(Setting {
                scope: match *scope {
                    b"global" => Scope::User,
                    b"local" => Scope::Repository,
                    _ => Scope::Other,
                },
                file: file.map(|path| self.primary.join(OsStr::from_bytes(path))),
                ..Setting::parse(entry)
            });
        }
        Ok(settings)
    }

    /// The settings of a config file whose content is `text`, as far as git can read it. No file
    /// that it includes is read.
    pub(super) fn settings_in(&self, text: &str) -> Result<Vec<Setting>> {
        let list = ["config", "--file", "-", "--no-includes", "--list", "-z"];
        let output = self.git().args(list).input(text).output()?;
        let entries = super::command::fields(&output.stdout);
        Ok(entries.map(Setting::parse).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_confined_command_sees_a_setting_without_its_secret() {
        let seen = |key, value| Setting::new(key, value).without_secret().map(|it| it.value);
        let address = Some("https://example.com/a@b.git".to_owned());
        assert_eq!(
            seen("remote.a.url", "https://me:x@example.com/a@b.git"),
            address
        );
        assert_eq!(seen("remote.a.url", "https://example.com/a@b.git"), address);
        assert!(
            seen("remote.a.url", "ssh://git@example.com/a.git")
                .unwrap()
                .contains("git@")
        );
        assert_eq!(seen("http.https://example.com/.extraheader", "x"), None);
        assert_eq!(seen("url.https://x@example.com/.insteadof", "a:"), None);
        assert_eq!(seen("github.token", "x"), None);
    }
}
