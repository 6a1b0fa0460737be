//! The wait-for graph: whether a queued task is something that a blocked thread waits for.
//!
//! Tasks are in nested *scopes*, and a task may wait for the end of a scope that it is not around. A queued task is
//! waited for if its scope lies inside the awaited one, or inside one that has a *waiter* for which the same holds.
//! The search goes outwards from the queued task.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::sys::sync::hint;

/// The last [`WaitSet`] that a scope was found to be in, or zero.
pub(crate) type Memo = hint::AtomicU32;

/// A node of the graph.
pub(crate) trait Scope: Copy {
    /// Tells it from every other that exists now.
    fn id(self) -> usize;

    /// The scope around this one.
    fn outer(self) -> Option<Self>;

    fn memo(&self) -> &Memo;
}

/// A counted reference to a task that waits for the end of a scope.
pub(crate) trait Waiter: Sized {
    type Scope<'a>: Scope;

    /// The one that waits for `scope`. It is read under the lock under which it is taken away.
    fn of(scope: Self::Scope<'_>) -> Option<Self>;

    fn id(&self) -> usize;

    /// Calls `read` with the scope that the task is in. `None` if it has finished.
    fn with_scope<R>(&self, read: impl FnOnce(Self::Scope<'_>) -> R) -> Option<R>;

    /// Drops the reference, unless that would free the task.
    fn drop_unless_last(self) -> Option<Self>;
}

/// How often a scope with a memo has lost its waiter. The memos beyond it cannot be found, so that outdates them all.
static EPOCH: AtomicU32 = AtomicU32::new(0);

/// Called after taking the waiter from the unfinished scope that has this memo.
#[inline]
pub(crate) fn waiter_left(memo: &Memo) {
    if memo.load(Relaxed) != 0 {
        EPOCH.fetch_add(1, Relaxed);
    }
}

/// The tasks that one blocking call waits for.
pub(crate) struct WaitSet<W> {
    /// The id of the awaited scope.
    scope: usize,
    /// Marks the scopes found after a long walk, so that a deep chain is not walked again for each link. Zero until then.
    memo: Cell<u32>,
    /// [`EPOCH`] at the last search.
    epoch: Cell<u32>,
    /// Waiters to which a search had the last reference. Searches run under a queue's lock, and freeing a task may call
    /// the user's allocator, so that waits until the blocking call ends.
    to_free: RefCell<Vec<W>>,
}

/// A task that waits for the scope whose id is `of`.
struct Edge<W> {
    waiter: W,
    of: usize,
}

impl<W: Waiter> WaitSet<W> {
    const LONG_WALK: usize = 64;

    #[inline]
    pub(crate) fn new(scope: usize) -> Self {
        Self { scope, memo: Cell::new(0), epoch: Cell::new(0), to_free: RefCell::default() }
    }

    /// Whether it has the tasks of `scope`.
    #[inline]
    pub(crate) fn contains(&self, scope: W::Scope<'_>) -> bool {
        scope.id() == self.scope || self.search(scope)
    }

    fn search(&self, start: W::Scope<'_>) -> bool {
        let epoch = EPOCH.load(Relaxed);
        if self.epoch.replace(epoch) != epoch {
            self.memo.set(0);
        }
        let (mut waiters, mut steps) = (Vec::new(), 0);
        let mut found = self.walk(start, &mut waiters, &mut steps);
        // The waiters that lead from `start` to the one being looked at, each with how many others were left then.
        let mut path: Vec<(Edge<W>, usize)> = Vec::new();
        // Tasks may wait for each other in a circle.
        let mut seen = None::<HashSet<_>>;
        while let Some(edge) = waiters.pop_if(|_| found.is_none()) {
            std::iter::from_fn(|| path.pop_if(|(_, left)| *left > waiters.len()))
                .for_each(|(it, _)| self.let_go(it.waiter));
            let left = waiters.len();
            if seen.get_or_insert_default().insert(edge.waiter.id()) {
                found = edge.waiter.with_scope(|scope| self.walk(scope, &mut waiters, &mut steps)).flatten();
            }
            path.push((edge, left));
        }
        if let Some(found) = found.filter(|_| steps >= Self::LONG_WALK || self.memo.get() != 0) {
            // The tasks on the way are the next to run, one after the other.
            let (mut last, mut is_whole) = (found, true);
            let mut note = |start: W::Scope<'_>, last| {
                let end = self.note_outwards(start, last);
                // The scope's lock orders this against `waiter_left`: one of the two sees the other.
                is_whole &= last == found || end.and_then(W::of).map(|waiter| self.let_go(waiter)).is_some();
            };
            for (Edge { waiter, of }, _) in path.iter().rev() {
                waiter.with_scope(|scope| note(scope, last));
                last = *of;
            }
            note(start, last);
            if !is_whole {
                self.memo.set(0);
            }
        }
        waiters.into_iter().chain(path.into_iter().map(|(it, _)| it)).for_each(|it| self.let_go(it.waiter));
        found.is_some()
    }

    /// Looks outwards from `start` for a scope that is waited for, and notes who waits for those on the way.
    fn walk(&self, start: W::Scope<'_>, waiters: &mut Vec<Edge<W>>, steps: &mut usize) -> Option<usize> {
        let memo = self.memo.get();
        outwards(start).find_map(|scope| {
            *steps += 1;
            let of = scope.id();
            if of == self.scope || memo != 0 && scope.memo().load(Relaxed) == memo {
                return Some(of);
            }
            waiters.extend(W::of(scope).map(|waiter| Edge { waiter, of }));
            None
        })
    }

    /// Sets the memo of the scopes from `start` to `last`, which a walk from there has reached, and returns that.
    fn note_outwards<S: Scope>(&self, start: S, last: usize) -> Option<S> {
        static MEMOS: AtomicU32 = AtomicU32::new(1);
        while self.memo.get() == 0 {
            self.memo.set(MEMOS.fetch_add(1, Relaxed));
        }
        outwards(start).inspect(|scope| scope.memo().store(self.memo.get(), Relaxed)).find(|it| it.id() == last)
    }

    fn let_go(&self, waiter: W) {
        self.to_free.borrow_mut().extend(waiter.drop_unless_last());
    }
}

fn outwards<S: Scope>(start: S) -> impl Iterator<Item = S> {
    std::iter::successors(Some(start), |scope| scope.outer())
}
