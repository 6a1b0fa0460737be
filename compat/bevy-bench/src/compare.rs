//! Runs the two builds in turn, and prints their times side by side as a Markdown table.

use std::collections::HashMap;
use std::error::Error;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::measure::median;
use crate::{rows, work};

/// A build with one pool size, and the median frame of each row in each round.
struct Contender<'a> {
    program: &'a Path,
    pool: String,
    times: HashMap<String, Vec<f64>>,
}

impl<'a> Contender<'a> {
    fn new(program: &'a Path, pool: impl ToString) -> Self {
        Self { program, pool: pool.to_string(), times: HashMap::new() }
    }

    fn run_round(&mut self, steps: u32, filter: &str) -> Result<(), Box<dyn Error>> {
        let program = self.program.display();
        let output = Command::new(self.program)
            .args(["measure", &self.pool, &steps.to_string(), filter])
            .stderr(Stdio::inherit())
            .output()
            .map_err(|error| format!("cannot run {program}: {error}"))?;
        if !output.status.success() {
            return Err(format!("{program} failed: {}", output.status).into());
        }
        for line in String::from_utf8(output.stdout)?.lines() {
            let (row, time) = line.split_once(' ').ok_or_else(|| format!("{program} printed {line:?}"))?;
            self.times.entry(row.into()).or_default().push(time.parse()?);
        }
        Ok(())
    }

    fn time(&self, row: &str) -> f64 {
        median(self.times[row].clone())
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

    let mut contenders = vec![Contender::new(patched, "default"), Contender::new(&original, "default")];
    contenders.extend(sizes.iter().map(|size| Contender::new(&original, size)));
    for _ in 0..rounds {
        contenders.iter_mut().try_for_each(|contender| contender.run_round(steps, filter))?;
    }

    let [patched, originals @ ..] = &contenders[..] else { unreachable!("there are at least three") };
    println!(
        "| Row, µs a frame | Bevy, default pools | Bevy, best size (threads) | on vgjs | over default | over best |"
    );
    println!("|---|---:|---:|---:|---:|---:|");
    let mut logarithms = Vec::new();
    for name in &names {
        let (ours, default) = (patched.time(name), originals[0].time(name));
        let best = originals.iter().min_by(|a, b| a.time(name).total_cmp(&b.time(name))).expect("there are two");
        let (size, best) = (&best.pool, best.time(name));
        let (over_default, over_best) = (ours / default, ours / best);
        println!("| `{name}` | {default:.1} | {best:.1} ({size}) | {ours:.1} | {over_default:.2} | {over_best:.2} |");
        logarithms.extend((!name.starts_with(rows::APP)).then(|| over_best.ln()));
    }
    if !logarithms.is_empty() {
        let mean = (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp();
        println!("\nGeometric mean over the best size, without the apps: {mean:.2}");
    }
    Ok(())
}
