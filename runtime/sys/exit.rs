//! The end of a process, and of a thread.
//!
//! Windows runs `DllMain` and the destructors of thread-locals under its *loader lock*, which a thread also needs in
//! order to start or to end. When a process exits, Windows kills the other threads first, and only then runs the last
//! thread's destructors and a DLL's exit handlers.

pub(crate) use system::{holds_loader_lock, other_threads_were_killed};

/// Has `handler` called once, when the process exits or the dynamic library that holds this copy of vgjs is unloaded.
/// There is room for one, and later calls do nothing.
pub(crate) fn at_exit(_handler: fn()) {
    #[cfg(all(any(unix, windows, target_os = "wasi"), not(miri)))]
    handler::set(_handler);
}

#[cfg(all(any(unix, windows, target_os = "wasi"), not(miri)))]
mod handler {
    use std::ffi::c_int;
    use std::sync::OnceLock;
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

    static HANDLER: OnceLock<fn()> = OnceLock::new();

    // SAFETY: this is its signature in every C library.
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> c_int;
    }

    pub(super) fn set(handler: fn()) {
        if HANDLER.set(handler).is_ok() {
            atexit(run);
        }
    }

    extern "C" fn run() {
        static HAS_RUN: AtomicBool = AtomicBool::new(false);
        HANDLER.get().filter(|_| !HAS_RUN.swap(true, Relaxed)).inspect(|handler| handler());
    }

    /// `std::process::exit` goes past the C library on Windows. The loader still calls what is in these sections.
    #[cfg(windows)]
    #[used]
    // SAFETY: the section is an array of functions with this signature.
    #[unsafe(link_section = ".CRT$XLC")]
    static ON_DETACH: extern "system" fn(*mut (), u32, *mut ()) = {
        extern "system" fn on_detach(_: *mut (), reason: u32, _: *mut ()) {
            const DLL_PROCESS_DETACH: u32 = 0;
            if reason == DLL_PROCESS_DETACH {
                run();
            }
        }
        on_detach
    };
}

#[cfg(all(windows, not(miri)))]
mod system {
    use std::ffi::c_void;

    windows_link::link!("ntdll.dll" "system" fn RtlDllShutdownInProgress() -> u8);
    windows_link::link!("ntdll.dll" "system" fn RtlGetCurrentPeb() -> *const c_void);
    windows_link::link!("ntdll.dll" "system" fn RtlIsCriticalSectionLockedByThread(section: *const c_void) -> i32);

    /// Whether the process is exiting, so that a lock that another thread held will never be released.
    pub(crate) fn other_threads_were_killed() -> bool {
        // SAFETY: the call takes nothing.
        unsafe { RtlDllShutdownInProgress() != 0 }
    }

    /// Whether no thread can start or end until the caller has returned.
    pub(crate) fn holds_loader_lock() -> bool {
        /// The offset of `LoaderLock` in the process environment block.
        const LOADER_LOCK: usize = if cfg!(target_pointer_width = "64") { 0x110 } else { 0xa0 };
        // SAFETY: the block, and the critical section that this field points to, last as long as the process.
        unsafe {
            let lock = RtlGetCurrentPeb().byte_add(LOADER_LOCK).cast::<*const c_void>().read();
            other_threads_were_killed() || !lock.is_null() && RtlIsCriticalSectionLockedByThread(lock) != 0
        }
    }
}

#[cfg(not(all(windows, not(miri))))]
mod system {
    pub(crate) fn other_threads_were_killed() -> bool {
        false
    }

    pub(crate) fn holds_loader_lock() -> bool {
        false
    }
}
