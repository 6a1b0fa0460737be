//! The sizes of blocks.

/// Blocks never share a cache line, since neighbours end up on different cores.
pub(super) const LINE: usize = if cfg!(all(target_vendor = "apple", target_arch = "aarch64")) { 128 } else { 64 };
/// Class `n` holds blocks of `n` lines. Class 0 stands for the global allocator.
pub(super) const CLASSES: usize = 33;
