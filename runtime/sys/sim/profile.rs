//! Where virtual time went.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::hash::{BuildHasherDefault, Hasher};
use std::panic::Location;
use std::time::Duration;

use super::machine::{Place, Time, span};

/// What a core can spend time on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// What jobs declared.
    Work,
    /// The runtime's own instructions.
    Code,
    /// Locked instructions and full fences.
    Locked,
    /// Reading the clock.
    Clock,
    /// Cache lines on their way.
    Miss,
    /// Waiting for a turn at a cache line.
    Queue,
    /// Waiting for the holder of a lock.
    LockWait,
    /// Waking other threads.
    WakeCall,
    /// Calling the process-wide fence, and being interrupted by it.
    Fence,
    /// Spinning while nothing changes.
    Spin,
    /// Between being woken and running.
    WakeDelay,
    /// Parked or sleeping.
    Asleep,
}

impl Kind {
    /// Every kind, in the order of a printed profile.
    pub const ALL: [Self; 12] = {
        use Kind::*;
        [Work, Code, Locked, Clock, Miss, Queue, LockWait, WakeCall, Fence, Spin, WakeDelay, Asleep]
    };
}

/// What the accesses on one line of source code have cost.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Site {
    /// The file and the line.
    pub place: String,
    /// How many missed the cache.
    pub misses: u64,
    /// Their share of [`Kind::Miss`].
    pub missing: Duration,
    /// Their share of [`Kind::Queue`].
    pub queueing: Duration,
    /// Their share of [`Kind::LockWait`].
    pub lock_wait: Duration,
}

impl Site {
    fn total(&self) -> Duration {
        self.missing + self.queueing + self.lock_wait
    }
}

/// The time of all cores together. It prints as two tables; the precision, as in `{:.20}`, is the number of sites.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    times: [Time; Kind::ALL.len()],
    /// The costliest first.
    pub sites: Vec<Site>,
    /// How often a sleeping thread was woken.
    pub wakes: u64,
    /// How often the process-wide fence was called.
    pub fences: u64,
}

impl Profile {
    /// The time spent on one kind of thing.
    pub fn time(&self, kind: Kind) -> Duration {
        span(self.times[kind as usize])
    }

    /// The time for which cores ran.
    pub fn cpu(&self) -> Duration {
        span(self.times[..Kind::WakeDelay as usize].iter().sum())
    }
}

impl fmt::Display for Profile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let total = span(self.times.iter().sum());
        let percent = |time: Duration| 100.0 * time.div_duration_f64(total);
        writeln!(f, "{total:.1?} of simulated core time, {} wakes, {} process-wide fences", self.wakes, self.fences)?;
        for kind in Kind::ALL.into_iter().filter(|&kind| self.times[kind as usize] != 0) {
            writeln!(f, "  {:6.2}%  {kind:?}", percent(self.time(kind)))?;
        }
        writeln!(f, "     Miss   Queue LockWait    misses")?;
        for site in self.sites.iter().take(f.precision().unwrap_or(10)) {
            let [missing, queueing, lock_wait] = [site.missing, site.queueing, site.lock_wait].map(percent);
            writeln!(f, "  {missing:6.2}% {queueing:6.2}%  {lock_wait:6.2}% {:9}  {}", site.misses, site.place)?;
        }
        Ok(())
    }
}

/// A [`Profile`] in the making.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) times: [Time; Kind::ALL.len()],
    /// By the address of the location.
    sites: HashMap<usize, (Place, SiteTally), BuildHasherDefault<AddressHasher>>,
    pub(super) wakes: u64,
    pub(super) fences: u64,
}

#[derive(Default)]
pub(super) struct SiteTally {
    pub(super) misses: u64,
    pub(super) missing: Time,
    pub(super) queueing: Time,
    pub(super) lock_wait: Time,
}

impl Tally {
    pub(super) fn site(&mut self, place: Place) -> &mut SiteTally {
        &mut self.sites.entry(std::ptr::from_ref::<Location<'_>>(place).addr()).or_insert((place, <_>::default())).1
    }

    pub(super) fn finish(self) -> Profile {
        let mut lines = BTreeMap::<_, Site>::new();
        for (place, tally) in self.sites.into_values() {
            let site = lines.entry((place.file(), place.line())).or_default();
            site.misses += tally.misses;
            site.missing += span(tally.missing);
            site.queueing += span(tally.queueing);
            site.lock_wait += span(tally.lock_wait);
        }
        let named = |((file, line), site): ((&str, u32), Site)| {
            let file = file.rfind("runtime/").map_or(file, |start| &file[start..]);
            Site { place: format!("{file}:{line}"), ..site }
        };
        let mut sites: Vec<_> = lines.into_iter().map(named).collect();
        sites.sort_by_key(|site| Reverse(site.total()));
        Profile { times: self.times, sites, wakes: self.wakes, fences: self.fences }
    }
}

/// One multiplication, since every miss looks up its site.
#[derive(Default)]
struct AddressHasher(u64);

impl Hasher for AddressHasher {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_usize(byte.into()));
    }

    fn write_usize(&mut self, word: usize) {
        self.0 = (self.0 ^ word as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(32);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}
