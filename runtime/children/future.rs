//! A [`Coro`] as an ordinary future, for code that is not a job's body.

use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};
use std::{fmt, mem};

use crate::raw::{CancelOnDrop, Coro, Failure, Progress, ScopedCoro, current, start};

impl<T: 'static> IntoFuture for ScopedCoro<'static, T> {
    type Output = T;
    type IntoFuture = Coro<T>;

    #[inline(always)]
    fn into_future(self) -> Coro<T> {
        Coro(Progress::Unstarted(self))
    }
}

impl<T> Unpin for Coro<T> {}

impl<T> Future for Coro<T> {
    type Output = T;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<T> {
        self.0 = match mem::replace(&mut self.0, Progress::Finished) {
            Progress::Unstarted(job) => Progress::Started(CancelOnDrop(start::polled(job))),
            other => other,
        };
        let result = match &mut self.0 {
            Progress::Started(started) => ready!(started.0.poll(context.waker())),
            Progress::Cancelled => Err(Failure::Cancelled),
            _ => panic!("a `Coro` was polled after it had finished"),
        };
        self.0 = if matches!(result, Err(Failure::Cancelled)) { Progress::Cancelled } else { Progress::Finished };
        output_or_panic(result, context.waker())
    }
}

impl<T> fmt::Debug for Coro<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Coro").field("started", &!matches!(self.0, Progress::Unstarted(_))).finish_non_exhaustive()
    }
}

/// What a future that has no way to give an error makes of a root's result.
pub(crate) fn output_or_panic<T>(result: Result<T, Failure>, waker: &Waker) -> Poll<T> {
    match result {
        Ok(output) => Poll::Ready(output),
        Err(Failure::Panicked(panic)) => panic.resume(),
        Err(Failure::Cancelled) if current::will_be_dropped(waker) => Poll::Pending,
        Err(Failure::Cancelled) => panic!(
            "a coroutine was cancelled because its runtime was terminated, so it has no value: \
             `spawn` it and await the handle to get an error instead"
        ),
    }
}
