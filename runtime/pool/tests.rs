//! The policy, with a number as the task and one thread playing every worker. What depends on time is in `tests/sim`.

use std::iter;
use std::time::Duration;

use Priority::{Background, High, Normal};

use super::select::Reach;
use super::{Filter, Hooks, Lane, Pool, Priority, Settings, Task, Worker};
use crate::sys::clock::Instant;
use crate::sys::fence::AsymmetricFence;

// A task is a number below 100, plus at most one priority and one `on`.
const HIGH: u16 = 1000;
const BACKGROUND: u16 = 2000;

const fn on(worker: u16) -> u16 {
    100 * (worker + 1)
}

impl Task for u16 {
    fn priority(&self) -> Priority {
        [Normal, High, Background][usize::from(self / 1000)]
    }

    fn bound_to(&self) -> Option<usize> {
        usize::from(self / 100 % 10).checked_sub(1)
    }
}

struct Numbers;

impl Hooks for Numbers {
    type Task = u16;
    type Local = ();
    type Remote = ();
}

struct Odd;

impl Filter<u16> for Odd {
    fn accepts(&self, task: &u16) -> bool {
        task % 2 == 1
    }

    fn waited(&self, _: Instant) -> Duration {
        Duration::ZERO
    }

    fn changes_within(&self, _: Instant) -> Option<Duration> {
        None
    }
}

type Player<'a> = Worker<'a, Numbers>;

/// Calls `test` with the workers of a new pool. Each is in its loop, and idle.
fn with_workers<const N: usize>(test: impl FnOnce([Player<'_>; N])) {
    let fence = AsymmetricFence::detect();
    let settings = Settings { max_workers: N, cpus: N, has_main_thread: false, background_workers: None, fence };
    let pool = Pool::new(Numbers, settings, N);
    (0..N).for_each(|_| pool.add_slot());
    let claims: [_; N] = std::array::from_fn(|index| pool.slots()[index].claim().unwrap());
    let workers = claims.each_ref().map(|slot| Worker { pool: &pool, slot, filter: None });
    workers.iter().for_each(|worker| _ = worker.begin_loop(0));
    test(workers);
}

/// Makes the worker begin a stack, and push `tasks` on it.
fn fork(worker: Player<'_>, priority: Priority, tasks: impl IntoIterator<Item = u16>) {
    worker.begin_stack(priority);
    tasks.into_iter().for_each(|task| worker.push(task, Lane::New));
}

fn inject(worker: Player<'_>, tasks: impl IntoIterator<Item = u16>) {
    tasks.into_iter().for_each(|task| worker.pool.inject(task, Lane::New));
}

/// What the worker runs, without searching, until it has nothing left.
fn drain(worker: Player<'_>) -> Vec<u16> {
    iter::from_fn(|| Player::pop(worker.slot, || worker.notify_published()).or_else(|| worker.take_queued())).collect()
}

fn steal(thief: Player<'_>) -> Option<u16> {
    Priority::ALL.into_iter().find_map(|priority| thief.steal_any(priority, &Reach::near()))
}

#[test]
fn a_stack_is_run_newest_first_and_a_queue_oldest_first() {
    with_workers(|[worker]| {
        inject(worker, 4..=9);
        fork(worker, Normal, 1..=3);
        assert_eq!(drain(worker), [3, 2, 1, 4, 5, 6, 7, 8, 9]);
    });
}

#[test]
fn priority_comes_before_lane_and_lane_before_age() {
    with_workers(|[worker]| {
        worker.enqueue(BACKGROUND + 1, Lane::Woken);
        worker.enqueue(2, Lane::New);
        fork(worker, Normal, [3]);
        worker.suspend_stack();
        worker.enqueue(4, Lane::Woken);
        worker.enqueue(HIGH + 5, Lane::New);
        assert_eq!(drain(worker), [HIGH + 5, 4, 3, 2, BACKGROUND + 1]);
    });
}

#[test]
fn within_a_lane_bound_tasks_come_first_and_injected_ones_last() {
    with_workers(|[worker]| {
        inject(worker, [1]);
        [2, on(0) + 3].into_iter().for_each(|task| worker.enqueue(task, Lane::New));
        assert_eq!(drain(worker), [on(0) + 3, 2, 1]);
    });
}

#[test]
fn yielded_tasks_come_after_those_of_every_priority() {
    with_workers(|[worker]| {
        [1, HIGH + 2].into_iter().for_each(|task| worker.enqueue(task, Lane::Yielded));
        inject(worker, [BACKGROUND + 3, 4]);
        assert_eq!(drain(worker), [4, BACKGROUND + 3, HIGH + 2, 1]);
    });
}

#[test]
fn a_bound_task_goes_to_its_worker_and_is_never_stolen() {
    with_workers(|[owner, other, thief]| {
        fork(owner, Normal, [on(0) + 1, on(1) + 2, 3]);
        assert_eq!([steal(thief), steal(thief)], [Some(3), None]);
        owner.suspend_stack();
        assert_eq!(steal(thief), None);
        assert_eq!([drain(owner), drain(other)], [[on(0) + 1], [on(1) + 2]]);
    });
}

#[test]
fn a_thief_takes_the_oldest_task_of_a_stack_even_if_that_is_private() {
    with_workers(|[owner, thief]| {
        fork(owner, Normal, 1..=6);
        assert_eq!([(); 4].map(|()| steal(thief)), [1, 2, 3, 4].map(Some));
        assert_eq!(drain(owner), [6, 5]);
    });
}

#[test]
fn a_thief_takes_started_work_before_new() {
    with_workers(|[owner, thief]| {
        owner.enqueue(1, Lane::New);
        fork(owner, Normal, [2]);
        owner.enqueue(3, Lane::Woken);
        assert_eq!([(); 3].map(|()| steal(thief)), [3, 2, 1].map(Some));
    });
}

#[test]
fn a_filter_passes_over_what_it_refuses_and_leaves_that_in_order() {
    with_workers(|[worker, other]| {
        let blocked = Worker { filter: Some(&Odd), ..worker };
        inject(worker, [2, 3, 4, BACKGROUND + 5, HIGH + 6]);
        assert_eq!(drain(blocked), [3, BACKGROUND + 5]);
        fork(other, Normal, [8, 9]);
        assert_eq!([steal(blocked), steal(blocked)], [Some(9), None]);
        assert_eq!(drain(worker), [HIGH + 6, 2, 4]);
        assert_eq!(drain(other), [8]);
    });
}

#[test]
fn high_work_suspends_a_stack_which_then_goes_on_where_it_was() {
    with_workers(|[worker]| {
        fork(worker, Normal, 1..=3);
        inject(worker, [4, HIGH + 5]);
        assert!(worker.should_switch());
        assert_eq!((worker.switch(), worker.priority()), (Some(HIGH + 5), High));
        assert_eq!(drain(worker), [3, 2, 1, 4]);
    });
}

#[test]
fn another_worker_resumes_a_suspended_stack_as_a_whole() {
    with_workers(|[owner, thief]| {
        fork(owner, Normal, 1..=6);
        owner.leave();
        assert_eq!(steal(thief), Some(6));
        assert_eq!(drain(owner), []);
        assert_eq!(drain(thief), [5, 4, 3, 2, 1]);
    });
}

#[test]
fn worker_0_starts_background_work_only_if_that_is_bound_to_it() {
    with_workers(|[first, second]| {
        inject(first, [BACKGROUND + 1, BACKGROUND + on(0) + 2]);
        assert_eq!(drain(first), [BACKGROUND + on(0) + 2]);
        assert_eq!(drain(second), [BACKGROUND + 1]);
    });
}

#[test]
fn beside_urgent_work_a_quarter_of_the_workers_start_background_work() {
    with_workers::<8>(|[urgent, others @ ..]| {
        urgent.begin_stack(Normal);
        let start = |worker: Player<'_>| (inject(worker, [BACKGROUND]), worker.take_queued().is_some()).1;
        assert_eq!(others.map(start), [true, true, false, false, false, false, false]);
        others[0].leave();
        assert_eq!([start(others[2]), start(others[3])], [true, false]);
    });
}

#[test]
fn background_work_has_every_worker_but_the_first_until_urgent_work_begins() {
    with_workers::<4>(|[urgent, others @ ..]| {
        let start = |worker: Player<'_>| (inject(worker, [BACKGROUND]), worker.take_queued().is_some()).1;
        assert_eq!(others.map(start), [true; 3]);
        urgent.begin_stack(Normal);
        assert_eq!(others.map(|worker| worker.should_switch()), [true, true, false]);
    });
}

#[test]
fn a_retired_worker_gives_up_its_stack_and_runs_only_what_is_bound_to_it() {
    with_workers(|[active, retired]| {
        fork(retired, Normal, [1, 2]);
        active.pool.set_num_workers(1);
        assert!(retired.should_switch());
        assert_eq!(retired.switch(), None);
        inject(active, [3, on(1) + 4]);
        assert_eq!(drain(retired), [on(1) + 4]);
        assert_eq!(steal(active), Some(2));
        assert_eq!(drain(active), [1, 3]);
        active.pool.set_num_workers(2);
        inject(active, [5]);
        assert_eq!(drain(retired), [5]);
    });
}
