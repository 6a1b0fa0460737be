//! Scopes, and the executors that they tick.

use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Barrier, mpsc};
use std::thread;

use bevy_tasks::futures_lite::future::yield_now;
use bevy_tasks::{ComputeTaskPool, TaskPool, ThreadExecutor, block_on};

use crate::support::{in_app, on_both_threads};

#[test]
fn values_come_in_the_order_of_spawning() {
    on_both_threads(|| {
        let values = ComputeTaskPool::get().scope(|scope| {
            for index in 0..1000 {
                let task = async move {
                    for _ in 0..index % 4 {
                        yield_now().await;
                    }
                    index
                };
                match index % 3 {
                    0 => scope.spawn(task),
                    1 => scope.spawn_on_scope(task),
                    _ => scope.spawn_on_external(task),
                }
            }
        });
        assert_eq!(values, Vec::from_iter(0..1000));
    });
}

#[test]
fn as_many_tasks_run_at_once_as_the_pool_says() {
    on_both_threads(|| {
        let pool = ComputeTaskPool::get();
        let barrier = Barrier::new(pool.thread_num());
        let leaders = pool.scope_with_executor(false, None, |scope| {
            (0..pool.thread_num()).for_each(|_| scope.spawn(async { barrier.wait().is_leader() }));
        });
        assert_eq!(leaders.into_iter().filter(|leader| *leader).count(), 1);
    });
}

#[test]
fn a_task_for_the_scopes_thread_gets_there_from_any_other() {
    on_both_threads(|| {
        let threads = ComputeTaskPool::get().scope(|scope| {
            for _ in 0..100 {
                scope.spawn(async {
                    scope.spawn_on_scope(async { Some(thread::current().id()) });
                    None
                });
            }
        });
        assert_eq!(Vec::from_iter(threads.into_iter().flatten()), [thread::current().id(); 100]);
    });
}

#[test]
fn scopes_nest() {
    fn leaves(depth: u32) -> u32 {
        if depth == 0 {
            return 1;
        }
        let halves = ComputeTaskPool::get().scope(|scope| {
            scope.spawn(async move { leaves(depth - 1) });
            scope.spawn_on_scope(async move { leaves(depth - 1) });
        });
        halves.iter().sum()
    }
    on_both_threads(|| assert_eq!(leaves(7), 128));
}

#[test]
fn a_tasks_panic_cancels_the_others_and_is_raised_once_they_are_gone() {
    on_both_threads(|| {
        let (held, (waits, waiting)) = (Arc::new(()), async_channel::unbounded());
        let panic = catch_unwind(AssertUnwindSafe(|| {
            ComputeTaskPool::get().scope(|scope| {
                let endless = |held| async {
                    let _held: Arc<()> = held;
                    waits.send(()).await.unwrap();
                    pending::<()>().await
                };
                scope.spawn(endless(held.clone()));
                scope.spawn_on_scope(endless(held.clone()));
                scope.spawn(async {
                    _ = (waiting.recv().await, waiting.recv().await);
                    resume_unwind(Box::new(7))
                });
            })
        }));
        assert_eq!((panic.unwrap_err().downcast_ref(), Arc::strong_count(&held)), (Some(&7), 1));
    });
}

/// The two threads pass a world back and forth, as in Bevy's pipelined rendering, and the render thread has a system
/// that must run on the main one.
#[test]
fn a_render_threads_external_tasks_run_on_the_main_thread() {
    in_app(|| {
        let (pool, main) = (ComputeTaskPool::get(), &*TaskPool::get_thread_executor());
        let ((to_render, from_main), (to_main, from_render)) = (async_channel::bounded(1), async_channel::bounded(1));
        thread::scope(|threads| {
            threads.spawn(move || {
                while let [Ok(())] = pool.scope(|scope| scope.spawn(from_main.recv()))[..] {
                    let seen = pool.scope_with_executor(false, Some(main), |scope| {
                        scope.spawn_on_external(async { thread::current().id() });
                    });
                    to_main.send_blocking(seen).unwrap();
                }
            });
            for _ in 0..200 {
                to_render.send_blocking(()).unwrap();
                let seen = pool.scope_with_executor(true, Some(main), |scope| scope.spawn(from_render.recv()));
                assert_eq!(seen, [Ok(vec![thread::current().id()])]);
            }
            drop(to_render);
        });
    });
}

#[test]
fn a_worker_can_send_a_task_to_another_threads_executor_which_spawns_more() {
    in_app(|| {
        let (sender, receiver) = mpsc::channel();
        let other = thread::spawn(move || {
            let executor = Arc::new(ThreadExecutor::new());
            sender.send(executor.clone()).unwrap();
            block_on(executor.ticker().unwrap().tick());
        });
        let threads = ComputeTaskPool::get().scope_with_executor(false, Some(&receiver.recv().unwrap()), |scope| {
            scope.spawn_on_external(async {
                scope.spawn_on_scope(async { thread::current().id() });
                thread::current().id()
            });
        });
        assert_eq!(threads, [other.thread().id(), thread::current().id()]);
    });
}

#[test]
fn an_inner_scope_ticks_the_threads_executor_while_an_outer_one_waits() {
    on_both_threads(|| {
        let (pool, own) = (ComputeTaskPool::get(), &TaskPool::get_thread_executor());
        let ask = || async { own.spawn(async { thread::current().id() }).await };
        let threads = pool.scope(|outer| {
            outer.spawn_on_scope(async {
                ask().await;
                pool.scope(|inner| (0..20).for_each(|_| inner.spawn(ask())))
            });
        });
        assert_eq!(threads, [[thread::current().id(); 20]]);
    });
}

#[test]
fn a_scope_ticks_an_external_executor_of_its_own_thread() {
    on_both_threads(|| {
        let external = ThreadExecutor::new();
        let task = external.spawn(async { 7 });
        assert_eq!(ComputeTaskPool::get().scope_with_executor(false, Some(&external), |scope| scope.spawn(task)), [7]);
    });
}

#[test]
fn a_thread_executors_endless_task_runs_in_scopes_only_and_does_not_hold_them_up() {
    on_both_threads(|| {
        let (polled, polls) = async_channel::unbounded();
        let _endless = TaskPool::get_thread_executor().spawn(async move {
            while polled.send(()).await.is_ok() {
                yield_now().await;
            }
        });
        for _ in 0..100 {
            assert_eq!(ComputeTaskPool::get().scope(|scope| scope.spawn(polls.recv())), [Ok(())]);
            while polls.try_recv().is_ok() {}
            if vgjs::current_thread_index().is_some() {
                vgjs::block_on(vgjs::yield_now());
            }
            assert!(polls.is_empty());
        }
    });
}

#[test]
fn dropping_a_thread_executor_drops_its_tasks() {
    let (held, executor) = (Arc::new(()), ThreadExecutor::new());
    let endless = |held| async move { (pending::<()>().await, held) };
    executor.spawn(endless(held.clone())).detach();
    assert!(executor.ticker().unwrap().try_tick());
    let unstarted = executor.spawn(endless(held.clone())).fallible();
    assert_eq!(Arc::strong_count(&held), 3);
    drop(executor);
    assert_eq!((Arc::strong_count(&held), block_on(unstarted)), (1, None));
}
