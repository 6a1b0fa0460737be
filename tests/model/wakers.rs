//! A waker that [meddles](crate::meddle) whenever it is cloned, woken or dropped, and then acts as a job's does.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, RawWaker, RawWakerVTable, Waker};

use crate::ledger::{Ledger, Output};
use crate::meddle::{self, Site, Stray};

/// Each clone has a box of its own, so that a sanitizer sees a use after the drop.
struct Wrapper {
    inner: Waker,
    /// The source of its panics, if it may panic.
    source: Option<u64>,
    ledger: Arc<Ledger>,
    _counted: Output,
}

fn wrap(inner: &Waker, source: Option<u64>, ledger: &Arc<Ledger>) -> RawWaker {
    static VTABLE: RawWakerVTable = RawWakerVTable::new(clone, wake, wake_by_ref, release);
    let _counted = Output::new(ledger.clone(), 0, false);
    let wrapper = Wrapper { inner: inner.clone(), source, ledger: ledger.clone(), _counted };
    RawWaker::new(Box::into_raw(Box::new(wrapper)).cast(), &VTABLE)
}

fn misbehave(source: Option<u64>) {
    match source {
        Some(source) => meddle::call_back_or_panic(Site::Waker, source),
        None => meddle::call_back(Site::Waker),
    }
}

unsafe fn clone(data: *const ()) -> RawWaker {
    // SAFETY: it is called on a live waker.
    let Wrapper { inner, source, ledger, .. } = unsafe { &*data.cast() };
    misbehave(*source);
    wrap(inner, *source, ledger)
}

unsafe fn wake(data: *const ()) {
    // SAFETY: the waker gives up its box.
    let Wrapper { inner, source, .. } = *unsafe { Box::from_raw(data.cast_mut().cast()) };
    inner.wake();
    misbehave(source);
}

unsafe fn wake_by_ref(data: *const ()) {
    // SAFETY: it is called on a live waker.
    let Wrapper { inner, source, .. } = unsafe { &*data.cast() };
    inner.wake_by_ref();
    misbehave(*source);
}

unsafe fn release(data: *const ()) {
    // SAFETY: the waker gives up its box.
    let source = unsafe { Box::from_raw(data.cast_mut().cast::<Wrapper>()) }.source;
    misbehave(source);
}

/// Polls `future` with such a waker if the program has them, and polls again after the waker's own panic.
pub fn with_meddling_waker<F: Future + Unpin>(
    mut future: F,
    may_panic: bool,
    ledger: &Arc<Ledger>,
) -> impl Future<Output = F::Output> {
    static SOURCES: AtomicU64 = AtomicU64::new(1);
    let source = may_panic.then(|| SOURCES.fetch_add(1, Relaxed));
    poll_fn(move |context| {
        if !Site::Waker.is_on() {
            return Pin::new(&mut future).poll(context);
        }
        // SAFETY: the functions above are thread-safe, and each waker owns its box.
        let waker = unsafe { Waker::from_raw(wrap(context.waker(), source, ledger)) };
        let polled = catch_unwind(AssertUnwindSafe(|| Pin::new(&mut future).poll(&mut Context::from_waker(&waker))));
        meddle::quietly(|| drop(waker));
        polled.unwrap_or_else(|payload| {
            if payload.downcast_ref().is_none_or(|&Stray(its)| Some(its) != source) {
                resume_unwind(payload);
            }
            context.waker().wake_by_ref();
            Poll::Pending
        })
    })
}
