//! A job's state word: its kind, what has happened to it, and a count of references. `docs/architecture.md` has the diagram.
//!
//! Every change is acquire-release, unless no other thread knows the job yet.

use crate::sys::sync::atomic::AtomicU64;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sys::thread::SpinWait;

// What kind of job it is. These are set before it starts.

/// Counts in the statistics and shows in traces. Without it the job is *transparent*: it only starts its members, as a
/// splitter of a vector does, and hands its options down to them.
const COUNTED: u64 = 1;
/// Has no waker, and never suspends.
const CLOSURE: u64 = 1 << 1;
/// Is named after its `#[coro]` function.
const NAMED: u64 = 1 << 2;
/// That field of its `Tail` has been written. Only a [`NAMED`] job gets these.
const HAS_NAME: u64 = 1 << 3;
const HAS_ID: u64 = 1 << 4;
/// Was made while tracing, with a trailer whose notes have its name.
const DESCRIBED: u64 = 1 << 5;
/// The bits that a plain job may have.
const KIND: u64 = COUNTED | CLOSURE | NAMED | HAS_NAME | HAS_ID | DESCRIBED;
/// Is not a job but a `Latch`: the parent of what a thread blocks on.
const LATCH: u64 = 1 << 6;
/// Is counted in its parent's `ScheduledCount`, or in the runtime if it has no parent. Without this or [`ROOT`] it is
/// *awaited*, and counted in its parent's `join_counter`.
const SCHEDULED: u64 = 1 << 7;
/// Is its parent's only child, so it is not counted, and hands its own continuations to it. Only with [`SCHEDULED`].
const CONTINUATION: u64 = 1 << 8;
/// Has a handle, and its scope is its own `JoinScope`. Always with [`RELEASED`].
const ROOT: u64 = 1 << 9;

// What has happened to it.

/// It waits for a waker, and no `Runnable` exists. Whoever adds [`NOTIFIED`] to this makes one. A job that waits for
/// children is never idle, so a wake cannot make it run early.
const IDLE: u64 = 1 << 10;
/// Has been woken since its last poll began.
const NOTIFIED: u64 = 1 << 11;
/// Has neither a body nor an output: it panicked or was cancelled, or the output has been dropped.
const CONSUMED: u64 = 1 << 12;
/// Is in a list of `IdleJobs`, where cancelling will find it.
const REGISTERED: u64 = 1 << 13;
/// Its parent and scope may be gone. Set only if there are references to see it.
const FINISHED: u64 = 1 << 14;
/// Another thread is reading its scope, and finishing must wait. Never set after [`FINISHED`].
const SCOPE_LOCKED: u64 = 1 << 15;
/// For a root, that the handle may take the result. For a latch, that its children have finished.
const COMPLETE: u64 = 1 << 16;
/// A root's handle is gone.
const DETACHED: u64 = 1 << 17;
/// The owner has let go: the last reference frees the memory.
const RELEASED: u64 = 1 << 18;
/// A root's handle has stored a waker.
const JOIN_WAKER: u64 = 1 << 19;
/// With [`REGISTERED`], the bits from here up to [`REF`] name the worker whose list it is in.
const LIST_SHIFT: u32 = 20;
/// The upper half counts references.
const REF: u64 = 1 << 32;
/// A root that only the runtime and its handle refer to.
const NEW_ROOT: u64 = ROOT | RELEASED | (2 * REF);

/// What a job is made of, and how it shows in traces.
#[derive(Clone, Copy)]
#[repr(u64)]
pub enum Kind {
    /// Shows as the place where it was made, as does a future.
    Closure = COUNTED | CLOSURE,
    Future = COUNTED,
    /// Shows as the function that it was written in.
    Coroutine = COUNTED | NAMED,
    /// A future that only starts its members.
    Transparent = 0,
    Latch = LATCH | COUNTED | CLOSURE,
}

/// A reading of the state.
#[derive(Clone, Copy)]
pub struct Snapshot(u64);

macro_rules! tests {
    ($($name:ident: $bits:expr),+ $(,)?) => {$(
        #[inline(always)]
        pub fn $name(self) -> bool {
            self.0 & ($bits) != 0
        }
    )+};
}

impl Snapshot {
    tests! {
        is_closure: CLOSURE, is_named: NAMED, is_latch: LATCH, is_scheduled: SCHEDULED, is_continuation: CONTINUATION,
        is_root: ROOT, is_notified: NOTIFIED, is_consumed: CONSUMED, is_registered: REGISTERED, is_complete: COMPLETE,
        is_detached: DETACHED, has_join_waker: JOIN_WAKER, has_refs: !(REF - 1), has_name: HAS_NAME, has_id: HAS_ID,
        is_described: DESCRIBED,
    }

    #[inline(always)]
    pub fn is_transparent(self) -> bool {
        self.0 & COUNTED == 0
    }

    /// Whether it waits for a waker, and has not been woken.
    pub fn is_idle(self) -> bool {
        self.0 & (IDLE | NOTIFIED) == IDLE
    }

    /// How many jobs it counts as in the statistics.
    #[inline(always)]
    pub fn count(self) -> u64 {
        self.0 & COUNTED
    }

    /// Zero if it is an awaited child to which nothing has happened and nothing refers.
    #[inline(always)]
    pub fn unless_plain_awaited(self) -> u64 {
        self.0 & !KIND
    }

    /// The same for a scheduled job.
    #[inline(always)]
    pub fn unless_plain_scheduled(self) -> u64 {
        (self.0 ^ SCHEDULED) & !KIND
    }

    /// The same for a root, to which only the runtime and its handle refer.
    #[inline(always)]
    pub fn unless_plain_root(self) -> u64 {
        (self.0 ^ NEW_ROOT) & !KIND
    }

    /// The index that [`State::register`] was given.
    pub fn list_index(self) -> usize {
        (self.0 as u32 >> LIST_SHIFT) as usize
    }
}

pub struct State(AtomicU64);

impl State {
    #[inline(always)]
    pub(super) fn new(kind: Kind) -> Self {
        Self(AtomicU64::new(kind as u64))
    }

    #[inline(always)]
    pub fn load(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    /// For a job that no other thread knows yet, and that has none of the `absent` bits.
    #[inline(always)]
    fn init(&self, absent: u64, change: impl FnOnce(u64) -> u64) {
        let state = self.0.load(Relaxed);
        debug_assert!(state & absent == 0);
        self.0.store(change(state), Relaxed);
    }

    /// Sets `bits`, and returns the state before, which has none of the `absent` ones.
    #[inline(always)]
    fn set(&self, bits: u64, absent: u64) -> Snapshot {
        let before = self.0.fetch_or(bits, AcqRel);
        debug_assert!(before & absent == 0);
        Snapshot(before)
    }

    #[inline(always)]
    pub fn init_transparent(&self) {
        self.init(!KIND, |state| state & !(COUNTED | NAMED));
    }

    /// Says which fields of the tail hold, or with `None` leaves that as it is.
    #[inline(always)]
    pub(super) fn init_tail(&self, has_name: Option<bool>, has_id: Option<bool>) {
        let with = |state: u64, bit: u64, has: Option<bool>| {
            has.map_or(state, |has| if has { state | bit } else { state & !bit })
        };
        self.init(!KIND | CLOSURE, |state| with(with(state, HAS_NAME, has_name), HAS_ID, has_id));
    }

    pub fn init_described(&self) {
        self.init(!KIND, |state| state | DESCRIBED);
    }

    #[inline(always)]
    pub fn init_scheduled(&self) {
        self.init(SCHEDULED, |state| state | SCHEDULED);
    }

    #[inline(always)]
    pub fn init_continuation(&self) {
        self.init(!KIND, |state| state | SCHEDULED | CONTINUATION);
    }

    /// Leaves one reference for the runtime, and one for the handle.
    #[inline(always)]
    pub fn init_root(&self) {
        self.init(!KIND, |state| state | NEW_ROOT);
    }

    /// Forgets the wakes so far, and acquires what was done before them.
    #[inline(always)]
    pub fn begin_poll(&self) {
        if self.0.load(Acquire) & (IDLE | NOTIFIED) != 0 {
            self.0.fetch_and(!(IDLE | NOTIFIED), AcqRel);
        }
    }

    /// Gives up the right to run the job. False if it has been woken already, so that the caller still has it.
    #[inline]
    pub fn go_idle(&self) -> bool {
        !self.set(IDLE, IDLE | CLOSURE | CONSUMED | FINISHED).is_notified()
    }

    /// True if the caller now has the right to run the job. Always a write, so that the next poll sees what came before.
    #[inline]
    pub fn notify(&self) -> bool {
        self.set(NOTIFIED, LATCH).0 & (IDLE | NOTIFIED) == IDLE
    }

    /// The body or the output is about to be dropped, or has been. True unless that had been said before.
    #[inline]
    pub fn consume(&self) -> bool {
        !self.set(CONSUMED, FINISHED).is_consumed()
    }

    /// Called under the lock of the list: that of worker `index`, or a root's.
    pub fn register(&self, index: usize) {
        self.set(REGISTERED | (index as u64) << LIST_SHIFT, REGISTERED | FINISHED);
    }

    /// The job is about to tell its parent, and others refer to it. Waits for those that are reading its scope.
    #[inline]
    pub fn finish(&self) {
        self.finish_with(0);
    }

    /// [`Self::finish`] for a root, whose result passes to the handle. Returns the state before.
    #[inline]
    pub fn finish_root(&self) -> Snapshot {
        self.finish_with(COMPLETE)
    }

    #[inline]
    fn finish_with(&self, bits: u64) -> Snapshot {
        let (before, mut wait) = (self.set(FINISHED | bits, FINISHED | COMPLETE), SpinWait::default());
        while self.0.load(Acquire) & SCOPE_LOCKED != 0 {
            wait.pause();
        }
        before
    }

    /// A root that never reached a runtime ends as cancelled. The caller drops its body.
    pub fn refuse(&self) {
        self.set(CONSUMED | FINISHED | COMPLETE, CONSUMED | FINISHED | COMPLETE);
    }

    /// The last child of a latch has finished. The latch may be gone as soon as this has been written.
    ///
    /// # Safety
    /// `this` is valid until then.
    pub(super) unsafe fn complete_latch(this: *const Self) {
        // SAFETY: the caller's promise.
        unsafe { &(*this).0 }.fetch_or(COMPLETE, AcqRel);
    }

    pub fn set_join_waker(&self) {
        self.set(JOIN_WAKER, JOIN_WAKER | DETACHED);
    }

    /// The handle is being dropped. True if the result is the caller's to dispose of.
    pub fn detach(&self) -> bool {
        self.set(DETACHED, DETACHED).is_complete()
    }

    /// Calls `read`, which does not unwind, while the job is kept from finishing. `None` if it has finished.
    pub(super) fn with_scope_locked<R>(&self, read: impl FnOnce() -> R) -> Option<R> {
        let lock = |state| (state & (FINISHED | SCOPE_LOCKED) == 0).then_some(state | SCOPE_LOCKED);
        let mut wait = SpinWait::default();
        while let Err(state) = self.0.fetch_update(Acquire, Relaxed, lock) {
            if state & FINISHED != 0 {
                return None;
            }
            wait.pause();
        }
        let result = read();
        self.0.fetch_and(!SCOPE_LOCKED, Release);
        Some(result)
    }

    /// The owner lets go. True if the caller must free the memory.
    #[inline]
    pub(super) fn release(&self) -> bool {
        // The first reference is made by whoever runs the job, or from a list, so a count of zero now stays zero.
        !self.load().has_refs() || !self.set(RELEASED, RELEASED).has_refs()
    }

    #[inline]
    pub(super) fn add_ref(&self) {
        if self.0.fetch_add(REF, Relaxed) > u64::MAX / 2 {
            // Two thousand million leaked wakers. Going on would wrap the count.
            std::process::abort();
        }
    }

    /// True if the caller must free the memory.
    #[inline]
    pub(super) fn drop_ref(&self) -> bool {
        let before = self.0.fetch_sub(REF, AcqRel);
        debug_assert!(before >= REF);
        before < 2 * REF && before & RELEASED != 0
    }

    /// [`Self::drop_ref`], and true, unless that would mean freeing the memory.
    pub(super) fn drop_ref_unless_last(&self) -> bool {
        self.0.fetch_update(AcqRel, Relaxed, |it| (it >= 2 * REF || it & RELEASED == 0).then(|| it - REF)).is_ok()
    }

    /// Lets loom check that nothing else is using the job.
    #[cfg(loom)]
    pub(super) fn assert_unshared(&mut self) {
        self.0.with_mut(|_| ());
    }
}
