//! `block_on`: any children, under a latch.

use super::help::{help, join_latch, wait, waiting_for};
use crate::pool::Lane;
use crate::raw::exec::{Context, EnterGuard, HelpPolicy, Registry, current, traced};
use crate::raw::fork::{EraseToken, Jobs, LocalChildren, check_all, fork_checked, has_background, outputs};
use crate::raw::job::{Latch, ScopeRef};
use crate::sys::unwind::AbortOnUnwind;
use crate::trace::Start;

/// The scope for a latch on `registry` to hang from: that of the job that blocks, of whichever runtime, with its
/// present priority.
///
/// # Safety
/// The result is not used after the caller has returned.
#[track_caller]
pub unsafe fn blocking_scope<'a>(registry: &Registry) -> ScopeRef<'a> {
    // SAFETY: the caller's promise.
    let Some((context, job)) = (unsafe { Context::in_job() }) else { return ScopeRef::NONE };
    context.registry().origin.check();
    context.registry().note_wait_on(registry.as_ptr());
    job.scope().with_priority(job.scope().priority())
}

/// Runs `children` on `registry`, or else the current runtime, and blocks until they have finished. With `is_work_loop`,
/// a main thread that is not inside a job runs other work too.
#[track_caller]
pub fn block_on<M, C: LocalChildren<M>>(registry: Option<&Registry>, children: C, is_work_loop: bool) -> C::Output {
    // SAFETY: the runtime, the scope and the guard are dropped here, in order. The jobs finish or are dropped before
    // this returns, and local ones stay on this thread.
    unsafe {
        let registry = current::registry(registry);
        let outer = blocking_scope(&registry);
        let _keep_alive = registry.begin_blocking_call();
        let entered = registry.enter_as_caller();
        let allocator = registry.choose_allocator();
        let parts = children.into_parts(EraseToken::new());
        drop(allocator);
        run_blocking(&registry, outer, &parts, is_work_loop && entered.as_ref().is_some_and(EnterGuard::is_outermost));
        match outputs(parts, &registry.config.on_panic) {
            Ok(output) => output,
            Err(panic) => panic.expect("the children of a blocking call are never cancelled").resume(),
        }
    }
}

/// Panics only before it has started any job.
///
/// # Safety
/// The jobs have not been started.
#[track_caller]
unsafe fn run_blocking(registry: &Registry, outer: ScopeRef<'_>, jobs: &dyn Jobs, is_work_loop: bool) {
    // SAFETY: it is used only here.
    let context = unsafe { registry.context() };
    // Before the latch is the running job: the panic hook may schedule, and nobody would wait for that.
    let count = check_all(jobs, registry, context.map(Context::index));
    let mut latch = Latch::new(outer, registry.as_ptr());
    let (latch, guard) = (latch.start(), AbortOnUnwind);
    let _blocked = traced::Blocked::on(latch.raw()).map(|(mut blocked, fork)| {
        // SAFETY: the caller's promise.
        jobs.each(&mut |job| unsafe { traced::start(job.0, Start::forked(fork)) });
        blocked.joins = Some(fork.into());
        blocked
    });
    let Some(context) = context else {
        // SAFETY: the caller's promise, and they are waited for next.
        jobs.each(&mut |job| registry.enqueue(unsafe { job.start(latch, latch.scope()) }, Lane::New));
        join_latch(latch, count, |done, register| wait(latch.scope().get(), |_| None, done, register));
        return guard.disarm();
    };
    let waiting = waiting_for(context, latch.scope().get());
    context.nest(if is_work_loop { HelpPolicy::Reserved(&waiting) } else { HelpPolicy::Only(&waiting) }, || {
        let awaits_background = || has_background(jobs, latch.scope().priority());
        if is_work_loop && context.local().reservation.begin_call(registry.num_threads(), awaits_background()) {
            jobs.each(&mut |job| {
                if !job.state().is_closure() && !job.state().is_transparent() {
                    job.ensure_trailer().is_main_body.set(true);
                }
            });
        }
        // SAFETY: as above.
        let outstanding =
            context.with_running(Some(latch), || unsafe { fork_checked(context, latch, latch.scope(), jobs, count) });
        join_latch(latch, outstanding, |done, register| help(context, None, done, register));
    });
    guard.disarm();
}
