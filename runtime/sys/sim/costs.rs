//! What the simulator charges.

/// Times in nanoseconds. `.ci/sim costs` measures all but `access`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Costs {
    /// Any use of an atomic. It also stands for the plain instructions between two, which the simulator cannot see.
    pub access: f64,
    /// A locked instruction or a full fence, on top of that.
    pub locked: f64,
    /// Reading the clock.
    pub clock: f64,
    /// The processor's spin-loop hint.
    pub pause: f64,
    /// Offering the core to another thread, when there is none.
    pub yield_now: f64,
    /// Fetching a cache line that another core has.
    pub transfer: f64,
    /// The same for each further line, when a loop asks for many at once.
    pub overlapped: f64,
    /// Waking a thread that has just fallen asleep, for the caller.
    pub wake_call: f64,
    /// From the start of that call until the thread runs.
    pub wake_delay: f64,
    /// As `wake_call`, after a long sleep.
    pub deep_wake_call: f64,
    /// As `wake_delay`, after a long sleep.
    pub deep_wake_delay: f64,
    /// The process-wide fence, when no other core is running.
    pub fence_alone: f64,
    /// The same when one is. Each further one adds a `transfer`.
    pub fence_call: f64,
    /// What that fence takes from every other running core.
    pub fence_interrupt: f64,
}

impl Costs {
    /// Between two cores that share no cache, on the machine in `docs/simulator.md`. These are the default.
    pub const FAR: Self = Self {
        access: 0.5,
        locked: 2.1,
        clock: 28.0,
        pause: 24.0,
        yield_now: 920.0,
        transfer: 105.0,
        overlapped: 6.0,
        wake_call: 2960.0,
        wake_delay: 6780.0,
        deep_wake_call: 4060.0,
        deep_wake_delay: 21900.0,
        fence_alone: 390.0,
        fence_call: 4630.0,
        fence_interrupt: 3100.0,
    };

    /// Between two that share one.
    pub const NEAR: Self = Self {
        transfer: 29.0,
        overlapped: 1.9,
        wake_call: 2230.0,
        wake_delay: 5290.0,
        deep_wake_call: 3240.0,
        deep_wake_delay: 19100.0,
        fence_call: 3940.0,
        fence_interrupt: 2700.0,
        ..Self::FAR
    };
}
