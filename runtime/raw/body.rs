//! What a job does with its body: making a job of a closure or a future, polling it, dropping it.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{Context, Poll};

use super::child::Child;
use super::job::{EMPTY, Header, Job, Status, Vtable, payload};
use super::panic::Payload;
use super::watch::{Quiet, Ticket};
use super::{memory, waker};
use crate::sys::slow_path;

/// A way to run a value of type `B` as a job.
pub(super) trait Run<B> {
    type Output;

    /// Polls the body. Sets `gone` before it moves or drops the body.
    ///
    /// # Safety
    /// `body` is the live body of `job`, which the caller holds.
    unsafe fn poll(job: Job, body: *mut B, gone: &mut bool) -> Poll<Self::Output>;
}

pub(super) struct AsClosure;

impl<B: FnOnce() -> T, T> Run<B> for AsClosure {
    type Output = T;

    #[inline(always)]
    unsafe fn poll(_: Job, body: *mut B, gone: &mut bool) -> Poll<T> {
        *gone = true;
        // SAFETY: the body is live, and is not used again.
        Poll::Ready(unsafe { body.read() }())
    }
}

pub(super) struct AsFuture;

impl<B: Future> Run<B> for AsFuture {
    type Output = B::Output;

    #[inline(always)]
    unsafe fn poll(job: Job, body: *mut B, gone: &mut bool) -> Poll<B::Output> {
        let waker = waker::borrowed(job);
        // SAFETY: a body never moves, and its memory is reused only after it has been dropped.
        let poll = unsafe { Pin::new_unchecked(&mut *body) }.poll(&mut Context::from_waker(&waker));
        if poll.is_ready() {
            *gone = true;
            // SAFETY: the body is live, and is not used again.
            unsafe { body.drop_in_place() };
        }
        poll
    }
}

/// A job's memory. The output is written over the body, each at its own alignment.
#[repr(C)]
pub(super) union Memory<B, T> {
    before: ManuallyDrop<WithHeader<B>>,
    after: ManuallyDrop<WithHeader<T>>,
}

#[repr(C)]
struct WithHeader<T>(Header, T);

/// Jobs whose body is a `B`, run as `R` says.
pub(super) struct Body<R, B>(PhantomData<(R, B)>);

impl<R: Run<B>, B> Body<R, B> {
    const LAYOUT: Layout = Layout::new::<Memory<B, R::Output>>();
    const CLASS: usize = memory::class_of(Self::LAYOUT);
    pub(super) const VTABLE: &'static Vtable = &Vtable {
        poll: Self::poll,
        class: Self::CLASS,
        layout: Self::LAYOUT,
        drop_body: drop_payload::<B>,
        drop_output: if std::mem::needs_drop::<R::Output>() { Some(drop_payload::<R::Output>) } else { None },
        type_name: std::any::type_name::<B>,
    };

    /// Makes a job of the given `kind`, owned by the caller.
    #[inline(always)]
    #[track_caller]
    pub(super) fn job(body: B, kind: u64) -> Job {
        // Nothing before the write unwinds, so the compiler builds the body in its block, and copies none of
        // the state that a coroutine has yet to use.
        let is_rare = slow_path::tracing_bits() | memory::chosen_allocator_bits() != 0;
        let block =
            if is_rare { allocate_as_chosen(Self::VTABLE) } else { memory::allocate(Self::CLASS, Self::LAYOUT) };
        // SAFETY: the block is fresh, and laid out as a `Memory`.
        let job = unsafe { Self::write(block.cast().as_ptr(), body, kind) };
        if is_rare {
            record_making(job, Location::caller());
        }
        job
    }

    /// Makes a job for the runtime's own use, without calling the user's allocator or subscriber.
    pub(super) fn internal_job(body: B, kind: u64) -> Job {
        // SAFETY: the block is fresh, and laid out as a `Memory`.
        unsafe { Self::write(memory::allocate(Self::CLASS, Self::LAYOUT).cast().as_ptr(), body, kind) }
    }

    /// # Safety
    /// `memory` is valid for writes, and for as long as the job is used.
    #[inline(always)]
    pub(super) unsafe fn write(memory: *mut Memory<B, R::Output>, body: B, kind: u64) -> Job {
        // SAFETY: the caller's promise.
        unsafe {
            let job = Job::from_ptr(memory.cast());
            job.as_ptr().write(Header::new(Self::VTABLE, kind));
            payload::<B>(job).write(body);
            job
        }
    }

    unsafe fn poll(job: Job) -> Status {
        let mut gone = false;
        let polled = catch_unwind(AssertUnwindSafe(|| {
            // SAFETY: the caller of `Job::poll` holds the job, whose body is live.
            let Poll::Ready(output) = (unsafe { R::poll(job, payload::<B>(job), &mut gone) }) else {
                return Status::Suspended;
            };
            // SAFETY: the body is gone, so its memory is free for the output.
            unsafe { payload::<R::Output>(job).write(output) };
            Status::Returned
        }));
        polled.unwrap_or_else(|panic| panicked(job, panic, gone))
    }
}

unsafe fn drop_payload<T>(job: Job) {
    // SAFETY: the caller knows that the job holds a `T`, and does not use it again.
    unsafe { payload::<T>(job).drop_in_place() }
}

/// Never unwinds, as its ABI tells the compiler.
#[cold]
extern "C" fn allocate_as_chosen(vtable: &Vtable) -> NonNull<u8> {
    match memory::chosen_allocator() {
        // SAFETY: the size is not zero.
        Some(allocator) => memory::checked(unsafe { allocator.alloc(vtable.layout) }, vtable.layout),
        None => memory::allocate(vtable.class, vtable.layout),
    }
}

/// For a job that has just been made while tracing, or with an allocator. Drops it if a subscriber panics.
#[cold]
fn record_making(job: Job, origin: &'static Location<'static>) {
    let extra = job.ensure_extra();
    extra.allocator.set(memory::chosen_allocator());
    extra.ticket.set(Ticket::for_new_job());
    // SAFETY: the caller owns the job, and has not started it.
    let owned = unsafe { Child::<()>::from_job(job) };
    extra.set_maker(origin);
    owned.into_job();
}

#[cold]
fn panicked(job: Job, panic: Payload, body_is_gone: bool) -> Status {
    job.fail(panic);
    if !body_is_gone {
        // SAFETY: the body is live. It has no awaited children: nothing unwinds between fork and join.
        unsafe { job.drop_body() };
    }
    job.mark(EMPTY);
    Status::Panicked
}

impl Job {
    /// Drops the body of a started job. A panic in a destructor becomes the job's.
    ///
    /// # Safety
    /// The caller holds the job, which has a body and no awaited children, on a thread that may drop it.
    pub(super) unsafe fn drop_body(self) {
        self.mark(EMPTY);
        // SAFETY: the caller's promise.
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| unsafe { (self.header().vtable.drop_body)(self) })) {
            self.fail(panic);
        }
    }

    /// Drops the output, if there is one, and returns its destructor's panic.
    ///
    /// # Safety
    /// The body has ended, and the caller may take the output on this thread. Afterwards it marks the
    /// job [`EMPTY`], or releases it.
    #[inline]
    pub(super) unsafe fn drop_output(self) -> Option<Payload> {
        let drop_output = self.header().vtable.drop_output.filter(|_| !self.is(EMPTY))?;
        let _quiet = Quiet::new();
        // SAFETY: the caller's promise.
        catch_unwind(AssertUnwindSafe(|| unsafe { drop_output(self) })).err()
    }
}
