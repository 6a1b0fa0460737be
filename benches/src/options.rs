//! The command line.

use std::num::NonZero;
use std::path::PathBuf;

use crate::measure::{self, Setup};

/// Times vgjs beside other job systems and executors, and prints Markdown tables.
#[derive(clap::Parser)]
pub struct Options {
    /// Run the row of this name or, if there is none, the rows whose names contain it
    pub filters: Vec<String>,
    /// Leave out the rows whose names contain one of these
    #[arg(long, value_delimiter = ',', value_name = "TEXT,..")]
    pub skip: Vec<String>,
    /// Run only these runtimes (`vgjs`) or entries (`vgjs:schedule`), and the references
    #[arg(long, value_delimiter = ',', value_name = "NAME,..")]
    pub only: Vec<String>,
    /// Samples for each entry. Large rows take a third as many, and close ones seven times as many
    #[arg(long, default_value = "5", value_name = "N")]
    pub rounds: NonZero<usize>,
    /// Worker counts [default: the CPUs, and a scaling curve if there are more than 2]
    #[arg(long, value_delimiter = ',', value_name = "N,..")]
    pub threads: Vec<NonZero<usize>>,
    /// How long each child measures
    #[arg(long, default_value = "50", value_name = "MS")]
    pub millis: u64,
    /// Measure exactly this many iterations instead, with no warm-up
    #[arg(long, value_name = "N")]
    pub iterations: Option<NonZero<u64>>,
    /// When a child counts as hung [default: 15, or no limit with --child]
    #[arg(long, value_name = "SECONDS")]
    pub time_limit: Option<u64>,
    /// Steps of computation that make a microsecond of work [default: calibrated]
    #[arg(long, value_name = "STEPS")]
    pub steps_per_us: Option<f64>,
    /// Draw efficiency against job size, as SVG
    #[arg(long, value_name = "FILE")]
    pub plot: Option<PathBuf>,
    /// A build of this program without the `tracing` feature [default: built when needed]
    #[arg(long, value_name = "PROGRAM")]
    pub untraced: Option<PathBuf>,
    /// Print the rows and their entries, and run nothing
    #[arg(long)]
    pub list: bool,
    /// Run one entry in this process, and print its sample
    #[arg(long, num_args = 2, value_names = ["ROW", "ENTRY"], action = clap::ArgAction::Set)]
    pub child: Vec<String>,
}

impl Options {
    /// The setup for the first worker count. Calibrates, unless the result was given.
    pub fn setup(&self) -> Setup {
        Setup {
            threads: self.threads.first().map_or_else(measure::cpus, |threads| threads.get()),
            steps_per_us: self.steps_per_us.unwrap_or_else(measure::calibrate),
            millis: self.millis,
            iterations: self.iterations.map(NonZero::get),
        }
    }
}
