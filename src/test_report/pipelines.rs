//! Keeps a pipeline such as `pytest | tail` from hiding the failure of its runner.
//!
//! A shell gives a pipeline the exit status of its last program. The option `pipefail` would
//! change that, but not every `sh` has it, and it fails honest commands too, such as
//! `yes | prog` or `prog --bad-flag | grep -q usage`. So the command is rewritten instead: the
//! programs that matter leave a mark if they fail, and the pipeline fails if there is a mark.

use std::ops::Range;
use std::path::Path;

use crate::text::{self, pattern};

/// Programs that only feed a pipeline or filter it. Their exit status says nothing of any test.
const PLUMBING: [&str; 20] = [
    "awk", "cat", "cut", "echo", "egrep", "find", "git", "grep", "head", "ls", "printf", "rg",
    "sed", "seq", "sort", "tail", "tee", "tr", "uniq", "yes",
];
/// The exit status of a program that wrote to a pipe which nobody reads any more.
const BROKEN_PIPE: u8 = 141;

/// `command`, rewritten so that each of its pipelines fails if a runner in it does. The marks are
/// made in the folder `marks`. A command without a pipeline comes back as it is.
pub fn guarded(command: &str, marks: &Path) -> String {
    let mut insertions: Vec<(usize, String)> = Vec::new();
    for (number, stages) in find_pipelines(command).iter().enumerate() {
        let mark: String = text::shell_word(marks.join(format!("pipeline-{number}")));
        insertions.extend(guard(command, stages, &mark));
    }
    insertions.sort_by_key(|(at, _)| *at);

    let mut rewritten = String::new();
    let mut copied: usize = 0;
    for (at, insertion) in insertions {
        rewritten += &command[copied..at];
        rewritten += &insertion;
        copied = at;
    }
    rewritten + &command[copied..]
}

/// What to insert, and where, to guard the pipeline that has these stages.
fn guard(command: &str, stages: &[Range<usize>], mark: &str) -> Vec<(usize, String)> {
    let ([first, ..], [earlier @ .., last]) = (stages, stages) else {
        return Vec::new();
    };
    // Such a pipeline checks what a program prints, and the program may be meant to fail.
    let checks_output: bool = pattern!(r"^(e?grep|rg|diff|cmp|jq)\b")
        .is_match(&command[last.clone()])
        && !pattern!(r" -[a-zA-Z]*v\b").is_match(&command[last.clone()]);
    let on_failure: String = if checks_output {
        format!("[ $? = {BROKEN_PIPE} ] || : >{mark}")
    } else {
        format!(": >{mark}")
    };

    let mut insertions: Vec<(usize, String)> = vec![(first.start, "{ ".to_owned())];
    for stage in earlier {
        let words: &str = &command[stage.clone()];
        let program: &str = words.split_whitespace().next().unwrap_or_default();
        let names_tests: bool = pattern!(r"test|suite|check|spec|jest|mocha|tox").is_match(words);
        if !PLUMBING.contains(&program) && (names_tests || !checks_output) {
            insertions.push((stage.start, "{ ( ".to_owned()));
            insertions.push((stage.end, format!(" ) || {on_failure}; }}")));
        }
    }
    if insertions.len() == 1 {
        return Vec::new();
    }
    insertions.push((last.end, format!(" && [ ! -e {mark} ]; }}")));
    insertions
}

/// The commands at one depth of brackets or of `if` and `for`, as far as they have been read.
#[derive(Default)]
struct Level {
    /// The stages of the present pipeline that have ended.
    stages: Vec<Range<usize>>,
    /// The stage that is being read.
    stage: Option<Range<usize>>,
    /// The present pipeline follows `!`, so its failure is what the user wants.
    is_negated: bool,
    /// The commands are the condition of an `if` or a `while`, and may fail.
    is_condition: bool,
}

impl Level {
    fn extend_stage(&mut self, token: &Range<usize>) {
        self.stage.get_or_insert(token.clone()).end = token.end;
    }

    fn end_pipeline(&mut self, found: &mut Vec<Vec<Range<usize>>>) {
        self.stages.extend(self.stage.take());
        let stages: Vec<Range<usize>> = std::mem::take(&mut self.stages);
        if stages.len() > 1 && !self.is_negated && !self.is_condition {
            found.push(stages);
        }
        self.is_negated = false;
    }
}

/// The stages of each pipeline whose failure is a failure of the command, inner ones first.
///
/// There are none in a command that has a `case`, a here-document or unbalanced brackets, since
/// those are not understood well enough to rewrite.
fn find_pipelines(command: &str) -> Vec<Vec<Range<usize>>> {
    let mut found: Vec<Vec<Range<usize>>> = Vec::new();
    let mut outer: Vec<Level> = Vec::new();
    let mut level = Level::default();
    for token in tokens(command) {
        let word: &str = &command[token.clone()];
        let begins_command: bool = level.stage.is_none();
        let opens: bool =
            word == "(" || (begins_command && ["{", "if", "for", "while", "until"].contains(&word));
        let closes: bool = word == ")" || (begins_command && ["}", "fi", "done"].contains(&word));
        if word.contains("<<") || (begins_command && word == "case") {
            return Vec::new();
        } else if opens {
            level.extend_stage(&token);
            outer.push(level);
            level = Level {
                is_condition: ["if", "while", "until"].contains(&word),
                ..Level::default()
            };
        } else if closes {
            level.end_pipeline(&mut found);
            let Some(enclosing) = outer.pop() else {
                return Vec::new();
            };
            level = enclosing;
            level.extend_stage(&token);
        } else {
            match word {
                "|" => level.stages.extend(level.stage.take()),
                "\n" if begins_command => {}
                "&&" | "||" | ";" | "&" | "\n" => level.end_pipeline(&mut found),
                "!" if begins_command => level.is_negated = true,
                "then" | "do" | "else" if begins_command => level.is_condition = false,
                "elif" if begins_command => level.is_condition = true,
                _ => level.extend_stage(&token),
            }
        }
    }
    level.end_pipeline(&mut found);
    if outer.is_empty() { found } else { Vec::new() }
}

/// The words and operators of a shell command, without its comments.
fn tokens(command: &str) -> Vec<Range<usize>> {
    let mut tokens: Vec<Range<usize>> = Vec::new();
    let mut at: usize = 0;
    while let Some(rest) = command.get(at..).filter(|rest| !rest.is_empty()) {
        if let Some(gap) = pattern!(r"^([ \t]+|\\\n|#.*)").find(rest) {
            at += gap.end();
            continue;
        }
        let length: usize = match pattern!(r"^(&&|\|\||[|&;()\n])").find(rest) {
            Some(operator) => operator.end(),
            None => word_length(rest.as_bytes()),
        };
        tokens.push(at..at + length);
        at += length;
    }
    tokens
}

/// The length of the word that `text` begins with. Quotes, `$(…)` and `2>&1` are part of a word.
fn word_length(text: &[u8]) -> usize {
    // The characters that would close each quote or bracket that is open.
    let mut closers: Vec<u8> = Vec::new();
    let mut previous: u8 = b' ';
    let mut is_escaped: bool = false;
    for (at, &byte) in text.iter().enumerate() {
        let closer: Option<u8> = closers.last().copied();
        match byte {
            _ if is_escaped => is_escaped = false,
            _ if closer == Some(byte) => closers.truncate(closers.len() - 1),
            _ if closer == Some(b'\'') => {}
            b'\\' => is_escaped = true,
            b'(' if previous == b'$' || closer == Some(b')') => closers.push(b')'),
            b'{' if previous == b'$' => closers.push(b'}'),
            b'"' | b'`' => closers.push(byte),
            b'\'' if closer != Some(b'"') => closers.push(byte),
            b'&' | b'|' if previous == b'>' || previous == b'<' => {}
            b' ' | b'\t' | b'\n' | b'|' | b'&' | b';' | b'(' | b')' if closer.is_none() => {
                return at;
            }
            _ => {}
        }
        previous = byte;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Runs the guarded command in a real shell, where `suite` fails and `works` does not.
    fn succeeds(command: &str) -> bool {
        let marks = tempfile::tempdir().unwrap();
        let script = format!(
            "suite() {{ echo ran; return 1; }}; works() {{ echo ran; }}\n{}",
            guarded(command, marks.path())
        );
        let output = duct::cmd!("/bin/sh", "-c", &script)
            .stdout_null()
            .stderr_capture()
            .unchecked()
            .run()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stderr), "", "{script}");
        output.status.success()
    }

    #[test]
    fn a_runner_that_fails_makes_its_pipeline_fail() {
        for command in [
            "suite | tail -1",
            "suite 2>&1|cat # the end | only",
            "cd / && suite | grep -v noise | tee /dev/null && works",
            "works | cat && suite | cat",
            "(works; exit 3) | cat",
            "{ suite | cat; } | cat",
            "for t in a b; do suite \"$t\" || exit 1; done | cat",
            "if works; then suite | cat; fi",
            "suite |\n  cat",
            "suite | grep -q ran",
            "echo y | suite 'a | b' \"$(echo a | cat)\" | cat",
        ] {
            assert!(!succeeds(command), "{command}");
        }
    }

    #[test]
    fn honest_pipelines_still_succeed() {
        for command in [
            "works | tail -1",
            "yes | works | cat",
            "works | grep -v ran | cat",
            "sh -c 'echo usage; exit 2' | grep -q usage",
            "! suite | grep -q other",
            "suite | cat || works",
            "if suite | cat; then works; else suite; fi",
            "test \"$(suite | cat)\" = ran",
            "cat <<END | cat\na | b\nEND",
            "case a in a|b) works ;; esac",
        ] {
            assert!(succeeds(command), "{command}");
        }
    }

    proptest::proptest! {
        #[test]
        fn any_text_without_a_pipe_is_left_alone(command in "[^|]*") {
            proptest::prop_assert_eq!(guarded(&command, Path::new("/marks")), command);
        }

        #[test]
        fn rewriting_only_adds(command in r#"([|&;(){}'"`\\$ \n#é]|if |done |a)*"#) {
            proptest::prop_assert!(guarded(&command, Path::new("/marks")).len() >= command.len());
        }
    }
}
