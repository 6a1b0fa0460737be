//! Mapping the chunks of a slice in parallel.

use crate::TaskPool;

/// Calls `map` with each chunk and its number, in a task each.
fn map_chunks<C: Send, R: Send + 'static>(
    pool: &TaskPool,
    chunks: impl Iterator<Item = C>,
    map: &(impl Fn(usize, C) -> R + Sync),
) -> Vec<R> {
    pool.scope(|scope| chunks.zip(0..).for_each(|(chunk, number)| scope.spawn(async move { map(number, chunk) })))
}

/// The length that gives a chunk to each thread, or to each of `max_tasks` if that is fewer. Callers see the chunks,
/// so it rounds down as Bevy does, and the remainder makes further ones.
fn even_share(len: usize, pool: &TaskPool, max_tasks: Option<usize>) -> usize {
    let tasks = pool.thread_num().min(max_tasks.unwrap_or(usize::MAX));
    (len / tasks.max(1)).max(1)
}

/// Parallel maps over anything that can be seen as a slice.
///
/// ```
/// use bevy_tasks::{ParallelSlice, TaskPool};
///
/// let sums = [1, 2, 3, 4, 5].par_chunk_map(&TaskPool::new(), 2, |_, chunk| chunk.iter().sum::<i32>());
/// assert_eq!(sums, [3, 7, 5]);
/// ```
pub trait ParallelSlice<T: Sync>: AsRef<[T]> {
    /// Calls `f` with the number and the items of each chunk of `chunk_size`, and gives the values in order.
    ///
    /// # Panics
    /// If `chunk_size` is zero.
    fn par_chunk_map<F, R>(&self, task_pool: &TaskPool, chunk_size: usize, f: F) -> Vec<R>
    where
        F: Fn(usize, &[T]) -> R + Send + Sync,
        R: Send + 'static,
    {
        map_chunks(task_pool, self.as_ref().chunks(chunk_size), &f)
    }

    /// [`par_chunk_map`](Self::par_chunk_map) with about a chunk for each thread, or about `max_tasks` if fewer.
    fn par_splat_map<F, R>(&self, task_pool: &TaskPool, max_tasks: Option<usize>, f: F) -> Vec<R>
    where
        F: Fn(usize, &[T]) -> R + Send + Sync,
        R: Send + 'static,
    {
        self.par_chunk_map(task_pool, even_share(self.as_ref().len(), task_pool, max_tasks), f)
    }
}

impl<S: AsRef<[T]>, T: Sync> ParallelSlice<T> for S {}

/// [`ParallelSlice`] for maps that change the items.
pub trait ParallelSliceMut<T: Send>: AsMut<[T]> {
    /// [`ParallelSlice::par_chunk_map`] with mutable chunks.
    fn par_chunk_map_mut<F, R>(&mut self, task_pool: &TaskPool, chunk_size: usize, f: F) -> Vec<R>
    where
        F: Fn(usize, &mut [T]) -> R + Send + Sync,
        R: Send + 'static,
    {
        map_chunks(task_pool, self.as_mut().chunks_mut(chunk_size), &f)
    }

    /// [`ParallelSlice::par_splat_map`] with mutable chunks.
    fn par_splat_map_mut<F, R>(&mut self, task_pool: &TaskPool, max_tasks: Option<usize>, f: F) -> Vec<R>
    where
        F: Fn(usize, &mut [T]) -> R + Send + Sync,
        R: Send + 'static,
    {
        let chunk_size = even_share(self.as_mut().len(), task_pool, max_tasks);
        self.par_chunk_map_mut(task_pool, chunk_size, f)
    }
}

impl<S: AsMut<[T]>, T: Send> ParallelSliceMut<T> for S {}
