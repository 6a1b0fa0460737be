//! Parallel loops over ranges and slices.

mod fold;
#[allow(
    unreachable_pub,
    missing_debug_implementations,
    reason = "a sealed trait mentions types that users cannot name"
)]
mod items;
mod pace;
mod reduce;
mod share;

pub use fold::{par_fold, par_try_for_each};
pub use items::Items;
use items::Seal;
use reduce::{Reduce, group_size};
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
/// There is no grain size to tune: the items are split as workers ask for work. The end of each item is a
/// boundary, at which a cancel, a panic in another item or more urgent work takes effect. While items prove to take
/// under 1 µs, a worker runs up to about 20 µs' worth of them between two boundaries.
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
async fn map_all<S: SendProducer, T: Send, F: Fn(Item<S>) -> T + Send + Sync>(mut source: S, map: F) -> Vec<T> {
    let mut values = Vec::new();
    let filled = {
        let all = Loop::new(Map(map), Chunk::new(&mut source).placed(&mut values));
        let parts = all.jobs().await;
        all.finish(parts).map(CollectTarget::finish)
    };
    filled.map(|filled| filled.into_vec(values)).unwrap_or_default()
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

#[crate::coro]
async fn reduce<S: SendProducer, T: Send, I, M, C>(mut source: S, identity: I, map: M, combine: C) -> T
where
    I: Fn() -> T + Send + Sync,
    M: Fn(Item<S>) -> T + Send + Sync,
    C: Fn(T, T) -> T + Send + Sync,
{
    let (group_size, mut sums) = (group_size(source.len()), Vec::new());
    let filled = {
        let kernel = Reduce { group_size, identity: &identity, map: &map, combine: &combine };
        let all = Loop::new(kernel, Chunk::new(&mut source).groups(group_size).placed(&mut sums));
        let parts = all.jobs().await;
        all.finish(parts).map(CollectTarget::finish)
    };
    let sums = filled.map(|filled| filled.into_vec(sums)).unwrap_or_default();
    sums.into_iter().reduce(&combine).unwrap_or_else(&identity)
}

/// A child that maps each of the [`Items`] and combines the results, left to right. It may borrow.
///
/// Only the number of items and the size of `T` decide how they are grouped, so the result has the same bits at any
/// number of threads, even for floats. Each group starts from `identity()`. A group has boundaries inside it, but idle
/// workers cannot take a part of it: for a few slow items among many, use [`par_map`] and combine its values.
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
