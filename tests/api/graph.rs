//! Job graphs.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use vgjs::{Graph, NodeId};

use crate::support::*;

type Order = Log<&'static str>;

fn add(graph: &mut Graph<Order>, name: &'static str, after: &[NodeId]) -> NodeId {
    graph.add(name, after, move |order| order.push(name))
}

/// Counts a run of node `index`, and checks that the nodes that it follows are one run ahead.
#[coro]
async fn checked(runs: &[AtomicUsize], index: usize, after: Vec<usize>) {
    yield_now().await;
    check(runs, index, &after);
}

fn check(runs: &[AtomicUsize], index: usize, after: &[usize]) {
    assert!(after.iter().all(|&earlier| runs[earlier].load(Relaxed) == runs[index].load(Relaxed) + 1));
    runs[index].fetch_add(1, Relaxed);
}

#[test]
fn every_node_runs_once_a_run_after_those_that_it_follows() {
    const NODES: usize = 300;
    let shapes: [fn(usize) -> Vec<usize>; 4] = [
        |_| Vec::new(),
        |node| node.checked_sub(1).into_iter().collect(),
        |node| (0..if node == NODES - 1 { node } else { node.min(1) }).collect(),
        |node| [7, 31, 31, 57].iter().filter(|_| node >= 20).map(|step| (node * step + 3) % (node / 20 * 20)).collect(),
    ];
    ALL.run(move |rt| {
        for shape in shapes {
            let (mut graph, mut ids) = (Graph::<Vec<AtomicUsize>>::new(), Vec::new());
            for index in 0..NODES {
                let after = shape(index);
                let earlier: Vec<_> = after.iter().map(|&node| ids[node]).collect();
                ids.push(match index % 3 {
                    0 => graph.add_coro("coroutine", &earlier, move |runs| checked(runs, index, after.clone())),
                    _ => graph.add("closure", &earlier, move |runs| check(runs, index, &after)),
                });
            }
            let [a, b] = [(); 2].map(|()| (0..NODES).map(|_| AtomicUsize::new(0)).collect());
            (0..3).for_each(|_| _ = rt.block_on((graph.run(&a), graph.run(&b))));
            assert!(a.iter().chain(&b).all(|runs| runs.load(Relaxed) == 3));
        }
    });
}

#[test]
fn a_node_finishes_with_what_it_scheduled_and_nodes_can_be_added_between_runs() {
    ALL.run(|rt| {
        let (mut graph, order) = (Graph::<Order>::default(), log());
        rt.block_on(graph.run(&order));
        let first = graph.add("first", &[], |&order| schedule(Kind::Coroutine.job(move || order.push("child"))));
        rt.block_on(graph.run(&order));
        add(&mut graph, "second", &[first]);
        rt.block_on(graph.run(&order));
        assert_eq!(order.take(), ["child", "child", "second"]);
    });
}

#[test]
fn a_ready_node_does_not_wait_for_an_unrelated_one() {
    PARALLEL.run(|rt| {
        let mut graph = Graph::<Counter>::new();
        let root = graph.add("root", &[], |_| ());
        graph.add("slow", &[root], |ended| ended.wait_for(1));
        let fast = graph.add("fast", &[root], |_| ());
        graph.add("end", &[fast], |ended| ended.add());
        for ended in counters::<10>() {
            rt.block_on(graph.run(&ended));
            assert_eq!(ended.get(), 1);
        }
    });
}

#[test]
fn the_longest_path_starts_first_unless_a_priority_says_otherwise() {
    SOLE.run(|rt| {
        let (mut graph, order) = (Graph::new(), log());
        let short = add(&mut graph, "short", &[]);
        let long = add(&mut graph, "long", &[]);
        add(&mut graph, "tail", &[long]);
        rt.block_on(graph.run(&order));
        assert_eq!(order.take()[0], "long");
        graph.set_priority(short, Priority::High);
        rt.block_on(graph.run(&order));
        assert_eq!(order.take(), ["short", "long", "tail"]);
    });
}

#[test]
fn a_ready_node_is_not_hidden_behind_one_that_has_always_been_quick() {
    PARALLEL.run(|rt| {
        let mut graph = Graph::<Option<Counter>>::new();
        for number in 0..2 {
            graph.add(format!("node {number}"), &[], |meeting| meeting.iter().for_each(|it| it.meet(2)));
        }
        for meeting in counters::<5>() {
            (0..10).for_each(|_| rt.block_on(graph.run(&None)));
            rt.block_on(graph.run(&Some(meeting)));
        }
    });
}

#[test]
fn a_node_that_waits_for_an_unrelated_one_ends_though_worker_0_is_kept_for_what_follows_it() {
    #[coro]
    async fn wait(signal: &Counter) {
        signal.reaches(1).await;
    }
    ALL.run(|rt| {
        let mut graph = Graph::new();
        let waited = graph.add_coro("wait", &[], wait);
        let bound = graph.add("bound", &[waited], |_| ());
        graph.set_thread(bound, 0);
        graph.add("signal", &[], |signal| signal.add());
        let release = rt.occupy(1..rt.setup.threads);
        rt.block_on(graph.run(&counters::<1>()[0]));
        release.add();
    });
}

#[test]
fn a_bound_node_runs_on_its_worker() {
    ALL.run(|rt| {
        let (mut graph, places, mut previous) = (Graph::<Log<usize>>::new(), log(), None);
        for worker in 0..rt.setup.threads {
            let node = graph.add("bound", previous.as_slice(), |places| places.push(here()));
            graph.set_thread(node, worker);
            previous = Some(node);
        }
        rt.block_on(graph.run(&places));
        assert!(places.take().into_iter().eq(0..rt.setup.threads));
        graph.set_thread(previous.unwrap(), 99);
        assert_panics("no worker 99", || rt.block_on(graph.run(&places)));
    });
}

#[test]
fn a_panic_stops_only_its_dependents_and_the_graph_runs_again() {
    ALL.run(|rt| {
        let (mut graph, order, [runs]) = (Graph::new(), log(), counters());
        let flaky = graph.add("flaky", &[], move |_| {
            runs.add();
            if runs.get() == 1 {
                fail("node");
            }
        });
        let other = add(&mut graph, "other", &[]);
        let both = add(&mut graph, "both", &[flaky, other]);
        add(&mut graph, "last", &[both]);
        add(&mut graph, "unrelated", &[other]);
        assert_eq!(panic_of(|| rt.block_on(graph.run(&order))), "node");
        assert_eq!(order.take(), ["other", "unrelated"]);
        rt.block_on(graph.run(&order));
        assert_eq!(order.take_sorted(), ["both", "last", "other", "unrelated"]);
    });
}

#[test]
fn a_cancelled_run_leaves_the_graph_usable() {
    #[coro]
    async fn gate(go: &[Counter; 3]) {
        go[0].add();
        go[1].reaches(1).await;
    }
    ALL.run(|rt| {
        let mut graph = Graph::new();
        let first = [graph.add_coro("gate", &[], gate), graph.add("free", &[], |_| ())];
        graph.add("after", &first, |context| context[2].add());
        let (graph, context @ [started, go, ran]) = (keep(graph), keep(counters()));
        let run = rt.spawn(graph.run(context));
        rt.block_on(started.reaches(1));
        run.cancel();
        assert_cancelled(run);
        go.add();
        rt.block_on(graph.run(context));
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn a_node_of_another_graph_is_refused() {
    let (mut graph, mut other) = (Graph::new(), Graph::new());
    add(&mut graph, "own", &[]);
    let foreign = add(&mut other, "foreign", &[]);
    assert_panics("another graph", || add(&mut graph, "late", &[foreign]));
    assert_panics("another graph", || graph.set_thread(foreign, 0));
    assert_panics("another graph", || graph.set_priority(foreign, Priority::High));
}

#[test]
fn to_dot_draws_each_edge_once_and_escapes_names() {
    let mut graph = Graph::new();
    let first = add(&mut graph, "say \"hi\"\\\n", &[]);
    add(&mut graph, "next", &[first, first]);
    let lines = ["digraph {", r#"n0 [label="say \"hi\"\\\n"];"#, r#"n1 [label="next"];"#, "n0 -> n1;", "}"];
    assert_eq!(graph.to_dot().lines().map(str::trim).collect::<Vec<_>>(), lines);
}

#[test]
fn to_dot_shows_the_times_and_the_critical_path_after_a_run() {
    ONCE.run(|rt| {
        let mut graph = Graph::new();
        let first = graph.add("first", &[], |()| ());
        let slow = graph.add("slow", &[first], |()| std::thread::sleep(std::time::Duration::from_millis(2)));
        let unrelated = graph.add("unrelated", &[], |()| ());
        graph.add("last", &[first, slow, unrelated], |()| ());
        // A hitch may make any node the slowest, until later runs outweigh it.
        let critical = |dot: &str| -> Vec<String> {
            let lines = dot.lines().filter(|line| line.contains("color=red"));
            lines.map(|line| line.split('[').next().unwrap().trim().to_owned()).collect()
        };
        while critical(&graph.to_dot()) != ["n0", "n1", "n0 -> n1", "n3", "n1 -> n3"] {
            rt.block_on(graph.run(&()));
        }
        let dot = graph.to_dot();
        let time = dot.split_once(r"slow\n").unwrap().1.split_once('"').unwrap().0;
        assert!(time.strip_suffix("ms").is_none_or(|millis| millis.parse::<f64>().unwrap() >= 2.0), "{dot}");
        assert!(time.ends_with('s') && !time.ends_with("µs") && !time.ends_with("ns"), "{dot}");
    });
}
