//! Function jobs: a job schedules children, and its continuation starts once their whole tree has finished.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use vgjs::prelude::*;

const FRAMES: u32 = 3;
const CHUNKS: u32 = 8;

// A scheduled job may outlive the function that made it, so it cannot borrow that function's locals.
static UPDATES: AtomicU32 = AtomicU32::new(0);

fn update_chunk() {
    schedule([|| _ = UPDATES.fetch_add(1, Relaxed); 2]);
}

fn frame(number: u32) {
    for _ in 0..CHUNKS {
        schedule(update_chunk);
    }
    continuation(move || {
        assert_eq!(UPDATES.load(Relaxed), number * CHUNKS * 2, "children and grandchildren have finished");
        println!("frame {number} has finished");
        if number < FRAMES { frame(number + 1) } else { vgjs::terminate() }
    });
}

fn main() {
    schedule(|| frame(1));
    vgjs::wait_for_termination();
    assert_eq!(UPDATES.load(Relaxed), FRAMES * CHUNKS * 2);
}
