//! A recording up to some moment, read as each thread's events or as slices.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::chunk::Chunk;
use super::event::{Event, Track};
use super::name::Name;
use super::workers::Worker;

#[derive(Clone, Default)]
pub(super) struct Timeline {
    /// No event after this time is missing.
    pub start: u64,
    pub end: u64,
    /// How many events the cap has dropped.
    pub dropped: u64,
    pub names: Vec<Name>,
    /// Sorted by runtime and index.
    pub workers: Vec<Worker>,
    /// Those of one thread are in order.
    pub pieces: Vec<Piece>,
}

/// The start of a chunk, or all of it.
#[derive(Clone)]
pub(super) struct Piece {
    /// The own track and the name of the thread that wrote it.
    pub thread: Track,
    pub name: Arc<str>,
    pub chunk: Arc<Chunk>,
    pub len: usize,
}

impl Piece {
    pub(super) fn so_far(self) -> Self {
        Self { len: self.chunk.len(), ..self }
    }
}

/// What one thread has recorded.
pub(super) struct Log<'a> {
    pub track: Track,
    pub name: &'a str,
    pieces: Vec<&'a Piece>,
    end: u64,
}

impl<'a> Log<'a> {
    /// In order, each later than the last. The first may end slices whose starts have been dropped.
    pub(super) fn events(self) -> impl Iterator<Item = (u64, Event)> + 'a {
        let events = self.pieces.into_iter().flat_map(|piece| piece.chunk.read(piece.len));
        events.take_while(move |&(time, _)| time <= self.end)
    }
}

/// A slice, or a mark or a counter's value, which have no length.
#[derive(Clone, Copy)]
pub(super) struct Slice {
    /// The event that began it.
    pub event: Event,
    pub start: u64,
    pub end: u64,
}

impl Timeline {
    /// By the threads' own tracks.
    pub(super) fn logs(&self) -> Vec<Log<'_>> {
        let mut logs = BTreeMap::new();
        for piece in &self.pieces {
            let new = || Log { track: piece.thread, name: &piece.name, pieces: Vec::new(), end: self.end };
            logs.entry(piece.thread).or_insert_with(new).pieces.push(piece);
        }
        logs.into_values().collect()
    }

    /// Each worker's track, and what it is called.
    pub(super) fn worker_names(&self) -> Vec<(Track, String)> {
        let runtimes: Vec<_> = self.workers.chunk_by(|a, b| a.id.runtime == b.id.runtime).collect();
        let prefix = |number| if runtimes.len() > 1 { format!("runtime {number} ") } else { String::new() };
        let numbered = (1..).zip(&runtimes).flat_map(|(number, workers)| workers.iter().map(move |it| (number, it)));
        numbered
            .map(|(number, worker)| (worker.track, format!("{}worker {}", prefix(number), worker.id.index)))
            .collect()
    }

    /// Visits every slice, cut to the timeline's span, and returns how many events were dropped.
    ///
    /// A quiet thread's chunks reach further back than a busy one's. What they hold from before `start` is dropped too,
    /// since the busy thread would look idle beside it.
    pub(super) fn for_each<E>(&self, mut visit: impl FnMut(Slice) -> Result<(), E>) -> Result<u64, E> {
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
        for log in self.logs() {
            let (mut open, mut latest) = (Vec::new(), None);
            let mut note = |latest: Option<(Track, (u64, bool))>| {
                let (track, new) = latest?;
                last.entry(track).and_modify(|old| *old = new.max(*old)).or_insert(new);
                Some(())
            };
            for (time, event) in log.events() {
                let track = match event {
                    Event::Mark { .. } | Event::Counter { .. } => {
                        emit(Slice { event, start: time, end: time })?;
                        track_of(event)
                    }
                    Event::Run(_) | Event::Zone { .. } | Event::Sleep { .. } => {
                        open.push(Slice { event, start: time, end: self.end });
                        track_of(event)
                    }
                    Event::End(_) | Event::EndOfChild => {
                        let Some(slice) = open.pop() else { continue };
                        emit(Slice { end: time, ..slice })?;
                        track_of(slice.event)
                    }
                    _ => continue,
                };
                let Some(track) = track else { continue };
                note(latest.replace((track, (time, matches!(event, Event::Sleep { .. })))).filter(|it| it.0 != track));
            }
            note(latest);
            open.into_iter().try_for_each(&mut emit)?;
        }

        // A worker that has slept since before the recording has logged nothing.
        for &Worker { track, .. } in self.workers.iter().filter(|worker| worker.asleep) {
            let (time, logged) = last.get(&track).copied().unwrap_or((self.start, false));
            if !logged && time < self.end {
                emit(Slice { event: Event::Sleep { track }, start: time + 1, end: self.end })?;
            }
        }
        Ok(dropped)
    }
}

/// The track on which an event shows, if it does on a thread's or a worker's.
pub(super) fn track_of(event: Event) -> Option<Track> {
    match event {
        Event::Run(run) => Some(run.track),
        Event::Zone { track, .. } | Event::Sleep { track } | Event::Mark { track, .. } => Some(track),
        _ => None,
    }
}
