//! Puts jobs and the program's own `tracing` spans on one timeline. Open the file at <https://ui.perfetto.dev>.
//!
//! `cargo run --example spans --features tracing-chrome`

use tracing::info_span;
use tracing_subscriber::prelude::*;
use vgjs::prelude::*;

fn solve(island: u64) -> u64 {
    let work = || (0..100_000 * (island + 1)).map(std::hint::black_box).sum::<u64>();
    info_span!("broad phase").in_scope(work) + info_span!("narrow phase").in_scope(work)
}

fn main() -> anyhow::Result<()> {
    let (layer, guard) = vgjs::trace::chrome_layer("spans.json")?;
    tracing::subscriber::set_global_default(tracing_subscriber::registry().with(layer))?;

    let runtime = Runtime::builder().use_current_thread().build()?;
    for number in 0..5 {
        // The parent of the jobs made under it, whichever worker runs them.
        let _frame = info_span!("frame", number).entered();
        runtime.block_on([0, 1, 2, 3].map(|island| (move || solve(island)).with_name("solve").with_id(island)));
    }
    drop(runtime);

    println!("wrote {}", guard.finish()?.display());
    Ok(())
}
