//! Reads what has been written on a pull request, and keeps only the words of those who may be
//! heard.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::engine::Notices;
use crate::engine::team::forge::{Access, Forge};
use crate::error::Result;
use crate::git::Repo;
use crate::rules::goal::feedback::Remark;

/// The git setting that lists the bots whose comments count.
const BOTS_SETTING: &str = "tron.bots";
/// How long the forge's word on someone's access is believed.
const ACCESS_LIFETIME: Duration = Duration::from_secs(300);

/// A pull request's conversation, with no stranger's word in it.
pub(super) struct Conversation {
    pub forge: Arc<dyn Forge>,
    pub number: u64,
    /// What writers and named bots have said.
    pub heard: Vec<Remark>,
    /// The keys of the comments that the engine has posted, from any clone.
    pub posted: HashSet<String>,
}

/// What the forge has said of someone's access, and when.
struct KnownAccess {
    access: Access,
    asked: Instant,
}

/// Decides who is heard.
pub struct Listener {
    repo: Arc<Repo>,
    notices: Notices,
    known: Mutex<HashMap<String, KnownAccess>>,
    /// The logins that the operator has been told are not heard.
    reported: Mutex<HashSet<String>>,
}

impl Listener {
    pub fn new(repo: Arc<Repo>, notices: Notices) -> Self {
        Self {
            repo,
            notices,
            known: Mutex::default(),
            reported: Mutex::default(),
        }
    }

    pub(super) fn read(&self, forge: Arc<dyn Forge>, number: u64) -> Result<Conversation> {
        let setting = self.repo.config_values(BOTS_SETTING)?.join(",");
        let bots: Vec<&str> = setting.split([',', ' ']).collect();
        let mut heard = Vec::new();
        let mut posted = HashSet::new();
        for remark in forge.remarks(number)? {
            let author: &str = &remark.author;
            if author.is_empty() {
                continue;
            }
            let is_named = bots.iter().any(|bot| {
                let with_suffix = format!("{bot}[bot]");
                author.eq_ignore_ascii_case(bot) || author.eq_ignore_ascii_case(&with_suffix)
            });
            let access = if is_named {
                Access::Writes
            } else if remark.is_by_a_bot {
                Access::Reads
            } else {
                self.access(&*forge, author)?
            };

            match remark.marker() {
                // In CI the engine posts as a bot. A stranger's marker must not silence it.
                Some(key) if access == Access::Writes || remark.is_by_a_bot => {
                    posted.insert(key.to_owned());
                }
                _ if access == Access::Writes => heard.push(remark),
                _ => self.report_unheard(&remark, access),
            }
        }
        Ok(Conversation {
            forge,
            number,
            heard,
            posted,
        })
    }

    fn access(&self, forge: &dyn Forge, login: &str) -> Result<Access> {
        if let Some(known) = self.known.lock().get(login)
            && known.asked.elapsed() < ACCESS_LIFETIME
        {
            return Ok(known.access);
        }
        let access = forge.access(login)?;
        let asked = Instant::now();
        let known = KnownAccess { access, asked };
        self.known.lock().insert(login.to_owned(), known);
        Ok(access)
    }

    /// Tells the operator, once for each author, that a remark was passed over.
    fn report_unheard(&self, remark: &Remark, access: Access) {
        let is_first = self.reported.lock().insert(remark.author.clone());
        if !is_first {
            return;
        }
        let author = crate::text::one_line(&remark.author, 100);
        let how_to_admit = format!(
            "to hear it: git config --add {BOTS_SETTING} {}",
            crate::text::shell_word(&author)
        );
        let why = if remark.is_by_a_bot {
            format!("it is a bot; {how_to_admit}")
        } else if access == Access::Unknown {
            format!("the forge does not say whether that account may write; {how_to_admit}")
        } else {
            "that account has no write access".to_owned()
        };
        self.notices
            .warn(format!("{author} is not heard on the pull request: {why}"));
    }
}
