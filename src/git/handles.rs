//! gix's handles on the repository, for a process that reads the same objects again and again.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

const CACHE_BYTES: usize = 4 << 20;

thread_local! {
    /// The handle that this thread used last.
    static LAST: RefCell<Option<ThreadHandle>> = const { RefCell::new(None) };
}

/// One thread's handle on a repository.
struct ThreadHandle {
    /// The number of the [`Handles`] that made this handle.
    owner: u64,
    repo: Rc<gix::Repository>,
}

/// Gives each thread a gix handle of its own on one repository.
pub(super) struct Handles {
    /// Tells this repository from the others that the process has opened.
    number: u64,
    shared: gix::ThreadSafeRepository,
    caching: AtomicBool,
}

impl Handles {
    pub fn new(repo: gix::Repository) -> Self {
        static OPENED: AtomicU64 = AtomicU64::new(0);
        Self {
            number: OPENED.fetch_add(1, Ordering::Relaxed),
            shared: repo.into_sync(),
            caching: AtomicBool::new(false),
        }
    }

    /// Gives a cache of objects to the handles that threads make from now on. The cache is off at
    /// first, since it would only slow a short command down.
    pub fn start_caching(&self) {
        self.caching.store(true, Ordering::Relaxed);
        LAST.take();
    }

    /// This thread's handle, which is reused for as long as the thread reads the same repository.
    pub fn get(&self) -> Rc<gix::Repository> {
        LAST.with_borrow_mut(|last| {
            last.take_if(|handle| handle.owner != self.number);
            let make = || {
                let mut repo = self.shared.to_thread_local();
                repo.object_cache_size(self.caching.load(Ordering::Relaxed).then_some(CACHE_BYTES));
                ThreadHandle {
                    owner: self.number,
                    repo: Rc::new(repo),
                }
            };
            Rc::clone(&last.get_or_insert_with(make).repo)
        })
    }
}
