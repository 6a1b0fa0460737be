//! The recording that all threads share: its chunks, its names and its memory cap.
//!
//! A thread takes the lock here when it first records, when it meets a new name, and when it has filled a chunk.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, LazyLock, MutexGuard};
use std::time::Instant;

use super::DEFAULT_MEMORY_CAP;
use super::chunk::{self, Chunk, Track};
use super::label::Name;
use super::timeline::{Snapshot, ThreadLog};
use super::workers::{self, Worker};
use crate::sys::slow_path;
use crate::sys::static_mutex::StaticMutex;

static RECORDING: StaticMutex<Option<Recording>> = StaticMutex::new();
/// The serial number of the recording that is on, or zero. Written under the lock, and `Relaxed` because a thread
/// that sees a new number takes the lock next.
static SERIAL: AtomicU64 = AtomicU64::new(0);
static CAP: AtomicUsize = AtomicUsize::new(DEFAULT_MEMORY_CAP);

pub(super) struct Recording {
    pub path: PathBuf,
    /// `VGJS_TRACE` started it, so it outlasts runtimes.
    pub whole_run: bool,
    pub serial: u64,
    /// Times are nanoseconds since this.
    pub epoch: Instant,
    /// When the recording started.
    pub start: u64,
    /// Workers of runtimes that have ended since.
    pub past_workers: Vec<Worker>,
    names: HashMap<Name, u32>,
    /// The threads that have recorded, each under the track that it uses while it is not a worker.
    threads: BTreeMap<Track, Thread>,
    /// Chunks that will not grow, oldest first.
    sealed: VecDeque<Sealed>,
    dropped: u64,
    /// The time of the latest event that was dropped.
    dropped_until: u64,
}

struct Thread {
    name: String,
    filling: Option<Arc<Chunk>>,
}

struct Sealed {
    thread: Track,
    chunk: Arc<Chunk>,
    latest: u64,
}

/// The serial number of the recording that is on, or zero.
#[inline]
pub(super) fn serial() -> u64 {
    SERIAL.load(Ordering::Relaxed)
}

#[inline]
pub(super) fn nanos_since(epoch: Instant) -> u64 {
    let elapsed = epoch.elapsed();
    elapsed.as_secs() * 1_000_000_000 + u64::from(elapsed.subsec_nanos())
}

pub(super) fn set_cap(bytes: usize) {
    CAP.store(bytes, Ordering::Relaxed);
}

/// [`Recording::seal`] for a thread that may be ending, and so must not wait for another.
pub(super) fn seal_without_waiting(serial: u64, thread: Track, latest: u64) {
    RECORDING.change_without_waiting(move |recording| {
        recording.as_mut().filter(|it| it.serial == serial).and_then(|it| it.seal(thread, latest));
    });
}

/// Exclusive access to the recording, if one is on.
pub(super) struct Recorder(MutexGuard<'static, Option<Recording>>);

impl Recorder {
    pub(super) fn lock() -> Self {
        Self(RECORDING.lock())
    }

    pub(super) fn recording(&mut self) -> Option<&mut Recording> {
        self.0.as_mut()
    }

    /// The recording that is on, after starting one if there was none.
    pub(super) fn start(&mut self) -> &mut Recording {
        // One epoch for all recordings, so that a cause left over from an earlier one lies before the start.
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        static NEXT_SERIAL: AtomicU64 = AtomicU64::new(1);
        self.0.get_or_insert_with(|| {
            let serial = NEXT_SERIAL.fetch_add(1, Ordering::Relaxed);
            let start = nanos_since(*EPOCH);
            SERIAL.store(serial, Ordering::Relaxed);
            slow_path::set(slow_path::RECORDING, true);
            Recording {
                path: "log.json".into(),
                whole_run: false,
                serial,
                epoch: *EPOCH,
                start,
                past_workers: Vec::new(),
                names: HashMap::new(),
                threads: BTreeMap::new(),
                sealed: VecDeque::new(),
                dropped: 0,
                dropped_until: start,
            }
        })
    }

    /// Ends the recording, and returns what it holds.
    pub(super) fn stop(&mut self) -> Option<Snapshot> {
        let snapshot = self.0.take()?.snapshot();
        slow_path::set(slow_path::RECORDING, false);
        SERIAL.store(0, Ordering::Relaxed);
        Some(snapshot)
    }
}

impl Recording {
    /// Adds the calling thread, and returns its own track and its first chunk.
    pub(super) fn add_thread(&mut self) -> (Track, Arc<Chunk>) {
        let track = workers::new_track();
        let thread = std::thread::current();
        let name = thread.name().map_or_else(|| format!("{:?}", thread.id()), str::to_owned);
        self.threads.insert(track, Thread { name, filling: None });
        (track, self.next_chunk(track, self.start))
    }

    /// Seals a thread's chunk, whose last event was at `latest`, and gives the thread an empty one.
    pub(super) fn next_chunk(&mut self, thread: Track, latest: u64) -> Arc<Chunk> {
        let chunk = self.seal(thread, latest).unwrap_or_else(|| Arc::new(Chunk::new()));
        self.threads.entry(thread).and_modify(|thread| thread.filling = Some(chunk.clone()));
        chunk
    }

    /// Seals a thread's chunk and enforces the cap. Returns a chunk that this has freed, emptied.
    pub(super) fn seal(&mut self, thread: Track, latest: u64) -> Option<Arc<Chunk>> {
        let chunk = self.threads.get_mut(&thread)?.filling.take()?;
        self.sealed.push_back(Sealed { thread, chunk, latest });
        let excess = self.sealed.len().saturating_sub(CAP.load(Ordering::Relaxed) / chunk::BYTES);
        let mut freed = None;
        for oldest in self.sealed.drain(..excess) {
            self.dropped += oldest.chunk.events() as u64;
            self.dropped_until = self.dropped_until.max(oldest.latest);
            freed = Some(oldest.chunk);
        }
        // A snapshot may still be reading it.
        Arc::get_mut(freed.as_mut()?)?.clear();
        freed
    }

    pub(super) fn intern(&mut self, name: Name) -> u32 {
        let next = self.names.len() as u32;
        *self.names.entry(name).or_insert(next)
    }

    /// Everything up to now. Shares the chunks rather than copying them.
    pub(super) fn snapshot(&self) -> Snapshot {
        let end = nanos_since(self.epoch);
        let mut workers = workers::all();
        workers.extend(&self.past_workers);
        workers.sort_by_key(|worker| worker.id);

        let mut threads = BTreeMap::new();
        let sealed = self.sealed.iter().map(|sealed| (sealed.thread, &sealed.chunk));
        let filling = self.threads.iter().filter_map(|(&track, thread)| Some((track, thread.filling.as_ref()?)));
        for (track, chunk) in sealed.chain(filling) {
            let new_log = || ThreadLog { name: self.threads[&track].name.clone(), chunks: Vec::new() };
            threads.entry(track).or_insert_with(new_log).chunks.push(chunk.clone());
        }

        let mut names = vec![Name::Given(""); self.names.len()];
        for (&name, &number) in &self.names {
            names[number as usize] = name;
        }
        let (path, start, dropped) = (self.path.clone(), self.dropped_until, self.dropped);
        Snapshot { path, start, end, dropped, names, workers, threads }
    }
}
