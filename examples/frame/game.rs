//! All of the game's parallel structure. The other modules are plain functions that know nothing of jobs.
//!
//! The order follows from the systems' signatures. Frame N is drawn while the world takes step N + 1:
//!
//! ```text
//!                    ┌─► draw ─► present (worker 0)
//! cull ──────────────┴────────────┐
//!                  ┌─► flock ─────┼─► advance ─► find_centre        load_backdrop (Background, over many frames)
//! sort_into_grid ──┴─► collide ───┘
//! ```

use vgjs::prelude::*;

use super::camera::{BATCH, Camera};
use super::grid::Grid;
use super::math::Vec2;
use super::tile::{self, HEIGHT, Light, Sprite, TILES_PER_ROW, Tile, WIDTH};
use super::world::World;
use super::{motion, nebula};

/// This step's changes of velocity, in the grid's order. Resources are told apart by type.
struct Steering(Vec<Vec2>);
struct Impulses(Vec<Vec2>);
/// Frame N as the camera saw it, which frees the world to move on.
struct Sprites(Vec<Vec<Sprite>>);
struct Backdrop(Option<Vec<Light>>);
struct Screen(Vec<u32>);

pub struct Game {
    systems: Systems,
    world: World,
    /// The entities as they were when this step began.
    grid: Grid,
    steering: Steering,
    impulses: Impulses,
    sprites: Sprites,
    tiles: Vec<Tile>,
    backdrop: Backdrop,
    screen: Screen,
    loading: Option<JoinHandle<Vec<Light>>>,
}

impl Game {
    /// Makes the world, and starts to load the backdrop.
    pub fn new(entities: usize) -> Self {
        let mut systems = Systems::new();
        systems.add(cull);
        systems.add(draw);
        systems.add(present).on_thread(0);
        systems.add(sort_into_grid);
        systems.add(flock);
        systems.add(collide);
        systems.add(advance);
        systems.add(find_centre);

        let world = World::new(entities);
        Self {
            systems,
            grid: Grid::new(world.size),
            world,
            steering: Steering(vec![Vec2::ZERO; entities]),
            impulses: Impulses(vec![Vec2::ZERO; entities]),
            sprites: Sprites(Vec::new()),
            tiles: tile::tiles(),
            backdrop: Backdrop(None),
            screen: Screen(vec![0; WIDTH * HEIGHT]),
            loading: Some(spawn(load_backdrop().with_priority(Priority::Background))),
        }
    }

    /// Draws the world as it is, while it takes its next step. The backdrop shows once it has loaded.
    #[vgjs::coro]
    pub async fn frame(&mut self) {
        vgjs::trace::mark("frame");
        if self.loading.as_ref().is_some_and(JoinHandle::is_finished) {
            self.finish_loading().await;
        }
        let simulation = (&mut self.world, &mut self.grid, &mut self.steering, &mut self.impulses);
        let picture = (&mut self.sprites, &mut self.tiles[..], &self.backdrop, &mut self.screen);
        self.systems.run((simulation, picture)).await;
    }

    /// Waits for the backdrop, so that the next frame is sure to show it.
    #[vgjs::coro]
    pub async fn finish_loading(&mut self) {
        if let Some(loading) = self.loading.take() {
            self.backdrop.0 = Some(loading.await.expect("the backdrop failed to load"));
        }
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    /// The last frame's pixels, as `0x00RRGGBB`.
    pub fn screen(&self) -> &[u32] {
        &self.screen.0
    }
}

#[vgjs::coro]
async fn cull(world: &World, sprites: &mut Sprites) {
    let camera = Camera::following(world);
    sprites.0 = par_map(world.entities.chunks(BATCH), |batch| camera.cull(batch)).await;
}

#[vgjs::coro]
async fn draw(sprites: &Sprites, backdrop: &Backdrop, tiles: &mut [Tile]) {
    let rows = tiles.chunks_mut(TILES_PER_ROW).zip(0..);
    join_all(rows.map(|(row, id)| draw_row(row, &sprites.0, backdrop.0.as_deref()).with_id(id))).await;
}

/// A row's tiles start as soon as it is binned, without waiting for the other rows.
#[vgjs::coro]
async fn draw_row(row: &mut [Tile], sprites: &[Vec<Sprite>], backdrop: Option<&[Light]>) {
    (|| tile::bin(row, sprites)).with_name("bin").await;
    par_for_each(row, |tile| tile.draw(backdrop)).with_name("draw tiles").await;
}

/// Bound to worker 0, as the calls of a window system or a graphics API often must be.
fn present(tiles: &[Tile], screen: &mut Screen) {
    assert_eq!(vgjs::current_thread_index(), Some(0));
    tiles.iter().for_each(|tile| tile.copy_to(&mut screen.0));
}

fn sort_into_grid(world: &World, grid: &mut Grid) {
    grid.rebuild(&world.entities);
}

#[vgjs::coro]
async fn flock(world: &World, grid: &Grid, steering: &mut Steering) {
    par_for_each((grid.entities(), &mut steering.0), |(entity, out)| *out = motion::steer(entity, grid, world.step))
        .await;
}

#[vgjs::coro]
async fn collide(grid: &Grid, impulses: &mut Impulses) {
    par_for_each((grid.entities(), &mut impulses.0), |(entity, out)| *out = motion::collide(entity, grid)).await;
}

#[vgjs::coro]
async fn advance(grid: &Grid, steering: &Steering, impulses: &Impulses, world: &mut World) {
    let items = (grid.entities(), &steering.0, &impulses.0, &mut world.entities);
    par_for_each(items, |(entity, &steering, &impulse, out)| {
        *out = motion::advance(entity, steering + impulse, world.size)
    })
    .await;
}

/// This sum of floats has the same bits at any number of threads.
#[vgjs::coro]
async fn find_centre(world: &mut World) {
    let total = par_reduce(&world.entities, || Vec2::ZERO, |entity| entity.position, |a, b| a + b).await;
    world.finish_step(total);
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
