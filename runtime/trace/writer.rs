//! The calling thread's end of the recorder. An event costs a clock read and a few plain stores.

use std::cell::RefCell;
use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Instant;

use super::chunk::{Cause, Chunk, Event, Kind, Track};
use super::label::{Key, Label, Name};
use super::recorder::{self, Recorder, Recording};
use super::workers;

const RECENT_NAMES: usize = 256;

thread_local! {
    static WRITER: RefCell<Option<Writer>> = const { RefCell::new(None) };
}

/// One thread's state in one recording.
struct Writer {
    serial: u64,
    epoch: Instant,
    /// The track for what the thread does while it is not a worker.
    own_track: Track,
    chunk: Arc<Chunk>,
    /// The names that this thread has used, by [`Name::key`].
    names: HashMap<Key, u32>,
    /// A direct-mapped cache of `names`. A look-up in the map would cost as much as a clock read.
    recent_names: Box<[(Key, u32); RECENT_NAMES]>,
    /// The time of the latest event.
    latest: u64,
    /// The open job slices, innermost last.
    open: Vec<Cause>,
    /// The job slice that ended last.
    ended: Cause,
}

/// An open job slice. Dropping it ends it.
pub(super) struct Slice {
    serial: NonZeroU64,
}

#[inline]
pub(super) fn begin(label: Label, cause: Cause) -> Option<Slice> {
    with_writer(|writer| {
        let mut event = writer.event(Kind::Job, label.best_name());
        event.id = label.id;
        event.cause = (cause.track != 0 && cause.track != event.track).then_some(cause);
        let time = writer.now();
        writer.push(time, Some(event));
        writer.open.push(Cause { track: event.track, time });
        NonZeroU64::new(writer.serial).map(|serial| Slice { serial })
    })?
}

impl Drop for Slice {
    #[inline]
    fn drop(&mut self) {
        with_writer(|writer| {
            if writer.serial == self.serial.get() {
                writer.end();
                writer.ended = writer.open.pop().unwrap_or_default();
            }
        });
    }
}

#[inline]
pub(super) fn cause() -> Cause {
    let innermost = |writer: &mut Writer| *writer.open.last().unwrap_or(&writer.ended);
    workers::current_track().and_then(|_| with_writer(innermost)).unwrap_or_default()
}

pub(super) fn mark(name: &'static str) {
    with_writer(|writer| {
        let event = writer.event(Kind::Mark, Name::Given(name));
        writer.push(writer.now(), Some(event));
    });
}

/// Starts a sleep, and returns the serial number of the recording that saw it start.
pub(super) fn fall_asleep() -> Option<u64> {
    with_writer(|writer| {
        writer.sleep_from(writer.now());
        writer.serial
    })
}

/// Ends a sleep, given what [`fall_asleep`] returned.
pub(super) fn wake(began_in: Option<u64>) {
    with_writer(|writer| {
        if began_in != Some(writer.serial) {
            // This recording started during the sleep.
            writer.sleep_from(writer.latest + 1);
        }
        writer.end();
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
        // Already borrowed only if an allocator that the recorder called marks an instant.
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
        let writer = Recorder::lock().recording().map(|recording| {
            let (own_track, chunk) = recording.add_thread();
            Self {
                serial: recording.serial,
                epoch: recording.epoch,
                own_track,
                chunk,
                names: HashMap::new(),
                recent_names: Box::new([(Key::default(), 0); RECENT_NAMES]),
                latest: recording.start,
                open: Vec::with_capacity(64),
                ended: Cause::default(),
            }
        });
        // The old writer's destructor takes the lock, which has been released by now.
        *slot = writer;
    }

    /// The time, made later than the last event's so that even a coarse clock leaves no doubt about nesting.
    #[inline(always)]
    fn now(&self) -> u64 {
        recorder::nanos_since(self.epoch).max(self.latest + 1)
    }

    #[inline(always)]
    fn event(&mut self, kind: Kind, name: Name) -> Event {
        let name = match self.recent_names[cache_slot(name.key())] {
            (key, number) if key == name.key() => number,
            _ => self.intern(name),
        };
        Event { kind, track: workers::current_track().unwrap_or(self.own_track), name, id: None, cause: None }
    }

    fn sleep_from(&mut self, time: u64) {
        let track = workers::current_track().unwrap_or(self.own_track);
        self.push(time, Some(Event { kind: Kind::Sleep, track, name: 0, id: None, cause: None }));
    }

    #[inline(always)]
    fn end(&mut self) {
        self.push(self.now(), None);
    }

    #[inline(always)]
    fn push(&mut self, time: u64, event: Option<Event>) {
        if self.chunk.is_full() && !self.next_chunk() {
            return;
        }
        self.chunk.push(time, event);
        self.latest = time;
    }

    #[cold]
    fn intern(&mut self, name: Name) -> u32 {
        let key = name.key();
        // If the recording has stopped, the event is later than its end and will not be read.
        let number = self.names.get(&key).copied().or_else(|| self.shared(|it| it.intern(name))).unwrap_or(0);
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
        recorder::seal_without_waiting(self.serial, self.own_track, self.latest);
    }
}

/// Fibonacci hashing: the top bits of the product depend on all bits of the address.
#[inline(always)]
fn cache_slot((address, _): Key) -> usize {
    ((address as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_NAMES.ilog2())) as usize
}
