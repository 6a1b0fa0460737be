//! What a thief can see of a [`deque`](super::deque) without its lock.

use crate::pool::Priority;

/// It compares unequal to an earlier reading if the public part has been emptied since.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Offer(pub(super) usize);

impl Offer {
    const PRIORITY: usize = 3;
    const PUBLIC: usize = 4;
    const HIDDEN: usize = 8;
    const ROUND: usize = 16;

    /// The priority of the entries, if there may be any.
    #[inline]
    pub(super) fn priority(self) -> Option<Priority> {
        (self.0 & (Self::PUBLIC | Self::HIDDEN) != 0).then(|| Priority::from_bits(self.0))
    }

    /// Whether no entry is public, but some may be private.
    pub(super) fn is_hidden(self) -> bool {
        self.0 & Self::HIDDEN != 0
    }

    /// Whether the public part has not been emptied since `earlier`.
    pub(super) fn follows(self, earlier: Self) -> bool {
        self.withdrawn() == earlier.withdrawn()
    }

    /// The offer of public entries in the same round.
    #[inline]
    pub(super) fn public(self, priority: Priority) -> Self {
        Self(self.0 & !(Self::ROUND - 1) | Self::PUBLIC | priority as usize)
    }

    /// The offer of nothing that follows this one.
    #[inline]
    pub(super) fn withdrawn(self) -> Self {
        Self((self.0 & !(Self::ROUND - 1)).wrapping_add(Self::ROUND))
    }

    /// The hidden offer that follows this one.
    pub(super) fn hidden(self) -> Self {
        Self(self.withdrawn().0 | Self::HIDDEN | self.0 & Self::PRIORITY)
    }

    /// This offer, once its private entries are public.
    pub(super) fn exposed(self) -> Self {
        Self(self.0 & !Self::HIDDEN | Self::PUBLIC)
    }
}
