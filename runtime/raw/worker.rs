//! One worker's state: the part that other threads may touch, and the part that is its own.

use std::cell::{Cell, RefCell};
use std::ops::Deref;
use std::ptr;
use std::time::Duration;

use crate::sys::clock::Instant;

use crate::sys::park::{Parker, Unparker};
use crossbeam_utils::CachePadded;

use super::deque::Deque;
use super::entry::Entry;
use super::job::Job;
use super::panic::AbortOnUnwind;
use super::shared::Shared;
use super::shutdown::RootCounts;
use super::steal::Sight;
use super::tree::List;
use super::turns::Turns;
use crate::pool::{Backlog, Priority, Temper};
use crate::sys::sync::atomic::AtomicU64;
use crate::sys::sync::atomic::Ordering::Relaxed;
use crate::sys::sync::{Lock, hint, lock_std, per_thread};
use crate::trace;

per_thread! {
    static CURRENT: Cell<*const Worker> = Cell::new(ptr::null());
}

/// A lane that no job has.
pub(super) const NO_LANE: u8 = u8::MAX;

#[derive(Default)]
struct Sleeps {
    count: u64,
    total: Duration,
    since: Option<Instant>,
}

/// What one worker has done since its runtime started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerStats {
    /// The closures and coroutines whose bodies ended on this worker, by returning or panicking.
    pub jobs_run: u64,
    /// How often it took work from another worker, be it one job or a batch.
    pub steals: u64,
    /// How often it went to sleep.
    pub sleeps: u64,
    /// How long it has slept, its present sleep included.
    pub time_asleep: Duration,
    /// Whether it is running a job now.
    pub is_busy: bool,
}

/// The part of a worker that any thread may use.
#[repr(C)]
pub(super) struct Slot {
    /// A fork takes the slow path if the stack has grown below this. Others set it to the maximum to
    /// make the worker look at its queues. Relaxed: a lost poke delays that look until the next tick.
    pub(super) stack_limit: hint::AtomicUsize,
    /// Only the worker writes its statistics.
    jobs_run: hint::AtomicU64,
    steals: hint::AtomicU64,
    busy: hint::AtomicBool,
    pub(super) roots: RootCounts,
    /// Only its `unsafe` methods are the worker's alone.
    pub(super) deque: Deque,
    /// Work that only this worker may run.
    pub(super) bound: CachePadded<Backlog<Entry>>,
    /// Work that any worker may run.
    pub(super) open: CachePadded<Backlog<Entry>>,
    pub(super) index: usize,
    /// The token of the thread that has this worker's seat, or zero.
    pub(super) holder: AtomicU64,
    pub(super) unparker: Unparker,
    /// Jobs that `terminate` must wake; see [`tree`](super::tree).
    pub(super) suspended: CachePadded<Lock<List>>,
    sleeps: std::sync::Mutex<Sleeps>,
}

impl Slot {
    #[inline]
    pub(super) fn poke(&self) {
        self.stack_limit.store(usize::MAX, Relaxed);
    }

    #[inline]
    pub(super) fn unpark(&self) {
        self.unparker.unpark();
    }

    fn sleeps(&self) -> std::sync::MutexGuard<'_, Sleeps> {
        lock_std(&self.sleeps)
    }

    fn stats(&self) -> WorkerStats {
        let sleeps = self.sleeps();
        WorkerStats {
            jobs_run: self.jobs_run.load(Relaxed),
            steals: self.steals.load(Relaxed),
            sleeps: sleeps.count,
            time_asleep: sleeps.total + sleeps.since.map_or(Duration::ZERO, |since| since.elapsed()),
            is_busy: self.busy.load(Relaxed),
        }
    }
}

impl Shared {
    pub(crate) fn worker_stats(&self) -> Vec<WorkerStats> {
        self.slots().map(Slot::stats).collect()
    }
}

/// A worker, as the thread that has its seat sees it. No other thread has a reference to one for
/// longer than it takes to reach its [`Slot`].
#[repr(C)]
pub(super) struct Worker {
    /// The job whose body is running.
    pub(super) job: Cell<Option<Job>>,
    /// Forks and jobs left until the next tick; see [`turns`](super::turns).
    pub(super) countdown: Cell<i32>,
    /// The priority of the jobs that may go on the deque, as a number, or [`NO_LANE`].
    pub(super) lane: Cell<u8>,
    /// Whether the innermost loop on this stack runs only what it waits for.
    pub(super) blocked: Cell<bool>,
    /// Left by a body that suspends to wait for this many awaited children.
    pub(super) joining: Cell<Option<i32>>,
    /// A job on this stack that has woken itself, and is not marked as notified. Only ever compared: if the job has
    /// since returned, the worst is one needless poll of another job at its address.
    pub(super) self_woken: Cell<Option<Job>>,
    runtime: *const Shared,
    /// What `stack_limit` is when nobody has poked.
    pub(super) stack_floor: Cell<usize>,
    /// Finished scheduled children of one parent (`None` is the runtime) that it has not been told of.
    pub(super) owed: Cell<(Option<Job>, u64)>,
    /// The depth-first stack of jobs bound to this worker, beside the deque.
    pub(super) kept: RefCell<Vec<Entry>>,
    /// An empty vector to replace `kept` with when that is shelved.
    pub(super) spare_kept: Cell<Vec<Entry>>,
    pub(super) turns: Turns,
    /// What each worker offered when this one last looked.
    pub(super) seen: RefCell<Vec<Sight>>,
    pub(super) temper: Temper,
    /// The running fork's first outstanding child was not taken back, and so may have been stolen.
    pub(super) was_robbed: Cell<bool>,
    /// Room for stolen jobs on their way to this worker's queues.
    pub(super) loot: RefCell<Vec<Entry>>,
    parker: Parker,
    slot: Slot,
}

impl Deref for Worker {
    type Target = Slot;

    #[inline(always)]
    fn deref(&self) -> &Slot {
        &self.slot
    }
}

impl Worker {
    pub(super) fn new(index: usize, runtime: &Shared) -> Self {
        let (parker, unparker) = crate::sys::park::pair();
        Self {
            job: Cell::new(None),
            countdown: Cell::new(Turns::TICK),
            lane: Cell::new(Priority::Normal as u8),
            blocked: Cell::new(false),
            joining: Cell::new(None),
            self_woken: Cell::new(None),
            runtime,
            stack_floor: Cell::new(usize::MAX),
            owed: Cell::new((None, 0)),
            kept: RefCell::default(),
            spare_kept: Cell::default(),
            turns: Turns::default(),
            seen: RefCell::default(),
            temper: Temper::default(),
            was_robbed: Cell::new(false),
            loot: RefCell::default(),
            parker,
            slot: Slot {
                stack_limit: hint::AtomicUsize::new(usize::MAX),
                jobs_run: hint::AtomicU64::new(0),
                steals: hint::AtomicU64::new(0),
                busy: hint::AtomicBool::new(false),
                roots: RootCounts::default(),
                deque: Deque::new(runtime.fence),
                bound: CachePadded::new(Backlog::new()),
                open: CachePadded::new(Backlog::new()),
                index,
                holder: AtomicU64::new(0),
                unparker,
                suspended: CachePadded::default(),
                sleeps: std::sync::Mutex::default(),
            },
        }
    }

    /// The worker that the calling thread is. The reference is good until the caller returns, since
    /// the seat was taken further up its stack.
    #[inline(always)]
    pub(super) fn current<'a>() -> Option<&'a Self> {
        // SAFETY: a seat keeps its runtime alive for as long as the pointer is set.
        unsafe { CURRENT.try_with(Cell::get).ok()?.as_ref() }
    }

    /// The calling thread's worker, if it belongs to `runtime`.
    #[inline]
    pub(super) fn of<'a>(runtime: *const Shared) -> Option<&'a Self> {
        Self::current().filter(|worker| worker.runtime == runtime)
    }

    /// The calling thread's worker, and the job that it is running.
    #[inline(always)]
    pub(super) fn in_job<'a>() -> Option<(&'a Self, Job)> {
        let worker = Self::current()?;
        Some((worker, worker.job.get()?))
    }

    /// For [`seat`](super::seat) alone.
    pub(super) fn replace_current(worker: *const Self) -> *const Self {
        CURRENT.with(|current| current.replace(worker))
    }

    #[inline(always)]
    pub(super) fn runtime(&self) -> &Shared {
        // SAFETY: the runtime owns the worker.
        unsafe { &*self.runtime }
    }

    pub(super) fn is_retired(&self) -> bool {
        self.index >= self.runtime().num_threads()
    }

    #[inline(always)]
    pub(super) fn count_jobs(&self, count: u64) {
        self.jobs_run.store(self.jobs_run.load(Relaxed) + count, Relaxed);
    }

    pub(super) fn count_steal(&self) {
        self.steals.store(self.steals.load(Relaxed) + 1, Relaxed);
    }

    pub(super) fn set_busy(&self, busy: bool) {
        self.busy.store(busy, Relaxed);
    }

    /// Sleeps until somebody unparks this worker, or returns at once if somebody has already.
    pub(super) fn park(&self) {
        if self.parker.park_timeout(Duration::ZERO) {
            return;
        }
        let since = Instant::now();
        let mut sleeps = self.sleeps();
        (sleeps.count, sleeps.since) = (sleeps.count + 1, Some(since));
        drop(sleeps);
        trace::sleep(|| self.parker.park());
        let span = since.elapsed();
        self.temper.note_sleep(span);
        let mut sleeps = self.sleeps();
        (sleeps.total, sleeps.since) = (sleeps.total + span, None);
    }

    /// Pushes a job of this worker's lane on its deque.
    #[inline(always)]
    pub(super) fn push(&self, entry: Entry) {
        // SAFETY: this is the owner.
        if unsafe { self.deque.push(entry) } {
            self.publish();
        }
    }

    /// Makes all of the deque visible to other workers, and tells them.
    #[cold]
    #[inline(never)]
    pub(super) fn publish(&self) {
        let guard = AbortOnUnwind;
        // SAFETY: this is the owner.
        unsafe { self.deque.publish() };
        self.announce_deque();
        guard.disarm();
    }

    #[inline]
    pub(super) fn announce_deque(&self) {
        self.runtime().announce(self.deque.priority.get());
    }

    /// Takes a child back, if it is the newest entry.
    #[inline(always)]
    pub(super) fn take_back(&self, job: Job) -> bool {
        // SAFETY: this is the owner.
        unsafe { self.deque.pop_if(Entry::single(job), || self.announce_deque()) }
    }

    /// The next job in depth-first order. Bound ones come first, since no other worker can take them.
    #[inline]
    pub(super) fn pop(&self) -> Option<Entry> {
        let kept = self.kept.borrow_mut().pop();
        // SAFETY: this is the owner.
        kept.or_else(|| unsafe { self.deque.pop(|| self.announce_deque()) })
    }

    /// Whether [`Self::pop`] may find anything.
    #[inline]
    pub(super) fn may_pop(&self) -> bool {
        // SAFETY: this is the owner.
        (unsafe { self.deque.may_have_entries() }) || !self.kept.borrow().is_empty()
    }
}
