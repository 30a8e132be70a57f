//! What each agent program keeps outside its checkout: its login, and its conversations.

use std::path::{Path, PathBuf};

use super::paths::{Base, CONFIG, DATA, HOME, STATE, XDG_CACHE};
use crate::error::Result;
use crate::files;
use crate::process::sandbox::{Access, Policy};

/// The program that takes a turn.
#[derive(Clone, Copy)]
pub enum AgentProgram<'a> {
    /// A program that has a driver, by its name.
    Known(&'a str),
    /// A line of shell, which may start any program.
    Shell(&'a str),
}

/// The files of one agent program. A path that ends in a slash is a folder, and is made if need be.
struct ProgramFiles {
    name: &'static str,
    /// Where the program keeps its login, and settings that may hold tokens.
    login: &'static [(Base, &'static str)],
    /// What the program writes as it works.
    state: &'static [(Base, &'static str)],
    /// What stays read-only among that, since the operator's own sessions would run what it names.
    settings: &'static [(Base, &'static str)],
}

const CLAUDE: Base = Base::new("CLAUDE_CONFIG_DIR", ".claude");
const CODEX: Base = Base::new("CODEX_HOME", ".codex");
const GEMINI: Base = Base::new("", ".gemini");

const PROGRAMS: [ProgramFiles; 4] = [
    ProgramFiles {
        name: "claude",
        login: &[(CLAUDE, ".credentials.json"), (HOME, ".claude.json")],
        state: &[
            (CLAUDE, "projects/"),
            (CLAUDE, "session-env/"),
            (CLAUDE, "todos/"),
            (CLAUDE, "tasks/"),
            (CLAUDE, ".credentials.json"),
        ],
        settings: &[],
    },
    ProgramFiles {
        name: "codex",
        login: &[(CODEX, "auth.json")],
        state: &[(CODEX, "./")],
        settings: &[
            (CODEX, "config.toml"),
            (CODEX, "hooks.json"),
            (CODEX, "AGENTS.md"),
            (CODEX, "rules/"),
        ],
    },
    ProgramFiles {
        name: "gemini",
        login: &[
            (GEMINI, "oauth_creds.json"),
            (GEMINI, "mcp-oauth-tokens.json"),
            (GEMINI, ".env"),
        ],
        state: &[(GEMINI, "./")],
        settings: &[
            (GEMINI, "settings.json"),
            (GEMINI, "GEMINI.md"),
            (GEMINI, ".env"),
            (GEMINI, "extensions/"),
            (GEMINI, "commands/"),
        ],
    },
    ProgramFiles {
        name: "opencode",
        login: &[(DATA, "opencode/auth.json")],
        state: &[
            (DATA, "opencode/"),
            (STATE, "opencode/"),
            (XDG_CACHE, "opencode/"),
        ],
        settings: &[(CONFIG, "opencode/")],
    },
];

/// A cloud through which an agent program may reach its model. Its credentials are then the
/// program's login.
pub(super) struct Cloud {
    /// The variables of which any, if set, shows that the cloud is used so.
    switches: &'static [&'static str],
    folder: (Base, &'static str),
    /// How the names of the cloud's variables begin.
    pub prefix: &'static str,
}

const CLOUDS: [Cloud; 3] = [
    Cloud {
        switches: &["CLAUDE_CODE_USE_BEDROCK"],
        folder: (HOME, ".aws"),
        prefix: "AWS_",
    },
    Cloud {
        switches: &["CLAUDE_CODE_USE_VERTEX", "GOOGLE_GENAI_USE_VERTEXAI"],
        folder: (Base::new("CLOUDSDK_CONFIG", ".config/gcloud"), ""),
        prefix: "GOOGLE_",
    },
    Cloud {
        switches: &["CLAUDE_CODE_USE_FOUNDRY"],
        folder: (HOME, ".azure"),
        prefix: "AZURE_",
    },
];

impl AgentProgram<'_> {
    /// Whether this is the program called `name`, or a line of shell that names it.
    fn is(self, name: &str) -> bool {
        match self {
            Self::Known(known) => known == name,
            Self::Shell(line) => line
                .split(|c: char| !c.is_alphanumeric())
                .any(|word| word == name),
        }
    }
}

/// The clouds that agent programs on this machine log in through.
pub(super) fn clouds_in_use() -> impl Iterator<Item = &'static Cloud> {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    CLOUDS
        .iter()
        .filter(move |cloud| cloud.switches.iter().any(is_set))
}

/// Adds the rules for the agent programs' files. `agent` gets its own, and a command that is no
/// agent gets none. A line of shell may start any program, so no login is hidden from it.
pub(super) fn apply(agent: Option<&AgentProgram<'_>>, policy: &mut Policy) -> Result<()> {
    for program in &PROGRAMS {
        if agent.is_some_and(|agent| agent.is(program.name)) {
            open_to_its_owner(program, policy)?;
        } else if !matches!(agent, Some(AgentProgram::Shell(_))) {
            for path in program.login.iter().filter_map(|(base, it)| base.join(it)) {
                policy.set(&path, Access::Hidden);
            }
        }
    }
    if agent.is_none() {
        return Ok(());
    }

    for cloud in clouds_in_use() {
        let (base, below) = cloud.folder;
        let named = std::env::vars_os()
            .filter(|(name, _)| name.to_string_lossy().starts_with(cloud.prefix))
            .map(|(_, value)| PathBuf::from(value));
        for path in named.chain(base.join(below)) {
            if path.is_absolute() && policy.access_to(&path) == Access::Hidden {
                policy.set(&path, Access::Read);
            }
        }
    }
    Ok(())
}

fn open_to_its_owner(program: &ProgramFiles, policy: &mut Policy) -> Result<()> {
    for (base, below) in program.state {
        let Some(path) = base.join(below) else {
            continue;
        };
        if below.ends_with('/') {
            files::make_folder(&path.components().collect::<PathBuf>())?;
        }
        policy.set(&path, Access::Write);
    }
    for (base, below) in program.settings {
        if let Some(path) = base.join(below) {
            make_empty_if_missing(&path, below)?;
            policy.set(&path, Access::Read);
        }
    }
    Ok(())
}

/// Makes the file or folder called `name` at `path`, since only one that exists can be protected.
fn make_empty_if_missing(path: &Path, name: &str) -> Result<()> {
    if path.symlink_metadata().is_ok() {
        Ok(())
    } else if name.ends_with('/') {
        files::make_folder(path)
    } else if name.ends_with(".json") {
        files::write(path, "{}\n")
    } else {
        files::write(path, "")
    }
}
