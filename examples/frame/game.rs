//! All of the game's parallel structure. The other modules are plain functions that know nothing of jobs.
//!
//! ```text
//!          ┌─► draw frame N ─► present (worker 0)
//! cull ────┤                                            load_backdrop (Background, over many frames)
//!          └─► simulate frame N + 1
//! ```

use futures::lock::Mutex;
use vgjs::Graph;
use vgjs::prelude::*;

use super::camera::{BATCH, Camera};
use super::math::Vec2;
use super::tile::{self, HEIGHT, Light, Sprite, TILES_PER_ROW, Tile, WIDTH};
use super::world::World;
use super::{motion, nebula};

/// What the graph's nodes share. The edges keep them from ever waiting for a lock, and these locks,
/// unlike std's, may be held across an await.
struct Stage {
    world: Mutex<World>,
    /// Frame N as the camera saw it, which frees the world to move on.
    sprites: Mutex<Vec<Vec<Sprite>>>,
    tiles: Mutex<Vec<Tile>>,
    screen: Mutex<Vec<u32>>,
    backdrop: Option<Vec<Light>>,
}

pub struct Game {
    graph: Graph<Stage>,
    stage: Stage,
    loading: Option<JoinHandle<Vec<Light>>>,
}

impl Game {
    /// Makes the world, and starts to load the backdrop.
    pub fn new(entities: usize) -> Self {
        let mut graph = Graph::new();
        let culled = graph.add_coro("cull", &[], cull);
        graph.add_coro("simulate", &[culled], simulate);
        let drawn = graph.add_coro("draw", &[culled], draw);
        let presented = graph.add_coro("present", &[drawn], present);
        graph.set_thread(presented, 0);

        let stage = Stage {
            world: Mutex::new(World::new(entities)),
            sprites: Mutex::default(),
            tiles: Mutex::new(tile::tiles()),
            screen: Mutex::new(vec![0; WIDTH * HEIGHT]),
            backdrop: None,
        };
        Self { graph, stage, loading: Some(spawn(load_backdrop().with_priority(Priority::Background))) }
    }

    /// Draws the world as it is, while it takes its next step. The backdrop shows once it has loaded.
    #[vgjs::coro]
    pub async fn frame(&mut self) {
        vgjs::trace::mark("frame");
        if self.loading.as_ref().is_some_and(JoinHandle::is_finished) {
            self.finish_loading().await;
        }
        self.graph.run(&self.stage).await;
    }

    /// Waits for the backdrop, so that the next frame is sure to show it.
    #[vgjs::coro]
    pub async fn finish_loading(&mut self) {
        if let Some(loading) = self.loading.take() {
            self.stage.backdrop = Some(loading.await.expect("the backdrop failed to load"));
        }
    }

    pub fn world(&mut self) -> &World {
        self.stage.world.get_mut()
    }

    /// The last frame's pixels, as `0x00RRGGBB`.
    pub fn screen(&mut self) -> &[u32] {
        self.stage.screen.get_mut()
    }
}

#[vgjs::coro]
async fn cull(stage: &Stage) {
    let world = stage.world.lock().await;
    let camera = Camera::following(&world);
    let sprites = par_map(world.entities.chunks(BATCH), |batch| camera.cull(batch)).with_name("cull batch").await;
    *stage.sprites.lock().await = sprites;
}

#[vgjs::coro]
async fn simulate(stage: &Stage) {
    let mut world = stage.world.lock().await;
    let World { size, step, entities, grid, steering, impulses, .. } = &mut *world;
    (|| grid.rebuild(entities)).with_name("sort into grid").await;

    // Two loops at once. Both read the grid, and each has a buffer to itself: the compiler checks that.
    let before = grid.entities();
    (
        par_for_each((before, &mut *steering), |(entity, out)| *out = motion::steer(entity, grid, *step))
            .with_name("flock"),
        par_for_each((before, &mut *impulses), |(entity, out)| *out = motion::collide(entity, grid))
            .with_name("collide"),
    )
        .await;

    par_for_each((before, &*steering, &*impulses, &mut *entities), |(entity, &steering, &impulse, out)| {
        *out = motion::advance(entity, steering + impulse, *size);
    })
    .with_name("move")
    .await;

    // This sum of floats has the same bits at any number of threads.
    let total = par_reduce(&*entities, || Vec2::ZERO, |entity| entity.position, |a, b| a + b).with_name("centre").await;
    world.finish_step(total);
}

#[vgjs::coro]
async fn draw(stage: &Stage) {
    let (sprites, mut tiles) = (stage.sprites.lock().await, stage.tiles.lock().await);
    let rows = tiles.chunks_mut(TILES_PER_ROW).zip(0..);
    join_all(rows.map(|(row, id)| draw_row(row, &sprites, stage.backdrop.as_deref()).with_id(id))).await;
}

/// A row's tiles start as soon as it is binned, without waiting for the other rows.
#[vgjs::coro]
async fn draw_row(row: &mut [Tile], sprites: &[Vec<Sprite>], backdrop: Option<&[Light]>) {
    (|| tile::bin(row, sprites)).with_name("bin").await;
    par_for_each(row, |tile| tile.draw(backdrop)).with_name("draw tiles").await;
}

/// Bound to worker 0, as the calls of a window system or a graphics API often must be.
#[vgjs::coro]
async fn present(stage: &Stage) {
    assert_eq!(vgjs::current_thread_index(), Some(0));
    let (tiles, mut screen) = (stage.tiles.lock().await, stage.screen.lock().await);
    tiles.iter().for_each(|tile| tile.copy_to(&mut screen));
}

/// A running job is never interrupted, so this gives its worker back to the frame after each line.
#[vgjs::coro]
async fn load_backdrop() -> Vec<Light> {
    let mut backdrop = vec![[0.0; 3]; WIDTH * HEIGHT];
    for (y, line) in backdrop.chunks_exact_mut(WIDTH).enumerate() {
        nebula::paint_line(y, line);
        yield_now().await;
    }
    backdrop
}
