//! Spawned tasks on the global pools, beside frames.

use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use bevy_tasks::futures::check_ready;
use bevy_tasks::futures_lite::future::yield_now;
use bevy_tasks::{AsyncComputeTaskPool, ComputeTaskPool, IoTaskPool, TaskPool, block_on, poll_once};

use crate::support::{frame, frames_until, in_app, isolated, on_both_threads, set_up_pools};

fn pools() -> [&'static TaskPool; 3] {
    [IoTaskPool::get(), AsyncComputeTaskPool::get(), ComputeTaskPool::get()]
}

#[test]
fn a_task_that_is_polled_each_frame_finishes_off_the_apps_thread() {
    in_app(|| {
        for pool in pools() {
            let mut task = pool.spawn(async {
                for _ in 0..100 {
                    yield_now().await;
                }
                thread::current().id()
            });
            assert_ne!(frames_until(|| block_on(poll_once(&mut task))), thread::current().id());
        }
    });
}

#[test]
fn spawned_tasks_run_on_the_workers() {
    isolated(&[2, 5], || {
        set_up_pools();
        for pool in pools() {
            // On a busy machine a spare thread may get there first.
            let mut runs = (0..1000).map(|_| block_on(pool.spawn(async { vgjs::current_thread_index() })));
            assert!(runs.any(|worker| worker > Some(0)));
        }
    });
}

#[test]
fn frames_go_on_while_every_other_worker_is_in_a_long_task() {
    on_both_threads(|| {
        let (started, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(std::sync::RwLock::new(())));
        let closed = gate.write().unwrap();
        let tasks = Vec::from_iter(pools().into_iter().cycle().take(30).map(|pool| {
            let (started, gate) = (started.clone(), gate.clone());
            pool.spawn(async move { _ = (started.fetch_add(1, Relaxed), drop(gate.read())) })
        }));
        frames_until(|| (started.load(Relaxed) >= ComputeTaskPool::get().thread_num() - 1).then_some(()));
        (0..100).for_each(|_| frame());
        drop(closed);
        tasks.into_iter().for_each(block_on);
        assert_eq!(started.load(Relaxed), 30);
    });
}

#[test]
fn a_task_that_blocks_does_not_stop_the_others() {
    in_app(|| {
        for blocked_pool in pools() {
            let barrier = Arc::new(Barrier::new(2));
            let inside = barrier.clone();
            let blocked = blocked_pool.spawn(async move { _ = (inside.wait(), inside.wait()) });
            barrier.wait();
            for mut task in pools().map(|pool| pool.spawn(async { 7 })) {
                assert_eq!(frames_until(|| check_ready(&mut task)), 7);
            }
            barrier.wait();
            block_on(blocked);
        }
    });
}

#[test]
fn as_many_tasks_can_block_at_once_as_the_pool_was_given_threads() {
    isolated(&[1, 2], || {
        let pool = IoTaskPool::get_or_init(|| bevy_tasks::TaskPoolBuilder::new().num_threads(4).build());
        let barrier = Arc::new(Barrier::new(4));
        let tasks = [(); 4].map(|()| barrier.clone()).map(|it| pool.spawn(async move { it.wait().is_leader() }));
        assert_eq!(tasks.into_iter().map(block_on).filter(|leader| *leader).count(), 1);
    });
}

#[test]
fn every_system_can_block_on_a_task() {
    on_both_threads(|| {
        let pool = ComputeTaskPool::get();
        let barrier = Barrier::new(pool.thread_num());
        let values = pool.scope(|scope| {
            for _ in 0..pool.thread_num() {
                scope.spawn(async {
                    barrier.wait();
                    pools().map(|pool| block_on(pool.spawn(async { 7 })))
                });
            }
        });
        assert_eq!(values, vec![[7; 3]; pool.thread_num()]);
    });
}

#[test]
fn a_background_task_can_open_a_scope() {
    in_app(|| {
        let mut task = AsyncComputeTaskPool::get()
            .spawn(async { ComputeTaskPool::get().scope(|scope| (0..9).for_each(|n| scope.spawn(async move { n }))) });
        assert_eq!(frames_until(|| check_ready(&mut task)), Vec::from_iter(0..9));
    });
}

#[test]
fn dropping_a_task_cancels_it_and_detaching_does_not() {
    in_app(|| {
        let (alive, life) = mpsc::channel();
        let task = IoTaskPool::get().spawn(async move { (alive.send(()), pending::<()>().await) });
        life.recv().unwrap();
        drop(task);
        assert!(life.recv().is_err());

        let ((go, gate), (done, result)) = (async_channel::bounded(1), mpsc::channel());
        IoTaskPool::get().spawn(async move { done.send(gate.recv().await) }).detach();
        go.send_blocking(7).unwrap();
        assert_eq!(result.recv(), Ok(Ok(7)));
    });
}

#[test]
fn a_tasks_panic_reaches_whoever_awaits_it_and_the_pool_goes_on() {
    in_app(|| {
        let task = IoTaskPool::get().spawn(async { resume_unwind(Box::new(7)) });
        let panic = catch_unwind(AssertUnwindSafe(|| block_on::<()>(task))).unwrap_err();
        assert_eq!((panic.downcast_ref(), block_on(IoTaskPool::get().spawn(async { 8 }))), (Some(&7), 8));
    });
}

#[test]
fn an_endless_task_starves_no_other() {
    in_app(|| {
        let pool = AsyncComputeTaskPool::get();
        let _endless = [(); 8].map(|()| {
            pool.spawn(async {
                loop {
                    yield_now().await;
                }
            })
        });
        let tasks = Vec::from_iter((0..1000).map(|n| pool.spawn(async move { n })));
        assert!(tasks.into_iter().map(block_on).eq(0..1000));
    });
}
