//! loom models of the sleep protocol.

use std::sync::Arc;

use loom::sync::atomic::Ordering::{Relaxed, SeqCst};
use loom::sync::atomic::{AtomicUsize, fence};
use loom::thread;

use super::sleep::{Sleep, Sleeper};
use crate::sys::model::model;

/// The sleep protocol, with a counter for the queues and no threads to park.
#[derive(Default)]
struct Protocol {
    sleep: Sleep,
    work: AtomicUsize,
    /// A worker has been woken, or has seen the work.
    noticed: std::sync::atomic::AtomicBool,
}

impl Protocol {
    fn notice(&self) -> impl Fn(usize) {
        |_| self.noticed.store(true, Relaxed)
    }

    fn prepare_park(&self, index: usize, sleeper: Sleeper, searching: bool) {
        self.sleep.prepare_park(index, sleeper, searching);
        if self.work.load(Relaxed) != 0 {
            self.notice()(index);
        }
    }

    /// What a searcher does when it has found other work.
    fn stop_searching(&self) {
        if self.sleep.stop_searching().is_some() && self.work.load(Relaxed) != 0 {
            self.sleep.notify(1, || 2, self.notice());
        }
    }
}

/// After `before`, runs `workers` beside a producer that queues work and calls `notify`.
fn work_is_noticed(before: fn(&Protocol), workers: &'static [fn(&Protocol)], notify: fn(&Protocol)) {
    model(3, move || {
        let protocol = Arc::new(Protocol::default());
        before(&protocol);
        let start = |&worker: &fn(&Protocol)| {
            let protocol = protocol.clone();
            thread::spawn(move || worker(&protocol))
        };
        let threads: Vec<_> = workers.iter().map(start).collect();
        protocol.work.store(1, Relaxed);
        notify(&protocol);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(protocol.noticed.load(Relaxed));
    });
}

fn notify(protocol: &Protocol) {
    protocol.sleep.notify(1, || 2, protocol.notice());
}

#[test]
fn a_worker_that_parks_sees_the_work_or_is_woken() {
    work_is_noticed(|_| (), &[|it| it.prepare_park(0, Sleeper::Idle, false)], notify);
    work_is_noticed(|it| it.sleep.start_searching(), &[|it| it.prepare_park(0, Sleeper::Idle, true)], notify);
}

#[test]
fn the_last_searcher_to_stop_wakes_a_sleeper_for_work_that_was_left_to_it() {
    let before = |it: &Protocol| {
        it.prepare_park(0, Sleeper::Idle, false);
        (0..2).for_each(|_| it.sleep.start_searching());
    };
    work_is_noticed(before, &[Protocol::stop_searching, Protocol::stop_searching], notify);
}

#[test]
fn a_searcher_that_stops_and_one_that_parks_do_not_both_miss_the_work() {
    let before = |it: &Protocol| (0..2).for_each(|_| it.sleep.start_searching());
    work_is_noticed(before, &[Protocol::stop_searching, |it| it.prepare_park(0, Sleeper::Idle, true)], notify);
}

#[test]
fn work_for_some_workers_wakes_one_of_them_even_while_another_searches() {
    work_is_noticed(
        |it| it.sleep.start_searching(),
        &[|it| it.prepare_park(1, Sleeper::Idle, false)],
        |it| {
            fence(SeqCst);
            it.sleep.wake_idle(|index| index == 1, it.notice());
        },
    );
}

#[test]
fn a_blocked_worker_that_parks_sees_the_work_or_is_woken() {
    let blocked: &[fn(&Protocol)] = &[|it| it.prepare_park(0, Sleeper::Blocked, false)];
    work_is_noticed(|_| (), blocked, notify);
    work_is_noticed(
        |_| (),
        blocked,
        |it| {
            fence(SeqCst);
            it.sleep.wake_blocked(it.notice());
        },
    );
}

#[test]
fn a_worker_that_is_still_waking_answers_for_work_that_comes_meanwhile() {
    let before = |it: &Protocol| {
        (0..2).for_each(|index| it.prepare_park(index, Sleeper::Idle, false));
        assert!(it.sleep.wake_idle(|index| index == 1, drop));
    };
    let arrive: &[fn(&Protocol)] = &[|it| {
        it.sleep.finish_park(1, Sleeper::Idle);
        it.stop_searching();
    }];
    work_is_noticed(before, arrive, notify);
}
