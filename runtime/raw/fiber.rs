//! A generator's body: a root that its resumer polls in place, for as long as that works.
//!
//! While the body does nothing but compute and yield, it is *parked* between resumes: no waker or
//! child refers to it, so its owner holds it like an unstarted job, and values pass through the
//! resumer's stack. The first time that it suspends for anything else it is *launched*, and goes on
//! as any spawned job does.

use std::cell::Cell;
use std::task::{Poll, Waker};

use super::child::Erase;
use super::current;
use super::extra::Extra;
use super::grammar::Sendable;
use super::hosted::{self, Hosting};
use super::job::{Job, KIND, REF, RELEASED, ROOT, Status};
use super::root::{Failure, RawHandle};
use super::shared::Shared;
use super::start::{self, Starter};
use super::thread::stack_position;
use super::tree::TreeRef;
use super::waker;
use super::worker::Worker;
use crate::sys::slow_path;

/// The state of a root that only the runtime and its handle refer to.
const PARKED: u64 = ROOT | RELEASED | (2 * REF);

/// The values of one resume, on the resumer's stack.
#[repr(C)]
struct Handoff<'a, In, Out> {
    /// Its channel fixes `In` and `Out`.
    hosting: Hosting,
    input: &'a Cell<Option<In>>,
    output: Cell<Option<Out>>,
}

/// What the two ends of a generator share. Its address identifies the generator.
pub(crate) trait Channel {
    type In;
    type Out;
}

/// Calls `exchange` with the input and output, if `waker` is that of the body of the generator of
/// `channel`, and this thread is resuming that in place.
#[inline(always)]
pub(crate) fn with_handoff<C: Channel, R>(
    channel: &C,
    waker: &Waker,
    exchange: impl FnOnce(&Cell<Option<C::In>>, &Cell<Option<C::Out>>) -> R,
) -> Option<R> {
    let innermost = hosted::innermost();
    // SAFETY: it is valid during this call.
    let Hosting { root, channel: its_channel, .. } = unsafe { &*innermost };
    let matches = root.map_or(0, |root| root.as_ptr().addr()) == waker.data().addr()
        && *its_channel == std::ptr::from_ref(channel).addr();
    // SAFETY: it was made for this very channel, so it has these types.
    let handoff = matches.then(|| unsafe { &*innermost.cast::<Handoff<'_, C::In, C::Out>>() })?;
    Some(exchange(handoff.input, &handoff.output))
}

/// Why [`Fiber::resume`] has no output.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detour {
    /// Nothing was done: the worker has other work to look at first. The caller should yield.
    Later,
    /// The body has been launched.
    Launched,
}

/// A generator's body. Dropping it cancels it.
pub(crate) struct Fiber {
    handle: RawHandle<()>,
    parked: bool,
    /// While it is parked and has no `Extra`, the [`surroundings`] that it has been set up for. Otherwise zero.
    set_up_for: usize,
    /// The last resume gave way. The next does not, so that it gets on whatever else is waiting.
    gave_way: bool,
}

impl Fiber {
    #[track_caller]
    pub(crate) fn new(body: Sendable<'static, ()>) -> Self {
        let runtime = current::runtime();
        // SAFETY: it is `Send` and `'static`.
        let child = body.into_child(unsafe { Erase::new() });
        child.job().check(&runtime, None);
        Self { handle: RawHandle::attach(child, &runtime).0, parked: true, set_up_for: 0, gave_way: false }
    }

    /// Waits for the end of a body that has been launched.
    pub(crate) fn poll_end(&mut self, waker: &Waker) -> Poll<Result<(), Failure>> {
        assert!(!self.parked);
        self.handle.poll(waker)
    }

    /// Polls a parked body in place, if nothing stands against that. It takes `input` if it gets far
    /// enough. `None` if it has not been polled, or has been launched without yielding.
    #[inline(always)]
    pub(crate) fn resume_quickly<C: Channel>(&mut self, channel: &C, input: &mut Option<C::In>) -> Option<C::Out> {
        let (worker, running) = Worker::in_job()?;
        if (self.set_up_for ^ surroundings(worker, running)) | slow_path::flags() != 0 || worker.needs_a_look() {
            return None;
        }
        // SAFETY: a parked job has a body, which is `Send`, and no children.
        self.in_place(worker, running, channel, input, |job| unsafe { job.poll() })
    }

    /// Resumes a parked body, in place if it can be.
    pub(crate) fn resume<C: Channel>(
        &mut self,
        channel: &C,
        input: &mut Option<C::In>,
        waker: &Waker,
    ) -> Result<C::Out, Detour> {
        // A launched body may be running elsewhere, so only a parked one is looked at.
        let here = Worker::in_job().filter(|(worker, running)| {
            self.parked
                && running.tree().lane() == worker.lane.get()
                && stack_position() >= worker.stack_floor.get()
                && self.handle.job().extra().is_none_or(is_inert)
        });
        let Some((worker, running)) = here else {
            self.launch();
            return Err(Detour::Launched);
        };
        let is_cancelled = running.tree().is_cancelled();
        let is_wanted_elsewhere = (!worker.may_run_in_place() || is_cancelled) && !self.gave_way;
        // A foreign waker may be an executor's, which polls again at once. One that does nothing is a peek's.
        self.gave_way =
            is_wanted_elsewhere && !waker.data().is_null() || is_cancelled && waker::job_of(waker) == Some(running);
        worker.watch_forks_of(running);
        if self.gave_way {
            return Err(Detour::Later);
        }
        let job = self.handle.job();
        rehome(job, running.tree().all_for(job.tree().as_ptr()), worker.runtime());
        self.set_up_for = surroundings(worker, running);
        self.in_place(worker, running, channel, input, |job| worker.poll_with_care(job)).ok_or(Detour::Launched)
    }

    #[inline(always)]
    fn in_place<C: Channel>(
        &mut self,
        worker: &Worker,
        running: Job,
        channel: &C,
        input: &mut Option<C::In>,
        poll: impl FnOnce(Job) -> Status,
    ) -> Option<C::Out> {
        let job = self.handle.job();
        let hosting = Hosting::new(job, running, std::ptr::from_ref(channel).addr());
        let handoff = Handoff::<C::In, C::Out> { hosting, input: Cell::from_mut(input), output: Cell::new(None) };
        worker.job.set(Some(job));
        // SAFETY: the handoff starts with the hosting.
        let status = unsafe { Hosting::during((&raw const handoff).cast(), || poll(job)) };
        worker.job.set(Some(running));

        let output = handoff.output.into_inner();
        let is_plain =
            job.is_plain(job.state() ^ PARKED) & (status == Status::Suspended) & worker.joining.get().is_none();
        if !is_plain || output.is_none() {
            self.park_or_launch(worker, status, output.is_some());
        }
        output
    }

    /// After a poll in place that may have done more than yield.
    #[cold]
    fn park_or_launch(&mut self, worker: &Worker, status: Status, has_yielded: bool) {
        let job = self.handle.job();
        self.set_up_for = 0;
        let untouched = job.state() & !KIND == PARKED && job.extra().is_none_or(is_inert);
        if has_yielded && untouched && status == Status::Suspended && worker.joining.get().is_none() {
            return;
        }
        self.parked = false;
        worker.runtime().admit_root(Some(worker), job.tree().is_loose());
        if has_yielded {
            // It stored no waker when it yielded, so it must be polled once more.
            waker::wake(job);
        }
        let running = worker.job.get();
        worker.conclude_in_place(job, status);
        worker.job.set(running);
    }

    fn launch(&mut self) {
        if !self.parked {
            return;
        }
        let (runtime, job) = (current::runtime(), self.handle.job());
        job.check(&runtime, None);
        rehome(job, job.tree(), &runtime);
        (self.parked, self.set_up_for) = (false, 0);
        if !runtime.launch(job, Starter::Poll) {
            start::refuse(job);
        }
    }
}

/// All that a body inherits from the job that resumes it, as one word.
#[inline(always)]
fn surroundings(worker: &Worker, running: Job) -> usize {
    running.tree().all_for(std::ptr::from_ref(worker.runtime()).cast()).addr()
}

/// Whether a job with this `Extra` can be run by any worker, and has nothing else going on.
#[inline]
fn is_inert(extra: &Extra) -> bool {
    !extra.options.get().affect_routing() && !extra.has_dependents()
}

/// Gives a parked body what it inherits, and the runtime that is about to run it.
fn rehome(job: Job, tree: TreeRef, runtime: &Shared) {
    job.set_tree(tree);
    // SAFETY: nothing else refers to a parked job's tree, which is in a box of its own.
    unsafe { (*tree.as_ptr().cast_mut()).runtime = runtime }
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
