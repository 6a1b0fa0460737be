//! What a thief can see of a deque without taking its lock.

/// Whether a deque has entries, and their tag. It differs from an earlier reading if the public part has been emptied
/// in between, which tells a thief that the owner is keeping up with its own work.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct DequeStatus(pub(super) usize);

impl DequeStatus {
    const TAG: usize = 3;
    const PUBLIC: usize = 4;
    const ONLY_PRIVATE: usize = 8;
    /// The bits from here up count how often the public part has been emptied.
    const ROUND: usize = 16;

    /// The tag of the entries, if there may be any.
    #[inline]
    pub(crate) fn tag(self) -> Option<u8> {
        (self.0 & (Self::PUBLIC | Self::ONLY_PRIVATE) != 0).then_some((self.0 & Self::TAG) as u8)
    }

    /// Whether no entry is public, but some may be private.
    #[inline]
    pub(crate) fn has_only_private(self) -> bool {
        self.0 & Self::ONLY_PRIVATE != 0
    }

    /// The status once entries with this tag are public.
    #[inline]
    pub(super) fn published(self, tag: u8) -> Self {
        Self(self.0 & !(Self::ROUND - 1) | Self::PUBLIC | usize::from(tag) & Self::TAG)
    }

    /// The status once the last entry has gone.
    #[inline]
    pub(super) fn emptied(self) -> Self {
        Self((self.0 & !(Self::ROUND - 1)).wrapping_add(Self::ROUND))
    }

    /// The status once the last public entry has gone, if there may be private ones.
    pub(super) fn only_private(self) -> Self {
        Self(self.emptied().0 | Self::ONLY_PRIVATE | self.0 & Self::TAG)
    }
}
