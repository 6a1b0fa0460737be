//! What other schedulers' APIs are built on: the caller's own threads, detaching, and running single jobs.

use std::{io, thread};

use vgjs::blocking::{has_local_jobs, join, run_one, run_one_local};
use vgjs::{BuildError, WorkerThread};

use crate::support::*;

#[test]
fn a_runtime_works_on_the_callers_threads_and_then_lets_them_go() {
    ALL.each(|setup| {
        let threads = log();
        thread::scope(|scope| {
            let start = |worker: WorkerThread| {
                scope.spawn(move || {
                    threads.push((worker.index(), thread::current().id()));
                    worker.run();
                    assert_eq!(vgjs::current_thread_index(), None);
                });
                Ok(())
            };
            let runtime = setup.builder().build_with(start).unwrap();
            let own = usize::from(setup.on_caller)..setup.threads;
            let seen = own.map(|index| (index, runtime.block_on((|| thread::current().id()).on_thread(index))));
            let (seen, mut threads) = (seen.collect::<Vec<_>>(), threads.take());
            threads.sort_by_key(|&(index, _)| index);
            assert_eq!(seen, threads);
            runtime.set_num_threads(setup.threads + 1).unwrap();
            assert_eq!(runtime.block_on(here.on_thread(setup.threads)), setup.threads);
        });
    });
}

#[test]
fn a_spawner_that_fails_or_panics_leaves_no_thread_at_work() {
    watchdog(|| {
        for panics in [false, true] {
            let [ended] = counters();
            let start = |worker: WorkerThread| {
                let is_last = worker.index() == 2;
                // Even the worker that it fails at has a thread.
                thread::spawn(move || (worker.run(), ended.add()));
                if is_last && panics {
                    fail("spawner");
                }
                if is_last { Err(io::Error::other("spawner")) } else { Ok(()) }
            };
            let build = || Runtime::builder().num_threads(5).build_with(start);
            if panics {
                assert_eq!(panic_of(build), "spawner");
            } else {
                assert!(matches!(build(), Err(BuildError::Spawn(_))));
            }
            ended.wait_for(3);
        }
    });
}

#[test]
fn a_handle_knows_its_own_workers() {
    ALL.run(|rig| {
        let (other, mut places) = (Runtime::builder().num_threads(3).build().unwrap(), None);
        let look = || (rig.current_thread_index(), other.current_thread_index());
        assert_eq!((rig.num_threads(), other.num_threads()), (rig.setup.threads, 3));
        assert_eq!(look(), (rig.setup.on_caller.then_some(0), None));
        assert_eq!(rig.block_on(look.on_thread(rig.setup.last())), (Some(rig.setup.last()), None));
        other.scope(|scope| scope.spawn((|| places = Some(look())).on_thread(2)));
        assert_eq!(places, Some((None, Some(2))));
    });
}

#[test]
fn a_detached_runtime_ends_after_all_its_work() {
    ALL.each(|setup| {
        let [detached, ran, ended] = counters();
        let token = ended.token();
        // The runtime's settings go when it does.
        let runtime = setup.builder().on_thread_stop(move |_| _ = &token).build().unwrap();
        runtime.spawn(async move {
            detached.reaches(1).await;
            spawn((move || schedule(move || ran.add())).on_thread(0));
        });
        runtime.detach();
        assert_eq!(vgjs::current_thread_index(), None);
        detached.add();
        ended.wait_for(1);
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn a_job_can_detach_its_runtime_whose_panics_then_go_to_on_panic() {
    ALL.each(|setup| {
        let [ended] = counters();
        let token = ended.token();
        let runtime = setup.builder().on_thread_stop(move |_| _ = &token).build().unwrap();
        runtime.schedule(|| fail("scheduled"));
        runtime.handle().block_on(move || runtime.detach());
        ended.wait_for(1);
        assert_eq!(setup.strays.take(), ["scheduled"]);
    });
}

#[test]
fn run_one_runs_one_job_of_any_kind() {
    assert!(!run_one() && !run_one_local() && !has_local_jobs());
    SOLE.run(|rig| {
        for run in [run_one, run_one_local] {
            let [ran] = counters();
            let wait = || {
                spawn(move || ran.add());
                spawn((move || ran.add()).on_thread(0));
                spawn(async move { ran.add() }.with_priority(Priority::Background));
                for count in 1..=4 {
                    assert!(has_local_jobs() && run());
                    assert_eq!(ran.get(), count);
                }
                assert!(!has_local_jobs() && !run());
            };
            rig.block_on(|| join(wait, || ran.add()));
        }
    });
}

#[test]
fn only_run_one_takes_from_other_workers_and_worker_0_leaves_them_background_work() {
    Setups(&[2], &[false, true]).run(|rig| {
        let ([started, queued, looked], places) = (counters(), log());
        let owner = || {
            started.meet(2);
            let background = spawn((move || places.push(("background", here()))).with_priority(Priority::Background));
            spawn(move || places.push(("normal", here())));
            queued.add();
            looked.wait_for(1);
            background.wait().unwrap();
        };
        let thief = || {
            started.meet(2);
            queued.wait_for(1);
            let ran = [run_one_local(), run_one(), run_one()];
            looked.add();
            assert_eq!(ran, [false, true, false]);
        };
        rig.block_on((thief.on_thread(0), owner.on_thread(1)));
        assert_eq!(places.take()[0], ("normal", 0));
    });
}

#[test]
fn worker_0_can_run_one_job_between_blocking_calls() {
    ON_CALLER.run(|rig| {
        let job = rig.spawn(here.on_thread(0));
        assert!(has_local_jobs() && run_one() && job.is_finished());
    });
}

#[test]
fn a_blocked_worker_runs_a_strangers_job_only_if_that_allows_it() {
    OFF_CALLER.run(|rig| {
        let ([blocked, released], order) = (counters(), log());
        let blocker = move || {
            block_on(async move { (blocked.add(), released.reaches(1).await) });
            order.push("blocker");
        };
        rig.spawn(blocker.on_thread(0));
        blocked.wait_for(1);
        let polite = rig.spawn((move || order.push("polite")).on_thread(0));
        rig.block_on((|| order.push("intruder")).on_thread(0).even_if_blocked());
        released.add();
        polite.wait().unwrap();
        assert_eq!(order.take(), ["intruder", "blocker", "polite"]);
    });
}

#[test]
fn a_worker_that_is_blocked_on_another_runtime_runs_such_a_job_too() {
    OFF_CALLER.run(|rig| {
        let (other, [blocked, released]) = (Runtime::builder().num_threads(1).build().unwrap(), counters());
        let other = other.handle();
        let blocker = rig.spawn((move || other.block_on(|| (blocked.add(), released.wait_for(1)))).on_thread(0));
        blocked.wait_for(1);
        rig.block_on((|| released.add()).on_thread(0).even_if_blocked());
        blocker.wait().unwrap();
    });
}

#[test]
fn the_main_thread_runs_what_another_runtime_needs_of_it_while_it_waits_for_that() {
    ON_CALLER.run(|rig| {
        let other = Runtime::builder().num_threads(1).build().unwrap();
        assert_eq!(other.block_on(|| rig.block_on(here.on_thread(0))), 0);
    });
}

#[test]
fn a_worker_has_no_local_jobs_once_they_have_been_stolen() {
    PARALLEL.run(|rig| {
        let [stolen, looked] = counters();
        let look = || (stolen.wait_for(1), has_local_jobs(), looked.add()).1;
        assert!(!rig.block_on(|| join(look, || (stolen.add(), looked.wait_for(1)))).0);
    });
}
