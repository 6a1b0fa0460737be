//! The one loop in which a worker runs tasks, whether it is idle, blocked, or the main thread in a blocking call.

use std::cell::Cell;

use super::tuning::{FRAME_WINDOW, SLICE};
use super::{Hooks, Lane, Place, Worker};

/// A worker that can run tasks. The pool's user supplies the steps, and the provided methods are the loop.
///
/// The runner may put off what follows from a task's end, so as to do that for many at once. That is then part of the
/// stack, and is *flushed* before the worker turns to something else.
pub(crate) trait Runner<H: Hooks>: Sized {
    /// It is asked for anew after each task, which may change the filter.
    fn worker(&self) -> Worker<'_, H>;

    /// Runs a task, and returns one that became ready as a result.
    fn run(&self, task: H::Task) -> Option<H::Task>;

    /// Does what has been put off, and returns a task that became ready as a result.
    fn flush(&self) -> Option<H::Task>;

    /// Whether what has been put off cannot wait until `next` has run.
    fn must_flush_before(&self, next: &H::Task) -> bool;

    /// Whether it must be done as soon as the stack is empty. Otherwise it waits until the run queues are too.
    fn must_flush_with_stack(&self) -> bool;

    /// Runs `first`, and then other tasks, until `done`. Whoever makes that true unparks this worker, which
    /// `before_sleep` may arrange.
    fn work_until(&self, first: Option<H::Task>, done: &dyn Fn() -> bool, before_sleep: &dyn Fn()) {
        work(self, first, done, &|| {
            let queued = self.worker().take_queued().or_else(|| keep_if_here(self, self.flush()));
            queued.or_else(|| self.worker().search(done, before_sleep))
        });
    }

    /// Runs what waits for worker 0, without sleeping, and returns how many tasks and stacks that was.
    fn run_queued(&self) -> usize {
        // What arrives later waits for the next call, so that a yielding task cannot keep this one going. One that never
        // suspends is stopped after a frame window's worth of slices.
        let (waiting, taken, done) = (self.worker().pool.queued_for_main_thread(), Cell::new(0), Cell::new(false));
        let slices_left = &self.worker().slot.local().fairness.slices_left;
        slices_left.set(Some(FRAME_WINDOW.div_duration_f32(SLICE) as u32));
        // A sole worker also serves the queues of retired ones.
        let take = || self.worker().take_queued().or_else(|| self.worker().steal_single());
        let begin = || {
            let task = (taken.get() < waiting && slices_left.get() != Some(0)).then(take).flatten();
            done.set(task.is_none());
            task.inspect(|_| taken.set(taken.get() + 1))
        };
        work(self, begin(), &|| done.get(), &begin);
        slices_left.set(None);
        waiting
    }

    /// Runs the next task of the stack, or else one that is queued. False if there is none.
    fn run_one(&self, may_steal: bool) -> bool {
        self.flush_ready(None);
        let task = pop(self).or_else(|| self.worker().take_single(may_steal));
        task.map(|task| self.flush_ready(self.run(task))).is_some()
    }

    /// Puts all that has become ready on the stack, before the worker turns to something else.
    fn flush_ready(&self, ready: Option<H::Task>) {
        ready.into_iter().chain(self.flush()).for_each(|task| push(self, task));
    }
}

/// Follows one stack after another until `done`, and gets the first task of each from `begin`.
fn work<H: Hooks>(
    runner: &impl Runner<H>,
    mut ready: Option<H::Task>,
    done: &dyn Fn() -> bool,
    begin: &dyn Fn() -> Option<H::Task>,
) {
    while !done() {
        let Some(task) = next_task(runner, ready.take(), begin) else { continue };
        if runner.must_flush_before(&task)
            && let Some(resumed) = runner.flush()
        {
            push(runner, task);
            ready = Some(resumed);
        } else {
            ready = runner.run(task);
        }
    }
    runner.flush_ready(ready);
}

/// `ready` is what the last task made ready.
#[inline(always)]
fn next_task<H: Hooks>(
    runner: &impl Runner<H>,
    ready: Option<H::Task>,
    begin: &dyn Fn() -> Option<H::Task>,
) -> Option<H::Task> {
    let slot = runner.worker().slot;
    if slot.local().is_check_due(slot.remote()) && should_switch(runner) {
        runner.flush_ready(ready);
        return runner.worker().switch();
    }
    if let task @ Some(_) = keep_if_here(runner, ready).or_else(|| pop(runner)) {
        return task;
    }
    if runner.must_flush_with_stack() { keep_if_here(runner, runner.flush()) } else { begin() }
}

/// The next task of the stack, unless the filter refuses it.
#[inline(always)]
fn pop<H: Hooks>(runner: &impl Runner<H>) -> Option<H::Task> {
    let task = Worker::<H>::pop(runner.worker().slot, || notify_published(runner))?;
    if runner.worker().accepts(&task) {
        return Some(task);
    }
    push(runner, task);
    None
}

/// Returns the task if it may run next on this stack, and otherwise queues it where it belongs.
#[inline(always)]
fn keep_if_here<H: Hooks>(runner: &impl Runner<H>, task: Option<H::Task>) -> Option<H::Task> {
    let task = task?;
    if runner.worker().place(&task) != Place::Elsewhere && runner.worker().accepts(&task) {
        return Some(task);
    }
    enqueue(runner, task);
    None
}

// These keep the rare steps out of the loop's own code.

#[cold]
#[inline(never)]
fn should_switch<H: Hooks>(runner: &impl Runner<H>) -> bool {
    runner.worker().should_switch()
}

#[cold]
#[inline(never)]
fn notify_published<H: Hooks>(runner: &impl Runner<H>) {
    runner.worker().notify_published();
}

#[inline(never)]
fn push<H: Hooks>(runner: &impl Runner<H>, task: H::Task) {
    runner.worker().push(task, Lane::Woken);
}

#[inline(never)]
fn enqueue<H: Hooks>(runner: &impl Runner<H>, task: H::Task) {
    runner.worker().enqueue(task, Lane::Woken);
}
