//! A runtime: its settings, its workers and what they share.

use std::io;
use std::sync::atomic::AtomicU64 as StdAtomicU64;
use std::sync::{Arc, OnceLock, Weak};

use crossbeam_utils::CachePadded;

use super::entry::Entry;
use super::memory::{self, Allocator};
use super::panic::PanicSink;
use super::shutdown::Ending;
use super::thread::{self, ThreadToken};
use super::tree::{Tree, TreeRef};
use super::worker::{Slot, Worker};
use crate::error::{BuildError, MAX_THREADS};
use crate::pool::{Cores, Sleep, Spin};
use crate::sys::cpus as cores;
use crate::sys::fence::AsymmetricFence;
use crate::sys::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sys::sync::atomic::{AtomicBool, AtomicU8, AtomicUsize, fence};
use crate::sys::sync::{self, Injector, Mutex};
use crate::trace;

type Callback<R = ()> = Option<Box<dyn Fn(usize) -> R + Send + Sync>>;

/// What a [`Builder`](crate::Builder) collects.
#[derive(Default)]
pub(crate) struct Config {
    pub(crate) num_threads: Option<usize>,
    pub(crate) use_current_thread: bool,
    pub(crate) stack_size: Option<usize>,
    pub(crate) core_affinity: bool,
    pub(crate) allocator: Option<Allocator>,
    pub(crate) thread_name: Callback<String>,
    pub(crate) on_thread_start: Callback,
    pub(crate) on_thread_stop: Callback,
    pub(crate) on_main_work: Option<Box<dyn Fn() + Send + Sync>>,
    pub(crate) on_panic: PanicSink,
}

/// How far a runtime has got with ending.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Life {
    Running,
    /// What was scheduled or spawned is cancelled.
    Terminated,
    /// No blocking call is left: every root is cancelled, and new work is refused.
    Closed,
    /// No job is left, and the threads end.
    Ended,
}

/// See the module's documentation.
pub(crate) struct Shared {
    pub(super) id: u64,
    pub(super) config: Config,
    pub(super) this: Weak<Self>,
    /// The thread that is worker 0, with `use_current_thread`.
    pub(super) home: Option<ThreadToken>,
    cpus: usize,
    /// Copied into every deque and span.
    pub(super) fence: AsymmetricFence,
    workers: Box<[OnceLock<Box<Worker>>]>,
    /// How many workers there have ever been. Grows with `Release`, once the new one exists.
    started: AtomicUsize,
    /// Workers from this index up are retired.
    active: AtomicUsize,
    /// A [`Life`], which only rises, with `Release`.
    life: AtomicU8,
    /// A hint that work of high priority is queued somewhere.
    pub(super) urgent: CachePadded<AtomicBool>,
    pub(super) sleep: Sleep,
    pub(super) injector: Injector<Entry>,
    pub(super) ending: Ending,
    /// Locked for the whole of a resize.
    pub(super) threads: Mutex<Vec<crate::sys::thread::JoinHandle<()>>>,
    /// The cores to pin workers to, if that was asked for.
    cores: Vec<usize>,
    /// The tree of jobs scheduled from outside any job.
    pub(super) top: Tree,
}

// SAFETY: other threads get only a worker's `Slot`, and `top` is immutable but for its atomics.
unsafe impl Send for Shared {}
// SAFETY: as above.
unsafe impl Sync for Shared {}

impl Drop for Shared {
    /// Spares a look at each of the empty places for workers, which takes longer than all the rest.
    fn drop(&mut self) {
        let mut workers = std::mem::take(&mut self.workers).into_vec();
        let used = workers.iter().take_while(|worker| worker.get().is_some()).count();
        // SAFETY: this only forgets places. They are filled in order, so those own nothing.
        unsafe { workers.set_len(used) };
    }
}

/// A browser's WebAssembly cannot start threads.
const HAS_THREADS: bool = cfg!(not(all(target_family = "wasm", target_os = "unknown")));

fn checked_count(count: usize) -> Result<usize, BuildError> {
    match count {
        0 => Err(BuildError::ZeroThreads),
        1..=MAX_THREADS => Ok(count),
        _ => Err(BuildError::TooManyThreads(count)),
    }
}

fn default_count(cpus: usize) -> Result<usize, BuildError> {
    let Some(text) = std::env::var_os("VGJS_NUM_THREADS").filter(|text| !text.is_empty()) else {
        return Ok(cpus.min(MAX_THREADS));
    };
    let text = text.to_string_lossy();
    let count = text.trim().parse().ok().and_then(|count| checked_count(count).ok());
    count.ok_or_else(|| BuildError::Environment(text.into_owned()))
}

/// A runtime that has no threads yet. Unless it has started, dropping this ends it.
pub(super) struct Prepared {
    runtime: Arc<Shared>,
    names: Vec<Option<String>>,
    has_started: bool,
}

impl Prepared {
    /// Calls no code of the user's on this thread.
    pub(super) fn start(&mut self) -> Result<Arc<Shared>, BuildError> {
        self.runtime.resize(std::mem::take(&mut self.names))?;
        self.has_started = true;
        if self.runtime.home.is_some() {
            self.runtime.pin(0);
            thread::add_home(&self.runtime);
        }
        Ok(self.runtime.clone())
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        if !self.has_started {
            drop(self.runtime.end());
        }
    }
}

impl Shared {
    /// Builds a runtime and starts its threads. If one cannot start, none is left running.
    pub(crate) fn start(config: Config) -> Result<Arc<Self>, BuildError> {
        Self::prepare(config)?.start()
    }

    /// The part of starting a runtime that calls the user's code, and so must not run under a lock.
    pub(super) fn prepare(config: Config) -> Result<Prepared, BuildError> {
        static COUNT: StdAtomicU64 = StdAtomicU64::new(0);
        let (cpus, cores) = cores::available(config.core_affinity);
        let count = checked_count(config.num_threads.map_or_else(|| default_count(cpus), Ok)?)?;
        let runtime = Arc::new_cyclic(|this| Self {
            id: COUNT.fetch_add(1, Relaxed),
            this: this.clone(),
            home: (config.use_current_thread || !HAS_THREADS).then(thread::token),
            cpus,
            fence: AsymmetricFence::detect(),
            workers: (0..MAX_THREADS).map(|_| OnceLock::new()).collect(),
            started: AtomicUsize::new(0),
            active: AtomicUsize::new(count),
            life: AtomicU8::new(Life::Running as u8),
            urgent: CachePadded::default(),
            sleep: Sleep::default(),
            injector: Injector::new(),
            ending: Ending::default(),
            threads: Mutex::default(),
            cores,
            top: Tree::shield(TreeRef::NONE, this.as_ptr()),
            config,
        });
        let mut prepared = Prepared { runtime, names: Vec::new(), has_started: false };
        trace::runtime_started(prepared.runtime.id);
        prepared.names = prepared.runtime.thread_names(count)?;
        Ok(prepared)
    }

    /// Grows or shrinks the pool. If a thread cannot start, the number of workers stays as it was.
    pub(crate) fn set_num_threads(&self, count: usize) -> Result<(), BuildError> {
        self.resize(self.thread_names(checked_count(count)?)?)
    }

    /// For each of `count` workers, the name of its thread if that has yet to be started.
    fn thread_names(&self, count: usize) -> Result<Vec<Option<String>>, BuildError> {
        let first = self.started().max(usize::from(self.home.is_some()));
        let name = |index| self.config.thread_name.as_ref().map_or_else(|| format!("vgjs-{index}"), |name| name(index));
        let names: Vec<_> = (0..count).map(|index| (index >= first).then(|| name(index))).collect();
        if let Some(name) = names.iter().flatten().find(|name| name.contains('\0')) {
            let why = format!("its name, {name:?}, has a zero byte: leave that out in `thread_name`");
            return Err(BuildError::Spawn(io::Error::new(io::ErrorKind::InvalidInput, why)));
        }
        Ok(names)
    }

    /// Makes the number of workers that of the [`Self::thread_names`].
    fn resize(&self, names: Vec<Option<String>>) -> Result<(), BuildError> {
        let count = names.len();
        let mut threads = sync::lock(&self.threads);
        if self.life() == Life::Ended {
            return Err(BuildError::Ended);
        }
        for (index, name) in names.into_iter().enumerate().skip(self.started()) {
            self.workers[index].get_or_init(|| Box::new(Worker::new(index, self)));
            if let Some(name) = name {
                threads.push(self.spawn_thread(index, name).map_err(BuildError::Spawn)?);
            }
            self.started.store(index + 1, Release);
        }
        self.active.store(count, Relaxed);
        // Pairs with the fence of whoever announces work, who then reads who may run it.
        fence(SeqCst);
        drop(threads);
        for slot in self.slots() {
            slot.poke();
            slot.unpark();
        }
        if count == 1 {
            self.call_home_if_needed();
        }
        Ok(())
    }

    fn spawn_thread(&self, index: usize, name: String) -> io::Result<crate::sys::thread::JoinHandle<()>> {
        let mut builder = crate::sys::thread::Builder::new().name(name);
        if let Some(size) = self.config.stack_size {
            builder = builder.stack_size(size);
        }
        let runtime = self.arc();
        builder.spawn(move || {
            // Wait until this worker, and the others that start with it, are counted.
            drop(sync::lock(&runtime.threads));
            thread::add_home(&runtime);
            runtime.pin(index);
            let seat = runtime.take_seat(index).expect("a new worker's seat is free");
            let call = |callback: &Callback| callback.as_ref().map(|it| runtime.config.on_panic.guard(|| it(index)));
            let _allocator = runtime.choose_allocator();
            call(&runtime.config.on_thread_start);
            seat.worker().work_until(&|| runtime.life() == Life::Ended);
            call(&runtime.config.on_thread_stop);
        })
    }

    fn pin(&self, index: usize) {
        if !self.cores.is_empty() {
            cores::pin(&self.cores, self.cpus, index);
        }
    }

    /// The pacing for a worker that waits.
    pub(super) fn spin(&self) -> Spin {
        Spin::new(match (self.num_threads() > self.cpus, self.home) {
            (true, _) => Cores::Crowded,
            (false, None) => Cores::Shared,
            (false, Some(_)) => Cores::Own,
        })
    }

    pub(crate) fn arc(&self) -> Arc<Self> {
        self.this.upgrade().expect("a runtime that is in use is alive")
    }

    /// For the thread that has the worker's seat, or is about to take it.
    pub(super) fn worker(&self, index: usize) -> &Worker {
        self.workers[index].get().expect("worker indices are checked before they are used")
    }

    #[inline]
    pub(super) fn slot(&self, index: usize) -> &Slot {
        self.worker(index)
    }

    /// Every worker, retired ones included.
    pub(super) fn slots(&self) -> impl Iterator<Item = &Slot> + Clone {
        (0..self.started()).map(|index| self.slot(index))
    }

    #[inline]
    pub(super) fn started(&self) -> usize {
        self.started.load(Acquire)
    }

    #[inline]
    pub(crate) fn num_threads(&self) -> usize {
        self.active.load(Relaxed)
    }

    #[inline]
    pub(super) fn life(&self) -> Life {
        match self.life.load(Acquire) {
            0 => Life::Running,
            1 => Life::Terminated,
            2 => Life::Closed,
            _ => Life::Ended,
        }
    }

    /// True if this call made the change.
    pub(super) fn advance(&self, life: Life) -> bool {
        self.life.fetch_max(life as u8, Release) < life as u8
    }

    /// Takes the jobs that this thread makes from the runtime's allocator, unless it has chosen one.
    #[inline(always)]
    pub(super) fn choose_allocator(&self) -> Option<memory::Choice> {
        self.config.allocator.map(|allocator| memory::choose(memory::chosen_allocator().or(Some(allocator))))
    }
}
