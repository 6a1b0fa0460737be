//! The programs that are timed. They are plain Bevy, and know nothing of vgjs.

use bevy_app::{App, Update};
use bevy_ecs::prelude::*;
use bevy_tasks::AsyncComputeTaskPool;
use bevy_tasks::futures_lite::future::yield_now;
use bevy_transform::prelude::*;

use crate::work::compute;

/// Runs one frame.
pub type Frame = Box<dyn FnMut()>;

/// A program to time.
pub struct Row {
    pub name: String,
    /// Sets the program up, given the steps of work that take a microsecond.
    pub build: Box<dyn Fn(u32) -> Frame>,
}

/// How the names of whole apps begin. They are left out of the mean.
pub const APP: &str = "app/";

pub fn all() -> Vec<Row> {
    let mut rows = vec![
        Row { name: format!("{APP}100x1us"), build: Box::new(app) },
        Row { name: format!("{APP}100x1us+load"), build: Box::new(app_beside_load) },
    ];
    for (access, conflicting) in [("free", false), ("conflicting", true)] {
        for systems in [3, 100, 1000] {
            for micros in [0, 1, 10] {
                rows.push(Row {
                    name: format!("{access}/{systems}x{micros}us"),
                    build: Box::new(move |steps| schedule(systems, micros * steps, conflicting)),
                });
            }
        }
    }
    for entities in [1000, 100_000] {
        rows.push(Row { name: format!("par_iter/{entities}"), build: Box::new(move |_| par_iter(entities)) });
    }
    for (roots, depth) in [(10, 3), (100, 4)] {
        let entities = roots * (0..=depth).map(|level| FAN_OUT.pow(level)).sum::<usize>();
        rows.push(Row { name: format!("transforms/{entities}"), build: Box::new(move |_| transforms(roots, depth)) });
    }
    rows
}

/// An app with the `TaskPoolPlugin` that every Bevy app has. The pools exist by now, and it uses them.
fn new_app() -> App {
    let mut app = App::new();
    app.add_plugins(bevy_app::TaskPoolPlugin::default());
    app
}

fn app(steps: u32) -> Frame {
    let mut app = new_app();
    for _ in 0..100 {
        app.add_systems(Update, move || compute(steps));
    }
    Box::new(move || app.update())
}

/// The same app, while four endless async-compute tasks each work for 5 ms between awaits.
fn app_beside_load(steps: u32) -> Frame {
    let load = [(); 4].map(|()| {
        AsyncComputeTaskPool::get().spawn(async move {
            loop {
                compute(5000 * steps);
                yield_now().await;
            }
        })
    });
    let mut frame = app(steps);
    Box::new(move || {
        // The tasks are cancelled when this closure is dropped.
        let _load = &load;
        frame();
    })
}

#[derive(Resource, Default)]
struct Runs(u64);

/// Conflicting systems all write one resource, so that they run one at a time.
fn schedule(systems: u32, steps: u32, conflicting: bool) -> Frame {
    let (mut world, mut schedule) = (World::new(), Schedule::default());
    world.init_resource::<Runs>();
    for _ in 0..systems {
        if conflicting {
            schedule.add_systems(move |mut runs: ResMut<Runs>| {
                compute(steps);
                runs.0 += 1;
            });
        } else {
            schedule.add_systems(move || compute(steps));
        }
    }
    Box::new(move || {
        schedule.run(&mut world);
        let runs = std::mem::take(&mut world.resource_mut::<Runs>().0);
        assert_eq!(runs, if conflicting { systems.into() } else { 0 });
    })
}

fn par_iter(entities: usize) -> Frame {
    let (mut world, mut schedule) = (World::new(), Schedule::default());
    world.spawn_batch((0..entities).map(|index| Transform::from_xyz(index as f32, 0.0, 0.0)));
    schedule.add_systems(|mut bodies: Query<&mut Transform>| {
        bodies.par_iter_mut().for_each(|mut body| {
            body.rotate_y(0.01);
            body.rotation = body.rotation.normalize();
            let forward = body.forward();
            body.translation += forward * 0.1;
        });
    });
    Box::new(move || schedule.run(&mut world))
}

const FAN_OUT: usize = 4;

/// Trees whose roots all move each frame, so that every `GlobalTransform` is computed again.
fn transforms(roots: usize, depth: u32) -> Frame {
    fn grow(world: &mut World, parent: Entity, depth: u32) {
        for index in (0..FAN_OUT).filter(|_| depth > 0) {
            let child = world.spawn((Transform::from_xyz(index as f32, 1.0, 0.0), ChildOf(parent))).id();
            grow(world, child, depth - 1);
        }
    }
    let mut app = new_app();
    app.add_plugins(TransformPlugin);
    for _ in 0..roots {
        let root = app.world_mut().spawn(Transform::IDENTITY).id();
        grow(app.world_mut(), root, depth);
    }
    app.add_systems(Update, |mut roots: Query<&mut Transform, Without<ChildOf>>| {
        roots.iter_mut().for_each(|mut root| root.translation.x += 1.0);
    });
    Box::new(move || app.update())
}
