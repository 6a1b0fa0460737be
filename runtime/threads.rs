//! A runtime's threads: how many there are, starting and joining them, and waking those that wait for it to end.

use std::io::{self, Write};

use crate::config::Config;
use crate::error::{BuildError, MAX_THREADS};
use crate::pool::{Hooks, Pool, Settings};
use crate::sys::fence::AsymmetricFence;
use crate::sys::park::Unparker;
use crate::sys::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sys::sync::atomic::{AtomicUsize, fence};
use crate::sys::sync::{self, Lock, Mutex};
use crate::sys::thread::{self, JoinHandle, ThreadId};
use crate::sys::unwind::Payload;
use crate::sys::{cpus, exit};

/// A browser's WebAssembly cannot start threads.
const HAS_THREADS: bool = cfg!(not(all(target_family = "wasm", target_os = "unknown")));

/// For each worker that there is to be, the name of its thread if that has yet to be started.
pub(crate) type Names = Vec<Option<String>>;

/// The threads of one runtime's workers.
pub(crate) struct Threads {
    /// The thread that is worker 0, with `use_current_thread`.
    pub(crate) main: Option<ThreadId>,
    /// Locked for the whole of a resize. `None` once they have been told to end.
    handles: Mutex<Option<Vec<JoinHandle<()>>>>,
    /// Held while the threads are joined, so that a second caller waits for that too.
    joining: Mutex<()>,
    cpus: usize,
    /// The cores to set the workers' affinity to, if that was asked for.
    cores: Vec<usize>,
}

impl Threads {
    /// Starts none. Also gives the settings of their pool, and how many workers that is to have.
    pub(crate) fn plan(config: &Config) -> Result<(Self, Settings, usize), BuildError> {
        let (cpus, cores) = cpus::available(config.core_affinity);
        let count = config.worker_count(cpus)?;
        let main = (config.use_current_thread || !HAS_THREADS).then(thread::id);
        config.stack_size.filter(|_| config.use_current_thread).into_iter().for_each(report_small_stack);
        let settings = Settings {
            max_workers: MAX_THREADS,
            cpus,
            has_main_thread: main.is_some(),
            background_workers: config.background_workers,
            fence: AsymmetricFence::detect(),
        };
        let (handles, joining) = (Mutex::new(Some(Vec::new())), Mutex::default());
        Ok((Self { main, handles, joining, cpus, cores }, settings, count))
    }

    /// The names for giving `pool` a `count` of workers. It calls the user's code.
    pub(crate) fn names<H: Hooks>(&self, config: &Config, pool: &Pool<H>, count: usize) -> Result<Names, BuildError> {
        config.thread_names(pool.slots().len().max(self.main.is_some().into()), count)
    }

    /// Gives `pool` a worker for each of the `names`. A new thread calls what `work` makes of its index, which begins
    /// with [`Self::wait_for_resize`]. `resized` is called before another resize can begin.
    pub(crate) fn resize<H: Hooks, W: FnOnce() + Send + 'static>(
        &self,
        config: &Config,
        pool: &Pool<H>,
        names: Names,
        work: impl Fn(usize) -> W,
        resized: impl FnOnce(),
    ) -> Result<(), BuildError> {
        let (count, mut handles) = (names.len(), sync::lock(&self.handles));
        let handles = handles.as_mut().ok_or(BuildError::Ended)?;
        for (index, name) in names.into_iter().enumerate().skip(pool.slots().len()) {
            if let Some(name) = name {
                handles.push(spawn(config, name, work(index)).map_err(BuildError::Spawn)?);
            }
            pool.add_slot();
        }
        pool.set_num_workers(count);
        resized();
        Ok(())
    }

    /// Waits until the calling thread's worker, and the others that start with it, are counted.
    pub(crate) fn wait_for_resize(&self) {
        drop(sync::lock(&self.handles));
    }

    /// Gives the calling thread the core of worker `index`, if that was asked for.
    pub(crate) fn set_affinity(&self, index: usize) {
        if !self.cores.is_empty() {
            cpus::set_affinity(&self.cores, self.cpus, index);
        }
    }

    /// Refuses later resizes, calls `stop`, which tells the workers to end, and joins the threads. Returns their panics.
    /// Only the first caller's `ended` is called, and no caller returns before that.
    pub(crate) fn join<H: Hooks>(&self, pool: &Pool<H>, stop: impl FnOnce(), ended: impl FnOnce()) -> Vec<Payload> {
        let _joining = sync::lock(&self.joining);
        let mut handles = sync::lock(&self.handles);
        stop();
        let Some(ending) = handles.take() else { return Vec::new() };
        drop(handles);
        pool.slots().iter().for_each(|slot| slot.remote().unpark());
        let panics = ending.into_iter().filter_map(|thread| thread.join().err()).collect();
        ended();
        panics
    }
}

fn spawn(config: &Config, name: String, work: impl FnOnce() + Send + 'static) -> io::Result<JoinHandle<()>> {
    if exit::holds_loader_lock() {
        return Err(io::Error::other(
            "Windows lets none run during `DllMain` or the destructor of a thread-local: start the runtime outside those",
        ));
    }
    let (builder, unpin) = (thread::Builder::new().name(name), cpus::unpin_child());
    config.stack_size.into_iter().fold(builder, thread::Builder::stack_size).spawn(|| {
        unpin();
        work();
    })
}

/// Says so if the calling thread, which is to be worker 0, has a smaller stack than the others. No stack can grow.
fn report_small_stack(wanted: usize) {
    const REMEDY: &str = if cfg!(all(windows, target_env = "msvc")) {
        "link with `-C link-arg=/STACK:BYTES`"
    } else if cfg!(windows) {
        "link with `-C link-arg=-Wl,--stack,BYTES`"
    } else if cfg!(target_vendor = "apple") {
        "link with `-C link-arg=-Wl,-stack_size,0xBYTES`"
    } else {
        "raise `ulimit -s`"
    };
    // Systems leave guard pages and the program's arguments out of what they report.
    if let Some(size) = thread::stack_size().filter(|&size| size < wanted - wanted / 8) {
        let _ = writeln!(
            io::stderr(),
            "vgjs: `stack_size` is {wanted} bytes, but worker 0 is the calling thread, whose stack has {size}: \
             build the runtime on a thread with a larger one or, for the main thread, {REMEDY}"
        );
    }
}

/// Threads that sleep until something changes, and their number.
#[derive(Default)]
pub(crate) struct Waiters {
    list: Lock<Vec<Unparker>>,
    count: AtomicUsize,
}

impl Waiters {
    /// Calls `wait`, during which `unparker` is told of each change. The fence pairs with that in [`Self::notify`].
    pub(crate) fn during(&self, unparker: &Unparker, wait: impl FnOnce()) {
        let change = |change: &dyn Fn(&mut Vec<Unparker>)| {
            let mut list = self.list.lock();
            change(&mut list);
            self.count.store(list.len(), Relaxed);
            drop(list);
            fence(SeqCst);
        };
        change(&|list| list.push(unparker.clone()));
        wait();
        change(&|list| list.retain(|other| !other.same_parker(unparker)));
    }

    /// Called after changing something that a waiter may be waiting for.
    pub(crate) fn notify(&self) {
        fence(SeqCst);
        if self.count.load(Relaxed) != 0 {
            self.list.lock().iter().for_each(|waiter| _ = waiter.unpark());
        }
    }
}
