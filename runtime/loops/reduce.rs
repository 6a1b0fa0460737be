//! Folding a reduction's items in groups that do not depend on the workers, or on how long the items take.

use super::pace::Pace;
use super::share::Kernel;
use crate::ScopedCoro;
use crate::raw::current;
use crate::sys::slice::{Chunk, CollectTarget, Groups, Placed, RawIter};

/// Enough groups for many workers, yet long enough for the processor to prefetch, and of a length that leaves a
/// vectorised loop no remainder.
pub(super) fn group_size(len: usize) -> usize {
    let groups = (len >> 10).clamp(64, 256).max((len >> 15).min(4096));
    let size = len.div_ceil(groups).max(1);
    if size > 64 { size.next_multiple_of(32) } else { size }
}

/// Each step of a fold waits for the one before, so a long group is folded as four runs side by side. Four large values
/// would fit no registers, and might not fit the stack.
#[inline(always)]
fn has_quarters<T>(len: usize) -> bool {
    (const { size_of::<T>() <= 64 }) && len >= 512
}

type Four<T> = (T, T, T, T);

/// The kernel that makes one value of each group.
pub(super) struct Reduce<'a, I, M, C> {
    pub(super) group_size: usize,
    pub(super) identity: &'a I,
    pub(super) map: &'a M,
    pub(super) combine: &'a C,
}

impl<T, I: Fn() -> T, M, C: Fn(T, T) -> T> Reduce<'_, I, M, C> {
    #[inline(always)]
    fn add<X>(&self, sum: T, item: X) -> T
    where
        M: Fn(X) -> T,
    {
        (self.combine)(sum, (self.map)(item))
    }

    #[inline(always)]
    fn add_four<X>(&self, (a, b, c, d): Four<T>, (w, x, y, z): Four<X>) -> Four<T>
    where
        M: Fn(X) -> T,
    {
        (self.add(a, w), self.add(b, x), self.add(c, y), self.add(d, z))
    }

    #[inline(always)]
    fn four_identities(&self) -> Four<T> {
        ((self.identity)(), (self.identity)(), (self.identity)(), (self.identity)())
    }

    #[inline(always)]
    fn combine_four(&self, (a, b, c, d): Four<T>) -> T {
        (self.combine)((self.combine)(a, b), (self.combine)(c, d))
    }

    #[inline]
    fn fold_quarters<V: RawIter>(&self, group: Chunk<'_, V>) -> T
    where
        M: Fn(V::Item) -> T,
    {
        let (quarters, rest) = group.quarters();
        let (a, b, c, d) = quarters.fold(self.four_identities(), |sums, items| self.add_four(sums, items));
        self.combine_four((a, b, c, rest.fold(d, |sum, item| self.add(sum, item))))
    }
}

impl<'s, V, T, I, M, C> Kernel<'s, Placed<Groups<'s, V>, T>> for Reduce<'_, I, M, C>
where
    V: RawIter<Item: Send>,
    T: Send + 's,
    I: Fn() -> T + Sync,
    M: Fn(V::Item) -> T + Sync,
    C: Fn(T, T) -> T + Sync,
{
    type Output = CollectTarget<'s, T>;

    #[inline]
    fn run(&self, groups: Chunk<'s, Placed<Groups<'s, V>, T>>) -> CollectTarget<'s, T> {
        groups.fill(|group| {
            if has_quarters::<T>(group.len()) {
                self.fold_quarters(group)
            } else {
                group.fold((self.identity)(), |sum, item| self.add(sum, item))
            }
        })
    }

    #[inline]
    fn merge(left: CollectTarget<'s, T>, right: CollectTarget<'s, T>) -> CollectTarget<'s, T> {
        left.append(right)
    }

    #[inline(always)]
    fn group_size(&self) -> usize {
        self.group_size
    }

    fn job<'a>(
        &'a self,
        groups: Chunk<'s, Placed<Groups<'s, V>, T>>,
        pace: &'a mut Pace,
    ) -> ScopedCoro<'a, CollectTarget<'s, T>>
    where
        's: 'a,
        Placed<Groups<'s, V>, T>: 'a,
    {
        let (groups, sums) = groups.unzip();
        groups_in_steps(self, groups, sums, pace).transparent()
    }
}

/// Gives what [`Kernel::run`] would, with boundaries inside the groups.
#[crate::coro]
async fn groups_in_steps<'s, V: RawIter<Item: Send>, T: Send, I, M, C>(
    kernel: &Reduce<'_, I, M, C>,
    groups: Chunk<'s, Groups<'s, V>>,
    mut sums: CollectTarget<'s, T>,
    pace: &mut Pace,
) -> CollectTarget<'s, T>
where
    I: Fn() -> T + Sync,
    M: Fn(V::Item) -> T + Sync,
    C: Fn(T, T) -> T + Sync,
{
    for group in groups {
        let sum = if has_quarters::<T>(group.len()) {
            quarters_in_steps(kernel, group, pace)
        } else {
            fold_in_steps(group, 1, (kernel.identity)(), |sum, item| kernel.add(sum, item), pace)
        };
        let sum = sum.await;
        sums.extend(std::iter::once(sum));
    }
    sums
}

/// Gives what [`Reduce::fold_quarters`] would.
#[crate::coro]
async fn quarters_in_steps<V: RawIter<Item: Send>, T: Send, I, M, C>(
    kernel: &Reduce<'_, I, M, C>,
    group: Chunk<'_, V>,
    pace: &mut Pace,
) -> T
where
    I: Fn() -> T + Sync,
    M: Fn(V::Item) -> T + Sync,
    C: Fn(T, T) -> T + Sync,
{
    let (quarters, rest) = group.quarters();
    let add_four = |sums, items| kernel.add_four(sums, items);
    let (a, b, c, d) = fold_in_steps(quarters, 4, kernel.four_identities(), add_four, pace).transparent().await;
    let d = fold_in_steps(rest, 1, d, |sum, item| kernel.add(sum, item), pace).transparent().await;
    kernel.combine_four((a, b, c, d))
}

/// A fold with a boundary after each step of `pace`. Each of `items` is `width` of the user's.
#[crate::coro]
async fn fold_in_steps<V: RawIter<Item: Send>, B: Send, F: Fn(B, V::Item) -> B + Send + Sync>(
    mut items: Chunk<'_, V>,
    width: usize,
    mut sum: B,
    add: F,
    pace: &mut Pace,
) -> B {
    while items.len() != 0 {
        let (count, add) = ((pace.step() / width).clamp(1, items.len()), &add);
        let step;
        (step, items) = items.split_at(count);
        pace.count(count * width);
        let fold = move || fold_apart(step, sum, add);
        sum = if current::wants_a_job_boundary() { fold.await } else { fold() };
    }
    sum
}

/// Outside the coroutine's state, the compiler keeps the sum in registers.
#[inline(never)]
fn fold_apart<V: RawIter, B>(items: Chunk<'_, V>, sum: B, add: &impl Fn(B, V::Item) -> B) -> B {
    items.fold(sum, add)
}
