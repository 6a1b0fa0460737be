//! Times vgjs beside other job systems and executors. `README.md` has the commands and the method.
//!
//! A *row* is a workload, and each of its *entries* runs it on one runtime. The driver starts this
//! program again for each entry, as a *child*, which prints one sample.

mod driver;
mod measure;
mod options;
mod row;
mod rows;
mod runtimes;
mod target;

use std::error::Error;
use std::process::ExitCode;

use clap::Parser;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Does what the command line says.
pub fn main() -> ExitCode {
    let options = options::Options::parse();
    let result = match &options.child[..] {
        [row, entry] => driver::child::serve(&options, row, entry),
        _ => driver::run(&options),
    };
    result.map_or_else(
        |error| {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}
