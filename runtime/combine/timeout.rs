//! Cancelling children when their time is up.
//!
//! Every worker may be in a long closure then, so the cancel comes from the thread of `futures-timer`. Setting one of its
//! timers wakes that thread, which costs more than most children take. So the deadlines are listed here, with one timer for
//! the earliest. That stays set when its children end in time, and so serves those that follow.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::{Arc, LazyLock};
use std::task::{Context, Wake, Waker};
use std::time::{Duration, Instant};
use std::{error, fmt};

use futures_timer::Delay;

use crate::raw::{Canceller, Group};
use crate::sys::origin::is_forked_child;
use crate::sys::static_mutex::StaticMutex;
use crate::sys::unwind::PanicSink;
use crate::{Children, ScopedCoro};

/// Runs children, and cancels them if they have not ended after `duration`. They may borrow.
///
/// The time counts from when this starts to run, and with a duration of zero the children do not start. They have ended when
/// this does: a coroutine is dropped at its next boundary, and a closure that is running is waited for, so a long one should
/// ask [`is_cancelled`](crate::is_cancelled). Whatever ends after the cancel gives [`Elapsed`]. To keep a search's best
/// result so far, let it write that through a reference.
///
/// The cancel needs no worker. It comes from one sleeping thread, which the first timeout starts and the process keeps.
///
/// ```
/// use std::time::Duration;
/// use vgjs::prelude::*;
///
/// let mut best_depth = 0_u64;
/// let search = || {
///     while !vgjs::is_cancelled() {
///         best_depth += 1;
///     }
/// };
/// assert_eq!(block_on(vgjs::timeout(Duration::from_millis(2), search)), Err(vgjs::Elapsed));
/// println!("searched to depth {best_depth}");
/// ```
///
/// # Panics
/// If a child panics, even after the cancel, as in a [`race`](crate::race). Also on WebAssembly, where the timer has
/// no thread.
#[inline]
#[track_caller]
pub fn timeout<'a, M: 'a, C: Children<M> + 'a>(
    duration: Duration,
    children: C,
) -> ScopedCoro<'a, Result<C::Output, Elapsed>> {
    if cfg!(target_family = "wasm") {
        panic!(
            "`timeout` needs a thread, which WebAssembly does not have: `race` the children with a timer of the host's"
        );
    }
    Group::open(move |group| {
        let alarm = Alarm::set(duration, group);
        group.member(children, move |values| {
            drop(alarm);
            values.ok_or(Elapsed)
        })
    })
}

/// The error of a [`timeout`] whose children were cancelled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Elapsed;

impl fmt::Display for Elapsed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the jobs did not end in time")
    }
}

impl error::Error for Elapsed {}

#[derive(Default)]
struct Alarms {
    /// By deadline, and then by the order in which they were set.
    pending: BTreeMap<(Instant, u64), Canceller>,
    count: u64,
    /// What calls [`ring`] next, and no earlier than when.
    timer: Option<(Instant, Option<Delay>)>,
}

impl Alarms {
    fn rings_by(&self, deadline: Instant) -> bool {
        self.timer.as_ref().is_some_and(|(time, _)| *time <= deadline)
    }
}

/// No group is cancelled or freed under this lock, and no timer is polled, which may call [`ring`] at once.
static ALARMS: StaticMutex<Alarms> = StaticMutex::new();

/// Cancels a group at its deadline, unless it has been dropped.
struct Alarm((Instant, u64));

impl Alarm {
    /// `None` if the deadline is now, or never.
    fn set(duration: Duration, group: &Group<'_>) -> Option<Self> {
        if duration.is_zero() {
            group.cancel();
            return None;
        }
        let (deadline, canceller) = (Instant::now().checked_add(duration)?, group.canceller());
        let mut alarms = ALARMS.lock();
        alarms.count += 1;
        let (alarm, is_covered) = (Self((deadline, alarms.count)), alarms.rings_by(deadline));
        alarms.pending.insert(alarm.0, canceller);
        drop(alarms);
        if !is_covered {
            ring();
        }
        Some(alarm)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let _canceller = ALARMS.lock().pending.remove(&self.0);
    }
}

/// Cancels the groups whose time is up, and sets a timer for the next. Whoever takes the old timer answers for that.
#[cold]
fn ring() {
    loop {
        let (mut alarms, now) = (ALARMS.lock(), Instant::now());
        let first_due = || alarms.pending.first_entry().filter(|it| it.key().0 <= now).map(|it| it.remove());
        let due: Vec<_> = std::iter::from_fn(first_due).collect();
        let (next, _old_timer) = (alarms.pending.first_key_value().map(|((time, _), _)| *time), alarms.timer.take());
        drop(alarms);
        // Waking a job can run a destructor of the user's, whose panic must not end the timer's thread.
        due.into_iter().for_each(|group| _ = PanicSink::default().guard(move || group.cancel()));

        let Some(next) = next else { return };
        let timer = ring_after(next.saturating_duration_since(Instant::now()));
        let mut alarms = ALARMS.lock();
        // Otherwise the timer may have gone off already.
        if Instant::now() < next {
            if !alarms.rings_by(next) {
                alarms.timer = Some((next, timer));
            }
            return;
        }
    }
}

/// Has [`ring`] called after `wait`, if the result is kept.
fn ring_after(wait: Duration) -> Option<Delay> {
    if is_forked_child() {
        // The timers' thread may have stayed in the parent, and cannot be started again.
        std::thread::spawn(move || (std::thread::sleep(wait), ring()));
        return None;
    }
    let mut timer = Delay::new(wait);
    _ = Pin::new(&mut timer).poll(&mut Context::from_waker(&Waker::from(RING.clone())));
    Some(timer)
}

/// Kept here, since a waker points past the end of its empty value, which a leak checker takes for a leak.
static RING: LazyLock<Arc<Ring>> = LazyLock::new(|| Arc::new(Ring));

struct Ring;

impl Wake for Ring {
    fn wake(self: Arc<Self>) {
        ring();
    }
}
