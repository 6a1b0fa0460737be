//! Memory straight from the system, which is never executable.

#[cfg(not(windows))]
pub(super) use unix::Pages;
#[cfg(windows)]
pub(super) use windows::Pages;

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
}

/// memmap2 makes its views executable at first, and Windows goes on reporting that. Anti-cheat tools look for such memory.
#[cfg(windows)]
mod windows {
    use std::ffi::c_void;
    use std::ptr::{self, NonNull};

    use windows_sys::Win32::System::Memory::{
        MEM_COMMIT, MEM_RELEASE, MEM_RESERVE, PAGE_READWRITE, VirtualAlloc, VirtualFree,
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

    impl Drop for Pages {
        fn drop(&mut self) {
            // SAFETY: this is the start of an allocation that `self` owns.
            unsafe { VirtualFree(self.0.as_ptr(), 0, MEM_RELEASE) };
        }
    }
}
