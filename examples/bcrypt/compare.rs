//! Times the same hashes on one thread, on a new batch of threads for each round, and on vgjs.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use vgjs::prelude::*;

#[vgjs::coro]
pub async fn compare(passwords: &[String], cost: u32) -> Result<()> {
    ensure!(!passwords.is_empty(), "there are no passwords to compare with");
    // These hashes are thrown away. One salt for all lets the three ways be checked against each other.
    let hash = |password: &String| bcrypt::hash_with_salt(password, cost, [0; 16]).ok().map(|hash| hash.to_string());

    let start = Instant::now();
    let serial: Vec<_> = passwords.iter().map(hash).collect();
    let serial_time = start.elapsed();
    let report = |name: &str, time: Duration| {
        eprintln!("{name:<24}{:>8.3} s{:>7.2}x", time.as_secs_f64(), serial_time.div_duration_f64(time));
    };
    report("one thread", serial_time);

    let start = Instant::now();
    let mut batched = Vec::new();
    for round in passwords.chunks(vgjs::current_num_threads()) {
        thread::scope(|scope| {
            let threads: Vec<_> = round.iter().map(|password| scope.spawn(|| hash(password))).collect();
            batched.extend(threads.into_iter().map(|thread| thread.join().expect("a thread panicked")));
        });
    }
    report("new threads each round", start.elapsed());

    let start = Instant::now();
    let jobs = par_map(passwords, hash).await;
    report("vgjs", start.elapsed());

    ensure!(batched == serial && jobs == serial, "the three ways gave different hashes");
    Ok(())
}
