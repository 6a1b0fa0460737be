//! Systems over a hecs world. Agents cross a maze: their searches share a budget of time in each frame, while their
//! models stream in, a few at a time. With `--dot` it prints the frame for Graphviz instead of a summary.
//!
//! ```text
//! cargo run --release --example ecs
//! ```

mod maze;

use std::sync::mpsc::{self, Receiver, Sender};
use std::time::Duration;

use futures_timer::Delay;
use hecs::{CommandBuffer, Entity, World};
use vgjs::prelude::*;
use vgjs::{is_cancelled, job, join_all_limited, timeout};

use maze::{Cell, Map, SIDE, Search};

const AGENTS: i32 = 16;
const SEARCH_BUDGET: Duration = Duration::from_millis(2);
const LOADS_AT_ONCE: usize = 3;
const CELLS_A_FRAME: u32 = 16;

// Components, along with `Search`.
struct Position(Cell);
struct Goal(Cell);
struct Stamina(u32);
struct Model(Vec<u8>);

// Resources, along with `World`, `Map` and `CommandBuffer`.
struct Loaded(Receiver<(Entity, Model)>);
#[derive(Default)]
struct Overruns(u32);
#[derive(Default)]
struct Arrivals {
    agents: i32,
    model_bytes: usize,
}

/// The searches borrow the map and their own components, and keep what they have found when the time is up.
#[vgjs::coro]
async fn find_paths(world: &World, map: &Map, overruns: &mut Overruns) {
    let mut query = world.query::<(&mut Search, &Position)>();
    let searches = query.iter().map(|(search, position)| || search.extend(map, position.0, is_cancelled));
    if timeout(SEARCH_BUDGET, join_all(searches)).await.is_err() {
        overruns.0 += 1;
    }
}

fn walk(world: &World) {
    for (position, search, stamina) in &mut world.query::<(&mut Position, &Search, &mut Stamina)>() {
        for _ in 0..std::mem::take(&mut stamina.0) {
            position.0 = search.step_from(position.0).unwrap_or(position.0);
        }
    }
}

fn rest(world: &World) {
    world.query::<&mut Stamina>().iter().for_each(|stamina| stamina.0 += CELLS_A_FRAME);
}

fn attach_models(loaded: &mut Loaded, commands: &mut CommandBuffer) {
    loaded.0.try_iter().for_each(|(entity, model)| commands.insert_one(entity, model));
}

/// An agent leaves once it has been seen at its goal.
fn leave(world: &World, commands: &mut CommandBuffer, arrivals: &mut Arrivals) {
    for (entity, position, goal, model) in &mut world.query::<(Entity, &Position, &Goal, &Model)>() {
        if position.0 == goal.0 {
            commands.despawn(entity);
            arrivals.agents += 1;
            arrivals.model_bytes += model.0.len();
        }
    }
}

#[vgjs::coro]
async fn stream_models(agents: Vec<Entity>, loaded: Sender<(Entity, Model)>) {
    let loaded = &loaded;
    // Sending fails only once the game has ended.
    let load = |entity| job!(async move { _ = loaded.send((entity, load_model(entity).await)) });
    join_all_limited(LOADS_AT_ONCE, agents.into_iter().map(load)).await;
}

/// The delay stands for a read from disk, during which no worker is held.
#[vgjs::coro]
async fn load_model(entity: Entity) -> Model {
    Delay::new(Duration::from_millis(3)).await;
    Model(par_map(0..1024_u32, |index| (index ^ entity.id()) as u8).await)
}

#[vgjs::main]
async fn main() {
    // hecs lends components through `&World`, and panics if two queries conflict. `reads` and `writes` keep them apart.
    let mut frame = Systems::new();
    frame.add(find_paths).writes::<Search>().reads::<Position>();
    frame.add(rest).writes::<Stamina>();
    frame.add(attach_models);
    frame.add(walk).writes::<Position>().writes::<Stamina>().reads::<Search>();
    frame.add(leave).reads::<Position>().reads::<Goal>().reads::<Model>();
    // `&mut World` waits for all that came before.
    frame.add(|commands: &mut CommandBuffer, world: &mut World| commands.run_on(world)).with_name("apply commands");

    let (mut world, map, mut commands) = (World::new(), Map::new(), CommandBuffer::new());
    let agent = |number| {
        let goal = (SIDE - 1, SIDE - 1 - number);
        (Position((0, number)), Goal(goal), Search::towards(goal), Stamina(0))
    };
    let agents = world.spawn_batch((0..AGENTS).map(agent)).collect();
    let (sender, receiver) = mpsc::channel();
    let streaming = spawn(stream_models(agents, sender).with_priority(Priority::Background));

    let (mut loaded, mut overruns, mut arrivals) = (Loaded(receiver), Overruns::default(), Arrivals::default());
    let mut frames = 0;
    while !world.is_empty() {
        frame.run((&mut world, &map, &mut commands, &mut loaded, &mut overruns, &mut arrivals)).await;
        frames += 1;
        // A game would wait for its display here.
        Delay::new(Duration::from_millis(1)).await;
    }
    streaming.await.expect("the models failed to load");
    assert_eq!((arrivals.agents, arrivals.model_bytes), (AGENTS, AGENTS as usize * 1024));

    if std::env::args().any(|argument| argument == "--dot") {
        print!("{}", frame.to_dot());
    } else {
        println!("{AGENTS} agents arrived in {frames} frames, and the searches ran out of time in {}", overruns.0);
    }
}
