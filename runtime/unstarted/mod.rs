//! Notices when a job gives a coroutine and the program then drops that unstarted, as in `par_map(&ids, load).await;`.
//!
//! Code that is known by its type to give a coroutine runs under a [`Watch`]. Every job made meanwhile on that thread
//! takes the slow path of making a job, and keeps a [`Ticket`]. So other jobs pay nothing.

pub(crate) mod watched;

use std::alloc::System;
use std::cell::Cell;
use std::collections::BTreeSet;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::sys::alloc;
use crate::sys::static_mutex::StaticMutex;
use crate::sys::sync::per_thread;

per_thread! {
    /// The watch that this thread's code runs under.
    static CURRENT: Cell<Option<Arc<Watch>>> = Cell::new(None);
}

per_thread! {
    /// The runtime is dropping an output that the program never got to see.
    static QUIET: Cell<bool> = Cell::new(false);
}

/// Follows the coroutines that one closure or future gives. Reports on its drop if some were lost and none started.
pub(crate) struct Watch {
    giver: &'static str,
    /// Both flags are read only by the drop, which the `Arc` orders after every write.
    has_given: AtomicBool,
    any_started: AtomicBool,
    first_lost: OnceLock<&'static str>,
}

impl Watch {
    pub(crate) fn new(giver: &'static str) -> Arc<Self> {
        Arc::new(Self { giver, has_given: false.into(), any_started: false.into(), first_lost: OnceLock::new() })
    }

    /// Calls `make` under this watch. `gives` says whether its result is the giver's value.
    pub(crate) fn over<R>(self: &Arc<Self>, make: impl FnOnce() -> R, gives: impl FnOnce(&R) -> bool) -> R {
        struct Restore(Option<Arc<Watch>>);
        impl Drop for Restore {
            fn drop(&mut self) {
                replace_current(self.0.take());
            }
        }
        let _outer = Restore(replace_current(Some(self.clone())));
        // Choosing any allocator is what selects the slow path.
        let _slow = alloc::choose(alloc::chosen_allocator().or(Some(&System)));
        let result = make();
        self.has_given.fetch_or(gives(&result), Relaxed);
        result
    }

    /// Whether this thread is in the giver. A job that ends there is not one that it gives.
    fn is_current(self: &Arc<Self>) -> bool {
        current().is_some_and(|current| Arc::ptr_eq(&current, self))
    }
}

fn current() -> Option<Arc<Watch>> {
    let current = replace_current(None);
    replace_current(current.clone());
    current
}

fn replace_current(watch: Option<Arc<Watch>>) -> Option<Arc<Watch>> {
    CURRENT.try_with(|current| current.replace(watch)).ok().flatten()
}

impl Drop for Watch {
    fn drop(&mut self) {
        // A program that starts some of the coroutines knows what they are, and drops the others on purpose.
        if let Some(lost) = self.first_lost.get()
            && *self.has_given.get_mut()
            && !*self.any_started.get_mut()
        {
            let (giver, lost) = (self.giver, lost.trim_end_matches("::{{closure}}"));
            report(format!("`{giver}` gave the coroutine `{lost}`, which was dropped without being started"));
        }
    }
}

/// A job's count of the watch that it was made under, if any. A job that is freed with it has been started.
#[derive(Default)]
pub(crate) struct Ticket(Option<Arc<Watch>>);

impl Ticket {
    pub(crate) fn for_new_job() -> Self {
        Self(current())
    }

    /// The job's owner drops it instead of starting it.
    #[cold]
    pub(crate) fn dropped_unstarted(mut self, is_on_purpose: fn() -> bool, type_name: fn() -> &'static str) {
        if let Some(watch) = self.0.take().filter(|watch| is_on_purpose() && !watch.is_current()) {
            watch.first_lost.get_or_init(type_name);
        }
    }
}

impl Drop for Ticket {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        fn started(watch: &Arc<Watch>) {
            watch.any_started.fetch_or(!watch.is_current(), Relaxed);
        }
        if let Some(watch) = &self.0 {
            started(watch);
        }
    }
}

/// Whether drops on this thread follow from a panic, or from the runtime's discarding an output.
pub(crate) fn is_quiet() -> bool {
    std::thread::panicking() || QUIET.try_with(Cell::get).unwrap_or(true)
}

/// Keeps drops on this thread from counting as losses, until it is dropped.
pub(crate) struct Quiet(bool);

impl Quiet {
    pub(crate) fn new() -> Self {
        Self(QUIET.try_with(|quiet| quiet.replace(true)).unwrap_or(true))
    }
}

impl Drop for Quiet {
    fn drop(&mut self) {
        _ = QUIET.try_with(|quiet| quiet.set(self.0));
    }
}

/// Prints a loss once, though it may recur in every frame. Unlike `eprintln!`, this cannot panic.
pub(crate) fn report(loss: String) {
    static REPORTED: StaticMutex<BTreeSet<String>> = StaticMutex::new();
    // The set is taken out, so that the user's allocator does not run under the lock. A race only repeats a line.
    let mut reported = std::mem::take(&mut *REPORTED.lock());
    if !reported.contains(&loss) {
        _ = writeln!(
            std::io::stderr(),
            "vgjs: {loss}. A coroutine that a job gives is only a value: write `spawn(save())` for \
             `spawn(|| save())`, and `join_all(items.iter().map(load))` for `par_map(items, load)`"
        );
        reported.insert(loss);
    }
    std::mem::swap(&mut *REPORTED.lock(), &mut reported);
}
