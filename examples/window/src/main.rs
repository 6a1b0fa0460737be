//! The game of the `frame` example in a window. Escape closes it.
//!
//! winit owns the main thread's loop, so that thread cannot sit in `block_on`. It is worker 0 all the
//! same: when work arrives that only it may run, `on_main_work` wakes the loop, which calls `run_pending`.
//!
//! ```text
//! cargo run --release --manifest-path examples/window/Cargo.toml
//! ```

#[path = "../../frame"]
#[expect(dead_code, reason = "only the headless game prints a checksum")]
mod frame {
    mod camera;
    pub mod game;
    mod grid;
    mod math;
    mod motion;
    mod nebula;
    pub mod tile;
    mod world;
}
mod play;

use std::rc::Rc;

use anyhow::{Context, Result};
use futures::channel::mpsc;
use vgjs::prelude::*;
use winit::application::ApplicationHandler;
use winit::dpi::PhysicalSize;
use winit::event::{KeyEvent, WindowEvent};
use winit::event_loop::{ActiveEventLoop, EventLoop};
use winit::keyboard::{Key, NamedKey};
use winit::window::{Window, WindowId};

use frame::tile::{HEIGHT, WIDTH};

/// The event that wakes the loop when worker 0 has work.
struct MainWork;

#[derive(Default)]
struct App {
    /// Tells the game when the window wants a picture. Dropping it ends the game.
    redraws: Option<mpsc::Sender<()>>,
    game: Option<JoinHandle<Result<()>>>,
}

impl ApplicationHandler<MainWork> for App {
    fn resumed(&mut self, event_loop: &ActiveEventLoop) {
        self.game.get_or_insert_with(|| {
            let size = PhysicalSize::new(WIDTH as u32, HEIGHT as u32);
            let window =
                event_loop.create_window(Window::default_attributes().with_title("vgjs").with_inner_size(size));
            let (sender, redraws) = mpsc::channel(0);
            self.redraws = Some(sender);
            match window {
                Ok(window) => spawn_local(play::play(Rc::new(window), redraws)),
                Err(error) => spawn_local(local(|| Err(error).context("cannot open a window"))),
            }
        });
    }

    fn window_event(&mut self, _: &ActiveEventLoop, _: WindowId, event: WindowEvent) {
        match event {
            // If the channel is full, a picture has been asked for already.
            WindowEvent::RedrawRequested => _ = self.redraws.as_mut().map(|redraws| redraws.try_send(())),
            WindowEvent::CloseRequested
            | WindowEvent::KeyboardInput {
                event: KeyEvent { logical_key: Key::Named(NamedKey::Escape), .. }, ..
            } => {
                self.redraws = None;
            }
            _ => {}
        }
    }

    fn about_to_wait(&mut self, event_loop: &ActiveEventLoop) {
        vgjs::run_pending();
        if self.game.as_ref().is_some_and(JoinHandle::is_finished) {
            event_loop.exit();
        }
    }
}

fn main() -> Result<()> {
    let event_loop = EventLoop::with_user_event().build().context("cannot reach the window system")?;
    let proxy = event_loop.create_proxy();
    // Sending fails only once the loop has ended.
    let wake_loop = move || _ = proxy.send_event(MainWork);
    // The global runtime, so that `on_thread(0)` means this thread even in a call from one that is no worker.
    let runtime = Runtime::builder().use_current_thread().on_main_work(wake_loop).build_global()?;
    // This thread runs only what is bound to it, so it takes one more worker to keep every core busy.
    runtime.set_num_threads(vgjs::current_num_threads() + 1)?;

    let mut app = App::default();
    event_loop.run_app(&mut app)?;
    app.redraws = None;
    let result = app.game.map_or(Ok(()), |game| game.wait()?);
    // Nothing drops the global runtime, so this joins its threads, and writes the trace if one was asked for.
    runtime.terminate();
    runtime.wait_for_termination();
    result
}
