//! The workloads.

pub mod batches;
mod fib;
mod folds;
mod frames;
mod game;
mod graphs;
mod in_place;
mod latency;
mod loops;
mod overheads;
mod phases;
mod racing;
mod scale;
mod search;
mod tasks;
mod trees;
mod waking;

use crate::row::{Row, Table};

pub fn all() -> Vec<Table> {
    let mut tables: Vec<Table> = Vec::new();
    let mut add = |title, rows: Vec<Row>| match tables.last_mut().filter(|table| table.title == title) {
        Some(table) => table.rows.extend(rows),
        None => tables.push(Table { title, rows }),
    };
    macro_rules! tables {
        ($($title:literal: $($module:ident::$rows:ident),+;)*) => {
            $($(if const { is_built(stringify!($module)) } {
                add($title, $module::$rows());
            })+)*
        };
    }
    tables! {
        "Recursion as coroutines": fib::coroutine_rows, trees::rows, search::rows;
        "Recursion that blocks or borrows": fib::blocking_rows, in_place::rows;
        "Work that must not be hidden": latency::rows;
        "Waking a pool that sleeps": waking::rows;
        "Flat batches of empty jobs": batches::flat_rows;
        "Frames": frames::rows, game::rows;
        "Batches, by job size": batches::efficiency_rows;
        "Tasks": tasks::rows, racing::rows;
        "Loops": loops::rows, folds::rows;
        "Graphs": graphs::rows;
        "Generators and allocations": overheads::allocation_rows;
        "Tracing": overheads::tracing_rows;
        "Four workers to a core": overheads::crowded_rows;
        "Starting and stopping": overheads::start_and_stop_rows;
        "Scale": scale::rows;
    }
    tables
}

/// Whether a module's rows are compiled in. `BENCH_MODULES=fib,loops` leaves the others out, to rebuild sooner.
const fn is_built(module: &str) -> bool {
    let Some(wanted) = option_env!("BENCH_MODULES") else { return true };
    let mut rest = wanted.as_bytes();
    while let Some((start, _)) = rest.split_at_checked(module.len()) {
        if start.eq_ignore_ascii_case(module.as_bytes()) {
            return true;
        }
        rest = rest.split_at(1).1;
    }
    false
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
