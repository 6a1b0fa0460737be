//! Starting awaited children, and collecting what they give.
//!
//! The later children are queued, the first is polled in place, and the others are taken back and
//! polled in place too. A child that returns there costs no atomic operation. Any other is
//! *outstanding*: it subtracts itself from its parent's `awaited` when it finishes.
//!
//! Nothing unwinds between the first push and the end of the last child.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::child::{Jobs, Parts};
use super::deque::Room;
use super::entry::Entry;
use super::extra::Chain;
use super::job::{EMPTY, Job, Status, VISIBLE};
use super::panic::{AbortOnUnwind, Panic, PanicSink};
use super::route::{Place, check_all, current_cause};
use super::shared::Shared;
use super::tree::TreeRef;
use super::worker::Worker;
use crate::pool::Queue;
use crate::sys::slow_path;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed};

impl Worker {
    /// Starts the children of `parent`, the running job, and returns how many are outstanding. `None`
    /// means that none is, and that each has an output and [`Job::is_plain`]. Panics only before it has started any.
    #[inline(never)]
    pub(super) fn fork<P: Parts>(&self, parent: Job, parts: &P) -> Option<i32> {
        let tree = parent.tree();
        let (mut rare, mut count) = (tree.cancel_bits() | slow_path::flags(), 0);
        Parts::each(parts, &mut |job| (rare, count) = (rare | job.extra_bits(), count + 1));
        if rare != 0 || self.needs_a_look() {
            return Some(self.fork_with_care(parent, parts));
        }

        let guard = AbortOnUnwind;
        if count > 1 {
            // The first child comes last, and finds no room.
            let fill = |room: &mut Room<'_>| {
                Parts::each_back(parts, &mut |job| {
                    job.adopt(Some(parent), tree);
                    room.put(Entry::single(job));
                });
            };
            // SAFETY: this is the owner, and there are more entries than that.
            if unsafe { self.deque.push_all(count - 1, fill) } {
                self.publish();
            }
        } else {
            Parts::each(parts, &mut |job| job.adopt(Some(parent), tree));
        }

        let (mut is_first, mut outstanding, mut ran) = (true, 0, 0);
        // A closure can have an attribute only as an argument. Without this one, a small fork takes a fifth longer.
        let mut run = std::convert::identity(
            #[inline(always)]
            |job: Job| {
                if !std::mem::take(&mut is_first) && !self.go_on_with(job, tree) {
                    if unlikely(outstanding) == 0 {
                        self.was_robbed.set(true);
                    }
                    outstanding += 1;
                    return;
                }
                // SAFETY: this thread holds the job, which has no `Extra`.
                match unsafe { self.run_plainly(job) } {
                    Some(count) => ran += count,
                    None => outstanding += 1,
                }
            },
        );
        Parts::each(parts, &mut run);
        self.job.set(Some(parent));
        self.count_jobs(ran);
        guard.disarm();
        (outstanding != 0).then_some(outstanding)
    }

    /// Takes back the next child of a fork in `tree`, unless it is gone or should not run now.
    #[inline(always)]
    pub(super) fn go_on_with(&self, child: Job, tree: TreeRef) -> bool {
        tree.cancel_bits() | slow_path::flags() == 0 && !self.must_give_way() && self.take_back(child)
    }

    /// Runs an awaited child in place. If it has an output and [`Job::is_plain`], returns how many jobs that
    /// counts as in the statistics. Otherwise it is outstanding.
    ///
    /// # Safety
    /// The caller holds the job, which is unstarted and has no `Extra`.
    #[inline(always)]
    pub(super) unsafe fn run_plainly(&self, job: Job) -> Option<u64> {
        self.job.set(Some(job));
        // SAFETY: such a job is `Send`, and has a body.
        let status = unsafe { job.poll() };
        let state = job.state();
        if status == Status::Returned && job.is_plain(state) {
            return Some(state & VISIBLE);
        }
        self.conclude_in_place(job, status);
        None
    }

    /// [`try_join`], which is given a moment if the children are running on other workers.
    fn joins_soon(&self, parent: Job, outstanding: i32) -> bool {
        let joined = || try_join(parent, outstanding);
        let was_robbed = self.was_robbed.take();
        let guard = AbortOnUnwind;
        let has_joined = joined() || was_robbed && self.linger(joined);
        guard.disarm();
        has_joined
    }

    #[cold]
    pub(super) fn conclude_in_place(&self, job: Job, status: Status) {
        let guard = AbortOnUnwind;
        if let Some(next) = self.conclude(job, status) {
            self.dispatch(Entry::single(next));
        }
        guard.disarm();
    }

    /// Runs an awaited child in place. True if it has finished without counting as outstanding.
    fn run_child(&self, job: Job) -> bool {
        let status = self.poll(job);
        let finished = status == Status::Returned && self.finish_in_place(job);
        if !finished {
            self.conclude_in_place(job, status);
        }
        finished
    }

    /// [`Self::fork`] with options, tracing, cancelling, a deep stack or other work waiting its turn.
    #[cold]
    #[inline(never)]
    #[track_caller]
    pub(super) fn fork_with_care(&self, parent: Job, jobs: &dyn Jobs) -> i32 {
        if let Some(group) = parent.extra().filter(|_| !parent.is(VISIBLE)) {
            let options = group.options.get();
            if !options.is_empty() {
                jobs.each(&mut |job| job.ensure_extra().change_options(|own| own.or(options)));
            }
        }
        let count = check(jobs, self.runtime(), Some(self.index));
        self.fork_checked(parent, jobs, count)
    }

    /// Starts `count` children that have passed [`check`]. Never unwinds.
    pub(super) fn fork_checked(&self, parent: Job, jobs: &dyn Jobs, mut count: i32) -> i32 {
        let guard = AbortOnUnwind;
        let cause = current_cause();
        let (mut first, kept, away) = (None, Chain::default(), Chain::default());
        jobs.each_back(&mut |job| {
            job.adopt(Some(parent), job.tree_under(parent.tree()));
            job.set_cause(cause);
            match self.place(job) {
                Place::Deque => first.replace(job).into_iter().for_each(|later| self.push(Entry::single(later))),
                Place::Kept => kept.push_front(job),
                Place::Elsewhere => away.push_front(job),
            }
        });
        let adopted = |chain: &Chain| chain.pop().inspect(|job| job.set_parent(Some(parent)));
        while let Some(job) = adopted(&away) {
            self.runtime().enqueue(Some(self), job, Queue::Ready);
        }

        // Children bound to this worker go first, while other workers can take the rest.
        let in_place = self.may_run_in_place();
        if let Some(job) = first.take_if(|_| !in_place || !kept.is_empty()) {
            self.push(Entry::single(job));
        }
        if in_place {
            let mut run = |job| count -= i32::from(self.run_child(job));
            while let Some(job) = adopted(&kept).or_else(|| first.take()) {
                run(job);
            }
            if self.may_pop() {
                jobs.each(&mut |job| {
                    if !self.must_give_way() && self.take_back(job) {
                        run(job);
                    }
                });
            }
        } else {
            let mut stack = self.kept.borrow_mut();
            let older = stack.len();
            stack.extend(std::iter::from_fn(|| adopted(&kept)).map(Entry::single));
            stack[older..].reverse();
        }
        self.job.set(Some(parent));
        self.watch_forks_of(parent);
        guard.disarm();
        count
    }
}

/// Marks the branch that calls it as rare.
#[cold]
#[inline(always)]
fn unlikely<T>(value: T) -> T {
    value
}

/// Checks children that are about to be awaited, and returns their number.
#[track_caller]
pub(super) fn check(jobs: &dyn Jobs, runtime: &Shared, here: Option<usize>) -> i32 {
    i32::try_from(check_all(jobs, runtime, here))
        .expect("at most 2,147,483,647 children with a thread or priority can be awaited at once")
}

/// Whether all `outstanding` children of `parent` have finished. If so, they are accounted for.
#[inline]
pub(super) fn try_join(parent: Job, outstanding: i32) -> bool {
    let awaited = &parent.header().awaited;
    let finished = awaited.load(Acquire) == -outstanding;
    if finished {
        awaited.store(0, Relaxed);
    }
    finished
}

/// Takes the outputs. If any is missing, drops the others and gives the first panic, if there is one.
///
/// # Safety
/// Every job has finished, and local ones are at home.
#[inline(never)]
pub(super) unsafe fn outputs<P: Parts>(parts: P, sink: &PanicSink) -> Result<P::Output, Option<Box<Panic>>> {
    let mut whole = true;
    Parts::each(&parts, &mut |job| whole &= !job.is(EMPTY));
    // SAFETY: the caller's promise; a finished job that is not empty has an output.
    unsafe { if whole { Ok(parts.outputs::<false>()) } else { Err(discard(parts, sink)) } }
}

/// Drops the outputs, and returns the first panic. Later ones are reported.
///
/// # Safety
/// As for [`outputs`].
#[cold]
unsafe fn discard<P: Parts>(parts: P, sink: &PanicSink) -> Option<Box<Panic>> {
    let mut first = None;
    parts.into_jobs(&mut |job| {
        // SAFETY: the caller's promise.
        let panic = unsafe { discard_one(job, sink) };
        first = first.take().or(panic);
    });
    first
}

unsafe fn discard_one(job: Job, sink: &PanicSink) -> Option<Box<Panic>> {
    let panic = job.take_panic();
    // SAFETY: the caller owns the job, which has finished.
    let late = unsafe { job.drop_output() };
    // SAFETY: its body and output are gone.
    unsafe { job.release() };
    panic.or(late.map(|payload| Panic::new(payload, sink)))
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unstarted,
    /// With how many outstanding children the job has yet to account for.
    Forked(u8),
    Taken,
}

/// Starts children and waits for them.
///
/// It exists only directly in a body that is a job of its own, so only the runtime polls and drops
/// it, and does neither while a child is outstanding.
#[must_use]
pub struct Wait<'a, P: Parts> {
    parts: ManuallyDrop<P>,
    progress: Progress,
    borrows: PhantomData<&'a ()>,
}

// SAFETY: in a body that is `Send`, the children and their outputs are.
unsafe impl<P: Parts> Send for Wait<'_, P> {}
impl<P: Parts> Unpin for Wait<'_, P> {}

impl<P: Parts> Wait<'_, P> {
    /// # Safety
    /// The result is awaited at once, directly in a job's body. What the children borrow lasts until
    /// then, and they are `Send` unless that job is local.
    #[inline(always)]
    pub(super) unsafe fn new(parts: P) -> Self {
        Self { parts: ManuallyDrop::new(parts), progress: Progress::Unstarted, borrows: PhantomData }
    }

    /// # Safety
    /// As for [`Self::new`]. The children have been started, and all but the `outstanding` ones have finished.
    pub(super) unsafe fn forked(parts: P, outstanding: u8) -> Self {
        Self { parts: ManuallyDrop::new(parts), progress: Progress::Forked(outstanding), borrows: PhantomData }
    }

    #[inline(always)]
    fn take_parts(&mut self) -> P {
        self.progress = Progress::Taken;
        // SAFETY: `progress` keeps this from happening twice.
        unsafe { ManuallyDrop::take(&mut self.parts) }
    }

    #[cold]
    #[inline(never)]
    fn join(&mut self, worker: &Worker, parent: Job, outstanding: i32) -> Poll<P::Output> {
        // `await` does not poll a future that was ready, and a cancelled job is not polled.
        assert!(self.progress != Progress::Taken);
        self.progress = Progress::Forked(0);
        if !worker.joins_soon(parent, outstanding) {
            worker.joining.set(Some(outstanding));
            return Poll::Pending;
        }
        // SAFETY: no child is outstanding, and a local one shares this job's thread.
        match unsafe { outputs(self.take_parts(), &worker.runtime().config.on_panic) } {
            Ok(output) => {
                let Some(scheduled) = parent.take_panic() else { return Poll::Ready(output) };
                drop(output);
                scheduled.resume()
            }
            Err(Some(panic)) => panic.resume(),
            // A child was cancelled, so this job is too, as the runtime will see before the next poll.
            Err(None) => {
                worker.joining.set(Some(0));
                Poll::Pending
            }
        }
    }
}

impl<P: Parts> Future for Wait<'_, P> {
    type Output = P::Output;

    #[inline(always)]
    fn poll(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<P::Output> {
        let this = self.get_mut();
        // SAFETY: a job's body is polled only by a worker, as its running job.
        let (worker, parent) = unsafe {
            let worker = Worker::current().unwrap_unchecked();
            (worker, worker.job.get().unwrap_unchecked())
        };
        let outstanding = if this.progress != Progress::Unstarted {
            if let Progress::Forked(outstanding) = this.progress { outstanding.into() } else { 0 }
        } else if parent.extra().is_some() && !unlikely(parent).is(VISIBLE) {
            worker.fork_with_care(parent, &*this.parts)
        } else {
            let outstanding = worker.fork(parent, &*this.parts);
            if outstanding.is_none() && !parent.extra().is_some_and(|extra| unlikely(extra).has_panic()) {
                // SAFETY: as `fork` says.
                let outputs = unsafe { ManuallyDrop::take(&mut this.parts).outputs::<true>() };
                // Written last, so that the compiler can drop the destructor's test. Nothing above unwinds.
                this.progress = Progress::Taken;
                return Poll::Ready(outputs);
            }
            outstanding.unwrap_or(0)
        };
        // Taking the value apart keeps the fast path's outputs in registers.
        Poll::Ready(ready!(this.join(worker, parent, outstanding)))
    }
}

impl<P: Parts> Drop for Wait<'_, P> {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        fn drop_parts<P: Parts>(this: &mut Wait<'_, P>) {
            if this.progress == Progress::Unstarted {
                drop(this.take_parts());
            } else {
                // An orphan is dropped where no worker is.
                let sink = Worker::current().map(|worker| worker.runtime().config.on_panic.clone());
                // SAFETY: a body is dropped only when no child is left, and a local one at home.
                drop(unsafe { discard(this.take_parts(), &sink.unwrap_or_default()) });
            }
        }
        if self.progress != Progress::Taken {
            drop_parts(self);
        }
    }
}
