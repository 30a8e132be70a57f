//! Takes the operator's secrets out of a command's variables.

use super::logins::{self, AgentProgram};
use super::paths::CACHE;
use crate::error::Result;
use crate::files;
use crate::process::env::Variables;
use crate::process::sandbox::{Access, Policy};
use crate::project::GateSettings;

/// Our own token for the forge, which no setting passes on.
const OUR_FORGE_TOKEN: &str = "TRON_FORGE_TOKEN";
/// How the names of the forges' variables begin. Those with `TOKEN` in their name are secrets.
const FORGES: [&str; 9] = [
    "GH_",
    "GITHUB_",
    "GITLAB_",
    "GLAB_",
    "GITEA_",
    "FORGEJO_",
    "BITBUCKET_",
    "CI_JOB_",
    "ACTIONS_",
];
/// How the names of the clouds' variables begin, and the words that mark the secrets among them.
const CLOUDS: [&str; 9] = [
    "AWS_",
    "AZURE_",
    "ARM_",
    "CLOUDSDK_",
    "CLOUDFLARE_",
    "DIGITALOCEAN_",
    "FLY_",
    "HEROKU_",
    "VAULT_",
];
const SECRET_WORDS: [&str; 5] = ["KEY", "SECRET", "TOKEN", "PASSWORD", "CREDENTIALS"];
/// How the names begin of those that are only for a model, and so are an agent's login.
const MODEL_LOGINS: [&str; 2] = ["AZURE_OPENAI_", "AWS_BEARER_TOKEN_BEDROCK"];
/// The variables that lead to a program which holds keys or acts outside the sandbox.
const WAYS_OUT: [&str; 12] = [
    "SSH_AUTH_SOCK",
    "SSH_AGENT_PID",
    "SSH_ASKPASS",
    "GPG_AGENT_INFO",
    "GIT_ASKPASS",
    "VSCODE_GIT_IPC_HANDLE",
    "VSCODE_IPC_HOOK_CLI",
    "DBUS_SESSION_BUS_ADDRESS",
    "TMUX",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "GOOGLE_CREDENTIALS",
    "OP_SERVICE_ACCOUNT_TOKEN",
];

/// Removes the forges' tokens, apart from those that `gate.env` names.
pub(super) fn remove_forge_tokens(variables: &mut Variables, gate: &GateSettings) {
    variables.remove(std::ffi::OsStr::new(OUR_FORGE_TOKEN));
    remove(variables, gate, |name| {
        starts_with_any(name, &FORGES) && (name.contains("TOKEN") || name.ends_with("_PAT"))
    });
}

/// Removes all that a confined command may not have, apart from what `gate.env` names. An agent
/// keeps what its program logs in with.
pub(super) fn remove_secrets(
    variables: &mut Variables,
    gate: &GateSettings,
    agent: Option<&AgentProgram<'_>>,
) {
    let mut logins: Vec<&str> = Vec::new();
    if agent.is_some() {
        logins.extend(MODEL_LOGINS);
        logins.extend(logins::clouds_in_use().map(|cloud| cloud.prefix));
    }
    remove_forge_tokens(variables, gate);
    remove(variables, gate, |name| {
        let is_a_clouds: bool =
            starts_with_any(name, &CLOUDS) && SECRET_WORDS.iter().any(|word| name.contains(word));
        (is_a_clouds || WAYS_OUT.contains(&name)) && !starts_with_any(name, &logins)
    });
}

/// Has the pre-commit tool keep its hooks' programs apart from those that the operator's own
/// commits run.
pub(super) fn give_own_hook_environments(
    variables: &mut Variables,
    policy: &mut Policy,
    checkout: &std::path::Path,
) -> Result<()> {
    if let Some(folder) = CACHE.join("git-tron/pre-commit")
        && checkout.join(".pre-commit-config.yaml").exists()
    {
        files::make_folder(&folder)?;
        policy.set(&folder, Access::Write);
        variables.insert("PRE_COMMIT_HOME".into(), folder.into());
    }
    Ok(())
}

fn remove(variables: &mut Variables, gate: &GateSettings, is_secret: impl Fn(&str) -> bool) {
    variables.retain(|name, _| {
        let name = name.to_string_lossy();
        !is_secret(&name) || gate.env.iter().any(|passed| *passed == name)
    });
}

fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
