//! The calls into vgjs that [`meddle`](crate::meddle) makes. One that blocks waits only for jobs that it has just made.

use std::future::{pending, poll_fn};
use std::panic::{AssertUnwindSafe, catch_unwind, panic_any};
use std::sync::{Arc, Mutex};
use std::task::{Poll, Waker};

use futures::FutureExt;
use vgjs::prelude::*;
use vgjs::{Handle, blocking};

use crate::ledger::{Ledger, Output};
use crate::meddle::Stray;

/// What is safe to try where the meddling happens.
#[derive(Clone, Copy)]
pub struct Leave {
    pub may_block: bool,
    /// It catches the panic itself.
    pub may_panic: bool,
    /// False if that is not known.
    pub is_in_job: bool,
}

pub struct Errands {
    runtime: Handle,
    pub ledger: Arc<Ledger>,
    wakers: Arc<Mutex<Vec<Waker>>>,
    /// Of jobs that wait to be cancelled.
    handles: Mutex<Vec<JoinHandle<()>>>,
}

impl Errands {
    pub fn new(runtime: Handle, ledger: Arc<Ledger>) -> Self {
        Self { runtime, ledger, wakers: Arc::default(), handles: Mutex::default() }
    }

    pub fn keep_waker(&self, waker: &Waker) {
        self.wakers.lock().unwrap().push(waker.clone());
    }

    /// A value that the ledger misses unless it is dropped once.
    fn token(&self, value: u64) -> Output {
        Output::new(self.ledger.clone(), value, false)
    }

    fn closure(&self) -> impl FnOnce() + Send + 'static {
        let token = self.token(0);
        move || drop(token)
    }

    /// Waits to be cancelled, and lends its waker meanwhile.
    fn endless(&self) -> impl Future<Output = ()> + Send + 'static {
        let (token, wakers) = (self.token(0), self.wakers.clone());
        async move {
            let _token = token;
            let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
            wakers.lock().unwrap().push(waker);
            pending().await
        }
    }

    fn take_handle(&self) -> Option<JoinHandle<()>> {
        self.handles.lock().unwrap().pop()
    }

    pub fn start_one(&self, random: u64, leave: Leave, is_main: bool) {
        let runtime = &self.runtime;
        let take_waker = || self.wakers.lock().unwrap().pop();
        match random % if leave.may_block { 20 } else { 12 } {
            0 => runtime.schedule(self.closure()),
            1 => runtime.schedule(yield_then(self.closure())),
            2 => runtime.schedule([self.closure(), self.closure(), self.closure()]),
            3 => drop(runtime.spawn(yield_then(self.closure()))),
            4 => {
                let handle = runtime.spawn(self.endless());
                self.handles.lock().unwrap().push(handle);
            }
            5 => self.take_handle().iter().for_each(JoinHandle::cancel),
            6 => take_waker().into_iter().for_each(Waker::wake),
            7 => drop(take_waker()),
            8 | 9 if leave.is_in_job => continuation(self.closure()),
            // It is refused outside a job.
            8 | 9 if leave.may_panic => drop(catch_unwind(AssertUnwindSafe(|| continuation(self.closure())))),
            10 if leave.may_panic => drop(catch_unwind(|| panic_any(Stray(0)))),
            // It is refused once the runtime has ended.
            8..=11 => _ = runtime.set_num_threads(runtime.stats().workers.len().max(1)),
            // On worker 0's thread, an outermost `block_on` would run the program's jobs too.
            kind if is_main => blocking::scope(|_| self.block(kind)),
            kind => self.block(kind),
        }
    }

    /// Each call must have filled both places, which its children borrow, by the time that it returns.
    fn block(&self, kind: u64) {
        let mut places = [0; 2];
        let [first, second] = &mut places;
        let (one, two) = (self.token(1), self.token(2));
        let (one, two) = (move || *first = one.read(), move || *second = two.read());
        match kind {
            12 => _ = block_on((one, yield_then(two))),
            13 => _ = blocking::join(one, two),
            14 => _ = blocking::join(|| (one(), schedule(self.closure())), || (two(), continuation(self.closure()))),
            15 => blocking::scope(|scope| (scope.spawn(one), scope.spawn(yield_then(two))).1),
            16 => _ = block_on((one, two, (0..40).map(|_| self.closure()).collect::<Vec<_>>())),
            17 => {
                let result = spawn(yield_then(self.closure())).wait();
                let is_right = result.err().is_none_or(|error| error.is_cancelled() && vgjs::is_terminated());
                self.ledger.check(is_right, || "an errand's handle gave an error".into());
                (one(), two()).1
            }
            18 => {
                let handle = spawn(self.endless());
                handle.cancel();
                self.ledger.check(handle.wait().is_err_and(|it| it.is_cancelled()), || "a cancel was lost".into());
                (one(), two()).1
            }
            _ => {
                // A handle that has been polled, and is then dropped.
                drop(spawn(yield_then(self.closure())).now_or_never());
                block_on(async { (one(), two()).1 })
            }
        }
        self.ledger.check(places == [1, 2], || format!("blocking errand {kind} left {places:?}"));
    }
}

async fn yield_then(call: impl FnOnce()) {
    yield_now().await;
    call();
}
