//! The recording that all threads share: its chunks, its names and its memory cap.
//!
//! A thread takes the lock here when it first records, when it meets a new name, and when it has filled a chunk.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, MutexGuard};

use super::DEFAULT_MEMORY_CAP;
use super::chunk::{self, Chunk};
use super::event::{MAX_NAMES, Track};
use super::name::Name;
use super::timeline::{Piece, Timeline};
use super::workers::{self, Worker};
use crate::sys::slow_path;
use crate::sys::static_mutex::StaticMutex;
use crate::sys::ticks::Clock;

static RECORDING: StaticMutex<Option<Recording>> = StaticMutex::new();
/// The serial number of the latest recording. Written under the lock, and `Relaxed` because a thread that sees a new
/// number takes the lock next.
static SERIAL: AtomicU64 = AtomicU64::new(0);
static CAP: AtomicUsize = AtomicUsize::new(DEFAULT_MEMORY_CAP);

pub(super) struct Recording {
    /// Where it is written when it ends, if anywhere.
    pub path: Option<PathBuf>,
    /// A report is printed then.
    pub is_reported: bool,
    /// The environment started it, so it outlasts runtimes.
    pub whole_run: bool,
    pub serial: u64,
    pub clock: Clock,
    /// When the recording started.
    pub start: u64,
    /// Workers of runtimes that have ended since.
    pub past_workers: Vec<Worker>,
    /// How often each name has been marked.
    pub marks: HashMap<u32, Arc<AtomicU64>>,
    names: Vec<Name>,
    numbers: HashMap<Name, u32>,
    /// The chunk that each thread is filling, by the track that it uses while it is not a worker.
    filling: BTreeMap<Track, Piece>,
    /// Chunks that will not grow, oldest first, with the time of the last event in each.
    sealed: VecDeque<(Piece, u64)>,
    dropped: u64,
    /// The time of the latest event that was dropped.
    dropped_until: u64,
}

/// The serial number of the recording that is on, or zero.
#[inline]
pub(super) fn serial() -> u64 {
    if slow_path::flags() & slow_path::RECORDING == 0 { 0 } else { SERIAL.load(Ordering::Relaxed) }
}

pub(super) fn set_cap(bytes: usize) {
    CAP.store(bytes, Ordering::Relaxed);
}

/// Seals the last chunk of a thread that may be ending, and so must not wait for another.
pub(super) fn remove_thread_without_waiting(serial: u64, thread: Track, latest: u64) {
    RECORDING.change_without_waiting(move |recording| {
        if let Some(recording) = recording.as_mut().filter(|it| it.serial == serial)
            && let Some(piece) = recording.filling.remove(&thread)
        {
            recording.seal(piece, latest);
        }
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
        self.0.get_or_insert_with(|| {
            let clock = Clock::start();
            let (serial, start) = (SERIAL.fetch_add(1, Ordering::Relaxed) + 1, clock.now());
            slow_path::set(slow_path::RECORDING, true);
            Recording {
                path: None,
                is_reported: false,
                whole_run: false,
                serial,
                clock,
                start,
                past_workers: Vec::new(),
                marks: HashMap::new(),
                names: Vec::new(),
                numbers: HashMap::new(),
                filling: BTreeMap::new(),
                sealed: VecDeque::new(),
                dropped: 0,
                dropped_until: start,
            }
        })
    }

    /// Ends the recording.
    pub(super) fn stop(&mut self) {
        slow_path::set(slow_path::RECORDING, false);
        *self.0 = None;
    }
}

impl Recording {
    /// Adds the calling thread, and returns its own track and its first chunk.
    pub(super) fn add_thread(&mut self) -> (Track, Arc<Chunk>) {
        let (thread, current, chunk) = (workers::new_track(), std::thread::current(), Arc::new(Chunk::new()));
        let name = current.name().map_or_else(|| format!("{:?}", current.id()).into(), Arc::from);
        self.filling.insert(thread, Piece { thread, name, chunk: chunk.clone(), len: 0 });
        (thread, chunk)
    }

    /// Seals a thread's chunk, whose last event was at `latest`, and gives the thread an empty one.
    pub(super) fn next_chunk(&mut self, thread: Track, latest: u64) -> Arc<Chunk> {
        let full = self.filling.get(&thread).cloned();
        let chunk = full.and_then(|full| self.seal(full, latest)).unwrap_or_else(|| Arc::new(Chunk::new()));
        self.filling.entry(thread).and_modify(|piece| piece.chunk = chunk.clone());
        chunk
    }

    /// Adds a chunk that will not grow, and enforces the cap. Returns a chunk that this has freed, emptied.
    fn seal(&mut self, piece: Piece, latest: u64) -> Option<Arc<Chunk>> {
        self.sealed.push_back((piece.so_far(), latest));
        let excess = self.sealed.len().saturating_sub(CAP.load(Ordering::Relaxed) / chunk::BYTES);
        let mut freed = None;
        for (oldest, latest) in self.sealed.drain(..excess) {
            self.dropped += oldest.chunk.shown() as u64;
            self.dropped_until = self.dropped_until.max(latest);
            freed = Some(oldest.chunk);
        }
        // A snapshot may still be reading it.
        Arc::get_mut(freed.as_mut()?)?.clear();
        freed
    }

    /// Names beyond [`MAX_NAMES`] share a number.
    pub(super) fn intern(&mut self, name: Name) -> u32 {
        *self.numbers.entry(name).or_insert_with(|| {
            self.names.push(name);
            self.names.len().min(MAX_NAMES) as u32 - 1
        })
    }

    /// Everything up to now. Shares the chunks rather than copying them.
    pub(super) fn timeline(&self) -> Timeline {
        let end = self.clock.now().max(self.dropped_until);
        let mut workers = workers::all();
        workers.extend(&self.past_workers);
        workers.sort_by_key(|worker| worker.id);
        let sealed = self.sealed.iter().map(|(piece, _)| piece.clone());
        let pieces = sealed.chain(self.filling.values().cloned().map(Piece::so_far)).collect();
        Timeline { start: self.dropped_until, end, dropped: self.dropped, names: self.names.clone(), workers, pieces }
    }
}
