//! Starting work that the caller does not wait for: scheduling, continuations and spawning.
//!
//! Each function that takes an `Option<&Registry>` uses the current runtime for `None`.

use super::handle::RawHandle;
use crate::pool::Lane;
use crate::raw::exec::{Context, Registry, current, scope_under, traced};
use crate::raw::fork::{Child, Children, EraseToken, LocalChildren, Parts, ScopedCoro, check_all};
use crate::raw::job::{JobRef, JobView, RawJob, Runnable, ScopeRef};

/// The calling worker and its running job, if they are of this runtime.
///
/// # Safety
/// They are not used after the caller has returned.
#[inline(always)]
unsafe fn caller<'a>(registry: &Registry) -> (Option<&'a Context>, Option<JobView<'a>>) {
    // SAFETY: the caller's promise.
    let context = unsafe { registry.context() };
    (context, context.and_then(Context::running))
}

/// Makes `children` children of the running job, or of the runtime.
#[inline(always)]
#[track_caller]
pub fn schedule<M, C: Children<M, Output: 'static> + 'static>(registry: Option<&Registry>, children: C) {
    // SAFETY: what is looked up is used only here. The children are `Send` and `'static`, and each is counted in its
    // parent before it starts, or else dropped.
    unsafe {
        let registry = current::registry(registry);
        let allocator = registry.choose_allocator();
        let parts = children.into_parts(EraseToken::new());
        drop(allocator);
        check_all(&parts, &registry, None);
        let (context, running) = caller(&registry);
        parts.into_jobs(&mut |job| match running {
            Some(parent) => {
                parent.ensure_trailer().scheduled.add_as_parent();
                registry.start_scheduled(context, job, running, parent.scope().cancelled_on_terminate());
            }
            None => schedule_outside(&registry, context, job),
        });
    }
}

unsafe fn schedule_outside(registry: &Registry, context: Option<&Context>, job: RawJob) {
    // SAFETY: the caller owns the job, which has been checked.
    unsafe {
        if registry.shutdown.register_scheduled() {
            registry.start_scheduled(context, job, None, registry.top_scope());
        } else {
            registry.config.on_panic.guard(|| job.drop_unstarted());
        }
    }
}

#[inline(always)]
#[track_caller]
fn one_job<M, C: Children<M, Output: 'static> + 'static>(registry: &Registry, children: C) -> Child<C::Output> {
    let allocator = registry.choose_allocator();
    // SAFETY: the children are `Send` and `'static`.
    let child = children.into_job(unsafe { EraseToken::new() });
    drop(allocator);
    registry.check(&child.as_ref(), None);
    child
}

#[track_caller]
pub fn schedule_with_handle<M, C: Children<M, Output: 'static> + 'static>(children: C) -> RawHandle<C::Output> {
    // SAFETY: what is looked up is used only here. The root is counted in its parent before it starts, or else refused.
    unsafe {
        let registry = current::registry(None);
        let handle = RawHandle::attach(one_job(&registry, children), &registry);
        let (context, running) = caller(&registry);
        running.inspect(|parent| parent.ensure_trailer().scheduled.add_as_parent());
        if running.is_some() || registry.shutdown.register_scheduled() {
            registry.start_scheduled(
                context,
                handle.job(),
                running,
                inherited(handle.scope(), running).cancelled_on_terminate(),
            );
        } else {
            refuse(handle.job());
        }
        handle
    }
}

#[inline]
#[track_caller]
pub fn spawn<M, C: Children<M, Output: 'static> + 'static>(
    registry: Option<&Registry>,
    children: C,
) -> RawHandle<C::Output> {
    // SAFETY: it is used only here.
    let registry = unsafe { current::registry(registry) };
    start_root(&registry, one_job(&registry, children), true)
}

/// Spawns `children` on the calling worker.
#[track_caller]
pub fn spawn_local<M, C: LocalChildren<M, Output: 'static> + 'static>(children: C) -> RawHandle<C::Output> {
    // SAFETY: it is used only here.
    let registry = unsafe { current::registry(None) };
    let here = registry.index_of_caller().expect(
        "`spawn_local` runs its children on the calling thread, which is not a worker: \
         use `#[vgjs::main]` or `Builder::use_current_thread`, call it inside a job, or use `spawn`",
    );
    let allocator = registry.choose_allocator();
    // SAFETY: the children are `'static`, and the job that stands for them is marked as local.
    let child = children.into_job(unsafe { EraseToken::new() }).local();
    drop(allocator);
    registry.check(&child.as_ref(), Some(here));
    start_root(&registry, child, true)
}

/// Starts a coroutine that foreign code has polled.
pub fn polled<T>(coroutine: ScopedCoro<'static, T>) -> RawHandle<T> {
    current::with_runtime(|registry| {
        registry.check(&coroutine.0.as_ref(), None);
        start_root(registry, coroutine.0, false)
    })
}

/// Starts a checked child, which borrows nothing, as a root without a parent. Unless it `is_spawned`, foreign code has
/// polled it, and may owe its value to a blocking call.
#[inline]
fn start_root<T>(registry: &Registry, child: Child<T>, is_spawned: bool) -> RawHandle<T> {
    let handle = RawHandle::attach(child, registry);
    // SAFETY: the root is new.
    unsafe { launch(registry, handle.job(), is_spawned) };
    handle
}

/// Queues a checked root without a parent, or refuses it if the runtime has closed.
///
/// # Safety
/// The caller has the right to run the job, and the runtime does not know of it.
pub(super) unsafe fn launch(registry: &Registry, job: RawJob, is_spawned: bool) {
    // SAFETY: the caller's promise.
    unsafe {
        let (context, running) = caller(registry);
        let scope = scope_under(job.header(), inherited(job.view().scope(), running));
        let scope = if is_spawned { scope.cancelled_on_terminate() } else { scope };
        job.set_scope(scope);
        match context.filter(|_| running.is_some()) {
            Some(context) => context.register_root(scope.cancels_on_terminate()),
            None if registry.shutdown.register_root(scope.cancels_on_terminate()) => {}
            None => return refuse(job),
        }
        traced::start_here(job, None);
        registry.enqueue(Runnable::new(job), Lane::New);
    }
}

/// A root's `own` scope, with what it inherits from the job that is `running`, or from none.
#[inline]
pub(super) fn inherited<'a>(own: ScopeRef<'a>, running: Option<JobView<'_>>) -> ScopeRef<'a> {
    own.with_tags_of(
        running
            .map_or(ScopeRef::NONE.cancelled_on_terminate(), |job| job.scope().with_priority(job.scope().priority())),
    )
}

/// Finishes a root as cancelled.
///
/// # Safety
/// As for [`launch`]. It has no children, and has not left this thread unless it is `Send`.
#[cold]
pub(super) unsafe fn refuse(job: RawJob) {
    // SAFETY: the runtime's count is given up here, and the job has its body.
    unsafe {
        let counted = JobRef::from_counted(job);
        counted.state().refuse();
        (job.header().vtable.drop_body)(job);
    }
}

/// Makes `children` start when the running job has finished.
#[track_caller]
pub fn continuation<M, C: Children<M, Output: 'static> + 'static>(children: C) {
    // SAFETY: they are used only here. The new job is the list's, which is the running job's or is lent to it.
    unsafe {
        let (context, running) = Context::in_job().expect(
            "a continuation starts when the running job has finished, and no job is running: \
             call `continuation` inside a job, or use `schedule`",
        );
        let job = one_job(context.registry(), children).into_job();
        job.header().state.init_continuation();
        job.set_scope(scope_under(job.header(), running.scope().cancelled_on_terminate()));
        let lender = running.state().is_continuation().then(|| running.parent()?.header().trailer()).flatten();
        let owner = lender.filter(|parent| parent.child_appends_here.get()).unwrap_or_else(|| running.ensure_trailer());
        owner.continuations.push_back(job);
    }
}
