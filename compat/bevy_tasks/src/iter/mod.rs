//! Iterators whose items come in batches, each of which is a task.

mod adapters;

use std::cmp::Ordering;
use std::iter::{self, Product, Sum};

use adapters::{Chain, Cloned, Copied, Cycle, Filter, FilterMap, FlatMap, Flatten, Fuse, Inspect, Map};

use crate::TaskPool;

fn batches<B: Iterator + Send>(mut source: impl ParallelIterator<B>) -> impl Iterator<Item = B> {
    iter::from_fn(move || source.next_batch())
}

/// Gives each batch to a clone of `reduce` in a task of its own, and returns the values in the batches' order.
fn reduce_batches<B: Iterator + Send, R: Send + 'static>(
    source: impl ParallelIterator<B>,
    pool: &TaskPool,
    reduce: impl FnOnce(B) -> R + Clone + Send,
) -> std::vec::IntoIter<R> {
    let work = batches(source).zip(iter::repeat(reduce));
    pool.scope(|scope| work.for_each(|(batch, reduce)| scope.spawn(async move { reduce(batch) }))).into_iter()
}

/// A source of batches, with the methods of [`Iterator`]. Those that take a pool run the batches on it in parallel,
/// all of them, even where the first one settles the answer.
///
/// ```
/// use bevy_tasks::{ParallelIterator, TaskPool};
/// use std::slice::{Chunks, Iter};
///
/// struct Rows<'a>(Chunks<'a, u32>);
///
/// impl<'a> ParallelIterator<Iter<'a, u32>> for Rows<'a> {
///     fn next_batch(&mut self) -> Option<Iter<'a, u32>> {
///         self.0.next().map(<[u32]>::iter)
///     }
/// }
///
/// let squares: Vec<u32> = Rows([1, 2, 3].chunks(2)).map(|side| side * side).collect(&TaskPool::new());
/// assert_eq!(squares, [1, 4, 9]);
/// ```
pub trait ParallelIterator<B: Iterator + Send>: Sized + Send {
    /// The next batch, or `None` at the end.
    fn next_batch(&mut self) -> Option<B>;

    /// The least and the most items that are left.
    fn size_hint(&self) -> (usize, Option<usize>) {
        (0, None)
    }

    /// A mutable borrow of this.
    fn by_ref(&mut self) -> &mut Self {
        self
    }

    /// These batches, and then those of `other`.
    fn chain<U: ParallelIterator<B>>(self, other: U) -> Chain<Self, U> {
        Chain(self.fuse(), other)
    }

    /// These batches, again and again.
    fn cycle(self) -> Cycle<Self>
    where
        Self: Clone,
    {
        Cycle { lap: self.clone(), start: self }
    }

    /// The batches before the first `None`.
    fn fuse(self) -> Fuse<Self> {
        Fuse(Some(self))
    }

    /// [`Iterator::map`] on each batch.
    fn map<T, F: FnMut(B::Item) -> T + Send + Clone>(self, f: F) -> Map<Self, F> {
        Map(self, f)
    }

    /// [`Iterator::filter`] on each batch.
    fn filter<F: FnMut(&B::Item) -> bool>(self, predicate: F) -> Filter<Self, F> {
        Filter(self, predicate)
    }

    /// [`Iterator::filter_map`] on each batch.
    fn filter_map<R, F: FnMut(B::Item) -> Option<R>>(self, f: F) -> FilterMap<Self, F> {
        FilterMap(self, f)
    }

    /// [`Iterator::flat_map`] on each batch.
    fn flat_map<U: IntoIterator, F: FnMut(B::Item) -> U>(self, f: F) -> FlatMap<Self, F> {
        FlatMap(self, f)
    }

    /// [`Iterator::flatten`] on each batch.
    fn flatten(self) -> Flatten<Self>
    where
        B::Item: IntoIterator,
    {
        Flatten(self)
    }

    /// [`Iterator::inspect`] on each batch.
    fn inspect<F: FnMut(&B::Item)>(self, f: F) -> Inspect<Self, F> {
        Inspect(self, f)
    }

    /// [`Iterator::copied`] on each batch. The caller must name `T`.
    fn copied<'a, T: Copy + 'a>(self) -> Copied<Self> {
        Copied(self)
    }

    /// [`Iterator::cloned`] on each batch. The caller must name `T`.
    fn cloned<'a, T: Clone + 'a>(self) -> Cloned<Self> {
        Cloned(self)
    }

    /// The last item, found on the calling thread.
    fn last(self, _pool: &TaskPool) -> Option<B::Item> {
        batches(self).flatten().last()
    }

    /// The item at index `n`, found on the calling thread.
    fn nth(self, _pool: &TaskPool, n: usize) -> Option<B::Item> {
        batches(self).flatten().nth(n)
    }

    /// How many items there are.
    fn count(self, pool: &TaskPool) -> usize {
        reduce_batches(self, pool, B::count).sum()
    }

    /// Calls `f`, of which each batch has a clone, with each item.
    fn for_each<F: FnMut(B::Item) + Send + Clone + Sync>(self, pool: &TaskPool, f: F) {
        reduce_batches(self, pool, move |batch| batch.for_each(f));
    }

    /// The items, in order.
    fn collect<C: FromIterator<B::Item>>(self, pool: &TaskPool) -> C
    where
        B::Item: Send + 'static,
    {
        reduce_batches(self, pool, Vec::from_iter).flatten().collect()
    }

    /// The items that `f` accepts, and the others, both in order.
    fn partition<C, F>(self, pool: &TaskPool, f: F) -> (C, C)
    where
        C: Default + Extend<B::Item> + Send,
        F: FnMut(&B::Item) -> bool + Send + Sync + Clone,
        B::Item: Send + 'static,
    {
        let (mut accepted, mut rejected) = (C::default(), C::default());
        for parts in reduce_batches(self, pool, move |batch| batch.partition::<Vec<_>, _>(f)) {
            accepted.extend(parts.0);
            rejected.extend(parts.1);
        }
        (accepted, rejected)
    }

    /// One value for each batch, in order: its items folded into a clone of `init`. `D` is unused, but must be named.
    fn fold<C, F, D>(self, pool: &TaskPool, init: C, f: F) -> Vec<C>
    where
        F: FnMut(C, B::Item) -> C + Send + Sync + Clone,
        C: Clone + Send + Sync + 'static,
    {
        reduce_batches(self, pool, move |batch| batch.fold(init, f)).collect()
    }

    /// Whether `f` accepts every item.
    fn all<F: FnMut(B::Item) -> bool + Send + Sync + Clone>(self, pool: &TaskPool, mut f: F) -> bool {
        !self.any(pool, move |item| !f(item))
    }

    /// Whether `f` accepts some item.
    fn any<F: FnMut(B::Item) -> bool + Send + Sync + Clone>(self, pool: &TaskPool, f: F) -> bool {
        reduce_batches(self, pool, move |mut batch| batch.any(f)).any(|found| found)
    }

    /// The index of the first item that `f` accepts. Every item is produced.
    fn position<F: FnMut(B::Item) -> bool + Send + Sync + Clone>(self, pool: &TaskPool, mut f: F) -> Option<usize> {
        // For each batch: how many items come before its first match, and whether it has one.
        let searches = reduce_batches(self, pool, move |batch| {
            batch.fold((0, false), |(passed, found), item| match found || f(item) {
                true => (passed, true),
                false => (passed + 1, false),
            })
        });
        let mut index = 0;
        searches.inspect(|(passed, _)| index += passed).any(|(_, found)| found).then_some(index)
    }

    /// The greatest item, or the last of several.
    fn max(self, pool: &TaskPool) -> Option<B::Item>
    where
        B::Item: Ord + Send + 'static,
    {
        self.max_by(pool, Ord::cmp)
    }

    /// The least item, or the first of several.
    fn min(self, pool: &TaskPool) -> Option<B::Item>
    where
        B::Item: Ord + Send + 'static,
    {
        self.min_by(pool, Ord::cmp)
    }

    /// [`max`](Self::max) in the order that `f` gives.
    fn max_by<F>(self, pool: &TaskPool, f: F) -> Option<B::Item>
    where
        F: FnMut(&B::Item, &B::Item) -> Ordering + Send + Sync + Clone,
        B::Item: Send + 'static,
    {
        let in_batch = f.clone();
        reduce_batches(self, pool, move |batch| batch.max_by(in_batch)).flatten().max_by(f)
    }

    /// [`min`](Self::min) in the order that `f` gives.
    fn min_by<F>(self, pool: &TaskPool, f: F) -> Option<B::Item>
    where
        F: FnMut(&B::Item, &B::Item) -> Ordering + Send + Sync + Clone,
        B::Item: Send + 'static,
    {
        let in_batch = f.clone();
        reduce_batches(self, pool, move |batch| batch.min_by(in_batch)).flatten().min_by(f)
    }

    /// [`max`](Self::max) in the order of the keys that `f` gives.
    fn max_by_key<R: Ord, F>(self, pool: &TaskPool, f: F) -> Option<B::Item>
    where
        F: FnMut(&B::Item) -> R + Send + Sync + Clone,
        B::Item: Send + 'static,
    {
        let in_batch = f.clone();
        reduce_batches(self, pool, move |batch| batch.max_by_key(in_batch)).flatten().max_by_key(f)
    }

    /// [`min`](Self::min) in the order of the keys that `f` gives.
    fn min_by_key<R: Ord, F>(self, pool: &TaskPool, f: F) -> Option<B::Item>
    where
        F: FnMut(&B::Item) -> R + Send + Sync + Clone,
        B::Item: Send + 'static,
    {
        let in_batch = f.clone();
        reduce_batches(self, pool, move |batch| batch.min_by_key(in_batch)).flatten().min_by_key(f)
    }

    /// The sum, as an `R`, of each batch's sum as an `S`.
    fn sum<S: Sum<B::Item> + Send + 'static, R: Sum<S>>(self, pool: &TaskPool) -> R {
        reduce_batches(self, pool, B::sum::<S>).sum()
    }

    /// The product, as an `R`, of each batch's product as an `S`.
    fn product<S: Product<B::Item> + Send + 'static, R: Product<S>>(self, pool: &TaskPool) -> R {
        reduce_batches(self, pool, B::product::<S>).product()
    }
}
