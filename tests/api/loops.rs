//! Parallel loops.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::support::*;

const LENGTHS: [usize; 9] = [0, 1, 2, 3, 17, 64, 129, 1000, 20_001];

#[test]
fn each_item_is_visited_once_and_results_keep_their_order() {
    ALL.run(|rt| {
        for len in LENGTHS {
            let mut values = vec![0; len];
            rt.block_on(par_for_each((5..len + 5, &mut values), |(n, value)| *value += n));
            assert!(values.iter().copied().eq(5..len + 5));
            assert!(rt.block_on(par_map(&values, |value| value - 5)).into_iter().eq(0..len));
            let concatenate = |mut left: Vec<usize>, right| (left.extend(right), left).1;
            assert_eq!(rt.block_on(par_reduce(&values, Vec::new, |&value| vec![value], concatenate)), values);
        }
    });
}

#[test]
fn chunks_and_wide_zips_line_up() {
    #[coro]
    async fn body() {
        let (source, mut sums, mut copy): (Vec<usize>, _, _) = ((0..103).collect(), [0; 11], vec![0; 103]);
        par_for_each((source.chunks(10), copy.chunks_mut(10), &mut sums), |(from, to, sum)| {
            to.copy_from_slice(from);
            *sum = from.iter().sum();
        })
        .await;
        assert_eq!((&copy, sums[0], sums[10]), (&source, 45, 303));
        let exact = (source.chunks_exact(10), copy.chunks_exact_mut(10));
        assert_eq!(par_map(exact, |(from, to)| from.len() + to.len()).await, [20; 10]);
        let six = par_map((0..2, 2..4, &[4, 5], &source[6..8], &mut copy[8..10], 10..12), |(a, b, c, d, e, f)| {
            [a, b, *c, *d, *e, f]
        });
        assert_eq!(six.await, [[0, 2, 4, 6, 8, 10], [1, 3, 5, 7, 9, 11]]);
    }
    ALL.run(|rt| rt.block_on(body()));
}

#[test]
fn extreme_ranges_and_empty_values_work() {
    ALL.run(|rt| {
        assert_eq!(rt.block_on(par_map(usize::MAX - 3..usize::MAX, |n| usize::MAX - n)), [3, 2, 1]);
        assert_eq!(rt.block_on(par_reduce(std::ops::Range { start: 9, end: 2 }, || 7, |n| n, |a, b| a + b)), 7);
        assert_eq!(rt.block_on(par_map(&[(); 1000], |()| ())).len(), 1000);
    });
}

#[test]
fn zipping_unequal_lengths_gives_both() {
    let (short, mut long) = ([0; 3], [0; 5]);
    assert_panics("3 items with 5", || par_for_each((&short, &mut long), |_| ()));
    assert_panics("3 items with 4", || par_map((&short, 0..3, 0..4), |_| ()));
    assert_panics("2 items with 3", || par_reduce((short.chunks(2), &short), || (), |_| (), |(), ()| ()));
}

#[test]
fn a_float_sum_has_the_same_bits_at_any_thread_count() {
    static SUMS: std::sync::OnceLock<[u32; LENGTHS.len()]> = std::sync::OnceLock::new();
    ALL.run(|rt| {
        let term = |n: usize| (n as f32).sin() * 10_f32.powi((n % 9) as i32);
        for _ in 0..3 {
            let sums = rt.block_on(LENGTHS.map(|len| par_reduce(0..len, || 0.0, term, |a, b| a + b))).map(f32::to_bits);
            assert_eq!(&sums, SUMS.get_or_init(|| sums));
        }
    });
}

#[test]
fn loops_nest_and_wait_for_what_their_items_schedule() {
    ALL.run(|rt| {
        let [ran] = counters();
        let row = |row| block_on(par_reduce(0..row, || 0, |_| (schedule(move || ran.add()), 1).1, |a, b| a + b));
        assert!(rt.block_on(par_map(0..40, row)).into_iter().eq(0..40));
        assert_eq!(ran.get(), 39 * 20);
    });
}

#[test]
fn after_a_panic_each_value_made_is_dropped_once() {
    ALL.run(|rt| {
        for culprit in [0, 499, 999] {
            let [made, dropped] = counters();
            let make = |n| {
                if n == culprit {
                    fail("item");
                }
                made.add();
                Box::new(dropped.token())
            };
            assert_eq!(panic_of(|| rt.block_on(par_map(0..1000, make))), "item");
            assert_eq!(dropped.get(), made.get());
            assert_eq!(panic_of(|| rt.block_on(par_reduce(0..1000, || None, |n| Some(make(n)), Option::or))), "item");
            assert_eq!(dropped.get(), made.get());
            assert_eq!(panic_of(|| rt.block_on(join_all((0..1000).map(|n| move || make(n))))), "item");
            assert_eq!(dropped.get(), made.get());
        }
    });
}

#[test]
fn a_cancel_stops_the_loop_and_drops_each_value_made_once() {
    const LEN: usize = 100_000;
    ALL.drive(|rt| {
        for reduce in [false, true] {
            let [made, dropped] = counters();
            let make = move |_| {
                made.add();
                if made.get() >= 5000 {
                    spin_until(vgjs::is_cancelled);
                }
                Some(Box::new(dropped.token()))
            };
            let handle = rt.spawn((
                reduce.then(|| par_reduce(0..LEN, || None, make, Option::or)),
                (!reduce).then(|| par_map(0..LEN, make)),
            ));
            made.wait_for(5000);
            handle.cancel();
            assert_cancelled(handle);
            assert!(dropped.get() == made.get() && made.get() < LEN);
        }
    });
}

#[test]
fn a_loop_that_is_cancelled_in_its_first_items_starts_no_others() {
    ALL.drive(|rt| {
        // A long reduction takes four items at a time.
        for (reduce, len, step) in [(false, 100_000, 1), (true, 10_000, 1), (true, 100_000, 4)] {
            let [started] = counters();
            let item = move |_| (started.add(), spin_until(vgjs::is_cancelled)).1;
            let handle = rt.spawn((
                reduce.then(|| par_reduce(0..len, || (), item, |(), ()| ())),
                (!reduce).then(|| par_for_each(0..len, item)),
            ));
            started.wait_for(rt.setup.threads);
            handle.cancel();
            assert_cancelled(handle);
            assert_eq!(started.get(), step * rt.setup.threads);
        }
    });
}

#[test]
fn a_reduction_is_grouped_alike_whether_its_items_are_slow_or_cheap() {
    /// Any other grouping gives another result.
    fn mix(left: u64, right: u64) -> u64 {
        (left.rotate_left(5) ^ right).wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)
    }
    fn fold(items: &[u64]) -> u64 {
        items.iter().copied().fold(0, mix)
    }
    fn group(items: &[u64]) -> u64 {
        if items.len() < 512 {
            return fold(items);
        }
        let at = |quarter| quarter * (items.len() / 4);
        mix(
            mix(fold(&items[..at(1)]), fold(&items[at(1)..at(2)])),
            mix(fold(&items[at(2)..at(3)]), fold(&items[at(3)..])),
        )
    }
    ALL.run(|rt| {
        for (len, group_size) in [(1000, 16), (40_195, 640)] {
            let items: Vec<u64> = (0..len).collect();
            let expected = items.chunks(group_size).map(group).reduce(mix);
            for slow in [0..0, len / 2..len / 2 + 300, 0..len] {
                let map = |&item| {
                    let start = slow.contains(&item).then(Instant::now);
                    while start.is_some_and(|start| start.elapsed() < Duration::from_micros(1)) {}
                    item
                };
                assert_eq!(Some(rt.block_on(par_reduce(&items, || 0, map, mix))), expected);
            }
        }
    });
}

#[test]
fn all_other_items_are_taken_while_the_first_is_stuck() {
    const LEN: usize = 4096;
    PARALLEL.run(|rt| {
        let [done] = counters();
        rt.block_on(par_for_each(0..LEN, |index| if index == 0 { done.wait_for(LEN - 1) } else { done.add() }));
        assert_eq!(done.get(), LEN - 1);
    });
}

#[test]
fn as_many_costly_items_as_workers_all_run_at_once() {
    PARALLEL.run(|rt| {
        let ([all], workers) = (counters(), rt.setup.threads);
        let mut places = rt.block_on(par_map(0..workers, |_| (all.meet(workers), here()).1));
        places.sort_unstable();
        assert!(places.into_iter().eq(0..workers));
    });
}

#[test]
fn the_others_take_a_slow_workers_share() {
    const LEN: usize = 4096;
    PARALLEL.run(|rt| {
        for slow in [0, LEN / 2, LEN - 1] {
            let ([done], seen) = (counters(), AtomicUsize::new(0));
            rt.block_on(par_for_each(0..LEN, |n| {
                if n == slow {
                    done.wait_for(LEN * 7 / 8);
                    seen.store(done.get(), Relaxed);
                }
                done.add();
            }));
            assert!(seen.into_inner() >= LEN * 7 / 8);
        }
    });
}

#[test]
fn a_late_worker_takes_all_but_the_chunk_that_is_stuck() {
    Setups(&[2, 8], &[true]).run(|rt| {
        // So few items that a chunk is one.
        let len = 7 * rt.setup.threads;
        for stuck in [0, 1, 2, len / 2, len - 2] {
            let (release, [done]) = (rt.occupy(1..rt.setup.threads), counters());
            let visit = |index| {
                if index == stuck {
                    release.add();
                    done.wait_for(len - 1);
                }
                done.add();
                index
            };
            assert!(rt.block_on(par_map(0..len, visit)).into_iter().eq(0..len));
        }
    });
}

#[test]
fn a_long_reduction_keeps_its_order_and_drops_each_item_once() {
    const LEN: usize = 40_003;
    ALL.run(|rt| {
        let join = |left: Option<(usize, usize)>, right: Option<(usize, usize)>| match left.zip(right) {
            Some((left, right)) => (left.1 == right.0).then_some((left.0, right.1)).or_else(|| panic!("out of order")),
            None => left.or(right),
        };
        assert_eq!(rt.block_on(par_reduce(0..LEN, || None, |n| Some((n, n + 1)), join)), Some((0, LEN)));

        let shared = std::sync::Arc::new(());
        let check = |(index, _item)| {
            if index == 200 {
                fail("item")
            }
        };
        assert_panics("item", || {
            rt.block_on(par_reduce((0..LEN, vec![shared.clone(); LEN]), || (), check, |(), ()| ()))
        });
        assert_eq!(std::sync::Arc::strong_count(&shared), 1);
    });
}

#[test]
fn a_reduction_has_one_large_value_going_at_a_time() {
    SOLE.run(|rt| {
        let [made, mapped] = counters();
        let identity = || (made.add(), [0_u64; 64]).1;
        let map = |index| {
            assert!(index > 0 || made.get() == 1);
            mapped.add();
            [1; 64]
        };
        let sum = rt.block_on(par_reduce(0..40_000, identity, map, |a, b| [a[0] + b[0]; 64]));
        assert_eq!((sum[0], mapped.get()), (40_000, 40_000));
    });
}

#[test]
fn a_bound_loop_runs_every_item_on_that_worker() {
    ALL.run(|rt| {
        let last = rt.setup.last();
        assert_eq!(rt.block_on(par_map(0..500, |_| here()).on_thread(last)), [last; 500]);
    });
}

#[test]
fn iterators_of_slices_and_numbered_chunks_are_items() {
    ALL.run(|rt| {
        let (from, mut to) = ([1, 2, 3, 4, 5], [0; 5]);
        rt.block_on(par_for_each((from.iter(), to.iter_mut()), |(from, to)| *to = *from));
        rt.block_on(par_for_each(to.chunks_mut(2).enumerate(), |(index, chunk)| chunk[0] += 10 * index));
        assert_eq!(to, [1, 2, 13, 4, 25]);
    });
}

#[test]
fn a_vectors_items_are_moved_in_and_dropped_once_even_after_a_panic() {
    ALL.run(|rt| {
        let words: Vec<_> = (0..100).map(|number| number.to_string()).collect();
        assert_eq!(rt.block_on(par_map(words.clone(), |word| word)), words);

        let [dropped] = counters();
        let tokens: Vec<_> = (0..1000).map(|_| dropped.token()).collect();
        let consume = |(index, _token)| {
            if index == 300 {
                fail("item")
            }
        };
        assert_panics("item", || rt.block_on(par_for_each((0..1000, tokens), consume)));
        assert_eq!(dropped.get(), 1000);
    });
}

#[test]
fn a_loop_in_which_every_item_panics_stops_at_once() {
    ALL.run(|rt| {
        let [panics] = counters();
        assert_panics("item", || rt.block_on(par_map(0..100_000, |_| (panics.add(), fail("item")))));
        assert!(panics.get() <= rt.setup.threads);
        assert_eq!(rt.setup.strays.take().len(), panics.get() - 1);
    });
}
