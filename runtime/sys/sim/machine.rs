//! The virtual cores and their clocks, and the loop that runs the earliest.

use std::cell::Cell;
use std::panic::Location;
use std::ptr;
use std::time::Duration;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::atomic::Accesses;
use super::cache::Lines;
use super::heap::Heap;
use super::local::Locals;
use super::profile::{Kind, Profile, Tally};
use super::timeline::{END_OF_TIME, Timeline};
use super::{Cause, Failure, Sim};

/// Picoseconds.
pub(super) type Time = u64;
/// A set of threads, one bit each.
pub(super) type Threads = u128;
pub(super) type Place = &'static Location<'static>;
pub(super) type Body = Box<dyn FnOnce() + Send>;

pub(super) const MAX_THREADS: usize = Threads::BITS as usize;
/// How far a core may run ahead of the others, which spares most switches. It is less than a cache miss, so no
/// real core could have heard from the others sooner.
const SLACK: Time = 20_000;
/// The most that a spinning core skips at once.
const LONGEST_SKIP: Time = 2_000_000;
/// A sleep that has lasted this long is deep. It is the time for which a Linux host keeps polling for an idle guest.
const DEEP_SLEEP: Time = 200_000_000;
const MAIN_STACK: usize = 8 << 20;

pub(super) fn picos(span: Duration) -> Time {
    (span.as_nanos() * 1000).min(END_OF_TIME.into()) as Time
}

pub(super) fn span(time: Time) -> Duration {
    Duration::from_nanos(time / 1000)
}

/// One of the [`Costs`](super::Costs).
#[inline(always)]
pub(super) fn cost(nanos: f64) -> Time {
    (nanos * 1000.0) as i64 as Time
}

thread_local! {
    /// Null outside a run, and while the machine is borrowed.
    static MACHINE: Cell<*mut Machine> = const { Cell::new(ptr::null_mut()) };
}

/// `None` outside a run, and when the machine itself calls the allocator.
#[inline(always)]
pub(super) fn try_with<R>(call: impl FnOnce(&mut Machine) -> R) -> Option<R> {
    let machine = MACHINE.replace(ptr::null_mut());
    // SAFETY: `Machine::run` keeps it alive, and taking the pointer out has made this the only reference.
    let result = unsafe { machine.as_mut() }.map(call);
    MACHINE.set(machine);
    result
}

#[inline(always)]
pub(super) fn with<R>(call: impl FnOnce(&mut Machine) -> R) -> R {
    try_with(call).expect("under `--cfg sim`, this works only inside `Sim::run`")
}

/// Changes the machine, and then lets the other threads catch up with the caller.
#[inline(always)]
pub(super) fn step<R>(call: impl FnOnce(&mut Machine) -> R) -> R {
    let (result, yielder) = with(|machine| (call(machine), machine.end_step()));
    // SAFETY: it is the running coroutine's own, which lives as long as that does.
    if let Some(yielder) = unsafe { yielder.as_ref() } {
        yielder.suspend(());
    }
    result
}

/// Whether the caller is a virtual thread.
#[inline(always)]
pub(super) fn is_running() -> bool {
    !MACHINE.get().is_null()
}

/// The clock as the runtime reads it, in nanoseconds.
pub(crate) fn read_clock() -> u64 {
    step(|machine| {
        machine.charge_instructions(Kind::Clock, cost(machine.sim.costs.clock));
        machine.core().has_read_clock = true;
        machine.now() / 1000
    })
}

pub(crate) fn spin_loop() {
    step(|machine| machine.spin(cost(machine.sim.costs.pause)));
}

pub(crate) fn cores() -> Option<usize> {
    try_with(|machine| machine.sim.cores)
}

/// A virtual thread, and the core that it has to itself.
#[derive(Default)]
pub(super) struct Core {
    /// `None` if there is no such thread.
    name: Option<String>,
    pub(super) clock: Time,
    /// What the time until it goes on counts as, if it is waiting.
    waiting: Option<Kind>,
    asleep_since: Time,
    /// When it began to spin, if it has seen no change since.
    pub(super) quiet_since: Option<Time>,
    /// Since its last spin-loop hint.
    has_read_clock: bool,
    pub(super) accesses: Accesses,
    pub(super) locals: Locals,
    coroutine: Option<Coroutine<(), (), ()>>,
    yielder: Option<*const Yielder<(), ()>>,
}

pub(super) struct Machine {
    pub(super) sim: Sim,
    cores: Box<[Core; MAX_THREADS]>,
    pub(super) current: usize,
    /// `current` as a set, and the commonest cost, which every access needs.
    me: Threads,
    pub(super) access_cost: Time,
    /// Every thread that will go on by itself, except the current one.
    timeline: Timeline,
    /// The current thread runs until its clock passes this.
    horizon: Time,
    steps: u64,
    random: u64,
    /// The spinning threads that are skipping ahead.
    skipping: Threads,
    /// The threads that have lost a cache line since their last spin-loop hint.
    disturbed: Threads,
    /// When the last process-wide fence ends. The system runs one at a time.
    fence_free_at: Time,
    pub(super) lines: Lines,
    pub(super) heap: Heap,
    pub(super) tally: Tally,
}

impl Machine {
    pub(super) fn run(sim: Sim, main: Body) -> Result<(), Failure> {
        let mut machine = Self {
            random: sim.seed,
            access_cost: cost(sim.costs.access),
            sim,
            cores: Box::new(std::array::from_fn(|_| Core::default())),
            current: 0,
            me: 1,
            timeline: Timeline::new(),
            horizon: 0,
            steps: 0,
            skipping: 0,
            disturbed: 0,
            fence_free_at: 0,
            lines: Lines::new(),
            heap: Heap::new(),
            tally: Tally::default(),
        };
        machine.start_thread("main".into(), MAIN_STACK, main).expect("the first thread can start");
        let cause = loop {
            let mut coroutine = match machine.begin_turn() {
                Ok(coroutine) => coroutine,
                Err(cause) => break cause,
            };
            MACHINE.set(&raw mut machine);
            let result = coroutine.resume(());
            MACHINE.set(ptr::null_mut());
            match result {
                CoroutineResult::Yield(()) => machine.end_turn(coroutine),
                CoroutineResult::Return(()) => *machine.core() = Core { clock: machine.now(), ..Core::default() },
            }
        };
        let threads: Vec<_> = machine.cores.iter().filter_map(Core::describe).collect();
        if threads.is_empty() {
            return Ok(());
        }
        let time = span(machine.now()).min(machine.sim.time_limit);
        // Unwinding the threads would run the runtime's destructors, which wait for each other.
        std::mem::forget(machine.cores);
        Err(Failure { cause, time, threads })
    }

    fn begin_turn(&mut self) -> Result<Coroutine<(), (), ()>, Cause> {
        let (thread, time) = self.timeline.first().ok_or(Cause::Deadlock)?;
        let limit = picos(self.sim.time_limit).min(END_OF_TIME - 1);
        (self.current, self.me) = (thread, 1 << thread);
        self.wait_out(thread, time);
        if time > limit {
            return Err(Cause::TimeLimit);
        } else if self.steps > self.sim.step_limit {
            return Err(Cause::StepLimit);
        }
        self.timeline.set(thread, None);
        self.skipping &= !self.me();
        self.horizon = self.timeline.first().map_or(limit, |(_, next)| limit.min(next + SLACK));
        self.core().waiting = None;
        Ok(self.core().coroutine.take().expect("a thread on the timeline is suspended"))
    }

    fn end_turn(&mut self, coroutine: Coroutine<(), (), ()>) {
        self.core().coroutine = Some(coroutine);
        if self.core().waiting.is_none() {
            self.timeline.set(self.current, Some(self.now()));
        }
    }

    /// True if the current thread's turn is over.
    #[inline(always)]
    pub(super) fn count_step(&mut self) -> bool {
        self.steps += 1;
        self.now() >= self.horizon || self.steps > self.sim.step_limit
    }

    /// The current thread's yielder if its turn is over, or else null.
    #[inline(always)]
    fn end_step(&mut self) -> *const Yielder<(), ()> {
        if self.count_step() { self.core().yielder.unwrap_or(ptr::null()) } else { ptr::null() }
    }

    /// Moves a waiting thread's clock on to `time`.
    fn wait_out(&mut self, thread: usize, time: Time) {
        let core = &mut self.cores[thread];
        if let Some(kind) = core.waiting {
            self.tally.times[kind as usize] += time.saturating_sub(core.clock);
            core.clock = core.clock.max(time);
        }
    }

    /// Lets another thread go on at `time`, unless it would sooner.
    fn resume_at(&mut self, thread: usize, time: Time) {
        let time = time.max(self.cores[thread].clock).min(self.timeline.get(thread).unwrap_or(Time::MAX));
        self.timeline.set(thread, Some(time));
        self.horizon = self.horizon.min(time + SLACK);
    }

    pub(super) fn start_thread(&mut self, name: String, stack_size: usize, body: Body) -> std::io::Result<()> {
        let free = self.cores.iter().position(|core| core.name.is_none());
        let thread = free.ok_or_else(|| std::io::Error::other(format!("the simulator has {MAX_THREADS} threads")))?;
        let stack = DefaultStack::new(stack_size)?;
        self.lines.reset(stack.limit().get()..stack.base().get(), 0);
        let coroutine = Coroutine::with_stack(stack, move |yielder: &Yielder<(), ()>, ()| {
            with(|machine| machine.core().yielder = Some(yielder));
            body();
        });
        let clock = self.now();
        self.cores[thread] = Core { name: Some(name), clock, coroutine: Some(coroutine), ..Core::default() };
        self.resume_at(thread, clock);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn core(&mut self) -> &mut Core {
        &mut self.cores[self.current % MAX_THREADS]
    }

    /// The current thread, as a set.
    #[inline(always)]
    pub(super) fn me(&self) -> Threads {
        self.me
    }

    #[inline(always)]
    pub(super) fn now(&self) -> Time {
        self.cores[self.current % MAX_THREADS].clock
    }

    #[inline(always)]
    pub(super) fn charge(&mut self, kind: Kind, time: Time) {
        self.core().clock += time;
        self.tally.times[kind as usize] += time;
    }

    /// The same for what counts as spinning when it is part of a spin loop.
    #[inline(always)]
    pub(super) fn charge_instructions(&mut self, kind: Kind, time: Time) {
        let is_spinning = self.core().quiet_since.is_some();
        self.charge(if is_spinning { Kind::Spin } else { kind }, time);
    }

    /// A cost, give or take an eighth.
    pub(super) fn vary(&mut self, nanos: f64) -> Time {
        self.random = self.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        let time = cost(nanos);
        time - time / 8 + ((time / 4 * (self.random >> 48)) >> 16)
    }

    pub(super) fn work(&mut self, time: Time) {
        self.core().quiet_since = None;
        self.core().accesses.end_run_of_loads();
        self.charge(Kind::Work, time);
    }

    /// One round of a spin loop has ended.
    ///
    /// If it saw no change, the next ones will do the same until a line that they read is written, which ends the
    /// skip, or until some time has passed. A loop that reads no clock may be counting its rounds, so it skips none.
    pub(super) fn spin(&mut self, pause: Time) {
        self.charge(Kind::Spin, pause);
        let (now, me) = (self.now(), self.me());
        let may_skip = std::mem::take(&mut self.core().has_read_clock) && self.disturbed & me == 0;
        self.disturbed &= !me;
        self.core().accesses.end_run_of_loads();
        let skip = ((now - *self.core().quiet_since.get_or_insert(now)) / 8).min(LONGEST_SKIP);
        if may_skip && self.sim.skips_spins && skip > pause {
            self.skipping |= me;
            self.wait(Kind::Spin, Some(skip));
        }
    }

    /// Tells `threads` that a line of theirs has been written.
    #[inline]
    pub(super) fn disturb(&mut self, threads: Threads) {
        self.disturbed |= threads;
        while self.skipping & threads != 0 {
            let thread = (self.skipping & threads).trailing_zeros() as usize;
            self.skipping &= !(1 << thread);
            self.resume_at(thread, self.now());
        }
    }

    fn wait(&mut self, kind: Kind, limit: Option<Time>) {
        self.core().waiting = Some(kind);
        self.timeline.set(self.current, limit.map(|limit| self.now() + limit));
        self.horizon = 0;
    }

    /// Puts the current thread to sleep, at the end of this step.
    pub(super) fn block(&mut self, limit: Option<Time>) {
        self.core().quiet_since = None;
        self.core().asleep_since = self.now();
        self.wait(Kind::Asleep, limit);
    }

    /// Wakes a thread that has called [`Self::block`] and has not run since.
    pub(super) fn wake(&mut self, thread: usize) {
        let (now, costs) = (self.now(), &self.sim.costs);
        let (call, delay) = match now.saturating_sub(self.cores[thread].asleep_since) {
            ..DEEP_SLEEP => (costs.wake_call, costs.wake_delay),
            _ => (costs.deep_wake_call, costs.deep_wake_delay),
        };
        let (call, delay) = (self.vary(call), self.vary(delay));
        self.wait_out(thread, now);
        self.cores[thread].waiting = Some(Kind::WakeDelay);
        self.resume_at(thread, now + delay);
        self.tally.wakes += 1;
        self.charge(Kind::WakeCall, call);
    }

    pub(super) fn fence_all_threads(&mut self) {
        let costs = self.sim.costs;
        let mut interrupted = 0_u32;
        for (thread, core) in self.cores.iter_mut().enumerate() {
            if let (Some(time), None | Some(Kind::Spin)) = (self.timeline.get(thread), core.waiting) {
                interrupted += 1;
                core.clock += cost(costs.fence_interrupt);
                self.tally.times[Kind::Fence as usize] += cost(costs.fence_interrupt);
                self.timeline.set(thread, Some(time.max(core.clock)));
            }
        }
        let call = match interrupted.checked_sub(1) {
            None => costs.fence_alone,
            Some(further) => costs.fence_call + f64::from(further) * costs.transfer,
        };
        self.tally.fences += 1;
        self.charge(Kind::Fence, self.fence_free_at.saturating_sub(self.now()) + cost(call));
        self.fence_free_at = self.now();
    }

    pub(super) fn take_profile(&mut self) -> Profile {
        for thread in 0..MAX_THREADS {
            self.wait_out(thread, self.now().min(self.timeline.get(thread).unwrap_or(Time::MAX)));
        }
        std::mem::take(&mut self.tally).finish()
    }
}

impl Core {
    fn describe(&self) -> Option<String> {
        let state = if self.waiting == Some(Kind::Asleep) { "asleep" } else { "running" };
        let place = self.accesses.last_place.map(|place| format!(", last at {place}"));
        Some(format!("{}: {state}{}", self.name.as_ref()?, place.unwrap_or_default()))
    }
}
