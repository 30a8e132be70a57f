//! One turn in one seat, and what to do when the program behind it fails.

use std::path::Path;
use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};

use super::Crew;
use super::agent::{Answer, Failure, Request};
use super::brake::Brake;
use crate::engine::Engine;
use crate::engine::briefs::Briefing;
use crate::engine::workspace::TRANSCRIPTS;
use crate::error::{Error, OrLog, Result};
use crate::process::env;
use crate::project::{BlockName, Reply, Role, Word};
use crate::rules::{Due, Steps};
use crate::state::{Cause, Conversation, Turn, Usage};
use crate::{files, text};

/// Takes the turn that is due, and records it.
pub(super) fn take_turn(engine: &Engine, crew: &Crew, brake: &Brake, block: &BlockName) -> Result<()> {
    let briefing = engine.briefer.brief(block)?;
    let name = seated(crew, &briefing);
    let mut conversation = briefing.conversation.clone().filter(|old| old.agent == name);
    let (mut waits, mut second_chance) = (waits_after_outage(engine)?, true);
    while brake.no_more_turns().is_none() {
        let resumed = conversation.is_some();
        let answer = ask(engine, crew, brake, &briefing, &mut conversation)?;
        let cause = format!("{name}: {}", answer.message);
        match answer.failure {
            None => break,
            Some(Failure::Forgotten) if resumed => {}
            Some(Failure::Fatal) => brake.pull(paused(&cause)),
            Some(Failure::Transient) => match waits.next() {
                Some(wait) => {
                    engine.notices.warn(format!(
                        "{}; trying again in {} s",
                        text::one_line(&cause, 200),
                        wait.as_secs()
                    ));
                    brake.wait(wait);
                }
                None => brake.pull(paused(&cause)),
            },
            Some(_) if std::mem::take(&mut second_chance) => {}
            Some(_) => return engine.turns.stop(block, Cause::Agent, &cause),
        }
    }
    Ok(())
}

/// How the record names whoever takes this turn. A flow may have several reviewers, who differ in their personas.
fn seated(crew: &Crew, briefing: &Briefing) -> String {
    match briefing.role {
        Role::Reviewer => format!("{} {}", briefing.persona, crew.agent(Role::Reviewer).name()),
        role => crew.name(role),
    }
}

fn paused(cause: &str) -> Error {
    Error::operator(format!("the run is paused: {cause}"))
        .help("it cost no block an attempt; once that is mended, git tron start goes on")
}

/// The waits after a rate limit or an outage: six, each twice the one before.
fn waits_after_outage(engine: &Engine) -> Result<impl Iterator<Item = Duration>> {
    let first = Duration::from_secs(engine.repo.number::<u32>("tron.backoffSeconds")?.unwrap_or(15).into());
    Ok(ExponentialBuilder::new().with_min_delay(first).without_max_delay().with_max_times(6).build())
}

/// One run of the agent's program. Leaves in `conversation` what the next can resume.
fn ask(
    engine: &Engine,
    crew: &Crew,
    brake: &Brake,
    briefing: &Briefing,
    conversation: &mut Option<Conversation>,
) -> Result<Answer> {
    let (Briefing { block, role, word, dir, .. }, began) = (briefing, Instant::now());
    let _span = tracing::info_span!("turn", %block, %role, %word).entered();
    engine.notices.busy(Some(block), format!("asking the {} for {word}", briefing.persona));
    let prompt = if conversation.is_some() { &briefing.follow_up } else { &briefing.prompt };
    let request = Request {
        block: Some(block),
        resume: conversation.as_ref(),
        ..request(engine, *word, &briefing.trunk, dir, prompt)?
    };
    let whose = format!("the {role}'s turn on {block}");
    let answer = engine.stash_guard.around(&engine.view()?, &whose, || crew.agent(*role).turn(&request))?;
    keep_transcript(engine, block.as_str(), *word, prompt, &answer);
    let usage = Usage { turns: 1, ..answer.usage };
    brake.spend(usage);
    let by = seated(crew, briefing);
    // A conversation whose first turn failed may never have had its brief.
    let resumable = answer.failure.is_none() || (conversation.is_some() && answer.failure == Some(Failure::Transient));
    let named = answer.conversation.clone().map(|(id, reported)| Conversation {
        id,
        agent: by.clone(),
        dir: dir.clone(),
        spec: Some(briefing.spec),
        reported,
    });
    *conversation = named.or(conversation.take().filter(|_| answer.failure.is_some())).filter(|_| resumable);
    let turn = Turn {
        role: *role,
        seat: briefing.seat.clone(),
        by,
        run: engine.caller.run().cloned(),
        usage,
        millis: began.elapsed().as_millis() as u64,
        conversation: conversation.clone(),
        reply: None,
        failed: answer.failure.is_some(),
        denied: answer.denied.clone(),
    };
    engine.turns.record(briefing, &turn, &answer.message).map(|()| answer)
}

fn request<'a>(engine: &'a Engine, word: Word, trunk: &'a str, dir: &'a Path, prompt: &'a str) -> Result<Request<'a>> {
    let (worktree, workflow) = (engine.repo.worktree_at(dir), engine.view()?.project.workflow);
    let variables = worktree
        .as_ref()
        .map_or_else(|| Ok(env::inherited()), |own| engine.environments.for_agent(own, &workflow.gate))?;
    let git_dirs = [engine.repo.common_dir.clone()].into_iter().chain(worktree.map(|own| own.git_dir)).collect();
    let timeout = workflow.limits.turn();
    Ok(Request {
        block: None,
        word,
        trunk,
        dir,
        variables,
        git_dirs,
        prompt,
        resume: None,
        timeout,
        runner: &engine.runner,
    })
}

/// A transcript is a local log, and no turn fails for want of one.
fn keep_transcript(engine: &Engine, folder: &str, word: Word, prompt: &str, answer: &Answer) {
    let folder = engine.repo.local(TRANSCRIPTS).join(folder);
    let file = folder.join(format!("{}-{word}.md", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%S%.3f")));
    let transcript = format!("{prompt}\n# stdout\n\n{}", answer.transcript);
    if let Err(error) = files::write(&file, text::printable(&transcript)) {
        engine.notices.warn(format!("this turn has no transcript: {error}"));
    }
}

/// Seats one reviewer for a block that is driven by hand.
pub fn review(engine: &Engine, crew: &Crew, block: &BlockName) -> Result<Steps> {
    engine.caller.check_operator("seat a reviewer")?;
    let brake = Brake::default();
    if matches!(engine.claims.ready_for_review(block)?.active(block)?.due(), Due::Turn(_)) {
        take_turn(engine, crew, &brake, block)?;
    }
    let view = brake.reason().map_or_else(|| engine.view(), Err)?;
    let active = view.active(block)?;
    match (active.due(), active.progress.stage.wall()) {
        (Due::Judgement(pending), _) => engine.judge.judge(block, &pending.reply, &pending.by),
        (_, Some(wall)) => Err(Error::operator(format!("{block} is at a wall, {wall}")).suggest(view.next_for(block))),
        _ => Ok(Steps::new()),
    }
}

/// The aide's advice, if it gives any in time.
pub fn advise(engine: &Engine, crew: &Crew) -> Result<Option<Reply>> {
    const PATIENCE: Duration = Duration::from_secs(60);
    let (prompt, checkout) = engine.briefer.brief_aide()?;
    let request = request(engine, Word::Advice, &engine.trunk.name, &checkout.worktree.path, &prompt)?;
    let answer = crew.agent(Role::Aide).turn(&Request { timeout: request.timeout.min(PATIENCE), ..request })?;
    keep_transcript(engine, ".aide", Word::Advice, &prompt, &answer);
    if let Some(run) = engine.caller.run() {
        engine.turns.record_advice(run, Usage { turns: 1, ..answer.usage })?;
    }
    Ok(Reply::parse(&answer.message, Role::Aide).or_log("read the advice").filter(|_| answer.failure.is_none()))
}
