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
