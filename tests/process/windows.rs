//! What Windows says about the process: its affinity and its memory.

use windows_sys::Win32::System::Memory::{MEM_PRIVATE, MEMORY_BASIC_INFORMATION, PAGE_READWRITE, VirtualQuery};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, GetProcessAffinityMask, SetProcessAffinityMask};

use crate::isolate::isolated;
use crate::support::*;

#[test]
fn under_a_mask_of_one_core_there_is_one_worker() {
    isolated(|| {
        let (mut own, mut all) = (0, 0);
        // SAFETY: the pointers are to locals.
        unsafe {
            assert_ne!(GetProcessAffinityMask(GetCurrentProcess(), &mut own, &mut all), 0);
            assert_eq!(Runtime::builder().build().unwrap().num_threads(), own.count_ones() as usize);
            assert_ne!(SetProcessAffinityMask(GetCurrentProcess(), 1 << own.trailing_zeros()), 0);
        }
        assert_eq!(Runtime::builder().core_affinity(true).build().unwrap().num_threads(), 1);
    });
}

#[test]
fn the_memory_of_a_job_has_never_been_executable() {
    ONCE.run(|rt| {
        rt.block_on(async {
            // It is held across an await, and so lives in the job.
            let state = [0_u8; 16];
            yield_now().await;
            let mut found = MEMORY_BASIC_INFORMATION::default();
            // SAFETY: the size is that of the local.
            assert_ne!(unsafe { VirtualQuery(state.as_ptr().cast(), &mut found, size_of_val(&found)) }, 0);
            assert_eq!((found.AllocationProtect, found.Protect), (PAGE_READWRITE, PAGE_READWRITE));
            assert_eq!(found.Type, MEM_PRIVATE);
        });
    });
}
