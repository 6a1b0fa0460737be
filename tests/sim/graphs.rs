//! Graphs and systems are scheduled by their measured times.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::time::Duration;

use vgjs::prelude::*;
use vgjs::{Graph, SystemBuilder, sim};

use crate::support::*;

struct Random(u64);

impl Random {
    fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % end
    }
}

fn time(call: impl FnOnce()) -> Duration {
    let start = sim::now();
    call();
    sim::now() - start
}

/// Systems that each write one of 200 resources and read two.
#[derive(Clone, Copy, Debug)]
struct Set {
    systems: usize,
    /// Times go from this to 256 times as much, and each doubling is as likely as the next.
    shortest_us: u64,
    seed: u64,
}

struct Drawn {
    cost: Duration,
    written: usize,
    read: [usize; 2],
}

impl Set {
    fn draw(self) -> Vec<Drawn> {
        let mut random = Random(self.seed);
        let system = |_| Drawn {
            cost: us(self.shortest_us).mul_f64((random.below(800) as f64 / 100.0).exp2()),
            written: random.below(200),
            read: [(); 2].map(|()| random.below(200)),
        };
        (0..self.systems).map(system).collect()
    }
}

fn build(drawn: &[Drawn]) -> Systems {
    struct Resource<const N: usize>;
    fn order<const N: usize>(system: SystemBuilder<'_>, writes: bool) -> SystemBuilder<'_> {
        if writes { system.writes::<Resource<N>>() } else { system.reads::<Resource<N>>() }
    }
    type Order = for<'a> fn(SystemBuilder<'a>, bool) -> SystemBuilder<'a>;
    macro_rules! table {
        ($($tens:literal)+) => { [$(table!(@ $tens: 0 1 2 3 4 5 6 7 8 9)),+].concat() };
        (@ $tens:literal: $($units:literal)+) => { [$(order::<{ 10 * $tens + $units }> as Order),+] };
    }
    let (resources, mut frame) = (table!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19), Systems::new());
    for &Drawn { cost, written, read } in drawn {
        let system = resources[written](frame.add(move || sim::work(cost)), true);
        read.iter().fold(system, |system, &resource| resources[resource](system, false));
    }
    frame
}

/// The time of a schedule with no overhead, in which a free core takes the ready system with the longest path ahead.
fn longest_path_first(drawn: &[Drawn], cores: usize) -> Duration {
    let uses = |system: &Drawn, resource| system.written == resource || system.read.contains(&resource);
    let conflict = |a: usize, b: usize| uses(&drawn[a], drawn[b].written) || uses(&drawn[b], drawn[a].written);
    let later: Vec<Vec<_>> =
        (0..drawn.len()).map(|a| (a + 1..drawn.len()).filter(|&b| conflict(a, b)).collect()).collect();
    let (mut path, mut missing) = (vec![Duration::ZERO; drawn.len()], vec![0; drawn.len()]);
    for system in (0..drawn.len()).rev() {
        path[system] = drawn[system].cost + later[system].iter().map(|&next| path[next]).max().unwrap_or_default();
        later[system].iter().for_each(|&next| missing[next] += 1);
    }
    let mut ready: BinaryHeap<_> = (0..drawn.len()).filter(|&it| missing[it] == 0).map(|it| (path[it], it)).collect();
    let (mut running, mut now) = (BinaryHeap::new(), Duration::ZERO);
    loop {
        while let Some((_, system)) = (running.len() < cores).then(|| ready.pop()).flatten() {
            running.push(Reverse((now + drawn[system].cost, system)));
        }
        let Some(Reverse((end, ended))) = running.pop() else { return now };
        now = end;
        for &next in &later[ended] {
            missing[next] -= 1;
            ready.extend((missing[next] == 0).then_some((path[next], next)));
        }
    }
}

#[test]
fn random_sets_with_skewed_times_keep_up_with_a_longest_path_first_schedule() {
    let sizes = pairs(&[50, 200, 1000], &[2, 10]);
    let sets =
        pairs(&sizes, &[1, 2]).into_iter().map(|((systems, shortest_us), seed)| Set { systems, shortest_us, seed });
    judge_with_seeds(1, &[3, 8, 16, 32], &sets.collect::<Vec<_>>(), |workers, set| {
        let (runtime, drawn) = (with_caller(workers), set.draw());
        let mut frame = build(&drawn);
        let times: Vec<_> = (0..5).map(|_| time(|| runtime.block_on(frame.run(())))).collect();
        let ratio = times[2..].iter().max().unwrap().div_duration_f64(longest_path_first(&drawn, workers));
        [at_most("the slowest of runs 3 to 5, over that schedule", ratio, if workers <= 16 { 1.1 } else { 1.15 })]
    });
}

#[test]
fn a_node_that_turns_long_soon_starts_first_and_one_hitch_changes_nothing() {
    judge(SEVERAL, &[()], |workers, ()| {
        // Whichever node is long takes as much as each worker's share of the others.
        let (runtime, mut graph, nodes) = (with_caller(workers), Graph::new(), 10 * (workers - 1) + 1);
        for node in 0..nodes {
            graph.add("node", &[], move |&long: &usize| sim::work(if node == long { ms(10) } else { ms(1) }));
        }
        let run = |long: usize| time(|| runtime.block_on(graph.run(&long)));
        let [_, learnt, _, _, after_hitch, _, _, relearnt] =
            [nodes - 1, nodes - 1, nodes - 1, 0, nodes - 1, 1, 1, 1].map(run);
        [("the second run", learnt), ("the run after a hitch", after_hitch), ("the third run of a change", relearnt)]
            .map(|(what, time)| at_most(what, time, us(10_500)))
    });
}

#[test]
fn worker_0_is_free_when_a_node_that_is_bound_to_it_becomes_ready() {
    judge(SEVERAL, &["any worker", "worker 1"], |workers, drawn_on| {
        let (runtime, mut graph, presented) = (with_caller(workers), Graph::new(), shared::<Events>());
        for _ in 0..2 * workers {
            graph.add("unrelated", &[], |()| sim::work(ms(8)));
        }
        let drawn = graph.add("draw", &[], |()| sim::work(ms(2)));
        if drawn_on == "worker 1" {
            graph.set_thread(drawn, 1);
        }
        let present = graph.add("present", &[drawn], |()| presented.note());
        graph.set_thread(present, 0);
        (0..3).for_each(|_| runtime.block_on(graph.run(&())));
        let start = sim::now();
        let whole = time(|| runtime.block_on(graph.run(&())));
        [at_most("time until present", presented.since(start, 4), us(2300)), at_most("the run", whole, us(18_500))]
    });
}

#[test]
fn worker_0_runs_what_fits_before_its_bound_node() {
    judge(&[2], &[us(100), ms(2)], |workers, cost| {
        let (runtime, mut graph) = (with_caller(workers), Graph::new());
        let drawn = graph.add("draw", &[], |()| sim::work(ms(10)));
        let present = graph.add("present", &[drawn], |()| ());
        graph.set_thread(drawn, 1);
        graph.set_thread(present, 0);
        for _ in 0..ms(8).as_micros() / cost.as_micros() {
            graph.add("unrelated", &[], move |()| sim::work(cost));
        }
        runtime.block_on(graph.run(&()));
        [at_most("the second run", time(|| runtime.block_on(graph.run(&()))), us(10_200))]
    });
}

#[test]
fn tiny_nodes_stay_on_one_worker_until_one_of_them_stalls() {
    judge(SEVERAL, &[()], |workers, ()| {
        let (runtime, mut graph, moved) = (with_caller(workers), Graph::new(), shared::<Events>());
        for node in 0..1000 {
            graph.add("tiny", &[], move |&stalls: &bool| {
                sim::work(if stalls && node % 500 == 100 { ms(5) } else { Duration::from_nanos(50) });
                (vgjs::current_thread_index() != Some(0)).then(|| moved.note());
            });
        }
        (0..5).for_each(|_| runtime.block_on(graph.run(&false)));
        let before = moved.count();
        (0..10).for_each(|_| runtime.block_on(graph.run(&false)));
        [
            at_most("nodes that moved in ten runs", moved.count() - before, 0),
            at_most("a run with two stalls of 5 ms", time(|| runtime.block_on(graph.run(&true))), us(5500)),
        ]
    });
}
