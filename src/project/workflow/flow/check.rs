//! Reads a project's own `[[phase]]` tables, and refuses a flow that could land unchecked work or
//! never land.

use serde::Deserialize;
use toml::Spanned;

use super::{Duty, Flow, GateKind, LANDED, Phase};
use crate::error::{Error, Result};
use crate::project::{Prompts, Role, Word, name};

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Kind {
    Work,
    Verdict,
}

/// One `[[phase]]` table as it is written. Values keep their spans, so that errors can point at
/// them.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RawPhase {
    id: Spanned<String>,
    kind: Kind,
    actor: Spanned<Role>,
    persona: Option<Spanned<String>>,
    assign: Spanned<String>,
    next: Spanned<String>,
    note: Option<String>,
    word: Option<Spanned<String>>,
    gate: Option<GateKind>,
    bounce: Option<Spanned<String>>,
    pass_word: Option<Spanned<String>>,
    reject_word: Option<Spanned<String>>,
    fix: Option<Spanned<String>>,
    on_reject: Option<Spanned<String>>,
    #[serde(default)]
    challenge: bool,
    #[serde(default)]
    window: bool,
    #[serde(default)]
    land: bool,
}

impl Flow {
    /// Builds the flow from `written`, the one or more `[[phase]]` tables of `source`. Refuses a
    /// flow that would break one of the engine's promises.
    pub fn check(source: &str, written: &[Spanned<RawPhase>], prompts: &Prompts) -> Result<Self> {
        let checker = Checker { source, prompts };
        let written: Vec<&RawPhase> = written.iter().map(Spanned::get_ref).collect();
        checker.check_ids(&written)?;
        let mut order = checker.order(&written)?;
        let mut phases = order
            .iter()
            .map(|phase| checker.phase(phase))
            .collect::<Result<Vec<_>>>()?;
        let begins_with_testing: bool = matches!(&phases[..], [first, _, ..] if first.is_testers());
        let testing: Phase = if begins_with_testing {
            order.remove(0);
            Phase {
                window: false,
                land: false,
                ..phases.remove(0)
            }
        } else {
            Phase::for_tester()
        };
        checker.check_promises(&order, &phases)?;
        Ok(Self {
            testing,
            entry: phases.remove(0),
            rest: phases,
        })
    }
}

/// Checks the phases of one `workflow.toml`, whose text is `source`.
struct Checker<'a> {
    source: &'a str,
    prompts: &'a Prompts,
}

impl Checker<'_> {
    fn error_at<T>(
        &self,
        at: &Spanned<T>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Error {
        Error::invalid(message)
            .at(self.prompts.layout.workflow, self.source, at.span())
            .help(help)
    }

    /// Refuses a phase id that is unsafe, reserved or used twice.
    fn check_ids(&self, written: &[&RawPhase]) -> Result<()> {
        for (at, phase) in written.iter().enumerate() {
            let id = phase.id.get_ref();
            name::check("phase id", id).map_err(|error| {
                error.at(self.prompts.layout.workflow, self.source, phase.id.span())
            })?;
            let is_reserved = [LANDED, "submitted"].contains(&id.as_str());
            let is_repeated = written[..at].iter().any(|other| other.id == phase.id);
            if is_reserved || is_repeated {
                return Err(self.error_at(
                    &phase.id,
                    format!("the phase id `{id}` is taken"),
                    "give it another id",
                ));
            }
        }
        Ok(())
    }

    /// Puts the phases in order, by following `next` from the first to `landed`. Refuses a loop,
    /// and a phase that is never reached.
    fn order<'w>(&self, written: &[&'w RawPhase]) -> Result<Vec<&'w RawPhase>> {
        let mut order: Vec<&RawPhase> = written.first().copied().into_iter().collect();
        while let Some(RawPhase { next, .. }) = order.last().copied()
            && next.get_ref() != LANDED
        {
            if order.iter().any(|phase| phase.id == *next) {
                return Err(self.error_at(
                    next,
                    "the flow is a loop, and never lands",
                    "end it with `next = \"landed\"`",
                ));
            }
            let Some(phase) = written.iter().find(|phase| phase.id == *next) else {
                return Err(self.error_at(
                    next,
                    format!("unknown phase `{next}`"),
                    "name a phase's id, or `landed`",
                ));
            };
            order.push(phase);
        }

        for RawPhase { id, .. } in written {
            if order.iter().all(|reached| reached.id != *id) {
                return Err(self.error_at(
                    id,
                    format!("the phase `{id}` is unreachable"),
                    "name it in a `next`, or remove it",
                ));
            }
        }
        Ok(order)
    }

    /// Checks one phase by itself: it has the keys that its kind needs, and they name things that
    /// exist.
    fn phase(&self, raw: &RawPhase) -> Result<Phase> {
        let word;
        let duty = match raw.kind {
            Kind::Work => {
                let gate = raw.gate.ok_or_else(|| self.missing_key(raw, "gate"))?;
                let bounce = self.prompt(self.required(raw, "bounce", &raw.bounce)?)?;
                let claims: &[Word] = match gate {
                    GateKind::Tested => &[Word::Tested],
                    _ => &[Word::Done, Word::Merged, Word::Wrapped],
                };
                word = self.word(raw, "word", &raw.word, claims)?;
                Duty::Work {
                    gate,
                    challenge: raw.challenge,
                    bounce,
                }
            }
            Kind::Verdict => {
                self.word(raw, "reject_word", &raw.reject_word, &[Word::Rejected])?;
                let on_reject = self.required(raw, "on_reject", &raw.on_reject)?;
                let fix = self.prompt(self.required(raw, "fix", &raw.fix)?)?;
                word = self.word(raw, "pass_word", &raw.pass_word, &[Word::Approved])?;
                Duty::Verdict {
                    fix,
                    on_reject: on_reject.get_ref().clone(),
                }
            }
        };

        let role = word.role();
        if *raw.actor.get_ref() != role {
            return Err(self.error_at(
                &raw.actor,
                format!("{word} is the {role}'s word"),
                format!("actor = \"{role}\""),
            ));
        }
        let persona = match &raw.persona {
            Some(name) => self.persona(name)?,
            None => role.to_string(),
        };
        Ok(Phase {
            id: raw.id.get_ref().clone(),
            duty,
            persona,
            assign: self.prompt(&raw.assign)?,
            note: raw.note.clone(),
            word,
            window: raw.window,
            land: raw.land,
        })
    }

    fn missing_key(&self, phase: &RawPhase, key: &str) -> Error {
        let id = &phase.id;
        self.error_at(
            id,
            format!("the phase `{id}` has no `{key}`"),
            format!("add `{key}`"),
        )
    }

    /// Returns `value`, which is the value of `key` in `phase`, or the error that the key is
    /// missing.
    fn required<'v>(
        &self,
        phase: &RawPhase,
        key: &str,
        value: &'v Option<Spanned<String>>,
    ) -> Result<&'v Spanned<String>> {
        value.as_ref().ok_or_else(|| self.missing_key(phase, key))
    }

    /// Returns `name`, if there is a prompt of that name.
    fn prompt(&self, name: &Spanned<String>) -> Result<String> {
        if self.prompts.has_prompt(name.get_ref()) {
            return Ok(name.get_ref().clone());
        }
        let custom = self.prompts.layout.custom;
        let help = format!("name a built-in prompt, or commit {custom}/prompts/{name}.md");
        Err(self.error_at(name, format!("unknown prompt `{name}`"), help))
    }

    /// Returns `name`, if there is a persona of that name.
    fn persona(&self, name: &Spanned<String>) -> Result<String> {
        if self.prompts.has_persona(name.get_ref()) {
            return Ok(name.get_ref().clone());
        }
        let custom = self.prompts.layout.custom;
        let help =
            format!("use worker, reviewer or auditor, or commit {custom}/personas/{name}.md");
        Err(self.error_at(name, format!("unknown persona `{name}`"), help))
    }

    /// Reads `value`, which is the value of `key` in `phase`, as one of the `allowed` reply words.
    fn word(
        &self,
        phase: &RawPhase,
        key: &str,
        value: &Option<Spanned<String>>,
        allowed: &[Word],
    ) -> Result<Word> {
        let name = self.required(phase, key, value)?;
        if let Ok(word) = name.get_ref().parse()
            && allowed.contains(&word)
        {
            return Ok(word);
        }
        let allowed: Vec<String> = allowed.iter().map(Word::to_string).collect();
        let help = format!("use {}", allowed.join(" or "));
        Err(self.error_at(name, format!("unknown word `{name}` for `{key}`"), help))
    }

    /// Checks that each phase fits its place in the flow. `written` has the tables of `phases`, in
    /// the same order.
    fn check_promises(&self, written: &[&RawPhase], phases: &[Phase]) -> Result<()> {
        for (at, (phase, raw)) in phases.iter().zip(written).enumerate() {
            if let Some(Fault { problem, help }) = fault_at(phases, at) {
                let id = &raw.id;
                return Err(self.error_at(id, format!("the phase `{id}` {problem}"), help));
            }
            if phase.gate().is_none()
                && let Some(target) = &raw.on_reject
            {
                let fits = |to: &Phase| {
                    to.id == *target.get_ref() && to.gate().is_some() && to.window == phase.window
                };
                if !phases[..at].iter().any(fits) {
                    let help = "name an earlier work phase, on the same side of the window";
                    return Err(self.error_at(
                        target,
                        format!("a rejection cannot go to `{target}`"),
                        help,
                    ));
                }
            }
        }
        Ok(())
    }
}

/// What is wrong with a phase's place in the flow.
struct Fault {
    /// The end of a sentence that begins "the phase `id`".
    problem: &'static str,
    help: &'static str,
}

/// The first rule that the phase at position `at` breaks, if it breaks any.
fn fault_at(phases: &[Phase], at: usize) -> Option<Fault> {
    let phase = &phases[at];
    let window_start = phases
        .iter()
        .position(|phase| phase.window)
        .unwrap_or(phases.len());
    let is_verdict = |phase: &Phase| phase.gate().is_none();
    let is_reviewed = phases[..at]
        .iter()
        .skip_while(|earlier| !earlier.challenges())
        .any(is_verdict);
    let fault = |problem, help| Some(Fault { problem, help });

    if phase.is_testers() {
        fault(
            "writes tests, which only the first of several may",
            "begin the flow with it, and have a `verify_done` phase follow",
        )
    } else if phase.land && !phase.window {
        fault("lands outside the window", "add `window = true`")
    } else if at > window_start && !phase.window {
        fault(
            "breaks the window, which must run to the end",
            "add `window = true`",
        )
    } else if at == window_start && phase.gate() != Some(GateKind::Merged) {
        fault(
            "opens the window with no merge",
            "open it on a phase with `gate = \"verify_merged\"`",
        )
    } else if at == window_start && !is_reviewed {
        fault(
            "would land unproven work",
            "before it, put a `verify_done` phase with `challenge = true`, then a verdict",
        )
    } else if phase.land && is_verdict(phase) {
        fault(
            "is a verdict, which cannot land",
            "put a work phase after it",
        )
    } else if at + 1 == phases.len() && !phase.land {
        fault(
            "is the last, and does not land",
            "add `window = true` and `land = true`",
        )
    } else if at == 0 && is_verdict(phase) {
        fault("has nothing to judge", "start with a work phase")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use crate::project::{Layout, PhaseOrder, Prompts, Workflow};

    const DEFAULT: &str = include_str!("../../default-flow.toml");

    #[test]
    fn an_unsound_flow_is_refused_with_its_line() {
        let errors = [
            ("\"DONE\"", "\"FINISHED\""),
            ("verify_done", "trust_me"),
            ("worker_assign", "nope"),
            (
                "actor = \"reviewer\"",
                "actor = \"reviewer\"\npersona = \"judge\"",
            ),
            ("actor = \"reviewer\"", "actor = \"worker\""),
            ("next = \"review\"", "next = \"qa\""),
            ("next = \"review\"", "next = \"merge\""),
            ("next = \"landed\"", "next = \"build\""),
            ("challenge = true", ""),
            ("challenge = true", "challenge = true\nland = true"),
            ("verify_merged", "verify_done"),
            (
                "window = true\nland = true\nnext = \"landed\"",
                "next = \"landed\"",
            ),
            ("land = true\nnext = \"landed\"", "next = \"landed\""),
            ("on_reject = \"build\"", "on_reject = \"landed\""),
            ("id = \"wrap\"", "id = \"merge\""),
        ]
        .map(|(old, new)| {
            Workflow::parse(
                &DEFAULT.replacen(old, new, 1),
                &Prompts::built_in(Layout::TOP_LEVEL),
            )
            .unwrap_err()
            .brief()
        });
        insta::assert_snapshot!(errors.join("\n"), @r"
        workflow.toml:6: unknown word `FINISHED` for `word`
        workflow.toml:7: unknown variant `trust_me`, expected one of `verify_tested`, `verify_done`, `verify_merged`, `verify_wrapped`
        workflow.toml:5: unknown prompt `nope`
        workflow.toml:16: unknown persona `judge`
        workflow.toml:15: APPROVED is the reviewer's word
        workflow.toml:10: unknown phase `qa`
        workflow.toml:13: the phase `review` is unreachable
        workflow.toml:45: the flow is a loop, and never lands
        workflow.toml:24: the phase `merge` would land unproven work
        workflow.toml:2: the phase `build` lands outside the window
        workflow.toml:24: the phase `merge` opens the window with no merge
        workflow.toml:36: the phase `wrap` breaks the window, which must run to the end
        workflow.toml:36: the phase `wrap` is the last, and does not land
        workflow.toml:20: a rejection cannot go to `landed`
        workflow.toml:36: the phase id `merge` is taken
        ");
    }

    #[test]
    fn the_train_wraps_before_the_window() {
        let workflow = Workflow::parse("", &Prompts::built_in(Layout::TOP_LEVEL)).unwrap();
        let phases = workflow
            .flow(PhaseOrder::WrapFirst)
            .phases()
            .map(|phase| (phase.id.as_str(), phase.window, phase.land));
        let expected = [
            ("build", false, false),
            ("review", false, false),
            ("wrap", false, false),
            ("merge", true, true),
        ];
        assert_eq!(phases.collect::<Vec<_>>(), expected);
    }
}
