//! Scopes: the trees of jobs that are cancelled together, and that a blocked thread waits for.
//!
//! Each job points to the innermost scope that it is in. A scope begins at a *root*, which is a job that has a handle;
//! at a *group*, whose root is a stand-in; at a blocking call, as a *shield* that is never cancelled; or at the runtime itself.

use std::marker::PhantomData;
use std::ptr::{self, NonNull};
use std::task::Waker;

use super::header::{JobRef, RawJob};
use crate::pool::{Position, Priority};
use crate::sys::alloc;
use crate::sys::sync::hint::Ordering::{Acquire, Relaxed, Release};
use crate::sys::sync::{Lock, hint};

// The low bits of a `ScopeRef`: what a job inherits besides its scope.
const PRIORITY: usize = 3;
/// The job or an ancestor was scheduled or spawned, so `terminate` cancels it.
const CANCEL_ON_TERMINATE: usize = 4;
const TAGS: usize = PRIORITY | CANCEL_ON_TERMINATE;
/// The values that the tags can have. No priority is numbered 3, which leaves two places of `flags` for the kind of scope.
const TAG_VALUES: [usize; 6] = [0, 1, 2, 4, 5, 6];
const IS_ROOT: usize = 3;
const IS_GROUP: usize = 7;

// The bits of a flag.
const CANCELLED: u8 = 1;
/// Unless these are zero, they are one more than the priority that the jobs now have, in place of that in their tags.
const OVERRIDE: u8 = 6;

/// What a scope hangs from.
#[derive(Clone, Copy)]
union Link {
    /// For a root's scope, that job.
    job: RawJob,
    /// For a shield, the scope of the job that blocks.
    outer: ScopeRef<'static>,
}

#[repr(C, align(8))]
pub struct CancelScope {
    /// One for each value of the tags, so that a `ScopeRef` points straight at its own. It is nonzero if the jobs with
    /// those tags must take the slow path. Cancelling sets it, with `Release`, before it wakes the jobs.
    flags: [hint::AtomicU8; 8],
    /// The last `WaitSet` that this scope was found to be in.
    pub(crate) memo: hint::AtomicU32,
    /// Where a root was last queued.
    position: hint::AtomicU32,
    link: Link,
    /// The `Registry`, which is valid while any job in the scope is unfinished, since a runtime outlives its jobs.
    pub registry: *const (),
    /// Stands for [`CANCELLED`] where loom can see it.
    #[cfg(loom)]
    is_cancelled: crate::sys::sync::atomic::AtomicBool,
}

impl CancelScope {
    #[inline(always)]
    fn new(is_root: bool, link: Link, registry: *const ()) -> Self {
        Self {
            flags: std::array::from_fn(|place| hint::AtomicU8::new(u8::from(is_root && place == IS_ROOT))),
            memo: hint::AtomicU32::new(0),
            position: hint::AtomicU32::new(0),
            link,
            registry,
            #[cfg(loom)]
            is_cancelled: Default::default(),
        }
    }

    /// # Safety
    /// `outer` outlives the result.
    #[inline(always)]
    pub unsafe fn shield(outer: ScopeRef<'_>, registry: *const ()) -> Self {
        // SAFETY: the caller's promise.
        Self::new(false, Link { outer: unsafe { outer.erase() } }, registry)
    }

    /// For the scope of a root that no other thread knows yet.
    pub fn init_group(&self) {
        self.flags[IS_GROUP].store(1, Relaxed);
    }

    #[inline]
    pub fn is_group(&self) -> bool {
        self.flags[IS_GROUP].load(Relaxed) != 0
    }

    /// Whether a handle or its group has cancelled it. It may also be cancelled with its runtime.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        #[cfg(loom)]
        return self.is_cancelled.load(Acquire);
        #[cfg(not(loom))]
        (self.flags[0].load(Acquire) & CANCELLED != 0)
    }

    /// Makes the jobs see that they are cancelled, without waking any.
    pub fn set_cancelled(&self) {
        // The flag that `is_cancelled` reads comes last, so that a job which has seen the cancel is off the fast path.
        TAG_VALUES.iter().rev().for_each(|&tags| _ = self.flags[tags].fetch_or(CANCELLED, Release));
        #[cfg(loom)]
        self.is_cancelled.store(true, Release);
    }

    /// Gives each job the priority that `change` makes of its present one.
    pub fn change_priorities(&self, change: impl Fn(Priority) -> Priority) {
        for tags in TAG_VALUES {
            let _ = self.flags[tags].fetch_update(Release, Relaxed, |flag| {
                let new = change(priority(tags, flag));
                Some(flag & !OVERRIDE | if new as usize == tags & PRIORITY { 0 } else { (new as u8 + 1) << 1 })
            });
        }
    }
}

#[inline(always)]
fn priority(tags: usize, flag: u8) -> Priority {
    Priority::from_bits(((flag & OVERRIDE) >> 1).checked_sub(1).unwrap_or(tags as u8))
}

/// A job's scope, with the tags that its children inherit in the low bits. The scopes around it last for `'a` too.
#[derive(Clone, Copy)]
pub struct ScopeRef<'a>(*const CancelScope, PhantomData<&'a CancelScope>);

impl<'a> ScopeRef<'a> {
    /// `scope`, with the tags of code that is outside every job.
    ///
    /// # Safety
    /// It and those around it last for `'a`. If it is null, only the tags are used.
    #[inline(always)]
    pub unsafe fn new(scope: *const CancelScope) -> Self {
        Self(scope.map_addr(|address| address | Priority::Normal as usize), PhantomData)
    }

    /// # Safety
    /// The result is not used after `'a`.
    #[inline(always)]
    pub(super) unsafe fn erase(self) -> ScopeRef<'static> {
        ScopeRef(self.0, PhantomData)
    }

    #[inline(always)]
    fn retagged(self, mask: usize, tags: usize) -> Self {
        Self(self.0.map_addr(|address| address & !mask | tags & mask), PhantomData)
    }

    #[inline(always)]
    pub fn with_priority(self, priority: Priority) -> Self {
        self.retagged(PRIORITY, priority as usize)
    }

    #[inline(always)]
    pub fn with_tags_of(self, other: ScopeRef<'_>) -> Self {
        self.retagged(TAGS, other.0.addr())
    }

    #[inline(always)]
    pub fn cancelled_on_terminate(self) -> Self {
        self.retagged(CANCEL_ON_TERMINATE, CANCEL_ON_TERMINATE)
    }

    #[inline(always)]
    pub fn cancels_on_terminate(self) -> bool {
        self.0.addr() & CANCEL_ON_TERMINATE != 0
    }

    #[inline(always)]
    pub fn tags(self) -> usize {
        self.0.addr() & TAGS
    }

    /// The priority in the tags, as a number. It is the job's unless [`Self::slow_bits`] are set.
    #[inline(always)]
    pub fn tagged_priority(self) -> u8 {
        (self.0.addr() & PRIORITY) as u8
    }

    #[inline(always)]
    pub fn priority(self) -> Priority {
        priority(self.0.addr(), self.slow_bits() as u8)
    }

    /// Nonzero if the scope has been cancelled, or this job's priority changed.
    #[inline(always)]
    pub fn slow_bits(self) -> usize {
        const { assert!(size_of::<hint::AtomicU8>() == 1) };
        // SAFETY: the scope starts with its flags, and the tags are an index into them.
        unsafe { &*self.0.cast::<hint::AtomicU8>() }.load(Relaxed).into()
    }

    #[inline(always)]
    pub fn as_ptr(self) -> *const CancelScope {
        self.0.map_addr(|address| address & !TAGS)
    }

    #[inline(always)]
    pub fn get(self) -> &'a CancelScope {
        // SAFETY: see the type.
        unsafe { &*self.as_ptr() }
    }

    #[inline]
    pub(crate) fn join_scope(self) -> Option<&'a JoinScope> {
        // SAFETY: such a scope is the first field of a `JoinScope`, and the pointer was made from that.
        (self.get().flags[IS_ROOT].load(Relaxed) != 0).then(|| unsafe { &*self.as_ptr().cast() })
    }

    /// The scope around this one. For a group, the nearest that is not a group, so that depth costs nothing.
    pub fn outer(self) -> Option<Self> {
        // SAFETY: the link is of the scope's kind, and a root is unfinished while a job in its scope is.
        unsafe {
            match self.join_scope() {
                Some(root) => root.job().view().parent().map(|parent| parent.scope()),
                None => Some(self.get().link.outer).filter(|outer| !outer.as_ptr().is_null()),
            }
        }
    }

    /// This scope, or the one around it if it is a group.
    #[inline]
    pub fn outside_groups(self) -> Self {
        if self.get().is_group() { self.outer().unwrap_or(self) } else { self }
    }

    /// A shield, with the priority of the job that blocks.
    ///
    /// # Safety
    /// As for [`Self::new`], and `scope` is a shield.
    #[inline(always)]
    pub(super) unsafe fn of_shield(scope: *const CancelScope) -> Self {
        // SAFETY: the caller's promise.
        Self(scope.map_addr(|address| address | unsafe { (*scope).link.outer }.0.addr() & PRIORITY), PhantomData)
    }
}

impl ScopeRef<'static> {
    /// What is outside every scope. Only its tags may be used.
    pub const NONE: Self = Self(ptr::without_provenance(Priority::Normal as usize), PhantomData);
}

/// Jobs that may be waiting for a foreign waker, and so must be woken to be cancelled. Each knows its place.
#[derive(Default)]
pub struct IdleJobs(Vec<RawJob>);

impl IdleJobs {
    /// # Safety
    /// The job is in no list, and is removed from this one before it finishes.
    pub unsafe fn insert(&mut self, job: RawJob) {
        // That many jobs would fill 256 GB, and the caller must not unwind.
        let key = u32::try_from(self.0.len()).unwrap_or_else(|_| std::process::abort());
        // SAFETY: the job is unfinished.
        unsafe { job.header() }.list_key.set(key);
        self.0.push(job);
    }

    /// # Safety
    /// The job is in this list.
    pub unsafe fn remove(&mut self, job: RawJob) {
        // SAFETY: the jobs in the list are unfinished.
        let key = |job: RawJob| &unsafe { job.header() }.list_key;
        let place = key(job).get();
        self.0.swap_remove(place as usize);
        match self.0.get(place as usize) {
            Some(&moved) => key(moved).set(place),
            None if self.0.is_empty() => self.0.shrink_to(4096),
            None => {}
        }
    }

    pub fn counted(&self) -> impl Iterator<Item = JobRef> {
        // SAFETY: the jobs are registered.
        self.0.iter().map(|&job| unsafe { JobRef::new(job) })
    }
}

#[derive(Default)]
pub struct JoinState {
    /// That of whoever waits on the handle.
    pub waker: Option<Waker>,
    /// Boxed, so that a `JoinScope` fits one cache line.
    pub rare: Option<Box<RareJoinState>>,
}

#[derive(Default)]
pub struct RareJoinState {
    /// The job that waits on the handle, if `waker` does not show it.
    pub waiter: Option<JobRef>,
    /// The registered jobs of the scope, other than the root.
    pub members: IdleJobs,
}

impl JoinState {
    pub fn replace_waiter(&mut self, waiter: Option<JobRef>) -> Option<JobRef> {
        let rare = if waiter.is_some() { self.rare.get_or_insert_default() } else { self.rare.as_mut()? };
        std::mem::replace(&mut rare.waiter, waiter)
    }
}

/// The scope of a root, with what that job shares with its handle. It is freed with the job's header.
#[repr(C)]
pub(crate) struct JoinScope {
    pub scope: CancelScope,
    /// No queue is locked, and no code of the user's is called, while this is held.
    pub state: Lock<JoinState>,
}

impl JoinScope {
    /// Makes `job` a root, with a count for the runtime and one for the handle.
    ///
    /// # Safety
    /// The caller owns the job, which has not started, and gives that up.
    #[inline]
    pub unsafe fn attach(job: RawJob, registry: *const ()) {
        let root =
            alloc::boxed(|| Self { scope: CancelScope::new(true, Link { job }, registry), state: Lock::default() });
        // SAFETY: the caller's promise, and the scope is freed with the job.
        unsafe {
            job.adopt(None, ScopeRef::new(root.as_ptr().cast()));
            job.header().state.init_root();
        }
    }

    /// # Safety
    /// `scope` belongs to a root that is being freed.
    pub(super) unsafe fn free(scope: ScopeRef<'_>) {
        // SAFETY: `attach` boxed it.
        unsafe { alloc::drop_boxed(NonNull::new_unchecked(scope.as_ptr().cast::<Self>().cast_mut())) }
    }

    pub fn job(&self) -> RawJob {
        // SAFETY: a root's link is its job.
        unsafe { self.scope.link.job }
    }

    #[inline]
    pub fn position(&self) -> Position {
        Position(self.scope.position.load(Relaxed))
    }

    #[inline]
    pub(super) fn set_position(&self, position: Position) {
        self.scope.position.store(position.0, Relaxed);
    }

    /// Forgets who waits, and returns the waker.
    pub fn take_waker(&self) -> Option<Waker> {
        let mut state = self.state.lock();
        let (waker, _waiter) = (state.waker.take(), state.replace_waiter(None));
        drop(state);
        waker
    }
}
