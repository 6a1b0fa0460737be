//! Both ends of running one entry in a process of its own.

use std::path::{Path, PathBuf};
use std::process::{self, Command, Stdio};
use std::time::Duration;
use std::{env, thread};

use crate::measure::{Sample, Setup};
use crate::options::Options;
use crate::row::{Entry, Outcome, Row};
use crate::{Result, rows};

const DEFAULT_TIME_LIMIT: u64 = 15;
/// The exit code of a child that ran out of time. It ends itself, so that none outlives a killed driver.
const TIMED_OUT: i32 = 124;

/// The child's side.
pub fn serve(options: &Options, row: &str, entry: &str) -> Result<()> {
    let mut rows = rows::all().into_iter().flat_map(|table| table.rows);
    let row = rows.find(|it| it.name == row).ok_or_else(|| format!("there is no row `{row}`: see --list"))?;
    let found = row.entries.iter().find(|it| it.name == entry);
    let entry = found.ok_or_else(|| format!("`{}` has no entry `{entry}`: see --list", row.name))?;
    let setup = options.setup();
    if setup.threads < row.fewest_threads {
        return Err(format!("`{}` needs {} workers", row.name, row.fewest_threads).into());
    }
    if entry.name == Entry::UNTRACED && cfg!(feature = "tracing") {
        return Err(format!("`{}` needs a build without the `tracing` feature", entry.name).into());
    }
    drop(rows);
    if let Some(seconds) = options.time_limit {
        thread::spawn(move || {
            thread::sleep(Duration::from_secs(seconds));
            process::exit(TIMED_OUT);
        });
    }
    print!("{}", (entry.run)(setup));
    Ok(())
}

/// The driver's side.
pub struct Launcher {
    program: PathBuf,
    untraced: Option<PathBuf>,
    setup: Setup,
    time_limit: u64,
}

impl Launcher {
    pub fn new(options: &Options, rows: &[&Row]) -> Result<Self> {
        let program = env::current_exe()?;
        let mut untraced = options.untraced.clone();
        if untraced.is_none() && rows.iter().flat_map(|row| &row.entries).any(|entry| entry.name == Entry::UNTRACED) {
            untraced = Some(build_untraced(&program)?);
        }
        let time_limit = options.time_limit.unwrap_or(DEFAULT_TIME_LIMIT);
        Ok(Self { program, untraced, setup: options.setup(), time_limit })
    }

    /// Runs one child, and adds what came of it to `outcome`.
    pub fn run(&self, row: &Row, entry: &Entry, threads: usize, outcome: &mut Outcome) -> Result<()> {
        let program = self.untraced.as_ref().filter(|_| entry.name == Entry::UNTRACED).unwrap_or(&self.program);
        let output = Command::new(program)
            .args(["--child", &row.name, entry.name])
            .arg(format!("--threads={threads}"))
            .arg(format!("--steps-per-us={}", self.setup.steps_per_us))
            .arg(format!("--millis={}", self.setup.millis))
            .arg(format!("--time-limit={}", self.time_limit))
            .args(self.setup.iterations.map(|iterations| format!("--iterations={iterations}")))
            .env_remove("VGJS_TRACE")
            .env_remove("VGJS_REPORT")
            .stderr(Stdio::inherit())
            .output()
            .map_err(|error| format!("cannot run {}: {error}", program.display()))?;
        match Sample::parse(&String::from_utf8_lossy(&output.stdout)).filter(|_| output.status.success()) {
            Some(sample) => outcome.samples.push(sample),
            None => {
                let failure = if output.status.code() == Some(TIMED_OUT) { "hang" } else { "crash" };
                eprintln!("{} on {} with {threads} workers: {failure} ({})", row.name, entry.name, output.status);
                outcome.failure = Some(failure);
            }
        }
        Ok(())
    }
}

/// Builds into the target directory of `program`, where the peers have been compiled already.
fn build_untraced(program: &Path) -> Result<PathBuf> {
    const NAME: &str = "vgjs-bench-untraced";
    let target = program.ancestors().nth(2).ok_or("this program is not in a target directory: pass --untraced")?;
    let status = Command::new(env!("CARGO"))
        .args(["build", "--release", "--ignore-rust-version", "--no-default-features", "--features=untraced"])
        .args(["--bin", NAME, "--target-dir"])
        .arg(target)
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .status();
    if !status.is_ok_and(|status| status.success()) {
        return Err("the build without `tracing` failed: pass one with --untraced".into());
    }
    Ok(target.join("release").join(NAME).with_extension(env::consts::EXE_EXTENSION))
}
