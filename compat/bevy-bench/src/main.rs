//! Times unchanged Bevy programs with and without the patch that puts `bevy_tasks` on vgjs. See `run`.

mod compare;
mod measure;
mod rows;
mod work;

use std::error::Error;
use std::process::ExitCode;

const USAGE: &str = "usage: bevy-bench compare PATCHED_PROGRAM ROUNDS FILTER
       bevy-bench measure default|COMPUTE_THREADS STEPS_PER_MICROSECOND ROW";

fn run(arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    match *arguments {
        ["compare", patched, rounds, filter] => compare::print_table(patched.as_ref(), rounds.parse()?, filter),
        ["measure", pool, steps, name] => {
            let threads = (pool != "default").then(|| pool.parse()).transpose()?;
            let row = rows::all().into_iter().find(|row| row.name == name).ok_or("there is no such row")?;
            println!("{}", measure::time_row(&row, threads, steps.parse()?));
            Ok(())
        }
        _ => Err("unknown arguments".into()),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}\n{USAGE}");
            ExitCode::FAILURE
        }
    }
}
