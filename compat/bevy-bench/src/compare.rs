//! Runs the two builds in turn, and prints their times side by side as a Markdown table.
//!
//! A virtual machine's cores move, and with them the cost of passing data between two. So in each round a row is run
//! by every contender in quick succession, and ratios are taken within a round.

use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::measure::median;
use crate::{rows, work};

/// A build with one pool size, and its time for one row in each round.
struct Contender<'a> {
    program: &'a Path,
    pool: String,
    times: Vec<f64>,
}

impl<'a> Contender<'a> {
    fn new(program: &'a Path, pool: impl ToString) -> Self {
        Self { program, pool: pool.to_string(), times: Vec::new() }
    }

    fn run_round(&mut self, steps: u32, row: &str) -> Result<(), Box<dyn Error>> {
        let program = self.program.display();
        let output = Command::new(self.program)
            .args(["measure", &self.pool, &steps.to_string(), row])
            .stderr(Stdio::inherit())
            .output()
            .map_err(|error| format!("cannot run {program}: {error}"))?;
        if !output.status.success() {
            return Err(format!("{program} failed: {}", output.status).into());
        }
        self.times.push(String::from_utf8(output.stdout)?.trim().parse()?);
        Ok(())
    }

    fn time(&self) -> f64 {
        median(self.times.clone())
    }

    fn over(&self, other: &Self) -> f64 {
        median(self.times.iter().zip(&other.times).map(|(own, other)| own / other).collect())
    }
}

/// This program is the original. `patched` is the other build.
pub fn print_table(patched: &Path, rounds: u32, filter: &str) -> Result<(), Box<dyn Error>> {
    let names: Vec<_> = rows::all().into_iter().map(|row| row.name).filter(|name| name.contains(filter)).collect();
    if names.is_empty() || rounds == 0 {
        return Err("nothing to time: give at least one round, and a filter that is part of a row's name".into());
    }
    let (original, steps) = (std::env::current_exe()?, work::steps_per_microsecond());
    let cores = bevy_tasks::available_parallelism();
    let mut sizes = vec![1, (cores / 2).max(1), (cores - 1).max(1), cores, cores + 1];
    sizes.sort_unstable();
    sizes.dedup();

    println!(
        "| Row, µs a frame | Bevy, default pools | Bevy, best size (threads) | on vgjs | over default | over best |"
    );
    println!("|---|---:|---:|---:|---:|---:|");
    let mut logarithms = Vec::new();
    for name in &names {
        let mut contenders = vec![Contender::new(patched, "default"), Contender::new(&original, "default")];
        contenders.extend(sizes.iter().map(|size| Contender::new(&original, size)));
        for _ in 0..rounds {
            contenders.iter_mut().try_for_each(|contender| contender.run_round(steps, name))?;
        }
        let (ours, default) = (&contenders[0], &contenders[1]);
        let best = contenders[1..].iter().max_by(|a, b| ours.over(a).total_cmp(&ours.over(b))).unwrap_or(default);
        println!(
            "| `{name}` | {:.1} | {:.1} ({}) | {:.1} | {:.2} | {:.2} |",
            default.time(),
            best.time(),
            best.pool,
            ours.time(),
            ours.over(default),
            ours.over(best),
        );
        logarithms.extend((!name.starts_with(rows::APP)).then(|| ours.over(best).ln()));
    }
    if !logarithms.is_empty() {
        let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
        println!("\nGeometric mean over the best size, without the apps: {mean:.2}");
    }
    Ok(())
}
