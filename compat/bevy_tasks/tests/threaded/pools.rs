//! Which runtime a pool gets.

use std::future::pending;
use std::sync::{Arc, mpsc};
use std::thread;

use bevy_tasks::{AsyncComputeTaskPool, ComputeTaskPool, IoTaskPool, TaskPool, TaskPoolBuilder, block_on};

use crate::support::{frame, in_app, isolated, set_up_pools};

fn thread_name() -> String {
    thread::current().name().unwrap().into()
}

#[test]
fn the_three_pools_are_the_global_runtime_with_the_apps_thread_as_worker_0() {
    in_app(|| {
        let workers: usize = std::env::var("VGJS_NUM_THREADS").unwrap().parse().unwrap();
        let pools: [&TaskPool; 3] = [IoTaskPool::get(), AsyncComputeTaskPool::get(), ComputeTaskPool::get()];
        assert_eq!(pools.map(TaskPool::thread_num), [workers; 3]);
        assert_eq!(vgjs::current_thread_index(), Some(0));
        frame();
        let jobs_run = || vgjs::stats().workers.iter().map(|worker| worker.jobs_run).sum::<u64>();
        assert!(thread::spawn(jobs_run).join().unwrap() >= 2);
    });
}

#[test]
#[cfg(target_os = "linux")]
fn frames_need_one_thread_for_each_worker() {
    isolated(&[1, 2, 5], || {
        let threads = || std::fs::read_dir("/proc/self/task").unwrap().count();
        let before = threads();
        set_up_pools();
        frame();
        assert_eq!(threads() - before, ComputeTaskPool::get().thread_num() - 1);
    });
}

#[test]
fn the_pools_join_the_runtime_that_the_app_is_running_on() {
    isolated(&[2], || {
        let runtime = vgjs::Runtime::builder().num_threads(3).use_current_thread().build().unwrap();
        runtime.block_on(|| (set_up_pools(), frame()));
        assert_eq!((ComputeTaskPool::get().thread_num(), block_on(IoTaskPool::get().spawn(async { 7 }))), (3, 7));
    });
}

#[test]
fn the_pools_join_a_global_runtime_that_has_started() {
    isolated(&[2], || {
        vgjs::Runtime::builder().num_threads(3).build_global().unwrap();
        set_up_pools();
        assert_eq!(ComputeTaskPool::get().thread_num(), 3);
        assert_eq!(ComputeTaskPool::get().scope(|scope| scope.spawn(async { 7 })), [7]);
    });
}

#[test]
fn the_pools_outlive_the_thread_that_set_them_up() {
    isolated(&[1, 2], || {
        thread::spawn(set_up_pools).join().unwrap();
        assert_eq!(ComputeTaskPool::get().scope(|scope| scope.spawn(async { 7 })), [7]);
        assert_eq!(block_on(IoTaskPool::get().spawn(async { 7 })), 7);
    });
}

#[test]
fn a_pool_that_was_built_beforehand_becomes_shared() {
    isolated(&[5], || {
        let pool = TaskPoolBuilder::new().num_threads(1).build();
        assert_eq!(ComputeTaskPool::get_or_init(|| pool).thread_num(), 5);
    });
}

#[test]
fn a_global_pool_with_a_callback_keeps_its_own_threads() {
    isolated(&[5], || {
        let (started, starts) = mpsc::channel();
        let builder = TaskPoolBuilder::new().num_threads(1).thread_name("IO".into());
        let builder = builder.on_thread_spawn(move || started.send(thread_name()).unwrap());
        let name = block_on(IoTaskPool::get_or_init(|| builder.build()).spawn(async { thread_name() }));
        assert_eq!([name, starts.try_recv().unwrap()], ["IO (0)"; 2]);
    });
}

#[test]
fn a_private_pools_scope_leaves_tasks_to_its_threads_when_told_to() {
    in_app(|| {
        let pool = TaskPoolBuilder::new().num_threads(1).build();
        let names = pool.scope_with_executor(false, None, |scope| {
            (0..50).for_each(|_| scope.spawn(async { thread_name() }));
        });
        assert_eq!(names, ["TaskPool (0)"; 50]);
    });
}

#[test]
fn a_pool_without_threads_runs_its_tasks_in_its_scopes() {
    in_app(|| {
        let pool = TaskPoolBuilder::new().num_threads(0).build();
        let task = pool.spawn(async { thread::current().id() });
        assert_eq!(pool.scope_with_executor(false, None, |scope| scope.spawn(task)), [thread::current().id()]);
    });
}

#[test]
fn dropping_a_pool_ends_its_threads_and_cancels_its_tasks() {
    in_app(|| {
        let ((ended, ends), held) = (mpsc::channel(), Arc::new(()));
        let pool = TaskPoolBuilder::new().num_threads(3).on_thread_destroy(move || ended.send(()).unwrap()).build();
        for held in [(); 100].map(|()| held.clone()) {
            pool.spawn(async move { (pending::<()>().await, held) }).detach();
        }
        drop(pool);
        assert_eq!((ends.try_iter().count(), Arc::strong_count(&held)), (3, 1));
    });
}
