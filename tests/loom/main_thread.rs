//! Worker 0 in an event loop that somebody else owns.

use vgjs::prelude::*;

use crate::support::{Data, Gate, builder, end, model, seated, thread};

fn with_event_loop(workers: usize) -> (Runtime, Gate) {
    let called = Gate::default();
    let gate = called.clone();
    (builder(workers).use_current_thread().on_main_work(move || gate.open()).build().unwrap(), called)
}

/// Work that arrives as worker 0 leaves is either run or announced.
fn work_is_run_or_announced(workers: usize, start: fn(&vgjs::Handle) -> JoinHandle<()>) {
    model(2, move || {
        let (runtime, called) = with_event_loop(workers);
        let handle = runtime.handle();
        let sender = thread(move || start(&handle));
        if runtime.run_pending() == 0 {
            called.pass();
            assert_eq!(runtime.run_pending(), 1);
        }
        assert!(sender.join().unwrap().is_finished());
        end(runtime);
    });
}

#[test]
fn bound_work_that_arrives_as_worker_0_leaves_calls_on_main_work() {
    work_is_run_or_announced(1, |runtime| runtime.spawn((|| ()).on_thread(0)));
}

#[test]
fn any_work_that_arrives_as_a_sole_worker_leaves_calls_on_main_work() {
    work_is_run_or_announced(1, |runtime| runtime.spawn(|| ()));
}

#[test]
fn work_that_a_retiring_worker_leaves_calls_on_main_work() {
    model(1, || {
        let (runtime, called) = with_event_loop(2);
        let (handle, is_over) = (runtime.handle(), called.clone());
        let resizing = thread(move || handle.set_num_threads(1).unwrap());
        let job = runtime.spawn(is_over.opener());
        called.pass();
        resizing.join().unwrap();
        assert!(job.wait().is_ok());
        end(runtime);
    });
}

#[test]
fn a_thread_that_ends_the_runtime_stands_in_for_worker_0_once_that_has_left() {
    model(2, || {
        let (runtime, data) = (seated(1), Data::default());
        let (first, second) = (data.bumper(), data.bumper());
        let job = async {
            first();
            // This leaves the rest for after `run_pending`.
            yield_now().await;
            second();
        };
        runtime.schedule(job.on_thread(0));
        let handle = runtime.handle();
        let ending = thread(|| drop(runtime));
        handle.run_pending();
        ending.join().unwrap();
        assert_eq!(data.get(), 2);
    });
}
