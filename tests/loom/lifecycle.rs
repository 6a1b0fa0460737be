//! Ending and resizing a runtime while work arrives.

use std::future::pending;

use vgjs::prelude::*;

use crate::support::{Data, Gate, asleep, end, model, pool, seated, thread};

#[test]
fn dropping_a_runtime_waits_for_scheduled_work() {
    model(2, || {
        let (runtime, data) = (pool(1), Data::default());
        runtime.schedule(data.bumper());
        drop(runtime);
        assert_eq!(data.get(), 1);
    });
}

#[test]
fn dropping_a_runtime_drops_a_spawned_job_that_is_suspending() {
    model(2, || {
        let (runtime, drops) = (pool(1), Data::default());
        let guard = drops.guard();
        let handle = runtime.spawn(async move { (pending::<()>().await, guard) });
        drop(runtime);
        assert!(handle.is_finished());
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn dropping_a_runtime_waits_for_a_job_that_another_spawns_meanwhile() {
    model(2, || {
        let (runtime, drops) = (asleep(2), Data::default());
        let guard = drops.guard();
        runtime.spawn((|| drop(spawn((|| drop(guard)).on_thread(0)))).on_thread(1));
        drop(runtime);
        assert_eq!(drops.get(), 1);
    });
}

/// Starts work from another thread while the runtime ends. It is run or refused, and never left queued.
fn work_races_with_the_end(start: fn(&vgjs::Handle, Box<dyn FnOnce() + Send>)) {
    model(2, move || {
        let (runtime, drops) = (seated(1), Data::default());
        let (handle, guard) = (runtime.handle(), drops.guard());
        let starter = thread(move || start(&handle, Box::new(|| drop(guard))));
        drop(runtime);
        starter.join().unwrap();
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_job_spawned_as_the_runtime_ends_is_dropped_once() {
    work_races_with_the_end(|runtime, job| drop(runtime.spawn(job).wait()));
}

#[test]
fn a_job_scheduled_as_the_runtime_ends_is_dropped_once() {
    work_races_with_the_end(|runtime, job| runtime.schedule(job));
}

#[test]
fn terminating_from_a_job_ends_the_wait_for_termination() {
    model(2, || {
        let (runtime, data) = (pool(1), Data::default());
        let job = data.bumper();
        runtime.schedule(|| {
            vgjs::terminate();
            job();
        });
        runtime.wait_for_termination();
        assert_eq!(data.get(), 1);
    });
}

#[test]
fn terminating_from_another_thread_ends_the_wait_for_termination() {
    model(2, || {
        let runtime = seated(1);
        let handle = runtime.handle();
        let terminating = thread(move || handle.terminate());
        runtime.wait_for_termination();
        assert!(runtime.is_terminated());
        terminating.join().unwrap();
    });
}

#[test]
fn whoever_finds_a_runtime_terminated_sees_what_was_done_before() {
    model(2, || {
        let (runtime, data) = (seated(1), Data::default());
        let (handle, seen) = (runtime.handle(), data.clone());
        let asking = thread(move || handle.is_terminated().then(|| seen.get()));
        data.bump();
        runtime.terminate();
        assert_ne!(asking.join().unwrap(), Some(0));
        end(runtime);
    });
}

#[test]
fn a_coroutine_that_a_blocking_call_polled_and_left_is_dropped_with_the_runtime() {
    model(1, || {
        let (runtime, drops) = (pool(1), Data::default());
        let guard = drops.guard();
        let mut coroutine = Coro::new(async move { (pending::<()>().await, guard) });
        assert!(runtime.block_on(|| futures::FutureExt::now_or_never(&mut coroutine).is_none()));
        drop(runtime);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn a_job_that_is_spawned_by_the_last_to_run_is_dropped_with_the_runtime() {
    model(2, || {
        let (runtime, drops, started, go_on) = (asleep(1), Data::default(), Gate::default(), Gate::default());
        let (guard, start, wait) = (drops.guard(), started.opener(), go_on.passer());
        let mut coroutine = Coro::new(async move { _ = (start(), wait(), spawn(move || drop(guard))) });
        loom::stop_exploring();
        assert!(runtime.block_on(|| futures::FutureExt::now_or_never(&mut coroutine).is_none()));
        started.pass();
        loom::explore();
        thread(go_on.opener());
        drop(runtime);
        assert_eq!(drops.get(), 1);
    });
}

#[test]
fn terminating_reaches_a_scheduled_job_that_is_suspending() {
    model(2, || {
        let runtime = seated(1);
        let handle = runtime.handle();
        let terminating = thread(move || handle.terminate());
        runtime.block_on(|| schedule(pending::<()>()));
        assert!(runtime.is_terminated());
        terminating.join().unwrap();
        end(runtime);
    });
}

#[test]
fn a_job_queued_as_a_worker_retires_is_run_by_another() {
    model(1, || {
        let (runtime, data) = (pool(2), Data::default());
        let handle = runtime.spawn(data.bumper());
        runtime.set_num_threads(1).unwrap();
        handle.wait().unwrap();
        assert_eq!(data.get(), 1);
        end(runtime);
    });
}

#[test]
fn background_work_falls_to_worker_0_when_it_becomes_the_sole_worker() {
    model(1, || {
        let (runtime, data) = (pool(2), Data::default());
        let handle = runtime.spawn(data.bumper().with_priority(Priority::Background));
        runtime.set_num_threads(1).unwrap();
        handle.wait().unwrap();
        assert_eq!(data.get(), 1);
        end(runtime);
    });
}

#[test]
fn background_work_that_races_with_a_shrink_starts_while_the_retired_worker_is_stuck() {
    model(1, || {
        let (runtime, gate) = (asleep(2), Gate::default());
        let (handle, is_stuck) = (runtime.handle(), Gate::default());
        let (started, wait) = (is_stuck.opener(), gate.passer());
        loom::stop_exploring();
        drop(runtime.spawn((|| (started(), wait())).on_thread(1)));
        is_stuck.pass();
        loom::explore();
        let shrinking = thread(move || handle.set_num_threads(1).unwrap());
        assert!(runtime.spawn(gate.opener().with_priority(Priority::Background)).wait().is_ok());
        shrinking.join().unwrap();
        end(runtime);
    });
}

#[test]
fn a_new_worker_takes_work_that_was_queued_before_it_started() {
    model(2, || {
        let (runtime, gate, data) = (seated(1), Gate::default(), Data::default());
        let grow = || (vgjs::set_num_threads(2).unwrap(), gate.pass());
        runtime.block_on((grow, || (gate.open(), data.bump())));
        assert_eq!(data.get(), 1);
        end(runtime);
    });
}

#[test]
fn a_retired_worker_serves_bound_work_and_steals_again_when_it_is_recalled() {
    model(2, || {
        let (runtime, gate) = (seated(2), Gate::default());
        runtime.set_num_threads(1).unwrap();
        assert_eq!(runtime.block_on(vgjs::current_thread_index.on_thread(1)), Some(1));
        runtime.set_num_threads(2).unwrap();
        runtime.block_on((gate.passer(), gate.opener()));
        end(runtime);
    });
}

#[test]
fn a_new_workers_first_job_is_seen_by_a_thread_that_waits_for_it() {
    model(1, || {
        let (runtime, gate) = (seated(1), Gate::default());
        let handle = runtime.handle();
        let growing = thread(move || handle.set_num_threads(2).unwrap());
        let (started, has_started) = (gate.opener(), gate.passer());
        let job = runtime.spawn(|| {
            started();
            let gate = Gate::default();
            block_on((gate.passer(), gate.opener()));
        });
        has_started();
        assert!(job.wait().is_ok());
        growing.join().unwrap();
        end(runtime);
    });
}

#[test]
fn a_job_that_suspends_on_a_brand_new_worker_is_dropped_with_the_runtime() {
    model(2, || {
        let (runtime, gate) = (seated(1), Gate::default());
        let (handle, started) = (runtime.handle(), gate.opener());
        let job = runtime.spawn(async {
            started();
            pending::<()>().await;
        });
        let growing = thread(move || handle.set_num_threads(2).unwrap());
        gate.pass();
        drop(runtime);
        assert!(job.is_finished());
        growing.join().unwrap();
    });
}
