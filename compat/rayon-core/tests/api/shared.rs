//! rayon's free functions, called from the jobs of a vgjs runtime.

use std::sync::{Mutex, mpsc};
use std::thread;

use rayon_core as rayon;
use rayon_core::Yield;

use crate::support::*;

#[test]
fn every_call_uses_the_runtime_of_the_calling_job() {
    ALL.drive(|rig| {
        let ([ran], runtime) = (counters(), keep((**rig).clone()));
        let note = move || runtime.current_thread_index().map(|_| ran.add()).expect("it runs on that runtime");
        rig.block_on(|| {
            assert_eq!(rayon::current_num_threads(), rig.setup.threads);
            rayon::join(note, note);
            rayon::scope(|scope| scope.spawn(|_| note()));
            rayon::in_place_scope_fifo(|scope| scope.spawn_fifo(|_| note()));
            rayon::broadcast(|_| note());
            rayon::spawn(note);
            rayon::spawn_broadcast(move |_| note());
        });
        ran.wait_for(5 + 2 * rig.setup.threads);
    });
}

#[test]
fn rayon_code_can_block_on_vgjs_code_that_calls_rayon() {
    ALL.run(|rig| {
        let inner = || rayon::join(|| 1, || 2);
        let values = rig.block_on(|| rayon::join(|| block_on(inner), || spawn(inner).wait().unwrap()));
        assert_eq!(values, ((1, 2), (1, 2)));
    });
}

#[test]
fn spawned_work_has_its_callers_priority() {
    SOLE.drive(|rig| {
        let (order, [ran]) = (log(), counters());
        let start = move |name| move || rayon::spawn(move || _ = (order.push(name), ran.add()));
        rig.block_on(|| {
            block_on(start("normal"));
            block_on(start("high").with_priority(Priority::High));
        });
        ran.wait_for(2);
        assert_eq!(order.take(), ["high", "normal"]);
    });
}

#[test]
fn a_background_load_leaves_worker_0_to_the_frame() {
    fn split(depth: u32, places: Log<usize>) {
        places.push(here());
        if depth > 0 {
            rayon::join(|| split(depth - 1, places), || rayon::scope(|it| it.spawn(|_| split(depth - 1, places))));
        }
    }
    Setups(&[2, 8], &[true]).drive(|rig| {
        let (places, [ended]) = (log(), counters());
        rig.spawn((move || (split(8, places), ended.add())).with_priority(Priority::Background));
        ended.wait_for(1);
        assert!(!places.take().contains(&0));
    });
}

#[test]
fn only_a_closure_that_changes_thread_has_migrated() {
    PARALLEL.run(|rig| {
        let [met] = counters();
        let side = |context: rayon::FnContext| (met.meet(2), context.migrated()).1;
        assert_eq!(rig.block_on(|| rayon::join_context(side, side)), (false, true));
    });
    SOLE.run(|rig| {
        assert_eq!(rig.block_on(|| rayon::join_context(|a| a.migrated(), |b| b.migrated())), (false, false));
    });
}

#[test]
fn all_workers_can_broadcast_at_once() {
    ALL.run(|rig| {
        let ([met], threads) = (counters(), rig.setup.threads);
        let all = || (met.meet(threads), rayon::broadcast(|context| (context.index(), here()))).1;
        let expected: Vec<_> = (0..threads).zip(0..).collect();
        let seen = rig.block_on((0..threads).map(|worker| all.on_thread(worker)).collect::<Vec<_>>());
        assert_eq!(seen, vec![expected; threads]);
    });
}

#[test]
fn a_wait_does_not_enter_a_lock_that_its_caller_holds() {
    ALL.run(|rig| {
        let total = Mutex::new(0);
        let add = |_: &rayon::Scope<'_>| {
            let mut total = total.lock().unwrap();
            let (a, b) = rayon::join(|| (jitter(*total), 1).1, || (jitter(*total + 1), 1).1);
            *total += a + b;
        };
        rig.block_on(|| rayon::scope(|scope| (0..500).for_each(|_| scope.spawn(add))));
        assert_eq!(total.into_inner().unwrap(), 1000);
    });
}

#[test]
fn cancelling_a_job_drops_none_of_its_rayon_work() {
    ALL.drive(|rig| {
        let [started, cancelled, ran] = counters();
        let job = rig.spawn(move || {
            started.add();
            cancelled.wait_for(1);
            rayon::join(|| ran.add(), || ran.add());
            rayon::scope(|scope| scope.spawn(|scope| scope.spawn(|_| ran.add())));
            rayon::scope_fifo(|scope| scope.spawn_fifo(|_| ran.add()));
            rayon::broadcast(|_| ran.add());
            rayon::spawn(move || ran.add());
        });
        started.wait_for(1);
        job.cancel();
        cancelled.add();
        ran.wait_for(5 + rig.setup.threads);
    });
}

#[test]
fn a_scope_runs_all_its_jobs_after_the_runtime_is_terminated() {
    ALL.run(|rig| {
        let [ran] = counters();
        rig.block_on(|| {
            vgjs::terminate();
            rayon::scope(|scope| (0..10).for_each(|_| scope.spawn(|scope| scope.spawn(|_| ran.add()))));
        });
        assert_eq!(ran.get(), 10);
    });
}

#[test]
fn a_fifo_scope_keeps_its_order_and_survives_a_panic() {
    SOLE.run(|rig| {
        let order = log();
        let run = || {
            rayon::scope_fifo(|scope| {
                scope.spawn_fifo(move |scope| _ = (order.push(1), scope.spawn_fifo(move |_| order.push(4))));
                scope.spawn_fifo(move |_| _ = (order.push(2), fail("second")));
                scope.spawn_fifo(move |_| order.push(3));
            });
        };
        assert_eq!(panic_of(|| rig.block_on(run)), "second");
        assert_eq!(order.take(), [1, 2, 3, 4]);
    });
}

#[test]
fn a_thread_outside_the_pool_can_spawn_on_a_scope() {
    ALL.run(|rig| {
        let mut place = None;
        rig.block_on(|| {
            rayon::scope(|scope| {
                let place = &mut place;
                thread::scope(|threads| _ = threads.spawn(|| scope.spawn(|_| *place = rig.current_thread_index())));
            });
        });
        assert!(place.is_some());
    });
}

#[test]
fn every_worker_can_wait_for_its_spawned_work_by_yielding() {
    ALL.run(|rig| {
        for (yield_once, priority) in [rayon::yield_now, rayon::yield_local]
            .into_iter()
            .flat_map(|yield_once| [Priority::High, Priority::Normal].map(|priority| (yield_once, priority)))
        {
            let [met] = counters();
            let wait = |_: rayon::BroadcastContext<'_>| {
                met.meet(rig.setup.threads);
                let (sender, receiver) = mpsc::channel();
                rayon::spawn(move || sender.send(()).unwrap());
                spin_until(|| yield_once().is_some() && receiver.try_recv().is_ok());
            };
            rig.block_on((|| rayon::broadcast(wait)).with_priority(priority));
            assert_eq!(met.get(), rig.setup.threads);
        }
    });
}

#[test]
fn yielding_says_whether_a_job_ran() {
    assert_eq!(
        (rayon::yield_now(), rayon::yield_local(), rayon::current_thread_has_pending_tasks()),
        (None, None, None)
    );
    SOLE.run(|rig| {
        let look = || (rayon::current_thread_has_pending_tasks(), rayon::yield_local());
        let looks = rig.block_on(|| rayon::join(|| [look(), look()], || ()).0);
        assert_eq!(looks, [(Some(true), Some(Yield::Executed)), (Some(false), Some(Yield::Idle))]);
    });
}
