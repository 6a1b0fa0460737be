//! Starting awaited children, and collecting what they give.
//!
//! The later children are pushed, the first is polled inline, and the others are popped and
//! polled inline too. A child that returns there costs no atomic operation. Any other is
//! *outstanding*: it subtracts itself from its parent's join counter when it finishes.
//!
//! Nothing unwinds between the first push and the end of the last child.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{self, Poll, ready};

use super::child::{ChildRef, Jobs, Parts};
use crate::pool::{Lane, Place, Priority};
use crate::raw::exec::{Boundary, Context, Registry, traced};
use crate::raw::job::{JobList, JobView, RawJob, Runnable, ScopeRef, Status, Trailer};
use crate::sys::deque::Vacancies;
use crate::sys::slow_path;
use crate::sys::unwind::{AbortOnUnwind, Panic, PanicSink};

/// Starts the children of `parent`, the running job, and returns how many are outstanding. `None` means that none is,
/// and that each has an output, no trailer and no reference. Panics only before it has started any.
///
/// # Safety
/// The children have not been started. The caller keeps them, and does not unwind, until all have finished. `scope_of`
/// gives the parent's scope, or with the same tags a group directly inside that, which outlasts the children.
#[inline(never)]
unsafe fn fork<'a, P: Parts>(
    context: &Context,
    parent: JobView<'a>,
    scope_of: impl FnOnce(JobView<'a>) -> ScopeRef<'a>,
    parts: &P,
) -> Option<i32> {
    let scope = scope_of(parent);
    let (mut slow_bits, mut count) = (context.slow_bits(scope), 0);
    Parts::each(parts, &mut |job| (slow_bits, count) = (slow_bits | job.trailer_bits(), count + 1));
    if slow_bits != 0 || context.is_check_due() && context.must_fork_slowly(parent) {
        // SAFETY: the caller's promise.
        return Some(unsafe { fork_slow(context, parent, scope, parts) });
    }

    let guard = AbortOnUnwind;
    // SAFETY: the caller's promise. The first child's `Runnable` is made again below.
    let start = |job: ChildRef<'_>| unsafe { (job.0.adopt(Some(parent.raw()), scope), Runnable::new(job.0)).1 };
    if count > 1 {
        // Push in reverse, so that the second child is popped first. The first child runs inline and is not pushed.
        let fill = |cells: &mut Vacancies<'_, _>| Parts::each_back(parts, &mut |job| _ = cells.fill(start(job)));
        // SAFETY: there is a child for each vacancy.
        if unsafe { context.0.deque().push_many(count - 1, fill) } {
            context.publish();
        }
    } else {
        Parts::each(parts, &mut |job| _ = start(job));
    }

    let (mut is_first, mut outstanding, mut ran) = (true, 0, 0);
    // A closure can have an attribute only as an argument. Without this one, a small fork takes a fifth longer.
    let mut run = std::convert::identity(
        #[inline(always)]
        |job: ChildRef<'_>| {
            let may_go_on = || context.slow_bits(scope) == 0 && !context.should_yield();
            if !(std::mem::take(&mut is_first) || may_go_on() && context.pop_if(job.0.id()).is_some()) {
                if unlikely(outstanding) == 0 {
                    context.local().was_stolen.set(true);
                }
                outstanding += 1;
                return;
            }
            context.local().running.set(Some(job.0));
            // SAFETY: the job is the first or has been popped. Without a trailer it is `Send`, and it has its body.
            unsafe {
                let (status, state) = ((job.vtable.poll)(job.0), job.state());
                if status == Status::Returned && state.unless_plain_awaited() | job.trailer_bits() as u64 == 0 {
                    ran += state.count();
                } else {
                    context.after_inline_poll(Runnable::new(job.0), status);
                    outstanding += 1;
                }
            }
        },
    );
    Parts::each(parts, &mut run);
    context.local().running.set(Some(parent.raw()));
    context.count_jobs(ran);
    guard.disarm();
    (outstanding != 0).then_some(outstanding)
}

/// [`fork`] with options, tracing, cancelling, a deep stack or other work waiting its turn.
#[cold]
#[inline(never)]
unsafe fn fork_slow(context: &Context, parent: JobView<'_>, scope: ScopeRef<'_>, jobs: &dyn Jobs) -> i32 {
    let handed_down = parent.trailer().filter(|_| parent.state().is_transparent()).map(|it| it.options.get());
    if let Some(options) = handed_down.filter(|options| !options.is_empty()) {
        // SAFETY: the caller's promise.
        jobs.each(&mut |job| unsafe { job.inherit(options) });
    }
    let count = check_all(jobs, context.registry(), Some(context.index()));
    context.follow_priority_of(parent);
    if slow_path::tracing() {
        let start = traced::fork(parent);
        // SAFETY: the caller's promise.
        jobs.each(&mut |job| unsafe { traced::start(job.0, start) });
    }
    // SAFETY: the caller's promise.
    unsafe { fork_checked(context, parent, scope, jobs, count) }
}

/// Starts `count` children that have passed [`check_all`], and returns how many are outstanding. Never unwinds.
///
/// # Safety
/// As for [`fork`].
pub unsafe fn fork_checked(
    context: &Context,
    parent: JobView<'_>,
    scope: ScopeRef<'_>,
    jobs: &dyn Jobs,
    mut count: i32,
) -> i32 {
    let guard = AbortOnUnwind;
    let scope = scope.with_priority(parent.scope().priority());
    let (mut first, bound, elsewhere) = (None, JobList::default(), JobList::default());
    // SAFETY: the caller's promise. A job in a list has given up its `Runnable`, and gets it back with its parent.
    let pop = unsafe {
        jobs.each_back(&mut |child| {
            let job = child.start(parent, scope);
            match context.worker().place(&job) {
                Place::Deque => first.replace(job).into_iter().for_each(|later| context.push_on_deque(later, false)),
                Place::BoundStack => bound.push_front(job.into_job()),
                Place::Elsewhere => elsewhere.push_front(job.into_job()),
            }
        });
        |list: &JobList| list.pop().inspect(|job| job.set_parent(Some(parent.raw()))).map(|job| Runnable::new(job))
    };
    std::iter::from_fn(|| pop(&elsewhere)).for_each(|job| context.enqueue(job, Lane::New));

    // Children bound to this worker go first, while other workers can take the rest.
    let is_inline = context.may_run_inline();
    first.take_if(|_| !is_inline || !bound.is_empty()).into_iter().for_each(|job| context.push_on_deque(job, false));
    let mut run = |job| count -= i32::from(context.run_inline(job));
    if is_inline {
        first.into_iter().for_each(&mut run);
        while let Some(job) = (!bound.is_empty() && !context.should_yield()).then(|| pop(&bound)).flatten() {
            run(job);
        }
    }
    context.worker().push_bound(std::iter::from_fn(|| pop(&bound)));
    if is_inline && context.worker().may_pop() {
        jobs.each(&mut |job| {
            (!context.should_yield()).then(|| context.pop_if(job.0.id())).flatten().map_or((), &mut run)
        });
    }
    context.local().running.set(Some(parent.raw()));
    context.watch_forks_of(parent);
    guard.disarm();
    count
}

/// Marks the branch that calls it as rare.
#[cold]
#[inline(always)]
fn unlikely<T>(value: T) -> T {
    value
}

/// [`Registry::check`] for each of some unstarted jobs. Returns their number.
#[inline(always)]
#[track_caller]
pub fn check_all<J: Jobs + ?Sized>(jobs: &J, registry: &Registry, here: Option<usize>) -> i32 {
    // A closure would hide the user's line from the panic, so the jobs to look at are lined up first.
    let (with_options, mut count) = (JobList::default(), 0_usize);
    jobs.each_back(&mut |job| {
        count += 1;
        if job.trailer().is_some_and(|it| it.options.get().thread.is_some() || it.local_to.get().is_some()) {
            // SAFETY: it is unstarted, and the list is emptied or forgotten below.
            unsafe { with_options.push_front(job.0) };
        }
    });
    while let Some(job) = with_options.pop() {
        // SAFETY: `jobs` owns it.
        registry.check(unsafe { job.header() }, here);
    }
    i32::try_from(count).expect("at most 2,147,483,647 children with a thread or priority can be started at once")
}

/// Whether any of some unstarted jobs, whose parent has `inherited`, is background work.
pub fn has_background(jobs: &dyn Jobs, inherited: Priority) -> bool {
    let (priority, mut found) = (|trailer: &Trailer| trailer.options.get().priority, false);
    jobs.each(&mut |job| found |= job.trailer().and_then(priority).unwrap_or(inherited) == Priority::Background);
    found
}

/// Takes the outputs. If any is missing, drops the others and gives the first panic, if there is one.
///
/// # Safety
/// Every job has finished, and this is the thread of the local ones.
#[inline(never)]
pub unsafe fn outputs<P: Parts>(parts: P, sink: &PanicSink) -> Result<P::Output, Option<Box<Panic>>> {
    let mut is_whole = true;
    Parts::each(&parts, &mut |job| is_whole &= !job.state().is_consumed());
    // SAFETY: the caller's promise; a finished job that is not consumed has an output.
    unsafe { if is_whole { Ok(parts.outputs::<false>()) } else { Err(discard(parts, sink)) } }
}

/// Drops the outputs, and returns the first panic. Later ones are reported. It needs what [`outputs`] does.
#[cold]
unsafe fn discard<P: Parts>(parts: P, sink: &PanicSink) -> Option<Box<Panic>> {
    unsafe fn discard_one(job: RawJob, sink: &PanicSink) -> Option<Box<Panic>> {
        // SAFETY: the caller owns the job, which has finished.
        let (panic, late, ()) = unsafe { (job.header().take_panic(), job.drop_output(), job.release()) };
        panic.or(late.map(|payload| Panic::new(payload, sink)))
    }
    let mut first = None;
    // SAFETY: the caller's promise.
    parts.into_jobs(&mut |job| first = first.take().or(unsafe { discard_one(job, sink) }));
    first
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Unstarted,
    Forked,
    Taken,
}

/// Starts children and waits for them. It is `Send` if `S` is.
///
/// It exists only directly in a body that is a job of its own, so only the runtime polls and drops
/// it, and does neither while a child is outstanding.
#[must_use]
pub struct JoinChildren<'a, P: Parts, S = ()> {
    parts: ManuallyDrop<P>,
    progress: Progress,
    borrows: PhantomData<(&'a (), S)>,
}

// SAFETY: the children and their outputs are `Send`, or else the body around this is local, by the promise of `new`.
unsafe impl<P: Parts, S: Send> Send for JoinChildren<'_, P, S> {}
impl<P: Parts, S> Unpin for JoinChildren<'_, P, S> {}

impl<P: Parts, S> JoinChildren<'_, P, S> {
    /// # Safety
    /// The result is awaited at once, directly in a job's body. What the children borrow lasts until
    /// then, and they are `Send` unless that job is local.
    #[inline(always)]
    pub(super) unsafe fn new(parts: P) -> Self {
        Self { parts: ManuallyDrop::new(parts), progress: Progress::Unstarted, borrows: PhantomData }
    }

    #[inline(always)]
    fn take_parts(&mut self) -> P {
        self.progress = Progress::Taken;
        // SAFETY: `progress` keeps this from happening twice.
        unsafe { ManuallyDrop::take(&mut self.parts) }
    }

    /// Polls with the children in a `group`. Gives `None` if one was cancelled, which this job need not be.
    ///
    /// # Safety
    /// The caller is the body of the running job, which is transparent, and passes a `Pending` on. The group is directly inside
    /// that job's scope, and outlasts this.
    #[inline(always)]
    pub(super) unsafe fn poll_in(&mut self, group: ScopeRef<'_>) -> Poll<Option<P::Output>> {
        // SAFETY: the caller's promise, and as in `poll`.
        let (context, parent, outstanding) = unsafe {
            let (context, parent) = Context::in_job().unwrap_unchecked();
            let scope = group.with_tags_of(parent.scope());
            let outstanding = if self.progress != Progress::Unstarted {
                0
            } else if parent.trailer_bits() | parent.scope().slow_bits() != 0 {
                fork_slow(context, parent, scope, &*self.parts)
            } else if let Some(outstanding) = fork(context, parent, move |_| scope, &*self.parts) {
                outstanding
            } else {
                return Poll::Ready(Some(self.take_parts().outputs::<true>()));
            };
            (context, parent, outstanding)
        };
        match self.join(context, parent, outstanding) {
            Poll::Pending if self.progress == Progress::Taken => {
                context.local().joining.set(None);
                Poll::Ready(None)
            }
            poll => poll.map(Some),
        }
    }

    #[cold]
    #[inline(never)]
    fn join(&mut self, context: &Context, parent: JobView<'_>, outstanding: i32) -> Poll<P::Output> {
        // `await` does not poll a future that was ready, and a cancelled job is not polled.
        assert!(self.progress != Progress::Taken);
        self.progress = Progress::Forked;
        if !context.joins_soon(parent, outstanding) {
            context.local().joining.set(Some(outstanding));
            return Poll::Pending;
        }
        parent.trailer().inspect(|trailer| trailer.notes.join(outstanding != 0));
        // SAFETY: no child is outstanding, and a local one shares this job's thread.
        match unsafe { outputs(self.take_parts(), &context.registry().config.on_panic) } {
            Ok(output) => {
                let Some(scheduled) = parent.take_panic() else { return Poll::Ready(output) };
                drop(output);
                scheduled.resume()
            }
            Err(Some(panic)) => panic.resume(),
            // A child was cancelled, so this job is too, as the runtime will see before the next poll.
            Err(None) => {
                context.local().joining.set(Some(0));
                Poll::Pending
            }
        }
    }
}

/// What a parent that has a trailer does before it forks.
#[inline(never)]
fn before_fork(context: &Context, parent: JobView<'_>, trailer: &Trailer, jobs: &dyn Jobs) -> Boundary {
    if trailer.is_main_body.get() {
        let awaits_background = has_background(jobs, parent.scope().priority());
        context.local().reservation.begin(context.registry().num_threads(), awaits_background);
    }
    context.limit_scheduled(parent, trailer)
}

impl<P: Parts, S> Future for JoinChildren<'_, P, S> {
    type Output = P::Output;

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn poll(self: Pin<&mut Self>, _: &mut task::Context<'_>) -> Poll<P::Output> {
        let this = self.get_mut();
        // SAFETY: a job's body is polled only by a worker, as its running job. The children are started once, and
        // `join` keeps the runtime from polling or dropping this until they have finished.
        let (context, parent, outstanding) = unsafe {
            let (context, parent) = Context::in_job().unwrap_unchecked();
            let outstanding = match parent.trailer() {
                _ if this.progress != Progress::Unstarted => 0,
                Some(_) if unlikely(parent).state().is_transparent() => {
                    fork_slow(context, parent, parent.scope(), &*this.parts)
                }
                Some(it) if before_fork(context, parent, it, &*this.parts) == Boundary::GiveWay => {
                    return Poll::Pending;
                }
                _ => match fork(context, parent, JobView::scope, &*this.parts) {
                    None if !parent.trailer().is_some_and(|trailer| unlikely(trailer).has_panic()) => {
                        let outputs = ManuallyDrop::take(&mut this.parts).outputs::<true>();
                        // Written last, so that the compiler can drop the destructor's test. Nothing above unwinds.
                        this.progress = Progress::Taken;
                        return Poll::Ready(outputs);
                    }
                    outstanding => outstanding.unwrap_or(0),
                },
            };
            (context, parent, outstanding)
        };
        // Taking the value apart keeps the fast path's outputs in registers.
        Poll::Ready(ready!(this.join(context, parent, outstanding)))
    }
}

impl<P: Parts, S> Drop for JoinChildren<'_, P, S> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn drop(&mut self) {
        #[cold]
        fn drop_parts<P: Parts, S>(this: &mut JoinChildren<'_, P, S>) {
            if this.progress == Progress::Unstarted {
                return drop(this.take_parts());
            }
            // A deferred drop happens where no worker is.
            let sink = Context::with(|context| context.registry().config.on_panic.clone());
            // SAFETY: a body is dropped only when no child is left, and a local one on its thread.
            drop(unsafe { discard(this.take_parts(), &sink.unwrap_or_default()) });
        }
        if self.progress != Progress::Taken {
            drop_parts(self);
        }
    }
}
