//! A job's header, and the pointers to one.
//!
//! | Pointer | Means | May touch |
//! |---|---|---|
//! | [`RawJob`] | nothing: each use is `unsafe` | |
//! | [`JobRef`] | one count: the header stays allocated | the state, and a root's `JoinScope` |
//! | [`JobView`] | the job has started, and does not finish meanwhile | its parent, its scope, its atomics |
//! | `Runnable` | the right to run the job, or to finish it | also the body, the output and the `Cell`s |
//!
//! The memory has one *owner*: the parent's `Child`, or the runtime for a scheduled job. A job finishes before its
//! parent does, so an unfinished job's parent and scope are valid.

use std::alloc::Layout;
use std::cell::Cell;
use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::{self, NonNull};

use super::cancel_scope::{JoinScope, ScopeRef};
use super::state::{Kind, Snapshot, State};
use super::trailer::Trailer;
use crate::sys::alloc;
use crate::sys::slice::map_array;
use crate::sys::sync::atomic::AtomicI32;
use crate::sys::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sys::unwind::{Panic, Payload};
use crate::unstarted::Quiet;

/// How a run of a job ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    /// The body has been replaced by its output.
    Returned,
    Suspended,
    /// The body has been dropped, the job is consumed, and the panic is in its [`Trailer`].
    Panicked,
    /// The body was not polled, because the job is cancelled.
    Cancelled,
    /// The body had ended already. The job only came to this worker to finish.
    Ended,
}

/// What depends on the type of a job's body.
pub struct Vtable {
    /// Never unwinds.
    pub poll: unsafe fn(RawJob) -> Status,
    pub class: usize,
    pub layout: Layout,
    pub drop_body: unsafe fn(RawJob),
    /// `None` if there is nothing to do.
    pub drop_output: Option<unsafe fn(RawJob)>,
    pub type_name: fn() -> &'static str,
}

/// The start of every job's memory. The body, and later the output, follow it.
#[repr(C)]
pub struct Header {
    pub vtable: &'static Vtable,
    pub state: State,
    trailer: Cell<Option<NonNull<Trailer>>>,
    /// Awaited children subtract one each as they finish, and the job adds their number when it
    /// suspends. Whoever brings it to zero has the right to run the job.
    pub(crate) join_counter: AtomicI32,
    /// Its place in its list of `IdleJobs`. Used only under that list's lock.
    pub(super) list_key: Cell<u32>,
    /// Until the job starts, a `JobList` may use this as its link.
    pub(super) parent: Cell<MaybeUninit<Option<RawJob>>>,
    /// This and `parent` are written when the job is started, and not read before.
    scope: Cell<MaybeUninit<ScopeRef<'static>>>,
}

impl Header {
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[cfg_attr(debug_assertions, inline)]
    pub fn new(vtable: &'static Vtable, kind: Kind) -> Self {
        Self {
            vtable,
            state: State::new(kind),
            trailer: Cell::new(None),
            join_counter: AtomicI32::new(0),
            list_key: Cell::new(0),
            parent: Cell::new(MaybeUninit::uninit()),
            scope: Cell::new(MaybeUninit::uninit()),
        }
    }

    #[inline(always)]
    pub fn state(&self) -> Snapshot {
        self.state.load()
    }

    #[inline(always)]
    pub(crate) fn trailer(&self) -> Option<&Trailer> {
        // SAFETY: a trailer lives as long as its job.
        self.trailer.get().map(|trailer| unsafe { trailer.as_ref() })
    }

    /// Nonzero if there is a [`Trailer`]; for testing many things with one branch.
    #[inline(always)]
    pub fn trailer_bits(&self) -> usize {
        self.trailer.get().map_or(0, |trailer| trailer.addr().get())
    }

    /// For whoever is making or running the job.
    #[inline]
    pub(crate) fn ensure_trailer(&self) -> &Trailer {
        let trailer = self.trailer.get().unwrap_or_else(Trailer::boxed);
        if self.trailer.get().is_none() {
            self.trailer.set(Some(trailer));
        }
        // SAFETY: it lives as long as the job.
        unsafe { trailer.as_ref() }
    }

    /// The job's first panic, or one that came up from a job that it scheduled.
    #[inline]
    pub(crate) fn take_panic(&self) -> Option<Box<Panic>> {
        self.trailer()?.take_panic()
    }

    /// Whether all `outstanding` awaited children have finished.
    #[inline]
    pub fn has_joined(&self, outstanding: i32) -> bool {
        self.join_counter.load(Acquire) == -outstanding
    }

    /// The same, and if so they are accounted for.
    #[inline]
    pub fn try_join(&self, outstanding: i32) -> bool {
        let finished = self.has_joined(outstanding);
        if finished {
            self.join_counter.store(0, Relaxed);
        }
        finished
    }
}

/// A pointer to a job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct RawJob(pub NonNull<Header>);

// SAFETY: it is only an address. A job that is not `Send` is marked so in its trailer, which running and finishing
// check before they touch its body or output.
unsafe impl Send for RawJob {}

impl RawJob {
    #[inline(always)]
    pub fn id(self) -> usize {
        self.0.addr().get()
    }

    /// # Safety
    /// The job stays allocated for `'a`.
    #[inline(always)]
    pub unsafe fn header<'a>(self) -> &'a Header {
        // SAFETY: the caller's promise.
        unsafe { self.0.as_ref() }
    }

    /// # Safety
    /// The job has been adopted, and does not finish while the view is used.
    #[inline(always)]
    pub unsafe fn view<'a>(self) -> JobView<'a> {
        JobView(self, PhantomData)
    }

    /// Where a value of type `T` lies in the job: its body, or its output. No reference is made.
    #[inline(always)]
    pub fn payload<T>(self) -> *mut T {
        self.0.as_ptr().wrapping_byte_add(size_of::<Header>().next_multiple_of(align_of::<T>())).cast()
    }

    /// Gives the job its parent and its scope.
    ///
    /// # Safety
    /// No other thread is using the job. Both outlive it, unless they are replaced before it starts.
    #[inline(always)]
    pub unsafe fn adopt(self, parent: Option<RawJob>, scope: ScopeRef<'_>) {
        // SAFETY: the caller's promise.
        unsafe {
            self.set_parent(parent);
            self.set_scope(scope);
        }
    }

    /// # Safety
    /// As for [`Self::adopt`].
    #[inline(always)]
    pub unsafe fn set_scope(self, scope: ScopeRef<'_>) {
        // SAFETY: the caller's promise.
        unsafe { self.header().scope.set(MaybeUninit::new(scope.erase())) }
    }

    /// # Safety
    /// As for [`Self::adopt`].
    #[inline(always)]
    pub unsafe fn set_parent(self, parent: Option<RawJob>) {
        // SAFETY: the caller's promise.
        unsafe { self.header() }.parent.set(MaybeUninit::new(parent));
    }

    /// Leaves the job to its `outstanding` awaited children. True if they have all finished already. Otherwise the job
    /// may be freed before this returns, which is why it takes no reference to the header.
    ///
    /// # Safety
    /// The caller has the right to run the job, and gives it up unless this is true.
    #[inline]
    pub unsafe fn begin_join(self, outstanding: i32) -> bool {
        // SAFETY: the job lives until the addition.
        unsafe { &(*self.0.as_ptr()).join_counter }.fetch_add(outstanding, AcqRel) == -outstanding
    }

    /// Drops the output, if there is one, and returns its destructor's panic.
    ///
    /// # Safety
    /// The body has ended, and the caller may take the output on this thread. Afterwards it marks the
    /// job as consumed, or releases it.
    #[inline]
    pub unsafe fn drop_output(self) -> Option<Payload> {
        // SAFETY: the caller's promise.
        unsafe {
            let drop_output = self.header().vtable.drop_output.filter(|_| !self.header().state().is_consumed())?;
            let _quiet = Quiet::new();
            catch_unwind(AssertUnwindSafe(|| drop_output(self))).err()
        }
    }

    /// Drops the body, and lets go of the memory.
    ///
    /// # Safety
    /// The caller owns the job, which has not started, and does not use it again.
    pub unsafe fn drop_unstarted(self) {
        struct Release(RawJob);
        impl Drop for Release {
            fn drop(&mut self) {
                // SAFETY: the body is gone, even if its destructor panicked.
                unsafe { self.0.release() }
            }
        }
        let _release = Release(self);
        // SAFETY: the caller's promise.
        unsafe { (self.header().vtable.drop_body)(self) }
    }

    /// Lets go of the memory.
    ///
    /// # Safety
    /// The caller owns the job, whose body and output are gone, and does not use it again.
    #[inline]
    pub unsafe fn release(self) {
        // SAFETY: the caller's promise, and it is freed only if nothing else refers to it.
        unsafe {
            if self.header().state.release() {
                self.free();
            }
        }
    }

    /// # Safety
    /// As for [`Self::release`]. The job has no trailer, and nothing refers to it.
    #[inline(always)]
    pub unsafe fn free_plain(self) {
        // SAFETY: the caller's promise. A job without a trailer came from `alloc::allocate`.
        unsafe {
            #[cfg(loom)]
            (*self.0.as_ptr()).state.assert_unshared();
            let vtable = self.header().vtable;
            alloc::free(self.0.cast(), vtable.class, &vtable.layout);
        }
    }

    /// [`Self::free_plain`] in one step, if the jobs are of one type and that is quick. Otherwise frees none.
    ///
    /// # Safety
    /// The same.
    #[inline(always)]
    pub unsafe fn try_free_plain<const N: usize>(jobs: [Self; N]) -> bool {
        // SAFETY: the caller's promise.
        unsafe {
            let Some(vtable) = jobs.first().map(|job| job.header().vtable) else { return true };
            jobs.iter().all(|job| ptr::eq(job.header().vtable, vtable))
                && alloc::try_free(map_array(jobs, |job| job.0.cast()), vtable.class)
        }
    }

    /// Frees the trailer of a job that lives on a stack, and returns its panic.
    ///
    /// # Safety
    /// The job has finished, and nothing borrows the trailer.
    pub(crate) unsafe fn free_trailer(self) -> Option<Box<Panic>> {
        // SAFETY: the caller's promise.
        unsafe {
            let panic = self.header().take_panic();
            self.header().trailer.take().into_iter().for_each(|trailer| alloc::drop_boxed(trailer));
            panic
        }
    }

    #[inline]
    unsafe fn free(self) {
        // SAFETY: the job owns its `JoinScope` and its trailer, and records its allocator in the latter.
        unsafe {
            if self.header().state().is_root() {
                JoinScope::free(self.view().scope());
            }
            let Some(trailer) = self.header().trailer.get() else { return self.free_plain() };
            match trailer.as_ref().allocator.get() {
                Some(allocator) => allocator.dealloc(self.0.as_ptr().cast(), self.header().vtable.layout),
                None => self.free_plain(),
            }
            alloc::drop_boxed(trailer);
        }
    }
}

/// A job that has started, and that does not finish during `'a`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct JobView<'a>(RawJob, PhantomData<&'a Header>);

impl<'a> JobView<'a> {
    #[inline(always)]
    pub fn raw(self) -> RawJob {
        self.0
    }

    #[inline(always)]
    pub fn header(self) -> &'a Header {
        // SAFETY: see the type.
        unsafe { self.0.header() }
    }

    #[inline(always)]
    pub fn parent(self) -> Option<Self> {
        // SAFETY: the job has been adopted, and its parent finishes after it.
        unsafe { self.parent.get().assume_init().map(|parent| parent.view()) }
    }

    #[inline(always)]
    pub fn scope(self) -> ScopeRef<'a> {
        // SAFETY: the job has been adopted.
        unsafe { self.scope.get().assume_init() }
    }

    /// The worker that it is bound to.
    #[inline]
    pub fn bound_to(self) -> Option<usize> {
        self.trailer()?.options.get().thread
    }
}

impl Deref for JobView<'_> {
    type Target = Header;

    #[inline(always)]
    fn deref(&self) -> &Header {
        self.header()
    }
}

/// A counted reference to the header of a job that has been adopted.
pub struct JobRef(RawJob);

impl JobRef {
    /// # Safety
    /// The job has been adopted, and is not on a stack. The caller is running it or has a reference, or it is registered.
    #[inline]
    pub unsafe fn new(job: RawJob) -> Self {
        // SAFETY: the caller's promise.
        unsafe { job.header() }.state.add_ref();
        Self(job)
    }

    /// # Safety
    /// The caller gives up one count on `job`.
    #[inline(always)]
    pub unsafe fn from_counted(job: RawJob) -> Self {
        Self(job)
    }

    /// Gives up the value but not its count.
    #[inline(always)]
    pub fn into_counted(self) -> RawJob {
        ManuallyDrop::new(self).0
    }

    #[inline(always)]
    pub fn raw(&self) -> RawJob {
        self.0
    }

    #[inline(always)]
    pub fn state(&self) -> &State {
        // SAFETY: the count keeps the header.
        &unsafe { self.0.header() }.state
    }

    /// The scope that begins at this job, if it is a root. The scopes around that one may be gone.
    #[inline]
    pub(crate) fn join_scope(&self) -> Option<&JoinScope> {
        // SAFETY: a root's scope is freed with its header.
        self.state().load().is_root().then(|| unsafe { self.0.view() }.scope().join_scope())?
    }

    /// Calls `read`, which does not unwind, with the job's scope. `None` if the job has finished.
    pub fn with_scope_locked<R>(&self, read: impl FnOnce(ScopeRef<'_>) -> R) -> Option<R> {
        // SAFETY: the job cannot finish meanwhile.
        self.state().with_scope_locked(|| read(unsafe { self.0.view() }.scope()))
    }

    /// Drops the reference, unless that would free the job.
    pub fn drop_unless_last(self) -> Option<Self> {
        let this = ManuallyDrop::new(self);
        (!this.state().drop_ref_unless_last()).then(|| Self(this.0))
    }
}

impl Clone for JobRef {
    #[inline]
    fn clone(&self) -> Self {
        // SAFETY: this is a reference.
        unsafe { Self::new(self.0) }
    }
}

impl Drop for JobRef {
    #[inline]
    fn drop(&mut self) {
        if self.state().drop_ref() {
            // SAFETY: this was the last reference, and the owner has let go.
            unsafe { self.0.free() }
        }
    }
}
