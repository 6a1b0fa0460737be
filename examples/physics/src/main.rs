//! rapier steps a world in each frame while `image` makes thumbnails in the background. Both use rayon, and the patch
//! in `Cargo.toml` puts that on vgjs's workers, so the process has one thread a core.
//!
//! ```text
//! VGJS_TRACE=physics.json cargo run --release --manifest-path examples/physics/Cargo.toml
//! ```

use std::sync::mpsc::{self, Sender};
use std::time::Instant;

use image::imageops::{self, FilterType};
use image::{Rgb, RgbImage};
use rapier3d::prelude::*;
use vgjs::prelude::*;

const FRAMES: usize = 240;
const BALLS: u16 = 1000;

/// A floor, and a cube of balls above it.
fn scene() -> PhysicsWorld {
    let mut world = PhysicsWorld::default();
    world.insert(RigidBodyBuilder::fixed(), ColliderBuilder::cuboid(500.0, 0.5, 500.0));
    for index in 0..BALLS {
        let [x, y, z] = [index % 10, index / 100, index / 10 % 10].map(f32::from);
        // Each layer is a little to the side of the one below, so that the pile collapses.
        let place = Vector::new(1.1 * x + 0.1 * y, 1.1 * y + 2.0, 1.1 * z);
        world.insert(RigidBodyBuilder::dynamic().translation(place), ColliderBuilder::ball(0.5));
    }
    world
}

/// Stands for a decoded file. `from_par_fn` is a rayon loop.
fn picture(number: u32) -> RgbImage {
    RgbImage::from_par_fn(192, 192, |x, y| Rgb([x ^ y, x + number, y * number].map(|value| value as u8)))
}

/// Makes thumbnails until it is cancelled.
///
/// Each step of rapier's broadcasts to all workers, and so waits for the closure that each is in. That is why every
/// picture and every resize is a short job of its own.
#[vgjs::coro]
async fn make_thumbnails(finished: Sender<RgbImage>) {
    for number in 0.. {
        let picture = (|| picture(number)).with_name("picture").await;
        let thumbnail = (|| imageops::resize(&picture, 48, 48, FilterType::Triangle)).with_name("resize").await;
        finished.send(thumbnail).expect("the frame loop outlives this job");
    }
}

/// How many threads the process has, where the system lists them.
fn process_threads() -> Option<usize> {
    Some(std::fs::read_dir("/proc/self/task").ok()?.count())
}

#[vgjs::main]
async fn main() {
    let mut world = scene();
    let (finished, thumbnails) = mpsc::channel();
    let loader = spawn(make_thumbnails(finished).with_priority(Priority::Background));

    let (mut times, mut shown) = (Vec::new(), 0);
    for _ in 0..FRAMES {
        vgjs::trace::mark("frame");
        let start = Instant::now();
        (|| world.step()).with_name("physics").on_thread(0).await;
        shown += thumbnails.try_iter().count();
        times.push(start.elapsed());
    }
    let threads = process_threads();
    loader.cancel();
    assert!(loader.await.is_err_and(|error| error.is_cancelled()));

    let heights = world.bodies.iter().filter(|(_, body)| body.is_dynamic()).map(|(_, body)| body.translation().y);
    let mean_height = heights.sum::<f32>() / f32::from(BALLS);
    assert!((0.9..5.0).contains(&mean_height), "the pile has collapsed onto the floor");
    times.sort();
    println!("{FRAMES} frames: median {:.2?}, slowest {:.2?}", times[FRAMES / 2], times[FRAMES - 1]);
    println!("mean height {mean_height:.2}, {shown} thumbnails");
    println!("{} workers", vgjs::current_num_threads());
    threads.inspect(|count| println!("{count} threads in the process"));
}
