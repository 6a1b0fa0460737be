//! Roots that run in place, on the stack of the job that waits for them: a generator's body, or a
//! spawned job whose handle is awaited at once.
//!
//! Nothing in such a root says who waits for it, since that would cost a lock. The thread keeps a
//! chain of them instead, for the rare occasions on which it matters.

use std::cell::Cell;
use std::ptr;

use super::job::{Job, JobRef};
use super::kin::{self, Proxy};
use super::panic::AbortOnUnwind;
use crate::sys::sync::per_thread;

per_thread! {
    /// The innermost on this thread's stack.
    static INNERMOST: Cell<*const Hosting> = Cell::new(&NOBODY.0);
}

/// One link of the chain.
#[repr(C)]
pub(super) struct Hosting {
    pub(super) root: Option<Job>,
    /// For a generator, the address of its channel. This is then the start of a larger value.
    pub(super) channel: usize,
    host: Option<Job>,
    outer: *const Self,
}

struct Nobody(Hosting);

// SAFETY: it is immutable, and points to nothing.
unsafe impl Sync for Nobody {}

static NOBODY: Nobody = Nobody(Hosting { root: None, channel: 0, host: None, outer: ptr::null() });

/// Valid until the caller returns.
#[inline(always)]
pub(super) fn innermost() -> *const Hosting {
    INNERMOST.try_with(Cell::get).unwrap_or(&NOBODY.0)
}

#[inline]
pub(super) fn is_innermost(job: Job) -> bool {
    // SAFETY: it is valid during this call.
    unsafe { (*innermost()).root == Some(job) }
}

impl Hosting {
    #[inline(always)]
    pub(super) fn new(root: Job, host: Job, channel: usize) -> Self {
        Self { root: Some(root), channel, host: Some(host), outer: innermost() }
    }

    /// Calls `run` with `this` as the innermost link.
    ///
    /// # Safety
    /// `this` was just made, and stays valid during the call.
    #[inline(always)]
    pub(super) unsafe fn during<R>(this: *const Self, run: impl FnOnce() -> R) -> R {
        let _ = INNERMOST.try_with(|innermost| innermost.set(this));
        let guard = AbortOnUnwind;
        let result = run();
        guard.disarm();
        // SAFETY: the caller's promise.
        let _ = INNERMOST.try_with(|innermost| innermost.set(unsafe { (*this).outer }));
        result
    }
}

/// Each root on this stack, with its host.
fn chain() -> impl Iterator<Item = (Job, Job)> {
    // SAFETY: each link is further up this stack, and the last is `NOBODY`.
    let links = std::iter::successors(unsafe { innermost().as_ref() }, |link| unsafe { link.outer.as_ref() });
    links.filter_map(|link| link.root.zip(link.host))
}

/// Whether a cancelled job is waiting, on this stack, for the running one to suspend.
pub(super) fn a_host_is_cancelled() -> bool {
    chain().any(|(_, host)| host.tree().is_cancelled())
}

/// Whether `job` is cancelled, or is part of a root on this stack whose host is, and so on outwards.
pub(super) fn is_cancelled(job: Job) -> bool {
    let mut tree = job.tree();
    tree.is_cancelled()
        || chain().any(|(root, host)| {
            if root.tree().as_ptr() == tree.as_ptr() {
                tree = host.tree();
            }
            tree.is_cancelled()
        })
}

/// Shows blocked workers who waits for the roots on this stack, until it is dropped.
#[derive(Default)]
pub(super) struct Disclosure(Vec<(Job, Option<JobRef>, Proxy)>);

impl Disclosure {
    /// For a worker that is about to sleep in a blocking call. True if there was anything to show.
    pub(super) fn begin(&mut self) -> bool {
        for (job, host) in chain() {
            let proxy = Proxy::new(host);
            let before = job.tree().root().and_then(|root| root.replace_awaiter(Some(proxy.counted())));
            self.0.push((job, before, proxy));
        }
        !self.0.is_empty()
    }
}

impl Drop for Disclosure {
    fn drop(&mut self) {
        for (job, before, _proxy) in self.0.drain(..) {
            drop(job.tree().root().map(|root| root.replace_awaiter(before)));
            kin::awaiter_left(job.tree());
        }
    }
}
