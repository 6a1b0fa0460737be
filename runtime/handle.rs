//! The handle of a job that runs by itself, and why such a job may have no value.

use std::any::{Any, type_name};
use std::pin::Pin;
use std::sync::{Mutex, PoisonError};
use std::task::{Context, Poll};
use std::{error, fmt};

use crate::raw::{Failure, RawHandle, current};
use crate::sys::sync::lock_std;
use crate::sys::unwind::{Payload, message};
use crate::unstarted::watched::holds_coroutine;
use crate::{Priority, unstarted};

/// The result of a spawned or scheduled job: await it, block on it, or ask for it.
///
/// The job has finished when all that it scheduled, and its continuations, have too. Dropping the
/// handle lets the job run on. If its value is a coroutine, which then never starts, a line on stderr says so.
///
/// ```
/// use vgjs::prelude::*;
///
/// #[vgjs::main]
/// async fn main() {
///     let level = spawn(|| "loaded");
///     let forever = spawn(std::future::pending::<()>());
///     forever.cancel();
///     assert_eq!(level.await.unwrap(), "loaded");
///     assert!(forever.await.unwrap_err().is_cancelled());
/// }
/// ```
pub struct JoinHandle<T>(pub(crate) RawHandle<T>);

const TAKEN: &str = "the result has been taken from this `JoinHandle` already";

impl<T> JoinHandle<T> {
    /// Blocks until the job has finished. A worker runs that job and its descendants meanwhile, and
    /// nothing else. In a coroutine, await the handle instead.
    ///
    /// If the job has a lower priority than the caller, its tree is raised to the caller's. So it is by an `.await` of
    /// the handle directly in a `#[coro]`, `#[main]` or `#[test]` body.
    ///
    /// # Errors
    /// If the job panicked or was cancelled.
    ///
    /// # Panics
    /// If the result has been taken already.
    #[track_caller]
    pub fn wait(mut self) -> Result<T, JoinError> {
        self.0.block();
        self.try_take().expect(TAKEN)
    }

    /// Whether the job has finished, with a value or without.
    pub fn is_finished(&self) -> bool {
        self.0.is_finished()
    }

    /// The result, once: `None` before the job has finished, and after the result has been taken.
    pub fn try_take(&mut self) -> Option<Result<T, JoinError>> {
        Some(self.0.try_take()?.map_err(JoinError::from))
    }

    /// Cancels the job and all its descendants, without waiting for them.
    ///
    /// Jobs that have not started are dropped unrun, and suspended coroutines are dropped where they
    /// wait, children first. A running closure can ask [`is_cancelled`](crate::is_cancelled). The
    /// children of a blocking call run on. If nothing had to be dropped, the handle gives the value.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// Gives the job and all its descendants this priority, from their next fork, await or start.
    ///
    /// ```
    /// use vgjs::prelude::*;
    ///
    /// let next_level = spawn((|| "cave").with_priority(Priority::Background));
    /// // The player has reached the door.
    /// next_level.set_priority(Priority::High);
    /// assert_eq!(next_level.wait()?, "cave");
    /// # Ok::<(), JoinError>(())
    /// ```
    pub fn set_priority(&self, priority: Priority) {
        self.0.set_priority(priority);
    }
}

impl<T> Drop for JoinHandle<T> {
    #[inline]
    fn drop(&mut self) {
        if holds_coroutine::<T>() && !self.0.is_taken() && !self.0.was_cancelled() && current::program_is_dropping() {
            let value = type_name::<T>();
            unstarted::report(format!(
                "the handle of a job that gives `{value}` was dropped, so that is never started"
            ));
        }
    }
}

impl<T> Future for JoinHandle<T> {
    type Output = Result<T, JoinError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        assert!(!self.0.is_taken(), "{TAKEN}");
        self.0.poll(context.waker()).map_err(JoinError::from)
    }
}

impl<T> fmt::Debug for JoinHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("JoinHandle").field("finished", &self.is_finished()).finish_non_exhaustive()
    }
}

/// Why a job has no value: it panicked, or it was cancelled.
///
/// Its text names the job in which the panic began, which may be a descendant.
///
/// ```
/// #[vgjs::coro]
/// async fn decode() {
///     panic!("bad header")
/// }
///
/// #[vgjs::coro]
/// async fn load_level() {
///     decode().await
/// }
///
/// let error = vgjs::spawn(load_level()).wait().unwrap_err();
/// assert_eq!(error.to_string(), "the job `decode` panicked: bad header");
/// ```
pub struct JoinError {
    /// The mutex makes the error `Sync`.
    panic: Option<Mutex<Payload>>,
    job: Option<String>,
}

impl JoinError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Cancelled => Self { panic: None, job: None },
            Failure::Panicked(mut panic) => {
                Self { job: panic.job.take(), panic: Some(Mutex::new(panic.into_payload())) }
            }
        }
    }

    /// Whether the job, or one of its descendants, panicked.
    pub fn is_panic(&self) -> bool {
        self.panic.is_some()
    }

    /// Whether the job was cancelled, through its handle, an ancestor's, or its runtime's end.
    pub fn is_cancelled(&self) -> bool {
        self.panic.is_none()
    }

    /// The panic's payload, as for [`std::panic::resume_unwind`].
    ///
    /// # Panics
    /// If the job was cancelled.
    #[track_caller]
    pub fn into_panic(self) -> Box<dyn Any + Send> {
        let panic = self.panic.expect("the job was cancelled and did not panic: ask `is_panic` first");
        panic.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl fmt::Display for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(panic) = &self.panic else { return f.write_str("the job was cancelled") };
        match &self.job {
            Some(name) => write!(f, "the job `{name}` panicked")?,
            None => f.write_str("the job panicked")?,
        }
        message(&lock_std(panic)).map_or(Ok(()), |message| write!(f, ": {message}"))
    }
}

impl fmt::Debug for JoinError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "JoinError({self})")
    }
}

impl error::Error for JoinError {}
