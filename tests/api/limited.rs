//! `join_all_limited`.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use vgjs::{job, join_all_limited};

use crate::support::*;

#[test]
fn values_keep_their_order_and_no_more_than_the_limit_are_unfinished() {
    WIDE.run(|rt| {
        for (limit, len) in [(1, 0), (1, 50), (2, 1), (3, 200), (7, 200), (64, 300), (usize::MAX, 300)] {
            let unfinished = &AtomicUsize::new(0);
            let children = (0..len).map(|index| {
                assert!(unfinished.fetch_add(1, SeqCst) < limit);
                jitter(index);
                KINDS[index % 2].job(move || (jitter(index), unfinished.fetch_sub(1, SeqCst), index).2)
            });
            assert_eq!(rt.block_on(join_all_limited(limit, children)), Vec::from_iter(0..len));
        }
    });
}

#[test]
fn the_whole_limit_is_used_from_first_to_last() {
    WIDE.run(|rt| {
        for limit in [2, 5, 33] {
            let ([started], len) = (counters(), 4 * limit);
            // Each ends only when it is the oldest of a full set.
            let child = |index: usize| {
                jitter(index);
                async move { (started.add(), started.reaches(len.min(index + limit)).await).1 }
            };
            assert_eq!(rt.block_on(join_all_limited(limit, (0..len).map(child))).len(), len);
        }
    });
}

#[test]
fn a_slow_child_does_not_hold_up_those_after_it() {
    WIDE.run(|rt| {
        let [ended] = counters();
        let child = |index| async move { if index == 0 { ended.reaches(99).await } else { ended.add() } };
        assert_eq!(rt.block_on(join_all_limited(2, (0..100).map(child))).len(), 100);
    });
}

#[test]
fn the_iterator_may_block_on_jobs() {
    WIDE.run(|rt| {
        let children = (0..30).map(|index| {
            let (a, b) = block_on((|| index, || 1));
            move || a + b
        });
        assert_eq!(rt.block_on(join_all_limited(4, children)), Vec::from_iter(1..31));
    });
}

#[test]
fn a_panic_of_a_child_or_the_iterator_ends_an_endless_list() {
    WIDE.run(|rt| {
        let [made, dropped] = counters();
        let child =
            |fails: bool| Kind::Coroutine.job(move || (fails.then(|| fail("child")), made.add(), dropped.token()));
        assert_panics("child", || rt.block_on(join_all_limited(4, (0_u64..).map(|index| child(index == 20)))));
        let children = (0_u64..).map(|index| ((index == 20).then(|| fail("iterator")), child(false)).1);
        assert_panics("iterator", || rt.block_on(join_all_limited(4, children)));
        assert_eq!(made.get(), dropped.get());
    });
}

#[test]
fn a_cancel_drops_the_started_children_and_takes_no_more() {
    WIDE.run(|rt| {
        let [started, dropped] = counters();
        let all =
            rt.spawn(job!(async move { join_all_limited(3, (0..9).map(|_| hang(started, dropped.token()))).await }));
        rt.block_on(started.reaches(3));
        all.cancel();
        assert_cancelled(all);
        assert_eq!((started.get(), dropped.get()), (3, 3));
    });
}

#[test]
fn a_limit_of_zero_says_what_to_write() {
    assert_panics("at least 1", || join_all_limited(0, [|| ()]));
}
