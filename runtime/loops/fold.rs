//! The loops that give more than a value for each item: a state for each run of items, or an error that stops the rest.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::items::{Items, Seal};
use super::share::{Kernel, Loop};
use super::{Item, SendProducer};
use crate::ScopedCoro;
use crate::sys::slice::{Chunk, RawIter};

struct Fold<I, F>(I, F);

impl<'s, V: RawIter<Item: Send>, T: Send, I, F> Kernel<'s, V> for Fold<I, F>
where
    I: Fn() -> T + Sync,
    F: Fn(&mut T, V::Item) + Sync,
{
    type Output = Vec<T>;

    fn run(&self, chunk: Chunk<'s, V>) -> Vec<T> {
        self.run_after(Some(vec![(self.0)()]), chunk)
    }

    #[inline]
    fn run_after(&self, done: Option<Vec<T>>, chunk: Chunk<'s, V>) -> Vec<T> {
        let mut states = done.unwrap_or_else(|| vec![(self.0)()]);
        fold_into(states.last_mut().expect("a run has a state"), chunk, &self.1);
        states
    }

    fn merge(mut left: Vec<T>, right: Vec<T>) -> Vec<T> {
        left.extend(right);
        left
    }
}

/// As an argument, the state is known not to overlap the items, so the compiler can keep it in registers.
#[inline(never)]
fn fold_into<V: RawIter, T>(state: &mut T, chunk: Chunk<'_, V>, fold: &impl Fn(&mut T, V::Item)) {
    chunk.for_each(|item| fold(state, item));
}

#[crate::coro]
async fn fold_all<S: SendProducer, T: Send, I, F>(mut source: S, init: I, fold: F) -> Vec<T>
where
    I: Fn() -> T + Send + Sync,
    F: Fn(&mut T, Item<S>) + Send + Sync,
{
    let all = Loop::new(Fold(init, fold), Chunk::new(&mut source));
    let parts = all.jobs().await;
    all.finish(parts).unwrap_or_default()
}

/// A child that folds the [`Items`] into a few states, and gives those in the order of their items. It may borrow.
///
/// A worker makes a state with `init` when it begins a run of neighbouring items, and has it to itself. So a state can be
/// scratch memory or an output buffer, and needs no lock. No items give no state.
///
/// Where the runs begin depends on timing. Concatenated buffers are always the same, but a sum of floats is not: for
/// that, use [`par_reduce`](crate::par_reduce).
///
/// ```
/// use vgjs::prelude::*;
///
/// let heights = [3.0, -1.0, 2.0, -4.0];
/// let sunk = block_on(vgjs::par_fold(heights.iter().enumerate(), Vec::new, |sunk, (index, &height)| {
///     if height < 0.0 {
///         sunk.push(index);
///     }
/// }));
/// assert_eq!(sunk.concat(), [1, 3]);
/// ```
///
/// # Panics
/// At once, if zipped items differ in length.
#[track_caller]
pub fn par_fold<'a, I: Items + 'a, T: Send + 'a>(
    items: I,
    init: impl Fn() -> T + Send + Sync + 'a,
    fold: impl Fn(&mut T, I::Item) + Send + Sync + 'a,
) -> ScopedCoro<'a, Vec<T>> {
    fold_all(items.into_source(Seal), init, fold).transparent()
}

struct TryForEach<F> {
    body: F,
    /// Relaxed: the error itself is the output of a job.
    has_error: AtomicBool,
}

impl<'s, V: RawIter<Item: Send>, E: Send, F: Fn(V::Item) -> Result<(), E> + Sync> Kernel<'s, V> for TryForEach<F> {
    type Output = Result<(), E>;

    #[inline]
    fn run(&self, chunk: Chunk<'s, V>) -> Result<(), E> {
        try_each(chunk, &self.body, &self.has_error)
    }

    #[inline]
    fn merge(left: Result<(), E>, right: Result<(), E>) -> Result<(), E> {
        left.and(right)
    }

    #[inline(always)]
    fn has_stopped(&self) -> bool {
        self.has_error.load(Relaxed)
    }
}

/// With a reference of its own to `body`, the compiler keeps what that has captured in registers.
#[inline(never)]
fn try_each<V: RawIter, E>(
    mut chunk: Chunk<'_, V>,
    body: &impl Fn(V::Item) -> Result<(), E>,
    has_error: &AtomicBool,
) -> Result<(), E> {
    /// The compiler unrolls this many cheap items, which then share one test for the chunk's end.
    const RUN: usize = 8;
    // `Err(None)` is for an error elsewhere.
    let step = |item| {
        if has_error.load(Relaxed) {
            return Err(None);
        }
        body(item).inspect_err(|_| has_error.store(true, Relaxed)).map_err(Some)
    };
    let mut all = || {
        while chunk.len() >= RUN {
            chunk.take_front(RUN).try_for_each(step)?;
        }
        chunk.try_for_each(step)
    };
    all().or_else(|error| error.map_or(Ok(()), Err))
}

#[crate::coro]
async fn try_all<S: SendProducer, E: Send, F>(mut source: S, body: F) -> Result<(), E>
where
    F: Fn(Item<S>) -> Result<(), E> + Send + Sync,
{
    let all = Loop::new(TryForEach { body, has_error: AtomicBool::new(false) }, Chunk::new(&mut source));
    let parts = all.jobs().await;
    all.finish(parts).unwrap_or(Ok(()))
}

/// A child that calls `body` for each of the [`Items`], in parallel, until one gives an error. It may borrow.
///
/// After an error no further item starts, not even an earlier one. Items that are running go on to their end, and if
/// several fail, the error is that of the earliest of them.
///
/// ```
/// use vgjs::prelude::*;
///
/// let (lines, mut numbers) = (["1", "2", "x"], [0_u8; 3]);
/// let parsed = block_on(vgjs::par_try_for_each((&lines, &mut numbers), |(line, number)| {
///     *number = line.parse().map_err(|_| *line)?;
///     Ok(())
/// }));
/// assert_eq!(parsed, Err("x"));
/// ```
///
/// # Panics
/// At once, if zipped items differ in length.
#[track_caller]
pub fn par_try_for_each<'a, I: Items + 'a, E: Send + 'a>(
    items: I,
    body: impl Fn(I::Item) -> Result<(), E> + Send + Sync + 'a,
) -> ScopedCoro<'a, Result<(), E>> {
    try_all(items.into_source(Seal), body).transparent()
}
