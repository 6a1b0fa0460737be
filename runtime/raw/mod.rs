//! Jobs as raw memory, and the workers that run them. All of the crate's `unsafe` is here, behind an
//! interface that is safe for the layers above. `docs/soundness.md` gives the whole argument.
//!
//! | Files | Their job |
//! |---|---|
//! | `job`, `body`, `extra`, `waker`, `panic`, `memory`, `depot` | what a job is made of |
//! | `child`, `grammar`, `convert`, `list`, `stream` | turning children into jobs |
//! | `items`, `chunk`, `span`, `share`, `filling` | sharing out the items of a loop or vector, and gathering their values |
//! | `fork`, `start`, `fiber` | starting jobs |
//! | `route`, `entry`, `deque`, `offer`, `turns`, `strand`, `work`, `steal` | queueing jobs, and choosing the next |
//! | `run`, `finish` | running and finishing one |
//! | `tree`, `root`, `kin`, `hosted` | cancelling, handles, and what a blocked thread waits for |
//! | `watch` | reporting coroutines that a job gives and nobody starts |
//! | `blocker`, `blocked`, `join`, `scope` | blocking calls |
//! | `shared`, `worker`, `seat`, `thread`, `current`, `shutdown` | a runtime and its threads |

#![allow(unsafe_code)]

mod blocked;
mod blocker;
mod body;
mod child;
mod chunk;
mod convert;
pub(crate) mod current;
#[cfg(pooled)]
mod depot;
mod deque;
mod entry;
mod extra;
pub(crate) mod fiber;
mod filling;
mod finish;
mod fork;
mod grammar;
mod hosted;
mod items;
mod job;
mod join;
mod kin;
mod list;
mod memory;
#[cfg(all(test, loom))]
mod models;
mod offer;
pub(crate) mod panic;
mod root;
mod route;
mod run;
mod scope;
mod seat;
mod share;
mod shared;
mod shutdown;
mod span;
mod start;
mod steal;
mod strand;
mod stream;
mod thread;
mod tree;
mod turns;
mod waker;
pub(crate) mod watch;
mod work;
mod worker;

pub(crate) use blocker::Meanwhile;
pub(crate) use child::{Child, Erase, Kind, for_each_tuple, inherit};
pub(crate) use chunk::{Chunk, Placed};
pub(crate) use convert::parts_of_array;
pub(crate) use extra::Options;
pub(crate) use filling::Filling;
pub(crate) use fork::Wait;
pub use grammar::{Children, LocalChildren, Token};
pub(crate) use grammar::{Sendable, Unsendable, inspect_as};
pub(crate) use items::{Source, View};
pub(crate) use join::join;
pub(crate) use list::List;
pub(crate) use memory::choose as choose_allocator;
pub(crate) use root::{Failure, RawHandle};
pub use scope::Scope;
pub(crate) use share::{Back, Front, Share};
pub(crate) use shared::{Config, Shared};
pub(crate) use start::continuation;
pub use worker::WorkerStats;
