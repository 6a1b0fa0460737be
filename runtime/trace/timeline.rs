//! Turns the events of a recording into slices.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::chunk::{Chunk, Event, Kind, Track};
use super::label::Name;
use super::workers::Worker;

/// A recording up to some moment.
pub(super) struct Snapshot {
    pub path: PathBuf,
    /// No event after this time is missing.
    pub start: u64,
    pub end: u64,
    /// How many events the cap has dropped.
    pub dropped: u64,
    pub names: Vec<Name>,
    /// Sorted by runtime and index.
    pub workers: Vec<Worker>,
    /// By the thread's own track.
    pub threads: BTreeMap<Track, ThreadLog>,
}

pub(super) struct ThreadLog {
    pub name: String,
    /// In order. The first may lack the starts of slices that it ends.
    pub chunks: Vec<Arc<Chunk>>,
}

/// A slice, or a mark of no length.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    pub event: Event,
    pub start: u64,
    pub end: u64,
}

impl Snapshot {
    /// Visits every slice, cut to the snapshot's time, and returns how many events were dropped.
    ///
    /// A quiet thread's chunks reach further back than a busy one's. What they hold from before `start` is dropped too,
    /// since the busy thread would look idle beside it.
    pub(super) fn for_each(&self, mut visit: impl FnMut(Slice) -> io::Result<()>) -> io::Result<u64> {
        let mut dropped = self.dropped;
        let mut emit = |slice: Slice| {
            if slice.end <= self.start {
                dropped += 1;
                return Ok(());
            }
            visit(Slice { start: slice.start.max(self.start), ..slice })
        };

        // For each track, when its last event was and whether that began a sleep.
        let mut last = HashMap::new();
        for thread in self.threads.values() {
            let mut open = Vec::new();
            let entries = thread.chunks.iter().flat_map(|chunk| chunk.read());
            for (time, event) in entries.take_while(|&(time, _)| time <= self.end) {
                if let Some(event) = event {
                    last.insert(event.track, (time, event.kind == Kind::Sleep));
                    match event.kind {
                        Kind::Mark => emit(Slice { event, start: time, end: time })?,
                        Kind::Job | Kind::Sleep => open.push(Slice { event, start: time, end: self.end }),
                    }
                } else if let Some(slice) = open.pop() {
                    last.insert(slice.event.track, (time, false));
                    emit(Slice { end: time, ..slice })?;
                }
            }
            open.into_iter().try_for_each(&mut emit)?;
        }

        // A worker that has slept since before the recording has logged nothing.
        for &Worker { track, .. } in self.workers.iter().filter(|worker| worker.asleep) {
            let (time, logged) = last.get(&track).copied().unwrap_or((self.start, false));
            if !logged && time < self.end {
                let event = Event { kind: Kind::Sleep, track, name: 0, id: None, cause: None };
                emit(Slice { event, start: time + 1, end: self.end })?;
            }
        }
        Ok(dropped)
    }
}
