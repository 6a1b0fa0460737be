//! The calling thread's end of the recorder. An event costs a clock read and a few plain stores.

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use super::chunk::Chunk;
use super::event::{Event, Family, Point, Run, Track, Why};
use super::name::{Key, Name};
use super::notes::Label;
use super::recorder::{self, Recorder, Recording};
use super::workers::{self, per_real_or_simulated_thread};
use crate::sys::ticks::Clock;

const RECENT_NAMES: usize = 256;
/// The furthest that a cause's time is believed to be ahead of this thread's clock, in nanoseconds.
const MAX_SKEW: u64 = 100_000;

per_real_or_simulated_thread!(static WRITER: RefCell<Option<Writer>> = RefCell::new(None));

/// One thread's state in one recording.
struct Writer {
    serial: u64,
    clock: Clock,
    /// The track for what the thread does while it is not a worker.
    own_track: Track,
    chunk: Arc<Chunk>,
    /// The names that this thread has used.
    names: HashMap<Key, u32>,
    /// A direct-mapped cache of `names`. A look-up in the map would cost as much as a clock read.
    recent_names: Box<[(Key, u32); RECENT_NAMES]>,
    /// For the names that this thread has marked with, how often all threads have. `Relaxed`: they are only counts.
    marks: HashMap<u32, Arc<AtomicU64>>,
    /// The time of the latest event.
    latest: u64,
    /// How many slices of jobs are open.
    depth: usize,
    /// The open zones, innermost last: when each began, and at which depth.
    zones: Vec<(u64, usize)>,
}

/// An open slice of a job.
#[must_use]
pub(super) struct Slice {
    serial: NonZeroU64,
}

/// Records an event that names nothing and opens nothing.
#[inline(always)]
pub(super) fn log(event: Event) -> Point {
    with_writer(|writer| writer.push(writer.now(), event)).unwrap_or_default()
}

/// The same, but unless `is_later` it takes the last event's time, which spares a reading of the clock.
#[inline(always)]
pub(super) fn log_at(is_later: bool, event: Event) {
    with_writer(|writer| writer.push(if is_later { writer.now() } else { writer.latest + 1 }, event));
}

/// Makes all further events later than now.
pub(super) fn pass_time() {
    with_writer(|writer| writer.latest = writer.now());
}

#[inline(always)]
pub(super) fn begin(label: Label, why: Why, cause: Point, previous: Point) -> Option<Slice> {
    with_writer(|writer| {
        let Label { name, id, is_background, is_bound } = label;
        let run =
            Run { track: writer.track(), name: writer.number(name), why, is_background, is_bound, id, cause, previous };
        let mut time = writer.now();
        // Even with a coarse clock, an effect is later than its cause.
        for point in [cause, previous] {
            let ahead = point.ahead_of(time);
            if ahead < MAX_SKEW && point.is_some() {
                time += ahead + 1;
            }
        }
        writer.push(time, Event::Run(run));
        writer.depth += 1;
        NonZeroU64::new(writer.serial).map(|serial| Slice { serial })
    })?
}

impl Slice {
    /// Ends it with this event, after any zone that the job has left open.
    #[inline(always)]
    pub(super) fn end(self, event: Event) -> Point {
        let end = |writer: &mut Writer| {
            (writer.serial == self.serial.get()).then(|| {
                while writer.zones.last().is_some_and(|&(_, depth)| depth == writer.depth) {
                    writer.end_zone();
                }
                writer.depth -= 1;
                writer.push(writer.now(), event)
            })
        };
        with_writer(end).flatten().unwrap_or_default()
    }
}

/// Gives the zone's start, which tells it from all others.
pub(super) fn begin_zone(name: &'static str) -> Point {
    let begin = |writer: &mut Writer| {
        let event = Event::Zone { track: writer.track(), name: writer.number(Name::given(name)) };
        let time = writer.now();
        writer.zones.push((time, writer.depth));
        writer.push(time, event)
    };
    with_writer(begin).unwrap_or_default()
}

/// Ends a zone and those inside it, unless it has ended, or another job is running inside it.
pub(super) fn end_zone(start: Point) {
    with_writer(|writer| {
        let is_it =
            |&(time, depth): &(u64, usize)| Point::new(writer.own_track, time) == start && depth == writer.depth;
        let outer = writer.zones.iter().rposition(is_it).unwrap_or(usize::MAX);
        while writer.zones.len() > outer {
            writer.end_zone();
        }
    });
}

pub(super) fn mark(name: &'static str) {
    with_writer(|writer| {
        let name = writer.number(Name::given(name));
        if !writer.marks.contains_key(&name) {
            let count = writer.shared(|recording| recording.marks.entry(name).or_default().clone());
            writer.marks.insert(name, count.unwrap_or_default());
        }
        let number = writer.marks[&name].fetch_add(1, Ordering::Relaxed);
        writer.push(writer.now(), Event::Mark { track: writer.track(), name, number });
    });
}

pub(super) fn counter(name: &'static str, value: f64) {
    with_writer(|writer| {
        let name = writer.number(Name::given(name));
        writer.push(writer.now(), Event::Counter { name, value });
    });
}

/// Starts a sleep, and returns the serial number of the recording that saw it start.
pub(super) fn fall_asleep() -> Option<u64> {
    with_writer(|writer| {
        writer.push(writer.now(), Event::Sleep { track: writer.track() });
        writer.serial
    })
}

/// Ends a sleep, given what [`fall_asleep`] returned.
pub(super) fn wake(began_in: Option<u64>) {
    with_writer(|writer| {
        if began_in != Some(writer.serial) {
            // This recording started during the sleep.
            writer.push(writer.latest + 1, Event::Sleep { track: writer.track() });
        }
        writer.push(writer.now(), Event::End(Family::default()));
    });
}

/// Calls `f`, unless no recording is on or the thread's locals are gone.
#[inline(always)]
fn with_writer<T>(f: impl FnOnce(&mut Writer) -> T) -> Option<T> {
    let serial = recorder::serial();
    if serial == 0 {
        return None;
    }
    let call = |slot: &RefCell<Option<Writer>>| {
        // Already borrowed only if an allocator that the recorder called records something.
        let mut slot = slot.try_borrow_mut().ok()?;
        if slot.as_ref().is_none_or(|writer| writer.serial != serial) {
            Writer::renew(&mut slot);
        }
        slot.as_mut().map(f)
    };
    WRITER.try_with(call).ok().flatten()
}

impl Writer {
    /// Replaces a writer of an earlier recording with one for the present one.
    #[cold]
    fn renew(slot: &mut Option<Self>) {
        *slot = Recorder::lock().recording().map(|recording| {
            let (own_track, chunk) = recording.add_thread();
            Self {
                serial: recording.serial,
                clock: recording.clock,
                own_track,
                chunk,
                names: HashMap::new(),
                recent_names: Box::new([(Key::default(), 0); RECENT_NAMES]),
                marks: HashMap::new(),
                latest: recording.start,
                depth: 0,
                zones: Vec::new(),
            }
        });
    }

    /// The time, made later than the last event's so that even a coarse clock leaves no doubt about nesting.
    #[inline(always)]
    fn now(&self) -> u64 {
        self.clock.now().max(self.latest + 1)
    }

    #[inline(always)]
    fn track(&self) -> Track {
        workers::current_track().unwrap_or(self.own_track)
    }

    #[inline(always)]
    fn number(&mut self, name: Name) -> u32 {
        match self.recent_names[cache_slot(name.key())] {
            (key, number) if key == name.key() => number,
            _ => self.intern(name),
        }
    }

    #[inline(never)]
    fn end_zone(&mut self) {
        self.zones.pop();
        self.push(self.now(), Event::End(Family::default()));
    }

    #[inline(always)]
    fn push(&mut self, time: u64, event: Event) -> Point {
        if self.chunk.is_full() && !self.next_chunk() {
            return Point::default();
        }
        self.chunk.push(time, event);
        self.latest = time;
        Point::new(self.own_track, time)
    }

    #[cold]
    fn intern(&mut self, name: Name) -> u32 {
        let key = name.key();
        // If the recording has stopped, the event is later than its end and will not be read.
        let number = self.names.get(&key).copied().or_else(|| self.shared(|it| it.intern(name.shown())));
        let Some(number) = number else { return 0 };
        self.names.insert(key, number);
        self.recent_names[cache_slot(key)] = (key, number);
        number
    }

    /// Fails if the recording has stopped.
    #[cold]
    fn next_chunk(&mut self) -> bool {
        let next = self.shared(|recording| recording.next_chunk(self.own_track, self.latest));
        next.map(|chunk| self.chunk = chunk).is_some()
    }

    /// Calls `f` under the lock, if this writer's recording is still on.
    fn shared<T>(&self, f: impl FnOnce(&mut Recording) -> T) -> Option<T> {
        Recorder::lock().recording().filter(|recording| recording.serial == self.serial).map(f)
    }
}

impl Drop for Writer {
    /// Brings an ending thread's chunk under the cap.
    fn drop(&mut self) {
        recorder::remove_thread_without_waiting(self.serial, self.own_track, self.latest);
    }
}

/// Fibonacci hashing: the top bits of the product depend on all bits of the addresses.
#[inline(always)]
fn cache_slot((text, _, origin): Key) -> usize {
    (((text ^ origin << 1) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_NAMES.ilog2())) as usize
}
