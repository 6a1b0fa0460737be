//! Tasks that are not `Send`.

use std::rc::Rc;
use std::sync::{Barrier, mpsc};
use std::thread::{self, ThreadId};

use bevy_tasks::futures::check_ready;
use bevy_tasks::futures_lite::future::yield_now;
use bevy_tasks::{ComputeTaskPool, IoTaskPool, Task, TaskPoolBuilder, block_on, tick_global_task_pools_on_main_thread};

use crate::support::{frame, frames_until, in_app, isolated, on_both_threads, set_up_pools};

/// A local task that suspends, and gives the thread that spawned it and the one that it ended on.
fn local_task() -> Task<[ThreadId; 2]> {
    let spawner = Rc::new(thread::current().id());
    IoTaskPool::get().spawn_local(async move {
        yield_now().await;
        [*spawner, thread::current().id()]
    })
}

#[test]
fn the_apps_local_tasks_run_when_it_ticks() {
    in_app(|| {
        let mut task = local_task();
        ComputeTaskPool::get().scope(|scope| scope.spawn(async {}));
        assert!(!task.is_finished());
        tick_global_task_pools_on_main_thread();
        assert_eq!(check_ready(&mut task), Some([thread::current().id(); 2]));
    });
}

#[test]
fn a_tick_returns_although_a_local_task_keeps_yielding() {
    in_app(|| {
        let (polled, polls) = mpsc::channel();
        let _endless = IoTaskPool::get().spawn_local(async move {
            while polled.send(()).is_ok() {
                yield_now().await;
            }
        });
        frame();
        assert_eq!(polls.try_iter().count(), 300);
    });
}

#[test]
fn a_systems_local_task_runs_on_whichever_thread_that_system_had() {
    on_both_threads(|| {
        let pool = ComputeTaskPool::get();
        let barrier = Barrier::new(pool.thread_num());
        let spawn = || async { (barrier.wait(), local_task()) };
        // Nothing ticks here, as on the render thread.
        for (_, task) in pool.scope(|scope| (0..pool.thread_num()).for_each(|_| scope.spawn(spawn()))) {
            let [spawner, runner] = block_on(task);
            assert_eq!(spawner, runner);
        }
    });
}

#[test]
fn a_spawned_tasks_local_task_runs_by_itself() {
    in_app(|| {
        for pool in [&**IoTaskPool::get(), &TaskPoolBuilder::new().num_threads(2).build()] {
            let mut task = pool.spawn(async { local_task().await });
            let [spawner, runner] = frames_until(|| check_ready(&mut task));
            assert_eq!(spawner, runner);
        }
    });
}

#[test]
fn a_runtime_can_end_while_its_workers_have_local_tasks() {
    isolated(&[2], || {
        set_up_pools();
        let (pool, (alive, life)) = (TaskPoolBuilder::new().num_threads(1).build(), mpsc::channel());
        let endless = async move { (alive.send(()), std::future::pending::<()>().await) };
        pool.spawn(async { IoTaskPool::get().spawn_local(endless).detach() }).detach();
        life.recv().unwrap();
        drop(pool);
        assert!(life.recv().is_err());
    });
}
