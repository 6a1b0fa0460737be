//! Loads each plugin that it is given in turn, and runs a frame of it while jobs of the earlier ones are unfinished.

use std::thread::{self, ThreadId};

use engine as _;
use vgjs::prelude::*;

type Frame = fn(ThreadId) -> Coro<usize>;
type Outlast = fn(&vgjs::Handle, JoinHandle<()>) -> JoinHandle<usize>;

fn load(path: &str) -> (Frame, Outlast) {
    // SAFETY: the plugin has these functions and was built by this compiler. It is never unloaded, since its jobs,
    // wakers and names point into it.
    unsafe {
        let library = Box::leak(Box::new(libloading::Library::new(path).unwrap()));
        (*library.get(b"frame").unwrap(), *library.get(b"outlast").unwrap())
    }
}

#[vgjs::main(num_threads = 3)]
async fn main() {
    let mut unfinished = Vec::new();
    for path in std::env::args().skip(1) {
        let (frame, outlast) = load(&path);
        println!("frame {}", frame(thread::current().id()).await);
        let (open, gate) = std::sync::mpsc::channel::<()>();
        let gate = spawn(async move {
            while gate.try_recv().is_err() {
                yield_now().await;
            }
        });
        unfinished.push((open, outlast(&vgjs::Handle::current(), gate)));
    }
    for (open, job) in unfinished {
        open.send(()).unwrap();
        println!("version {}", job.await.unwrap());
    }
}
