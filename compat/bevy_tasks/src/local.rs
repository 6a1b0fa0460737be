//! Each thread's executor for tasks that are not `Send`. All pools share it.

use std::rc::Rc;

use async_executor::LocalExecutor;

thread_local! {
    static EXECUTOR: Rc<LocalExecutor<'static>> = Rc::default();
}

/// A bound on the polls of one call, so that a task that keeps yielding cannot hold up the frame.
const POLLS_PER_TICK: usize = 300;

pub(crate) fn with_executor<R>(call: impl FnOnce(&Rc<LocalExecutor<'static>>) -> R) -> R {
    EXECUTOR.with(call)
}

/// Runs the calling thread's `spawn_local` tasks that are ready, for at most 300 polls. Bevy calls it once a frame.
pub fn tick_global_task_pools_on_main_thread() {
    with_executor(|executor| (0..POLLS_PER_TICK).all(|_| executor.try_tick()));
}
