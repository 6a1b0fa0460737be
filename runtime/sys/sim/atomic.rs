//! Atomics with the size and the methods of std's, which charge for each use.
//!
//! Values are sequentially consistent: finding a missing ordering is loom's job. Costs are those of x86-64.

#![allow(dead_code, reason = "the runtime may use any of std's methods")]

use std::fmt;
use std::panic::Location;
use std::sync::atomic as real;
#[allow(unused_imports)]
pub(crate) use std::sync::atomic::{Ordering, compiler_fence};

use super::machine::{Machine, Place, Time, cost, is_running, step, try_with, with};
use super::profile::Kind;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Load,
    /// The core goes on while the line is on its way.
    Store,
    /// A locked instruction, which waits for the line and for earlier stores.
    Update,
}

/// What a core remembers of its latest accesses.
#[derive(Default)]
pub(super) struct Accesses {
    /// When its buffered stores have their lines.
    drained_at: Time,
    /// The loads that have missed since it last did anything but load. When one misses again it is in a loop over
    /// many lines, which a processor fetches side by side.
    missed: [Option<Place>; 4],
    misses: usize,
    pub(super) last_place: Option<Place>,
}

impl Accesses {
    #[inline(always)]
    pub(super) fn end_run_of_loads(&mut self) {
        self.misses = 0;
    }

    /// Notes a load that missed. True if it overlaps with an earlier one.
    fn overlaps(&mut self, place: Place) -> bool {
        let overlaps = self.missed.iter().take(self.misses).any(|&earlier| earlier == Some(place));
        if !overlaps {
            self.missed[self.misses % self.missed.len()] = Some(place);
            self.misses += 1;
        }
        overlaps
    }
}

/// Charges for an access, which the caller then makes before any other thread runs. Free outside a run.
#[inline(never)]
pub(super) fn access(address: usize, access: Access, place: Place) {
    if try_with(|machine| machine.try_hit(address, access, place)) == Some(false) {
        access_in_turn(address, access, place);
    }
}

#[inline(never)]
fn access_in_turn(address: usize, access: Access, place: Place) {
    step(|_| ());
    if with(|machine| machine.request(address, access, place)) {
        // The line changes hands when it arrives, so its last holder can use it until then.
        step(|_| ());
    }
    with(|machine| machine.receive(address, access));
}

impl Machine {
    /// Begins an access. True if that is all: it hits, is not locked, and no other thread comes first.
    #[inline(always)]
    fn try_hit(&mut self, address: usize, access: Access, place: Place) -> bool {
        self.charge_instructions(Kind::Code, self.access_cost);
        self.core().accesses.last_place = Some(place);
        let (me, line) = (self.me(), *self.lines.at(address));
        let hits = if access == Access::Load {
            line.holders & me != 0
        } else {
            self.core().accesses.end_run_of_loads();
            access == Access::Store && line.holders == me && line.is_modified
        };
        hits && !self.count_step()
    }

    /// Moves the clock on to when the access happens. True if it misses.
    fn request(&mut self, address: usize, access: Access, place: Place) -> bool {
        let (me, holders) = (self.me(), self.lines.at(address).holders);
        let misses = holders != 0 && if access == Access::Load { holders & me == 0 } else { holders != me };
        if misses {
            self.fetch(address, access, place);
        }
        if access == Access::Update {
            self.drain_stores(place);
        }
        misses
    }

    /// Queues for a line. A write occupies it for a whole transfer, and so does the first read after one. Further
    /// readers are served from a shared cache, one behind the other.
    #[inline(never)]
    fn fetch(&mut self, address: usize, access: Access, place: Place) {
        let (now, overlapped) = (self.now(), cost(self.sim.costs.overlapped));
        let transfer = self.vary(self.sim.costs.transfer);
        let line = self.lines.at(address);
        let start = line.free_at.max(now);
        let is_write = access != Access::Load;
        let was_modified = std::mem::replace(&mut line.is_modified, is_write);
        line.free_at = start + if is_write || was_modified { transfer } else { overlapped };

        let core = self.core();
        core.quiet_since = None;
        let missing = match access {
            Access::Load if core.accesses.overlaps(place) => overlapped,
            Access::Load | Access::Update => transfer,
            Access::Store => {
                core.accesses.drained_at = core.accesses.drained_at.max(start + transfer);
                0
            }
        };
        self.charge(Kind::Queue, start - now);
        self.charge(Kind::Miss, missing);
        let site = self.tally.site(place);
        site.misses += 1;
        site.queueing += start - now;
        site.missing += missing;
    }

    fn drain_stores(&mut self, place: Place) {
        let left = self.core().accesses.drained_at.saturating_sub(self.now());
        if left != 0 {
            self.charge(Kind::Miss, left);
            self.tally.site(place).missing += left;
        }
        self.charge_instructions(Kind::Locked, cost(self.sim.costs.locked));
    }

    #[inline(always)]
    fn receive(&mut self, address: usize, access: Access) {
        let me = self.me();
        let line = self.lines.at(address);
        if access == Access::Load {
            line.holders |= me;
        } else {
            line.is_modified = true;
            let others = std::mem::replace(&mut line.holders, me) & !me;
            if others != 0 {
                self.disturb(others);
            }
        }
    }
}

#[track_caller]
pub(crate) fn fence(order: Ordering) {
    let place = Location::caller();
    if order == Ordering::SeqCst && is_running() {
        step(|machine| {
            machine.core().accesses.end_run_of_loads();
            machine.drain_stores(place);
        });
    }
}

/// Methods that are one locked instruction.
macro_rules! updates {
    ($value:ty: $($method:ident)*) => {$(
        #[track_caller]
        pub(crate) fn $method(&self, value: $value, order: Ordering) -> $value {
            self.charged(Access::Update).$method(value, order)
        }
    )*};
}

macro_rules! atomic {
    ($name:ident $(<$generic:ident>)?, $value:ty: $($update:ident)*) => {
        #[repr(transparent)]
        pub(crate) struct $name$(<$generic>)?(real::$name$(<$generic>)?);

        impl$(<$generic>)? $name$(<$generic>)? {
            pub(crate) const fn new(value: $value) -> Self {
                Self(real::$name::new(value))
            }

            #[track_caller]
            fn charged(&self, kind: Access) -> &real::$name$(<$generic>)? {
                access(self.0.as_ptr().addr(), kind, Location::caller());
                &self.0
            }

            pub(super) fn uncharged(&self) -> &real::$name$(<$generic>)? {
                &self.0
            }

            #[track_caller]
            pub(crate) fn load(&self, order: Ordering) -> $value {
                self.charged(Access::Load).load(order)
            }

            #[track_caller]
            pub(crate) fn store(&self, value: $value, order: Ordering) {
                self.charged(if order == Ordering::SeqCst { Access::Update } else { Access::Store }).store(value, order);
            }

            updates!($value: swap $($update)*);

            #[track_caller]
            pub(crate) fn compare_exchange(
                &self,
                old: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.charged(Access::Update).compare_exchange(old, new, success, failure)
            }

            #[track_caller]
            pub(crate) fn compare_exchange_weak(
                &self,
                old: $value,
                new: $value,
                success: Ordering,
                failure: Ordering,
            ) -> Result<$value, $value> {
                self.compare_exchange(old, new, success, failure)
            }

            #[track_caller]
            pub(crate) fn fetch_update(
                &self,
                success: Ordering,
                failure: Ordering,
                mut change: impl FnMut($value) -> Option<$value>,
            ) -> Result<$value, $value> {
                let mut old = self.load(failure);
                while let Some(new) = change(old) {
                    match self.compare_exchange(old, new, success, failure) {
                        Ok(old) => return Ok(old),
                        Err(other) => old = other,
                    }
                }
                Err(old)
            }

            pub(crate) fn get_mut(&mut self) -> &mut $value {
                self.0.get_mut()
            }

            pub(crate) fn into_inner(self) -> $value {
                self.0.into_inner()
            }

            pub(crate) const fn as_ptr(&self) -> *mut $value {
                self.0.as_ptr()
            }
        }

        impl$(<$generic>)? Default for $name$(<$generic>)? {
            fn default() -> Self {
                Self(Default::default())
            }
        }

        impl$(<$generic>)? From<$value> for $name$(<$generic>)? {
            fn from(value: $value) -> Self {
                Self::new(value)
            }
        }

        impl$(<$generic>)? fmt::Debug for $name$(<$generic>)? {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

macro_rules! integers {
    ($($name:ident $value:ty),*) => {
        $(atomic!($name, $value: fetch_add fetch_sub fetch_and fetch_or fetch_xor fetch_max fetch_min);)*
    };
}

atomic!(AtomicBool, bool: fetch_and fetch_or fetch_xor);
atomic!(AtomicPtr<T>, *mut T:);
integers!(AtomicU8 u8, AtomicU16 u16, AtomicU32 u32, AtomicU64 u64, AtomicUsize usize);
integers!(AtomicI8 i8, AtomicI16 i16, AtomicI32 i32, AtomicI64 i64, AtomicIsize isize);
