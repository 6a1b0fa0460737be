//! What Linux says about the process: its threads, their cores and sleep, and its resident memory.

use std::fs;
use std::process::Command;
use std::time::Duration;

use vgjs::BuildError;

use crate::isolate::isolated;
use crate::support::*;

/// A field of the `status` file of `/proc/{task}`.
fn status(task: &str, field: &str) -> String {
    let status = fs::read_to_string(format!("/proc/{task}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap().trim().to_owned()
}

fn number(field: &str) -> usize {
    status("self", field).trim_end_matches(" kB").parse().unwrap()
}

fn threads() -> usize {
    number("Threads")
}

/// The cores that the calling thread may use.
fn cores() -> Vec<usize> {
    let range = |range: &str| {
        let (first, last) = range.split_once('-').unwrap_or((range, range));
        first.parse().unwrap()..=last.parse().unwrap()
    };
    status("thread-self", "Cpus_allowed_list").split(',').flat_map(range).collect()
}

fn cores_of_workers(rt: &Runtime) -> Vec<Vec<usize>> {
    rt.block_on((0..rt.stats().workers.len()).map(|worker| cores.on_thread(worker)).collect::<Vec<_>>())
}

#[test]
fn a_runtime_starts_one_thread_per_worker_but_for_the_caller_and_leaves_none() {
    isolated(|| {
        let idle = threads() + 1;
        ALL.each(move |setup| {
            // A thread stays listed for a moment after it has been joined.
            spin_until(|| threads() == idle);
            let rt = setup.build();
            assert_eq!(threads() - idle, setup.threads - usize::from(setup.on_caller));
            drop(rt);
            spin_until(|| threads() == idle);
        });
    });
}

#[test]
#[cfg_attr(not(pooled), ignore = "a sanitizer needs the address space")]
#[cfg_attr(emulated, ignore = "the limit on address space would bind the emulator")]
fn a_thread_that_cannot_start_is_an_error_that_leaves_no_thread() {
    isolated(|| {
        const GIB: usize = 1 << 30;
        let limit = format!("--as={}", number("VmSize") as u64 * 1024 + 7 * GIB as u64 / 2);
        assert!(
            Command::new("prlimit")
                .args([&limit, &format!("--pid={}", std::process::id())])
                .status()
                .unwrap()
                .success()
        );
        let (idle, [started, stopped]) = (threads(), counters());
        let builder = |count| Runtime::builder().num_threads(count).stack_size(GIB);

        let too_many = builder(8).on_thread_start(move |_| started.add()).on_thread_stop(move |_| stopped.add());
        assert!(matches!(too_many.use_current_thread().build(), Err(BuildError::Spawn(_))));
        assert!(started.get() > 0 && started.get() == stopped.get());
        assert_eq!(vgjs::current_thread_index(), None);
        spin_until(|| threads() == idle);

        let rt = builder(1).build().unwrap();
        assert!(matches!(rt.set_num_threads(8), Err(BuildError::Spawn(_))));
        assert_eq!(rt.block_on(vec![|| (here(), vgjs::current_num_threads()); 100]), [(0, 1); 100]);
        drop(rt);
        spin_until(|| threads() == idle);
    });
}

#[test]
fn under_a_mask_of_one_core_there_is_one_worker_inside_it() {
    isolated(|| {
        let core = *cores().last().unwrap();
        let taskset =
            Command::new("taskset").args(["-acp", &core.to_string(), &std::process::id().to_string()]).output();
        assert!(taskset.unwrap().status.success());
        let builder = || Runtime::builder().core_affinity(true);
        assert_eq!(cores_of_workers(&builder().build().unwrap()), [[core]]);
        assert_eq!(cores_of_workers(&builder().num_threads(3).build().unwrap()), [[core]; 3]);
    });
}

#[test]
fn core_affinity_spreads_workers_over_the_allowed_cores_and_is_off_by_default() {
    ALL.each(|setup| {
        let allowed = cores();
        assert_eq!(cores_of_workers(&setup.build()), vec![allowed.clone(); setup.threads]);
        for _ in 0..2 {
            let rt = setup.builder().core_affinity(true).build().unwrap();
            rt.set_num_threads(setup.threads + 1).unwrap();
            let expected: Vec<_> = allowed.iter().cycle().take(setup.threads + 1).map(|&core| [core]).collect();
            assert_eq!(cores_of_workers(&rt), expected);
        }
    });
}

#[test]
fn the_workers_that_a_pinned_worker_starts_may_use_every_core() {
    ALL.each(|setup| {
        let (allowed, older) = (cores(), Runtime::builder().num_threads(1).build().unwrap());
        let pinned = setup.builder().core_affinity(true).build().unwrap();
        let inner = pinned.block_on(|| {
            assert_eq!(cores().len(), 1);
            older.set_num_threads(2).unwrap();
            Runtime::builder().build().unwrap()
        });
        assert_eq!(cores_of_workers(&inner), vec![allowed.clone(); inner.num_threads()]);
        assert_eq!(cores_of_workers(&older), [allowed.clone(), allowed]);
    });
}

#[test]
fn idle_workers_are_never_scheduled() {
    Setups(&[8], &[false]).run(|rt| {
        let task = || fs::read_link("/proc/thread-self").unwrap().to_string_lossy().into_owned();
        let tasks = rt.block_on((0..8).map(|worker| task.on_thread(worker)).collect::<Vec<_>>());
        rt.set_num_threads(6).unwrap();
        rt.spawn(std::future::pending::<()>());
        let [woken] = counters();
        let blocked = rt.spawn(move || block_on(woken.reaches(1)));
        let look = || {
            let fields = ["State", "voluntary_ctxt_switches"];
            tasks.iter().map(|task| fields.map(|field| status(task, field))).collect::<Vec<_>>()
        };
        // Only time can show that no timer ticks. A slow machine just needs another try.
        spin_until(|| {
            let before = look();
            std::thread::sleep(Duration::from_millis(150));
            before.iter().all(|[state, _]| state.starts_with('S')) && look() == before
        });
        woken.add();
        assert!(blocked.wait().is_ok());
    });
}

/// Resident memory now and at its highest, in MB.
fn resident() -> (usize, usize) {
    (number("VmRSS") / 1024, number("VmHWM") / 1024)
}

#[test]
#[cfg_attr(not(pooled), ignore = "a sanitizer holds on to freed memory")]
#[cfg_attr(emulated, ignore = "resident memory is the emulator's")]
fn resident_memory_falls_back_after_a_burst() {
    isolated(|| {
        Setups(&[2], &[false]).run(|rt| {
            let (before, _) = resident();
            let release = rt.occupy(1..2);
            rt.block_on(move || {
                let ballast = [0_u8; 64];
                (0..1_000_000).for_each(|_| schedule(move || _ = std::hint::black_box(ballast)));
                release.add();
            });
            assert!(resident().1 > before + 100);
            spin_until(|| resident().0 < before + 25);
        });
    });
}

#[test]
#[cfg_attr(not(pooled), ignore = "a sanitizer holds on to freed memory")]
#[cfg_attr(emulated, ignore = "resident memory is the emulator's")]
fn a_few_survivors_do_not_keep_the_memory_of_a_burst() {
    const COUNT: usize = 200_000;
    async fn job(index: usize, ended: Counter, release: Counter) {
        let ballast = [index as u8; 800];
        if index.is_multiple_of(250) {
            release.reaches(1).await;
        }
        assert_eq!(std::hint::black_box(ballast), [index as u8; 800]);
        ended.add();
    }
    isolated(|| {
        Setups(&[2], &[false]).run(|rt| {
            let ((before, _), [ended, release]) = (resident(), counters());
            // The second burst reuses the pages that the system has taken back, between the first's survivors.
            for burst in 1..=2 {
                let held = rt.occupy(1..2);
                rt.spawn(move || ((0..COUNT).for_each(|index| schedule(job(index, ended, release))), held.add()));
                ended.wait_for(burst * (COUNT - COUNT / 250));
                let peak = resident().1 - before;
                assert!(peak > 150);
                spin_until(|| resident().0 < before + peak / 4);
            }
            release.add();
            ended.wait_for(2 * COUNT);
        });
    });
}

#[test]
#[cfg_attr(not(pooled), ignore = "a sanitizer holds on to freed memory")]
#[cfg_attr(emulated, ignore = "resident memory is the emulator's")]
fn jobs_made_on_one_thread_and_finished_on_another_use_constant_memory() {
    fn feed(rt: &vgjs::Handle) {
        let [batches] = counters();
        for batch in 1..=100 {
            let ballast = [0_u8; 256];
            (0..1000).for_each(|_| rt.schedule(move || _ = std::hint::black_box(ballast)));
            rt.schedule(move || batches.add());
            batches.wait_for(batch);
        }
    }
    isolated(|| {
        Setups(&[2], &[false]).run(|rt| {
            let (before, _) = resident();
            feed(rt);
            rt.block_on(|| feed(rt));
            assert!(resident().1 < before + 12, "{:?} MB after {before}", resident());
        });
    });
}

#[test]
#[cfg_attr(not(pooled), ignore = "a sanitizer holds on to freed memory")]
#[cfg_attr(emulated, ignore = "resident memory is the emulator's")]
fn an_endless_chain_of_continuations_uses_constant_memory() {
    fn link(left: u32) {
        match left {
            0 => {}
            _ if left.is_multiple_of(2) => continuation(move || link(left - 1)),
            _ => continuation(async move { (schedule(|| ()), link(left - 1)) }),
        }
    }
    isolated(|| {
        ONCE.run(|rt| {
            let (before, _) = resident();
            rt.block_on(|| link(200_000));
            assert!(resident().1 < before + 6, "{:?} MB after {before}", resident());
        });
    });
}

#[test]
#[cfg_attr(not(pooled), ignore = "a sanitizer pads each allocation")]
#[cfg_attr(emulated, ignore = "resident memory is the emulator's")]
fn a_suspended_coroutine_costs_at_most_128_bytes_beyond_its_state() {
    const COUNT: usize = 200_000;
    isolated(|| {
        ONCE.run(|rt| {
            let ([started], before) = (counters(), number("VmRSS"));
            let root = rt.spawn(move || (0..COUNT).for_each(|_| schedule(hang(started, ()))));
            rt.block_on(started.reaches(COUNT));
            let each = (number("VmRSS") - before) * 1024 / COUNT;
            root.cancel();
            assert!(each <= 128 + size_of_val(&hang(started, ())), "{each} bytes each");
        });
    });
}
