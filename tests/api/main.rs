//! The public API and its promises, on runtimes of several sizes.

mod support;

mod allocators;
mod blocked;
mod callbacks;
mod cancel;
mod children;
mod depth;
mod dump;
mod embedding;
mod event_loop;
mod fairness;
mod finishing;
mod folds;
mod generators;
mod graph;
mod limited;
mod loops;
mod misuse;
mod neighbours;
mod panics;
mod phase;
mod pool;
mod priorities;
mod progress;
mod racing;
mod reentry;
mod shutdown;
mod soundness;
mod systems;
mod two_runtimes;
mod vectors;
