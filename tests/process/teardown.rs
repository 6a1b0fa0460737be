//! Calls from the destructor of a thread-local, where a panic would abort the process.

use std::any::Any;
use std::cell::RefCell;
use std::thread;

use crate::isolate::{isolated, with_each_global_size};
use crate::support::*;

thread_local! {
    // Destructors run in order of first use, or its reverse, so one of these outlives the runtime's own.
    static EARLY: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
    static LATE: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) };
}

/// Runs `work` on a new thread, which drops `early` and what `work` gives as it ends.
fn on_ending_thread<T: 'static>(early: impl Any + Send, work: impl FnOnce() -> T + Send + 'static) {
    let thread = thread::spawn(move || {
        EARLY.set(Some(Box::new(early)));
        LATE.set(Some(Box::new(work())));
    });
    thread.join().unwrap();
}

fn use_every_call(ran: Counter) {
    block_on((Coro::new(async move { ran.add() }), || ()));
    vgjs::blocking::join(|| ran.add(), || ());
    vgjs::blocking::scope(|scope| scope.spawn(|| ran.add()));
    spawn(move || ran.add()).wait().unwrap();
    drop(Coro::new(async {}));
}

#[test]
fn an_ending_thread_can_use_the_global_runtime() {
    with_each_global_size(|| {
        let [ran] = counters();
        let user = move || OnDrop(move || use_every_call(ran));
        on_ending_thread(user(), move || (use_every_call(ran), user()));
        assert_eq!(ran.get(), 12);
    });
}

#[test]
fn an_ending_worker_can_use_the_global_runtime() {
    isolated(|| {
        if cfg!(windows) {
            // It could not start there; see below.
            block_on(|| ());
        }
        OFF_CALLER.each(|setup| {
            let [ran] = counters();
            let user = move || Some(Box::new(OnDrop(move || use_every_call(ran))) as Box<dyn Any>);
            let rt = setup.builder().on_thread_start(move |_| EARLY.set(user())).build().unwrap();
            rt.block_on((move || LATE.set(user())).on_thread(0));
            drop(rt);
            assert_eq!(ran.get(), 4 * (setup.threads + 1));
        });
    });
}

#[test]
#[cfg(not(windows))]
fn an_ending_thread_can_drop_its_runtime_or_build_one() {
    isolated(|| {
        ALL.each(|setup| {
            let [ran] = counters();
            let build = move || {
                let rt = setup.build();
                rt.block_on(move || use_every_call(ran));
                rt.schedule((move || ran.add()).on_thread(0));
                rt
            };
            on_ending_thread(OnDrop(move || drop(build())), build);
            on_ending_thread((), move || EARLY.set(Some(Box::new(build()))));
            assert_eq!(ran.get(), 15);
        });
    });
}

/// Windows runs these destructors under a lock without which no thread starts or ends.
#[test]
#[cfg(windows)]
fn an_ending_thread_leaves_its_runtime_to_end_by_itself_and_is_told_that_it_can_start_no_thread() {
    isolated(|| {
        ALL.each(|setup| {
            let ([ran, started, dropped, stopped], errors) = (counters(), log());
            let build = move || {
                let rt = setup.builder().on_thread_stop(move |_| stopped.add()).build().unwrap();
                rt.spawn(hang(started, dropped.token()));
                rt.schedule((move || ran.add()).on_thread(0));
                rt
            };
            let try_to_build = move || errors.push(setup.builder().build().err().map(|error| error.to_string()));
            on_ending_thread(OnDrop(try_to_build), build);
            let threads = setup.threads - usize::from(setup.on_caller);
            ran.wait_for(1);
            dropped.wait_for(1);
            stopped.wait_for(threads);
            let error = errors.take().remove(0);
            assert_eq!(error.map(|it| it.contains("thread-local")), (threads > 0).then_some(true));
        });
    });
}
