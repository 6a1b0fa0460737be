//! What a job is made of. This is data only: nothing here queues or runs a job.
//!
//! `header`, `trailer` and `cancel_scope` are one recursive structure, and so import each other.

mod cancel_scope;
mod header;
mod latch;
mod runnable;
mod state;
mod tail;
mod trailer;

pub(super) use cancel_scope::{CancelScope, IdleJobs, JoinScope, ScopeRef};
pub(super) use header::{Header, JobRef, JobView, RawJob, Status, Vtable};
pub(super) use latch::Latch;
pub(super) use runnable::Runnable;
pub(super) use state::{Kind, Snapshot};
pub(super) use tail::Tail;
pub(super) use trailer::{JobList, ScheduledCount, Stage, Trailer};
