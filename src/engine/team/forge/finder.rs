//! Finds out which forge a remote is on, and connects to it.

use std::sync::Arc;

use derive_more::Constructor;
use serde_json::Value;

use super::address::Address;
use super::gitea::Gitea;
use super::github::Github;
use super::http::Http;
use super::token::{TOKEN_VARIABLE, Token};
use super::{Forge, Patience, Proposed};
use crate::engine::Notices;
use crate::error::{Error, Kind, Result};
use crate::git::Repo;
use crate::process::Runner;

/// The git setting that says which kind of forge it is, so that the site need not be asked.
const KIND_SETTING: &str = "tron.forge";
/// The git setting that gives the repository's web address, where the remote's does not show it.
const URL_SETTING: &str = "tron.forgeUrl";

/// The forges that have a client.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(ascii_case_insensitive)]
pub(super) enum ForgeKind {
    Github,
    #[strum(serialize = "gitea", serialize = "forgejo")]
    Gitea,
}

/// What the search for a remote's forge came to.
#[derive(Clone)]
pub enum Found {
    Forge(Arc<dyn Forge>),
    /// The forge has a client, and there is no token for it. The error says how to give one.
    NoToken(Error),
    /// The remote is on no forge that has a client. The error says what can be done.
    Unknown(Error),
}

/// Makes the client for a remote.
#[derive(Constructor)]
pub struct ForgeFinder {
    repo: Arc<Repo>,
    runner: Runner,
}

impl ForgeFinder {
    /// Finds the forge of `remote`, which is a remote's name or an address.
    pub fn find(&self, remote: &str) -> Result<Found> {
        let unknown = || {
            let error = Error::invalid("the remote is not on GitHub, Gitea or Forgejo");
            Found::Unknown(error.help(format!(
                "if it is, give the repository's web address: git config {URL_SETTING} URL\n\
                 for another forge, set `submit` under [landing]"
            )))
        };
        let Some(address) = self.address(remote)? else {
            return Ok(unknown());
        };
        let Some(kind) = self.kind(&address)? else {
            return Ok(unknown());
        };
        let Some(token) = Token::find(&self.repo, &self.runner, kind, &address) else {
            let login = match kind {
                ForgeKind::Github => "gh auth login",
                ForgeKind::Gitea => "tea login add",
            };
            let error = Error::invalid(format!("there is no token for {}", address.host()));
            let help = format!("set {TOKEN_VARIABLE}, or run {login}");
            return Ok(Found::NoToken(error.help(help)));
        };
        Ok(Found::Forge(match kind {
            ForgeKind::Github => Arc::new(Github::new(&address, token)),
            ForgeKind::Gitea => Arc::new(Gitea::new(&address, token)),
        }))
    }

    /// Opens `proposed` on the forge of `remote`, or brings its open pull request up to date. Where
    /// no client can be used, the branch is left for a person to propose.
    pub fn open_if_possible(
        &self,
        remote: &str,
        proposed: &Proposed<'_>,
        notices: &Notices,
    ) -> Result<()> {
        let why_not = match self.find(remote) {
            Ok(Found::Forge(forge)) => {
                let opened = Patience::with(&*forge, || forge.open_or_update(proposed))?;
                notices.busy(None, format!("{}: {}", proposed.branch, opened.link()));
                return Ok(());
            }
            Ok(Found::Unknown(_)) => return Ok(()),
            Ok(Found::NoToken(error)) => error,
            // A host that speaks only ssh has no site to answer.
            Err(error) if error.kind == Kind::Unreachable => error,
            Err(error) => return Err(error),
        };
        notices.warn(format!(
            "open the pull request of {} yourself, since {}",
            proposed.branch,
            why_not.in_full()
        ));
        Ok(())
    }

    /// The repository's place on the web. None if the remote is a path.
    fn address(&self, remote: &str) -> Result<Option<Address>> {
        let Some(setting) = self.repo.config(URL_SETTING) else {
            let urls = self.repo.remote_urls(remote);
            return Ok(urls.iter().find_map(|url| Address::parse(url)));
        };
        let address = Address::parse(&setting).ok_or_else(|| {
            Error::invalid(format!("{URL_SETTING} is not a repository's address"))
                .help("write it as https://HOST/OWNER/REPOSITORY")
        })?;
        Ok(Some(address))
    }

    /// Which forge the site is. A site that has to be asked is asked without any token.
    fn kind(&self, address: &Address) -> Result<Option<ForgeKind>> {
        if let Some(setting) = self.repo.config(KIND_SETTING) {
            let kind = setting.parse().map_err(|_| {
                Error::invalid(format!("{KIND_SETTING} is `{setting}`"))
                    .help("set it to github, gitea or forgejo")
            })?;
            return Ok(Some(kind));
        }
        if address.is_githubs_own() {
            return Ok(Some(ForgeKind::Github));
        }

        // A site that wants a login even for these pages still shows what it is in its refusal.
        let site = Http::new(address.below_root("/api"), None);
        let json_of = |body: &str| serde_json::from_str::<Value>(body).unwrap_or_default();
        let version = site.try_get("/v1/version").map_err(|error| {
            error.help(format!(
                "if the forge's site is elsewhere: git config {URL_SETTING} URL"
            ))
        })?;
        let said = json_of(&version.body);
        let needs_login = version.status == 403 && said["message"].is_string();
        if said["version"].is_string() {
            return Ok(Some(ForgeKind::Gitea));
        }
        let meta = json_of(&site.try_get("/v3/meta")?.body);
        let points_to_github = meta["documentation_url"]
            .as_str()
            .is_some_and(|url| url.contains("github.com"));
        if meta["installed_version"].is_string() || points_to_github {
            return Ok(Some(ForgeKind::Github));
        }
        Ok(needs_login.then_some(ForgeKind::Gitea))
    }
}
