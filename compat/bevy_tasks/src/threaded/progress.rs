//! What a scope knows of its tasks: how many are left, their values, and their panics.

use std::any::Any;
use std::future::poll_fn;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Mutex;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, Waker};

use crossbeam_utils::CachePadded;

use super::lock;

type Panic = Box<dyn Any + Send>;
type MakeValues<T> = fn(usize) -> Vec<T>;

pub(super) struct Progress<T> {
    counts: CachePadded<Counts>,
    /// Set by the first panic, with `waiting` locked.
    cancelled: AtomicBool,
    /// Present if `T` is `()`, as for every schedule and query. Such values need not be stored, which spares a lock.
    make_values: Option<MakeValues<T>>,
    /// By order of spawning.
    values: CachePadded<Mutex<Vec<Option<T>>>>,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Counts {
    spawned: AtomicUsize,
    /// Lowered with `AcqRel`, after the task's future has been dropped. Whoever reads zero may free what they borrowed.
    unfinished: AtomicUsize,
}

#[derive(Default)]
struct Waiting {
    owner: Option<Waker>,
    /// The tasks that have suspended, which a cancel must wake.
    tasks: Vec<Waker>,
    panics: Vec<Panic>,
}

impl<T: 'static> Progress<T> {
    pub(super) fn new() -> Self {
        let units: MakeValues<()> = |count| vec![(); count];
        Self {
            counts: CachePadded::default(),
            cancelled: AtomicBool::new(false),
            make_values: (&units as &dyn Any).downcast_ref().copied(),
            values: CachePadded::default(),
            waiting: Mutex::default(),
        }
    }
}

impl<T> Progress<T> {
    /// Counts a new task. The future that this returns must be polled to its end.
    pub(super) fn track<P: Deref<Target = Self>, F>(this: P, future: F) -> Tracked<P, F> {
        this.counts.unfinished.fetch_add(1, Relaxed);
        let index = this.counts.spawned.fetch_add(1, Relaxed);
        Tracked { future: Some(future), progress: this, index, has_suspended: false }
    }

    /// Keeps a panic for [`Self::take_values`], and has each task dropped at its next poll.
    pub(super) fn fail(&self, panic: Panic) {
        let mut waiting = lock(&self.waiting);
        waiting.panics.push(panic);
        self.cancelled.store(true, Relaxed);
        let tasks = std::mem::take(&mut waiting.tasks);
        drop(waiting);
        tasks.into_iter().for_each(Waker::wake);
    }

    /// False if the cancel has happened already.
    fn wake_on_cancel(&self, task: &Waker) -> bool {
        let mut waiting = lock(&self.waiting);
        waiting.tasks.push(task.clone());
        !self.cancelled.load(Relaxed)
    }

    fn store(&self, index: usize, value: T) {
        if self.make_values.is_some() {
            return;
        }
        let mut values = lock(&self.values);
        if values.len() <= index {
            values.resize_with(self.counts.spawned.load(Relaxed).max(index + 1), || None);
        }
        values[index] = Some(value);
    }

    fn finish_one(&self) {
        if self.counts.unfinished.fetch_sub(1, AcqRel) == 1 {
            let owner = lock(&self.waiting).owner.take();
            owner.into_iter().for_each(Waker::wake);
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.counts.unfinished.load(Acquire) == 0
    }

    /// Waits until no task is left.
    pub(super) fn finished(&self) -> impl Future<Output = ()> {
        poll_fn(|context| {
            let mut waiting = lock(&self.waiting);
            if self.is_finished() {
                return Poll::Ready(());
            }
            waiting.owner.get_or_insert_with(|| context.waker().clone()).clone_from(context.waker());
            Poll::Pending
        })
    }

    /// Once no task is left: the values in the order of spawning, unless there is a panic to raise.
    pub(super) fn take_values(&self) -> Vec<T> {
        let (values, waiting) = (std::mem::take(&mut *lock(&self.values)), std::mem::take(&mut *lock(&self.waiting)));
        // The panic hook has reported the later ones.
        let first_panic = waiting.panics.into_iter().next();
        if let Some(panic) = first_panic {
            drop(values);
            resume_unwind(panic);
        }
        if let Some(make_values) = self.make_values {
            return make_values(self.counts.spawned.load(Relaxed));
        }
        values.into_iter().map(|value| value.expect("a task that was not cancelled has a value")).collect()
    }
}

pin_project_lite::pin_project! {
    /// A scope's task. It never unwinds, and it is counted as finished only when it borrows nothing any more.
    pub(super) struct Tracked<P, F> {
        #[pin]
        future: Option<F>,
        progress: P,
        index: usize,
        has_suspended: bool,
    }
}

impl<P: Deref<Target = Progress<F::Output>>, F: Future> Future for Tracked<P, F> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let progress: &Progress<_> = this.progress;
        if !progress.cancelled.load(Relaxed) {
            let future = this.future.as_mut().as_pin_mut().expect("a finished task is not polled");
            match catch_unwind(AssertUnwindSafe(|| future.poll(context))) {
                Ok(Poll::Ready(value)) => progress.store(*this.index, value),
                Ok(Poll::Pending) => {
                    // A task's waker is the same at each poll, so it is needed only once.
                    if std::mem::replace(this.has_suspended, true) || progress.wake_on_cancel(context.waker()) {
                        return Poll::Pending;
                    }
                }
                Err(panic) => progress.fail(panic),
            }
        }
        if let Err(panic) = catch_unwind(AssertUnwindSafe(|| this.future.set(None))) {
            progress.fail(panic);
        }
        progress.finish_one();
        Poll::Ready(())
    }
}
