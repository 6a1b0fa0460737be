//! A blocked worker is woken for the work that it waits for, when no other worker can run that.

use vgjs::prelude::*;

use crate::support::{Data, Gate, end, model, seated, thread, woken_from_outside};

#[test]
fn a_blocked_worker_runs_its_child_after_a_foreign_wake() {
    model(2, || {
        let (runtime, data) = (seated(1), Data::default());
        runtime.block_on(|| block_on(woken_from_outside(data.bumper())));
        assert_eq!(data.get(), 1);
        end(runtime);
    });
}

#[test]
fn a_blocked_worker_is_woken_when_its_handles_job_finishes_elsewhere() {
    model(1, || {
        let (runtime, data) = (seated(2), Data::default());
        runtime.spawn(data.bumper().on_thread(1)).wait().unwrap();
        assert_eq!(data.get(), 1);
        end(runtime);
    });
}

#[test]
fn a_blocked_worker_runs_a_job_once_its_child_awaits_that() {
    model(1, || {
        let (runtime, data) = (seated(2), Data::default());
        let stranger = runtime.spawn(data.bumper().on_thread(0));
        let awaiter = runtime.spawn(stranger.on_thread(1));
        awaiter.wait().unwrap().unwrap();
        assert_eq!(data.get(), 1);
        end(runtime);
    });
}

#[test]
fn a_blocked_worker_takes_its_descendant_from_a_stuck_worker() {
    model(1, || {
        let (runtime, gate) = (seated(2), Gate::default());
        let stuck = move || {
            schedule((|| (), || (), gate.opener()));
            gate.pass();
        };
        assert!(runtime.spawn(stuck.on_thread(1)).wait().is_ok());
        end(runtime);
    });
}

#[test]
fn a_job_may_finish_while_a_blocked_worker_asks_whose_it_is() {
    model(1, || {
        let runtime = seated(2);
        let mut stranger = runtime.spawn((|| ()).on_thread(0));
        // The handle goes on naming the inner job as its awaiter after that, and its tree, have gone.
        let glance = move || {
            block_on(async { assert!(futures::FutureExt::now_or_never(&mut stranger).is_none()) });
            stranger
        };
        let handle = runtime.spawn(glance.on_thread(1));
        assert!(handle.wait().unwrap().wait().is_ok());
        end(runtime);
    });
}

#[test]
fn a_thread_outside_is_woken_when_its_handles_job_finishes() {
    model(3, || {
        let (runtime, data) = (seated(1), Data::default());
        let handle = runtime.spawn(data.bumper());
        let waiter = thread(move || handle.wait().map(|()| data.get()).ok());
        runtime.run_pending();
        assert_eq!(waiter.join().unwrap(), Some(1));
        end(runtime);
    });
}
