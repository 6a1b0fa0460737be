//! The runtime and the job that the calling code is in.

use std::ops::Deref;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::Waker;

use super::job::CLOSURE;
use super::route::LOCAL_CANNOT_MOVE;
use super::shared::{Config, Shared};
use super::worker::Worker;
use super::{Options, hosted, thread, waker};
use crate::error::BuildError;
use crate::sys::slow_path;
use crate::sys::sync::lock_std;

static GLOBAL: OnceLock<Arc<Shared>> = OnceLock::new();

/// Starts the global runtime, unless it has been started.
pub(crate) fn start_global(config: Config) -> Result<&'static Arc<Shared>, BuildError> {
    static STARTING: Mutex<()> = Mutex::new(());
    let check_vacant = || if GLOBAL.get().is_none() { Ok(()) } else { Err(BuildError::GlobalExists) };
    check_vacant()?;
    // Made before the lock is taken and dropped after, since both call the user's code.
    let mut prepared = Shared::prepare(config)?;
    let _starting = lock_std(&STARTING);
    check_vacant()?;
    let runtime = prepared.start()?;
    Ok(GLOBAL.get_or_init(|| runtime))
}

/// A runtime, for the length of one call of the public API.
pub(crate) struct Current {
    runtime: *const Shared,
    _keep_alive: Option<Arc<Shared>>,
}

impl Deref for Current {
    type Target = Shared;

    #[inline(always)]
    fn deref(&self) -> &Shared {
        // SAFETY: it is kept alive here, by a seat further up this stack, or for ever.
        unsafe { &*self.runtime }
    }
}

/// The calling worker's runtime, or else the global one, which this starts if need be.
#[inline(always)]
#[track_caller]
pub(crate) fn runtime() -> Current {
    match Worker::current() {
        Some(worker) => Current { runtime: worker.runtime(), _keep_alive: None },
        None => runtime_from_outside(),
    }
}

#[track_caller]
fn runtime_from_outside() -> Current {
    if let Some(home) = thread::home(|_| true) {
        return Current { runtime: Arc::as_ptr(&home), _keep_alive: Some(home) };
    }
    loop {
        if let Some(global) = GLOBAL.get() {
            return Current { runtime: Arc::as_ptr(global), _keep_alive: None };
        }
        match start_global(Config::default()) {
            Ok(_) | Err(BuildError::GlobalExists) => {}
            Err(error) => panic!("the global vgjs runtime cannot start: {error}"),
        }
    }
}

/// The calling thread's index as a worker.
#[inline]
pub(crate) fn thread_index() -> Option<usize> {
    Worker::current().map(|worker| worker.index).or_else(|| thread::home(|_| true).map(|_| 0))
}

/// Whether the running job, if any, has been cancelled.
#[inline]
pub(crate) fn is_cancelled() -> bool {
    Worker::in_job().is_some_and(|(_, job)| hosted::is_cancelled(job))
}

/// Whether the running job is cancelled, so that a future with nothing to give can return `Pending`.
///
/// The job may have an executor of its own inside, which would then wait for ever. So a foreign `waker`
/// is woken: a combinator soon returns to the runtime, and an executor keeps polling until this is false.
pub(crate) fn will_be_dropped(waker: &Waker) -> bool {
    let Some((_, job)) = Worker::in_job().filter(|(_, job)| job.tree().is_cancelled()) else { return false };
    if waker::job_of(waker) == Some(job) {
        return true;
    }
    let polls = &job.ensure_extra().doomed_polls;
    polls.get().checked_add(1).inspect(|&count| polls.set(count)).inspect(|_| waker.wake_by_ref()).is_some()
}

/// For a job that does many small things: whether it should make the next a child, because a trace is
/// being taken, it may be cancelled, or other work may be waiting its turn.
#[inline(always)]
pub(crate) fn wants_a_job_boundary() -> bool {
    Worker::in_job()
        .is_none_or(|(worker, job)| job.tree().cancel_bits() | slow_path::flags() != 0 || worker.needs_a_look())
}

/// Makes the worker slow to steal again: what it has just stolen was not worth it.
pub(crate) fn regret_steal() {
    Worker::current().inspect(|worker| worker.temper.regret());
}

/// Binds the running coroutine to a worker, or frees it. True if it is already where it should be;
/// otherwise the runtime moves it once its poll has returned.
#[track_caller]
pub(crate) fn bind(thread: Option<usize>) -> bool {
    let (worker, job) = Worker::in_job()
        .filter(|(_, job)| !job.is(CLOSURE))
        .expect("`move_to` moves the running coroutine, and there is none: await it in a job, such as a `#[coro]`");
    if let Some(index) = thread {
        worker.runtime().check_index(index);
    }
    let arrived = thread.is_none_or(|index| index == worker.index);
    let extra = job.ensure_extra();
    if extra.local_to.get().is_some() {
        assert!(arrived && thread.is_some(), "{LOCAL_CANNOT_MOVE}");
    }
    extra.change_options(|options| Options { thread, ..options });
    arrived
}
