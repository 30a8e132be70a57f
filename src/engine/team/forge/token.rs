//! Finds the token for a forge. Each place is asked only for the token of that very site.

use std::path::PathBuf;
use std::time::Duration;

use url::Url;
use yaml_rust2::YamlLoader;

use super::address::Address;
use super::finder::ForgeKind;
use crate::error::OrLog;
use crate::files;
use crate::git::Repo;
use crate::process::{Command, Outcome, Purpose, Runner, env};

/// The variable that gives the token, whatever the forge.
pub(super) const TOKEN_VARIABLE: &str = "TRON_FORGE_TOKEN";

/// A secret. It has no `Debug` and no `Display`, so that it cannot be logged by mistake.
#[derive(Clone)]
pub(super) struct Token(String);

impl Token {
    /// Looks in our own variable, then where the forge's tools look, then in the remote's address,
    /// and then in git's credential helpers.
    pub fn find(repo: &Repo, runner: &Runner, kind: ForgeKind, address: &Address) -> Option<Self> {
        let from_the_forges_tools = || match kind {
            ForgeKind::Github => from_gh(repo, runner, address),
            ForgeKind::Gitea => from_tea(address),
        };
        let secret = variable(TOKEN_VARIABLE)
            .or_else(from_the_forges_tools)
            .or_else(|| address.secret.clone())
            .or_else(|| repo.stored_password(&address.repository_url()))?;
        let secret = secret.trim();
        (!secret.is_empty()).then(|| Self(secret.to_owned()))
    }

    /// The value of the `Authorization` header.
    pub fn header(&self) -> String {
        format!("Bearer {}", self.0)
    }

    pub fn remove_from(&self, words: &str) -> String {
        words.replace(&self.0, "***")
    }
}

impl Address {
    fn repository_url(&self) -> String {
        self.below_root(&format!("/{}/{}.git", self.owner, self.name))
    }

    /// Whether `url` names the site that this repository is on.
    fn is_on(&self, url: &str) -> bool {
        Url::parse(url).is_ok_and(|url| url.origin() == self.root.origin())
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The token that `gh` would use for this site.
fn from_gh(repo: &Repo, runner: &Runner, address: &Address) -> Option<String> {
    let is_the_actions_server =
        variable("GITHUB_SERVER_URL").is_some_and(|url| address.is_on(&url));
    let names: &[&str] = if address.is_githubs_own() || is_the_actions_server {
        &["GH_TOKEN", "GITHUB_TOKEN"]
    } else {
        &["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"]
    };
    if let Some(token) = names.iter().find_map(|name| variable(name)) {
        return Some(token);
    }

    let timeout = Duration::from_secs(30);
    let args = ["auth", "token", "--hostname", address.host()];
    let command = Command {
        args: args.map(Into::into).into(),
        ..Command::new("gh", &repo.primary, env::inherited(), timeout)
    };
    let finished = runner.run(Purpose::Submit, command).or_log("ask gh")?;
    (finished.outcome == Outcome::Green).then_some(finished.stdout.text)
}

/// The token that `tea` has for this site: in its variables, or among its logins.
fn from_tea(address: &Address) -> Option<String> {
    let servers = ["GITEA_INSTANCE_URL", "GITEA_SERVER_URL"];
    let mut servers = servers.into_iter().filter_map(variable);
    if servers.any(|url| address.is_on(&url))
        && let Some(token) = variable("GITEA_TOKEN").or_else(|| variable("GITEA_SERVER_TOKEN"))
    {
        return Some(token);
    }

    let home = std::env::home_dir()?;
    let settings = variable("XDG_CONFIG_HOME").map_or_else(|| home.join(".config"), PathBuf::from);
    let folders = [settings, home.join("Library/Application Support")];
    folders.iter().find_map(|folder| {
        let text = files::read_text(&folder.join("tea/config.yml")).or_log("read tea's logins")?;
        // The parser's error may quote the file, so it is left out of the log.
        let parsed = YamlLoader::load_from_str(&text).map_err(|_| "the file is not YAML");
        let documents = parsed.or_log("read tea's logins")?;
        let mut logins = documents.first()?["logins"].as_vec()?.iter();
        let login =
            logins.find(|login| login["url"].as_str().is_some_and(|url| address.is_on(url)));
        login?["token"].as_str().map(String::from)
    })
}
