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
        done: Option<CollectTarget<'s, T>>,
        groups: Chunk<'s, Placed<Groups<'s, V>, T>>,
        pace: &'a mut Pace,
    ) -> ScopedCoro<'a, CollectTarget<'s, T>>
    where
        's: 'a,
        Placed<Groups<'s, V>, T>: 'a,
    {
        let (groups, sums) = groups.unzip();
        let sums = match done {
            Some(done) => done.append(sums),
            None => sums,
        };
        groups_in_steps(self, groups, sums, pace).transparent()
    }
}

/// Gives what [`Kernel::run_after`] would, with boundaries inside the groups.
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
    let add = |sum, item| kernel.add(sum, item);
    for mut group in groups {
        if has_quarters::<T>(group.len()) {
            let sum = quarters_in_steps(kernel, group, pace).transparent().await;
            sums.extend(std::iter::once(sum));
            continue;
        }
        let mut sum = (kernel.identity)();
        while group.len() != 0 {
            let step = next_step(&mut group, 1, sum, &add, pace);
            sum = if current::wants_a_job_boundary() { (|| pace.timed(step)).await } else { step() };
        }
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
    let ((mut quarters, mut rest), mut sums) = (group.quarters(), kernel.four_identities());
    let (add, add_four) = (|sum, item| kernel.add(sum, item), |sums, items| kernel.add_four(sums, items));
    while quarters.len() != 0 {
        let step = next_step(&mut quarters, 4, sums, &add_four, pace);
        sums = if current::wants_a_job_boundary() { (|| pace.timed(step)).await } else { step() };
    }
    while rest.len() != 0 {
        let step = next_step(&mut rest, 1, sums.3, &add, pace);
        sums.3 = if current::wants_a_job_boundary() { (|| pace.timed(step)).await } else { step() };
    }
    kernel.combine_four(sums)
}

/// A closure that folds as many of `items` as `pace` allows, and at least one. Each is `width` of the user's.
#[inline(always)]
fn next_step<'a, 's, V: RawIter, B, F: Fn(B, V::Item) -> B>(
    items: &mut Chunk<'s, V>,
    width: usize,
    sum: B,
    add: &'a F,
    pace: &mut Pace,
) -> impl FnOnce() -> B + use<'a, 's, V, B, F> {
    let step = items.take_front((pace.step() / width).max(1));
    pace.count(step.len() * width);
    move || fold_apart(step, sum, add)
}

/// Outside the coroutine's state, the compiler keeps the sum in registers.
#[inline(never)]
fn fold_apart<V: RawIter, B>(items: Chunk<'_, V>, sum: B, add: &impl Fn(B, V::Item) -> B) -> B {
    items.fold(sum, add)
}
