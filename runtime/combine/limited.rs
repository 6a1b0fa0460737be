//! Running the children of an iterator a few at a time.
//!
//! Each unfinished child has one of the *permits*. A *lane* is a job that has some, and runs one child after another.
//! While it has more than one, it hands half of them to a new lane, so there are no more lanes than there is work for.

use std::mem;

use crate::sys::sync::Lock;
use crate::{Children, ScopedCoro};

/// Runs the children that an iterator gives, at most `limit` at a time, and gives their values in order.
///
/// The iterator is asked for a child only when that can start, so it may be long, and each child may own much.
/// It is advanced by one worker at a time. Once a child has panicked, no more are taken.
///
/// ```
/// use vgjs::prelude::*;
///
/// #[vgjs::coro]
/// async fn load(path: &str) -> usize {
///     path.len()
/// }
///
/// let paths = ["sky.png", "rock.png", "sea.png"];
/// assert_eq!(block_on(vgjs::join_all_limited(2, paths.into_iter().map(load))), [7, 8, 7]);
/// ```
///
/// # Panics
/// At once, if `limit` is 0.
#[track_caller]
pub fn join_all_limited<'a, M: 'a, C: Children<M> + 'a>(
    limit: usize,
    children: impl IntoIterator<Item = C, IntoIter: Send + 'a>,
) -> ScopedCoro<'a, Vec<C::Output>> {
    assert!(limit > 0, "a limit of 0 would never start a child: pass at least 1, or use `join_all` for no limit");
    run_all(limit, children.into_iter()).transparent()
}

/// What the lanes share. None of the user's code runs under its lock.
struct Shared<I, T> {
    /// Missing while a lane advances it, and after its end.
    children: Option<I>,
    /// The permits of lanes that came meanwhile, and ended instead of waiting. The lane that advances it takes them over.
    spare_permits: usize,
    /// A place for each child that has been taken.
    values: Vec<Option<T>>,
    has_failed: bool,
}

/// Takes the next child and its index, for a lane that has `permits`. With `None` the lane is to end.
fn next_child<I: Iterator, T>(shared: &Lock<Shared<I, T>>, permits: &mut usize) -> Option<(usize, I::Item)> {
    let mut children = {
        let state = &mut *shared.lock();
        if state.has_failed || state.children.is_none() {
            state.spare_permits += mem::take(permits);
            return None;
        }
        state.children.take()?
    };
    let child = children.next()?;
    let mut state = shared.lock();
    state.children = Some(children);
    *permits += mem::take(&mut state.spare_permits);
    state.values.push(None);
    Some((state.values.len() - 1, child))
}

/// Stops the other lanes, unless it is forgotten.
struct FailOnDrop<'a, I, T>(&'a Lock<Shared<I, T>>);

impl<I, T> Drop for FailOnDrop<'_, I, T> {
    fn drop(&mut self) {
        self.0.lock().has_failed = true;
    }
}

#[crate::coro]
async fn run_all<M, C: Children<M>, I: Iterator<Item = C> + Send>(limit: usize, children: I) -> Vec<C::Output> {
    let shared =
        Lock::new(Shared { children: Some(children), spare_permits: 0, values: Vec::new(), has_failed: false });
    lane(&shared, limit, None).transparent().await;
    let values = mem::take(&mut shared.lock().values);
    values.into_iter().map(|value| value.expect("each child that was taken has returned")).collect()
}

/// Runs `first`, if that has been taken already, and then further children.
#[crate::coro]
async fn lane<M, C: Children<M>, I: Iterator<Item = C> + Send>(
    shared: &Lock<Shared<I, C::Output>>,
    mut permits: usize,
    mut first: Option<(usize, C)>,
) {
    let failure = FailOnDrop(shared);
    while let Some((index, child)) = first.take().or_else(|| next_child(shared, &mut permits)) {
        if permits > 1 {
            let (this, other) =
                (lane(shared, permits.div_ceil(2), Some((index, child))), lane(shared, permits / 2, None));
            (this.transparent(), other.transparent()).await;
            break;
        }
        let value = child.await;
        shared.lock().values[index] = Some(value);
    }
    mem::forget(failure);
}
