//! The workloads. All but the last call rayon from a plain `main`, on the default global pool.

use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rayon::prelude::*;
use vgjs::{JobExt, Priority};

use crate::timing::{median_lap, micros, percentile, work};

/// One line of the table.
pub struct Row {
    pub name: &'static str,
    /// The most that the patched time may be, as a multiple of the original's.
    pub target: f64,
    /// Runs the workload, and gives its time in microseconds.
    pub time: fn() -> f64,
}

pub const ROWS: &[Row] = &[
    Row { name: "join", target: 0.5, time: join },
    Row { name: "scope", target: 0.5, time: scope },
    Row { name: "par_iter", target: 0.5, time: par_iter },
    Row { name: "sort", target: 1.03, time: || sort(|numbers| numbers.par_sort()) },
    Row { name: "sort_unstable", target: 1.03, time: || sort(|numbers| numbers.par_sort_unstable()) },
    Row { name: "collect", target: 1.03, time: collect },
    Row { name: "filter_collect", target: 1.03, time: filter_collect },
    Row { name: "par_bridge", target: 1.03, time: par_bridge },
    #[cfg(feature = "rapier")]
    Row { name: "rapier", target: 1.03, time: crate::physics::step },
    Row { name: "frame_p99", target: 0.5, time: frame_beside_load },
];

/// The row of that name.
pub fn find(name: &str) -> Result<&'static Row, String> {
    ROWS.iter().find(|row| row.name == name).ok_or_else(|| {
        format!("there is no row {name:?}: use one of {:?}", ROWS.iter().map(|row| row.name).collect::<Vec<_>>())
    })
}

/// fib(25), with a `join` in every call.
fn join() -> f64 {
    fn fib(n: u32) -> u32 {
        if n < 2 {
            return n;
        }
        let (a, b) = rayon::join(|| fib(n - 1), || fib(n - 2));
        a + b
    }
    median_lap(|| micros(|| assert_eq!(fib(black_box(25)), 75_025)))
}

/// A scope of 1,000 jobs, each of which writes one number.
fn scope() -> f64 {
    let mut numbers = vec![0; 1000];
    let time = median_lap(|| {
        micros(|| {
            rayon::scope(|scope| {
                for (index, number) in numbers.iter_mut().enumerate() {
                    scope.spawn(move |_| *number = index);
                }
            });
        })
    });
    assert!(numbers.into_iter().eq(0..1000));
    time
}

/// The sum of 1,000 squares.
fn par_iter() -> f64 {
    let numbers: Vec<u64> = (0..1000).collect();
    median_lap(|| micros(|| assert_eq!(black_box(&numbers).par_iter().map(|n| n * n).sum::<u64>(), 332_833_500)))
}

/// 200,000 numbers in a random order.
fn sort(sort: fn(&mut [u64])) -> f64 {
    let shuffled: Vec<u64> = (0..200_000).map(|index| work(2 * index, 3)).collect();
    let mut numbers = shuffled.clone();
    let time = median_lap(|| {
        numbers.copy_from_slice(&shuffled);
        micros(|| sort(&mut numbers))
    });
    assert!(numbers.is_sorted());
    time
}

/// 200,000 values, whose number is known beforehand.
fn collect() -> f64 {
    median_lap(|| micros(|| (0..200_000_u32).into_par_iter().map(|n| work(n.into(), 8)).collect::<Vec<_>>()))
}

/// A third of those, whose number is not.
fn filter_collect() -> f64 {
    let values = || (0..200_000_u32).into_par_iter().map(|n| work(n.into(), 8));
    median_lap(|| micros(|| values().filter(|value| value % 3 == 0).collect::<Vec<_>>()))
}

/// 2,000 items of about a microsecond from a serial iterator.
fn par_bridge() -> f64 {
    median_lap(|| micros(|| (0..2000).par_bridge().map(|n| work(n, 800)).max()))
}

/// The 99th percentile of 500 frames, while a background job does one long parallel loop after another.
///
/// Without the patch, vgjs's two jobs only call into rayon's pool and wait.
fn frame_beside_load() -> f64 {
    static ENDED: AtomicBool = AtomicBool::new(false);
    let runtime = vgjs::Runtime::builder().use_current_thread().build_global().expect("nothing else has started it");
    let (began, has_begun) = std::sync::mpsc::channel();
    let load = move || {
        began.send(()).expect("the frames wait for this");
        while !ENDED.load(Relaxed) {
            black_box((0..100_u64).into_par_iter().map(|n| work(n, 40_000)).max());
        }
    };
    let load = runtime.spawn(load.with_priority(Priority::Background));
    has_begun.recv().expect("the load starts");
    let frame = || (0..256_u64).into_par_iter().map(|n| work(n, 800)).max();
    let frames = || {
        let lap = |_| {
            std::thread::sleep(Duration::from_micros(500));
            micros(frame)
        };
        (0..500).map(lap).collect::<Vec<_>>()
    };
    let mut times = runtime.block_on(frames.on_thread(0));
    ENDED.store(true, Relaxed);
    load.wait().expect("the load does not panic");
    percentile(&mut times, 99)
}
