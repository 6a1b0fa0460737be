//! Stands in for `spans.rs` when the `tracing` feature is off.

use super::notes::Label;

#[derive(Clone, Default)]
pub(crate) struct UserSpan(());

impl UserSpan {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(())
    }
}

pub(super) enum JobSpan {}

impl JobSpan {
    #[inline]
    pub(super) fn enter(_: Label, _: &UserSpan) -> Option<Self> {
        None
    }
}

pub(super) fn register() {}

pub(super) fn mark(_: &'static str) {}

pub(super) fn counter(_: &'static str, _: f64) {}

pub(super) struct ZoneSpan;

impl ZoneSpan {
    pub(super) fn enter(_: &'static str) -> Self {
        Self
    }
}
