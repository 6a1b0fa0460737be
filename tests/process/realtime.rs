//! A real-time thread, as for audio, on the core of ordinary ones. Yielding lets none of those run.

use std::io::Write;
use std::time::Duration;

use crate::isolate::isolated;
use crate::support::*;

/// Confines the calling thread, and those that it starts, to the core that it is on.
fn stay_on_this_core() {
    // SAFETY: all zeros are the empty set, and the size is the set's own.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut set);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&set), &set), 0);
    }
}

/// False without the privilege.
fn become_real_time() -> bool {
    // SAFETY: all zeros are valid parameters, and they outlive the call.
    unsafe {
        let mut parameters: libc::sched_param = std::mem::zeroed();
        parameters.sched_priority = 1;
        libc::pthread_setschedparam(libc::pthread_self(), libc::SCHED_FIFO, &parameters) == 0
    }
}

/// Unlike the time of day, this does not grow while a busy machine runs something else.
fn cpu_time() -> Duration {
    // SAFETY: all zeros are a valid time, which outlives the call.
    unsafe {
        let mut time: libc::timespec = std::mem::zeroed();
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time);
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    }
}

#[test]
#[cfg_attr(emulated, ignore = "it would find the emulator's own locks")]
fn it_never_spins_for_long_on_a_lock_that_a_preempted_thread_holds() {
    isolated(|| {
        stay_on_this_core();
        let rt = Runtime::builder().num_threads(2).build().unwrap();
        // These keep the workers in and out of the lock of the queue that takes work from outside.
        let [finished] = counters();
        std::thread::scope(|threads| {
            threads.spawn(|| {
                while finished.get() == 0 {
                    rt.scope(|scope| (0..100).for_each(|_| scope.spawn(|| ())));
                }
            });
            let _finished = finished.token();
            if !become_real_time() {
                return writeln!(std::io::stderr(), "not real-time: that needs CAP_SYS_NICE or `ulimit -r`").unwrap();
            }
            for _ in 0..2000 {
                std::thread::sleep(Duration::from_micros(100));
                let (before, handle) = (cpu_time(), rt.spawn(|| ()));
                rt.schedule(|| ());
                handle.cancel();
                assert!(cpu_time() - before < Duration::from_millis(250), "it has spun for {:?}", cpu_time() - before);
            }
        });
    });
}
