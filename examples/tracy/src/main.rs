//! Jobs as zones in Tracy. Start this, and connect Tracy's profiler to 127.0.0.1.
//!
//! ```text
//! TRACY_NO_EXIT=1 cargo run --release --manifest-path examples/tracy/Cargo.toml
//! ```

use std::thread::sleep;
use std::time::Duration;

use tracing_subscriber::prelude::*;
use vgjs::prelude::*;

#[vgjs::main]
async fn main() {
    let subscriber = tracing_subscriber::registry().with(tracing_tracy::TracyLayer::default());
    tracing::subscriber::set_global_default(subscriber).expect("there is no other subscriber");
    for _ in 0..60 {
        (physics(), (|| sleep(Duration::from_millis(1))).with_name("audio").with_id(7)).await;
        tracing_tracy::client::frame_mark();
    }
}

#[vgjs::coro]
async fn physics() {
    par_for_each(0..8, |_| sleep(Duration::from_micros(200))).await;
    let _zone = vgjs::trace::zone("solve contacts");
    sleep(Duration::from_millis(1));
}
