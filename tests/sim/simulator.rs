//! The simulator itself: replay, failures, and what it charges.

use std::sync::Mutex;
use std::time::Duration;

use vgjs::prelude::*;
use vgjs::sim::{self, Cause, Costs, Kind, Profile, Sim};

use crate::support::*;

/// Which worker ran which item, and when; and the profile.
type History = (Vec<(usize, Option<usize>, Duration)>, Profile);

fn history(sim: &Sim) -> History {
    let workers = sim.cores;
    sim.run(move || {
        let (runtime, log) = (with_caller(workers), shared::<Mutex<Vec<_>>>());
        let item = move |index| {
            let entry = (index, vgjs::current_thread_index(), sim::now());
            log.lock().unwrap().push(entry);
            sim::work(us(5));
        };
        for &way in BATCHES.iter().cycle().take(30) {
            let other = runtime.spawn(batch(way, 10, item).with_priority(Priority::Background));
            runtime.block_on(batch(way, 40 * workers, item));
            other.wait().unwrap();
            sim::work(us(100));
        }
        drop(runtime);
        (std::mem::take(&mut *log.lock().unwrap()), sim::take_profile())
    })
}

#[test]
fn a_seed_replays_a_run_exactly_whatever_came_before() {
    for workers in [2, 8, 32] {
        let first = history(&Sim::new(workers, 7));
        let _moves_later_allocations: Vec<_> = (1..500).map(|size| vec![0_u8; 7 * size]).collect();
        assert!(history(&Sim::new(workers, 8)) != first, "another seed gives the same run");
        let stuck_while_terminating = Sim::new(2, 1).try_run(|| {
            let runtime = pool(2);
            let _job = runtime.spawn(|| sim::sleep(ms(100_000)));
            sim::sleep(ms(1));
        });
        assert_eq!(stuck_while_terminating.unwrap_err().cause, Cause::TimeLimit);
        assert!(history(&Sim::new(workers, 7)) == first, "the same seed gives another run");
    }
}

#[test]
fn skipping_spins_changes_the_time_by_little() {
    for workers in [2, 8, 32] {
        let [skipped, stepped] = [true, false].map(|skips_spins| {
            let end = |seed| history(&Sim { skips_spins, ..Sim::new(workers, seed) }).0.last().unwrap().2;
            (1..=3).map(end).sum::<Duration>()
        });
        assert!((skipped.div_duration_f64(stepped) - 1.0).abs() < 0.03, "{skipped:?} against {stepped:?}");
    }
}

#[test]
fn threads_work_side_by_side() {
    let (time, profile) = Sim::new(64, 1).run(|| {
        let threads: Vec<_> =
            (0..64).map(|_| sim::spawn(|| (sim::work(ms(3)), sim::sleep(ms(2)), sim::now()).2)).collect();
        (threads.into_iter().map(|thread| thread.join().unwrap()).max().unwrap(), sim::take_profile())
    });
    assert_eq!((time, profile.time(Kind::Work)), (ms(5), 64 * ms(3)));
}

#[test]
fn a_wake_costs_the_caller_and_delays_the_sleeper() {
    let costs = Costs { deep_wake_call: 1e6, deep_wake_delay: 8e6, ..Costs::FAR };
    let (call, start) = Sim { costs, ..Sim::new(1, 1) }.run(|| {
        let (runtime, before) = (pool(1), sim::now());
        let job = runtime.spawn(sim::now);
        (sim::now() - before, job.wait().unwrap() - before)
    });
    // Each varies by an eighth.
    assert!((us(875)..us(1130)).contains(&call) && (ms(7)..us(9010)).contains(&start), "{call:?}, {start:?}");
}

#[test]
fn the_process_wide_fence_costs_the_caller_and_every_running_core() {
    let costs = Costs { fence_call: 5000.0, fence_interrupt: 3000.0, transfer: 100.0, ..Costs::FAR };
    let (call, ends) = Sim { costs, ..Sim::new(5, 1) }.run(|| {
        let threads =
            [sim::work, sim::work, sim::work, sim::sleep].map(|pass| sim::spawn(move || (pass(ms(2)), sim::now()).1));
        sim::work(ms(1));
        sim::fence_all_threads();
        (sim::now() - ms(1), threads.map(|thread| thread.join().unwrap()))
    });
    assert_eq!((call, ends), (Duration::from_nanos(5200), [us(2003), us(2003), us(2003), us(2000)]));
}

#[test]
fn contenders_queue_for_a_line_and_the_profile_names_it() {
    const THREADS: usize = 16;
    const JOBS: usize = 100;
    let (time, profile) = Sim::new(1, 1).run(|| {
        let runtime = pool(1);
        let (release, start) = (hold(&runtime, 0..1), sim::now());
        let spawner = |handle: vgjs::Handle| move || (0..JOBS).for_each(|_| drop(handle.spawn(|| ())));
        let threads: Vec<_> = (0..THREADS).map(|_| sim::spawn(spawner(runtime.handle()))).collect();
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        release.set();
        (sim::now() - start, sim::take_profile())
    });
    // Every job passes through one queue, whose line serves one core at a time.
    assert!(time.as_nanos() as f64 > 0.8 * Costs::FAR.transfer * (THREADS * JOBS) as f64, "{time:?}");
    assert!(profile.time(Kind::Queue) > profile.time(Kind::Miss), "{profile}");
    assert!(profile.sites[0].place.starts_with("runtime/") && !profile.sites[0].place.contains("/sim/"), "{profile}");
}

#[test]
fn a_deadlock_is_a_failure_that_names_the_threads() {
    let failure = Sim::new(2, 1).try_run(|| pool(2).block_on(std::future::pending::<()>())).unwrap_err();
    assert_eq!((failure.cause, failure.threads.len()), (Cause::Deadlock, 3));
    assert!(failure.threads[1].starts_with("vgjs-0: asleep"), "{failure}");
}

#[test]
fn a_run_that_does_not_end_fails_at_a_limit() {
    let endless = || pool(2).block_on(Load::new(Endless::Forks, us(10)).run());
    let failure = Sim { time_limit: ms(20), ..Sim::new(2, 1) }.try_run(endless).unwrap_err();
    assert_eq!((failure.cause, failure.time), (Cause::TimeLimit, ms(20)));
    assert_eq!(Sim { step_limit: 100_000, ..Sim::new(2, 1) }.try_run(endless).unwrap_err().cause, Cause::StepLimit);
}

#[test]
#[should_panic(expected = "from a job")]
fn a_panic_reaches_the_test() {
    Sim::new(3, 1).run(|| pool(3).block_on((|| sim::work(ms(1)), || -> () { panic!("from a job") })));
}
