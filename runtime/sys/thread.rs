//! Starting threads, and what a thread knows about itself.

use std::cell::Cell;
use std::num::NonZeroU64;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
#[cfg(not(any(loom, sim)))]
pub(crate) use std::thread::{Builder, JoinHandle, yield_now};
use std::time::Duration;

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

/// Paces a wait for another thread to finish a few instructions, which it cannot do while it is preempted.
#[derive(Default)]
pub(crate) struct SpinWait {
    rounds: u32,
}

impl SpinWait {
    /// It spins at first, then yields, and in the end sleeps: a real-time thread's yield lets no lower priority run.
    #[cold]
    pub(crate) fn pause(&mut self) {
        const YIELD_FROM: u32 = 7;
        const SLEEP_FROM: u32 = 24;
        /// Sleeps double from 16 µs to 1 ms.
        const LAST: u32 = SLEEP_FROM + 6;
        match self.rounds {
            _ if cfg!(any(loom, sim)) => yield_now(),
            ..YIELD_FROM => (0..1 << self.rounds).for_each(|_| std::hint::spin_loop()),
            YIELD_FROM..SLEEP_FROM => yield_now(),
            rounds => std::thread::sleep(Duration::from_micros(16 << (rounds - SLEEP_FROM))),
        }
        self.rounds = LAST.min(self.rounds + 1);
    }
}

/// The size of the calling thread's stack, where the system tells it.
#[allow(unreachable_code, reason = "each system returns early")]
pub(crate) fn stack_size() -> Option<usize> {
    #[cfg(all(windows, not(miri)))]
    {
        let (mut low, mut high) = (0, 0);
        // SAFETY: both pointers are to locals.
        unsafe { windows_sys::Win32::System::Threading::GetCurrentThreadStackLimits(&mut low, &mut high) };
        return Some(high - low);
    }
    // SAFETY: the calling thread is alive.
    #[cfg(all(target_vendor = "apple", not(miri)))]
    return Some(unsafe { libc::pthread_get_stacksize_np(libc::pthread_self()) });
    // For the main thread, musl tells only how much has been used.
    #[cfg(all(any(all(target_os = "linux", target_env = "gnu"), target_os = "android"), not(any(loom, miri, sim))))]
    // SAFETY: the attributes are read and destroyed only if the first call has filled them in.
    return unsafe {
        let (mut attributes, mut start, mut size) = (std::mem::MaybeUninit::uninit(), std::ptr::null_mut(), 0);
        (libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0).then(|| {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut start, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            size
        })
    };
    None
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
