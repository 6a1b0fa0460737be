//! The types that [`ParallelIterator`]'s lazy methods return.

use std::iter;

use super::ParallelIterator;

/// Defines an adapter that applies the `Iterator` method of the same name to each batch `B`.
macro_rules! per_batch {
    ($name:ident, $method:ident(F), [$($generic:tt)*] $batch:ty, where $($bound:tt)*) => {
        #[derive(Debug)]
        pub struct $name<P, F>(pub(super) P, pub(super) F);

        impl<$($generic)* B: Iterator + Send, P: ParallelIterator<B>, F: Send + Clone> ParallelIterator<$batch>
            for $name<P, F>
        where
            $($bound)*
        {
            fn next_batch(&mut self) -> Option<$batch> {
                Some(self.0.next_batch()?.$method(self.1.clone()))
            }
        }
    };
    ($name:ident, $method:ident(), [$($generic:tt)*] $batch:ty, where $($bound:tt)*) => {
        #[derive(Debug)]
        pub struct $name<P>(pub(super) P);

        impl<$($generic)* B: Iterator + Send, P: ParallelIterator<B>> ParallelIterator<$batch> for $name<P>
        where
            $($bound)*
        {
            fn next_batch(&mut self) -> Option<$batch> {
                Some(self.0.next_batch()?.$method())
            }
        }
    };
}

per_batch!(Map, map(F), [T,] iter::Map<B, F>, where F: FnMut(B::Item) -> T);
per_batch!(Filter, filter(F), [] iter::Filter<B, F>, where F: FnMut(&B::Item) -> bool);
per_batch!(FilterMap, filter_map(F), [T,] iter::FilterMap<B, F>, where F: FnMut(B::Item) -> Option<T>);
per_batch!(Inspect, inspect(F), [] iter::Inspect<B, F>, where F: FnMut(&B::Item));
per_batch!(FlatMap, flat_map(F), [U: IntoIterator<IntoIter: Send>,] iter::FlatMap<B, U, F>,
    where F: FnMut(B::Item) -> U);
per_batch!(Flatten, flatten(), [] iter::Flatten<B>, where B::Item: IntoIterator<IntoIter: Send>);
per_batch!(Copied, copied(), ['a, T: Copy + 'a,] iter::Copied<B>, where B: Iterator<Item = &'a T>);
per_batch!(Cloned, cloned(), ['a, T: Clone + 'a,] iter::Cloned<B>, where B: Iterator<Item = &'a T>);

/// Holds its source until that has first run out.
#[derive(Debug)]
pub struct Fuse<P>(pub(super) Option<P>);

impl<B: Iterator + Send, P: ParallelIterator<B>> ParallelIterator<B> for Fuse<P> {
    fn next_batch(&mut self) -> Option<B> {
        let batch = self.0.as_mut()?.next_batch();
        self.0.take_if(|_| batch.is_none());
        batch
    }
}

#[derive(Debug)]
pub struct Chain<P, Q>(pub(super) Fuse<P>, pub(super) Q);

impl<B: Iterator + Send, P: ParallelIterator<B>, Q: ParallelIterator<B>> ParallelIterator<B> for Chain<P, Q> {
    fn next_batch(&mut self) -> Option<B> {
        self.0.next_batch().or_else(|| self.1.next_batch())
    }
}

#[derive(Debug)]
pub struct Cycle<P> {
    pub(super) start: P,
    pub(super) lap: P,
}

impl<B: Iterator + Send, P: ParallelIterator<B> + Clone> ParallelIterator<B> for Cycle<P> {
    fn next_batch(&mut self) -> Option<B> {
        self.lap.next_batch().or_else(|| {
            self.lap = self.start.clone();
            self.lap.next_batch()
        })
    }
}
