//! Counters and logs that are `Copy`, so that any job can capture them.

use std::future::poll_fn;
use std::sync::{Condvar, Mutex};
use std::task::{Poll, Waker};

/// Makes `value` last for ever, where a leak checker can still reach it.
pub fn keep<T: Sync + 'static>(value: T) -> &'static T {
    static KEPT: Mutex<Vec<&'static dyn Sync>> = Mutex::new(Vec::new());
    let kept = &*Box::leak(Box::new(value));
    KEPT.lock().unwrap().push(kept);
    kept
}

#[derive(Default)]
struct Tally {
    count: usize,
    blocked: usize,
    wakers: Vec<(usize, Waker)>,
}

/// A count that threads and coroutines can wait for. It also serves as a gate and as a barrier.
#[derive(Clone, Copy)]
pub struct Counter(&'static (Mutex<Tally>, Condvar));

pub fn counters<const N: usize>() -> [Counter; N] {
    std::array::from_fn(|_| Counter(keep(Default::default())))
}

impl Counter {
    pub fn add(self) {
        let mut tally = self.0.0.lock().unwrap();
        tally.count += 1;
        let count = tally.count;
        let due: Vec<_> = tally.wakers.extract_if(.., |(target, _)| *target <= count).collect();
        if tally.blocked > 0 {
            self.0.1.notify_all();
        }
        drop(tally);
        due.into_iter().for_each(|(_, waker)| waker.wake());
    }

    pub fn get(self) -> usize {
        self.0.0.lock().unwrap().count
    }

    /// Blocks the thread until the count is at least `target`.
    pub fn wait_for(self, target: usize) {
        let mut tally = self.0.0.lock().unwrap();
        tally.blocked += 1;
        self.0.1.wait_while(tally, |tally| tally.count < target).unwrap().blocked -= 1;
    }

    /// Adds one and waits for `parties` in all, so it returns only if they run at the same time.
    pub fn meet(self, parties: usize) {
        self.add();
        self.wait_for(parties);
    }

    /// Suspends until the count is at least `target`.
    pub fn reaches(self, target: usize) -> impl Future<Output = ()> + Send + Unpin {
        poll_fn(move |context| {
            let mut tally = self.0.0.lock().unwrap();
            if tally.count >= target {
                return Poll::Ready(());
            }
            tally.wakers.push((target, context.waker().clone()));
            Poll::Pending
        })
    }

    /// A value that adds one when it is dropped.
    pub fn token(self) -> Token {
        Token(self)
    }

    /// A closure that owns a token, and must be dropped without running.
    pub fn unrun(self) -> impl FnOnce() + Send {
        let token = self.token();
        move || {
            let _token = token;
            panic!("this job should not have run");
        }
    }
}

pub struct Token(Counter);

impl Drop for Token {
    fn drop(&mut self) {
        self.0.add();
    }
}

/// Calls its closure when it is dropped.
pub struct OnDrop<F: FnMut()>(pub F);

impl<F: FnMut()> Drop for OnDrop<F> {
    fn drop(&mut self) {
        (self.0)();
    }
}

/// Owns `held`, adds to `started`, and then waits for ever.
pub async fn hang<T>(started: Counter, held: T) {
    let _held = held;
    started.add();
    std::future::pending().await
}

/// Events in the order in which they happened.
pub struct Log<T: 'static>(&'static Mutex<Vec<T>>);

pub fn log<T: Send>() -> Log<T> {
    Log(keep(Mutex::default()))
}

impl<T> Log<T> {
    pub fn push(self, event: T) {
        self.0.lock().unwrap().push(event);
    }

    pub fn take(self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    pub fn take_sorted(self) -> Vec<T>
    where
        T: Ord,
    {
        let mut events = self.take();
        events.sort();
        events
    }
}

impl<T> Clone for Log<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Log<T> {}
