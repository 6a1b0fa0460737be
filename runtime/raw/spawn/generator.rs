//! A generator's body: a root that its resumer polls inline, for as long as that works.
//!
//! While the body does nothing but compute and yield, it is *inline*: between resumes no waker or child refers to it, so
//! its owner has the right to run it, and values pass through the resumer's stack. The first time that it suspends for
//! anything else it is *spawned*, and goes on as any such job does.

use std::cell::Cell;
use std::marker::PhantomData;
use std::task::{Poll, Waker};

use super::handle::{Failure, RawHandle};
use super::start::{inherited, launch, refuse};
use crate::raw::exec::{Context, InlineRun, Registry, cancel, current, waker};
use crate::raw::fork::ScopedCoro;
use crate::raw::job::{JobView, Runnable, Status, Trailer};

/// The values of one resume, on the resumer's stack.
#[repr(C)]
struct Handoff<'a, In, Out> {
    /// Its channel fixes `In` and `Out`.
    run: InlineRun,
    input: &'a Cell<Option<In>>,
    output: Cell<Option<Out>>,
}

/// What the two ends of a generator share. Its address identifies the generator, and so the types `In` and `Out`.
#[repr(C)]
pub struct Channel<In, Out, T> {
    /// Keeps any other channel from having the same address: one inside `shared`, or beside an empty one.
    identity: u8,
    shared: T,
    invariant: Invariant<(In, Out)>,
}

type Invariant<T> = PhantomData<fn(T) -> T>;

impl<In, Out, T> Channel<In, Out, T> {
    pub fn new(shared: T) -> Self {
        Self { identity: 0, shared, invariant: PhantomData }
    }

    pub fn shared(&self) -> &T {
        &self.shared
    }
}

/// Calls `exchange` with the input and output, if `waker` is that of the body of the generator of
/// `channel`, and this thread is resuming that inline.
#[inline(always)]
pub fn with_handoff<In, Out, T, R>(
    channel: &Channel<In, Out, T>,
    waker: &Waker,
    exchange: impl FnOnce(&Cell<Option<In>>, &Cell<Option<Out>>) -> R,
) -> Option<R> {
    let innermost = InlineRun::innermost();
    // SAFETY: it is valid during this call. If it was made for this very channel, it has these types.
    let handoff = unsafe {
        let InlineRun { root, channel: its_channel, .. } = &*innermost;
        let matches = root.map_or(0, |root| root.id()) == waker.data().addr()
            && *its_channel == std::ptr::from_ref(channel).addr();
        matches.then(|| &*innermost.cast::<Handoff<'_, In, Out>>())?
    };
    Some(exchange(handoff.input, &handoff.output))
}

/// What has come of [`RawGenerator::resume`].
pub enum ResumeOutcome<Out> {
    Yielded(Out),
    /// Nothing was done: the worker has other work to look at first. The caller should yield.
    Later,
    /// The body has been spawned.
    Spawned,
}

/// A generator's body. Dropping it cancels it.
pub struct RawGenerator {
    handle: RawHandle<()>,
    is_inline: bool,
    /// While it is inline and has no trailer, the [`surroundings`] that it has been set up for. Otherwise zero.
    set_up_for: usize,
    /// The last resume gave way. The next does not, so that it gets on whatever else is waiting.
    gave_way: bool,
}

impl RawGenerator {
    pub fn new(body: ScopedCoro<'static, ()>) -> Self {
        let handle = current::with_runtime(|registry| {
            registry.check(&body.0.as_ref(), None);
            RawHandle::attach(body.0, registry)
        });
        Self { handle, is_inline: true, set_up_for: 0, gave_way: false }
    }

    /// Waits for the end of a body that has been spawned.
    pub fn poll_end(&mut self, waker: &Waker) -> Poll<Result<(), Failure>> {
        assert!(!self.is_inline);
        self.handle.poll(waker)
    }

    /// Polls an inline body, if nothing stands against that. It takes `input` if it gets far
    /// enough. `None` if it has not been polled, or has been spawned without yielding.
    #[inline(always)]
    pub fn resume_fast<In, Out, T>(&mut self, channel: &Channel<In, Out, T>, input: &mut Option<In>) -> Option<Out> {
        // SAFETY: they are used only here. With these surroundings the body is inline, and has no trailer.
        unsafe {
            let (context, running) = Context::in_job()?;
            let slow_bits = (self.set_up_for ^ surroundings(context, running)) | context.slow_bits(running.scope());
            if slow_bits != 0 || context.is_check_due() {
                return None;
            }
            self.poll_inline(context, running, channel, input, |job| (job.vtable.poll)(job.raw()))
        }
    }

    /// Resumes the body, inline if it can be.
    pub fn resume<In, Out, T>(
        &mut self,
        channel: &Channel<In, Out, T>,
        input: &mut Option<In>,
        waker: &Waker,
    ) -> ResumeOutcome<Out> {
        // SAFETY: they are used only here. A spawned body may be running elsewhere, so only an inline one is looked at.
        unsafe {
            let here = Context::in_job().filter(|(context, running)| {
                self.is_inline
                    && context.accepts_pushes_of(running.scope().with_priority(running.scope().priority()))
                    && context.has_stack_room()
                    && self.handle.job().header().trailer().is_none_or(is_inert)
            });
            let Some((context, running)) = here else {
                if std::mem::take(&mut self.is_inline) {
                    self.set_up_for = 0;
                    current::with_runtime(|registry| {
                        (self.move_to(registry), launch(registry, self.handle.job(), false))
                    });
                }
                return ResumeOutcome::Spawned;
            };
            let is_cancelled = cancel::is_cancelled(running.scope());
            let should_yield = (context.should_yield() || is_cancelled) && !self.gave_way;
            // A foreign waker may be an executor's, which polls again at once. One that does nothing is a peek's.
            self.gave_way =
                should_yield && !waker.data().is_null() || is_cancelled && waker::job_of(waker) == Some(running.raw());
            if self.gave_way {
                return ResumeOutcome::Later;
            }
            self.handle.job().set_scope(inherited(self.handle.scope(), Some(running)));
            self.move_to(context.registry());
            self.set_up_for = surroundings(context, running);
            let output = self.poll_inline(context, running, channel, input, |job| context.poll_slow(job));
            output.map_or(ResumeOutcome::Spawned, ResumeOutcome::Yielded)
        }
    }

    /// # Safety
    /// The body is inline, and `poll` polls it.
    #[inline(always)]
    unsafe fn poll_inline<In, Out, T>(
        &mut self,
        context: &Context,
        running: JobView<'_>,
        channel: &Channel<In, Out, T>,
        input: &mut Option<In>,
        poll: impl FnOnce(JobView<'_>) -> Status,
    ) -> Option<Out> {
        let run = InlineRun::new(self.handle.job(), running, std::ptr::from_ref(channel).addr());
        let handoff = Handoff::<In, Out> { run, input: Cell::from_mut(input), output: Cell::new(None) };
        // SAFETY: the job cannot finish while it is inline, and the handoff starts with the link.
        unsafe {
            let job = self.handle.job().view();
            context.local().running.set(Some(job.raw()));
            let status = InlineRun::during((&raw const handoff).cast(), || poll(job));
            context.local().running.set(Some(running.raw()));

            let output = handoff.output.into_inner();
            let has_only_yielded =
                (status == Status::Suspended) & context.local().joining.get().is_none() & output.is_some();
            if !has_only_yielded || job.state().unless_plain_root() | job.trailer_bits() as u64 != 0 {
                self.after_poll(context, status, has_only_yielded, output.is_some());
            }
            output
        }
    }

    /// After an inline poll that may have done more than yield.
    #[cold]
    unsafe fn after_poll(&mut self, context: &Context, status: Status, has_only_yielded: bool, has_yielded: bool) {
        self.set_up_for = 0;
        // SAFETY: the body is still inline, and `status` is that of its last poll.
        unsafe {
            let job = Runnable::new(self.handle.job());
            let view = job.view();
            if has_only_yielded && view.state().unless_plain_root() == 0 && view.trailer().is_none_or(is_inert) {
                return;
            }
            self.is_inline = false;
            context.register_root(view.scope().cancels_on_terminate());
            if has_yielded {
                // It stored no waker when it yielded, so it must be polled once more.
                view.state.notify();
            }
            context.with_running(None, || context.after_inline_poll(job, status));
        }
    }

    /// Gives an inline body the runtime that is about to run it.
    unsafe fn move_to(&self, registry: &Registry) {
        // SAFETY: nothing else refers to an inline body's scope, which is in a box of its own.
        unsafe { (*self.handle.scope().as_ptr().cast_mut()).registry = registry.as_ptr() }
    }
}

/// All that a body inherits from the job that resumes it, as one word.
#[inline(always)]
fn surroundings(context: &Context, running: JobView<'_>) -> usize {
    context.registry().as_ptr().addr() | running.scope().tags()
}

/// Whether a job with this trailer can be run by any worker, and has nothing else going on.
#[inline]
fn is_inert(trailer: &Trailer) -> bool {
    !trailer.options.get().affect_routing() && !trailer.has_dependents()
}

impl Drop for RawGenerator {
    fn drop(&mut self) {
        // SAFETY: an inline body is unknown to the runtime, is `Send`, and has no children.
        if self.is_inline { unsafe { refuse(self.handle.job()) } } else { self.handle.cancel() }
    }
}
