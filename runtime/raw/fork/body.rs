//! Making a job of a closure or a future, and polling it.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, Location, catch_unwind};
use std::pin::Pin;
use std::ptr::NonNull;
use std::task::{self, Poll};

use crate::raw::exec::{cancel, traced, waker};
use crate::raw::job::{Header, Kind, RawJob, Status, Vtable};
use crate::sys::unwind::Payload;
use crate::sys::{alloc, slow_path};
use crate::unstarted::Ticket;

/// A way to run a value of type `B` as a job.
pub trait Run<B> {
    type Output;
    /// What follows the body in the job's memory.
    type Tail;

    /// Polls the body. Sets `gone` before it moves or drops the body.
    ///
    /// # Safety
    /// The job has a live body of this type, and the caller has the right to run it.
    unsafe fn poll(job: RawJob, gone: &mut bool) -> Poll<Self::Output>;
}

pub struct AsClosure;

impl<B: FnOnce() -> T, T> Run<B> for AsClosure {
    type Output = T;
    type Tail = ();

    #[inline(always)]
    unsafe fn poll(job: RawJob, gone: &mut bool) -> Poll<T> {
        *gone = true;
        // SAFETY: the body is live, and is not used again.
        Poll::Ready(unsafe { job.payload::<B>().read() }())
    }
}

/// With a `T` after the body.
pub struct AsFuture<T = ()>(PhantomData<T>);

impl<B: Future, T> Run<B> for AsFuture<T> {
    type Output = B::Output;
    type Tail = T;

    #[inline(always)]
    unsafe fn poll(job: RawJob, gone: &mut bool) -> Poll<B::Output> {
        // SAFETY: the waker is used only here. A body never moves, and is dropped once, before its memory is reused.
        unsafe {
            let (body, waker) = (job.payload::<B>(), waker::borrowed(job));
            let poll = Pin::new_unchecked(&mut *body).poll(&mut task::Context::from_waker(&waker));
            if poll.is_ready() {
                *gone = true;
                body.drop_in_place();
            }
            poll
        }
    }
}

/// A job's memory. The output is written over the body, each at its own alignment.
#[repr(C)]
pub union Memory<B, T> {
    before: ManuallyDrop<WithHeader<B>>,
    after: ManuallyDrop<WithHeader<T>>,
}

#[repr(C)]
struct WithHeader<T>(Header, T);

#[repr(C)]
struct WithTail<M, T>(M, T);

/// Jobs whose body is a `B`, run as `R` says.
pub struct Body<R, B>(PhantomData<(R, B)>);

impl<R: Run<B>, B> Body<R, B> {
    const LAYOUT: Layout = Layout::new::<WithTail<Memory<B, R::Output>, R::Tail>>();
    const CLASS: usize = alloc::class_of(Self::LAYOUT);
    const VTABLE: &'static Vtable = &Vtable {
        poll: Self::poll,
        class: Self::CLASS,
        layout: Self::LAYOUT,
        drop_body: drop_payload::<B>,
        drop_output: if std::mem::needs_drop::<R::Output>() { Some(drop_payload::<R::Output>) } else { None },
        type_name: std::any::type_name::<B>,
    };

    /// Makes a job, which the caller owns.
    #[inline(always)]
    #[track_caller]
    pub fn job(body: B, kind: Kind) -> RawJob {
        // Nothing before the write unwinds, so the compiler builds the body in its block, and copies none of
        // the state that a coroutine has yet to use.
        let is_rare = slow_path::flags() | alloc::chosen_allocator_bits() != 0;
        let block = if is_rare { allocate_as_chosen(Self::VTABLE) } else { alloc::allocate(Self::CLASS, Self::LAYOUT) };
        // SAFETY: the block is fresh, and laid out as a `Memory`.
        unsafe {
            let job = Self::write(block.cast(), body, kind);
            if is_rare {
                record_making(job, Location::caller());
            }
            job
        }
    }

    /// The same for the runtime's own use, without calling the user's allocator or subscriber.
    pub fn internal_job(body: B, kind: Kind) -> RawJob {
        // SAFETY: the block is fresh, and laid out as a `Memory`.
        unsafe { Self::write(alloc::allocate(Self::CLASS, Self::LAYOUT).cast(), body, kind) }
    }

    /// # Safety
    /// `memory` has the vtable's layout, and is valid for writes, and for as long as the job is used.
    #[inline(always)]
    pub unsafe fn write(memory: NonNull<Memory<B, R::Output>>, body: B, kind: Kind) -> RawJob {
        let job = RawJob(memory.cast());
        // SAFETY: the caller's promise.
        unsafe {
            job.0.write(Header::new(Self::VTABLE, kind));
            job.payload::<B>().write(body);
        }
        job
    }

    unsafe fn poll(job: RawJob) -> Status {
        let mut gone = false;
        // SAFETY: the caller has the right to run the job, whose body is live. Once that is gone, the output has its place.
        unsafe {
            let polled = catch_unwind(AssertUnwindSafe(|| {
                let Poll::Ready(output) = R::poll(job, &mut gone) else { return Status::Suspended };
                job.payload::<R::Output>().write(output);
                Status::Returned
            }));
            polled.unwrap_or_else(|panic| panicked(job, panic, gone))
        }
    }
}

unsafe fn drop_payload<T>(job: RawJob) {
    // SAFETY: the caller knows that the job has a `T`, and does not use it again.
    unsafe { job.payload::<T>().drop_in_place() }
}

/// Never unwinds, as its ABI tells the compiler.
#[cold]
extern "C" fn allocate_as_chosen(vtable: &Vtable) -> NonNull<u8> {
    match alloc::chosen_allocator() {
        // SAFETY: the size is not zero.
        Some(allocator) => alloc::checked(unsafe { allocator.alloc(vtable.layout) }, vtable.layout),
        None => alloc::allocate(vtable.class, vtable.layout),
    }
}

/// For a job that the caller has just made while tracing, or with an allocator. Drops it if a subscriber panics.
#[cold]
unsafe fn record_making(job: RawJob, origin: &'static Location<'static>) {
    // SAFETY: the caller owns the job.
    let trailer = unsafe { job.header() }.ensure_trailer();
    trailer.allocator.set(alloc::chosen_allocator());
    trailer.ticket.set(Ticket::for_new_job());
    if slow_path::tracing() {
        let unwinding = DropUnstarted(job);
        // SAFETY: as above.
        traced::made(unsafe { job.header() }, origin);
        std::mem::forget(unwinding);
    }
}

/// Drops a job that its maker will not get, as unwinding would have dropped the body.
struct DropUnstarted(RawJob);

impl Drop for DropUnstarted {
    fn drop(&mut self) {
        // SAFETY: nothing else owns the job.
        unsafe { self.0.drop_unstarted() }
    }
}

#[cold]
unsafe fn panicked(job: RawJob, panic: Payload, body_is_gone: bool) -> Status {
    // SAFETY: the caller is running the job. It has no awaited children: nothing unwinds between fork and join.
    unsafe {
        cancel::fail(job.view(), panic);
        if !body_is_gone {
            cancel::drop_body(job.view());
        }
        job.header().state.consume();
    }
    Status::Panicked
}
