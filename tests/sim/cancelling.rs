//! Cancelling reaches the whole tree, at the next boundary.

use std::time::Duration;

use vgjs::prelude::*;
use vgjs::{blocking, sim};

use crate::support::*;

#[test]
fn a_cancelled_batch_starts_at_most_one_more_item_a_worker() {
    judge(ONE_OR_MORE, BATCHES, |workers, way| {
        let (runtime, started) = (pool(workers), shared::<Events>());
        let len = if matches!(way, Batch::Loop) { 80_000 } else { 200 * workers };
        let handle = runtime.spawn(batch(way, len, |_| {
            started.note();
            sim::work(ms(1));
        }));
        sim::sleep(us(20_500));
        handle.cancel();
        let before = started.count();
        assert!(handle.wait().unwrap_err().is_cancelled());
        [at_most("items after the cancel", started.count() - before, workers)]
    });
}

#[derive(Clone, Copy, Debug)]
enum Call {
    Join,
    Scope,
    BlockOn,
}

#[test]
fn a_search_under_blocking_calls_sees_its_cancel() {
    const STEP: Duration = us(100);
    fn search(call: Call, depth: usize, give_up: &Flag) {
        let half = || search(call, depth - 1, give_up);
        match call {
            _ if depth == 0 => {
                while !vgjs::is_cancelled() && !give_up.is_set() {
                    sim::work(STEP);
                }
            }
            Call::Join => _ = blocking::join(half, half),
            Call::Scope => blocking::scope(|scope| (0..2).for_each(|_| scope.spawn(half))),
            Call::BlockOn => _ = block_on(vec![half, half]),
        }
    }
    judge(ONE_OR_MORE, &[Call::Join, Call::Scope, Call::BlockOn], |workers, call| {
        let (runtime, give_up, ended) = (pool(workers), shared::<Flag>(), shared::<Events>());
        let handle = runtime.spawn(move || {
            search(call, 6, give_up);
            ended.note();
        });
        sim::sleep(ms(5));
        handle.cancel();
        let time = ended.wait(sim::now(), 1, ms(20));
        give_up.set();
        // Each of the six levels may have a sleeping worker to wake.
        [at_most("until the search ends", time, STEP + ms(1))]
    });
}

#[derive(Clone, Copy, Debug)]
enum By {
    Cancel,
    Terminate,
}

#[test]
fn an_endless_body_is_cancelled_at_its_next_boundary() {
    judge(ONE_OR_MORE, &pairs(ENDLESS, &[By::Cancel, By::Terminate]), |workers, (kind, by)| {
        let (runtime, load) = (pool(workers), Load::new(kind, ms(1)));
        let handles = load.spawn(&runtime, workers, Priority::Normal);
        match by {
            By::Cancel => handles.iter().for_each(JoinHandle::cancel),
            By::Terminate => runtime.terminate(),
        }
        let start = sim::now();
        let time = sim::wait_until(ms(50), || handles.iter().all(JoinHandle::is_finished)).then(|| sim::now() - start);
        load.stop.set();
        let cancelled = handles.into_iter().filter_map(|it| it.wait().err()).filter(JoinError::is_cancelled).count();
        // The step that is running, and one more that a worker may have been about to start.
        [at_most("until all have ended", time, 2 * load.step), at_least("cancelled", cancelled, workers)]
    });
}
