//! The global runtime, which is started once and then lives for ever.

use std::sync::{Mutex, OnceLock};

use crate::error::BuildError;
use crate::global_ban::GlobalBan;
use crate::sys::sync::lock_std;

/// The place of the global runtime, an `R`.
pub(crate) struct Global<R> {
    runtime: OnceLock<R>,
    starting: Mutex<()>,
}

impl<R> Global<R> {
    pub(crate) const fn new() -> Self {
        Self { runtime: OnceLock::new(), starting: Mutex::new(()) }
    }

    pub(crate) fn check_vacant(&self) -> Result<(), BuildError> {
        if self.runtime.get().is_none() { Ok(()) } else { Err(BuildError::GlobalExists) }
    }

    /// Makes what `start` gives the global runtime, unless there is one. It is called under a lock.
    pub(crate) fn set(&self, start: impl FnOnce() -> Result<R, BuildError>) -> Result<&R, BuildError> {
        let _starting = lock_std(&self.starting);
        self.check_vacant()?;
        let runtime = start()?;
        Ok(self.runtime.get_or_init(|| runtime))
    }

    /// The runtime for a thread that belongs to none. If there is none yet, `start` is to [`set`](Self::set) one.
    #[track_caller]
    pub(crate) fn get_or_start<T>(&self, start: impl Fn() -> Result<T, BuildError>) -> &R {
        GlobalBan::check();
        loop {
            if let Some(runtime) = self.runtime.get() {
                return runtime;
            }
            match start() {
                Ok(_) | Err(BuildError::GlobalExists) => {}
                Err(error) => panic!("the global vgjs runtime cannot start: {error}"),
            }
        }
    }
}
