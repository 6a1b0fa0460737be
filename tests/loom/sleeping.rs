//! No wake-up is lost: queued work starts while a worker that may run it is idle.

use vgjs::prelude::*;

use crate::support::{Data, Gate, asleep, end, model, pool, seated, seated_asleep};

#[test]
fn work_from_outside_wakes_a_worker_and_its_end_wakes_the_caller() {
    model(3, || {
        let (runtime, data) = (pool(1), Data::default());
        data.bump();
        runtime.block_on(data.bumper());
        assert_eq!(data.get(), 2);
        end(runtime);
    });
}

#[test]
fn a_forked_child_starts_while_its_sibling_keeps_the_worker() {
    model(2, || {
        let (runtime, gate, data) = (seated(2), Gate::default(), Data::default());
        data.bump();
        runtime.block_on((gate.passer(), || (gate.open(), data.bump())));
        assert_eq!(data.get(), 2);
        end(runtime);
    });
}

#[test]
fn a_private_job_starts_while_its_owner_is_stuck() {
    model(2, || {
        let (runtime, gate, data) = (seated(2), Gate::default(), Data::default());
        runtime.block_on((gate.passer(), || (gate.open(), data.bump()), || (), || ()));
        assert_eq!(data.get(), 1);
        end(runtime);
    });
}

#[test]
fn two_jobs_from_outside_wake_two_workers() {
    model(1, || {
        let (runtime, gate, data) = (asleep(2), Gate::default(), Data::default());
        runtime.block_on((|| (gate.pass(), data.bump()), || (data.bump(), gate.open())));
        assert_eq!(data.get(), 2);
        end(runtime);
    });
}

#[test]
fn a_job_on_its_way_out_of_the_injector_is_not_missed() {
    model(1, || {
        let (runtime, gate) = (seated(2), Gate::default());
        drop(runtime.spawn(gate.opener()));
        assert!(runtime.spawn(gate.passer().on_thread(0)).wait().is_ok());
        end(runtime);
    });
}

#[test]
fn a_bound_job_wakes_its_worker() {
    model(2, || {
        let runtime = seated(2);
        assert_eq!(runtime.block_on(vgjs::current_thread_index.on_thread(1)), Some(1));
        end(runtime);
    });
}

#[test]
fn background_work_wakes_a_worker_that_may_start_it() {
    model(2, || {
        let runtime = asleep(2);
        assert_eq!(runtime.block_on(vgjs::current_thread_index.with_priority(Priority::Background)), Some(1));
        end(runtime);
    });
}

#[test]
fn work_of_another_priority_starts_while_its_maker_keeps_the_worker() {
    for priority in [Priority::High, Priority::Background] {
        model(2, move || {
            let (runtime, gate) = (seated(2), Gate::default());
            let handle = runtime.block_on(|| (spawn(gate.opener().with_priority(priority)), gate.pass()).0);
            assert!(handle.wait().is_ok());
            end(runtime);
        });
    }
}

#[test]
fn a_stack_that_is_being_suspended_is_not_missed() {
    model(1, || {
        let (runtime, gate) = (seated(2), Gate::default());
        let interrupt = || (schedule(gate.opener()), spawn(gate.passer().on_thread(0))).1;
        assert!(runtime.block_on(interrupt.on_thread(0)).wait().is_ok());
        end(runtime);
    });
}

#[test]
fn a_batch_on_its_way_to_a_thiefs_queue_is_not_missed() {
    model(1, || {
        let (runtime, gate) = (seated_asleep(3), Gate::default());
        runtime.block_on(|| {
            // A worker whose job has yielded steals without counting as a searcher.
            drop((spawn(gate.passer()), spawn(gate.opener()), spawn(|| ()), spawn(yield_now().on_thread(1))));
            gate.pass();
        });
        end(runtime);
    });
}

#[test]
fn background_work_that_is_left_to_worker_0_is_passed_on() {
    for busy in [1, 2] {
        model(1, move || {
            let (runtime, gate) = (seated_asleep(3), Gate::default());
            let start =
                || (spawn(gate.passer().on_thread(busy)), spawn(gate.opener().with_priority(Priority::Background)));
            assert!(runtime.block_on(runtime.block_on(start).0).is_ok());
            end(runtime);
        });
    }
}
