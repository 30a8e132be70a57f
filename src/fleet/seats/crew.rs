//! Which agent takes each role, and which stands in for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;

use super::choice::{Choice, Identity, Launcher};
use super::shift::{Relief, Shift};
use crate::error::Result;
use crate::fleet::agent::{Agent, Failure};
use crate::git::Repo;
use crate::project::Role;

/// A place in the crew, which has an agent of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, derive_more::From)]
pub enum Post {
    Of(Role),
    /// The stronger agent that takes the worker's role on hard blocks.
    Senior,
}

/// The agent for each post.
#[derive(Clone)]
pub struct Crew {
    /// The worker's agents, who also fill the posts that have none of their own.
    worker: Staff,
    others: BTreeMap<Post, Staff>,
    pub shift: Arc<Shift>,
}

/// The agents of one post.
#[derive(Clone)]
struct Staff {
    usual: Member,
    /// Takes the turns while the usual agent is out of service.
    fallback: Option<Member>,
}

#[derive(Clone)]
struct Member {
    identity: Identity,
    agent: Arc<dyn Agent>,
}

/// The agent that is to take a post's next turn.
#[derive(Clone, Copy)]
pub(in crate::fleet) struct OnDuty<'a> {
    member: &'a Member,
    /// The post's other agent, if it has two.
    other: Option<&'a Member>,
    is_fallback: bool,
}

impl Crew {
    /// A crew with one agent in every seat.
    pub fn of(agent: impl Agent + 'static) -> Self {
        let identity = Identity {
            launcher: Launcher::Program(agent.name()),
            model: None,
        };
        let usual = Member {
            identity,
            agent: Arc::new(agent),
        };
        Self {
            worker: Staff {
                usual,
                fallback: None,
            },
            others: BTreeMap::new(),
            shift: Arc::default(),
        }
    }

    /// Chooses each role's agent. The order of precedence is: the role's own flags, the flags for
    /// all, `tron.<role>.*`, `tron.*`, and then what is on PATH. `tron.senior.*` goes before all
    /// that is chosen for the worker, and `tron.fallback.*` before all that is chosen for any post.
    pub fn choose(repo: &Repo, for_all: &Choice, by_role: &BTreeMap<Role, Choice>) -> Result<Self> {
        let choices_for = |role: Role| {
            vec![
                by_role.get(&role).cloned().unwrap_or_default(),
                for_all.clone(),
                Choice::configured(repo, &format!("tron.{role}")),
                Choice::configured(repo, "tron"),
            ]
        };

        let worker = Staff::choose(repo, choices_for(Role::Worker))?;
        let mut others = BTreeMap::new();
        for role in [
            Role::Reviewer,
            Role::Architect,
            Role::Aide,
            Role::Planner,
            Role::Tester,
        ] {
            others.insert(Post::Of(role), Staff::choose(repo, choices_for(role))?);
        }
        let senior = Choice::configured(repo, "tron.senior");
        if senior.is_made() {
            let choices = [vec![senior], choices_for(Role::Worker)].concat();
            others.insert(Post::Senior, Staff::choose(repo, choices)?);
        }
        Ok(Self {
            worker,
            others,
            shift: Arc::default(),
        })
    }

    /// How the journal names the usual agent of a post, such as `worker claude (opus)`.
    pub fn name(&self, post: impl Into<Post>) -> String {
        let post: Post = post.into();
        format!("{} {}", post.title(), self.staff(post).usual.agent.name())
    }

    /// The name of the senior agent. None if there is none.
    pub fn senior(&self) -> Option<String> {
        let has_senior: bool = self.others.contains_key(&Post::Senior);
        has_senior.then(|| self.name(Post::Senior))
    }

    /// Names the worker and the reviewer, and any senior agent and fallback.
    pub fn roster(&self) -> String {
        let mut names: Vec<String> = vec![self.name(Role::Worker), self.name(Role::Reviewer)];
        names.extend(self.senior());
        if let Some(fallback) = &self.worker.fallback {
            names.push(format!("fallback {}", fallback.agent.name()));
        }
        names.join(", ")
    }

    /// The post that builds a block, which `is_hard` if it is meant for the senior agent.
    pub fn builder(&self, is_hard: bool) -> Post {
        if is_hard && self.others.contains_key(&Post::Senior) {
            Post::Senior
        } else {
            Post::Of(Role::Worker)
        }
    }

    /// The usual agent of `post`, or its fallback while the usual one is out of service.
    pub(in crate::fleet) fn on_duty(&self, post: impl Into<Post>) -> OnDuty<'_> {
        let Staff { usual, fallback } = self.staff(post.into());
        match fallback {
            Some(fallback) if self.shift.is_out(&usual.identity, Timestamp::now()) => OnDuty {
                member: fallback,
                other: Some(usual),
                is_fallback: true,
            },
            _ => OnDuty {
                member: usual,
                other: fallback.as_ref(),
                is_fallback: false,
            },
        }
    }

    /// Notes that the agent on duty has met `failure`, and says who can take the turn now.
    pub(in crate::fleet) fn relieve(&self, on_duty: OnDuty<'_>, failure: Failure) -> Relief {
        match on_duty.other {
            Some(other) if failure.is_outage() => {
                let agent: &Identity = &on_duty.member.identity;
                self.shift
                    .note_outage(agent, &other.identity, failure, Timestamp::now())
            }
            _ => Relief::Nobody(failure),
        }
    }

    fn staff(&self, post: Post) -> &Staff {
        self.others.get(&post).unwrap_or(&self.worker)
    }
}

impl Post {
    /// The word that goes before the name of the post's agent.
    pub fn title(self) -> String {
        match self {
            Self::Of(role) => role.to_string(),
            Self::Senior => "senior".to_owned(),
        }
    }
}

impl Staff {
    /// Chooses the agents of one post, given its `choices` in their order of precedence.
    fn choose(repo: &Repo, mut choices: Vec<Choice>) -> Result<Self> {
        let member = |identity: Identity| -> Result<Member> {
            let agent = identity.agent(repo)?;
            Ok(Member { identity, agent })
        };
        let usual: Member = member(Identity::resolve(&choices)?)?;

        let fallback = Choice::configured(repo, "tron.fallback");
        let mut stand_in: Option<Member> = None;
        if fallback.is_made() {
            choices.insert(0, fallback);
            let identity = Identity::resolve(&choices)?;
            if identity != usual.identity {
                stand_in = Some(member(identity)?);
            }
        }
        Ok(Self {
            usual,
            fallback: stand_in,
        })
    }
}

impl<'a> OnDuty<'a> {
    pub fn agent(self) -> &'a dyn Agent {
        &*self.member.agent
    }

    /// How the journal names this agent in the seat called `title`, such as `worker claude` or
    /// `fallback-worker codex`.
    pub fn name_as(self, title: &str) -> String {
        let prefix: &str = if self.is_fallback { "fallback-" } else { "" };
        format!("{prefix}{title} {}", self.member.agent.name())
    }
}
