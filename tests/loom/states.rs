//! Races on one job's state: waking, finishing, cancelling, dropping the handle, and freeing.

use std::future::pending;
use std::panic::resume_unwind;

use vgjs::prelude::*;

use crate::support::{Data, builder, end, model, own_waker, pool, seated, thread, woken_from_outside};

#[test]
fn a_wake_that_races_with_suspending_polls_the_job_again() {
    model(3, || {
        let (runtime, data) = (seated(1), Data::default());
        let seen = runtime.block_on(async {
            woken_from_outside(data.bumper()).await;
            data.get()
        });
        assert_eq!(seen, 1);
        end(runtime);
    });
}

#[test]
fn two_wakes_at_once_queue_the_job_once_and_both_are_seen() {
    model(2, || {
        let (runtime, ends) = (seated(1), Data::default());
        runtime.block_on(async {
            futures::future::join(woken_from_outside(|| ()), woken_from_outside(|| ())).await;
            ends.bump();
        });
        assert_eq!((ends.get(), runtime.run_pending()), (1, 0));
        end(runtime);
    });
}

#[test]
fn a_job_is_freed_once_by_whichever_of_its_owner_and_wakers_is_last() {
    model(2, || {
        let runtime = seated(1);
        let threads = runtime.block_on(async {
            let (a, b) = (own_waker().await, own_waker().await);
            [thread(|| a.wake()), thread(|| drop(b))]
        });
        assert!(threads.into_iter().all(|thread| thread.join().is_ok()));
        end(runtime);
    });
}

#[test]
fn a_wake_does_not_resume_a_parent_before_its_children_have_finished() {
    #[coro]
    async fn parent(data: &Data) -> u32 {
        let waker = own_waker().await;
        (|| (waker.wake(), data.bump())).on_thread(1).await;
        data.get()
    }
    model(2, || {
        let runtime = seated(2);
        assert_eq!(runtime.block_on(parent(&Data::default())), 1);
        end(runtime);
    });
}

/// Cancels, from another thread, a job that never ends and that holds a guard.
fn cancelling_drops(job: fn(Data) -> Coro<()>) {
    model(2, move || {
        let (runtime, drops) = (pool(1), Data::default());
        let handle = runtime.spawn(job(drops.clone()));
        handle.cancel();
        assert!(handle.wait().unwrap_err().is_cancelled());
        assert_eq!(drops.get(), 1);
        end(runtime);
    });
}

fn forever(drops: Data) -> Coro<()> {
    let guard = drops.guard();
    Coro::new(async move {
        pending::<()>().await;
        drop(guard);
    })
}

#[test]
fn a_cancel_that_races_with_suspending_drops_the_job() {
    cancelling_drops(forever);
}

#[test]
fn a_cancel_reaches_an_awaited_child_that_is_suspending() {
    #[coro]
    async fn parent(child: Coro<()>) {
        child.await;
    }
    cancelling_drops(|drops| parent(forever(drops)));
}

#[test]
fn a_cancel_reaches_a_scheduled_child_that_has_a_handle_of_its_own() {
    cancelling_drops(|drops| {
        let child = forever(drops);
        parallel(|| drop(schedule_with_handle(child))).into_future()
    });
}

#[test]
fn a_cancelled_job_sees_what_was_done_before_the_cancel() {
    model(1, || {
        let (runtime, data) = (pool(1), Data::default());
        let seen = data.clone();
        let handle = runtime.spawn(move || vgjs::is_cancelled().then(|| seen.get()));
        data.bump();
        handle.cancel();
        assert_ne!(handle.wait().ok(), Some(Some(0)));
        end(runtime);
    });
}

#[test]
fn a_cancel_that_races_with_a_wake_gives_the_value_or_drops_it() {
    model(1, || {
        let (runtime, drops) = (pool(1), Data::default());
        let guard = drops.guard();
        let handle = runtime.spawn(async move {
            woken_from_outside(|| ()).await;
            guard
        });
        handle.cancel();
        let result = handle.wait();
        assert_eq!(drops.get(), u32::from(result.is_err()));
        end(runtime);
    });
}

#[test]
fn an_output_is_dropped_once_when_finishing_races_with_dropping_the_handle() {
    model(2, || {
        let (runtime, drops) = (seated(1), Data::default());
        let data = drops.clone();
        let handle = runtime.spawn(move || (data.bump(), data.guard()));
        let dropping = thread(|| drop(handle));
        assert_eq!(runtime.run_pending(), 1);
        dropping.join().unwrap();
        assert_eq!(drops.get(), 2);
        end(runtime);
    });
}

#[test]
fn a_panic_is_reported_once_when_finishing_races_with_dropping_the_handle() {
    model(2, || {
        let reports = Data::default();
        let counter = reports.clone();
        let runtime = builder(1).use_current_thread().on_panic(move |_| counter.bump()).build().unwrap();
        let handle: JoinHandle<()> = runtime.spawn(|| resume_unwind(Box::new(())));
        let dropping = thread(|| drop(handle));
        runtime.run_pending();
        dropping.join().unwrap();
        assert_eq!(reports.get(), 1);
        end(runtime);
    });
}

#[test]
fn awaiting_a_handle_while_its_job_finishes_gives_the_value() {
    model(2, || {
        let (runtime, data) = (seated(2), Data::default());
        let handle = runtime.spawn(data.bumper().on_thread(1));
        assert_eq!(runtime.block_on(async { handle.await.map(|()| data.get()) }).ok(), Some(1));
        end(runtime);
    });
}
