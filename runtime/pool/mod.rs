//! A work-stealing scheduler for any kind of [`Task`]. It decides what runs next and where, and runs nothing itself.
//!
//! `README.md`, beside this file, states the whole policy.
//!
//! | File | Its job |
//! |---|---|
//! | `task`, `priority`, `tuning` | what the pool needs from its user, and its constants |
//! | `registry` | what the workers share: queueing a task, and telling somebody |
//! | `remote`, `worker` | one worker: what others may use of it; its own state, and its depth-first stack |
//! | `run_queue` | first-in, first-out queues of the work that is on no stack |
//! | `select` | which queued work a worker starts when its stack is empty |
//! | `single` | which one task it starts when a running task asks for that |
//! | `pace`, `fairness` | when a worker reads the clock, when it sets its stack aside, and for what |
//! | `quota` | how many workers may run background work |
//! | `search`, `backoff`, `sleep` | stealing, spinning and sleeping |
//! | `guest` | how a thread that is no worker spins while it waits |
//! | `main_loop` | the loop that puts these together, for a user that can run a task |
//! | `blocked`, `wait_graph` | what a worker may start while it is blocked |
//! | `reservation` | what worker 0 may start while its caller awaits children |

#![forbid(unsafe_code)]

mod backoff;
mod blocked;
mod fairness;
pub(crate) mod guest;
mod main_loop;
#[cfg(all(test, loom))]
mod model;
mod pace;
mod priority;
mod quota;
mod registry;
mod remote;
mod reservation;
mod run_queue;
mod search;
mod select;
mod single;
mod sleep;
mod task;
#[cfg(all(test, not(any(loom, sim))))]
mod tests;
pub(crate) mod tuning;
pub(crate) mod wait_graph;
mod worker;

pub(crate) use backoff::{Backoff, Cores};
pub(crate) use blocked::{Blocked, ForeignWaits};
pub(crate) use main_loop::Runner;
pub use priority::Priority;
pub(crate) use registry::{Pool, Settings};
pub use remote::WorkerStats;
pub(crate) use reservation::{Reservation, Reserved, Reserving};
pub(crate) use run_queue::{Lane, Position};
pub(crate) use task::{Filter, Hooks, Task};
pub(crate) use worker::{OwnedSlot, Place, SlotClaim, Worker, WorkerSlot};
