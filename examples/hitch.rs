//! A game with one slow frame, which explains itself while it goes on: a loader holds a lock that rendering needs.
//!
//! ```text
//! cargo run --release --example hitch
//! ```

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use futures::lock::Mutex;
use vgjs::prelude::*;
use vgjs::trace;

type Textures = Arc<Mutex<Vec<u8>>>;

const BUDGET: Duration = Duration::from_millis(16);

#[vgjs::main(num_threads = 2)]
async fn main() {
    let textures = Textures::default();
    let (slow_frames, snapshots) = mpsc::channel::<trace::Snapshot>();
    let explainer = std::thread::spawn(move || {
        for snapshot in snapshots {
            println!("{}", snapshot.report());
            snapshot.save("hitch.json").expect("cannot save the trace");
        }
    });

    let (mut start, mut worst) = (Instant::now(), BUDGET);
    trace::start();
    for frame in 0..240 {
        // A frame is in a snapshot once the next one's mark is.
        trace::mark("frame");
        let time = std::mem::replace(&mut start, Instant::now()).elapsed();
        if time > worst {
            worst = time;
            slow_frames.send(trace::snapshot()).unwrap();
        }
        if frame == 212 {
            spawn(load_texture(textures.clone()).with_priority(Priority::Background));
        }
        (physics(), audio()).await;
        render(&textures).await;
    }
    drop(slow_frames);
    explainer.join().unwrap();
}

#[vgjs::coro]
async fn physics() {
    par_for_each(0..64, |_| compute(50)).await;
    let _zone = trace::zone("solve contacts");
    compute(600);
}

#[vgjs::coro]
async fn audio() {
    compute(400);
}

#[vgjs::coro]
async fn render(textures: &Textures) {
    let textures = textures.lock().await;
    trace::counter("textures", textures.len() as f64);
    par_for_each(0..32, |_| compute(100)).await;
}

/// The mistake: it takes the lock before it reads the file, and not after.
#[vgjs::coro]
async fn load_texture(textures: Textures) {
    let mut textures = textures.lock().await;
    futures_timer::Delay::new(Duration::from_millis(20)).await;
    compute(2000);
    textures.push(0);
}

fn compute(microseconds: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(microseconds) {}
}
