//! Reads a project's own `[[phase]]` tables, and keeps them sound.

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct WrittenPhase {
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
    /// Reads the `[[phase]]` tables of `source`, and refuses a flow that would break a promise.
    pub fn check(
        source: &str,
        written: &[Spanned<WrittenPhase>],
        prompts: &Prompts,
    ) -> Result<Self> {
        let checker = Checker { source, prompts };
        let order = checker.order(&written.iter().map(Spanned::get_ref).collect::<Vec<_>>())?;
        let mut phases = order
            .iter()
            .map(|phase| checker.phase(phase))
            .collect::<Result<Vec<_>>>()?;
        checker.promises(&order, &phases)?;
        Ok(Self {
            entry: phases.remove(0),
            rest: phases,
        })
    }
}

struct Checker<'a> {
    source: &'a str,
    prompts: &'a Prompts,
}

impl Checker<'_> {
    fn fail<T>(
        &self,
        at: &Spanned<T>,
        message: impl Into<String>,
        help: impl Into<String>,
    ) -> Error {
        Error::invalid(message)
            .at(self.prompts.layout.workflow, self.source, at.span())
            .help(help)
    }

    /// Follows `next` from the first phase to `landed`. The result is not empty.
    fn order<'w>(&self, written: &[&'w WrittenPhase]) -> Result<Vec<&'w WrittenPhase>> {
        for (at, phase) in written.iter().enumerate() {
            let id = phase.id.get_ref();
            name::check("phase id", id).map_err(|error| {
                error.at(self.prompts.layout.workflow, self.source, phase.id.span())
            })?;
            if [LANDED, "submitted"].contains(&id.as_str())
                || written[..at].iter().any(|other| other.id == phase.id)
            {
                return Err(self.fail(
                    &phase.id,
                    format!("the phase id `{id}` is taken"),
                    "give it another id",
                ));
            }
        }
        let mut order: Vec<&WrittenPhase> = written.first().copied().into_iter().collect();
        while let Some(next) = order
            .last()
            .map(|phase| &phase.next)
            .filter(|next| next.get_ref() != LANDED)
        {
            if order.iter().any(|phase| phase.id == *next) {
                return Err(self.fail(
                    next,
                    "the flow is a loop, and never lands",
                    "end it with `next = \"landed\"`",
                ));
            }
            let unknown = || {
                self.fail(
                    next,
                    format!("unknown phase `{next}`"),
                    "name a phase's id, or `landed`",
                )
            };
            order.push(
                written
                    .iter()
                    .find(|phase| phase.id == *next)
                    .ok_or_else(unknown)?,
            );
        }
        match written
            .iter()
            .find(|phase| order.iter().all(|reached| reached.id != phase.id))
        {
            Some(WrittenPhase { id, .. }) => Err(self.fail(
                id,
                format!("the phase `{id}` is unreachable"),
                "name it in a `next`, or remove it",
            )),
            None => Ok(order),
        }
    }

    fn phase(&self, written: &WrittenPhase) -> Result<Phase> {
        let WrittenPhase { id, actor, .. } = written;
        let missing = |key: &str| {
            self.fail(
                id,
                format!("the phase `{id}` has no `{key}`"),
                format!("add `{key}`"),
            )
        };
        let prompt = |name: Option<&Spanned<String>>, key: &str| {
            let name = name.ok_or_else(|| missing(key))?;
            let help = format!(
                "name a built-in prompt, or commit {}/prompts/{name}.md",
                self.prompts.layout.custom
            );
            let known = self
                .prompts
                .has_prompt(name.get_ref())
                .then(|| name.get_ref().clone());
            known.ok_or_else(|| self.fail(name, format!("unknown prompt `{name}`"), help))
        };
        let word = |name: &Option<Spanned<String>>, key: &str, allowed: &[Word]| {
            let name = name.as_ref().ok_or_else(|| missing(key))?;
            let word = name
                .get_ref()
                .parse()
                .ok()
                .filter(|word| allowed.contains(word));
            let help = format!(
                "use {}",
                allowed
                    .iter()
                    .map(Word::to_string)
                    .collect::<Vec<_>>()
                    .join(" or ")
            );
            word.ok_or_else(|| self.fail(name, format!("unknown word `{name}` for `{key}`"), help))
        };
        let (word, duty) = match written.kind {
            Kind::Work => {
                let gate = written.gate.ok_or_else(|| missing("gate"))?;
                let bounce = prompt(written.bounce.as_ref(), "bounce")?;
                let word = word(
                    &written.word,
                    "word",
                    &[Word::Done, Word::Merged, Word::Wrapped],
                )?;
                (
                    word,
                    Duty::Work {
                        gate,
                        challenge: written.challenge,
                        bounce,
                    },
                )
            }
            Kind::Verdict => {
                word(&written.reject_word, "reject_word", &[Word::Rejected])?;
                let on_reject = written
                    .on_reject
                    .as_ref()
                    .ok_or_else(|| missing("on_reject"))?
                    .get_ref()
                    .clone();
                let fix = prompt(written.fix.as_ref(), "fix")?;
                (
                    word(&written.pass_word, "pass_word", &[Word::Approved])?,
                    Duty::Verdict { fix, on_reject },
                )
            }
        };
        let role = word.role();
        if *actor.get_ref() != role {
            return Err(self.fail(
                actor,
                format!("{word} is the {role}'s word"),
                format!("actor = \"{role}\""),
            ));
        }
        if let Some(name) = written
            .persona
            .as_ref()
            .filter(|name| !self.prompts.has_persona(name.get_ref()))
        {
            let help = format!(
                "use worker, reviewer or auditor, or commit {}/personas/{name}.md",
                self.prompts.layout.custom
            );
            return Err(self.fail(name, format!("unknown persona `{name}`"), help));
        }
        Ok(Phase {
            id: id.get_ref().clone(),
            duty,
            persona: written
                .persona
                .as_ref()
                .map_or_else(|| role.to_string(), |name| name.get_ref().clone()),
            assign: prompt(Some(&written.assign), "assign")?,
            note: written.note.clone(),
            word,
            window: written.window,
            land: written.land,
        })
    }

    fn promises(&self, written: &[&WrittenPhase], phases: &[Phase]) -> Result<()> {
        let opening = phases
            .iter()
            .position(|phase| phase.window)
            .unwrap_or(phases.len());
        for (at, (phase, WrittenPhase { id, on_reject, .. })) in
            phases.iter().zip(written).enumerate()
        {
            let (before, last) = (&phases[..at], at + 1 == phases.len());
            let reviewed = before
                .iter()
                .skip_while(|phase| !phase.challenges())
                .any(|phase| phase.gate().is_none());
            let (message, help) = if phase.land && !phase.window {
                ("lands outside the window", "add `window = true`")
            } else if at > opening && !phase.window {
                (
                    "breaks the window, which must run to the end",
                    "add `window = true`",
                )
            } else if at == opening && phase.gate() != Some(GateKind::Merged) {
                (
                    "opens the window with no merge",
                    "open it on a phase with `gate = \"verify_merged\"`",
                )
            } else if at == opening && !reviewed {
                (
                    "would land unproven work",
                    "before it, put a `verify_done` phase with `challenge = true`, then a verdict",
                )
            } else if phase.land && phase.gate().is_none() {
                (
                    "is a verdict, which cannot land",
                    "put a work phase after it",
                )
            } else if last && !phase.land {
                (
                    "is the last, and does not land",
                    "add `window = true` and `land = true`",
                )
            } else if at == 0 && phase.gate().is_none() {
                ("has nothing to judge", "start with a work phase")
            } else if let Some(target) = on_reject.as_ref().filter(|_| phase.gate().is_none()) {
                let fits = |to: &Phase| {
                    to.id == *target.get_ref() && to.gate().is_some() && to.window == phase.window
                };
                if before.iter().any(fits) {
                    continue;
                }
                let help = "name an earlier work phase, on the same side of the window";
                return Err(self.fail(
                    target,
                    format!("a rejection cannot go to `{target}`"),
                    help,
                ));
            } else {
                continue;
            };
            return Err(self.fail(id, format!("the phase `{id}` {message}"), help));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::project::{Layout, PhaseOrder, Prompts, Workflow};

    const DEFAULT: &str = include_str!("../default-flow.toml");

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
        workflow.toml:7: unknown variant `trust_me`, expected one of `verify_done`, `verify_merged`, `verify_wrapped`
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
