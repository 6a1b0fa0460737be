//! Hashes each non-empty line of a text file with bcrypt, on all cores, in order and in bounded memory.
//!
//! ```text
//! cargo run --release --example bcrypt -- passwords.txt hashes.txt
//! cargo run --release --example bcrypt -- --compare
//! ```

mod compare;
mod input;
mod output;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::fmt::Write as _;
use std::io::{self, Write as _};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::{Parser, value_parser};
use indicatif::{ProgressBar, ProgressStyle};
use vgjs::prelude::*;

use input::Input;
use output::Output;

/// Hashes each non-empty line of IN with bcrypt, and writes the hashes to OUT in the same order.
///
/// Without files it hashes 100 made-up strings and prints the hashes.
#[derive(Parser)]
struct Options {
    /// One password on each line, in UTF-8, or in UTF-16 with a byte order mark
    #[arg(value_name = "IN", requires = "output")]
    input: Option<PathBuf>,
    /// Replaced only once every line has been hashed. It keeps its permissions; a new one is private
    #[arg(value_name = "OUT")]
    output: Option<PathBuf>,
    /// Each step up doubles the time that a hash takes
    #[arg(long, default_value_t = 10, value_parser = value_parser!(u32).range(4..=31))]
    cost: u32,
    /// Also time the first 100 passwords on one thread, on new threads for each round, and on vgjs
    #[arg(long)]
    compare: bool,
}

const SAMPLE: usize = 100;

#[vgjs::main]
async fn main() -> ExitCode {
    match run(Options::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

#[vgjs::coro]
async fn run(options: Options) -> Result<()> {
    let Options { input, output, cost, compare } = options;
    let start = Instant::now();
    let (count, sample) = match input.zip(output) {
        Some((input, output)) => hash_file(&input, &output, cost).await?,
        None => {
            let sample: Vec<String> = (1..=SAMPLE).map(|number| format!("made-up password {number}")).collect();
            let mut hashes = String::new();
            let collect = |hash: &str| Ok(writeln!(hashes, "{hash}")?);
            hash_in_order(sample.iter().cloned().map(Ok), SAMPLE as u64, cost, collect).await?;
            io::stdout().write_all(hashes.as_bytes()).context("cannot print the hashes")?;
            (SAMPLE as u64, sample)
        }
    };
    let threads = vgjs::current_num_threads();
    eprintln!("passwords: {count}, cost: {cost}, threads: {threads}, time: {:.2?}", start.elapsed());
    if compare {
        compare::compare(&sample, cost).await?;
    }
    Ok(())
}

/// Gives the number of passwords, and the first few.
#[vgjs::coro]
async fn hash_file(input: &Path, output: &Path, cost: u32) -> Result<(u64, Vec<String>)> {
    let name = input.display();
    let (mut input, mut output) = (Input::open(input)?, Output::create(output)?);
    ensure!(!input.is_at(output.path()), "{} is the input too: name another file as OUT", output.path().display());

    // Reading is far quicker than hashing, so a first pass finds a bad line now and not in an hour.
    let (mut count, mut padded) = (0, 0_u64);
    for password in input.passwords()? {
        let password = password?;
        count += 1;
        padded += u64::from(password.trim() != password);
    }
    ensure!(count > 0, "{name} has no passwords, so nothing was written");
    if padded > 0 {
        eprintln!("warning: white space at either end of a line is part of the password ({padded} of {count} have it)");
    }
    let sample = input.passwords()?.take(SAMPLE).collect::<Result<_>>()?;
    hash_in_order(input.passwords()?, count, cost, |hash| output.write_line(hash)).await?;
    output.commit()?;
    Ok((count, sample))
}

/// Keeps a few jobs for each worker under way, and starts another whenever the oldest has been written.
#[vgjs::coro]
async fn hash_in_order(
    mut passwords: impl Iterator<Item = Result<String>> + Send,
    count: u64,
    cost: u32,
    mut write: impl FnMut(&str) -> Result<()> + Send,
) -> Result<()> {
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}, {eta} left")?;
    let progress = ProgressBar::new(count).with_style(style);
    let window = 16 * vgjs::current_num_threads();
    let mut jobs = VecDeque::with_capacity(window);
    loop {
        while jobs.len() < window
            && let Some(password) = passwords.next().transpose()?
        {
            jobs.push_back(spawn((move || bcrypt::hash(password, cost)).with_name("hash")));
        }
        let Some(oldest) = jobs.pop_front() else { return Ok(()) };
        write(&oldest.await??)?;
        progress.inc(1);
    }
}
