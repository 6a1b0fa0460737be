//! Threads that run a global pool's tasks when no worker comes for them.
//!
//! Bevy lets a task block its thread, because each of its pools has threads of its own. Here the pools share the
//! workers, and a task that blocks keeps its place among the few that background work may have. So each pool that
//! has spawned a task has a spare thread, which sleeps unless the pool's queue has been left waiting.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::{Arc, Mutex, Once};
use std::task::{Context, Waker};
use std::time::{Duration, Instant};

use event_listener::Event;
use futures_lite::FutureExt;
use vgjs::Priority;

use super::dispatch::{Dispatcher, Started};
use super::lock;
use super::this_thread::{self, Driver};
use crate::local;

/// A pool's patience while a thread waits in [`block_on`]: a few times what it takes to wake a worker.
const PATIENCE_WHILE_BLOCKED: Duration = Duration::from_micros(500);
/// After this long, a pool may run one task more than it was given threads, in case those wait for that task.
const PATIENCE_WHEN_FULL: Duration = Duration::from_millis(500);

/// How many working threads wait in [`block_on`]. It rises before `BLOCKING` is notified.
static BLOCKED: AtomicUsize = AtomicUsize::new(0);
static BLOCKING: Event = Event::new();

/// The spare threads of one pool.
pub(super) struct Spares {
    dispatcher: Arc<Dispatcher>,
    settings: Settings,
    first: Once,
    state: Mutex<State>,
}

pub(super) struct Settings {
    pub(super) name: &'static str,
    pub(super) priority: Priority,
    /// How many tasks Bevy's own pool would run at once.
    pub(super) threads: usize,
    /// How long the queue waits for a worker while fewer than that are running.
    pub(super) patience: Duration,
}

#[derive(Default)]
struct State {
    started: usize,
    busy: usize,
    /// When a task was first seen waiting since the last visit of a worker, and that visit's number.
    stall: Option<(Instant, usize)>,
}

enum Next<'a> {
    Run(Started<'a>),
    /// Look again after this long.
    Watch(Duration),
    /// The queue is empty.
    Sleep,
}

impl Spares {
    pub(super) fn new(dispatcher: Arc<Dispatcher>, settings: Settings) -> Arc<Self> {
        Arc::new(Self { dispatcher, settings, first: Once::new(), state: Mutex::default() })
    }

    /// Starts the first spare thread, if this is the first call.
    pub(super) fn start(self: &Arc<Self>) {
        self.first.call_once(|| self.add_thread(&mut lock(&self.state)));
    }

    fn add_thread(self: &Arc<Self>, state: &mut State) {
        let (this, name) = (self.clone(), format!("{} spare", self.settings.name));
        match std::thread::Builder::new().name(name).spawn(move || this.serve()) {
            Ok(_) => state.started += 1,
            // The workers still serve the pool.
            Err(error) => eprintln!("bevy_tasks: cannot start a spare thread for {}: {error}", self.settings.name),
        }
    }

    fn serve(self: &Arc<Self>) {
        this_thread::DRIVER.set(Driver::Itself);
        this_thread::PRIORITY.set(self.settings.priority);
        let (parker, unparker) = parking::pair();
        let waker = Waker::from(unparker);
        let context = &mut Context::from_waker(&waker);
        let local_executor = local::with_executor(Clone::clone);
        let mut local_tasks = pin!(local_executor.run(pending::<()>()));
        loop {
            _ = local_tasks.as_mut().poll(context);
            // Listening comes before looking, so that nothing is missed in between.
            let (mut pushed, mut blocking) = (self.dispatcher.queue.listen(), BLOCKING.listen());
            match self.next() {
                Next::Run(task) => {
                    drop((pushed, blocking));
                    task.run();
                    lock(&self.state).busy -= 1;
                }
                Next::Watch(span) if blocking.poll(context).is_pending() => _ = parker.park_timeout(span),
                Next::Sleep if pushed.poll(context).is_pending() => parker.park(),
                Next::Watch(_) | Next::Sleep => {}
            }
        }
    }

    fn next(self: &Arc<Self>) -> Next<'_> {
        let Settings { threads, patience, .. } = self.settings;
        let mut state = lock(&self.state);
        if self.dispatcher.queue.is_empty() {
            return Next::Sleep;
        }
        let patience = if BLOCKED.load(SeqCst) > 0 { PATIENCE_WHILE_BLOCKED } else { patience };
        let visits = self.dispatcher.visits();
        state.stall.take_if(|(_, seen)| *seen != visits);
        let waited = state.stall.get_or_insert_with(|| (Instant::now(), visits)).0.elapsed();
        let running = self.dispatcher.running();
        if waited < patience {
            return Next::Watch(patience - waited);
        }
        if running >= threads + usize::from(waited >= PATIENCE_WHEN_FULL) {
            return Next::Watch(self.settings.patience);
        }
        let Some(task) = self.dispatcher.queue.pop() else { return Next::Sleep };
        state.busy += 1;
        // This task may block too, so somebody else must watch the queue.
        if state.busy == state.started && state.started <= threads {
            self.add_thread(&mut state);
        }
        Next::Run(self.dispatcher.start(task))
    }
}

/// Blocks the calling thread until `future` is ready.
///
/// It runs no tasks. But the caller may be the only worker that could, so spare threads step in at once meanwhile.
///
/// ```
/// use bevy_tasks::{IoTaskPool, TaskPool, block_on};
///
/// let level = IoTaskPool::get_or_init(TaskPool::new).spawn(async { "loaded" });
/// assert_eq!(block_on(level), "loaded");
/// ```
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let (mut future, mut blocked) = (pin!(future), None);
    bevy_platform::future::block_on(poll_fn(|context| {
        let poll = future.as_mut().poll(context);
        if poll.is_pending() && this_thread::is_working() {
            blocked.get_or_insert_with(Blocked::new);
        }
        poll
    }))
}

/// A count in [`BLOCKED`].
struct Blocked(());

impl Blocked {
    fn new() -> Self {
        BLOCKED.fetch_add(1, SeqCst);
        BLOCKING.notify(usize::MAX);
        Self(())
    }
}

impl Drop for Blocked {
    fn drop(&mut self) {
        BLOCKED.fetch_sub(1, Relaxed);
    }
}
