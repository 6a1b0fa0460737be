//! The global runtime, `#[vgjs::main]`, and `VGJS_NUM_THREADS`.

use std::rc::Rc;
use std::sync::{LazyLock, OnceLock};
use std::thread;

use vgjs::BuildError;

use crate::isolate::{global_size, isolated, isolated_with, with_each_global_size};
use crate::support::*;

#[test]
fn the_free_functions_start_it_at_first_use_from_any_thread() {
    with_each_global_size(|| {
        let [ready] = counters();
        let worker_0 = move || (ready.meet(4), block_on((|| thread::current().id()).on_thread(0))).1;
        let threads = [(); 4].map(|()| thread::spawn(worker_0)).map(|thread| thread.join().unwrap());
        assert_eq!(threads, [threads[0]; 4]);
        assert_eq!((vgjs::current_num_threads(), vgjs::current_thread_index()), (global_size(), None));
        assert_eq!(block_on((|| thread::current().name().map(String::from)).on_thread(0)).unwrap(), "vgjs-0");
        assert!(matches!(Runtime::builder().build_global(), Err(BuildError::GlobalExists)));
    });
}

#[test]
fn a_thread_that_is_no_worker_only_waits() {
    with_each_global_size(|| {
        let (places, note) = (log(), vgjs::current_thread_index);
        let (a, b) = vgjs::blocking::join(note, Kind::Coroutine.job(note));
        vgjs::blocking::scope(|scope| scope.spawn(|| places.push(note())));
        assert!([a, b, spawn(note).wait().unwrap(), places.take()[0]].iter().all(Option::is_some));
        assert_panics("worker", || spawn_local(local(|| ())));
    });
}

#[test]
fn the_free_functions_resize_and_end_it() {
    with_each_global_size(|| {
        let [started, dropped] = counters();
        vgjs::set_num_threads(9).unwrap();
        schedule(hang(started, dropped.token()).on_thread(8));
        schedule(async move { (started.reaches(1).await, vgjs::terminate()) });
        vgjs::wait_for_termination();
        assert_eq!((vgjs::is_terminated(), dropped.get(), vgjs::stats().workers.len()), (true, 1, 9));
        assert_panics("ended", || block_on(|| ()));
    });
}

#[test]
fn other_executors_can_poll_coroutines_and_generators() {
    with_each_global_size(|| {
        let tokio = tokio::runtime::Builder::new_multi_thread().worker_threads(1).build().unwrap();
        let [started, dropped] = counters();
        let task = tokio.spawn(async { parallel((here, join_all([|| 1, || 2]))).await.1 });
        assert_eq!(tokio.block_on(task).unwrap(), [1, 2]);

        let aborted = tokio.spawn(Coro::new(hang(started, dropped.token())));
        started.wait_for(1);
        aborted.abort();
        dropped.wait_for(1);

        let places = Generator::new(|mut co: Yielder<(), bool>, ()| async move {
            for _ in 0..100 {
                co.yield_(vgjs::current_thread_index().is_some()).await;
            }
        });
        assert_eq!(futures::executor::block_on_stream(places).collect::<Vec<_>>(), [true; 100]);
    });
}

#[test]
fn a_coroutine_that_another_executor_polls_says_when_its_runtime_was_terminated() {
    with_each_global_size(|| {
        let doomed = Coro::new(async { (vgjs::terminate(), std::future::pending::<()>().await) });
        assert_panics("terminated", || futures::executor::block_on(doomed));
    });
}

#[test]
fn build_global_configures_it_and_a_failure_leaves_it_unbuilt() {
    isolated_with(&[("VGJS_NUM_THREADS", "5")], || {
        assert!(matches!(Runtime::builder().num_threads(0).build_global(), Err(BuildError::ZeroThreads)));
        drop(Runtime::builder().num_threads(3).build_global().unwrap());
        let own = Runtime::builder().build().unwrap();
        assert_eq!((block_on(vgjs::current_num_threads), own.block_on(vgjs::current_num_threads)), (3, 5));
    });
}

#[test]
fn no_thread_reaches_it_unawares_while_another_runtime_has_the_main_thread() {
    fn main() {
        let builder = || Runtime::builder().num_threads(3).use_current_thread();
        let elsewhere = || thread::spawn(vgjs::current_num_threads).join().map_err(text);
        // Before the global runtime has started, and after.
        for _ in 0..2 {
            let runtime = builder().build().unwrap();
            assert!(elsewhere().unwrap_err().contains("build_global"));
            assert_eq!((vgjs::current_num_threads(), block_on(vgjs::current_num_threads.on_thread(2))), (3, 3));
            drop(runtime);
            assert_eq!(elsewhere(), Ok(global_size()));
        }
        let _runtime = builder().beside_global().build().unwrap();
        assert_eq!(elsewhere(), Ok(global_size()));
    }
    with_each_global_size(|| thread::Builder::new().name("main".into()).spawn(main).unwrap().join().unwrap());
}

#[test]
fn a_bad_vgjs_num_threads_is_named() {
    for value in ["0", "-1", "many", "100000"] {
        isolated_with(&[("VGJS_NUM_THREADS", value)], || {
            let value = std::env::var("VGJS_NUM_THREADS").unwrap();
            assert!(matches!(Runtime::builder().build(), Err(BuildError::Environment(given)) if given == value));
            assert_panics("VGJS_NUM_THREADS", || block_on(|| ()));
            assert!(Runtime::builder().num_threads(1).build().is_ok());
        });
    }
}

#[test]
fn main_runs_on_the_calling_thread_and_ends_the_runtime_when_it_returns() {
    static EVENTS: LazyLock<Log<&str>> = LazyLock::new(log);
    static CALLER: OnceLock<thread::ThreadId> = OnceLock::new();
    #[vgjs::main]
    async fn program() -> Result<(), String> {
        let (not_send, [started]) = (Rc::new(global_size()), counters());
        for worker in 0..*not_send {
            here.on_thread(worker).await;
            assert_eq!((here(), CALLER.get()), (0, Some(&thread::current().id())));
        }
        assert_eq!(thread::spawn(vgjs::current_num_threads).join().unwrap(), *not_send);
        spawn(hang(started, OnDrop(|| EVENTS.push("cancelled"))));
        schedule(async move { (started.reaches(1).await, EVENTS.push("scheduled")) });
        Err("result".into())
    }
    with_each_global_size(|| {
        CALLER.set(thread::current().id()).unwrap();
        assert_eq!(program(), Err("result".into()));
        assert_eq!(EVENTS.take(), ["scheduled", "cancelled"]);
        assert_panics("started already", program);
    });
}

#[test]
fn a_panic_in_main_does_not_wait_for_ever_for_what_it_scheduled() {
    #[vgjs::main]
    async fn program() {
        schedule(std::future::pending::<()>());
        fail("main");
    }
    with_each_global_size(|| assert_eq!(panic_of(program), "main"));
}

#[test]
fn by_default_a_panic_with_nowhere_to_go_is_printed() {
    let stderr = isolated_with(&[], || {
        let (rt, [ran]) = (Runtime::builder().build().unwrap(), counters());
        rt.spawn(move || (ran.add(), fail("unheard")));
        ran.wait_for(1);
    });
    assert!(stderr.contains("vgjs") && stderr.contains("unheard"), "{stderr}");
}

#[test]
fn a_subscriber_that_panics_loses_no_job() {
    use tracing::span::{Attributes, Id};
    use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

    static CALLS: LazyLock<Counter> = LazyLock::new(|| counters::<1>()[0]);
    fn sometimes_fail() {
        CALLS.add();
        if CALLS.get().is_multiple_of(7) {
            fail("subscriber");
        }
    }
    struct Faulty;
    impl<S: tracing::Subscriber> Layer<S> for Faulty {
        fn on_new_span(&self, _: &Attributes<'_>, _: &Id, _: Context<'_, S>) {
            sometimes_fail();
        }

        fn on_enter(&self, _: &Id, _: Context<'_, S>) {
            sometimes_fail();
        }
    }
    isolated(|| {
        tracing::subscriber::set_global_default(tracing_subscriber::registry().with(Faulty)).unwrap();
        ALL.each(|setup| {
            let jobs = (0..50).map(|n| KINDS[n % 2].job(move || n));
            assert!(setup.build().block_on(join_all(jobs)).into_iter().eq(0..50));
            assert!(setup.strays.take().iter().all(|stray| stray == "subscriber"));
        });
    });
}
