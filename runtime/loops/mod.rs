//! Parallel loops over ranges and slices.

#[allow(
    unreachable_pub,
    missing_debug_implementations,
    reason = "a sealed trait mentions types that users cannot name"
)]
mod items;
mod share;

pub use items::Items;
use items::{Piece, Seal, Split};
use share::Kernel;

use crate::ScopedCoro;
use crate::raw::Filling;

struct ForEach<F>(F);

impl<P: Piece, F: Fn(P::Item) + Sync> Kernel<P> for ForEach<F> {
    type Output = ();

    #[inline]
    fn run(&self, chunk: P) {
        chunk.iterate().for_each(&self.0);
    }

    fn merge((): (), (): ()) {}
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
    let items = items.into_piece(Seal);
    let len = items.len();
    share::run(ForEach(body), items, len, drop).grouped()
}

struct Map<F>(F);

impl<'a, P: Piece, T: Send, F: Fn(P::Item) -> T + Sync> Kernel<(P, Filling<'a, T>)> for Map<F> {
    type Output = Filling<'a, T>;

    #[inline]
    fn run(&self, (piece, mut room): (P, Filling<'a, T>)) -> Filling<'a, T> {
        room.extend(piece.iterate().map(&self.0));
        room
    }

    #[inline]
    fn merge(left: Filling<'a, T>, right: Filling<'a, T>) -> Filling<'a, T> {
        left.append(right)
    }
}

#[crate::coro]
async fn collect<P: Piece, T: Send, F: Fn(P::Item) -> T + Send + Sync>(map: F, piece: P) -> Vec<T> {
    let (mut values, len) = (Vec::new(), piece.len());
    let room = Filling::new(&mut values, len);
    let filled = share::run(Map(map), (piece, room), len, |room| room).grouped().await.map(Filling::finish);
    filled.map(|filled| filled.claim(values)).unwrap_or_default()
}

/// A child that gives what `map` makes of each of the [`Items`], in order. It may borrow.
///
/// After a panic or a cancel, each value made so far is dropped once. The values are not awaited: for
/// a coroutine per item, use [`join_all`](crate::join_all).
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
    collect(map, items.into_piece(Seal)).grouped()
}

/// Items in groups of `size`, of which the last may be shorter.
struct Groups<P> {
    items: P,
    size: usize,
}

impl<P: Piece> Split for Groups<P> {
    #[inline]
    fn split_at(self, index: usize) -> (Self, Self) {
        let (middle, size) = ((index * self.size).min(self.items.len()), self.size);
        let (left, right) = self.items.split_at(middle);
        (Self { items: left, size }, Self { items: right, size })
    }
}

impl<P: Piece> Piece for Groups<P> {
    type Item = P;

    fn len(&self) -> usize {
        self.items.len().div_ceil(self.size)
    }

    #[inline(always)]
    fn iterate(self) -> impl Iterator<Item = P> {
        let mut rest = Some(self);
        std::iter::from_fn(move || {
            let (first, others) = rest.take().filter(|rest| rest.items.len() > 0)?.split_at(1);
            rest = Some(others);
            Some(first.items)
        })
    }
}

#[crate::coro]
async fn reduce<P: Piece, T: Send, I, M, C>(items: P, identity: I, map: M, combine: C) -> T
where
    I: Fn() -> T + Send + Sync,
    M: Fn(P::Item) -> T + Send + Sync,
    C: Fn(T, T) -> T + Send + Sync,
{
    // Enough groups for many workers, yet long enough to vectorise.
    let size = items.len().div_ceil((items.len() / 1024).clamp(64, 1024)).max(1);
    let fold = |group: P| group.iterate().map(&map).fold(identity(), &combine);
    let groups = collect(fold, Groups { items, size }).grouped().await;
    groups.into_iter().reduce(&combine).unwrap_or_else(&identity)
}

/// A child that maps each of the [`Items`] and combines the results, left to right. It may borrow.
///
/// The number of items alone decides how they are grouped, so the result has the same bits at any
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
    reduce(items.into_piece(Seal), identity, map, combine).grouped()
}
