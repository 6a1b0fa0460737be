//! Settings that a system cannot honour.

use std::thread;

use crate::isolate::isolated_with;
use crate::support::*;

#[test]
#[cfg(any(windows, target_vendor = "apple", target_env = "gnu"))]
fn a_worker_0_with_less_than_the_stack_size_is_reported() {
    const MB: usize = 1 << 20;
    let stderr = isolated_with(&[], || {
        let build = || {
            for size in [MB, 4 * MB, 16 * MB] {
                drop(Runtime::builder().num_threads(2).stack_size(size).use_current_thread().build().unwrap());
            }
            drop(Runtime::builder().num_threads(2).stack_size(32 * MB).build().unwrap());
        };
        thread::Builder::new().stack_size(4 * MB).spawn(build).unwrap().join().unwrap();
    });
    assert_eq!(stderr.matches("vgjs: ").count(), 1, "{stderr}");
    assert!(stderr.contains(&format!("`stack_size` is {} bytes, but worker 0", 16 * MB)), "{stderr}");
}

#[test]
fn core_affinity_says_once_where_it_has_no_effect() {
    let stderr = isolated_with(&[], || ALL.each(|setup| drop(setup.builder().core_affinity(true).build().unwrap())));
    assert_eq!(stderr.matches("has no effect").count(), usize::from(cfg!(target_vendor = "apple")), "{stderr}");
}
