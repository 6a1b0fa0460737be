//! Times rayon code that knows nothing of the core under it. `../run` builds it on both cores and compares them.
//!
//! ```text
//! rayon-bench time ROW                  prints that row's time in this build, in microseconds
//! rayon-bench compare PATCHED [ROW...]  runs this build and that one by turns, and prints a table
//! ```

mod compare;
#[cfg(feature = "rapier")]
mod physics;
mod rows;
mod timing;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let result = match &arguments[..] {
        [mode, row] if mode == "time" => rows::find(row).map(|row| println!("{}", (row.time)())),
        [mode, patched, rows @ ..] if mode == "compare" => compare::print_table(patched.as_ref(), rows),
        _ => Err("usage: rayon-bench time ROW | rayon-bench compare PATCHED [ROW...]".into()),
    };
    result.map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
