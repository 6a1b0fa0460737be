//! Work goes on where a waiting job, a retired worker or a growing pool could strand it.

use std::future::ready;

use Priority::{Background, High};
use vgjs::{Generator, blocking};

use crate::support::*;

/// Waits for a Background job that passes some boundaries, and so lends it the caller's priority.
fn lend(done: Counter) {
    #[coro]
    async fn lent(done: Counter) {
        for _ in 0..3 {
            ready(()).await;
        }
        done.add();
    }
    spawn(lent(done).with_priority(Background)).wait().unwrap();
}

#[test]
fn a_lent_job_goes_on_while_high_work_is_queued_elsewhere() {
    Setups(&[2], &[false, true]).drive(|rt| {
        let [started, queued, done] = counters();
        let waiter = rt.spawn((move || (started.add(), queued.wait_for(1), lend(done))).on_thread(0));
        started.wait_for(1);
        // The second closure stays queued, since both workers are taken.
        let urgent = move || blocking::join(|| (queued.add(), done.wait_for(1)), || ());
        rt.spawn(urgent.with_priority(High).on_thread(1)).wait().unwrap();
        waiter.wait().unwrap();
        assert_eq!(done.get(), 1);
    });
}

#[test]
fn a_lent_job_goes_on_under_a_generator_whose_resumer_is_cancelled() {
    SOLE.drive(|rt| {
        let [started, cancelled, done] = counters();
        let resumer = rt.spawn(async move {
            let body = move |_, ()| async move { _ = (started.add(), cancelled.wait_for(1), lend(done)) };
            Generator::<(), ()>::new(body).resume(()).await;
        });
        started.wait_for(1);
        resumer.cancel();
        cancelled.add();
        assert!(!resumer.wait().is_err_and(|error| error.is_panic()));
        done.wait_for(1);
    });
}

#[test]
fn run_pending_of_a_sole_worker_runs_what_a_retired_one_queued() {
    ONCE.run(|rt| {
        let ([queued], ran_on) = (counters(), log());
        rt.set_num_threads(1).unwrap();
        rt.spawn((move || (drop(spawn(move || ran_on.push(here()))), queued.add())).on_thread(1));
        queued.wait_for(1);
        rt.run_pending();
        assert_eq!(ran_on.take(), [0]);
    });
}

#[test]
fn a_pool_may_grow_while_its_workers_search() {
    Setups(&[1], &[false]).each(|setup| {
        for round in 0..scaled(200) {
            let (runtime, [ran]) = (setup.build(), counters());
            for count in 2..8 {
                runtime.spawn(move || ran.add());
                jitter(8 * round + count);
                runtime.set_num_threads(count).unwrap();
            }
            ran.wait_for(6);
        }
    });
}
