//! Every span of time and every count that the policy rests on, each with what decides it.

use std::time::Duration;

/// How long one kind of work keeps a worker while other work of its priority waits. A switch costs about a microsecond.
pub(crate) const SLICE: Duration = Duration::from_micros(250);
/// How long work that gets no regular turn waits: lower priorities, and the queues of a worker that is stuck.
/// A sibling waits half as long.
pub(super) const AGING: Duration = Duration::from_millis(100);
/// The time that each open stack, after the first, adds to the wait before a worker opens one more. Jobs of 25 ms are
/// then open about five at a time, and a dozen endless ones all start within two seconds.
pub(super) const ADMISSION: Duration = Duration::from_millis(12);
/// A few frames: how long urgent work limits background work, and how long worker 0 is kept for its caller.
pub(crate) const FRAME_WINDOW: Duration = Duration::from_millis(50);
/// How often a busy worker reads the clock, and the most work that a loop takes at a time.
pub(crate) const TICK: Duration = Duration::from_micros(20);
/// How long an idle worker spins: about what it costs to wake one, so that gaps within a frame wake nobody.
pub(super) const SPIN: Duration = Duration::from_micros(40);
/// About what it costs to move work to another core. A steal must bring in more. It is also how long a worker waits
/// for another before it does something as costly: suspending a parent, or a process-wide fence.
pub(crate) const HANDOVER: Duration = Duration::from_micros(2);
/// What each further worker adds to the pause between a thief's looks: about a third of a cache miss.
pub(super) const STAGGER: Duration = Duration::from_nanos(32);
/// A worker whose boundaries are further apart than this keeps no task private, since a lock then costs it under 3%.
/// Unoptimised code is slower throughout, and its tests should meet both kinds of deque.
pub(super) const PRIVATE_PACE: Duration =
    Duration::from_micros(if cfg!(all(debug_assertions, not(sim))) { 100 } else { 1 });

/// The most boundaries between two ticks. Reading the clock that often costs `fib/coro` about 3%.
pub(super) const MAX_STRIDE: i32 = if cfg!(loom) { 8 } else { 256 };
/// The boundaries until the first tick when the work has changed. A job that ends sooner costs no reading of the clock.
pub(super) const FIRST_STRIDE: i32 = if cfg!(loom) { MAX_STRIDE } else { 3 };
/// The boundaries that beginning a stack counts as, so that at most 16 long jobs from the queues go without a tick.
pub(super) const STACK_WEIGHT: i32 = MAX_STRIDE / 16;
/// Over how many publications of its deque a worker measures their pace.
pub(super) const PUBLICATIONS: u32 = 32;
/// How many sleepers may be waking for each busy worker. Each wake costs the waker microseconds.
pub(super) const WAKE_FANOUT: usize = 3;
/// The most tasks that move from one run queue to another at a time, which bounds how long its lock is held.
pub(super) const QUEUE_BATCH: usize = 64;
/// How many of the jobs that a coroutine has scheduled may be queued before its next await lets them run.
pub(crate) const MAX_SCHEDULED: u64 = 4096;
/// How far into each end of a queue a worker with a filter looks: each time, and once a slice or before it sleeps.
pub(super) const SCAN_DEPTH: usize = 4;
pub(super) const FAR_SCAN_DEPTH: usize = 64;
