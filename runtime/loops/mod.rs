//! Parallel loops over ranges and slices.

#[allow(
    unreachable_pub,
    missing_debug_implementations,
    reason = "a sealed trait mentions types that users cannot name"
)]
mod items;
mod share;

pub use items::Items;
use items::Seal;
use share::{Kernel, Loop};

use crate::ScopedCoro;
use crate::sys::slice::{Chunk, CollectTarget, Placed, Producer, RawIter};
use crate::unstarted::watched;

trait SendProducer: Producer<Iter: RawIter<Item: Send>> + Send {}

impl<S: Producer<Iter: RawIter<Item: Send>> + Send> SendProducer for S {}

type Item<S> = <<S as Producer>::Iter as RawIter>::Item;

struct ForEach<F>(F);

impl<'s, V: RawIter<Item: Send>, F: Fn(V::Item) + Sync> Kernel<'s, V> for ForEach<F> {
    type Output = ();

    #[inline]
    fn run(&self, chunk: Chunk<'s, V>) {
        chunk.for_each(&self.0);
    }

    fn merge((): (), (): ()) {}
}

#[crate::coro]
async fn for_each<S: SendProducer, F: Fn(Item<S>) + Send + Sync>(mut source: S, body: F) {
    Loop::new(ForEach(body), Chunk::new(&mut source)).jobs().await;
}

/// A child that calls `body` for each of the [`Items`], in parallel. It may borrow.
///
/// There is no grain size to tune: the items are split as workers ask for work. After a panic, the
/// workers finish the chunks that they have begun, and leave the rest.
///
/// ```
/// use vgjs::prelude::*;
///
/// let (mut positions, velocities) = (vec![0.0; 1000], vec![2.0; 1000]);
/// block_on(par_for_each((&mut positions, &velocities), |(position, velocity)| *position += velocity * 0.5));
/// assert_eq!(positions, [1.0; 1000]);
/// ```
///
/// # Panics
/// At once, if zipped items differ in length.
#[track_caller]
pub fn par_for_each<'a, I: Items + 'a>(items: I, body: impl Fn(I::Item) + Send + Sync + 'a) -> ScopedCoro<'a, ()> {
    for_each(items.into_source(Seal), body).transparent()
}

struct Map<F>(F);

impl<'s, V: RawIter<Item: Send>, T: Send + 's, F: Fn(V::Item) -> T + Sync> Kernel<'s, Placed<V, T>> for Map<F> {
    type Output = CollectTarget<'s, T>;

    #[inline]
    fn run(&self, chunk: Chunk<'s, Placed<V, T>>) -> CollectTarget<'s, T> {
        chunk.fill(&self.0)
    }

    #[inline]
    fn merge(left: CollectTarget<'s, T>, right: CollectTarget<'s, T>) -> CollectTarget<'s, T> {
        left.append(right)
    }
}

#[crate::coro]
async fn collect<V: RawIter<Item: Send>, T: Send, F: Fn(V::Item) -> T + Send + Sync>(
    items: Chunk<'_, V>,
    map: F,
) -> Vec<T> {
    let mut values = Vec::new();
    let filled = {
        let mut all = Loop::new(Map(map), items.placed(&mut values));
        let parts = all.jobs().await;
        let output = all.output(parts);
        // Its destructor may panic, and must find the values owned.
        drop(all);
        output.map(CollectTarget::finish)
    };
    filled.map(|filled| filled.into_vec(values)).unwrap_or_default()
}

#[crate::coro]
async fn map_all<S: SendProducer, T: Send, F: Fn(Item<S>) -> T + Send + Sync>(mut source: S, map: F) -> Vec<T> {
    collect(Chunk::new(&mut source), map).transparent().await
}

/// A child that gives what `map` makes of each of the [`Items`], in order. It may borrow.
///
/// After a panic or a cancel, each value made so far is dropped once. The values are not awaited: for
/// a coroutine per item, use [`join_all`](crate::join_all). If `map` gives coroutines and all are
/// dropped unstarted, a line on stderr says so.
///
/// ```
/// use vgjs::prelude::*;
///
/// assert_eq!(block_on(par_map(1..5, |n| n * n)), [1, 4, 9, 16]);
/// ```
///
/// # Panics
/// At once, if zipped items differ in length.
#[track_caller]
pub fn par_map<'a, I: Items + 'a, T: Send + 'a>(
    items: I,
    map: impl Fn(I::Item) -> T + Send + Sync + 'a,
) -> ScopedCoro<'a, Vec<T>> {
    map_all(items.into_source(Seal), watched::each(map)).transparent()
}

/// Enough groups for many workers, yet long enough for the processor to prefetch, and of a length that leaves a
/// vectorised loop no remainder.
fn group_size(len: usize) -> usize {
    let groups = (len >> 10).clamp(64, 256).max((len >> 15).min(4096));
    let size = len.div_ceil(groups).max(1);
    if size > 64 { size.next_multiple_of(32) } else { size }
}

/// Each step of a fold waits for the one before, so this folds four runs side by side.
#[inline]
fn fold_quarters<V: RawIter, T>(
    group: Chunk<'_, V>,
    identity: impl Fn() -> T,
    add: impl Fn(T, V::Item) -> T,
    combine: impl Fn(T, T) -> T,
) -> T {
    let (quarters, rest) = group.quarters();
    let start = (identity(), identity(), identity(), identity());
    let (a, b, c, d) = quarters.fold(start, |(a, b, c, d), (w, x, y, z)| (add(a, w), add(b, x), add(c, y), add(d, z)));
    combine(combine(a, b), combine(c, rest.fold(d, add)))
}

#[crate::coro]
async fn reduce<S: SendProducer, T: Send, I, M, C>(mut source: S, identity: I, map: M, combine: C) -> T
where
    I: Fn() -> T + Send + Sync,
    M: Fn(Item<S>) -> T + Send + Sync,
    C: Fn(T, T) -> T + Send + Sync,
{
    let items = Chunk::new(&mut source);
    let size = group_size(items.len());
    let add = |sum, item| combine(sum, map(item));
    let groups = collect(items.groups(size), |group| {
        // Four large values would fit no registers, and might not fit the stack.
        if const { size_of::<T>() <= 64 } && group.len() >= 512 {
            fold_quarters(group, &identity, add, &combine)
        } else {
            group.fold(identity(), add)
        }
    })
    .transparent()
    .await;
    groups.into_iter().reduce(&combine).unwrap_or_else(&identity)
}

/// A child that maps each of the [`Items`] and combines the results, left to right. It may borrow.
///
/// Only the number of items and the size of `T` decide how they are grouped, so the result has the same bits at any
/// number of threads, even for floats. Each group starts from `identity()`.
///
/// ```
/// use vgjs::prelude::*;
///
/// let speeds = [3.0_f32, 4.0];
/// assert_eq!(block_on(par_reduce(&speeds, || 0.0, |speed| speed * speed, |a, b| a + b)), 25.0);
/// ```
///
/// # Panics
/// At once, if zipped items differ in length.
#[track_caller]
pub fn par_reduce<'a, I: Items + 'a, T: Send + 'a>(
    items: I,
    identity: impl Fn() -> T + Send + Sync + 'a,
    map: impl Fn(I::Item) -> T + Send + Sync + 'a,
    combine: impl Fn(T, T) -> T + Send + Sync + 'a,
) -> ScopedCoro<'a, T> {
    reduce(items.into_source(Seal), identity, map, combine).transparent()
}
