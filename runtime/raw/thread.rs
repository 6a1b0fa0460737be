//! What a thread knows about itself, worker or not.

use std::cell::{Cell, RefCell};
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::shared::{Life, Shared};
use crate::sync::per_thread;

/// Names a thread for the life of the process. Unlike a `ThreadId`, it fits an atomic.
pub(super) type ThreadToken = NonZeroU64;

per_thread! {
    static TOKEN: Cell<Option<ThreadToken>> = Cell::new(None);
}

per_thread! {
    /// The runtime that started this thread, and those that it built with `use_current_thread`, the latest last.
    static HOMES: RefCell<Vec<Weak<Shared>>> = RefCell::new(Vec::new());
}

#[inline]
pub(super) fn token() -> ThreadToken {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    TOKEN.with(|token| {
        let mine = token.get().unwrap_or_else(|| ThreadToken::MIN.saturating_add(COUNT.fetch_add(1, Relaxed)));
        token.set(Some(mine));
        mine
    })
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

/// An address in the current stack frame. Stacks grow downwards on every supported platform.
#[inline(always)]
pub(super) fn stack_position() -> usize {
    // The register where possible, since AddressSanitizer moves a local whose address is taken to the heap.
    #[cfg(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_pointer_width = "64", not(miri)))]
    {
        let position;
        // SAFETY: it only copies a register.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            std::arch::asm!("mov {}, rsp", out(reg) position, options(pure, nomem, nostack, preserves_flags));
            #[cfg(target_arch = "aarch64")]
            std::arch::asm!("mov {}, sp", out(reg) position, options(pure, nomem, nostack, preserves_flags));
        }
        position
    }
    #[cfg(not(all(any(target_arch = "x86_64", target_arch = "aarch64"), target_pointer_width = "64", not(miri))))]
    {
        let marker = std::mem::MaybeUninit::<u8>::uninit();
        marker.as_ptr().addr()
    }
}
