//! A blocked worker runs what it waits for, even if the chain of waits passes through other runtimes.

use vgjs::Handle;

use crate::support::*;

/// Runs `test` with three runtimes that have one worker each.
fn with_runtimes(test: impl FnOnce([Handle; 3]) + Send + 'static) {
    watchdog(|| {
        let runtimes = [(); 3].map(|()| Runtime::builder().num_threads(1).build().unwrap());
        test(runtimes.each_ref().map(Runtime::handle));
    });
}

/// Returns once the sole worker has looked at what is queued, and has gone to sleep.
fn until_asleep(runtime: &Handle) {
    let slept = || runtime.stats().workers[0].time_asleep;
    let before = slept();
    spin_until(|| slept() > before + std::time::Duration::from_millis(5));
}

/// Blocks the worker of `home` on a child that awaits what `start` gives, which is spawned elsewhere.
fn block_worker_on(home: &Handle, start: impl FnOnce() -> JoinHandle<u32> + Send + 'static) -> u32 {
    home.spawn(|| block_on(async { start().await.unwrap() })).wait().unwrap()
}

#[test]
fn a_blocked_worker_runs_a_job_that_another_runtime_comes_to_await() {
    with_runtimes(|[home, other, _]| {
        let back = home.clone();
        let detour = async move {
            let last = back.spawn(|| 7);
            until_asleep(&back);
            last.await.unwrap()
        };
        assert_eq!(block_worker_on(&home, move || other.spawn(detour)), 7);
    });
}

#[test]
fn a_blocked_worker_runs_a_job_that_another_runtime_comes_to_block_on() {
    with_runtimes(|[home, other, _]| {
        let back = home.clone();
        let detour = move || {
            let last = back.spawn(|| 7);
            until_asleep(&back);
            last.wait().unwrap()
        };
        assert_eq!(block_worker_on(&home, move || other.spawn(detour)), 7);
    });
}

#[test]
fn a_blocked_worker_follows_a_chain_whose_last_link_is_made_far_from_its_runtime() {
    for is_within_one in [true, false] {
        with_runtimes(move |[home, other, third]| {
            let (back, far, [began]) = (home.clone(), if is_within_one { other.clone() } else { third }, counters());
            let detour = async move {
                let last = back.spawn(|| 7);
                let middle = far.spawn(async move { futures::future::join(last, async { began.add() }).await.0 });
                began.reaches(1).await;
                until_asleep(&back);
                middle.await.unwrap().unwrap()
            };
            assert_eq!(block_worker_on(&home, move || other.spawn(detour)), 7);
        });
    }
}
