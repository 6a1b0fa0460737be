//! A pair of fences, one nearly free and one costly, for code in which one side runs far more often than the other.
//!
//! The light fence only restrains the compiler. The heavy one makes up for that by having the system run a fence on
//! every core that is running one of this process's threads. Where that call is not known to work, both are real
//! `SeqCst` fences.

use std::sync::atomic::compiler_fence;

use super::sync::atomic::{Ordering::SeqCst, fence};

/// A [`light`](Self::light) and a [`heavy`](Self::heavy) fence order memory as two `SeqCst` fences do, provided that
/// both use copies of one value. Two light fences order nothing.
#[derive(Clone, Copy)]
pub(crate) struct AsymmetricFence {
    is_process_wide: bool,
}

impl AsymmetricFence {
    /// Real fences on both sides, which is right everywhere.
    #[cfg(all(test, loom))]
    pub(crate) const REAL: Self = Self { is_process_wide: false };

    /// Chooses for a runtime that is starting on the calling thread.
    ///
    /// On Linux the first call registers the process, which takes milliseconds if it has other threads by then.
    pub(crate) fn detect() -> Self {
        let is_forbidden = || std::env::var_os("VGJS_REAL_FENCES").is_some_and(|it| !it.is_empty() && it != "0");
        Self { is_process_wide: system::MAY_WORK && !is_forbidden() && system::prepare() }
    }

    /// For the side that runs often.
    #[inline(always)]
    pub(crate) fn light(self) {
        if system::MAY_WORK && self.is_process_wide {
            compiler_fence(SeqCst);
        } else {
            unlikely();
            fence(SeqCst);
        }
    }

    /// For the side that runs seldom. It takes microseconds, and never unwinds.
    pub(crate) fn heavy(self) {
        fence(SeqCst);
        if self.is_process_wide {
            system::fence_all_threads();
            fence(SeqCst);
        }
    }
}

/// Moves the branch that calls it out of the way.
#[cold]
#[inline(always)]
fn unlikely() {}

#[cfg(all(any(target_os = "linux", target_os = "android"), not(any(loom, miri, sim))))]
mod system {
    use libc::{c_int, c_ulong};

    pub(super) const MAY_WORK: bool = true;

    // From `linux/membarrier.h`. The `libc` crate lacks them on Android.
    const PRIVATE_EXPEDITED: c_int = 1 << 3;
    const REGISTER_PRIVATE_EXPEDITED: c_int = 1 << 4;

    /// True if it worked.
    fn membarrier(command: c_int) -> bool {
        // SAFETY: the call takes only numbers.
        unsafe { libc::syscall(libc::SYS_membarrier, command, 0 as c_int, 0 as c_int) == 0 }
    }

    pub(super) fn prepare() -> bool {
        const UNUSED: c_ulong = 0;
        // SAFETY: the call takes only numbers.
        let seccomp_mode = unsafe { libc::prctl(libc::PR_GET_SECCOMP, UNUSED, UNUSED, UNUSED, UNUSED) };
        // A filter cannot be asked what it allows, and may answer a trial by killing the process.
        seccomp_mode == 0 && membarrier(REGISTER_PRIVATE_EXPEDITED)
    }

    /// Aborts if it is refused: other threads have left their fences out already, so it is too late to fall back.
    pub(super) fn fence_all_threads() {
        const REFUSED: &str = "vgjs: the system has refused `membarrier`, which it allowed when the runtime started. \
            If a seccomp filter was installed since, let it allow that call, install it before the runtime starts, \
            or set VGJS_REAL_FENCES=1.\n";
        if !membarrier(PRIVATE_EXPEDITED) {
            // Not `eprintln!`, which takes a lock and can panic.
            // SAFETY: the pointer and the length are those of one string.
            unsafe { libc::write(libc::STDERR_FILENO, REFUSED.as_ptr().cast(), REFUSED.len()) };
            std::process::abort();
        }
    }
}

#[cfg(all(windows, not(any(loom, miri, sim))))]
mod system {
    use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
    use windows_sys::Win32::System::Threading::FlushProcessWriteBuffers;
    use windows_sys::{s, w};

    pub(super) const MAY_WORK: bool = true;

    /// False under Wine and Proton, in some versions of which the call does nothing.
    pub(super) fn prepare() -> bool {
        // SAFETY: the name ends with a zero.
        let ntdll = unsafe { GetModuleHandleW(w!("ntdll.dll")) };
        // Wine can be told to hide `wine_get_version`, but its own libraries need this one.
        // SAFETY: the name ends with a zero, and ntdll is never unloaded.
        !ntdll.is_null() && unsafe { GetProcAddress(ntdll, s!("wine_server_call")) }.is_none()
    }

    pub(super) fn fence_all_threads() {
        // SAFETY: the call takes nothing, and cannot fail.
        unsafe { FlushProcessWriteBuffers() };
    }
}

#[cfg(sim)]
mod system {
    pub(super) use crate::sys::sim::fence_all_threads;

    pub(super) const MAY_WORK: bool = true;

    pub(super) fn prepare() -> bool {
        true
    }
}

#[cfg(all(not(sim), any(loom, miri, not(any(target_os = "linux", target_os = "android", windows)))))]
mod system {
    pub(super) const MAY_WORK: bool = false;

    pub(super) fn prepare() -> bool {
        false
    }

    pub(super) fn fence_all_threads() {}
}
