//! What holds with and without the `multi_threaded` feature.

use std::future::pending;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};
use std::vec::IntoIter;

use bevy_tasks::futures::now_or_never;
use bevy_tasks::prelude::*;
use bevy_tasks::{Scope, TaskPool, TaskPoolBuilder};

fn pool() -> TaskPool {
    TaskPoolBuilder::new().num_threads(2).build()
}

#[derive(Clone)]
struct Batches<T>(IntoIter<Vec<T>>);

impl<T: Send> ParallelIterator<IntoIter<T>> for Batches<T> {
    fn next_batch(&mut self) -> Option<IntoIter<T>> {
        self.0.next().map(Vec::into_iter)
    }
}

fn batches<T: Clone>(batches: &[&[T]]) -> Batches<T> {
    Batches(Vec::from_iter(batches.iter().map(|batch| batch.to_vec())).into_iter())
}

fn numbers() -> Batches<i32> {
    batches(&[&[3, -1], &[], &[4, 1, -5], &[-4, 5], &[]])
}

#[test]
fn reductions_see_the_batches_as_one_sequence() {
    let pool = &pool();
    assert_eq!((numbers().count(pool), numbers().last(pool)), (7, Some(5)));
    assert_eq!((numbers().nth(pool, 2), numbers().nth(pool, 7)), (Some(4), None));
    assert_eq!((numbers().sum::<i32, i32>(pool), numbers().product::<i32, i32>(pool)), (3, -1200));
    assert_eq!(numbers().fold::<_, _, ()>(pool, 10, |sum, n| sum + n), [12, 10, 10, 11, 10]);
    assert_eq!(numbers().partition::<Vec<_>, _>(pool, |n| *n > 0), (vec![3, 4, 1, 5], vec![-1, -5, -4]));
    assert_eq!([-6, -5].map(|floor| numbers().all(pool, move |n| n > floor)), [true, false]);
    assert_eq!([4, 5].map(|floor| numbers().any(pool, move |n| n > floor)), [true, false]);
    assert_eq!([3, 1, 5, 0].map(|it| numbers().position(pool, move |n| n == it)), [Some(0), Some(3), Some(6), None]);
    let total = AtomicI32::new(0);
    numbers().for_each(pool, |n| _ = total.fetch_add(n, Relaxed));
    assert_eq!(total.into_inner(), 3);
}

#[test]
fn of_equal_items_max_gives_the_last_and_min_the_first() {
    let (pool, size) = (&pool(), |n: &i32| n.abs());
    let by_size = move |a: &i32, b: &i32| size(a).cmp(&size(b));
    assert_eq!((numbers().min(pool), numbers().max(pool)), (Some(-5), Some(5)));
    assert_eq!((numbers().min_by_key(pool, size), numbers().max_by_key(pool, size)), (Some(-1), Some(5)));
    assert_eq!((numbers().min_by(pool, by_size), numbers().max_by(pool, by_size)), (Some(-1), Some(5)));
    assert_eq!(batches::<i32>(&[&[]]).max(pool), None);
}

#[test]
fn adapters_keep_the_order() {
    let pool = &pool();
    let positive = || numbers().filter(|n| *n > 0);
    assert_eq!(positive().map(|n| n * 2).collect::<Vec<_>>(pool), [6, 8, 2, 10]);
    assert_eq!(numbers().filter_map(|n| u8::try_from(n).ok()).collect::<Vec<_>>(pool), [3, 4, 1, 5]);
    assert_eq!(positive().flat_map(|n| 3..n).collect::<Vec<_>>(pool), [3, 3, 4]);
    assert_eq!(positive().map(|n| 3..n).flatten().collect::<Vec<_>>(pool), [3, 3, 4]);
    assert_eq!(batches(&[&[1]]).chain(batches(&[&[2], &[3]])).collect::<Vec<_>>(pool), [1, 2, 3]);
    assert_eq!(batches(&[&[&1], &[&2]]).copied::<i32>().collect::<Vec<_>>(pool), [1, 2]);
    assert_eq!(batches(&[&[&1], &[&2]]).cloned::<i32>().collect::<Vec<_>>(pool), [1, 2]);
    assert_eq!((numbers().cycle().nth(pool, 16), batches::<i32>(&[]).cycle().nth(pool, 0)), (Some(4), None));
    let seen = AtomicI32::new(0);
    assert_eq!(numbers().inspect(|n| _ = seen.fetch_add(*n, Relaxed)).fuse().count(pool), 7);
    assert_eq!(seen.into_inner(), 3);
}

#[test]
fn slices_are_mapped_in_numbered_chunks() {
    let (pool, mut items) = (&pool(), [1, 2, 3, 4, 5]);
    assert_eq!(items.par_chunk_map(pool, 2, |number, chunk| (number, chunk.len())), [(0, 2), (1, 2), (2, 1)]);
    assert_eq!(items.par_splat_map(pool, Some(1), |_, chunk| chunk.len()), [5]);
    assert_eq!([0; 0].par_splat_map(pool, None, |_, chunk| chunk.len()), []);
    let chunks = [0; 4].par_splat_map_mut(pool, None, |_, chunk| chunk.len());
    assert_eq!((chunks.len(), chunks.iter().sum()), (pool.thread_num(), 4));
    items.par_chunk_map_mut(pool, 2, |number, chunk| chunk.fill(number));
    assert_eq!(items, [0, 0, 1, 1, 2]);
}

#[test]
fn a_scopes_tasks_can_wait_for_each_other_and_spawn_more() {
    let (sender, receiver) = async_channel::bounded(1);
    let (sender, receiver) = (&sender, &receiver);
    let values = pool().scope(|scope| {
        // Without threads it comes as `&mut`.
        let scope: &Scope<_> = scope;
        scope.spawn_on_scope(async move { receiver.recv().await.unwrap() });
        scope.spawn(async move {
            scope.spawn_on_external(async move { sender.send(1).await.map_or(0, |()| 3) });
            2
        });
    });
    assert_eq!(values, [1, 2, 3]);
}

#[test]
fn a_scope_gives_a_unit_for_each_task_without_a_value() {
    assert_eq!(pool().scope(|scope| (0..3).for_each(|_| scope.spawn(async {}))), [(); 3]);
}

#[test]
fn a_panic_of_a_scopes_body_drops_its_tasks() {
    let (pool, held) = (pool(), Arc::new(()));
    let panic = catch_unwind(AssertUnwindSafe(|| {
        pool.scope(|scope| {
            let held = held.clone();
            scope.spawn(async move { (pending::<()>().await, held) });
            resume_unwind(Box::new(7));
        })
    }));
    assert_eq!((panic.unwrap_err().downcast_ref(), Arc::strong_count(&held)), (Some(&7), 1));
}

#[test]
fn a_spawned_task_gives_its_value() {
    assert_eq!(block_on(pool().spawn(async { 7 })), 7);
    assert_eq!((now_or_never(async { 7 }), now_or_never(pending::<i32>())), (Some(7), None));
}

#[test]
fn a_missing_global_pool_says_how_to_get_one() {
    assert!(IoTaskPool::try_get().is_none());
    let panic = catch_unwind(|| _ = IoTaskPool::get()).unwrap_err();
    assert!(panic.downcast_ref::<String>().unwrap().contains("TaskPoolPlugin"));
}
