//! Building a runtime, and starting its threads.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::context::{Executor, Registry};
use super::live::{Lifecycle, ShutdownState};
use super::main_loop::HelpPolicy;
use super::shutdown::Owner;
use crate::config::{Callback, Config};
use crate::error::BuildError;
use crate::pool::{ForeignWaits, Pool, Runner};
use crate::raw::job::{CancelScope, ScopeRef};
use crate::sys::origin::Origin;
use crate::threads::{Names, Threads};
use crate::trace;

/// A runtime that has no threads yet. Unless it has started, dropping this ends it.
pub(super) struct Prepared {
    registry: Arc<Registry>,
    names: Names,
    has_started: bool,
}

impl Prepared {
    /// The part of starting a runtime that calls the user's code, and so must not run under a lock.
    pub(super) fn new(config: Config) -> Result<Self, BuildError> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (threads, settings, count) = Threads::plan(&config)?;
        let registry = Arc::new_cyclic(|this| Registry {
            id: COUNT.fetch_add(1, Relaxed),
            origin: Origin::current(),
            this: this.clone(),
            pool: Pool::new(Executor(this.as_ptr()), settings, count),
            shutdown: ShutdownState::default(),
            threads,
            foreign_waits: ForeignWaits::default(),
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
        if self.registry.threads.main.is_some() {
            self.registry.threads.set_affinity(0);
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

    fn thread_names(&self, count: usize) -> Result<Names, BuildError> {
        self.threads.names(&self.config, &self.pool, count)
    }

    /// Makes the number of workers that of the `names`.
    fn resize(&self, names: Names) -> Result<(), BuildError> {
        let count = names.len();
        let work = |index| {
            let registry = self.arc();
            move || {
                registry.threads.wait_for_resize();
                registry.run_worker(index);
            }
        };
        self.threads.resize(&self.config, &self.pool, names, work, || {
            // Read after the fence in `set_num_workers`: either `terminate` sees the new workers, or this sees it.
            if self.is_terminated() {
                self.force_slow_path();
            }
        })?;
        if count == 1 {
            self.notify_main_thread();
        }
        Ok(())
    }

    /// Makes the calling thread worker `index`, which has never had one, until the runtime has ended.
    pub(crate) fn run_worker(&self, index: usize) {
        self.adopt_thread();
        self.threads.set_affinity(index);
        // SAFETY: it is dropped at the end.
        let guard = unsafe { self.enter(index) }.expect("a new worker's slot is free");
        let call = |callback: &Callback| callback.as_ref().map(|it| self.config.on_panic.guard(|| it(index)));
        let (context, _allocator) = (guard.context(), self.choose_allocator());
        call(&self.config.on_thread_start);
        let is_over = || self.shutdown.lifecycle() == Lifecycle::Ended;
        context.nest(HelpPolicy::Any, || context.work_until(None, &is_over, &|| ()));
        call(&self.config.on_thread_stop);
    }
}
