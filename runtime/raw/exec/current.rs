//! The runtime and the job that the calling code is in.

use std::ops::Deref;
use std::sync::Arc;
use std::task::Waker;

use super::cancel;
use super::context::{Context, Registry};
use super::main_loop::HelpPolicy;
use super::run::Boundary;
use super::shutdown::Owner;
use super::threads::Prepared;
use super::{traced, waker};
use crate::config::Config;
use crate::error::BuildError;
use crate::global::Global;
use crate::options::{LOCAL_CANNOT_MOVE, Options};
use crate::pool::Runner;
use crate::trace::Point;
use crate::unstarted;

pub(crate) static GLOBAL: Global<Arc<Registry>> = Global::new();

/// Starts the global runtime, unless it has been started.
pub(crate) fn start_global(config: Config) -> Result<&'static Arc<Registry>, BuildError> {
    GLOBAL.check_vacant()?;
    // Made before the lock is taken and dropped after, since both call the user's code.
    let mut prepared = Prepared::new(config)?;
    GLOBAL.set(|| prepared.start().map(Owner::leak))
}

/// A runtime that is borrowed, or kept alive.
pub(in crate::raw) struct RegistryRef<'a> {
    registry: &'a Registry,
    _keep_alive: Option<Arc<Registry>>,
}

impl Deref for RegistryRef<'_> {
    type Target = Registry;

    #[inline(always)]
    fn deref(&self) -> &Registry {
        self.registry
    }
}

/// `given`, or else the calling worker's runtime, or else the global one, which this starts if need be.
///
/// It is for calls that must keep `#[track_caller]`, which the closure of [`with_runtime`] would lose.
///
/// # Safety
/// The result is not used after the caller has returned.
#[inline(always)]
#[track_caller]
pub(in crate::raw) unsafe fn registry(given: Option<&Registry>) -> RegistryRef<'_> {
    // SAFETY: the caller's promise.
    match given.or_else(|| unsafe { Context::current() }.map(Context::registry)) {
        Some(registry) => RegistryRef { registry, _keep_alive: None },
        None => {
            let registry = registry_outside();
            // SAFETY: the reference is lent out only for as long as the value that keeps it alive.
            RegistryRef { registry: unsafe { &*Arc::as_ptr(&registry) }, _keep_alive: Some(registry) }
        }
    }
}

/// The runtime for a thread that is not working for one now.
#[track_caller]
fn registry_outside() -> Arc<Registry> {
    let registry = match Registry::of_thread(|_| true) {
        Some(registry) => registry,
        None => GLOBAL.get_or_start(|| start_global(Config::default())).clone(),
    };
    registry.origin.check();
    registry
}

/// Lends the calling worker's runtime, or else the global one.
#[inline(always)]
#[track_caller]
pub(crate) fn with_runtime<R>(call: impl FnOnce(&Registry) -> R) -> R {
    // SAFETY: it is lent only for the call.
    let registry = unsafe { registry(None) };
    call(&registry)
}

/// The runtime at this address, if the calling thread is one of its workers, or its main thread. It may be gone.
pub(in crate::raw) fn own_registry_at(address: *const ()) -> Option<Arc<Registry>> {
    Registry::of_thread(|registry| registry.as_ptr() == address)
}

/// The calling thread's index as a worker.
#[inline]
pub(crate) fn thread_index() -> Option<usize> {
    #[cold]
    fn between_calls() -> Option<usize> {
        Registry::of_thread(|_| true).map(|_| 0)
    }
    Context::with(Context::index).or_else(between_calls)
}

/// Lends the worker that the calling thread is, or can be as a runtime's main thread. `None` if there is none.
#[inline]
pub(in crate::raw) fn as_worker<R>(call: impl FnOnce(&Context) -> R) -> Option<R> {
    let own = Context::with(|_| None).unwrap_or_else(|| Registry::of_thread(|it| it.origin.is_current()));
    // SAFETY: it is dropped at the end.
    let _entered = own.as_ref().and_then(|registry| unsafe { registry.enter_as_caller() });
    Context::with(call)
}

/// Runs one queued job, if the calling thread is a worker and finds one.
pub(crate) fn run_one(may_steal: bool) -> bool {
    as_worker(|it| it.nest(HelpPolicy::Only(&it.worker().any_task()), || it.run_one(may_steal))) == Some(true)
}

#[inline]
pub(crate) fn has_local_jobs() -> bool {
    as_worker(|context| context.worker().has_own_tasks()) == Some(true)
}

/// Whether the running job, if any, has been cancelled, or a job has that blocks on it.
#[inline]
pub(crate) fn is_cancelled() -> bool {
    Context::with_job(|_, job| cancel::is_unwanted(job.scope())) == Some(true)
}

/// Whether the running job is cancelled, so that a future with nothing to give can return `Pending`.
///
/// The job may have an executor of its own inside, which would then wait for ever. So a foreign `waker`
/// is woken: a combinator soon returns to the runtime, and an executor keeps polling until this is false.
pub(crate) fn will_be_dropped(waker: &Waker) -> bool {
    let check = Context::with_job(|_, job| {
        let count_poll = || {
            let polls = &job.ensure_trailer().polls_after_cancel;
            polls.get().checked_add(1).inspect(|&count| polls.set(count)).inspect(|_| waker.wake_by_ref()).is_some()
        };
        cancel::is_cancelled(job.scope()) && (waker::job_of(waker) == Some(job.raw()) || count_poll())
    });
    check == Some(true)
}

/// A boundary for a job that does many small things: whether it should make the next a child, because a trace is
/// being taken, it may be cancelled, or other work should have a turn.
#[cfg_attr(not(debug_assertions), inline(always))]
#[cfg_attr(debug_assertions, inline)]
pub(crate) fn wants_a_job_boundary() -> bool {
    Context::with_job(|context, job| context.slow_bits(job.scope()) != 0 || context.should_yield()) != Some(false)
}

/// The boundary at an await of something other than children, directly in a body.
#[cfg_attr(not(debug_assertions), inline(always))]
#[cfg_attr(debug_assertions, inline)]
pub(crate) fn await_boundary() -> Boundary {
    Context::with_job(Context::await_boundary).unwrap_or(Boundary::GoOn)
}

/// Whether a drop is the program's own doing, and does not follow from a cancel or a panic. A worker drops a cancelled
/// body outside any job.
pub(crate) fn program_is_dropping() -> bool {
    let is_in_wanted_job = |context: &Context| context.running().is_some_and(|job| !cancel::is_unwanted(job.scope()));
    !unstarted::is_quiet() && Context::with(is_in_wanted_job) != Some(false)
}

/// Makes the members of the running job, which is transparent, follow these events in a trace, as a family of their own.
pub(crate) fn begin_step(after: impl Iterator<Item = Point>) {
    Context::with_job(|_, job| job.ensure_trailer().notes.follow(after));
}

/// They have finished. Gives that event.
pub(crate) fn end_step() -> Point {
    Context::with_job(|_, job| job.ensure_trailer().notes.close(traced::family(job))).unwrap_or_default()
}

/// Makes the worker slow to steal again: what it has just stolen was not worth it.
pub(crate) fn throttle_steals() {
    Context::with(|context| context.worker().throttle_steals());
}

/// Keeps worker 0, while it is reserved for its caller, from resuming the running job. False if it is not reserved.
pub(crate) fn leave_to_other_workers() -> bool {
    Context::with_job(|context, job| context.local().reservation.decline(job.raw().id())) == Some(true)
}

pub(crate) fn stop_leaving_to_other_workers() {
    Context::with(|context| context.local().reservation.declined.take());
}

/// Binds the running coroutine to a worker, or frees it. True if it is already where it should be;
/// otherwise the runtime moves it once its poll has returned.
#[track_caller]
pub(crate) fn bind(thread: Option<usize>) -> bool {
    // SAFETY: they are used only here.
    let (context, job) = unsafe { Context::in_job() }
        .filter(|(_, job)| !job.state().is_closure())
        .expect("`move_to` moves the running coroutine, and there is none: await it in a job, such as a `#[coro]`");
    let trailer = job.ensure_trailer();
    let options = Options { thread, ..trailer.options.get() };
    options.check(context.registry().pool.slots().len());
    assert!(trailer.local_to.get().is_none() || thread == Some(context.index()), "{LOCAL_CANNOT_MOVE}");
    trailer.options.set(options);
    thread.is_none_or(|index| index == context.index())
}
