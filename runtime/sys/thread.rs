//! Starting threads, and what a thread knows about itself.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
#[cfg(not(any(loom, sim)))]
pub(crate) use std::thread::{Builder, JoinHandle, yield_now};

#[cfg(loom)]
pub(crate) use loom::thread::{Builder, JoinHandle, yield_now};

#[cfg(sim)]
pub(crate) use super::sim::thread::{Builder, JoinHandle, yield_now};
use super::sync::per_thread;

/// Names a thread for the life of the process. Unlike std's `ThreadId`, it fits an atomic.
pub(crate) type ThreadId = NonZeroU64;

per_thread! {
    static ID: Cell<Option<ThreadId>> = Cell::new(None);
}

#[inline]
pub(crate) fn id() -> ThreadId {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    ID.with(|id| {
        let mine = id.get().unwrap_or_else(|| ThreadId::MIN.saturating_add(COUNT.fetch_add(1, Relaxed)));
        id.set(Some(mine));
        mine
    })
}

/// An address in the current stack frame. Stacks grow downwards on every supported platform.
#[inline(always)]
pub(crate) fn stack_position() -> usize {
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
