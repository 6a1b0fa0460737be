//! Private pools, alone and beside a vgjs runtime.

use std::error::Error;
use std::{io, thread};

use rayon_core as rayon;
use rayon_core::{ThreadPool, ThreadPoolBuilder};

use crate::support::*;

fn pool(threads: usize) -> ThreadPool {
    ThreadPoolBuilder::new().num_threads(threads).build().unwrap()
}

#[test]
fn a_job_and_a_pool_can_call_each_other() {
    ALL.run(|rig| {
        let pool = pool(1);
        let places = || (rig.current_thread_index().is_some(), pool.current_thread_index().is_some());
        let there_and_back = || pool.install(|| (places(), rig.block_on(|| (places(), pool.install(places)))));
        assert_eq!(rig.block_on(there_and_back), ((false, true), ((true, false), (false, true))));
    });
}

#[test]
fn two_pools_can_broadcast_to_each_other_at_once() {
    watchdog(|| {
        let ([calls], a, b) = (counters(), pool(2), pool(3));
        thread::scope(|threads| {
            threads.spawn(|| a.broadcast(|_| b.broadcast(|_| calls.add())));
            b.broadcast(|_| a.broadcast(|_| calls.add()));
        });
        assert_eq!(calls.get(), 12);
    });
}

#[test]
fn a_dropped_pool_finishes_what_was_spawned_and_then_its_threads_exit() {
    watchdog(|| {
        let [dropped, ran, exited] = counters();
        let pool = ThreadPoolBuilder::new().num_threads(3).exit_handler(move |_| exited.add()).build().unwrap();
        pool.spawn(move || {
            dropped.wait_for(1);
            rayon::spawn(move || rayon::spawn_broadcast(move |_| ran.add()));
        });
        drop(pool);
        dropped.add();
        exited.wait_for(3);
        assert_eq!(ran.get(), 3);
    });
}

#[test]
fn a_job_can_drop_its_own_pool() {
    watchdog(|| {
        let [exited] = counters();
        let pool = ThreadPoolBuilder::new().num_threads(2).exit_handler(move |_| exited.add()).build().unwrap();
        let (sender, receiver) = std::sync::mpsc::channel();
        pool.spawn(move || drop::<ThreadPool>(receiver.recv().unwrap()));
        sender.send(pool).unwrap();
        exited.wait_for(2);
    });
}

#[test]
fn the_handler_gets_the_panics_that_no_caller_does() {
    watchdog(|| {
        let (panics, [exited]) = (log(), counters());
        let builder = ThreadPoolBuilder::new()
            .num_threads(1)
            .panic_handler(move |payload| _ = (panics.push(text(payload)), exited.add()))
            .start_handler(|_| fail("start"))
            .exit_handler(|_| fail("exit"));
        let pool = builder.build().unwrap();
        assert_eq!(panic_of(|| pool.join(|| fail("first"), || fail("second"))), "first");
        pool.install(|| rayon::spawn(|| fail("spawned")));
        drop(pool);
        exited.wait_for(3);
        assert_eq!(panics.take(), ["start", "spawned", "exit"]);
    });
}

#[test]
fn the_building_thread_is_in_its_pool_until_that_is_dropped() {
    watchdog(|| {
        let (panics, builder) = (log(), || ThreadPoolBuilder::new().num_threads(1).use_current_thread());
        let pool = builder().panic_handler(move |payload| panics.push(text(payload))).build().unwrap();
        assert_eq!(pool.install(|| thread::current().id()), thread::current().id());
        assert!(builder().build().unwrap_err().to_string().contains("no other pool"));
        rayon::spawn(|| fail("spawned"));
        assert_eq!((pool.yield_now(), panics.take()), (Some(rayon::Yield::Executed), vec!["spawned".into()]));
        drop(pool);
        assert_eq!(rayon::current_thread_index(), None);
    });
}

#[test]
fn a_spawn_handlers_error_comes_back_and_ends_the_threads_that_it_started() {
    watchdog(|| {
        let mut threads = Vec::new();
        let builder =
            ThreadPoolBuilder::new().num_threads(4).stack_size(1 << 20).thread_name(|index| format!("t{index}"));
        let start = |worker: rayon::ThreadBuilder| {
            assert_eq!((worker.name(), worker.stack_size()), (Some(&*format!("t{}", worker.index())), Some(1 << 20)));
            if worker.index() == 2 {
                return Err(io::Error::other("no more"));
            }
            threads.push(thread::spawn(|| worker.run()));
            Ok(())
        };
        let error = builder.spawn_handler(start).build().unwrap_err();
        assert!(error.to_string() == "no more" && error.source().unwrap().is::<io::Error>());
        assert_eq!(threads.into_iter().flat_map(|thread| thread.join()).count(), 2);
    });
}

#[test]
fn too_many_threads_become_the_most_that_a_pool_can_have() {
    watchdog(|| {
        let pool = ThreadPoolBuilder::new().num_threads(usize::MAX).spawn_handler(|_| Ok(())).build().unwrap();
        assert_eq!(pool.current_num_threads(), rayon::max_num_threads());
    });
}
