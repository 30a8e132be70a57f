//! Tries wrong versions of a delivery's code, within a budget, and lists those that no test
//! notices.

use std::time::{Duration, Instant};

use super::experiment::Experiment;
use super::second_run::NewTestRun;
use crate::engine::workspace::Mixture;
use crate::error::Result;
use crate::process::Outcome;
use crate::rules::analysis::{NewTest, Probe};
use crate::rules::budget::{self, MOST_MUTANTS, Shares};
use crate::rules::{Check, Trial, attention};
use crate::state::Attention;

/// Runs a proof's probes, one at a time, and keeps what they find.
pub(super) struct Prober<'a> {
    pub experiment: &'a Experiment<'a>,
    /// The block's whole test command, and the cheapest one that runs its new tests.
    whole: &'a Check,
    quick: &'a NewTestRun,
    pub shares: Shares,
    pub runs_left: usize,
    began: Instant,
    pub found: Vec<Attention>,
}

impl<'a> Prober<'a> {
    pub fn new(experiment: &'a Experiment<'a>, whole: &'a Check, quick: &'a NewTestRun) -> Self {
        let runs: usize = experiment.options.settings.proof_runs;
        Self {
            experiment,
            whole,
            quick,
            shares: Shares::of(runs),
            runs_left: runs,
            began: Instant::now(),
            found: Vec::new(),
        }
    }

    /// Has each function of `hollowings` give a wrong result. The new tests should fail.
    pub fn hollow(&mut self, hollowings: &[Probe], new_tests: &[NewTest]) -> Result<()> {
        let patience: Duration = budget::patience(self.quick.trial.elapsed);
        for probe in hollowings.iter().take(self.shares.hollowings) {
            let mixture: Mixture = self.mixture_for(probe);
            let Some(trial) = self.run(&mixture, &self.quick.check, patience)? else {
                return Ok(());
            };
            if attention::new_tests_stay_green(new_tests, &self.quick.trial, &trial) {
                self.found.push(attention::for_weak_tests(probe));
            } else if !probe.is_named_by_tests {
                // Tests that name no function may be about any, so it is enough to notice one.
                self.found.clear();
                return Ok(());
            }
        }
        Ok(())
    }

    /// Tries each of `mutants`. Some test should fail.
    pub fn mutate(&mut self, mutants: &[Probe], usual: Duration) -> Result<()> {
        for probe in mutants.iter().take(MOST_MUTANTS) {
            if self.runs_left <= self.shares.kept_for_omissions {
                break;
            }
            let mixture: Mixture = self.mixture_for(probe);
            if self.outcome_of(&mixture, budget::patience(usual))? == Some(Outcome::Green) {
                self.found.push(attention::for_survivor(probe));
            }
        }
        Ok(())
    }

    /// Tests `mixture` with the new tests and, if they pass, with the whole command. None if the
    /// budget runs out first.
    pub fn outcome_of(&mut self, mixture: &Mixture, patience: Duration) -> Result<Option<Outcome>> {
        let mut trial: Option<Trial> = self.run(mixture, &self.quick.check, patience)?;
        if trial.as_ref().is_some_and(Trial::is_green) {
            trial = self.run(mixture, self.whole, patience)?;
        }
        Ok(trial.map(|trial| trial.outcome))
    }

    /// Runs `check` on `mixture` for at most `patience`, unless its result is known. None if the
    /// budget runs out first.
    fn run(
        &mut self,
        mixture: &Mixture,
        check: &Check,
        patience: Duration,
    ) -> Result<Option<Trial>> {
        if let Some(known) = self.experiment.known(mixture, check) {
            return Ok(Some(known));
        }
        let all_the_time: Duration = self.experiment.options.settings.proof_time();
        let time_left: Duration = all_the_time.saturating_sub(self.began.elapsed());
        if time_left.is_zero() || self.runs_left == 0 {
            return Ok(None);
        }
        self.runs_left -= 1;
        let timeout: Duration = check.timeout.min(patience);
        let hurried = Check {
            timeout: timeout.min(time_left),
            ..check.clone()
        };
        let trial: Trial = self.experiment.probe(mixture, &hurried)?;
        let was_cut_short: bool = trial.outcome == Outcome::TimedOut && time_left < timeout;
        Ok((!was_cut_short).then_some(trial))
    }

    fn mixture_for(&self, probe: &Probe) -> Mixture {
        let split = self.experiment.split;
        split.with_text(&probe.file, probe.text.as_bytes())
    }
}
