//! The game loop, as a local coroutine that owns the window.

use std::num::NonZeroU32;
use std::rc::Rc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures::StreamExt;
use futures::channel::mpsc;
use softbuffer::{Context, SoftBufferError, Surface};
use vgjs::prelude::*;
use winit::window::Window;

use crate::frame::game::Game;
use crate::frame::tile::{HEIGHT, WIDTH};

const ENTITIES: usize = 50_000;
/// The game takes one step a frame, so it must not run faster than this.
const FRAME_TIME: Duration = Duration::from_micros(16_667);

/// Plays until `redraws` closes. An `Rc` is not `Send`, so the compiler proves that the window stays
/// on the main thread, while the children of this coroutine run on any worker.
#[vgjs::coro(local)]
pub async fn play(window: Rc<Window>, mut redraws: mpsc::Receiver<()>) -> Result<()> {
    let context = Context::new(window.clone()).map_err(describe)?;
    let mut surface = Surface::new(&context, window.clone()).map_err(describe)?;
    let mut game = Game::new(ENTITIES);
    let (mut frames, mut since) = (0, Instant::now());
    loop {
        let pace = futures_timer::Delay::new(FRAME_TIME);
        game.frame().await;
        window.request_redraw();
        if redraws.next().await.is_none() {
            return Ok(());
        }
        show(&mut surface, game.screen()).await.map_err(describe)?;
        pace.await;

        frames += 1;
        if since.elapsed() >= Duration::from_secs(1) {
            let rate = f64::from(frames) / since.elapsed().as_secs_f64();
            window.set_title(&format!("vgjs: {rate:.0} frames a second on {} workers", vgjs::current_num_threads()));
            (frames, since) = (0, Instant::now());
        }
    }
}

/// Stretches the game's screen over the window. Other workers help to fill the buffer, and this one presents it.
#[vgjs::coro(local)]
async fn show(surface: &mut Surface<Rc<Window>, Rc<Window>>, screen: &[u32]) -> Result<(), SoftBufferError> {
    let size = surface.window().inner_size();
    let (Some(width), Some(height)) = (NonZeroU32::new(size.width), NonZeroU32::new(size.height)) else {
        return Ok(());
    };
    surface.resize(width, height)?;
    let mut buffer = surface.buffer_mut()?;
    let (width, height) = (size.width as usize, size.height as usize);
    let columns: Vec<usize> = (0..width).map(|x| x * WIDTH / width).collect();
    par_for_each((0..height, buffer.chunks_exact_mut(width)), |(y, line)| {
        let source = &screen[y * HEIGHT / height * WIDTH..][..WIDTH];
        line.iter_mut().zip(&columns).for_each(|(pixel, &x)| *pixel = source[x]);
    })
    .with_name("stretch")
    .await;
    buffer.present()
}

/// softbuffer's error is not `Send`, as `anyhow` wants.
fn describe(error: SoftBufferError) -> anyhow::Error {
    anyhow!("cannot draw in the window: {error}")
}
