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
    /// Work that no frame waits for, such as loading an asset. While more urgent work is going on it has at most a
    /// quarter of the workers. Worker 0 starts it only if it is the sole worker, if the work is bound to it, or if it
    /// waits for that work.
    Background,
    /// The default.
    #[default]
    Normal,
    /// Overtakes work of the other priorities at its next fork, await or end of a job.
    High,
}

impl Priority {
    /// Most urgent first.
    pub(crate) const ALL: [Self; 3] = [Self::High, Self::Normal, Self::Background];

    /// The inverse of `as u8`, reading the two lowest bits.
    #[inline(always)]
    pub(crate) fn from_bits(bits: u8) -> Self {
        match bits & 3 {
            0 => Self::Background,
            1 => Self::Normal,
            _ => Self::High,
        }
    }
}
