//! What the recorder records, and how an event is packed into words.
//!
//! The first word has the time and the kind. A job that runs once, as the child of a fork, takes four words.

/// The number of a row of the timeline, unique in the process. Zero is no track.
pub(super) type Track = u32;

/// The most words that an event takes.
pub(super) const LONGEST: usize = 5;

/// An event, told by its thread and its time, of which it keeps enough bits for almost five hours. The default is none.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Point(pub(crate) u64);

impl Point {
    const THREAD_BITS: u32 = 19;
    const TIME_SHIFT: u32 = Self::THREAD_BITS + 1;

    /// It is odd, unlike the address of a job.
    #[inline(always)]
    pub(super) fn new(thread: Track, time: u64) -> Self {
        Self(time << Self::TIME_SHIFT | u64::from(Self::short(thread)) << 1 | 1)
    }

    /// As much of a thread's own track as a point keeps.
    #[inline(always)]
    pub(super) fn short(thread: Track) -> u32 {
        thread % (1 << Self::THREAD_BITS)
    }

    #[inline(always)]
    pub(super) fn is_some(self) -> bool {
        self.0 & 1 != 0
    }

    pub(super) fn thread(self) -> u32 {
        Self::short((self.0 >> 1) as Track)
    }

    /// How much later than `time` it is. If it is earlier, that is hours.
    #[inline(always)]
    pub(super) fn ahead_of(self, time: u64) -> u64 {
        self.0.wrapping_sub(time << Self::TIME_SHIFT) >> Self::TIME_SHIFT
    }

    /// Its time, given one that is less than two hours from it.
    #[inline(always)]
    pub(super) fn time(self, near: u64) -> u64 {
        let ahead = (self.0 >> Self::TIME_SHIFT).wrapping_sub(near) << Self::TIME_SHIFT;
        near.saturating_add_signed(ahead as i64 >> Self::TIME_SHIFT)
    }
}

/// Jobs that something waits for together: the children of one fork, or a job and all that it schedules.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Family(pub(super) u64);

impl Family {
    /// That of the job, or the blocking call, at this address.
    #[inline(always)]
    pub(crate) fn of(job: usize) -> Self {
        Self(job as u64)
    }
}

impl From<Point> for Family {
    /// The children of the fork at this point. If it is no fork, the family stands for the event itself.
    #[inline(always)]
    fn from(point: Point) -> Self {
        Self(point.0)
    }
}

/// Why a run of a job could begin.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) enum Why {
    /// It was forked, scheduled or spawned.
    #[default]
    Started,
    /// What it follows has finished: it is a graph's node or a continuation.
    Followed,
    /// Its children have finished.
    Joined,
    Woken,
    /// It had yielded, moved or given way.
    Yielded,
}

/// The start of a job's slice.
#[derive(Clone, Copy)]
pub(super) struct Run {
    pub track: Track,
    /// An index into the recording's names, as in the other events.
    pub name: u32,
    pub why: Why,
    pub is_background: bool,
    pub is_bound: bool,
    pub id: Option<u64>,
    /// The event that made it ready. With [`Why::Joined`], its own fork.
    pub cause: Point,
    /// The end of its last run.
    pub previous: Point,
}

#[derive(Clone, Copy)]
pub(super) enum Event {
    Run(Run),
    Zone {
        track: Track,
        name: u32,
    },
    Sleep {
        track: Track,
    },
    /// The innermost of those three ends. If that is a job's last run, the job counts in this family.
    End(Family),
    /// The same, for a job whose family is its cause.
    EndOfChild,
    Mark {
        track: Track,
        name: u32,
        number: u64,
    },
    Counter {
        name: u32,
        value: f64,
    },
    /// The running code begins to wait.
    Fork,
    /// It goes on after this family.
    Join(Family),
    /// It makes a job ready, and goes on.
    Signal,
    /// The family `from` has finished, and counts in `into`.
    Close {
        from: Family,
        into: Family,
    },
    /// Stands for both of these events.
    Merge(Point, Point),
}

const KIND_BITS: u32 = 4;
/// How many names a recording can tell apart.
pub(super) const MAX_NAMES: usize = 1 << 24;

// The low byte of the word that has a track and a name. Its lowest bits are the `Why`.
const WHY: u64 = 7;
const BACKGROUND: u64 = 1 << 3;
const BOUND: u64 = 1 << 4;
const HAS_ID: u64 = 1 << 5;
const HAS_PREVIOUS: u64 = 1 << 6;

impl Event {
    /// Whether it shows on the timeline, and so counts as dropped if the cap drops it.
    #[inline(always)]
    pub(super) fn is_shown(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Zone { .. } | Self::Sleep { .. } | Self::Mark { .. } | Self::Counter { .. })
    }

    #[inline(always)]
    pub(super) fn encode(self, time: u64, mut put: impl FnMut(u64)) {
        let place = |track: Track, name: u32| u64::from(track) << 32 | u64::from(name) << 8;
        let mut put_event = |kind: u64, words: &[u64]| {
            put(time << KIND_BITS | kind);
            words.iter().for_each(|&word| put(word));
        };
        match self {
            Self::Run(run) => {
                let flags = run.why as u64
                    | (u64::from(run.is_background) * BACKGROUND)
                    | (u64::from(run.is_bound) * BOUND)
                    | (u64::from(run.id.is_some()) * HAS_ID)
                    | (u64::from(run.previous.is_some()) * HAS_PREVIOUS);
                put_event(0, &[place(run.track, run.name) | flags, run.cause.0]);
                if let Some(id) = run.id {
                    put(id);
                }
                if run.previous.is_some() {
                    put(run.previous.0);
                }
            }
            Self::Zone { track, name } => put_event(1, &[place(track, name)]),
            Self::Sleep { track } => put_event(2, &[place(track, 0)]),
            Self::End(Family(0)) => put_event(3, &[]),
            Self::End(family) => put_event(4, &[family.0]),
            Self::EndOfChild => put_event(5, &[]),
            Self::Mark { track, name, number } => put_event(6, &[place(track, name), number]),
            Self::Counter { name, value } => put_event(7, &[place(0, name), value.to_bits()]),
            Self::Fork => put_event(8, &[]),
            Self::Join(family) => put_event(9, &[family.0]),
            Self::Signal => put_event(10, &[]),
            Self::Close { from, into } => put_event(11, &[from.0, into.0]),
            Self::Merge(first, second) => put_event(12, &[first.0, second.0]),
        }
    }

    /// The next event and its time.
    #[inline]
    pub(super) fn decode(words: &mut impl Iterator<Item = u64>) -> Option<(u64, Self)> {
        let head = words.next()?;
        let kind = head % (1 << KIND_BITS);
        let place = if matches!(kind, 0..=2 | 6 | 7) { words.next()? } else { 0 };
        let (track, name) = ((place >> 32) as Track, place as u32 >> 8);
        let event = match kind {
            0 => Self::Run(Run {
                track,
                name,
                why: *[Why::Started, Why::Followed, Why::Joined, Why::Woken, Why::Yielded]
                    .get((place & WHY) as usize)?,
                is_background: place & BACKGROUND != 0,
                is_bound: place & BOUND != 0,
                cause: Point(words.next()?),
                id: if place & HAS_ID != 0 { words.next() } else { None },
                previous: Point(if place & HAS_PREVIOUS != 0 { words.next()? } else { 0 }),
            }),
            1 => Self::Zone { track, name },
            2 => Self::Sleep { track },
            3 => Self::End(Family(0)),
            4 => Self::End(Family(words.next()?)),
            5 => Self::EndOfChild,
            6 => Self::Mark { track, name, number: words.next()? },
            7 => Self::Counter { name, value: f64::from_bits(words.next()?) },
            8 => Self::Fork,
            9 => Self::Join(Family(words.next()?)),
            10 => Self::Signal,
            11 => Self::Close { from: Family(words.next()?), into: Family(words.next()?) },
            _ => Self::Merge(Point(words.next()?), Point(words.next()?)),
        };
        Some((head >> KIND_BITS, event))
    }
}

#[cfg(test)]
mod tests {
    use super::Point;

    #[test]
    fn a_point_keeps_its_time_across_the_wrap_of_its_bits() {
        const HOUR: u64 = 3_600_000_000_000;
        for time in [HOUR, (1 << 44) - 1, 1 << 44, 1 << 55] {
            let point = Point::new(7, time);
            assert_eq!([time - HOUR, time, time + HOUR].map(|near| point.time(near)), [time; 3]);
            assert_eq!(point.thread(), 7);
        }
    }
}
