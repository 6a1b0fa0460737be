//! The sets of systems that are timed, and each one as a serial loop, as `vgjs::Systems` and as a Bevy schedule.

use bevy_ecs::prelude::*;
use bevy_ecs::schedule::ScheduleConfigs;
use bevy_ecs::system::ScheduleSystem;

use crate::work::compute;

#[derive(Clone, Copy, PartialEq)]
pub enum Shape {
    /// No system takes anything.
    Free,
    /// All write one resource.
    Chained,
    /// Each writes one of twelve resources, and reads another.
    Random,
}

#[derive(Clone, Copy)]
pub struct Row {
    shape: Shape,
    pub systems: usize,
    /// What each system takes, or `None` for times that are spread evenly from 0 to 10 µs.
    micros: Option<u32>,
}

pub fn rows() -> Vec<(String, Row)> {
    let mut rows = Vec::new();
    for (name, shape) in [("free", Shape::Free), ("chained", Shape::Chained), ("random", Shape::Random)] {
        for systems in [10, 100, 1000] {
            for (time, micros) in [("0", Some(0)), ("1", Some(1)), ("10", Some(10)), ("0-10", None)] {
                rows.push((format!("{name}/{systems}x{time}us"), Row { shape, systems, micros }));
            }
        }
    }
    rows
}

#[derive(Clone, Copy)]
pub struct System {
    steps: u32,
    /// An index into [`KINDS`].
    kind: Option<usize>,
}

impl Row {
    pub fn draw(self, steps_per_microsecond: u32) -> Vec<System> {
        let mut state = 1_u64;
        let mut below = |end: u32| {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
            (state >> 33) as u32 % end
        };
        let system = |_| System {
            steps: self.micros.map_or(below(10 * steps_per_microsecond), |micros| micros * steps_per_microsecond),
            kind: match self.shape {
                Shape::Free => None,
                Shape::Chained => Some(0),
                Shape::Random => Some(below(KINDS.len() as u32) as usize),
            },
        };
        (0..self.systems).map(system).collect()
    }
}

/// The earlier systems that each must follow, with few that are implied by others.
fn predecessors(systems: &[System]) -> Vec<Vec<usize>> {
    let (mut writer, mut readers) = ([None; RESOURCES], [const { Vec::new() }; RESOURCES]);
    let earlier = |(index, system): (usize, &System)| {
        let Some(&Kind { written, read, .. }) = system.kind.map(|kind| &KINDS[kind]) else { return Vec::new() };
        let mut after = std::mem::take(&mut readers[written]);
        after.extend(writer[written].replace(index).filter(|_| after.is_empty()).into_iter().chain(writer[read]));
        readers[read].push(index);
        after.sort_unstable();
        after.dedup();
        after
    };
    systems.iter().enumerate().map(earlier).collect()
}

/// The part of the serial time that no schedule on two workers can beat: half, or the longest path.
pub fn ideal_share(systems: &[System]) -> f64 {
    let (mut ends, cost) = (Vec::<f64>::new(), |system: &System| f64::from(system.steps + 1));
    for (system, after) in systems.iter().zip(predecessors(systems)) {
        ends.push(cost(system) + after.iter().map(|&earlier| ends[earlier]).fold(0.0, f64::max));
    }
    (ends.into_iter().fold(0.0, f64::max) / systems.iter().map(cost).sum::<f64>()).max(0.5)
}

/// How often it has been written. Each has a cache line to itself, as in Bevy's world.
#[derive(Resource, Default)]
#[repr(align(64))]
pub struct Count<const N: usize>(u64);

const RESOURCES: usize = 12;

type Serial = Box<dyn FnMut(&mut Counts)>;

/// A signature, and how to make a system of it that takes so many steps.
struct Kind {
    written: usize,
    read: usize,
    serial: fn(u32) -> Serial,
    vgjs: fn(u32, &mut vgjs::Systems),
    bevy: fn(u32) -> ScheduleConfigs<ScheduleSystem>,
}

fn update<const W: usize, const R: usize>(steps: u32, written: &mut Count<W>, read: &Count<R>) {
    std::hint::black_box(read.0);
    compute(steps);
    written.0 += 1;
}

macro_rules! kinds {
    ($($w:tt: [$($r:tt)+])+) => {
        const KINDS: &[Kind] = &[$($(Kind {
            written: $w,
            read: $r,
            serial: |steps| Box::new(move |counts| update(steps, &mut counts.$w, &counts.$r)),
            vgjs: |steps, systems| _ = systems.add(move |w: &mut Count<$w>, r: &Count<$r>| update(steps, w, r)),
            bevy: |steps| (move |mut w: ResMut<Count<$w>>, r: Res<Count<$r>>| update(steps, &mut w, &r)).into_configs(),
        },)+)+];

        #[derive(Default)]
        pub struct Counts($(Count<$w>),+);

        impl Counts {
            pub fn resources(&mut self) -> impl vgjs::Resources {
                ($(&mut self.$w,)+)
            }

            pub fn writes(&self) -> u64 {
                0 $(+ self.$w.0)+
            }
        }

        fn new_world() -> World {
            let mut world = World::new();
            $(world.init_resource::<Count<$w>>();)+
            world
        }

        pub fn writes_in(world: &World) -> u64 {
            0 $(+ world.resource::<Count<$w>>().0)+
        }
    };
}
kinds!(0: [5 9] 1: [7 3] 2: [11 4] 3: [8 0] 4: [10 6] 5: [2 11] 6: [1 8] 7: [4 2] 8: [9 5] 9: [6 10] 10: [3 1] 11: [0 7]);

pub fn writes_in_a_run(systems: &[System]) -> u64 {
    systems.iter().filter(|system| system.kind.is_some()).count() as u64
}

pub fn serial(systems: &[System]) -> Vec<Serial> {
    let function = |&System { steps, kind }| match kind {
        Some(kind) => (KINDS[kind].serial)(steps),
        None => Box::new(move |_: &mut Counts| compute(steps)) as Serial,
    };
    systems.iter().map(function).collect()
}

pub fn vgjs(systems: &[System]) -> vgjs::Systems {
    let mut frame = vgjs::Systems::new();
    for &System { steps, kind } in systems {
        match kind {
            Some(kind) => (KINDS[kind].vgjs)(steps, &mut frame),
            None => _ = frame.add(move || compute(steps)),
        }
    }
    frame
}

/// Unless it `is_ordered`, Bevy may run systems that conflict in either order.
pub fn bevy(systems: &[System], is_ordered: bool) -> (World, Schedule) {
    #[derive(SystemSet, Clone, Debug, PartialEq, Eq, Hash)]
    struct Place(usize);

    let mut schedule = Schedule::default();
    for (index, (&System { steps, kind }, after)) in systems.iter().zip(predecessors(systems)).enumerate() {
        let mut system = match kind {
            Some(kind) => (KINDS[kind].bevy)(steps),
            None => (move || compute(steps)).into_configs(),
        };
        if is_ordered {
            system = after.into_iter().fold(system.in_set(Place(index)), |it, earlier| it.after(Place(earlier)));
        }
        schedule.add_systems(system);
    }
    (new_world(), schedule)
}
