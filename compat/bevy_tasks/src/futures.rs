//! Looking at a future without waiting for it.

use std::pin::{Pin, pin};
use std::task::{Context, Poll, Waker};

/// Polls `future` once, and gives its value if it is ready. It can be asked again until then.
///
/// ```
/// use bevy_tasks::futures::check_ready;
///
/// let mut slow = Box::pin(bevy_tasks::futures_lite::future::yield_now());
/// assert_eq!((check_ready(&mut slow), check_ready(&mut slow)), (None, Some(())));
/// ```
pub fn check_ready<F: Future + Unpin>(future: &mut F) -> Option<F::Output> {
    let Poll::Ready(value) = Pin::new(future).poll(&mut Context::from_waker(Waker::noop())) else { return None };
    Some(value)
}

/// Like [`check_ready`], but drops the future, ready or not.
pub fn now_or_never<F: Future>(future: F) -> Option<F::Output> {
    check_ready(&mut pin!(future))
}
