//! A blocked job runs what it waits for, on whichever runtime, at a cost that other work does not change.

use std::time::Duration;

use vgjs::prelude::*;
use vgjs::{Handle, sim};

use crate::support::*;

/// As in the real benchmark, growth is linear if many cost at most this many times as much each as few.
const LINEAR: f64 = 1.5;

#[test]
fn runtimes_that_block_on_each_other_end() {
    fn call(runtime: &Handle, waits: bool, job: impl FnOnce() + Send + 'static) {
        if waits { runtime.spawn(job).wait().unwrap() } else { runtime.block_on(job) }
    }
    judge(ONE_OR_MORE, &["block_on", "wait"], |workers, how| {
        let (a, b, waits) = (pool(workers), pool(workers), how == "wait");
        let (arrived, ended) = (shared::<Events>(), shared::<Events>());
        let start = |index| {
            let (on_a, on_b) = (a.handle(), b.handle());
            let job = move || {
                // Every worker of A is in such a job before any blocks.
                arrived.note();
                arrived.wait(Duration::ZERO, workers, ms(100));
                call(&on_b, waits, move || call(&on_a, waits, || ended.note()));
            };
            a.spawn(job.on_thread(index))
        };
        (0..workers).map(start).collect::<Vec<_>>().into_iter().for_each(|handle| handle.wait().unwrap());
        [at_least("innermost jobs run", ended.count(), workers)]
    });
}

#[test]
fn waiting_on_handles_in_random_order_takes_linear_time() {
    /// Seconds a handle. It gives up after 20 ms, since quadratic time takes long to simulate.
    fn each(count: usize) -> f64 {
        let mut handles: Vec<_> = (0..count).map(|index| (index, spawn(move || index))).collect();
        handles.sort_by_key(|&(index, _)| (index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15).rotate_left(17));
        let start = sim::now();
        let in_time = handles.into_iter().take_while(|_| sim::now() - start < ms(20));
        let waited = in_time.map(|(index, handle)| assert_eq!(handle.wait().unwrap(), index)).count();
        (sim::now() - start).as_secs_f64() / waited as f64
    }
    judge_with_seeds(1, ONE_OR_MORE, &[()], |workers, ()| {
        // The other workers would run the jobs before they are waited for.
        let runtime = with_caller(workers);
        let release = hold(&runtime, 1..workers);
        let [few, many] = [4_000, 40_000].map(|count| runtime.block_on(move || each(count)));
        release.set();
        [at_most("the time a handle of 40,000 over that of 4,000", many / few, LINEAR)]
    });
}

#[derive(Clone, Copy, Debug)]
enum Unrelated {
    Spawned,
    Background,
    FromOutside,
}

/// The time of a frame of blocking calls beside `count` unrelated jobs, over that beside a thousand.
fn beside(workers: usize, (unrelated, count): (Unrelated, usize)) -> [Figure; 1] {
    /// One call finds no work of its own for long enough to sleep, and the other must find its own among the rest.
    fn frames() -> Duration {
        let start = sim::now();
        for _ in 0..2 {
            block_on((timer(us(200)), || sim::work(us(5))));
            spawn(|| sim::work(us(5))).wait().unwrap();
        }
        sim::now() - start
    }
    fn queue(unrelated: Unrelated, count: usize, ran: &'static Events) {
        let (jobs, runtime) = ((0..count).map(move |_| move || ran.note()), Handle::current());
        match unrelated {
            Unrelated::Spawned => jobs.for_each(|job| drop(spawn(job))),
            Unrelated::Background => jobs.for_each(|job| drop(spawn(job.with_priority(Priority::Background)))),
            Unrelated::FromOutside => sim::spawn(move || jobs.for_each(|job| drop(runtime.spawn(job)))).join().unwrap(),
        }
    }
    // The other workers would run the unrelated jobs.
    let (runtime, ran) = (with_caller(workers), shared::<Events>());
    let release = hold(&runtime, 1..workers);
    let [few, many] = runtime.block_on(|| {
        let times = [1_000, count - 1_000].map(|more| (queue(unrelated, more, ran), frames()).1);
        assert_eq!(ran.count(), 0, "a blocked job ran a stranger");
        times
    });
    // Draining them on two workers takes less real time than on all.
    runtime.set_num_threads(workers.min(2)).unwrap();
    release.set();
    // The delay of a wake varies by a few percent of a frame.
    [at_most("a frame over one beside a thousand", many.div_duration_f64(few), 1.1)]
}

#[test]
fn blocking_takes_no_longer_beside_many_unrelated_jobs() {
    let kinds = [Unrelated::Spawned, Unrelated::Background, Unrelated::FromOutside];
    judge_with_seeds(1, ONE_OR_MORE, &pairs(&kinds, &[100_000]), beside);
}

#[test]
fn blocking_takes_no_longer_beside_a_million_unrelated_jobs() {
    judge_with_seeds(1, &[2], &[(Unrelated::Spawned, 1_000_000)], beside);
}
