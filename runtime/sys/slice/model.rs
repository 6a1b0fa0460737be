//! The indices of a loop, between its owner and its thieves.

use std::ops::Range;
use std::sync::Arc;

use loom::thread;

use super::range::StealRange;
use crate::sys::model::model;

/// The owner claims all that it can, or only `claims` times, while each thief steals `steals` times.
fn share(len: usize, step: usize, claims: usize, thieves: usize, steals: usize) -> (Vec<usize>, Range<usize>) {
    let range = Arc::new(StealRange::new(0..len, false));
    let thief = |range: Arc<StealRange>| {
        move || std::iter::from_fn(|| range.steal()).take(steals).flatten().collect::<Vec<_>>()
    };
    let thieves: Vec<_> = (0..thieves).map(|_| thread::spawn(thief(range.clone()))).collect();
    let mut taken: Vec<_> = std::iter::from_fn(|| range.claim(step)).take(claims).flatten().collect();
    thieves.into_iter().for_each(|thief| taken.extend(thief.join().unwrap()));
    taken.sort_unstable();
    (taken, range.left())
}

#[test]
fn each_index_goes_to_the_owner_or_to_a_thief() {
    for (len, step, thieves, steals) in [(4, 1, 1, 3), (9, 1, 1, 3), (7, 2, 1, 3), (4, 1, 2, 1)] {
        model(2, move || {
            let (taken, left) = share(len, step, usize::MAX, thieves, steals);
            assert_eq!((taken, left.len()), ((0..len).collect(), 0));
        });
    }
}

#[test]
fn a_thief_takes_all_that_a_stuck_owner_has_not_claimed() {
    for claims in 0..4 {
        model(2, move || {
            let (taken, left) = share(5, 1, claims, 1, usize::MAX);
            assert_eq!((taken, left.len()), ((0..5).collect(), 0));
        });
    }
}
