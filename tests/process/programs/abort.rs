//! Built with `panic = "abort"`: it works and cancels as usual, and then a job's panic ends the process.

use vgjs::prelude::*;

#[vgjs::main(num_threads = 2)]
async fn main() {
    let endless = spawn((std::future::pending::<()>(), yield_now()));
    let squares = par_map(0..4, |n| n * n).await;
    endless.cancel();
    println!("{squares:?} {:?} {}", vgjs::blocking::join(|| 1, || 2), endless.await.unwrap_err());
    let _ = spawn(|| panic!("fatal")).await;
    println!("survived");
}
