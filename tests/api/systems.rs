//! `Systems`: order from signatures, the errors, and random sets against their serial run.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::support::*;

#[derive(Debug, Default, PartialEq)]
struct Number<const N: usize>(u64);
type A = Number<0>;
type B = Number<1>;
type C = Number<2>;

fn edges(systems: &Systems) -> Vec<String> {
    let dot = systems.to_dot();
    dot.lines().filter(|line| line.contains("->")).map(|line| line.trim().replace(['"', ';'], "")).collect()
}

#[test]
fn functions_closures_and_coroutines_take_their_resources_by_type() {
    fn double(a: &mut A) {
        a.0 *= 2;
    }
    #[coro]
    async fn spread(values: &mut [u64], a: &A, again: &A) {
        par_for_each(values, |value| *value += a.0 + again.0).await;
    }
    #[coro]
    async fn without_parameters() {
        yield_now().await;
    }
    ALL.run(|rt| {
        let (mut frame, mut runs) = (Systems::default(), 0);
        rt.block_on(frame.run(()));
        frame.add(double);
        frame.add(spread);
        frame.add(without_parameters);
        // A `Cell` is not `Sync`, so it can only be written.
        frame.add(move |total: &mut Cell<u64>, values: &[u64], text: &str| {
            runs += 1;
            total.set(values.iter().sum::<u64>() + text.len() as u64 * runs);
        });
        let (mut a, mut values, mut total) = (Number::<0>(1), vec![0_u64; 100], Cell::new(0_u64));
        rt.block_on(frame.run((&mut a, &mut values[..], &mut total, "abc")));
        assert_eq!(total.get(), 403);
        rt.block_on(frame.run((("abc", &"unused"), (&mut total, (&mut values[..],)), &mut a)));
        assert_eq!(total.get(), 1206);
    });
}

#[test]
fn a_system_takes_twelve_references() {
    macro_rules! twelve {
        ($($name:ident $n:literal)+) => {{
            #[coro]
            #[allow(clippy::too_many_arguments)]
            async fn sum(total: &mut A, $($name: &Number<$n>),+) {
                total.0 += 0 $(+ $name.0)+;
            }
            let (mut frame, mut total) = (Systems::new(), A::default());
            frame.add(sum);
            frame.add(|total: &mut A, $($name: &Number<$n>),+| total.0 += 0 $(+ $name.0)+);
            Runtime::builder().num_threads(2).build().unwrap().block_on(frame.run(($(&Number::<$n>($n),)+ &mut total)));
            total.0
        }};
    }
    assert_eq!(twelve!(a 1 b 2 c 3 d 4 e 5 f 6 g 7 h 8 i 9 j 10 k 11), 132);
}

#[test]
fn readers_of_one_resource_and_writers_of_different_ones_run_at_once() {
    PARALLEL.run(|rt| {
        let mut frame = Systems::new();
        frame.add(|meeting: &Counter, _: &mut A| meeting.meet(2));
        frame.add(|meeting: &Counter, _: &mut B| meeting.meet(2));
        for meeting in counters::<10>() {
            rt.block_on(frame.run((&meeting, &mut A::default(), &mut B::default())));
        }
    });
}

#[test]
fn each_edge_names_the_resources_behind_it() {
    let mut frame = Systems::new();
    frame.add(|_: &mut u8, _: &mut Vec<Option<String>>| ());
    frame.add(|_: &u8, _: &Vec<Option<String>>| ());
    frame.add(|_: &u8| ()).reads::<u8>().writes::<char>();
    frame.add(|_: &u8| ()).writes::<u8>().reads::<u8>();
    frame.add(|| ()).reads::<char>();
    let expected = [
        "n0 -> n1 [label=u8, Vec<Option<String>>]",
        "n0 -> n2 [label=u8]",
        "n0 -> n3 [label=u8]",
        "n1 -> n3 [label=u8]",
        "n2 -> n3 [label=u8]",
        "n2 -> n4 [label=char]",
    ];
    assert_eq!(edges(&frame), expected);
}

#[test]
fn five_thousand_systems_over_two_hundred_resources_have_at_most_two_edges_an_access() {
    fn order<const N: usize>(system: vgjs::SystemBuilder<'_>, writes: bool) -> vgjs::SystemBuilder<'_> {
        if writes { system.writes::<Number<N>>() } else { system.reads::<Number<N>>() }
    }
    macro_rules! table {
        ($($tens:literal)+) => { [$(table!(@ $tens: 0 1 2 3 4 5 6 7 8 9)),+].concat() };
        (@ $tens:literal: $($units:literal)+) => { [$(order::<{ 10 * $tens + $units }> as Order),+] };
    }
    type Order = for<'a> fn(vgjs::SystemBuilder<'a>, bool) -> vgjs::SystemBuilder<'a>;
    ONCE.run(|rt| {
        let resources = table!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19);
        let (mut frame, mut random, runs) = (Systems::new(), Random(1), AtomicU64::new(0));
        for _ in 0..5000 {
            let system = frame.add(|runs: &AtomicU64| _ = runs.fetch_add(1, Relaxed));
            (0..4).fold(system, |system, _| resources[random.below(200)](system, random.below(4) == 0));
        }
        assert!((5000..=2 * 4 * 5000).contains(&edges(&frame).len()));
        rt.block_on(frame.run(&runs));
        assert_eq!(runs.into_inner(), 5000);
    });
}

#[test]
fn a_system_is_named_after_its_function_or_its_line() {
    fn physics() {}
    let mut frame = Systems::new();
    frame.add(physics);
    let (_, line) = (frame.add(|| ()), line!());
    frame.add(physics).with_name(format!("level {}", 3));
    let closure = format!("{}:{line}", file!());
    assert_eq!(format!("{frame:?}"), format!("Systems({:?})", ["physics", &closure, "level 3"]));
}

#[test]
fn wrong_resources_are_named_before_anything_runs() {
    fn physics(_: &mut A, _: &B) {}
    ONCE.run(|rt| {
        let (mut frame, [ran]) = (Systems::new(), counters());
        frame.add(move || ran.add());
        frame.add(physics);
        let (mut a, b) = (A::default(), B::default());
        let missing = "system `physics` takes `&Number<1>`, which `run` was not given";
        assert_panics(missing, || rt.block_on(frame.run(&mut a)));
        let shared = "system `physics` writes `Number<0>`, but `run` was given `&Number<0>`: give it `&mut Number<0>`";
        assert_panics(shared, || rt.block_on(frame.run((&a, &b))));
        let twice = "`Number<1>`, which system `physics` takes, is given to `run` twice";
        assert_panics(twice, || rt.block_on(frame.run((&mut a, &b, (&b,)))));
        assert_eq!(ran.get(), 0);

        rt.block_on(frame.run((&mut a, &b)));
        frame.add(|_: &C| ()).with_name("late");
        assert_panics("system `late` takes `&Number<2>`", || rt.block_on(frame.run((&mut a, &b))));
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn a_signature_that_writes_a_type_and_takes_it_again_is_refused() {
    fn swap(_: &mut A, _: &mut A) {}
    let mut frame = Systems::new();
    assert_panics("system `swap` takes `Number<0>` twice, and writes it: take one `&mut", || _ = frame.add(swap));
    assert_panics("takes `Number<0>` twice", || _ = frame.add(|_: &A, _: &B, _: &mut A| ()));
    assert_eq!(format!("{frame:?}"), "Systems([])");
}

#[test]
fn options_hold_for_closures_and_coroutines() {
    #[coro]
    async fn place(places: &mut Vec<usize>) {
        yield_now().await;
        places.push(here());
    }
    ALL.run(|rt| {
        let (mut frame, mut places) = (Systems::new(), Vec::<usize>::new());
        for worker in 0..rt.setup.threads {
            frame.add(|places: &mut Vec<usize>| places.push(here())).on_thread(worker);
            frame.add(place).on_thread(worker).with_priority(Priority::High);
        }
        rt.block_on(frame.run(&mut places));
        assert!(places.iter().copied().eq((0..rt.setup.threads).flat_map(|worker| [worker; 2])));
        frame.add(|| ()).on_thread(99);
        assert_panics("no worker 99", || rt.block_on(frame.run(&mut places)));
    });
}

#[test]
fn a_panic_stops_only_the_systems_that_must_wait_for_it() {
    #[coro]
    async fn flaky(a: &mut A) {
        a.0 += 1;
        (
            || {
                if a.0 == 1 {
                    fail("system")
                }
            },
            || (),
        )
            .await;
    }
    ALL.run(|rt| {
        let (mut frame, mut all) = (Systems::new(), <(A, B, C)>::default());
        frame.add(flaky);
        frame.add(|a: &A, b: &mut B| b.0 += a.0).on_thread(0);
        frame.add(|c: &mut C| c.0 += 1);
        assert_eq!(panic_of(|| rt.block_on(frame.run((&mut all.0, &mut all.1, &mut all.2)))), "system");
        assert_eq!(all, (Number(1), Number(0), Number(1)));
        rt.block_on(frame.run((&mut all.0, &mut all.1, &mut all.2)));
        assert_eq!(all, (Number(2), Number(2), Number(2)));
    });
}

#[test]
fn a_cancelled_run_ends_its_systems_before_their_resources_go() {
    struct Probe(Vec<u8>, [Counter; 2]);
    #[coro]
    async fn stuck(probe: &mut Probe) {
        let [started, dropped] = probe.1;
        hang(started, OnDrop(|| (probe.0.push(1), dropped.add()).1)).await;
    }
    #[coro]
    async fn owner(counters: [Counter; 2]) {
        let (mut frame, mut probe) = (Systems::new(), Box::new(Probe(Vec::new(), counters)));
        frame.add(stuck);
        frame.add(|_: &Probe| panic!("this follows a system that never ends"));
        frame.run(&mut *probe).await;
    }
    ALL.run(|rt| {
        let counters @ [started, dropped] = counters();
        let run = rt.spawn(owner(counters));
        rt.block_on(started.reaches(1));
        run.cancel();
        assert_cancelled(run);
        assert_eq!(dropped.get(), 1);
    });
}

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % end
    }
}

/// A resource whose every write moves it to new memory, so that a sanitizer would see a reader that overlapped.
#[derive(Clone, Debug, Default, PartialEq)]
struct History<const N: usize>(Box<u64>);

#[derive(Clone, Debug, Default, PartialEq)]
struct World(History<0>, History<1>, History<2>, History<3>, History<4>);

/// Order matters to the result, and some calls take long enough to be shared.
fn mix(old: u64, inputs: [&u64; 2], salt: u64) -> Box<u64> {
    jitter(old as usize);
    Box::new([*inputs[0], *inputs[1], salt].iter().fold(old, |hash, it| (hash ^ it).wrapping_mul(0x100_0000_01b3)))
}

#[coro]
async fn forking<const W: usize, const R: usize, const S: usize>(w: &mut History<W>, r: &History<R>, s: &History<S>) {
    let (first, second) = (|| *r.0, Kind::Coroutine.job(|| *s.0)).await;
    w.0 = mix(*w.0, [&first, &second], 0);
}

type Serial = Box<dyn FnMut(&mut World)>;

/// Adds a system that writes one resource, and reads or writes two others. Gives the same as a plain function.
macro_rules! shapes {
    ($(($w:tt $r:tt $s:tt))+) => {
        [$(|frame, random| {
            let (mut salt, kind) = (random.below(1000) as u64, random.below(3));
            let mut reading = move |w: &mut History<$w>, r: &History<$r>, s: &History<$s>| {
                salt += 1;
                w.0 = mix(*w.0, [&r.0, &s.0], salt);
            };
            let writing = |r: &mut History<$r>, s: &History<$s>, w: &mut History<$w>| {
                (w.0, r.0) = (mix(*w.0, [&r.0, &s.0], 0), mix(*r.0, [&w.0, &s.0], 1));
            };
            match kind {
                0 => (frame.add(reading), Box::new(move |it| reading(&mut it.$w, &it.$r, &it.$s))),
                1 => (frame.add(writing), Box::new(move |it| writing(&mut it.$r, &it.$s, &mut it.$w))),
                _ => (frame.add(forking::<$w, $r, $s>), Box::new(|it| it.$w.0 = mix(*it.$w.0, [&it.$r.0, &it.$s.0], 0))),
            }
        }),+]
    };
}

#[test]
fn random_sets_of_systems_equal_their_serial_run() {
    type Shape = for<'a> fn(&'a mut Systems, &mut Random) -> (vgjs::SystemBuilder<'a>, Serial);
    const SHAPES: [Shape; 8] = shapes!((0 3 4) (1 3 4) (2 3 4) (0 1 4) (1 2 3) (2 4 0) (3 4 2) (4 0 1));
    Setups(&[1, 2, 3, 8, 32], &[false, true]).run(|rt| {
        for seed in 0..12 {
            let (mut frame, mut serial, mut random) = (Systems::new(), Vec::new(), Random(seed));
            let (mut world, mut expected) = (World::default(), World::default());
            // The first three shapes share only what they read, so sets with few shapes are wide.
            let shapes = 3 + random.below(6);
            for run in 0..6 {
                for _ in 0..[random.below(80), 0, 0][run % 3] {
                    let (system, function) = SHAPES[random.below(shapes)](&mut frame, &mut random);
                    match random.below(16) {
                        0 => system.on_thread(0),
                        1 => system.on_thread(random.below(rt.setup.threads)),
                        2 => system.with_priority([Priority::High, Priority::Background][random.below(2)]),
                        3 => system.reads::<A>(),
                        4 => system.writes::<A>(),
                        _ => system,
                    };
                    serial.push(function);
                }
                rt.block_on(frame.run((&mut world.4, &mut world.0, (&mut world.2, &mut world.1), &mut world.3)));
                serial.iter_mut().for_each(|function| function(&mut expected));
                assert_eq!(world, expected, "seed {seed}, run {run}");
            }
        }
    });
}
