//! The scheduling policy, judged on simulated cores. Run these with `.ci/sim`.
//!
//! Times here are virtual, so a bound on one is as exact as any other assertion. Each test prints its figures.

#![cfg(sim)]

mod blocking;
mod cancelling;
mod explaining;
mod fairness;
mod graphs;
mod idle;
mod loops;
mod main_thread;
mod priorities;
mod sharing;
mod simulator;
mod steering;
mod support;
mod turns;
mod waking;
