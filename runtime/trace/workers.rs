//! Which workers exist, which of them the calling thread is, and which are asleep.
//!
//! This is kept up to date while nothing is recorded, because a recording must show workers that never wake during it.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use super::event::Track;
use crate::sys::static_mutex::StaticMutex;

/// A worker of one of the process's runtimes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WorkerId {
    pub runtime: u64,
    pub index: usize,
}

/// A worker as it was at one moment.
#[derive(Clone, Copy)]
pub(super) struct Worker {
    pub id: WorkerId,
    pub track: Track,
    pub asleep: bool,
}

#[derive(Clone)]
struct Entry {
    track: Track,
    /// `Relaxed`: it guards no other data.
    asleep: Arc<AtomicBool>,
}

/// Each runtime's workers, by index.
static ROSTER: StaticMutex<BTreeMap<u64, Vec<Entry>>> = StaticMutex::new();

/// Declares a thread-local that the simulator's threads each have one of. loom's models record nothing, and share one.
macro_rules! per_real_or_simulated_thread {
    ($($(#[$doc:meta])* static $name:ident: $type:ty = $value:expr);+ $(;)?) => {$(
        #[cfg(sim)]
        $crate::sys::sync::per_thread!($(#[$doc])* static $name: $type = $value;);
        #[cfg(not(sim))]
        std::thread_local!($(#[$doc])* static $name: $type = const { $value });
    )+};
}
pub(super) use per_real_or_simulated_thread;

per_real_or_simulated_thread! {
    // The first two have no destructor, so they work while the thread's other locals are dropped.
    static CURRENT: Cell<Option<WorkerId>> = Cell::new(None);
    /// The worker that this thread is or last was.
    static LATEST: Cell<Option<(WorkerId, Track)>> = Cell::new(None);
    /// That worker's flag.
    static ASLEEP: RefCell<Option<Arc<AtomicBool>>> = RefCell::new(None);
}

/// Says which worker the calling thread is from now on, and returns which it was.
#[inline]
pub(crate) fn set_worker(id: Option<WorkerId>) -> Option<WorkerId> {
    if let Some(id) = id
        && LATEST.with(Cell::get).is_none_or(|(latest, _)| latest != id)
    {
        become_worker(id);
    }
    CURRENT.with(|current| current.replace(id))
}

#[cold]
fn become_worker(id: WorkerId) {
    let Entry { track, asleep } = entry(id);
    LATEST.with(|latest| latest.set(Some((id, track))));
    // A thread that is ending goes without: its sleeps are still logged as they happen.
    let _ = ASLEEP.try_with(|flag| flag.replace(Some(asleep)));
}

/// Finds a worker, adding it and those of lower index if they are new.
fn entry(id: WorkerId) -> Entry {
    let mut roster = ROSTER.lock();
    let workers = roster.entry(id.runtime).or_default();
    while workers.len() <= id.index {
        workers.push(Entry { track: new_track(), asleep: Arc::default() });
    }
    workers[id.index].clone()
}

pub(super) fn new_track() -> Track {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

/// The calling thread's track, if it is a worker now.
#[inline]
pub(super) fn current_track() -> Option<Track> {
    CURRENT.with(Cell::get).and(LATEST.with(Cell::get)).map(|(_, track)| track)
}

pub(super) fn set_asleep(asleep: bool) {
    if CURRENT.with(Cell::get).is_some() {
        let _ = ASLEEP.try_with(|flag| flag.borrow().as_ref().map(|flag| flag.store(asleep, Ordering::Relaxed)));
    }
}

/// Gives a new runtime's worker 0 its track, since that thread may never enter the runtime.
pub(super) fn add_runtime(runtime: u64) {
    entry(WorkerId { runtime, index: 0 });
}

/// Forgets a runtime, and returns its workers.
pub(super) fn remove_runtime(runtime: u64) -> Vec<Worker> {
    describe(runtime, &ROSTER.lock().remove(&runtime).unwrap_or_default()).collect()
}

pub(super) fn all() -> Vec<Worker> {
    ROSTER.lock().iter().flat_map(|(&runtime, entries)| describe(runtime, entries)).collect()
}

fn describe(runtime: u64, entries: &[Entry]) -> impl Iterator<Item = Worker> {
    entries.iter().enumerate().map(move |(index, entry)| Worker {
        id: WorkerId { runtime, index },
        track: entry.track,
        asleep: entry.asleep.load(Ordering::Relaxed),
    })
}
