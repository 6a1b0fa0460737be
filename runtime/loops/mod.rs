//! Parallel loops: a range is halved, as a tree of jobs, for as long as other workers want work.

#[allow(
    unreachable_pub,
    missing_debug_implementations,
    reason = "a sealed trait mentions types that users cannot name"
)]
mod items;

pub use items::Items;
use items::{Piece, Seal, Split};

use crate::raw::{Filling, current};
use crate::{ScopedCoro, parallel};

/// Each worker's share is cut into at least this many jobs, so that little is hidden in any one.
const PIECES_PER_WORKER: usize = 16;
/// Nor has any job more items than this.
const LONGEST_PIECE: usize = 1 << 15;

/// What a loop does with its pieces.
trait Kernel<P>: Sync {
    type Output: Send;

    fn run(&self, piece: P) -> Self::Output;

    fn merge(&self, left: Self::Output, right: Self::Output) -> Self::Output;
}

struct Plan<K> {
    kernel: K,
    /// A piece this short is never split.
    shortest: usize,
    /// A piece this short is split only if the worker has nothing else for others to steal.
    longest: usize,
}

impl<K> Plan<K> {
    fn new(kernel: K, len: usize, shortest: usize) -> Self {
        let share = len / (PIECES_PER_WORKER * crate::current_num_threads());
        Self { kernel, shortest, longest: share.min(LONGEST_PIECE) }
    }
}

#[inline]
fn job<'a, P: Split + 'a, K: Kernel<P>>(plan: &'a Plan<K>, piece: P, len: usize) -> ScopedCoro<'a, K::Output> {
    if len <= plan.shortest { parallel(move || plan.kernel.run(piece)) } else { divide(plan, piece, len).grouped() }
}

#[crate::coro]
async fn divide<P: Split, K: Kernel<P>>(plan: &Plan<K>, piece: P, len: usize) -> K::Output {
    if len <= plan.longest && !current::has_demand() {
        return (move || plan.kernel.run(piece)).await;
    }
    let (left, right) = piece.split_at(len / 2);
    let (left, right) = (job(plan, left, len / 2), job(plan, right, len - len / 2)).await;
    plan.kernel.merge(left, right)
}

#[crate::coro]
async fn run<P: Piece, K: Kernel<P> + Send>(kernel: K, piece: P, shortest: usize) -> K::Output {
    let len = piece.len();
    let plan = Plan::new(kernel, len, shortest);
    job(&plan, piece, len).await
}

struct ForEach<F>(F);

impl<P: Piece, F: Fn(P::Item) + Sync> Kernel<P> for ForEach<F> {
    type Output = ();

    fn run(&self, piece: P) {
        piece.iterate().for_each(&self.0);
    }

    fn merge(&self, (): (), (): ()) {}
}

/// A child that calls `body` for each of the [`Items`], in parallel. It may borrow.
///
/// There is no grain size to tune: the items are split as workers ask for work.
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
    run(ForEach(body), items.into_piece(Seal), 1).grouped()
}

struct Map<F>(F);

impl<'a, P: Piece, T: Send, F: Fn(P::Item) -> T + Sync> Kernel<(P, Filling<'a, T>)> for Map<F> {
    type Output = Filling<'a, T>;

    fn run(&self, (piece, mut room): (P, Filling<'a, T>)) -> Filling<'a, T> {
        room.extend(piece.iterate().map(&self.0));
        room
    }

    fn merge(&self, left: Filling<'a, T>, right: Filling<'a, T>) -> Filling<'a, T> {
        left.append(right)
    }
}

#[crate::coro]
async fn collect<P: Piece, T: Send, F: Fn(P::Item) -> T + Send + Sync>(map: F, piece: P) -> Vec<T> {
    let (mut values, len) = (Vec::new(), piece.len());
    let plan = Plan::new(Map(map), len, 1);
    let filled = job(&plan, (piece, Filling::new(&mut values, len)), len).await.finish();
    filled.claim(values)
}

/// A child that gives what `map` makes of each of the [`Items`], in order. It may borrow.
///
/// After a panic or a cancel, each value made so far is dropped once.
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

struct Reduce<I, M, C> {
    identity: I,
    map: M,
    combine: C,
    leaf: usize,
}

impl<P, T, I, M, C> Kernel<P> for Reduce<I, M, C>
where
    P: Piece,
    T: Send,
    I: Fn() -> T + Sync,
    M: Fn(P::Item) -> T + Sync,
    C: Fn(T, T) -> T + Sync,
{
    type Output = T;

    /// Splits just where [`divide`] would have, so the result does not depend on who did.
    fn run(&self, piece: P) -> T {
        let len = piece.len();
        if len <= self.leaf {
            return piece.iterate().map(&self.map).fold((self.identity)(), &self.combine);
        }
        let (left, right) = piece.split_at(len / 2);
        (self.combine)(self.run(left), self.run(right))
    }

    fn merge(&self, left: T, right: T) -> T {
        (self.combine)(left, right)
    }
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
    let piece = items.into_piece(Seal);
    // Enough groups for many workers, yet long enough to vectorise.
    let leaf = (piece.len() / 64).clamp(1, 2048);
    run(Reduce { identity, map, combine, leaf }, piece, leaf).grouped()
}
