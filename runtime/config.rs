//! The settings of a runtime, and checking them.

use std::io;

use crate::error::{BuildError, MAX_THREADS};
use crate::sys::alloc::Allocator;
use crate::sys::unwind::PanicSink;

pub(crate) type Callback<R = ()> = Option<Box<dyn Fn(usize) -> R + Send + Sync>>;

/// What a [`Builder`](crate::Builder) collects.
#[derive(Default)]
pub(crate) struct Config {
    pub(crate) num_threads: Option<usize>,
    pub(crate) background_workers: Option<usize>,
    pub(crate) use_current_thread: bool,
    pub(crate) beside_global: bool,
    /// The caller starts the threads of the first workers.
    pub(crate) has_own_threads: bool,
    pub(crate) stack_size: Option<usize>,
    pub(crate) core_affinity: bool,
    pub(crate) allocator: Option<Allocator>,
    pub(crate) thread_name: Callback<String>,
    pub(crate) on_thread_start: Callback,
    pub(crate) on_thread_stop: Callback,
    pub(crate) on_main_work: Option<Box<dyn Fn() + Send + Sync>>,
    pub(crate) on_panic: PanicSink,
}

impl Config {
    /// How many workers to start with, if the process may use this many CPUs.
    pub(crate) fn worker_count(&self, cpus: usize) -> Result<usize, BuildError> {
        checked_count(self.num_threads.map_or_else(|| default_count(cpus), Ok)?)
    }

    /// For each of `count` workers, the name of its thread from index `first` on.
    pub(crate) fn thread_names(&self, first: usize, count: usize) -> Result<Vec<Option<String>>, BuildError> {
        let name = |index| self.thread_name.as_ref().map_or_else(|| format!("vgjs-{index}"), |name| name(index));
        let names: Vec<_> = (0..checked_count(count)?).map(|index| (index >= first).then(|| name(index))).collect();
        if let Some(name) = names.iter().flatten().find(|name| name.contains('\0')) {
            let why = format!("its name, {name:?}, has a zero byte: leave that out in `thread_name`");
            return Err(BuildError::Spawn(io::Error::new(io::ErrorKind::InvalidInput, why)));
        }
        Ok(names)
    }
}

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
