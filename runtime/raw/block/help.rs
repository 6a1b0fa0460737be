//! What a thread does while it is blocked: a worker runs what it waits for and nothing else, and any
//! other thread just waits.

use std::cell::{Cell, OnceCell};

use super::wait_graph::PublishedWaiters;
use crate::options::Options;
use crate::pool::wait_graph::WaitSet;
use crate::pool::{Blocked, Filter, Runner, guest};
use crate::raw::exec::{Context, HelpPolicy, current};
use crate::raw::job::{CancelScope, JobRef, JobView, Latch, Runnable, ScheduledCount, Stage};
use crate::sys::park::{self, Unparker};

/// The filter of a worker that waits for the jobs in `scope`.
#[inline]
pub fn waiting_for(context: &Context, scope: &CancelScope) -> impl Filter<Runnable> {
    context.registry().note_wait_on(scope.registry);
    let jobs = WaitSet::<JobRef>::new(std::ptr::from_ref(scope).addr());
    Blocked::new(&context.registry().foreign_waits, move |job: &Runnable| {
        let may_intrude = |options: Options| options.even_if_blocked && options.thread.is_some();
        job.view().trailer().is_some_and(|it| may_intrude(it.options.get())) || jobs.contains(job.view().scope())
    })
}

/// Blocks until `done`, which is about the jobs in `scope`. A worker, of whichever runtime, runs those of them that are its
/// runtime's, starting with `first`. Before the thread sleeps, `register` arranges for it to be unparked once `done`.
pub fn wait(
    scope: &CancelScope,
    first: impl FnOnce(&Context) -> Option<Runnable>,
    done: &dyn Fn() -> bool,
    register: &dyn Fn(Unparker),
) {
    let helped = current::as_worker(|context| {
        context.nest(HelpPolicy::Only(&waiting_for(context, scope)), || help(context, first(context), done, register));
    });
    if helped.is_some() {
        return;
    }
    guest::spin_until(done);
    if !done() {
        let (parker, unparker) = park::pair();
        register(unparker);
        while !done() {
            parker.park();
        }
    }
}

/// The part of [`wait`] that is inside [`Context::nest`].
pub fn help(context: &Context, first: Option<Runnable>, done: &dyn Fn() -> bool, register: &dyn Fn(Unparker)) {
    let published = OnceCell::new();
    let register_once = || {
        register(context.0.remote().unparker.clone());
        // SAFETY: it is dropped at the end of this call.
        unsafe { PublishedWaiters::new() }.inspect(|_| context.registry().pool.notify_blocked())
    };
    context.work_until(first, done, &|| _ = published.get_or_init(register_once));
}

/// Waits for the `outstanding` children of a latch with `wait`, which is given what [`help`] needs.
pub fn join_latch(latch: JobView<'_>, outstanding: i32, wait: impl FnOnce(&dyn Fn() -> bool, &dyn Fn(Unparker))) {
    assert!(latch.state().is_latch());
    // Until this thread is about to sleep, it watches the counter, and the last child need not wake it.
    let is_registered = &Cell::new(false);
    let done = move || if is_registered.get() { latch.state().is_complete() } else { latch.has_joined(outstanding) };
    let register = |unparker| {
        if !is_registered.replace(true) {
            // SAFETY: it is a latch, and this is the first call.
            unsafe { Latch::register(latch, outstanding, unparker) };
        }
    };
    if !done() {
        wait(&done, &register);
        // The children may borrow, so this is not left to the pool's loop. The callers abort on an unwind.
        assert!(done());
    }
}

/// The closures that a latch stands for have ended. Waits for what they scheduled, and for `outstanding` other children.
///
/// # Safety
/// It is a latch of this thread's, which nothing adds children to but its children. This is called once.
pub unsafe fn close_latch(latch: JobView<'_>, mut outstanding: i32) {
    if let Some(trailer) = latch.trailer() {
        // The latch finishes as any job does, as its own awaited child.
        outstanding += 1;
        trailer.stage.set(Stage::Ended);
        // SAFETY: the caller's promise.
        unsafe {
            latch.raw().set_parent(Some(latch.raw()));
            if ScheduledCount::close(&raw const trailer.scheduled) {
                match Context::current().filter(|it| it.registry().as_ptr() == latch.scope().get().registry) {
                    Some(it) => {
                        it.with_running(None, || it.finish(latch.raw()).into_iter().for_each(|next| it.push(next)))
                    }
                    // Only a closure that ran on a worker can have continuations.
                    None => outstanding -= 1,
                }
            }
        }
    }
    join_latch(latch, outstanding, |done, register| wait(latch.scope().get(), |_| None, done, register));
}
