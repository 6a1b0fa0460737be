//! A job's header and state bits, and who may touch them.
//!
//! At any time one thread *holds* an unfinished job: its maker, then whoever takes it from a queue,
//! wakes it from [`IDLE`], or finishes its last child. Only the holder touches the body, the output
//! and the `Cell`s. Every change of holder passes through a lock or an acquire-release operation.
//!
//! The memory has one *owner* (the [`Child`](super::Child), or the runtime for a scheduled job) and
//! any number of counted [`JobRef`]s, which keep only the header usable. A job finishes before its
//! parent does, so an unfinished job's `parent` and `tree` are valid.

use std::alloc::Layout;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr::{self, NonNull};

use super::convert::map_array;
use super::extra::Extra;
use super::memory;
use super::root::Root;
use super::tree::TreeRef;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sys::sync::atomic::{AtomicI32, AtomicU64};

// What kind of job it is. These are set before it starts.

/// Counts in the statistics and shows in traces. Without it the job is a *group*: it only starts
/// its members, and hands its options down to them.
pub(super) const VISIBLE: u64 = 1;
/// Has no waker, and never suspends.
pub(super) const CLOSURE: u64 = 1 << 1;
/// Is named after its `#[coro]` function.
pub(super) const NAMED: u64 = 1 << 2;
/// The bits that a job may have and still end on the fast path.
pub(super) const KIND: u64 = VISIBLE | CLOSURE | NAMED;
/// Is not a job but a [`Blocker`](super::blocker::Blocker): the parent of what a thread blocks on.
pub(super) const BLOCKER: u64 = 1 << 3;
/// Is counted in its parent's [`Extra`], or in the runtime if it has none. Otherwise it is counted
/// in its parent's `awaited`, unless it is a [`ROOT`].
pub(super) const SCHEDULED: u64 = 1 << 4;
/// Is its parent's only child, and so is not counted, and hands its own continuations to it. Only with [`SCHEDULED`].
pub(super) const CONTINUATION: u64 = 1 << 5;
/// Has a handle, and its `tree` is its own [`Root`]. Always with [`RELEASED`].
pub(super) const ROOT: u64 = 1 << 6;

// What has happened to it.

/// Nobody holds it: it waits for a waker. Whoever adds [`NOTIFIED`] to this must queue it. A job
/// that waits for children is never idle, so a wake cannot make it run early.
pub(super) const IDLE: u64 = 1 << 7;
/// Has been woken since its last poll began.
pub(super) const NOTIFIED: u64 = 1 << 8;
/// Holds neither a body nor an output: it panicked or was cancelled, or the output has been dropped.
pub(super) const EMPTY: u64 = 1 << 9;
/// Is listed where cancelling will find it; see [`tree`](super::tree).
pub(super) const LISTED: u64 = 1 << 10;
/// Its `parent` and `tree` may dangle. Set only if there are [`JobRef`]s to see it.
pub(super) const FINISHED: u64 = 1 << 11;
/// A blocked worker is reading its `tree`, and finishing must wait. Never set after [`FINISHED`].
pub(super) const INSPECTED: u64 = 1 << 12;
/// For a root, that the handle may take the result. For a blocker, that its children have finished.
pub(super) const DONE: u64 = 1 << 13;
/// A root's handle is gone.
pub(super) const DETACHED: u64 = 1 << 14;
/// The owner has let go: the last [`JobRef`] frees the memory.
pub(super) const RELEASED: u64 = 1 << 15;
/// A root's handle has stored a waker.
pub(super) const AWAITED: u64 = 1 << 16;
/// With [`LISTED`], the bits from here up to [`REF`] name the worker whose list it is in.
pub(super) const LIST_SHIFT: u32 = 17;
/// The upper half counts [`JobRef`]s.
pub(super) const REF: u64 = 1 << 32;

/// How a run of a job ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Status {
    /// The body has been replaced by its output.
    Returned,
    Suspended,
    /// The body has been dropped, the job is [`EMPTY`], and the panic is in its [`Extra`].
    Panicked,
    /// The body was not polled, because the job is cancelled.
    Cancelled,
    /// The body had ended already. The job only came to this worker to finish.
    Ended,
}

/// What depends on the type of a job's body.
pub(super) struct Vtable {
    /// Never unwinds.
    pub(super) poll: unsafe fn(Job) -> Status,
    pub(super) class: usize,
    pub(super) layout: Layout,
    pub(super) drop_body: unsafe fn(Job),
    /// `None` if there is nothing to do.
    pub(super) drop_output: Option<unsafe fn(Job)>,
    pub(super) type_name: fn() -> &'static str,
}

/// The start of every job's memory. The body, and later the output, follow it.
#[repr(C)]
pub(super) struct Header {
    pub(super) vtable: &'static Vtable,
    pub(super) state: AtomicU64,
    pub(super) extra: Cell<Option<NonNull<Extra>>>,
    /// Awaited children subtract one each as they finish, and the job adds their number when it
    /// suspends. Whoever brings it to zero holds the job.
    pub(super) awaited: AtomicI32,
    /// With [`LISTED`], its place in that list. Used only under the list's lock.
    pub(super) list_key: Cell<u32>,
    /// Until the job starts, its holder may use this to link it into a list.
    parent: Cell<MaybeUninit<Option<Job>>>,
    /// This and `parent` are written when the job is started, and not read before.
    tree: Cell<MaybeUninit<TreeRef>>,
}

impl Header {
    #[inline(always)]
    pub(super) fn new(vtable: &'static Vtable, state: u64) -> Self {
        Self {
            vtable,
            state: AtomicU64::new(state),
            extra: Cell::new(None),
            awaited: AtomicI32::new(0),
            list_key: Cell::new(0),
            parent: Cell::new(MaybeUninit::uninit()),
            tree: Cell::new(MaybeUninit::uninit()),
        }
    }
}

/// A pointer to a job. Code in this layer uses one only while it holds, owns or counts the job, or
/// one of its unfinished descendants.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Job(NonNull<Header>);

// SAFETY: a job moves between threads only as described above; one that is not `Send` is marked so
// in its `Extra`, which `run` and `finish` check before they touch its body or output.
unsafe impl Send for Job {}

impl Job {
    /// # Safety
    /// `header` points to a live job, with the right to access all of its memory.
    #[inline(always)]
    pub(super) unsafe fn from_ptr(header: *mut Header) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { NonNull::new_unchecked(header) })
    }

    #[inline(always)]
    pub(super) fn as_ptr(self) -> *mut Header {
        self.0.as_ptr()
    }

    /// Not to be kept across an operation that lets another thread free the job.
    #[inline(always)]
    pub(super) fn header<'a>(self) -> &'a Header {
        // SAFETY: the job is alive, by this type's rule.
        unsafe { self.0.as_ref() }
    }

    /// Acquires what those who changed the state did before.
    #[inline(always)]
    pub(super) fn state(self) -> u64 {
        self.header().state.load(Acquire)
    }

    #[inline(always)]
    pub(super) fn is(self, bits: u64) -> bool {
        self.state() & bits != 0
    }

    /// Sets bits, and returns the state before.
    #[inline]
    pub(super) fn mark(self, bits: u64) -> u64 {
        self.header().state.fetch_or(bits, AcqRel)
    }

    /// Changes the state of a job that no other thread knows yet.
    #[inline(always)]
    pub(super) fn prepare(self, change: impl FnOnce(u64) -> u64) {
        self.header().state.store(change(self.header().state.load(Relaxed)), Relaxed);
    }

    #[inline(always)]
    pub(super) fn parent(self) -> Option<Job> {
        // SAFETY: see the field.
        unsafe { self.header().parent.get().assume_init() }
    }

    #[inline(always)]
    pub(super) fn tree(self) -> TreeRef {
        // SAFETY: see the field.
        unsafe { self.header().tree.get().assume_init() }
    }

    #[inline(always)]
    pub(super) fn adopt(self, parent: Option<Job>, tree: TreeRef) {
        self.set_parent(parent);
        self.set_tree(tree);
    }

    #[inline(always)]
    pub(super) fn set_parent(self, parent: Option<Job>) {
        self.header().parent.set(MaybeUninit::new(parent));
    }

    #[inline(always)]
    pub(super) fn set_tree(self, tree: TreeRef) {
        self.header().tree.set(MaybeUninit::new(tree));
    }

    #[inline(always)]
    pub(super) fn extra<'a>(self) -> Option<&'a Extra> {
        // SAFETY: an `Extra` lives as long as its job.
        self.header().extra.get().map(|extra| unsafe { extra.as_ref() })
    }

    /// Nonzero if there is an [`Extra`]; for testing many things with one branch.
    #[inline(always)]
    pub(super) fn extra_bits(self) -> usize {
        self.header().extra.get().map_or(0, |extra| extra.addr().get())
    }

    /// For the holder.
    #[inline]
    pub(super) fn ensure_extra<'a>(self) -> &'a Extra {
        self.extra().unwrap_or_else(|| {
            let extra = Extra::boxed();
            self.header().extra.set(Some(extra));
            // SAFETY: it lives as long as the job.
            unsafe { extra.as_ref() }
        })
    }

    /// Whether nothing is attached to the job and nothing refers to it, given its `state`.
    #[inline(always)]
    pub(super) fn is_plain(self, state: u64) -> bool {
        (state & !KIND) | self.extra_bits() as u64 == 0
    }

    /// # Safety
    /// The caller holds the job, which has a body and no awaited children.
    #[inline(always)]
    pub(super) unsafe fn poll(self) -> Status {
        // SAFETY: the caller's promise.
        unsafe { (self.header().vtable.poll)(self) }
    }

    /// Lets go of the memory.
    ///
    /// # Safety
    /// The caller owns the job, whose body and output are gone, and does not use it again.
    #[inline]
    pub(super) unsafe fn release(self) {
        // The first `JobRef` is made by a holder or from a list, so a count of zero now stays zero.
        if self.state() < REF || self.mark(RELEASED) < REF {
            // SAFETY: nothing else refers to it.
            unsafe { self.free() }
        }
    }

    /// [`Self::release`] for a job that [`Self::is_plain`].
    #[inline(always)]
    pub(super) unsafe fn free_plain(self) {
        // SAFETY: nothing else refers to the job, which is what loom checks here.
        #[cfg(loom)]
        unsafe { &mut (*self.as_ptr()).state }.with_mut(|_| ());
        let vtable = self.header().vtable;
        // SAFETY: a job without an `Extra` came from `memory::allocate`.
        unsafe { memory::free(self.0.cast(), vtable.class, &vtable.layout) }
    }

    /// [`Self::free_plain`] in one step, if the jobs are of one type and that is quick. Otherwise frees none.
    #[inline(always)]
    pub(super) unsafe fn try_free_plain<const N: usize>(jobs: [Self; N]) -> bool {
        let Some(vtable) = jobs.first().map(|job| job.header().vtable) else { return true };
        jobs.iter().all(|job| ptr::eq(job.header().vtable, vtable))
            // SAFETY: as in `free_plain`.
            && unsafe { memory::try_free(map_array(jobs, |job| job.0.cast()), vtable.class) }
    }

    #[inline]
    unsafe fn free(self) {
        // SAFETY: the job owns its root and its extra, and records its allocator in the latter.
        unsafe {
            if self.is(ROOT) {
                Root::free(self.tree());
            }
            let Some(extra) = self.header().extra.get() else { return self.free_plain() };
            match extra.as_ref().allocator.get() {
                Some(allocator) => allocator.dealloc(self.as_ptr().cast(), self.header().vtable.layout),
                None => self.free_plain(),
            }
            memory::drop_boxed(extra);
        }
    }
}

/// A counted reference to a job's header.
pub(super) struct JobRef(Job);

impl JobRef {
    /// The caller holds the job or has a reference already.
    #[inline]
    pub(super) fn new(job: Job) -> Self {
        if job.header().state.fetch_add(REF, Relaxed) > u64::MAX / 2 {
            // Two thousand million leaked wakers. Going on would wrap the count.
            std::process::abort();
        }
        Self(job)
    }

    /// # Safety
    /// The caller gives up one count on `job`.
    #[inline]
    pub(super) unsafe fn from_counted(job: Job) -> Self {
        Self(job)
    }

    #[inline]
    pub(super) fn job(&self) -> Job {
        self.0
    }

    /// Drops the reference, unless that would free the job.
    pub(super) fn drop_unless_last(self) -> Option<Self> {
        let fewer = |state| (state >= 2 * REF || state & RELEASED == 0).then(|| state - REF);
        let job = self.into_counted();
        job.header().state.fetch_update(AcqRel, Relaxed, fewer).is_err().then(|| Self(job))
    }

    /// Gives up the value but not its count.
    pub(super) fn into_counted(self) -> Job {
        let job = self.0;
        std::mem::forget(self);
        job
    }
}

impl Drop for JobRef {
    #[inline]
    fn drop(&mut self) {
        let before = self.0.header().state.fetch_sub(REF, AcqRel);
        if before < 2 * REF && before & RELEASED != 0 {
            // SAFETY: this was the last reference, and the owner has let go.
            unsafe { self.0.free() }
        }
    }
}

/// Where a value of type `T` lies in a job: its body, or its output.
#[inline(always)]
pub(super) fn payload<T>(job: Job) -> *mut T {
    #[repr(C)]
    struct WithHeader<T>(Header, T);
    let whole: *mut WithHeader<T> = job.as_ptr().cast();
    // SAFETY: the memory of a job is laid out for both its body and its output. No reference is made.
    unsafe { ptr::addr_of_mut!((*whole).1) }
}
