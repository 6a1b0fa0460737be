//! Times `vgjs::Systems` on two workers, beside a serial loop and bevy_ecs's multi-threaded executor on Bevy's own pool.
//!
//! ```text
//! cargo run --release --ignore-rust-version --manifest-path compat/bevy-bench/Cargo.toml --bin systems -- [FILTER]
//! ```
//!
//! `ROUNDS` sets how often each row is run. Each contender has a process of its own, since Bevy's pool is global, and
//! ratios are taken within a round. Bevy's time is its best of four: with one or two threads beside the caller's, and with
//! or without the edges that fix the order.

mod sets;
#[path = "../../work.rs"]
mod work;

use std::error::Error;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use bevy_tasks::{ComputeTaskPool, TaskPoolBuilder};

use sets::{Counts, Row};

const WARM_UP: Duration = Duration::from_millis(10);
const MEASURE: Duration = Duration::from_millis(20);
const BEVY: [&str; 4] = ["bevy-1", "bevy-2", "bevy-ordered-1", "bevy-ordered-2"];

/// The most time over the ideal, as a part of Bevy's.
const OVER_IDEAL: f64 = 0.25;
/// The most time: so many times the serial, and so many microseconds for each system.
const OVER_SERIAL: (f64, f64) = (1.1, 0.04);

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Times the runs of a `while laps.again()` loop.
#[derive(Default)]
struct Laps {
    runs: u64,
    /// When the first run ended, which builds the schedule, and when the present one began.
    clock: Option<(Instant, Instant)>,
    micros: Vec<f64>,
}

impl Laps {
    fn again(&mut self) -> bool {
        let now = Instant::now();
        let (begin, start) = self.clock.unwrap_or((now, now));
        if start - begin >= WARM_UP && self.runs > 3 {
            self.micros.push((now - start).as_secs_f64() * 1e6);
        }
        if now - begin >= WARM_UP + MEASURE && self.micros.len() >= 3 {
            return false;
        }
        self.clock = (self.runs != 0).then(|| (begin, Instant::now()));
        self.runs += 1;
        true
    }
}

#[vgjs::coro]
async fn game_loop(mut frame: vgjs::Systems, counts: &mut Counts, laps: &mut Laps) {
    while laps.again() {
        frame.run(counts.resources()).await;
    }
}

/// The median run, in microseconds.
fn measure(contender: &str, systems: &[sets::System]) -> Result<f64, Box<dyn Error>> {
    let (mut laps, mut counts) = (Laps::default(), Counts::default());
    let writes = match contender {
        "serial" => {
            let mut functions = sets::serial(systems);
            while laps.again() {
                functions.iter_mut().for_each(|function| function(&mut counts));
            }
            counts.writes()
        }
        "vgjs" => {
            let runtime = vgjs::Runtime::builder().num_threads(2).use_current_thread().build()?;
            runtime.block_on(game_loop(sets::vgjs(systems), &mut counts, &mut laps));
            counts.writes()
        }
        _ => {
            let (name, threads) = contender.rsplit_once('-').ok_or("there is no such contender")?;
            let pool = TaskPoolBuilder::new().num_threads(threads.parse()?);
            ComputeTaskPool::get_or_init(|| pool.build());
            let (mut world, mut schedule) = sets::bevy(systems, name == "bevy-ordered");
            while laps.again() {
                schedule.run(&mut world);
            }
            sets::writes_in(&world)
        }
    };
    assert_eq!(writes, laps.runs * sets::writes_in_a_run(systems));
    Ok(median(laps.micros))
}

fn measure_apart(contender: &str, row: &str, steps: u32) -> Result<f64, Box<dyn Error>> {
    let mut command = Command::new(std::env::current_exe()?);
    let output = command.args(["measure", contender, row, &steps.to_string()]).stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("{contender} failed on {row}: {}", output.status).into());
    }
    Ok(String::from_utf8(output.stdout)?.trim().parse()?)
}

fn print_row(name: &str, row: Row, steps: u32, rounds: u32) -> Result<(), Box<dyn Error>> {
    let (share, mut columns) = (sets::ideal_share(&row.draw(steps)), [const { Vec::new() }; 6]);
    for _ in 0..rounds {
        let (serial, ours) = (measure_apart("serial", name, steps)?, measure_apart("vgjs", name, steps)?);
        let bevy = BEVY.iter().try_fold(f64::MAX, |best, it| measure_apart(it, name, steps).map(|it| best.min(it)))?;
        let (ideal, allowed) = (serial * share, serial * OVER_SERIAL.0 + row.systems as f64 * OVER_SERIAL.1);
        let figures = [serial, ideal, ours, bevy, (ours - ideal) / (bevy - ideal), ours / allowed];
        columns.iter_mut().zip(figures).for_each(|(column, figure)| column.push(figure));
    }
    let [serial, ideal, ours, bevy, over_ideal, over_allowed] = columns.map(median);
    let verdict = if over_ideal <= OVER_IDEAL && over_allowed <= 1.0 { "" } else { "missed" };
    println!(
        "| `{name}` | {serial:.2} | {ideal:.2} | {ours:.2} | {bevy:.1} | {over_ideal:.2} | {over_allowed:.2} | {verdict} |"
    );
    Ok(())
}

fn run(arguments: &[&str]) -> Result<(), Box<dyn Error>> {
    let mut rows = sets::rows();
    match *arguments {
        ["measure", contender, name, steps] => {
            let (_, row) = rows.iter().find(|row| row.0 == name).ok_or("there is no such row")?;
            println!("{}", measure(contender, &row.draw(steps.parse()?))?);
            return Ok(());
        }
        [filter] => rows.retain(|row| row.0.contains(filter)),
        [] => {}
        _ => return Err("give at most one filter".into()),
    }
    let rounds = std::env::var("ROUNDS").map_or(Ok(5), |rounds| rounds.parse())?;
    if rows.is_empty() || rounds == 0 {
        return Err("nothing to time: give at least one round, and a filter that is part of a row's name".into());
    }
    let steps = work::steps_per_microsecond();
    println!(
        "| Row, µs a run | serial | ideal | vgjs | Bevy | time over the ideal, over Bevy's (at most {OVER_IDEAL}) \
         | time over {} × serial + {} a system (at most 1) | |\n|---|---:|---:|---:|---:|---:|---:|---|",
        OVER_SERIAL.0, OVER_SERIAL.1
    );
    rows.into_iter().try_for_each(|(name, row)| print_row(&name, row, steps, rounds))
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
