//! The main thread as worker 0: it runs jobs like any other worker, and is the only one to touch the window.
//!
//! `#[vgjs::main]` builds such a runtime for you. If another library owns the loop, see `window/`.

use std::cell::RefCell;
use std::rc::Rc;
use std::thread;

use vgjs::prelude::*;

/// Like a real window, it is not `Send`.
type Window = Rc<RefCell<Vec<u32>>>;

/// A local coroutine stays on the worker that made it. Its children need not.
#[vgjs::coro(local)]
async fn frame(window: &Window, number: u32) {
    let (sky, ground) = (|| number * 10, || number).await;
    window.borrow_mut().push(sky + ground);
}

fn main() -> Result<(), vgjs::BuildError> {
    // Four workers: this thread and three new ones. As the global runtime, it serves every other thread too.
    let runtime = Runtime::builder().num_threads(4).use_current_thread().build_global()?;
    let window = Window::default();
    for number in 1..=3 {
        runtime.block_on(frame(&window, number));
    }
    assert_eq!(*window.borrow(), [11, 22, 33]);

    // Any job can send work to the main thread.
    let which_thread = || thread::current().id();
    assert_eq!(runtime.block_on(which_thread.on_thread(0)), which_thread());
    println!("presented {:?} on the main thread", window.borrow());

    runtime.terminate();
    runtime.wait_for_termination();
    Ok(())
}
