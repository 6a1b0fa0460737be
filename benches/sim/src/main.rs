//! The simulated benchmark: the real runtime on 2 to 64 virtual cores. Run it with `.ci/sim bench`.

#[cfg(not(sim))]
compile_error!("this needs `--cfg sim`: run `.ci/sim bench`");

mod check;
mod plot;
mod rows;
mod workloads;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use rows::Row;
use vgjs::sim::{Costs, Sim};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs vgjs on simulated cores, and prints Markdown tables.
#[derive(Parser)]
struct Options {
    /// Run only the rows whose names contain one of these
    filters: Vec<String>,
    /// The numbers of cores [default: 16,64; 2,4,8,16,32,64 for a plot; 2 for a check]
    #[arg(long, value_delimiter = ',', value_name = "N,..", value_parser = clap::value_parser!(u8).range(1..=120))]
    cores: Vec<u8>,
    /// The seed of each run
    #[arg(long, default_value = "1")]
    seed: u64,
    /// Charge the costs between cores that share a cache, not those between distant ones
    #[arg(long)]
    near: bool,
    /// Print where each run's time went, with this many lines of source code
    #[arg(long, value_name = "LINES", num_args = 0..=1, default_missing_value = "10", require_equals = true)]
    profile: Option<usize>,
    /// Draw efficiency against cores, as SVG
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    /// Instead, compare the simulator with this build of the real benchmark
    #[arg(long, value_name = "PROGRAM")]
    check: Option<PathBuf>,
}

impl Options {
    fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| name.contains(filter))
    }

    fn cores(&self) -> Vec<usize> {
        match (self.cores.is_empty(), &self.plot) {
            (true, None) => vec![16, 64],
            (true, Some(_)) => vec![2, 4, 8, 16, 32, 64],
            (false, _) => self.cores.iter().map(|&cores| cores.into()).collect(),
        }
    }

    /// Prints a table with a column for each number of cores, and returns each row's figures.
    fn table(&self, title: &str, rows: Vec<Row>) -> Result<Vec<(String, Vec<f64>)>> {
        let (cores, mut results, mut profiles) = (self.cores(), Vec::new(), String::new());
        for row in rows.into_iter().filter(|row| self.wants(&row.name)) {
            if results.is_empty() {
                let columns: String =
                    cores.iter().map(|cores| format!(" {:>20} |", format!("{cores} cores"))).collect();
                println!("### {title}\n\n| {:22} |{columns}", "row");
                println!("| {:-<22} |{}", "", format!(" {:->20} |", ":").repeat(cores.len()));
            }
            let (mut cells, mut figures) = (String::new(), Vec::new());
            for &cores in &cores {
                let costs = if self.near { Costs::NEAR } else { Costs::FAR };
                let run = Sim { costs, ..Sim::new(cores, self.seed) }.try_run((row.run)(cores));
                let (figure, profile) = run.map_err(|failure| format!("{} on {cores} cores: {failure}", row.name))?;
                let verdict = |target| format!(" ({} {target})", if figure >= target { "holds" } else { "MISSES" });
                cells +=
                    &format!(" {:>20} |", format!("{figure:.1}{}", row.target(cores).map(verdict).unwrap_or_default()));
                profiles
                    .extend(self.profile.map(|lines| format!("{} on {cores} cores: {profile:.lines$}\n", row.name)));
                figures.push(figure);
            }
            println!("| {:22} |{cells}", row.name);
            results.push((row.name, figures));
        }
        if !results.is_empty() {
            print!("\n{profiles}");
        }
        Ok(results)
    }

    fn run(&self) -> Result<()> {
        if let Some(program) = &self.check {
            return check::run(self, program);
        }
        let scaling = self.table("Simulated efficiency: the ideal time over ours, in percent", rows::scaling())?;
        let waking = self.table("Simulated µs after an idle gap, until the last worker has started", rows::waking())?;
        if scaling.is_empty() && waking.is_empty() {
            return Err("no row has such a name".into());
        }
        self.plot.as_ref().map_or(Ok(()), |path| plot::draw(&self.cores(), &scaling, path))
    }
}

fn main() -> ExitCode {
    Options::parse()
        .run()
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
