//! A sum that jobs add to, to prove that they ran, without sharing a cache line.

use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Default)]
#[repr(align(128))]
struct Part(AtomicU64);

static PARTS: Mutex<Vec<&Part>> = Mutex::new(Vec::new());

thread_local! {
    static PART: &'static Part = {
        let part = &*Box::leak(Box::default());
        PARTS.lock().unwrap().push(part);
        part
    };
}

/// Notes that job `index` of a batch has run.
#[inline(always)]
pub fn ran(index: usize) {
    PART.with(|Part(sum)| sum.store(sum.load(Relaxed).wrapping_add(index as u64 + 1), Relaxed));
}

/// Panics unless the jobs `0..jobs` have run `times` times. The caller must have waited for them.
pub fn check(jobs: usize, times: u64) {
    let sum = PARTS.lock().unwrap().iter().fold(0_u64, |sum, part| sum.wrapping_add(part.0.load(Relaxed)));
    assert_eq!(sum, (1..=jobs as u64).sum::<u64>().wrapping_mul(times), "jobs were lost or ran twice");
}
