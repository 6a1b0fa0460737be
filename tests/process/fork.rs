//! The child of a `fork()`, which has its parent's runtimes and locks but none of their threads.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use crate::isolate::{isolated, with_each_global_size};
use crate::support::*;

/// Runs `test` in a child, and waits for that.
#[track_caller]
fn in_child(test: impl FnOnce()) {
    let mut status = 0;
    // SAFETY: no thread is starting, ending or printing, so none holds a lock of std's. The child never returns.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(30);
            libc::_exit(catch_unwind(AssertUnwindSafe(test)).is_err().into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    assert_eq!(status, 0, "the child has failed or hung");
}

/// Returns when each worker's thread has got past its start.
fn visit_workers(rt: &vgjs::Handle) {
    rt.block_on((0..rt.num_threads()).map(|worker| here.on_thread(worker)).collect::<Vec<_>>());
}

fn use_a_new_runtime() {
    let rt = Runtime::builder().num_threads(2).use_current_thread().build().unwrap();
    let squares = block_on(join_all((0..1000).map(|n| KINDS[n % 2].job(move || n * n))));
    assert_eq!((squares[999], rt.spawn(here.on_thread(1)).wait().unwrap()), (999 * 999, 1));
}

#[test]
#[cfg_attr(emulated, ignore = "qemu 7.2 aborts when the child of a fork starts a thread")]
fn the_global_runtime_names_the_fork_and_goes_on_in_the_parent() {
    with_each_global_size(|| {
        visit_workers(&vgjs::Handle::current());
        in_child(|| {
            assert_panics("fork()", || block_on(|| ()));
            assert_panics("fork()", || vgjs::blocking::join(|| (), || ()));
            assert_panics("fork()", || schedule(|| ()));
            assert_panics("fork()", || futures::executor::block_on(Coro::new(async {})));
            use_a_new_runtime();
        });
        assert_eq!(block_on((|| 1, || 2)), (1, 2));
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu 7.2 aborts when the child of a fork starts a thread")]
fn an_inherited_runtime_and_its_handles_name_the_fork_and_can_be_dropped() {
    isolated(|| {
        ALL.each(|setup| {
            let mut rt = Some(setup.build());
            let handle = rt.as_ref().unwrap().handle();
            visit_workers(&handle);
            let mut unfinished = Some(handle.spawn(std::future::pending::<()>()));
            in_child(|| {
                assert_panics("fork()", || handle.block_on(|| ()));
                assert_panics("fork()", || handle.spawn(|| ()));
                assert_panics("fork()", || handle.wait_for_termination());
                assert_panics("fork()", || unfinished.take().unwrap().wait());
                drop(rt.take());
                use_a_new_runtime();
            });
        });
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu 7.2 aborts when the child of a fork starts a thread")]
fn a_timeout_elapses_although_the_timers_thread_stayed_in_the_parent() {
    fn time_out() {
        let rt = Runtime::builder().num_threads(1).use_current_thread().build().unwrap();
        let endless = |millis| vgjs::timeout(Duration::from_millis(millis), std::future::pending::<()>());
        assert_eq!(rt.block_on([20, 1, 10].map(endless)), [Err(vgjs::Elapsed); 3]);
    }
    isolated(|| {
        time_out();
        in_child(time_out);
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu 7.2 aborts when the child of a fork starts a thread")]
fn the_child_of_a_job_cannot_block_on_that_thread_but_can_on_another() {
    isolated(|| {
        ALL.run(|rt| {
            visit_workers(rt);
            rt.block_on(|| {
                in_child(|| {
                    assert_panics("fork()", || block_on(|| ()));
                    assert_panics("fork()", use_a_new_runtime);
                    thread::spawn(use_a_new_runtime).join().unwrap();
                });
            });
        });
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu 7.2 aborts when the child of a fork starts a thread")]
fn a_new_runtime_works_whichever_locks_the_parents_threads_held() {
    static IS_OVER: AtomicBool = AtomicBool::new(false);
    fn take_and_free_blocks() {
        drop((0..2000).map(|n| KINDS[n % 2].job(move || n * n)).collect::<Vec<_>>());
    }
    fn start_and_end_a_runtime() {
        Runtime::builder().num_threads(1).use_current_thread().build().unwrap().block_on(|| ());
    }
    isolated(|| {
        let directory = tempfile::tempdir().unwrap();
        let (_keeps_recording, [started]) =
            (Runtime::builder().num_threads(1).use_current_thread().build(), counters());
        vgjs::trace::set_memory_cap(1 << 16);
        vgjs::trace::enable_logging_to(directory.path().join("parent.json"));
        for work in [take_and_free_blocks, start_and_end_a_runtime] {
            thread::spawn(move || {
                work();
                started.add();
                while !IS_OVER.load(Relaxed) {
                    work();
                }
            });
        }
        started.wait_for(2);
        for _ in 0..scaled(100) {
            in_child(|| {
                use_a_new_runtime();
                assert!(vgjs::trace::disable_logging().is_err(), "the recording is the parent's");
            });
        }
        IS_OVER.store(true, Relaxed);
        assert!(vgjs::trace::disable_logging().unwrap().ends_with("parent.json"));
    });
}
