//! A loop takes cheap items a tick's worth at a time, and slow ones singly.

use std::time::Duration;

use vgjs::prelude::*;
use vgjs::sim;

use crate::support::*;

const SLOW: Duration = ms(1);

#[derive(Clone, Copy, Debug)]
enum Kind {
    ForEach,
    Reduce,
}

const KINDS: &[Kind] = &[Kind::ForEach, Kind::Reduce];

#[vgjs::coro]
async fn run<F: Fn(usize) + Send + Sync + 'static>(kind: Kind, len: usize, item: F) {
    match kind {
        Kind::ForEach => par_for_each(0..len, item).await,
        Kind::Reduce => par_reduce(0..len, || (), item, |(), ()| ()).await,
    }
}

#[test]
fn cheap_items_that_turn_slow_are_soon_taken_singly() {
    const CHEAP: Duration = Duration::from_nanos(500);
    judge(&[1, 2, 3, 8], KINDS, |workers, kind| {
        let (runtime, are_slow, started) = (pool(workers), shared::<Flag>(), shared::<Events>());
        let handle = runtime.spawn(run(kind, 30_000, |_| {
            started.note();
            sim::work(if are_slow.is_set() { SLOW } else { CHEAP });
        }));
        sim::sleep(us(500));
        are_slow.set();
        // As many as were 20 µs' worth.
        sim::sleep(40 * SLOW + SLOW / 2);
        handle.cancel();
        let before = started.count();
        assert!(handle.wait().unwrap_err().is_cancelled());
        [at_most("items after the cancel", started.count() - before, workers)]
    });
}

#[test]
fn urgent_work_waits_for_one_slow_item_or_a_tick_of_cheap_ones() {
    let costs = [Duration::from_nanos(100), Duration::from_nanos(900), us(30), SLOW];
    judge(&[1, 2, 8], &pairs(KINDS, &costs), |workers, (kind, cost)| {
        let (runtime, started) = (pool(workers), shared::<Events>());
        let handle = runtime.spawn(run(kind, 30_000, move |_| sim::work(cost)));
        sim::sleep(us(250));
        let start = sim::now();
        let _urgent = runtime.spawn((|| started.note()).with_priority(Priority::High));
        let time = started.wait(start, 1, ms(1000));
        handle.cancel();
        [at_most("its start", time, cost.max(us(20)) + us(10))]
    });
}
