//! Records a few frames with the built-in recorder. Open the file at <https://ui.perfetto.dev>.

use std::hint::black_box;

use vgjs::prelude::*;
use vgjs::trace;

fn work(steps: u64) -> u64 {
    (0..steps).map(black_box).sum()
}

// A coroutine's slices are named after its function.
#[vgjs::coro]
async fn physics() {
    join_all((0..8).map(|island| (|| work(200_000)).with_name("solve").with_id(island))).await;
}

#[vgjs::main]
async fn main() -> std::io::Result<()> {
    trace::enable_logging();
    for _ in 0..5 {
        trace::mark("frame");
        (physics(), (|| work(500_000)).with_name("audio")).await;
        // Nothing runs beside this job, so the other workers show as asleep.
        (|| work(1_000_000)).with_name("present").on_thread(0).await;
    }
    println!("wrote {}", trace::disable_logging()?.display());
    Ok(())
}
