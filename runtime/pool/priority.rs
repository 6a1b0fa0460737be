//! How urgent work is.

/// How urgent a job is. Its descendants inherit it.
///
/// A running closure is never interrupted: priorities decide what a worker starts next.
///
/// ```
/// use vgjs::prelude::*;
///
/// let texture = spawn((|| vec![0u8; 1 << 20]).with_priority(Priority::Background));
/// assert_eq!(texture.wait().unwrap().len(), 1 << 20);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Work that no frame waits for, such as loading an asset. Worker 0 starts it only if it is the
    /// sole worker, if the work is bound to it, or if it blocks on that work.
    Background,
    /// The default.
    #[default]
    Normal,
    /// Overtakes queued work of the other priorities.
    High,
}

impl Priority {
    /// Most urgent first.
    pub(crate) const ALL: [Self; 3] = [Self::High, Self::Normal, Self::Background];

    /// The inverse of `as usize`, reading the two lowest bits.
    #[inline]
    pub(crate) fn from_bits(bits: usize) -> Self {
        [Self::Background, Self::Normal, Self::High, Self::High][bits & 3]
    }
}
