//! A headless game with no main or render thread: entities flock and collide, and a tiled software
//! renderer draws them. Start reading at `game.rs`, which holds all of the parallel structure.
//!
//! ```text
//! cargo run --release --example frame -- --threads 4 --report --trace log.json
//! ```

mod camera;
mod game;
mod grid;
mod math;
mod motion;
mod nebula;
mod tile;
mod world;

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::{Parser, value_parser};
use indicatif::ProgressBar;
use vgjs::Runtime;

use game::Game;
use tile::{HEIGHT, WIDTH};

/// Runs a headless game on vgjs, and writes its last frame as a PNG.
#[derive(Parser)]
struct Options {
    /// Workers, the main thread included [default: one for each CPU]
    #[arg(long, value_name = "N")]
    threads: Option<usize>,
    /// Frames to simulate and draw
    #[arg(long, value_name = "N", default_value_t = 240, value_parser = value_parser!(u32).range(1..))]
    frames: u32,
    /// Entities in the world, which grows to hold them
    #[arg(long, value_name = "N", default_value_t = 50_000, value_parser = value_parser!(u32).range(..=10_000_000))]
    entities: u32,
    /// Record every job, for https://ui.perfetto.dev
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Say why the slowest frame was slow, where the time goes, and what more cores would bring
    #[arg(long)]
    report: bool,
    /// Where the last frame goes
    #[arg(long, value_name = "FILE", default_value = "frame.png")]
    output: PathBuf,
}

fn main() -> ExitCode {
    match run(Options::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(options: Options) -> Result<()> {
    let mut builder = Runtime::builder().use_current_thread();
    if let Some(threads) = options.threads {
        builder = builder.num_threads(threads);
    }
    let runtime = builder.build().context("cannot start the workers")?;
    if let Some(path) = &options.trace {
        vgjs::trace::enable_logging_to(path);
    }
    if options.report {
        vgjs::trace::start();
    }

    let mut game = Game::new(options.entities as usize);
    let times = runtime.block_on(play(&mut game, options.frames));

    println!("entities: {}, frames: {}, threads: {}", options.entities, options.frames, vgjs::current_num_threads());
    println!("frame time: {}", percentiles(times));
    println!("checksum: {:016x}", game.world().checksum());
    if options.report {
        println!("\n{}", vgjs::trace::snapshot().report());
    }
    if options.trace.is_some() {
        println!("trace: {}", vgjs::trace::disable_logging()?.display());
    }
    write_png(&options.output, game.screen()).with_context(|| format!("cannot write {}", options.output.display()))?;
    println!("last frame: {}", options.output.display());
    Ok(())
}

/// The game loop. It gives the time that each frame took.
#[vgjs::coro]
async fn play(game: &mut Game, frames: u32) -> Vec<Duration> {
    let progress = ProgressBar::new(frames.into());
    let mut times = Vec::new();
    for number in 1..=frames {
        // The picture that is saved must not depend on how fast the backdrop loaded.
        if number == frames {
            game.finish_loading().await;
        }
        let start = Instant::now();
        game.frame().with_name("run frame").await;
        times.push(start.elapsed());
        progress.inc(1);
    }
    progress.finish_and_clear();
    times
}

fn percentiles(mut times: Vec<Duration>) -> String {
    times.sort_unstable();
    let milliseconds = |percent: usize| times[(times.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3;
    [("p50", 50), ("p90", 90), ("p99", 99), ("max", 100)]
        .map(|(name, percent)| format!("{name} {:.2} ms", milliseconds(percent)))
        .join(", ")
}

fn write_png(path: &Path, screen: &[u32]) -> Result<()> {
    let bytes: Vec<u8> = screen.iter().flat_map(|pixel| [16, 8, 0].map(|shift| (pixel >> shift) as u8)).collect();
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, WIDTH as u32, HEIGHT as u32);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&bytes)?;
    writer.finish()?;
    Ok(std::fs::write(path, file)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_world_is_the_same_at_any_number_of_threads() {
        let checksums = [1, 2, 8].map(|threads| {
            let runtime = Runtime::builder().num_threads(threads).use_current_thread().build().unwrap();
            let mut game = Game::new(5000);
            let before = game.world().checksum();
            runtime.block_on(game.frame());
            assert_ne!(game.world().checksum(), before);
            game.world().checksum()
        });
        assert_eq!(checksums, [checksums[0]; 3]);
    }

    #[test]
    fn percentiles_are_by_nearest_rank() {
        let times = (1..=200).rev().map(Duration::from_millis).collect();
        assert_eq!(percentiles(times), "p50 100.00 ms, p90 180.00 ms, p99 198.00 ms, max 200.00 ms");
    }
}
