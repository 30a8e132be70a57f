//! Takes back the commands that were guessed wrongly for a new project, before they can stop its
//! first run.

use super::ProvisionalInit;
use crate::cli::shared::ui;
use crate::engine::Engine;
use crate::error::Result;
use crate::project::{Project, Toolchain, seed};
use crate::{files, text};

/// Tries the guessed commands on the untouched trunk, and writes the settings again without those
/// that fail there. Settings that anyone has edited are left alone.
pub fn drop_wrong_guesses(engine: &Engine) -> Result<()> {
    let top = &engine.repo.here.path;
    if engine.trunk.has_register()? {
        return Ok(());
    }
    let Some(guessed) = Toolchain::recognise(top)? else {
        return Ok(());
    };
    let project = engine.planning.plan_reader.base()?.project;
    let path = top.join(project.layout.workflow);
    if files::read_text(&path)? != seed::settings(project.layout, &guessed) {
        return Ok(());
    }

    let kept = without_wrong_guesses(engine, &project, guessed.clone())?;
    if kept == guessed {
        return Ok(());
    }
    let settings = seed::settings(project.layout, &kept);
    ProvisionalInit::rewrite(&engine.repo, &path, settings.as_bytes())
}

/// Returns the toolchain that was `guessed`, less the commands that fail on the trunk as it is.
pub fn without_wrong_guesses(
    engine: &Engine,
    project: &Project,
    guessed: Toolchain,
) -> Result<Toolchain> {
    let kept = with_working_test(engine, project, guessed)?;
    without_failing_lints(engine, project, kept)
}

/// Falls back from a Make or just target to the packages' own tests, if only those pass.
fn with_working_test(
    engine: &Engine,
    project: &Project,
    toolchain: Toolchain,
) -> Result<Toolchain> {
    let trials = &engine.planning.plan_trials;
    let (Some(target), Some(direct)) = (&toolchain.test, toolchain.direct_test.clone()) else {
        return Ok(toolchain);
    };
    let Some(failure) = trials.failure_on_trunk(project, target)? else {
        return Ok(toolchain);
    };
    if trials.failure_on_trunk(project, &direct)?.is_some() {
        return Ok(toolchain);
    }
    ui::warn(&format!(
        "`test` is now `{}`, since the first guess fails on the trunk as it is: {}",
        text::one_line(&direct, 200),
        text::one_line(&failure, 400)
    ));
    Ok(toolchain.with_test(&direct))
}

fn without_failing_lints(
    engine: &Engine,
    project: &Project,
    mut toolchain: Toolchain,
) -> Result<Toolchain> {
    if toolchain.verify.is_none() {
        return Ok(toolchain);
    }
    for lint in toolchain.lints.clone() {
        let Some(failure) = engine
            .planning
            .plan_trials
            .failure_on_trunk(project, &lint)?
        else {
            continue;
        };
        ui::warn(&format!(
            "`{}` is left out of `verify`, since it fails on the trunk as it is: {}\n\
             once it passes, add it to `verify` in {}",
            text::one_line(&lint, 200),
            text::one_line(&failure, 400),
            project.layout.workflow
        ));
        toolchain = toolchain.without_lint(&lint);
    }
    Ok(toolchain)
}
