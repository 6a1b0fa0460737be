//! Reaching all the jobs of a scope, to cancel them or to change their priority; and failing a job.
//!
//! A job that is queued or running notices either by itself. One that waits for a foreign waker must be woken, so before
//! it first does it is *registered*: in its root's scope, or else with a worker. A root with registered members is
//! registered in turn, and a walk follows the lists downwards. A dump finds such jobs in the same way.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::context::{Context, Registry};
use super::enqueue::scope_under;
use super::inline_stack::inline_runs;
use super::live::Lifecycle;
use super::{traced, waker};
use crate::pool::{Lane, Priority};
use crate::raw::job::{CancelScope, JobRef, JobView, JoinScope, RawJob, Runnable, ScopeRef};
use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::fence;
use crate::sys::unwind::{Panic, Payload};

/// Once true for a job, it stays so, and is true for its awaiting parent unless that is outside its group.
#[inline]
pub fn is_cancelled(scope: ScopeRef<'_>) -> bool {
    let lifecycle = Registry::of(scope).shutdown.lifecycle();
    let ends_with_runtime = || {
        scope.cancels_on_terminate() || lifecycle >= Lifecycle::Closed && scope.outside_groups().join_scope().is_some()
    };
    scope.get().is_cancelled() || lifecycle != Lifecycle::Running && ends_with_runtime()
}

/// Whether a cancelled job is waiting, on this thread's stack, for a root that it runs inline to suspend.
pub(super) fn is_inline_caller_cancelled() -> bool {
    inline_runs(|_, caller| is_cancelled(caller.scope()))
}

/// Whether nobody wants the work of a job any more: it is cancelled, or a job is that blocks on it or runs it inline.
pub(super) fn is_unwanted(mut scope: ScopeRef<'_>) -> bool {
    loop {
        if is_cancelled(scope) {
            return true;
        }
        // A cancel is not passed down through a shield, and there may be one at any distance.
        let Some(outer) = scope.outer() else { break };
        scope = outer;
    }
    let root = scope.join_scope().map(JoinScope::job);
    root.is_some() && inline_runs(|inline, caller| Some(inline) == root && is_unwanted(caller.scope()))
}

/// Calls `change` for the scope of `first`, if that is a root, and for those of the roots inside it. Then it wakes each
/// job that is registered in them, so that it looks at its scope again.
pub fn change_tree(first: &JobRef, change: impl Fn(&CancelScope)) {
    let mut rest = Vec::new();
    let visit = |job: &JobRef, rest: &mut Vec<JobRef>| {
        if let Some(root) = job.join_scope() {
            change(&root.scope);
            rest.extend(root.state.lock().rare.iter().flat_map(|rare| rare.members.counted()));
        }
        // SAFETY: the reference keeps the header.
        unsafe { waker::wake(job.raw()) };
    };
    visit(first, &mut rest);
    while let Some(next) = rest.pop() {
        visit(&next, &mut rest);
    }
}

/// Gives each job in the tree of `root` the priority that `change` makes of its present one.
pub fn change_priorities(root: &JobRef, change: impl Fn(Priority) -> Priority) {
    let (Some(scope), Some(registry)) = (root.join_scope(), Registry::of_root(root)) else {
        return;
    };
    change_tree(root, |scope| scope.change_priorities(&change));
    // Running jobs see the change at their next boundary, and queued ones must be moved.
    let position = scope.position();
    let queued = registry.pool.remove(position, root.raw().id());
    let is_alone = queued.is_some() && position.lane() == Lane::New;
    queued.into_iter().for_each(|job| registry.enqueue(job, position.lane()));
    if !is_alone {
        registry.pool.remove_misplaced().into_iter().for_each(|job| registry.enqueue(job, Lane::Woken));
    }
}

/// Records a panic of a job that the caller is running.
#[cold]
pub fn fail(job: JobView<'_>, payload: Payload) {
    let (trailer, registry) = (job.ensure_trailer(), Registry::of(job.scope()));
    let name =
        Some(traced::name(job)).filter(|name| name.is_known() && !job.state().is_latch()).map(|it| it.to_string());
    trailer.set_panic(Panic::new(payload, &registry.config.on_panic).in_job(name));
    if trailer.terminate_on_panic.get() {
        registry.terminate();
    }
}

/// Drops the body of a started job. A panic in a destructor becomes the job's.
///
/// # Safety
/// The caller has the right to run the job, which has a body and no awaited children, and this thread may drop it.
pub unsafe fn drop_body(job: JobView<'_>) {
    job.state.consume();
    // SAFETY: the caller's promise.
    if let Err(panic) = catch_unwind(AssertUnwindSafe(|| unsafe { (job.vtable.drop_body)(job.raw()) })) {
        fail(job, panic);
    }
}

impl Context {
    /// Registers a job that is about to go idle. The caller then checks whether it has been
    /// cancelled: the list's lock orders that check against a walk.
    pub(super) fn register_idle(&self, job: JobView<'_>) {
        match job.scope().join_scope() {
            Some(root) => self.register_in(root, (job.raw() != root.job()).then_some(job)),
            None => self.register_here(job),
        }
    }

    /// Registers a new root in the scope `around` it, if that is a root's, and passes down a cancel that came before.
    pub(in crate::raw) fn register_nested(&self, job: JobView<'_>, around: Option<ScopeRef<'_>>) {
        let Some(outer) = around.and_then(ScopeRef::join_scope) else { return };
        self.register_in(outer, Some(job));
        if outer.scope.is_cancelled() {
            job.scope().get().set_cancelled();
        }
    }

    fn register_in(&self, root: &JoinScope, member: Option<JobView<'_>>) {
        let mut state = root.state.lock();
        // SAFETY: the root is unfinished, as the caller's job is in its scope.
        let job = unsafe { root.job().view() };
        // A nested root has been registered from its start, so one that is not belongs with a worker.
        if !job.state().is_registered() {
            self.register_here(job);
        }
        if let Some(member) = member {
            // SAFETY: the callers pass only a job that is not registered, and finishing removes it.
            unsafe { state.rare.get_or_insert_default().members.insert(member.raw()) };
            member.state.register(0);
        }
    }

    fn register_here(&self, job: JobView<'_>) {
        let mut list = self.remote().idle_jobs.lock();
        // SAFETY: as in `register_in`.
        unsafe { list.insert(job.raw()) };
        job.state.register(self.index());
    }

    /// Takes a finishing job, which is registered, off its list.
    pub(super) fn unregister(&self, job: JobView<'_>) {
        let around = if job.state().is_root() { job.scope().outer() } else { Some(job.scope()) };
        // SAFETY: that is the scope that it was registered from.
        unsafe { Registry::unregister(job, around) }
    }
}

impl Registry {
    /// # Safety
    /// The job is registered, and `around` is the scope that it is in or, for a root, that it began in.
    pub(in crate::raw) unsafe fn unregister(job: JobView<'_>, around: Option<ScopeRef<'_>>) {
        let worker = || &Self::of(job.scope()).pool.slots()[job.state().list_index()];
        // SAFETY: these are the lists that the functions above choose.
        unsafe {
            match around.and_then(ScopeRef::join_scope) {
                Some(root) => root.state.lock().rare.get_or_insert_default().members.remove(job.raw()),
                None => worker().remote().hooks.idle_jobs.lock().remove(job.raw()),
            }
        }
    }

    /// Queues a scheduled job. `context` is the caller's, if that is a worker of this runtime.
    ///
    /// # Safety
    /// The caller owns the job, which has been checked, and has counted it in `parent` or else in the runtime.
    #[inline(always)]
    pub(in crate::raw) unsafe fn start_scheduled(
        &self,
        context: Option<&Context>,
        job: RawJob,
        parent: Option<JobView<'_>>,
        scope: ScopeRef<'_>,
    ) {
        // SAFETY: the caller's promise. The parent's scope lasts until its children have finished.
        let job = unsafe {
            traced::start_here(job, parent);
            job.header().state.init_scheduled();
            job.adopt(parent.map(JobView::raw), scope_under(job.header(), scope));
            Runnable::new(job)
        };
        if let Some(context) = context.filter(|_| job.view().state().is_root()) {
            // This makes the job known to other threads, so all else comes first.
            context.register_nested(job.view(), job.view().scope().outer());
        }
        match context {
            Some(it) if it.accepts_pushes_of(job.view().scope()) && job.view().bound_to().is_none() => {
                it.push_on_deque(job, true)
            }
            _ => self.enqueue(job, Lane::New),
        }
    }

    /// Cancels all that was, or later is, scheduled or spawned.
    pub(crate) fn terminate(&self) {
        // Before the lifecycle changes, so that a job that could see the change takes the slow path.
        self.force_slow_path();
        if self.shutdown.advance(Lifecycle::Terminated) {
            self.wake_idle_jobs();
            self.shutdown.waiters.notify();
        }
    }

    pub(super) fn force_slow_path(&self) {
        self.pool.slots().iter().for_each(|slot| slot.remote().hooks.is_terminated.store(1, Relaxed));
    }

    /// Called after advancing the lifecycle. The fence also pairs with the one by which a resize adds workers.
    pub(super) fn wake_idle_jobs(&self) {
        fence(SeqCst);
        self.force_slow_path();
        for slot in self.pool.slots() {
            let jobs: Vec<_> = slot.remote().hooks.idle_jobs.lock().counted().collect();
            jobs.iter().for_each(|job| change_tree(job, |_| ()));
        }
    }
}

#[cfg(all(test, not(any(loom, sim))))]
mod tests {
    use super::Context;
    use crate::Runtime;

    /// Whether the running job's runtime and scope leave its forks on the fast path. Tracing is the process's affair.
    fn is_on_fast_path() -> bool {
        Context::with_job(|context, job| context.slow_bits(job.scope()) == crate::sys::slow_path::flags()).unwrap()
    }

    #[test]
    fn cancelling_and_terminating_leave_another_runtime_on_the_fast_path() {
        let [ended, other] = [(); 2].map(|()| Runtime::builder().num_threads(1).build().unwrap());
        let is_unaffected = || other.spawn(|| is_on_fast_path() && !crate::is_cancelled()).wait().unwrap();
        let (report, reports) = std::sync::mpsc::channel();
        let (go_on, may_go_on) = std::sync::mpsc::channel();
        let cancelled = ended.spawn(move || {
            report.send(is_on_fast_path()).unwrap();
            while may_go_on.recv().is_ok() {
                report.send(is_on_fast_path()).unwrap();
            }
        });
        assert!(reports.recv().unwrap());
        cancelled.cancel();
        go_on.send(()).unwrap();
        assert!(!reports.recv().unwrap(), "a cancelled job takes the slow path");
        assert!(is_unaffected());
        ended.terminate();
        assert!(is_unaffected());
        drop((go_on, ended));
        assert!(is_unaffected());
    }
}
