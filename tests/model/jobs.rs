//! Runs nodes as real jobs.

use std::future::{pending, poll_fn};
use std::marker::PhantomData;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use futures::FutureExt;
use vgjs::blocking;
use vgjs::prelude::*;

use crate::capture::Capture;
use crate::ledger::{Ledger, Output};
use crate::meddle::{self, Site};
use crate::program::{Blocking, Contest, Fate, Node, Nodes, Shape, Spawn, Step};
use crate::run::World;
use crate::serial::fold;
use crate::wakers::with_meddling_waker;

fn with_options<'a, T>(job: ScopedCoro<'a, T>, node: &Node) -> ScopedCoro<'a, T> {
    let job = node.thread.into_iter().fold(job, ScopedCoro::on_thread);
    node.priority.into_iter().fold(job, ScopedCoro::with_priority)
}

/// A job that borrows `slot`, if there is one.
fn job(capture: Capture, slot: Option<&mut u64>) -> ScopedCoro<'_, Output> {
    let node = capture.node.clone();
    with_options(
        if node.is_closure { parallel(move || closure(capture, slot)) } else { coroutine(capture, slot) },
        &node,
    )
}

fn owned(world: &Arc<World>, node: &Arc<Node>) -> Coro<Output> {
    job(Capture::new(world, node), None).into_future()
}

/// Hands a node to a call that gives nothing back. A coroutine's output is dropped unread.
fn start_unread(capture: Capture, closure_to: impl FnOnce(ScopedCoro<'static, ()>), to: impl FnOnce(Coro<()>)) {
    let node = capture.node.clone();
    if node.is_closure {
        closure_to(with_options(parallel(move || _ = closure(capture, None).read()), &node));
    } else {
        to(drop_output(job(capture, None).into_future()));
    }
}

#[coro]
async fn drop_output(child: Coro<Output>) {
    child.await;
}

fn borrowing<'a>(world: &Arc<World>, nodes: &Nodes, slots: &'a mut [u64]) -> Vec<ScopedCoro<'a, Output>> {
    nodes.iter().zip(slots).map(|(node, slot)| job(Capture::new(world, node), Some(slot))).collect()
}

/// Checks what awaited children have given and have written, and adds that to `value`.
fn collect(ledger: &Ledger, nodes: &Nodes, outputs: Vec<Output>, slots: &[u64], value: u64) -> u64 {
    let values: Vec<_> = outputs.into_iter().map(Output::read).collect();
    nodes.iter().for_each(|node| ledger.check_finished(node, "a parent"));
    ledger.check(values == slots, || format!("{} and its siblings gave {values:?} but wrote {slots:?}", nodes[0].id));
    values.into_iter().fold(value, fold)
}

fn work(microseconds: u64) {
    let start = Instant::now();
    while start.elapsed() < Duration::from_micros(microseconds) {
        std::hint::spin_loop();
    }
}

fn check_handle(ledger: &Ledger, node: &Node, result: Result<Output, JoinError>) {
    ledger.check_result(node, result.map_err(|error| error.is_panic().then(|| error.into_panic())));
}

/// Not `Send`, and checks that it stays on its thread.
struct Homebody(ThreadId, Arc<Ledger>, PhantomData<*mut ()>);

impl Drop for Homebody {
    fn drop(&mut self) {
        self.1.check(thread::current().id() == self.0, || "a local coroutine has left its thread".into());
    }
}

#[coro(local)]
async fn local_parent(_homebody: Homebody, child: Coro<Output>) -> Output {
    child.await
}

fn start(world: &Arc<World>, spawn: &Spawn) -> JoinHandle<Output> {
    let child = owned(world, &spawn.node);
    if spawn.local {
        spawn_local(local_parent(Homebody(thread::current().id(), world.ledger.clone(), PhantomData), child))
    } else {
        world.runtime.spawn(child)
    }
}

fn block(world: &Arc<World>, kind: Blocking, nodes: &Nodes, value: u64) -> u64 {
    let mut slots = vec![0; nodes.len()];
    let outputs = match (kind, &mut slots[..]) {
        (Blocking::Join, [left, right]) => {
            let (a, b) = (Capture::new(world, &nodes[0]), Capture::new(world, &nodes[1]));
            let (a, b) = blocking::join(|| closure(a, Some(left)), || closure(b, Some(right)));
            vec![a, b]
        }
        (Blocking::Scope, slots) => {
            let mut outputs: Vec<_> = nodes.iter().map(|_| None).collect();
            blocking::scope(|scope| {
                for (index, (child, output)) in borrowing(world, nodes, slots).into_iter().zip(&mut outputs).enumerate()
                {
                    let child = store(child, output);
                    // Every other child is spawned by a job of the scope, rather than by its closure.
                    if index % 2 == 0 { scope.spawn(child) } else { scope.spawn(move || scope.spawn(child)) }
                }
            });
            outputs.into_iter().flatten().collect()
        }
        (_, slots) => world.runtime.block_on(borrowing(world, nodes, slots)),
    };
    collect(&world.ledger, nodes, outputs, &slots, value)
}

#[coro]
async fn store<'a>(child: ScopedCoro<'a, Output>, place: &'a mut Option<Output>) {
    *place = Some(child.await);
}

/// Takes a step that does not suspend, in the job of `node` or else outside any job.
pub fn take_step(world: &Arc<World>, node: Option<&Arc<Node>>, step: &Step, value: u64) -> u64 {
    let (runtime, ledger) = (&world.runtime, &world.ledger);
    match step {
        Step::Work(microseconds) => work(*microseconds),
        Step::Panic => ledger.raise(),
        Step::Misuse { blocking } => {
            let job = meddle::quietly(|| parallel(|| ()).on_thread(vgjs::MAX_THREADS));
            let call = || if *blocking { runtime.block_on(job) } else { runtime.schedule(job) };
            ledger.check(meddle::is_refused(node.is_some(), call), || "a misuse was not refused".into());
        }
        Step::Terminate => vgjs::terminate(),
        Step::Resize(count) => vgjs::set_num_threads(*count).expect("the runtime is running"),
        Step::Schedule(child) => {
            start_unread(Capture::new(world, child), |it| runtime.schedule(it), |it| runtime.schedule(it));
        }
        Step::Continuation(next) => {
            let mut capture = Capture::new(world, next);
            capture.follows = node.cloned();
            start_unread(capture, continuation, continuation);
        }
        Step::ScheduleAndRead(child) => {
            let (mut handle, ledger, child) =
                (schedule_with_handle(owned(world, child)), ledger.clone(), child.clone());
            continuation(move || check_handle(&ledger, &child, handle.try_take().expect("the child has finished")));
        }
        Step::Spawn(spawn) => {
            let handle = start(world, spawn);
            if let Some(microseconds) = spawn.cancel {
                work(microseconds);
                handle.cancel();
            }
            if spawn.then == Fate::Wait {
                check_handle(ledger, &spawn.node, handle.wait());
            } else {
                drop(handle);
            }
        }
        Step::Block(kind, nodes) => return block(world, *kind, nodes, value),
        _ => unreachable!("only a coroutine suspends"),
    }
    value
}

fn closure(capture: Capture, slot: Option<&mut u64>) -> Output {
    capture.start();
    let node = &capture.node;
    let value = node.steps.iter().fold(node.id, |value, step| take_step(&capture.world, Some(node), step, value));
    capture.finish(value, slot.unwrap_or(&mut 0))
}

#[coro(scoped)]
async fn coroutine(capture: Capture, slot: Option<&mut u64>) -> Output {
    capture.start();
    let (node, world, ledger) = (&capture.node, &capture.world, capture.ledger());
    let (mut value, mut bound_to) = (node.id, node.thread);
    for step in &node.steps {
        match step {
            Step::Await(shape, nodes) => {
                let mut slots = vec![0; nodes.len()];
                let mut rest = borrowing(world, nodes, &mut slots);
                let outputs = match (shape, rest.len()) {
                    (Shape::Vector, _) => rest.await,
                    (Shape::Mixed, _) => {
                        let (first, mut rest) = (rest.remove(0), rest).await;
                        rest.insert(0, first);
                        rest
                    }
                    (Shape::Blocks, _) => {
                        let first = rest.remove(0);
                        let (first, mut rest) = (async { first.await }, async { rest.await }).await;
                        rest.insert(0, first);
                        rest
                    }
                    (Shape::Tuple, 1) => vec![{ rest }.remove(0).await],
                    (Shape::Tuple, 2) => <[_; 2]>::from((rest.remove(0), { rest }.remove(0)).await).into(),
                    (Shape::Tuple, _) => {
                        let (a, (b, [c])) = (rest.remove(0), (Some(rest.remove(0)), [{ rest }.remove(0)])).await;
                        [Some(a), b, Some(c)].into_iter().flatten().collect()
                    }
                };
                value = collect(ledger, nodes, outputs, &slots, value);
            }
            Step::Contest(kind, nodes) => contest(world, *kind, nodes).await,
            Step::Move(target) => {
                bound_to = *target;
                match target {
                    Some(index) => move_to(*index).await,
                    None => move_to_any().await,
                }
            }
            Step::Yield => yield_now().await,
            Step::ForeignWake => foreign_wake(world).await,
            Step::Forever => pending().await,
            Step::Poll(nodes) => {
                futures::future::join_all(nodes.iter().map(|node| polled(world, node))).await;
            }
            Step::Generate { nodes, drain } => {
                let (world, all) = (world.clone(), nodes.clone());
                let mut generator = Generator::new(|co, first| generate(co, first, world, all));
                for _ in nodes {
                    // The body wakes the resumer, so a panic of the waker's would be the body's.
                    let resume = generator.resume(value);
                    let output = if Site::Waker.is_on() {
                        with_meddling_waker(resume, false, ledger).await
                    } else {
                        resume.await
                    };
                    value = output.expect("the generator yields once per node");
                }
                if *drain {
                    let last = generator.resume(value).await;
                    ledger.check(last.is_none(), || format!("the generator of {} ran on", node.id));
                }
            }
            Step::Loops { len, panic_at } => {
                let mut numbers = vec![0; *len];
                par_for_each((&mut numbers, 0..*len), |(number, index)| *number += index as u64).await;
                let make = |&number| match panic_at {
                    Some(index) if *index as u64 == number => ledger.raise(),
                    _ => Output::new(ledger.clone(), number, false),
                };
                let mapped: Vec<_> = par_map(&numbers, make).await.into_iter().map(Output::read).collect();
                let joined = par_reduce(&mapped, Vec::new, |&number| vec![number], |a, b| [a, b].concat()).await;
                let push = |run: &mut Vec<_>, (_, &number)| run.push(Output::new(ledger.clone(), number, false));
                let runs = vgjs::par_fold(joined.iter().enumerate(), Vec::new, push).await;
                let outputs: Vec<_> = runs.into_iter().flatten().collect();
                let last = vgjs::par_try_for_each((outputs, 0..*len as u64), |(output, index)| {
                    ledger.check(output.read() == index, || format!("a fold of {} is wrong", node.id));
                    if index == 40 { Err(Output::new(ledger.clone(), index, false)) } else { Ok(()) }
                });
                let is_right = last.await.is_err() == (*len > 40) && joined.into_iter().eq(0..*len as u64);
                ledger.check(is_right, || format!("a loop of {} is wrong", node.id));
            }
            Step::Spawn(spawn) if spawn.then == Fate::Await => {
                let handle = start(world, spawn);
                if let Some(microseconds) = spawn.cancel {
                    // With one worker, only this lets the job start.
                    if microseconds > 2 {
                        yield_now().await;
                    }
                    work(microseconds);
                    handle.cancel();
                }
                let result =
                    if Site::Waker.is_on() { with_meddling_waker(handle, true, ledger).await } else { handle.await };
                check_handle(ledger, &spawn.node, result);
            }
            _ => value = take_step(world, Some(node), step, value),
        }
        capture.check_thread(bound_to);
    }
    capture.finish(value, slot.unwrap_or(&mut 0))
}

/// Checks that the nodes whose outputs arrive are the right ones, and that all have ended.
#[coro]
async fn contest(world: &Arc<World>, kind: Contest, nodes: &Nodes) {
    let (ledger, mut slots) = (&world.ledger, vec![0; nodes.len()]);
    let numbered = borrowing(world, nodes, &mut slots).into_iter().enumerate();
    let numbered = numbered.map(|(index, child)| vgjs::job!(async move { (index, child.await) }));
    let (outputs, expected) = match kind {
        Contest::Race => (vec![vgjs::race(Vec::from_iter(numbered)).await], None),
        Contest::TryJoin(failing) => {
            let check = move |output: (usize, Output)| if output.0 == failing { Err(output) } else { Ok(output) };
            let members = Vec::from_iter(numbered.map(|child| vgjs::job!(async move { check(child.await) })));
            let outputs = vgjs::try_join(members).await.unwrap_or_else(|error| vec![error]);
            (outputs, Some(if failing < nodes.len() { failing..failing + 1 } else { 0..nodes.len() }))
        }
        Contest::Timeout(microseconds) => {
            let result = vgjs::timeout(Duration::from_micros(microseconds), Vec::from_iter(numbered)).await;
            result.map_or((Vec::new(), None), |outputs| (outputs, Some(0..nodes.len())))
        }
        Contest::Limited(limit) => (vgjs::join_all_limited(limit, numbered).await, Some(0..nodes.len())),
    };
    nodes.iter().for_each(|node| ledger.check_finished(node, "a contest"));
    let is_complete = expected.is_none_or(|indices| outputs.iter().map(|output| output.0).eq(indices));
    ledger.check(is_complete, || format!("the contest of {} gave the wrong outputs", nodes[0].id));
    for (index, output) in outputs {
        let (node, value) = (&nodes[index], output.read());
        ledger.check(value == node.expected().value && value == slots[index], || format!("{} gave {value}", node.id));
    }
}

/// An ordinary future, so the runtime does not see that it awaits a `Coro`.
async fn polled(world: &Arc<World>, node: &Arc<Node>) {
    let polling = async { with_meddling_waker(owned(world, node), true, &world.ledger).await };
    let result = AssertUnwindSafe(polling).catch_unwind().await;
    world.ledger.check_result(node, result.map_err(Some));
}

#[coro]
async fn generate(mut co: Yielder<u64, u64>, mut value: u64, world: Arc<World>, nodes: Nodes) {
    for node in &nodes {
        let output = owned(&world, node).await.read();
        world.ledger.check_finished(node, "a generator");
        value = co.yield_(fold(value, output)).await;
    }
}

fn foreign_wake(world: &World) -> impl Future<Output = ()> {
    let mut woken = None;
    poll_fn(move |context| {
        let woken = woken.get_or_insert_with(|| world.wake_from_outside(context.waker().clone()));
        if woken.load(Relaxed) { Poll::Ready(()) } else { Poll::Pending }
    })
}
