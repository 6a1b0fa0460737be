//! loom models of the parts that the public API reaches only in long schedules. Run them with `.ci/loom`.

mod deque;
mod span;

use std::sync::Arc;

use loom::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use loom::thread;

use self::deque::Numbered;
use super::child::{Child, Erase};
use super::extra::Extra;
use super::panic::{Panic, PanicSink};
use super::shared::{Config, Life, Shared};
use super::{kin, memory};
use crate::pool::{Priority, Sleep, Sleeper};

/// Runs `body` in every schedule with at most `preemptions`, or as many as `LOOM_MAX_PREEMPTIONS` says.
fn model(preemptions: usize, body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound.get_or_insert(preemptions);
    builder.check(body);
}

/// The sleep protocol, with a counter for the queues and no threads to park.
#[derive(Default)]
struct Dormitory {
    sleep: Sleep,
    work: AtomicUsize,
    /// A worker has been woken, or has seen the work.
    noticed: std::sync::atomic::AtomicBool,
}

impl Dormitory {
    fn notice(&self) -> impl Fn(usize) {
        |_| self.noticed.store(true, Relaxed)
    }

    fn lie_down(&self, index: usize, sleeper: Sleeper, searching: bool) {
        self.sleep.lie_down(index, sleeper, searching);
        if self.work.load(Relaxed) != 0 {
            self.notice()(index);
        }
    }

    /// What a searcher does when it has found other work.
    fn stop_searching(&self) {
        if self.sleep.stop_searching() && self.work.load(Relaxed) != 0 {
            self.sleep.notify(self.notice());
        }
    }
}

/// After `before`, runs `workers` beside a producer that queues work and calls `notify`.
fn work_is_noticed(before: fn(&Dormitory), workers: &'static [fn(&Dormitory)], notify: fn(&Dormitory)) {
    model(3, move || {
        let dormitory = Arc::new(Dormitory::default());
        before(&dormitory);
        let start = |&worker: &fn(&Dormitory)| {
            let dormitory = dormitory.clone();
            thread::spawn(move || worker(&dormitory))
        };
        let threads: Vec<_> = workers.iter().map(start).collect();
        dormitory.work.store(1, Relaxed);
        notify(&dormitory);
        threads.into_iter().for_each(|thread| thread.join().unwrap());
        assert!(dormitory.noticed.load(Relaxed));
    });
}

fn notify(dormitory: &Dormitory) {
    dormitory.sleep.notify(dormitory.notice());
}

#[test]
fn a_worker_that_lies_down_sees_the_work_or_is_woken() {
    work_is_noticed(|_| (), &[|it| it.lie_down(0, Sleeper::Idle, false)], notify);
    work_is_noticed(|it| it.sleep.start_searching(), &[|it| it.lie_down(0, Sleeper::Idle, true)], notify);
}

#[test]
fn the_last_searcher_to_stop_wakes_a_sleeper_for_work_that_was_left_to_it() {
    let before = |it: &Dormitory| {
        it.lie_down(0, Sleeper::Idle, false);
        (0..2).for_each(|_| it.sleep.start_searching());
    };
    work_is_noticed(before, &[Dormitory::stop_searching, Dormitory::stop_searching], notify);
}

#[test]
fn a_searcher_that_stops_and_one_that_lies_down_do_not_both_miss_the_work() {
    let before = |it: &Dormitory| (0..2).for_each(|_| it.sleep.start_searching());
    work_is_noticed(before, &[Dormitory::stop_searching, |it| it.lie_down(0, Sleeper::Idle, true)], notify);
}

#[test]
fn work_for_some_workers_wakes_one_of_them_even_while_another_searches() {
    work_is_noticed(
        |it| it.sleep.start_searching(),
        &[|it| it.lie_down(1, Sleeper::Idle, false)],
        |it| {
            it.sleep.notify_eligible(|index| index == 1, it.notice());
        },
    );
}

#[test]
fn a_blocked_worker_that_lies_down_sees_the_work_or_is_woken() {
    let blocked: &[fn(&Dormitory)] = &[|it| it.lie_down(0, Sleeper::Blocked, false)];
    work_is_noticed(|_| (), blocked, notify);
    work_is_noticed(|_| (), blocked, |it| it.sleep.notify_blocked(it.notice()));
}

fn runtime_without_threads() -> Arc<Shared> {
    let config = Config { num_threads: Some(1), use_current_thread: true, ..Config::default() };
    Shared::start(Config { stack_size: Some(1 << 15), ..config }).unwrap()
}

/// A refusal panics, and loom cannot switch threads during that, so this takes the steps before it.
#[test]
fn a_blocking_call_that_races_with_the_runtimes_end_is_refused_or_waited_for() {
    model(3, || {
        let (runtime, written) = (runtime_without_threads(), Numbered::new(1));
        let shared = runtime.clone();
        let caller = written.thief(move |written| {
            let _admission = shared.admit();
            if shared.life() < Life::Closed {
                written.touch_first();
            }
        });
        runtime.shut_down();
        written.touch_first();
        assert!(runtime.life() == Life::Ended);
        caller.join().unwrap();
    });
}

#[test]
fn a_seat_hands_over_what_its_last_holder_wrote() {
    model(3, || {
        let (runtime, written) = (runtime_without_threads(), Numbered::new(1));
        let sit = move |written: &Numbered| runtime.take_seat(0).inspect(|_| written.touch_first()).is_some();
        let sit_too = sit.clone();
        let other = written.thief(move |written| _ = sit_too(written));
        sit(&written);
        other.join().unwrap();
        assert!(sit(&written));
    });
}

#[test]
fn a_worker_is_whole_by_the_time_that_it_is_counted() {
    model(1, || {
        let runtime = runtime_without_threads();
        let shared = runtime.clone();
        let looking = thread::spawn(move || shared.has_open_work(Priority::Normal));
        runtime.set_num_threads(2).unwrap();
        assert!(!looking.join().unwrap());
        runtime.shut_down();
    });
}

#[test]
fn a_running_parent_that_takes_a_childs_panic_sees_the_payload() {
    model(3, || {
        let (boxed, written) = (Extra::boxed(), Numbered::new(1));
        // SAFETY: it is freed after the join.
        let extra = unsafe { boxed.as_ref() };
        let payload = written.clone();
        let parent = thread::spawn(move || extra.take_panic().map(|panic| (payload.touch_first(), panic)));
        written.touch_first();
        extra.set_panic(Panic::new(Box::new(()), &PanicSink::default()));
        let taken = parent.join().unwrap().map(|((), panic)| panic).or_else(|| extra.take_panic());
        assert!(taken.unwrap().into_payload().is::<()>());
        // SAFETY: nothing refers to it any more.
        unsafe { memory::drop_boxed(boxed) };
    });
}

#[test]
fn a_job_finishes_after_an_inspection_or_refuses_it() {
    model(3, || {
        // SAFETY: it borrows nothing, and never starts.
        let (child, tree) = (Child::closure(|| (), unsafe { Erase::new() }), Numbered::new(1));
        let (job, inspected) = (child.job(), tree.clone());
        let inspector = thread::spawn(move || kin::inspect(job, || inspected.touch_first()));
        kin::end_inspections(job, 0);
        tree.touch_first();
        inspector.join().unwrap();
        assert!(kin::inspect(job, || ()).is_none());
    });
}
