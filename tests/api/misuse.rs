//! Misuse gives an error or a panic that says what to do.

use vgjs::{BuildError, MAX_THREADS};

use crate::support::*;

#[test]
fn an_impossible_number_of_workers_is_an_error() {
    let build = |count| Runtime::builder().num_threads(count).build().unwrap_err();
    assert!(matches!(build(0), BuildError::ZeroThreads));
    assert!(build(0).to_string().contains("at least 1"));
    assert!(matches!(build(usize::MAX), BuildError::TooManyThreads(usize::MAX)));
    assert!(build(MAX_THREADS + 1).to_string().contains(&format!("at most {MAX_THREADS}")));
}

#[test]
fn a_worker_index_out_of_range_is_named_by_every_call() {
    let calls: [fn(usize); 8] = [
        |index| block_on((|| ()).on_thread(index)),
        |index| block_on(move_to(index)),
        |index| block_on(par_for_each(0..10, |_| ()).on_thread(index)),
        |index| schedule(Coro::new(async {}).on_thread(index)),
        |index| drop(schedule_with_handle((|| ()).on_thread(index))),
        |index| continuation((|| ()).on_thread(index)),
        |index| drop(spawn((|| ()).on_thread(index))),
        |index| block_on(async move { Coro::new(async {}).on_thread(index).await }),
    ];
    ALL.run(move |rt| {
        for index in [rt.setup.threads, 1 << 16, 1 << (usize::BITS / 2), usize::MAX] {
            for call in calls {
                assert_panics(&format!("no worker {index}:"), || rt.block_on(|| call(index)));
            }
        }
    });
}

#[test]
fn a_local_coroutine_cannot_move() {
    PARALLEL.run(|rt| {
        let on_worker_0 = |call: fn()| rt.block_on(call.on_thread(0));
        on_worker_0(|| block_on(local(move_to(0))));
        assert_panics("local", || on_worker_0(|| block_on(local(move_to(1)))));
        assert_panics("local", || on_worker_0(|| block_on(local(move_to_any()))));
        assert_panics("local", || on_worker_0(|| _ = block_on((local(|| ()),).on_thread(1))));
    });
}

#[test]
fn local_children_need_a_worker() {
    OFF_CALLER.run(|rt| {
        let [dropped] = counters();
        assert_panics("worker", || rt.block_on(local(dropped.unrun())));
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn calls_that_need_a_job_say_so() {
    ALL.run(|rt| {
        let moving = || futures::executor::block_on(move_to(0));
        assert_panics("job", || continuation(|| ()));
        assert_panics("move_to", moving);
        assert_panics("move_to", || rt.block_on(moving));
    });
}

#[test]
fn calls_that_would_wait_for_their_own_job_say_so() {
    ALL.run(|rt| assert_panics("inside a job", || rt.block_on(vgjs::wait_for_termination)));
    ON_CALLER.run(|rt| assert_panics("inside a job", || rt.block_on(vgjs::run_pending.on_thread(0))));
}

#[test]
fn run_pending_is_only_for_the_thread_that_is_worker_0() {
    ALL.drive(|rt| assert_panics("use_current_thread", || rt.run_pending()));
}

#[test]
fn a_runtime_that_its_own_job_drops_says_so_and_still_ends() {
    ALL.each(|setup| {
        let rt = setup.build();
        let handle = rt.handle();
        assert_panics("`Handle`", || handle.block_on(move || drop(rt)));
        handle.wait_for_termination();
    });
}

#[test]
fn polling_a_finished_coro_says_so() {
    SOLE.run(|rt| {
        let mut coroutine = Coro::new(async {});
        rt.block_on(&mut coroutine);
        assert_panics("finished", || rt.block_on(coroutine));
    });
}
