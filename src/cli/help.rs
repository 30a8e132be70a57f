//! The page that `git tron -h` shows: the commands, grouped by what people want to do.

use clap::Command;
use clap::builder::StyledStr;

/// Each group's heading and lines, with the everyday commands first. A line has the names of some
/// commands, and a description that is shorter than their own help's.
const GROUPS: [(&str, &[(&str, &str)]); 8] = [
    (
        "Every day",
        &[
            (
                "start",
                "Have agents build the open blocks; --goal \"…\" plans them first",
            ),
            (
                "status",
                "Show where each block stands, and what to do next",
            ),
            ("watch", "Follow and steer a run, on a full-screen board"),
            ("answer", "Answer a block that has stopped to ask"),
            ("diff", "Show a block's change"),
            (
                "sim",
                "See a whole run with scripted agents; it needs no key",
            ),
        ],
    ),
    (
        "Say what is to be built",
        &[
            ("plan", "Have an agent turn a goal into blocks"),
            (
                "import",
                "Turn a checklist or a tracker's export into blocks",
            ),
            ("new", "Write one block yourself"),
            (
                "lint",
                "Check the blocks and settings before you commit them",
            ),
        ],
    ),
    (
        "Steer a run, or change your mind",
        &[
            ("tell", "Send a block's worker a message"),
            ("attach", "Talk to a block's agent yourself"),
            (
                "pause, resume, stop",
                "Hold a run, let it go on, or let it end",
            ),
            ("retry, drop", "Try a block again, or give it up"),
            ("allow", "Let a block change an old test"),
            ("revise", "Ask for a change to a block that has landed"),
            ("undo", "Revert a block that has landed"),
            (
                "accept, adopt",
                "Vouch for a move of the trunk, or for work done elsewhere",
            ),
        ],
    ),
    (
        "See what happened",
        &[
            ("show, log", "One block in full, or the events as they came"),
            ("audit", "Check what stands behind each `done`"),
            ("prove", "Check that a branch's tests test its work"),
            ("report", "Write it all up as one web page"),
        ],
    ),
    (
        "Build a block by hand",
        &[
            ("next, assign", "See which block is ready, and take it"),
            ("tested", "Hand in failing tests, for agents to make pass"),
            ("finish", "Test it, have it reviewed, and land it"),
            (
                "done, confirm, ask",
                "Or step by step: deliver, give evidence, raise a question",
            ),
            ("review, approve, reject", "Review someone's block"),
            (
                "land, merged, wrapped",
                "Land it, after a conflict or with its docs",
            ),
        ],
    ),
    (
        "Work test-first, in phases",
        &[
            (
                "task, tdd, verify",
                "Record a task, its red and green tests, and its check",
            ),
            ("phase, bug", "Move to the next phase, or record a bug"),
        ],
    ),
    (
        "Set up",
        &[
            ("init", "Add the scaffold and the hooks to a project"),
            ("doctor", "Check the set-up; --run tries the tests too"),
            (
                "hooks, completions, man",
                "Install the git hooks, shell completion, or man pages",
            ),
        ],
    ),
    (
        "Keep house",
        &[
            ("sync", "Exchange the state with a team's remote"),
            ("gc", "Remove the checkouts that are no longer needed"),
        ],
    ),
];

/// Returns `command` with the grouped list in place of clap's own list of commands.
pub fn grouped(command: Command) -> Command {
    let header = *command.get_styles().get_header();
    let literal = *command.get_styles().get_literal();

    let mut list = String::new();
    for (group, lines) in GROUPS {
        list += &format!("{header}{group}:{header:#}\n");
        for (names, description) in lines {
            list += &format!("  {literal}{names:<23}{literal:#}  {description}\n");
        }
        list.push('\n');
    }

    let template: String = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n\
         {list}{header}Options:{header:#}\n{{options}}{{after-help}}"
    );
    command.help_template(StyledStr::from(template))
}

#[cfg(test)]
mod tests {
    /// An agent's program calls `say` and `mcp`, and git calls `hook`.
    #[test]
    fn every_command_is_listed_once_but_for_those_that_programs_call() {
        let listed = super::GROUPS
            .iter()
            .flat_map(|(_, lines)| *lines)
            .flat_map(|(names, _)| names.split(", "));
        let mut listed: Vec<&str> = listed.chain(["say", "mcp", "hook", "help"]).collect();
        let cli = crate::cli::build_all_commands();
        let mut all: Vec<&str> = cli.get_subcommands().map(clap::Command::get_name).collect();
        listed.sort();
        all.sort();
        assert_eq!(listed, all);
    }
}
