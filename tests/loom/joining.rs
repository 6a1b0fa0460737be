//! A parent goes on once, after all its children, and sees what they wrote.

use std::panic::resume_unwind;

use vgjs::blocking;
use vgjs::prelude::*;

use crate::support::{Data, Gate, asleep, end, model, seated};

#[coro]
async fn fork(a: &Data, b: &Data) -> (u32, u32) {
    b.bump();
    (|| a.bump(), || b.bump()).await;
    (a.get(), b.get())
}

#[test]
fn a_child_that_may_be_stolen_runs_once_before_its_parent_goes_on() {
    model(2, || {
        let runtime = seated(2);
        assert_eq!(runtime.block_on(fork(&Data::default(), &Data::default())), (1, 2));
        end(runtime);
    });
}

#[test]
fn the_last_of_two_children_on_two_workers_resumes_the_parent() {
    #[coro]
    async fn parent(a: &Data, b: &Data) -> (u32, u32) {
        let late = async {
            yield_now().await;
            a.bump();
        };
        (late.on_thread(0), (|| b.bump()).on_thread(1)).await;
        (a.get(), b.get())
    }
    model(2, || {
        let runtime = seated(2);
        assert_eq!(runtime.block_on(parent(&Data::default(), &Data::default())), (1, 1));
        end(runtime);
    });
}

#[test]
fn a_continuation_follows_its_job_and_all_that_it_scheduled() {
    model(2, || {
        let runtime = seated(2);
        let all @ [own, near, far] = &[(); 3].map(|()| Data::default());
        runtime.block_on(|| {
            schedule((far.bumper().on_thread(1), near.bumper().on_thread(0)));
            let all = all.clone();
            continuation(move || all.iter().for_each(Data::bump));
            own.bump();
        });
        assert_eq!(all.each_ref().map(Data::get), [2; 3]);
        end(runtime);
    });
}

#[test]
fn a_job_finishes_once_when_its_end_races_with_its_scheduled_child() {
    model(2, || {
        let (runtime, own, child) = (seated(2), Data::default(), Data::default());
        runtime.block_on(|| (schedule(child.bumper().on_thread(1)), own.bump()));
        assert_eq!((own.get(), child.get()), (1, 1));
        end(runtime);
    });
}

#[test]
fn a_scheduled_childs_panic_reaches_a_parent_that_is_still_running() {
    fn fail(payload: Data) {
        payload.bump();
        resume_unwind(Box::new(payload));
    }
    #[coro]
    async fn parent(payload: Data) {
        schedule((|| fail(payload)).on_thread(1));
        (|| ()).await;
    }
    model(1, || {
        let runtime = seated(2);
        let error = runtime.spawn(parent(Data::default()).on_thread(0)).wait().unwrap_err();
        assert_eq!(error.into_panic().downcast::<Data>().unwrap().get(), 1);
        end(runtime);
    });
}

#[test]
fn a_blocking_join_sees_a_stolen_closures_writes() {
    model(2, || {
        let (runtime, gate, data) = (seated(2), Gate::default(), Data::default());
        let seen = runtime.block_on(|| {
            blocking::join(gate.passer(), || (gate.open(), data.bump()));
            data.get()
        });
        assert_eq!(seen, 1);
        end(runtime);
    });
}

#[test]
fn a_scope_waits_for_what_its_children_spawn_on_it() {
    model(1, || {
        let (runtime, data) = (seated(2), Data::default());
        let seen = runtime.block_on(|| {
            blocking::scope(|scope| scope.spawn((|| scope.spawn(data.bumper())).on_thread(1)));
            data.get()
        });
        assert_eq!(seen, 1);
        end(runtime);
    });
}

#[test]
fn a_caller_outside_sees_the_writes_of_children_on_two_workers() {
    model(2, || {
        let (runtime, a, b) = (asleep(2), Data::default(), Data::default());
        runtime.block_on((a.bumper().on_thread(0), b.bumper().on_thread(1)));
        assert_eq!((a.get(), b.get()), (1, 1));
        end(runtime);
    });
}

#[test]
fn a_graph_node_runs_once_and_sees_the_writes_of_the_nodes_that_it_follows() {
    model(1, || {
        let (runtime, data, mut graph) = (seated(2), [Data::default(), Data::default()], vgjs::Graph::new());
        let earlier = [0, 1].map(|index| graph.add("earlier", &[], move |data: &[Data; 2]| data[index].bump()));
        graph.set_thread(earlier[1], 1);
        graph.add("later", &earlier, |data| data.iter().for_each(Data::bump));
        runtime.block_on(graph.run(&data));
        assert_eq!(data.map(|data| data.get()), [2, 2]);
        end(runtime);
    });
}

#[test]
fn a_loop_gives_each_item_to_one_worker() {
    model(1, || {
        let (runtime, data) = (seated(2), [(); 3].map(|()| Data::default()));
        runtime.block_on(par_for_each(&data, Data::bump));
        assert_eq!(data.map(|data| data.get()), [1; 3]);
        end(runtime);
    });
}

#[test]
fn a_thief_that_resumes_the_parent_sees_the_writes_of_the_child_that_ran_in_place() {
    #[coro]
    async fn parent(data: Data, stolen: Gate) -> u32 {
        (|| (stolen.pass(), data.bump()), stolen.opener()).await;
        data.get()
    }
    model(1, || {
        let runtime = seated(2);
        assert_eq!(runtime.block_on(parent(Data::default(), Gate::default())), 1);
        end(runtime);
    });
}
