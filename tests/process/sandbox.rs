//! A process that has forbidden itself system calls, with a seccomp filter.

use std::io;
use std::os::unix::process::{CommandExt, ExitStatusExt};

use futures::FutureExt;
use libc::{SECCOMP_RET_ERRNO, SECCOMP_RET_KILL_PROCESS, SECCOMP_RET_TRAP, SYS_membarrier, c_long, c_ulong};
use vgjs::blocking::join;

use crate::isolate::{isolated, isolated_with, outcome_of};
use crate::support::*;

const REFUSE: u32 = SECCOMP_RET_ERRNO | libc::EPERM as u32;

/// From now on, answers `call` with `action` on every thread of this process. Does not allocate.
fn filter(call: c_long, action: u32) -> io::Result<()> {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        // The call's number comes first in what a filter is shown.
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, call as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, action),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let [no, yes]: [c_ulong; 2] = [0, 1];
    // SAFETY: the one pointer is to a program that outlives the call.
    let has_worked = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, yes, no, no, no) == 0
            && libc::syscall(
                libc::SYS_seccomp,
                libc::SECCOMP_SET_MODE_FILTER,
                libc::SECCOMP_FILTER_FLAG_TSYNC,
                &raw const program,
            ) == 0
    };
    if has_worked { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Whether a runtime will rely on `membarrier`. In a container there is often a filter already.
fn has_membarrier() -> bool {
    // SAFETY: both calls take only numbers, and only ask.
    unsafe { libc::prctl(libc::PR_GET_SECCOMP) == 0 && libc::syscall(SYS_membarrier, 0, 0, 0).max(0) & (1 << 3) != 0 }
}

/// Leaves jobs in the private part of a stuck worker's deque, which a thief reaches only through the heavy fence.
fn steal_from_a_stuck_worker(rt: &Rig) {
    const DEPTH: usize = 6;
    fn nest(depth: usize, release: Counter, stolen: Counter) {
        if depth < DEPTH {
            join(|| nest(depth + 1, release, stolen), || stolen.add());
        } else {
            release.add();
            stolen.wait_for(DEPTH);
        }
    }
    let (release, [stolen]) = (rt.occupy(1..2), counters());
    rt.block_on(|| nest(0, release, stolen));
    assert_eq!(stolen.get(), DEPTH);
}

fn filter_after_the_start<const ACTION: u32>() {
    ONCE.run(|rt| {
        filter(SYS_membarrier, ACTION).unwrap();
        // A worker that has been held up takes its jobs for long ones, and keeps none private for a while.
        (0..100).for_each(|_| steal_from_a_stuck_worker(rt));
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn a_filter_that_the_program_inherits_is_never_tried() {
    for action in [REFUSE, SECCOMP_RET_TRAP, SECCOMP_RET_KILL_PROCESS] {
        let install = move || filter(SYS_membarrier, action);
        // SAFETY: it only makes system calls.
        let outcome = outcome_of(|it| unsafe { it.pre_exec(install) }, || ONCE.run(steal_from_a_stuck_worker));
        assert!(outcome.passed, "{action:x}: {outcome:?}");
    }
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn a_filter_that_refuses_is_heeded_by_the_next_runtime_to_start() {
    isolated(|| {
        ONCE.run(steal_from_a_stuck_worker);
        filter(SYS_membarrier, REFUSE).unwrap();
        ONCE.run(steal_from_a_stuck_worker);
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn a_filter_that_traps_is_heeded_by_the_next_runtime_to_start() {
    isolated(|| {
        ONCE.run(steal_from_a_stuck_worker);
        filter(SYS_membarrier, SECCOMP_RET_TRAP).unwrap();
        ONCE.run(steal_from_a_stuck_worker);
    });
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn a_refusal_after_the_start_aborts_and_says_what_to_do() {
    let outcome = outcome_of(|it| it, filter_after_the_start::<REFUSE>);
    if has_membarrier() {
        assert_eq!(outcome.status.signal(), Some(libc::SIGABRT), "{outcome:?}");
        assert!(["seccomp", "VGJS_REAL_FENCES=1"].iter().all(|part| outcome.stderr.contains(part)), "{outcome:?}");
        assert!(!outcome.stderr.contains("panicked"), "{outcome:?}");
    } else {
        assert!(outcome.passed, "{outcome:?}");
    }
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn with_real_fences_a_filter_may_come_after_the_start() {
    isolated_with(&[("VGJS_REAL_FENCES", "1")], filter_after_the_start::<SECCOMP_RET_TRAP>);
}

#[test]
#[cfg_attr(emulated, ignore = "qemu has no seccomp")]
fn a_runtime_that_no_thread_can_be_started_to_end_outlives_its_jobs() {
    isolated(|| {
        let [freed, gate] = counters();
        let token = freed.token();
        let builder = Runtime::builder().on_panic(move |_| _ = std::hint::black_box(&token));
        let rt = builder.num_threads(1).use_current_thread().build().unwrap();
        for call in [libc::SYS_clone, libc::SYS_clone3] {
            filter(call, REFUSE).unwrap();
        }
        let (handle, mut waiting) = (rt.handle(), Coro::new(gate.reaches(1)));
        handle.block_on(async {
            // A coroutine that a blocking call has polled is not cancelled by `terminate`, so it stays suspended.
            assert!((&mut waiting).now_or_never().is_none());
            yield_now().await;
            assert_panics("its own jobs", || drop(rt));
            yield_now().await;
        });
        drop(handle);
        assert_eq!(freed.get(), 0, "a suspended job points to a runtime that has been freed");
        gate.add();
    });
}
