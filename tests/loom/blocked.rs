//! A blocked worker is woken for the work that it waits for, when no other worker can run that.

use std::future::poll_fn;
use std::sync::{Arc, Mutex};
use std::task::Poll;

use futures::FutureExt;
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
fn a_blocked_worker_runs_a_job_once_its_child_blocks_on_that() {
    model(1, || {
        let (runtime, data) = (seated(2), Data::default());
        let stranger = runtime.spawn(data.bumper().on_thread(0));
        runtime.spawn((|| stranger.wait()).on_thread(1)).wait().unwrap().unwrap();
        assert_eq!(data.get(), 1);
        end(runtime);
    });
}

#[test]
fn a_blocked_worker_follows_a_chain_of_waits_on_one_stack() {
    model(1, || {
        let runtime = seated(2);
        let inner = || spawn(vgjs::current_thread_index.on_thread(0)).wait().unwrap();
        let outer = move || spawn(inner.on_thread(1)).wait().unwrap();
        assert_eq!(runtime.spawn(outer.on_thread(1)).wait().unwrap(), Some(0));
        end(runtime);
    });
}

#[test]
fn a_blocked_worker_runs_the_child_of_a_job_that_its_awaiter_runs_in_place() {
    #[coro]
    async fn awaiter() -> Option<usize> {
        spawn(|| block_on(vgjs::current_thread_index.on_thread(0))).await.unwrap()
    }
    model(1, || {
        let runtime = seated(2);
        assert_eq!(runtime.block_on(|| block_on(awaiter().on_thread(1))), Some(0));
        end(runtime);
    });
}

#[test]
fn an_awaiter_and_its_tree_may_go_while_a_blocked_worker_asks_whose_it_is() {
    type Kept = Arc<Mutex<JoinHandle<()>>>;
    /// The handle goes on naming the child as its awaiter.
    #[coro]
    async fn glance(stranger: Kept) {
        (poll_fn(|context| Poll::Ready(stranger.lock().unwrap().poll_unpin(context).is_ready())),).await;
    }
    model(1, || {
        let runtime = seated(2);
        let stranger = Arc::new(Mutex::new(runtime.spawn((|| ()).on_thread(0))));
        drop(runtime.spawn(glance(stranger.clone()).on_thread(1)));
        // To find the inner job, worker 0 must look past the stranger.
        runtime.spawn((|| schedule((|| ()).on_thread(0))).on_thread(1)).wait().unwrap();
        end(runtime);
        assert!(stranger.lock().unwrap().is_finished());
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
