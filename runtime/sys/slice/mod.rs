//! Splitting the items of a slice, vector or range among threads, and filling a vector in pieces.

mod chunk;
mod collect;
mod enumerate;
mod map;
#[cfg(all(test, loom))]
mod model;
mod producer;
mod range;
mod split;

pub(crate) use chunk::{Chunk, Groups, Moving, Placed};
pub(crate) use collect::CollectTarget;
pub(crate) use map::{Members, is_short, map_array, map_array_inline, map_vec, rebuilt};
pub(crate) use producer::{Integer, Integers, Producer, RawIter};
pub(crate) use split::{Share, SplitChunk};
