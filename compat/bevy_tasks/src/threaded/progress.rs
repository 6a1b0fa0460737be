//! What a scope knows of its tasks: their values and their panics.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::pin::Pin;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::task::{Context, Poll, Waker};

use crossbeam_utils::CachePadded;

use super::lock;

type Panic = Box<dyn Any + Send>;
type MakeValues<T> = fn(usize) -> Vec<T>;

pub(super) struct Progress<T> {
    spawned: CachePadded<AtomicUsize>,
    /// Set by the first panic, with `waiting` locked.
    cancelled: AtomicBool,
    /// Present if `T` is `()`, as for every schedule and query. Such values need not be stored, which spares a lock.
    make_values: Option<MakeValues<T>>,
    /// By order of spawning.
    values: CachePadded<Mutex<Vec<Option<T>>>>,
    waiting: Mutex<Waiting>,
}

#[derive(Default)]
struct Waiting {
    /// The tasks that have suspended, which a cancel must wake.
    tasks: Vec<Waker>,
    panics: Vec<Panic>,
}

impl<T: 'static> Progress<T> {
    pub(super) fn new() -> Self {
        let units: MakeValues<()> = |count| vec![(); count];
        Self {
            spawned: CachePadded::default(),
            cancelled: AtomicBool::new(false),
            make_values: (&units as &dyn Any).downcast_ref().copied(),
            values: CachePadded::default(),
            waiting: Mutex::default(),
        }
    }
}

impl<T> Progress<T> {
    /// Numbers a new task. The future that this returns must be polled to its end.
    pub(super) fn track<F: Future<Output = T>>(&self, future: F) -> Tracked<'_, F, T> {
        Tracked {
            future: Some(future),
            progress: self,
            index: self.spawned.fetch_add(1, Relaxed),
            has_suspended: false,
        }
    }

    /// Keeps a panic for [`Self::into_values`], and has each task dropped at its next poll.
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
            values.resize_with(self.spawned.load(Relaxed).max(index + 1), || None);
        }
        values[index] = Some(value);
    }

    /// Once no task is left: the values in the order of spawning, unless there is a panic to raise.
    pub(super) fn into_values(self) -> Vec<T> {
        // The panic hook has reported the later ones.
        let first_panic = std::mem::take(&mut lock(&self.waiting).panics).into_iter().next();
        if let Some(panic) = first_panic {
            drop(self);
            resume_unwind(panic);
        }
        if let Some(make_values) = self.make_values {
            return make_values(self.spawned.load(Relaxed));
        }
        let values = std::mem::take(&mut *lock(&self.values));
        values.into_iter().map(|value| value.expect("a task that was not cancelled has a value")).collect()
    }
}

pin_project_lite::pin_project! {
    /// A scope's task. It never unwinds, and has dropped its future by the time that it is ready.
    pub(super) struct Tracked<'scope, F, T> {
        #[pin]
        future: Option<F>,
        progress: &'scope Progress<T>,
        index: usize,
        has_suspended: bool,
    }
}

impl<F: Future> Future for Tracked<'_, F, F::Output> {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let mut this = self.project();
        let progress = *this.progress;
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
        Poll::Ready(())
    }
}
