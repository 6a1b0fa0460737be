//! `dump()`, and the name in a `JoinError`, while nothing is traced. `tests/trace_causes.rs` has what tracing adds.

use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use futures::channel::oneshot;
use vgjs::Handle;

use crate::support::*;

/// The first dump that has this text.
fn dump_with(runtime: &Handle, text: &str) -> String {
    std::iter::repeat_with(|| runtime.dump().to_string())
        .inspect(|_| std::thread::yield_now())
        .find(|it| it.contains(text))
        .unwrap()
}

fn pool(threads: usize) -> Runtime {
    Runtime::builder().num_threads(threads).build().unwrap()
}

#[vgjs::coro]
async fn listen() {
    pending().await
}

#[vgjs::coro]
async fn level(other: JoinHandle<()>) {
    #[vgjs::coro]
    async fn follow(other: JoinHandle<()>) {
        let _ = other.await;
    }
    (join_all((0..100).map(|_| listen())), follow(other).with_name("follower")).await;
}

#[test]
fn a_dump_is_a_tree_of_what_waits_for_what() {
    watchdog(|| {
        for threads in [1, 2, 8] {
            let runtime = pool(threads);
            let _level = runtime.spawn(level(runtime.spawn(listen().with_name("music"))));
            let expected = "\
level: waits for its children [spawned, api::dump]
  follower: waits for the handle of music [api::dump::level]
  100 × listen: waits for a wake [api::dump]
music: waits for a wake [spawned, api::dump]
";
            dump_with(&runtime, expected);
        }
    });
}

#[test]
fn a_dump_needs_no_help_from_workers_that_are_all_stuck() {
    fn stuck(gate: Arc<Barrier>) -> impl FnOnce() + Send {
        move || _ = (gate.wait(), gate.wait())
    }
    watchdog(|| {
        for threads in [1, 2, 8] {
            let (runtime, gate) = (pool(threads), Arc::new(Barrier::new(threads + 1)));
            (0..threads).for_each(|index| runtime.schedule(stuck(gate.clone()).on_thread(index)));
            gate.wait();
            runtime.schedule((|| ()).with_name("present").on_thread(0));
            let _loading = runtime.spawn(listen().with_priority(Priority::Background));
            let dump = runtime.dump().to_string();
            gate.wait();
            assert_eq!(dump.matches(": in a job from stuck, or a child of that\n").count(), threads, "{dump}");
            assert!(dump.contains("\npresent: queued for worker 0 [scheduled, "), "{dump}");
            assert!(dump.contains("\nlisten: queued for a worker at Background priority [spawned, "), "{dump}");
        }
    });
}

#[test]
fn a_dump_finds_children_on_the_deque_of_a_stuck_worker() {
    #[vgjs::coro]
    async fn parent() -> String {
        (|| vgjs::dump().to_string(), [(); 5].map(|()| sibling())).await.0
    }
    #[vgjs::coro]
    async fn sibling() {}
    let dump = watchdog(|| pool(1).spawn(parent()).wait().unwrap());
    assert!(dump.contains("parent: waits for its children [spawned, api::dump::"), "{dump}");
    assert!(dump.contains("\n  5 × sibling: queued for a worker"), "{dump}");
}

#[test]
fn a_dump_finds_a_job_that_waits_under_a_blocking_call() {
    #[vgjs::coro]
    async fn receive(receiver: oneshot::Receiver<()>) {
        receiver.await.unwrap();
    }
    watchdog(|| {
        let (runtime, (sender, receiver)) = (pool(2), oneshot::channel());
        let handle = runtime.handle();
        let caller = std::thread::spawn(move || handle.block_on(receive(receiver)));
        dump_with(&runtime, "a blocking call: waits for its children\n  receive: waits for a wake");
        sender.send(()).unwrap();
        caller.join().unwrap();
        dump_with(&runtime, "no job is queued or waiting");
    });
}

#[test]
fn a_deep_tree_is_dumped_in_little_stack_and_few_bytes_a_job() {
    #[vgjs::coro]
    async fn descend(depth: usize) {
        if depth == 0 { listen().await } else { descend(depth - 1).await }
    }
    watchdog(|| {
        let (runtime, depth) = (pool(2), scaled(50_000));
        let _deep = runtime.spawn(descend(depth));
        let dump = dump_with(&runtime, &format!("[{}] listen: waits for a wake", depth + 1));
        assert!(dump.len() < 200 * depth);
    });
}

/// It is for the sanitizers too: every kind of job starts, waits and ends while the dumps are taken.
#[test]
fn dumps_can_be_taken_while_workers_run() {
    #[vgjs::coro]
    async fn churn(depth: u32) -> u32 {
        if depth == 0 {
            let (sender, receiver) = oneshot::channel();
            schedule(move || continuation(move || _ = sender.send(1)));
            drop(spawn(yield_now()));
            schedule_with_handle(listen()).cancel();
            vgjs::race((listen(), yield_now())).await;
            move_to(0).await;
            return receiver.await.unwrap();
        }
        let blocking = move || vgjs::blocking::join(move || block_on(yield_now()), || ());
        let (near, far, _) = (churn(depth - 1), spawn(churn(depth - 1)), blocking).await;
        near + far.unwrap()
    }
    watchdog(|| {
        let (runtime, stop) = (pool(3), AtomicBool::new(false));
        std::thread::scope(|threads| {
            threads.spawn(|| {
                while !stop.load(Relaxed) {
                    assert_eq!(runtime.block_on(churn(4)), 16);
                }
            });
            (0..scaled(400)).for_each(|_| _ = dump_with(&runtime, "churn: "));
            stop.store(true, Relaxed);
        });
    });
}

#[test]
fn a_join_error_names_the_job_in_which_the_panic_began() {
    struct Decoder;
    impl Decoder {
        #[vgjs::coro]
        async fn decode() {
            fail("bad");
        }
    }
    #[vgjs::coro]
    async fn load<M: 'static>(child: impl Children<M> + 'static) {
        child.await;
    }
    #[vgjs::coro]
    async fn recover() {
        assert_eq!(panic_of(|| block_on(Decoder::decode())), "bad");
        fail("worse");
    }
    watchdog(|| {
        for threads in [1, 2, 8] {
            let runtime = pool(threads);
            let error = |job: ScopedCoro<'static, ()>| runtime.spawn(job).wait().unwrap_err().to_string();
            assert_eq!(error(load(load(Decoder::decode()))), "the job `Decoder::decode` panicked: bad");
            assert_eq!(error(load(Decoder::decode().with_name("sky"))), "the job `sky` panicked: bad");
            assert_eq!(error(load((|| fail("bad")).with_name("rock"))), "the job `rock` panicked: bad");
            assert_eq!(error(load(|| schedule(Decoder::decode()))), "the job `Decoder::decode` panicked: bad");
            assert_eq!(error(load(|| block_on(Decoder::decode()))), "the job `Decoder::decode` panicked: bad");
            assert_eq!(error(load(par_for_each(0..99, |_| fail("bad")))), "the job `load` panicked: bad");
            assert_eq!(error(parallel(recover())), "the job `recover` panicked: worse");
        }
    });
}
