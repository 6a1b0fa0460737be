//! Memory straight from the system, which is never executable.

#[cfg(not(windows))]
use unix as system;
#[cfg(windows)]
use windows as system;

pub(super) use system::Pages;

/// Lets the system take back the whole pages within `len` bytes from `start`. They stay usable, with any contents.
///
/// # Safety
/// The bytes are in one [`Pages`], and nothing is using them.
pub(super) unsafe fn discard(start: *mut u8, len: usize) {
    let page = system::page_size();
    let skipped = start.addr().next_multiple_of(page) - start.addr();
    if let len @ 1.. = len.saturating_sub(skipped) / page * page {
        // SAFETY: the caller's promise. A failure only leaves them resident.
        unsafe { system::discard(start.add(skipped), len) }
    }
}

#[cfg(not(windows))]
mod unix {
    use memmap2::{MmapOptions, MmapRaw};

    pub(crate) struct Pages(MmapRaw);

    impl Pages {
        /// With `populate`, the pages are made resident in one call, where the system has one.
        pub(crate) fn map(len: usize, populate: bool) -> Option<Self> {
            let mut options = MmapOptions::new();
            if populate {
                options.populate();
            }
            Some(Self(options.len(len).map_anon().ok()?.into()))
        }

        pub(crate) fn start(&self) -> *mut u8 {
            self.0.as_mut_ptr()
        }
    }

    pub(super) fn page_size() -> usize {
        // SAFETY: it only reads a setting, which every system has.
        unsafe { libc::sysconf(libc::_SC_PAGESIZE) as usize }
    }

    pub(super) unsafe fn discard(start: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { libc::madvise(start.cast(), len, libc::MADV_DONTNEED) };
    }
}

/// memmap2 makes its views executable at first, and Windows goes on reporting that. Anti-cheat tools look for such memory.
#[cfg(windows)]
mod windows {
    use std::ffi::c_void;
    use std::ptr::{self, NonNull};

    use windows_sys::Win32::System::Memory::{
        MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, MEM_RESET, PAGE_READWRITE, VirtualAlloc, VirtualFree,
    };

    pub(crate) struct Pages(NonNull<c_void>);

    impl Pages {
        pub(crate) fn map(len: usize, _populate: bool) -> Option<Self> {
            // SAFETY: with a null address it changes no memory that is in use.
            NonNull::new(unsafe { VirtualAlloc(ptr::null(), len, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE) }).map(Self)
        }

        pub(crate) fn start(&self) -> *mut u8 {
            self.0.as_ptr().cast()
        }
    }

    pub(super) fn page_size() -> usize {
        4096
    }

    pub(super) unsafe fn discard(start: *mut u8, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { VirtualAlloc(start.cast(), len, MEM_RESET, PAGE_READWRITE) };
    }

    impl Drop for Pages {
        fn drop(&mut self) {
            // SAFETY: this is the start of an allocation that `self` owns.
            unsafe { VirtualFree(self.0.as_ptr(), 0, MEM_RELEASE) };
        }
    }
}
