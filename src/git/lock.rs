//! Kernel file locks. They are freed when their holder dies, so none is ever stale.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::time::{Duration, Instant};

use super::Repo;
use crate::error::{Context, Error, OrLog, Result};

/// A lock on a file in `.git/tron/locks/`, held until this value is dropped.
#[derive(Debug)]
#[must_use]
pub struct Lock(File);

impl Repo {
    /// Has this process wait no longer than `limit` for any lock.
    pub fn limit_waits(&self, limit: Duration) {
        self.patience.get_or_init(|| limit);
    }

    /// Waits for the lock called `name`.
    pub fn lock(&self, name: &str) -> Result<Lock> {
        if let Some(&limit) = self.patience.get() {
            return self.lock_within(name, limit);
        }
        let file = open(&self.local("locks").join(name))?;
        file.lock()
            .could_not(format_args!("take the {name} lock"))?;
        Ok(Lock(file))
    }

    fn lock_within(&self, name: &str, limit: Duration) -> Result<Lock> {
        let began = Instant::now();
        while began.elapsed() < limit {
            if let Some(lock) = self.try_lock(name)? {
                return Ok(lock);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        Err(Error::operator(format!(
            "another command has had the {name} lock for {}",
            crate::text::duration(limit)
        ))
        .help("the next git tron command catches up"))
    }

    /// Waits for a share of the lock called `name`, which any number may hold together.
    pub fn lock_shared(&self, name: &str) -> Result<Lock> {
        let file = open(&self.local("locks").join(name))?;
        file.lock_shared()
            .could_not(format_args!("take the {name} lock"))?;
        Ok(Lock(file))
    }

    /// Takes the lock called `name` without waiting. None if somebody else holds it.
    pub fn try_lock(&self, name: &str) -> Result<Option<Lock>> {
        let file = open(&self.local("locks").join(name))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).could_not(format_args!("take the {name} lock"))
            }
        }
    }

    /// Whether anybody holds the lock called `name`. The check takes only a shared lock, so two
    /// processes that check at once do not mistake each other for a holder.
    pub fn is_locked(&self, name: &str) -> Result<bool> {
        let try_shared = || {
            let file = File::open(self.local("locks").join(name)).map_err(TryLockError::Error)?;
            file.try_lock_shared()?;
            Ok(Lock(file))
        };
        match try_shared() {
            Ok(_) => Ok(false),
            Err(TryLockError::WouldBlock) => Ok(true),
            Err(TryLockError::Error(error)) if error.kind() == io::ErrorKind::NotFound => Ok(false),
            Err(TryLockError::Error(error)) => {
                Err(error).could_not(format_args!("look at the {name} lock"))
            }
        }
    }
}

/// Opens a lock's file, creating the file and its folder if need be.
fn open(path: &Path) -> Result<File> {
    let open = || {
        File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(path)
    };
    let opened = open().or_else(|_| {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        open()
    });
    opened.could_not(format_args!("open {}", path.display()))
}

impl Lock {
    /// A handle that keeps the lock held, in a child, if we die.
    pub(super) fn share(&self) -> io::Result<File> {
        self.0.try_clone()
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough: a daemon that git started may still have the shared handle.
        self.0.unlock().or_log("release a lock");
    }
}
