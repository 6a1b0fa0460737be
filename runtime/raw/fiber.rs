//! A generator's body: a root that its resumer polls in place, for as long as that works.
//!
//! While the body does nothing but compute and yield, it is *parked* between resumes: no waker or
//! child refers to it, so its owner holds it like an unstarted job, and values pass through the
//! resumer's stack. The first time that it suspends for anything else it is *launched*, and goes on
//! as any spawned job does.

use std::cell::Cell;
use std::task::Waker;

use super::child::Erase;
use super::current;
use super::extra::Extra;
use super::grammar::Sendable;
use super::job::{Job, KIND, REF, RELEASED, ROOT, Status};
use super::root::RawHandle;
use super::shared::Shared;
use super::start::{self, Starter};
use super::thread::stack_position;
use super::waker;
use super::worker::Worker;
use crate::pool::Priority;
use crate::watch;

/// The values of one resume, on the resumer's stack.
#[repr(C)]
pub(crate) struct Handoff<In, Out> {
    key: Key,
    pub(crate) input: Cell<Option<In>>,
    pub(crate) output: Cell<Option<Out>>,
}

/// The body, and the address of the channel that both ends share, which fixes `In` and `Out`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Key(Job, *const ());

/// What the two ends of a generator share. Its address identifies the generator.
pub(crate) trait Channel {
    type In;
    type Out;
}

/// Calls `exchange` if the caller is the body of the generator of `channel`, being resumed in place.
#[inline(always)]
pub(crate) fn with_handoff<C: Channel, R>(
    channel: &C,
    waker: &Waker,
    exchange: impl FnOnce(&Handoff<C::In, C::Out>) -> R,
) -> Option<R> {
    let (handoff, job) = (Worker::current()?.handoff.get(), waker::job_of(waker)?);
    // SAFETY: the pointer is set only while its `Handoff` is on this stack, and that starts with a key.
    let key = *unsafe { handoff.cast::<Key>().as_ref() }?;
    // SAFETY: it was made for this very channel, so it has these types.
    (key == Key(job, std::ptr::from_ref(channel).cast())).then(|| exchange(unsafe { &*handoff.cast() }))
}

/// What came of [`Fiber::resume`].
pub(crate) enum Resumed<Out> {
    /// It is still parked, and has yielded.
    Yielded(Out),
    /// Nothing was done: the worker has other work to look at first. The caller should yield.
    Later,
    /// It has been launched, after it had yielded this, if anything.
    Launched(Option<Out>),
}

/// A generator's body. Dropping it cancels it.
pub(crate) struct Fiber {
    handle: RawHandle<()>,
    parked: bool,
}

impl Fiber {
    #[track_caller]
    pub(crate) fn new(body: Sendable<'static, ()>) -> Self {
        let runtime = current::runtime();
        // SAFETY: it is `Send` and `'static`.
        let child = body.into_child(unsafe { Erase::new() });
        child.job().check(&runtime, None);
        Self { handle: RawHandle::attach(child, &runtime, Priority::Normal).0, parked: true }
    }

    /// The body's handle, once it has been launched.
    #[inline]
    pub(crate) fn launched(&mut self) -> Option<&mut RawHandle<()>> {
        (!self.parked).then_some(&mut self.handle)
    }

    /// Resumes a parked body. It takes `input` if it gets far enough.
    #[inline(always)]
    pub(crate) fn resume<C: Channel>(
        &mut self,
        channel: &C,
        input: &mut Option<C::In>,
        waker: &Waker,
    ) -> Resumed<C::Out> {
        assert!(self.parked);
        let job = self.handle.job();
        // With any other waker, the caller could not give way to the worker by returning `Pending`.
        let here = Worker::in_job().filter(|&(_, running)| waker::job_of(waker) == Some(running));
        let Some((worker, running)) = here.filter(|_| job.extra().is_none_or(is_inert)) else { return self.launch() };
        let rare = running.tree().cancel_bits() | watch::word() != 0;
        if rare || worker.needs_a_look() {
            if running.tree().lane() != worker.lane.get() {
                return self.launch();
            }
            let go_on = !running.tree().is_cancelled() && worker.may_run_in_place();
            worker.watch_forks_of(running);
            if !go_on {
                return if stack_position() < worker.stack_floor.get() { self.launch() } else { Resumed::Later };
            }
        }

        let key = Key(job, std::ptr::from_ref(channel).cast());
        let handoff = Handoff::<C::In, C::Out> { key, input: Cell::new(input.take()), output: Cell::new(None) };
        rehome(job, worker.runtime());
        start::set_root_tree(job, Some(running), Starter::Poll);
        let outer = worker.handoff.replace((&raw const handoff).cast());
        let status = worker.poll(job);
        worker.handoff.set(outer);
        worker.job.set(Some(running));
        *input = handoff.input.into_inner();

        let untouched = job.state() & !KIND == ROOT | RELEASED | (2 * REF) && job.extra().is_none_or(is_inert);
        match handoff.output.into_inner() {
            Some(output) if status == Status::Suspended && untouched && worker.joining.get().is_none() => {
                Resumed::Yielded(output)
            }
            output => {
                self.parked = false;
                go_on_alone(worker, running, job, status, output.is_some());
                Resumed::Launched(output)
            }
        }
    }

    #[cold]
    fn launch<Out>(&mut self) -> Resumed<Out> {
        let runtime = current::runtime();
        let job = self.handle.job();
        job.check(&runtime, None);
        rehome(job, &runtime);
        self.parked = false;
        if !runtime.launch(job, Starter::Poll) {
            start::refuse(job);
        }
        Resumed::Launched(None)
    }
}

/// Whether a job with this `Extra` can be run by any worker, and has nothing else going on.
#[inline]
fn is_inert(extra: &Extra) -> bool {
    !extra.options.get().affect_routing() && !extra.pending.was_used() && extra.continuations.is_empty()
}

/// Makes a parked body belong to the runtime that is about to run it.
#[inline(always)]
fn rehome(job: Job, runtime: &Shared) {
    // SAFETY: nothing else refers to a parked job's tree, which is in a box of its own.
    unsafe { (*job.tree().as_ptr().cast_mut()).runtime = runtime }
}

/// Launches a body that has just been polled in place.
#[cold]
fn go_on_alone(worker: &Worker, running: Job, job: Job, status: Status, has_yielded: bool) {
    worker.runtime().admit_root(Some(worker), job.tree().is_loose());
    if has_yielded {
        // It stored no waker when it yielded, so it must be polled once more.
        waker::wake(job);
    }
    worker.conclude_in_place(job, status);
    worker.job.set(Some(running));
}

impl Drop for Fiber {
    fn drop(&mut self) {
        if self.parked {
            start::refuse(self.handle.job());
        } else {
            self.handle.cancel();
        }
    }
}
