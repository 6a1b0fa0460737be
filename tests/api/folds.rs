//! `par_fold`, `par_try_for_each`, and loops over any integers and over enumerated slices.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use vgjs::{par_fold, par_try_for_each};

use crate::support::*;

#[test]
fn each_state_has_a_run_of_neighbours_and_they_come_in_order() {
    WIDE.run(|rt| {
        for len in [0, 1, 2, 17, 1000, 20_001] {
            let runs = rt.block_on(par_fold(0..len, Vec::new, |run, index| (jitter(index % 64), run.push(index)).1));
            assert!(runs.iter().all(|run| !run.is_empty()));
            assert!(runs.concat().into_iter().eq(0..len));
            assert!(rt.setup.threads > 1 || runs.len() <= 64, "{} states", runs.len());
        }
    });
}

#[test]
fn items_that_run_at_once_have_states_of_their_own() {
    WIDE_PARALLEL.run(|rt| {
        let [met] = counters();
        assert_eq!(rt.block_on(par_fold(1..=2, || 0, |sum, item| (met.meet(2), *sum += item).1)), [1, 2]);
    });
}

#[test]
fn a_panic_drops_each_state_and_item_once() {
    WIDE.run(|rt| {
        let [made, states, items] = counters();
        let tokens = Vec::from_iter((0..500).map(|_| items.token()));
        let fold = |_: &mut _, (index, _)| _ = (index == 300).then(|| fail("item"));
        assert_panics("item", || rt.block_on(par_fold((0..500, tokens), || (made.add(), states.token()), fold)));
        assert_eq!((states.get(), items.get()), (made.get(), 500));
        assert_panics("init", || rt.block_on(par_fold(0..1, || fail("init"), |(), _| ())));
    });
}

#[test]
fn without_an_error_each_item_is_visited() {
    WIDE.run(|rt| {
        for len in [0, 1, 2, 1000] {
            let mut values = vec![0; len];
            let result = rt.block_on(par_try_for_each(values.iter_mut().enumerate(), |(index, value)| {
                *value += index;
                Ok::<_, ()>(())
            }));
            assert!(result.is_ok() && values.into_iter().eq(0..len));
        }
    });
}

#[test]
fn an_error_ends_the_loop_and_drops_the_items_that_are_left() {
    WIDE.run(|rt| {
        let ([dropped], visited) = (counters(), AtomicUsize::new(0));
        let tokens = Vec::from_iter((0..2000).map(|_| dropped.token()));
        let result = rt
            .block_on(par_try_for_each((0..2000, tokens), |(index, _)| if index == 777 { Err(index) } else { Ok(()) }));
        assert_eq!((result, dropped.get()), (Err(777), 2000));

        // No loop could run all of these.
        let visit = |_| if visited.fetch_add(1, SeqCst) == 5000 { Err("found") } else { Ok(()) };
        assert_eq!(rt.block_on(par_try_for_each(0..usize::MAX, visit)), Err("found"));
        assert!(rt.setup.threads > 1 || visited.load(SeqCst) == 5001);
    });
}

#[test]
fn of_several_errors_the_earliest_item_wins() {
    WIDE_PARALLEL.run(|rt| {
        let [met] = counters();
        assert_eq!(rt.block_on(par_try_for_each(0..2, |index| (met.meet(2), Err(index)).1)), Err(0));
    });
}

#[test]
fn ranges_of_each_integer_type_reach_its_ends() {
    macro_rules! check {
        ($rt:expr, $($type:ident),+) => {$(
            for range in [$type::MIN..$type::MIN + 100, $type::MAX - 100..$type::MAX, 9..9, std::ops::Range { start: 9, end: 2 }] {
                let inclusive = range.start..=range.end;
                assert!($rt.block_on(par_map(range.clone(), |n| n)).into_iter().eq(range));
                assert!($rt.block_on(par_map(inclusive.clone(), |n| n)).into_iter().eq(inclusive));
            }
        )+};
    }
    ALL.run(|rt| {
        check!(rt, u8, i8, u16, i32, u64, i64, isize, u128, i128);
        assert!(rt.block_on(par_map(i8::MIN..=i8::MAX, |n| n)).into_iter().eq(i8::MIN..=i8::MAX));
        assert_eq!(rt.block_on(par_reduce(i16::MIN..=i16::MAX, || 0, i64::from, |a, b| a + b)), -32768);
        let mut exhausted = 1..=1_u32;
        exhausted.next();
        assert_eq!(rt.block_on(par_map(exhausted, |n| n)), []);
    });
    assert_panics("split the range", || par_for_each(0..=u64::MAX, |_| ()));
    assert_panics("split the range", || par_for_each(0..u128::MAX, |_| ()));
}

#[test]
fn enumerated_slices_keep_their_indices() {
    WIDE.run(|rt| {
        let mut values = vec![0; 3000];
        let mut rest = values.iter_mut().enumerate();
        rest.nth(9);
        rest.next_back();
        rt.block_on(par_for_each((rest, 10..2999), |((index, value), same)| *value += index + same));
        let expected = |index| if (10..2999).contains(&index) { 2 * index } else { 0 };
        let is_right = |(index, &value)| value == expected(index);
        assert!(rt.block_on(par_reduce(values.iter().enumerate(), || true, is_right, |a, b| a && b)));
        assert_eq!(rt.block_on(par_map([(); 3].iter_mut().enumerate(), |(index, ())| index)), [0, 1, 2]);
    });
}
