//! Building a runtime, and starting its threads.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::context::{Executor, Registry};
use super::live::{Lifecycle, ShutdownState};
use super::main_loop::HelpPolicy;
use super::shutdown::Owner;
use crate::config::{Callback, Config};
use crate::error::{BuildError, MAX_THREADS};
use crate::pool::{Pool, Settings};
use crate::raw::job::{CancelScope, ScopeRef};
use crate::sys::fence::AsymmetricFence;
use crate::sys::sync::{self, Mutex};
use crate::sys::{cpus, thread};
use crate::trace;

/// A browser's WebAssembly cannot start threads.
const HAS_THREADS: bool = cfg!(not(all(target_family = "wasm", target_os = "unknown")));

/// A runtime that has no threads yet. Unless it has started, dropping this ends it.
pub(super) struct Prepared {
    registry: Arc<Registry>,
    names: Vec<Option<String>>,
    has_started: bool,
}

impl Prepared {
    /// The part of starting a runtime that calls the user's code, and so must not run under a lock.
    pub(super) fn new(config: Config) -> Result<Self, BuildError> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (cpus, cores) = cpus::available(config.core_affinity);
        let count = config.worker_count(cpus)?;
        let main_thread = (config.use_current_thread || !HAS_THREADS).then(thread::id);
        let settings = Settings {
            max_workers: MAX_THREADS,
            cpus,
            has_main_thread: main_thread.is_some(),
            background_workers: config.background_workers,
            fence: AsymmetricFence::detect(),
        };
        let registry = Arc::new_cyclic(|this| Registry {
            id: COUNT.fetch_add(1, Relaxed),
            this: this.clone(),
            main_thread,
            pool: Pool::new(Executor(this.as_ptr()), settings, count),
            shutdown: ShutdownState::default(),
            threads: Mutex::default(),
            joining: Mutex::default(),
            cores,
            has_foreign_waits: Default::default(),
            // SAFETY: nothing is around it.
            top: unsafe { CancelScope::shield(ScopeRef::NONE, this.as_ptr().cast()) },
            config,
        });
        let mut prepared = Self { registry, names: Vec::new(), has_started: false };
        trace::runtime_started(prepared.registry.id);
        let registry = &prepared.registry;
        prepared.names =
            if registry.config.has_own_threads { vec![None; count] } else { registry.thread_names(count)? };
        Ok(prepared)
    }

    /// Calls no code of the user's on this thread.
    pub(super) fn start(&mut self) -> Result<Owner, BuildError> {
        self.registry.resize(std::mem::take(&mut self.names))?;
        self.has_started = true;
        if self.registry.main_thread.is_some() {
            self.registry.set_affinity(0);
            self.registry.adopt_thread();
        }
        Ok(Owner::new(self.registry.clone()))
    }
}

impl Drop for Prepared {
    fn drop(&mut self) {
        if !self.has_started {
            drop(self.registry.end());
        }
    }
}

impl Registry {
    /// Builds a runtime and starts its threads. If one cannot start, none is left running.
    pub(crate) fn start(config: Config) -> Result<Owner, BuildError> {
        Prepared::new(config)?.start()
    }

    /// Grows or shrinks the pool. If a thread cannot start, the number of workers stays as it was.
    pub(crate) fn set_num_threads(&self, count: usize) -> Result<(), BuildError> {
        self.resize(self.thread_names(count)?)
    }

    /// For each of `count` workers, the name of its thread if that has yet to be started.
    fn thread_names(&self, count: usize) -> Result<Vec<Option<String>>, BuildError> {
        self.config.thread_names(self.pool.slots().len().max(self.main_thread.is_some().into()), count)
    }

    /// Makes the number of workers that of the [`Self::thread_names`].
    fn resize(&self, names: Vec<Option<String>>) -> Result<(), BuildError> {
        let count = names.len();
        let mut threads = sync::lock(&self.threads);
        if self.shutdown.lifecycle() == Lifecycle::Ended {
            return Err(BuildError::Ended);
        }
        for (index, name) in names.into_iter().enumerate().skip(self.pool.slots().len()) {
            if let Some(name) = name {
                threads.push(self.spawn_thread(index, name).map_err(BuildError::Spawn)?);
            }
            self.pool.add_slot();
        }
        self.pool.set_num_workers(count);
        // Read after the fence in that call: either `terminate` sees the new workers, or this sees it.
        if self.is_terminated() {
            self.force_slow_path();
        }
        drop(threads);
        if count == 1 {
            self.notify_main_thread();
        }
        Ok(())
    }

    fn spawn_thread(&self, index: usize, name: String) -> io::Result<thread::JoinHandle<()>> {
        let builder =
            self.config.stack_size.into_iter().fold(thread::Builder::new().name(name), thread::Builder::stack_size);
        let registry = self.arc();
        builder.spawn(move || {
            // Wait until this worker, and the others that start with it, are counted.
            drop(sync::lock(&registry.threads));
            registry.run_worker(index);
        })
    }

    /// Makes the calling thread worker `index`, which has never had one, until the runtime has ended.
    pub(crate) fn run_worker(&self, index: usize) {
        self.adopt_thread();
        self.set_affinity(index);
        // SAFETY: it is dropped at the end.
        let guard = unsafe { self.enter(index) }.expect("a new worker's slot is free");
        let call = |callback: &Callback| callback.as_ref().map(|it| self.config.on_panic.guard(|| it(index)));
        let (context, _allocator) = (guard.context(), self.choose_allocator());
        call(&self.config.on_thread_start);
        let is_over = || self.shutdown.lifecycle() == Lifecycle::Ended;
        context.nest(HelpPolicy::Any, || context.work_until(None, &is_over, &|| ()));
        call(&self.config.on_thread_stop);
    }

    fn set_affinity(&self, index: usize) {
        if !self.cores.is_empty() {
            cpus::set_affinity(&self.cores, self.pool.settings.cpus, index);
        }
    }
}
