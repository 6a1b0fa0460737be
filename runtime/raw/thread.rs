//! What a thread knows about itself, worker or not.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use super::shared::{Life, Shared};
use crate::sys::sync::per_thread;
pub(super) use crate::sys::thread::{ThreadId as ThreadToken, id as token, stack_position};

per_thread! {
    /// The runtime that started this thread, and those that it built with `use_current_thread`, the latest last.
    static HOMES: RefCell<Vec<Weak<Shared>>> = RefCell::new(Vec::new());
}

pub(super) fn add_home(runtime: &Arc<Shared>) {
    // A thread that is ending has no later calls to remember it for.
    let _ = HOMES.try_with(|homes| {
        let mut homes = homes.borrow_mut();
        homes.retain(|home| home.strong_count() != 0);
        homes.push(Arc::downgrade(runtime));
    });
}

/// The latest `wanted` runtime that has not ended, of those that this thread is a worker of.
pub(super) fn home(wanted: impl Fn(&Shared) -> bool) -> Option<Arc<Shared>> {
    let find = |homes: &RefCell<Vec<Weak<Shared>>>| {
        homes.borrow().iter().rev().filter_map(Weak::upgrade).find(|home| home.life() != Life::Ended && wanted(home))
    };
    HOMES.try_with(find).ok().flatten()
}
