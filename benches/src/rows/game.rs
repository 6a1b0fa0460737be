//! The frame example, beside the same game on rayon.

macro_rules! example_modules {
    ($($name:ident $path:literal)*) => {
        $(#[path = $path] mod $name;)*
    };
}
example_modules! {
    camera "../../../examples/frame/camera.rs"
    example "../../../examples/frame/game.rs"
    grid "../../../examples/frame/grid.rs"
    math "../../../examples/frame/math.rs"
    motion "../../../examples/frame/motion.rs"
    nebula "../../../examples/frame/nebula.rs"
    tile "../../../examples/frame/tile.rs"
    world "../../../examples/frame/world.rs"
}

use camera::{BATCH, Camera};
use grid::Grid;
use math::Vec2;
use rayon::prelude::*;
use tile::{HEIGHT, Light, TILES_PER_ROW, Tile, WIDTH};
use world::{Entity, World};

use super::scramble;
use crate::measure::{Meter, Metric, Sample, Setup};
use crate::row::{Entry, Row};
use crate::runtimes::{Rayon, Vgjs};
use crate::target::Target;

const ENTITIES: usize = 50_000;
/// Fixed, so that both games end in the same state.
const FRAMES: u64 = 24;

pub fn rows() -> Vec<Row> {
    let differ = Target::new("checksums that differ", |scores| {
        let ours = scores.get("vgjs", Metric::Checksum)?;
        let samples = scores.outcomes.iter().flat_map(|outcome| &outcome.samples);
        let differing = samples.filter(|sample| sample.get(Metric::Checksum) != Some(ours)).count();
        scores.time("rayon").map(|_| differing as f64)
    });
    let row = Row::new("game/50k", "frame", 1)
        .entries([Entry::new("vgjs", |setup| Vgjs::run(setup.threads, on_vgjs(setup))), Entry::new("rayon", on_rayon)])
        .showing(&[Metric::P99, Metric::Cpu])
        .target(differ.need(0.0))
        .targets(Target::usual)
        .scaling();
    vec![row]
}

fn meter(setup: Setup) -> Meter {
    Meter::frames(Setup { iterations: setup.iterations.or(Some(FRAMES)), ..setup })
}

/// Of the world and the last picture, in few enough bits for a float to hold.
fn checksum(world: u64, screen: &[u32]) -> f64 {
    (screen.iter().fold(world, |hash, &pixel| scramble(hash ^ u64::from(pixel))) >> 16) as f64
}

#[vgjs::coro]
async fn on_vgjs(setup: Setup) -> Sample {
    let (mut game, mut meter) = (example::Game::new(ENTITIES), meter(setup));
    game.finish_loading().await;
    while meter.again() {
        game.frame().await;
    }
    meter.finish().with(Metric::Checksum, checksum(game.world().checksum(), game.screen()))
}

fn on_rayon(setup: Setup) -> Sample {
    Rayon::pool(setup.threads).install(|| {
        let (mut world, mut tiles, mut screen) = (World::new(ENTITIES), tile::tiles(), vec![0; WIDTH * HEIGHT]);
        let mut backdrop = vec![[0.0; 3]; WIDTH * HEIGHT];
        backdrop.par_chunks_exact_mut(WIDTH).enumerate().for_each(|(y, line)| nebula::paint_line(y, line));
        let mut scratch = (Grid::new(world.size), vec![Vec2::ZERO; ENTITIES], vec![Vec2::ZERO; ENTITIES]);
        let sample = meter(setup).time(|| frame(&mut world, &mut scratch, &mut tiles, &mut screen, &backdrop));
        sample.with(Metric::Checksum, checksum(world.checksum(), &screen))
    })
}

/// The grid, and each entity's steering and impulse.
type Scratch = (Grid, Vec<Vec2>, Vec<Vec2>);

/// The first closure of a `join` runs on the calling thread, so the picture is presented there, as in the example.
fn frame(world: &mut World, scratch: &mut Scratch, tiles: &mut [Tile], screen: &mut [u32], backdrop: &[Light]) {
    let camera = Camera::following(world);
    let cull = || world.entities.par_chunks(BATCH).map(|batch| camera.cull(batch)).collect::<Vec<_>>();
    let (sprites, ()) = rayon::join(cull, || scratch.0.rebuild(&world.entities));
    let draw = || {
        tiles.par_chunks_mut(TILES_PER_ROW).for_each(|row| {
            tile::bin(row, &sprites);
            row.par_iter_mut().for_each(|tile| tile.draw(Some(backdrop)));
        });
        tiles.iter().for_each(|tile| tile.copy_to(screen));
    };
    rayon::join(draw, || simulate(world, scratch));
}

fn simulate(world: &mut World, (grid, steering, impulses): &mut Scratch) {
    let World { size, step, entities, .. } = world;
    let before = grid.entities();
    rayon::join(
        || (before, &mut *steering).into_par_iter().for_each(|(entity, out)| *out = motion::steer(entity, grid, *step)),
        || (before, &mut *impulses).into_par_iter().for_each(|(entity, out)| *out = motion::collide(entity, grid)),
    );
    (before, &*steering, &*impulses, &mut *entities).into_par_iter().for_each(|(entity, &steering, &impulse, out)| {
        *out = motion::advance(entity, steering + impulse, *size);
    });
    let total = sum_of_positions(entities);
    world.finish_step(total);
}

/// rayon's `reduce` groups floats differently each time. This groups them as `par_reduce` does, to get the same bits.
fn sum_of_positions(entities: &[Entity]) -> Vec2 {
    let sum = |run: &[Entity]| run.iter().fold(Vec2::ZERO, |sum, entity| sum + entity.position);
    let of_quarters = |group: &[Entity]| {
        let quarter = group.len() / 4;
        let run = |index: usize| sum(&group[index * quarter..][..quarter]);
        if group.len() < 512 { sum(group) } else { (run(0) + run(1)) + (run(2) + sum(&group[3 * quarter..])) }
    };
    let sums: Vec<_> = entities.par_chunks(ENTITIES.div_ceil(64).next_multiple_of(32)).map(of_quarters).collect();
    sums.into_iter().reduce(|left, right| left + right).unwrap_or(Vec2::ZERO)
}
