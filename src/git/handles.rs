//! gix's handles on the repository, for a process that reads the same objects again and again.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

const CACHE_BYTES: usize = 4 << 20;

thread_local! {
    /// This thread's last handle, and the number of the [`Handles`] that it came from.
    static LAST: RefCell<Option<(u64, Rc<gix::Repository>)>> = const { RefCell::new(None) };
}

pub(super) struct Handles {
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

    /// Gives the handles that threads make from now on a cache of objects. It would only slow a
    /// short command down.
    pub fn start_caching(&self) {
        self.caching.store(true, Ordering::Relaxed);
        LAST.take();
    }

    pub fn get(&self) -> Rc<gix::Repository> {
        LAST.with_borrow_mut(|last| {
            last.take_if(|(number, _)| *number != self.number);
            let make = || {
                let mut repo = self.shared.to_thread_local();
                repo.object_cache_size(self.caching.load(Ordering::Relaxed).then_some(CACHE_BYTES));
                (self.number, Rc::new(repo))
            };
            Rc::clone(&last.get_or_insert_with(make).1)
        })
    }
}
