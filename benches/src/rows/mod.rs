//! The workloads.

pub mod batches;
mod fib;
mod frames;
mod graphs;
mod in_place;
mod latency;
mod loops;
mod overheads;
mod phases;
mod scale;
mod tasks;
mod trees;

use crate::row::{Row, Table};

pub fn all() -> Vec<Table> {
    let table = |title, rows: Vec<Row>| Table { title, rows };
    vec![
        table("Recursion as coroutines", [fib::coroutines()].into_iter().chain(trees::rows()).collect()),
        table("Recursion that borrows", [fib::blocking()].into_iter().chain(in_place::rows()).collect()),
        table("Work that must not be hidden", latency::rows()),
        table("Flat batches of empty jobs", batches::flat_rows()),
        table("Frames", frames::rows()),
        table("Batches, by job size", batches::efficiency_rows()),
        table("Tasks", tasks::rows()),
        table("Loops", loops::rows()),
        table("Graphs", graphs::rows()),
        table("Generators and allocations", overheads::allocation_rows()),
        table("Tracing", overheads::tracing_rows()),
        table("Four workers to a core", overheads::crowded_rows()),
        table("Starting and stopping", vec![overheads::start_and_stop()]),
        table("Scale", scale::rows()),
    ]
}

/// A count as it appears in a row's name: 64, 10k, 1m.
fn short(count: usize) -> String {
    match count {
        1_000_000.. => format!("{}m", count / 1_000_000),
        1_000.. => format!("{}k", count / 1_000),
        _ => count.to_string(),
    }
}

/// Scrambles the bits of `seed`: the output function of SplitMix64.
#[inline]
fn scramble(seed: u64) -> u64 {
    let bits = seed.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let bits = (bits ^ (bits >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ (bits >> 31)
}
