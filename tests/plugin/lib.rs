//! A `cdylib`, and so a second copy of vgjs, for `tests/process/plugins.rs`.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};

use vgjs::blocking::Scope;
use vgjs::prelude::*;

/// The text of the panic of `call`, or an empty one.
fn refusal<T>(call: impl FnOnce() -> T) -> String {
    let panic = catch_unwind(AssertUnwindSafe(call)).err();
    let text = |panic: Box<dyn std::any::Any + Send>| panic.downcast_ref::<&str>().map(|text| text.to_string());
    panic.and_then(text).unwrap_or_default()
}

/// Tries each thing of the program's, and gives `report` what came of it.
#[unsafe(no_mangle)]
pub fn borrow_runtime(runtime: Runtime, scope: &Scope<'_, '_>, unfinished: JoinHandle<()>, report: &dyn Fn(&str)) {
    report(&refusal(|| runtime.block_on((|| ()).on_thread(0))));
    report(&refusal(|| runtime.handle().spawn(|| ())));
    report(&refusal(|| runtime.schedule(|| ())));
    report(&refusal(|| runtime.scope(|_| ())));
    report(&refusal(|| runtime.run_pending()));
    report(&refusal(|| runtime.wait_for_termination()));
    report(&refusal(|| scope.spawn(|| ())));
    report(&refusal(|| unfinished.wait()));
    report(&refusal(|| drop(runtime)));
}

#[unsafe(no_mangle)]
pub extern "C" fn sum_on_own_runtime(count: usize) -> usize {
    let runtime = Runtime::builder().num_threads(2).build().unwrap();
    runtime.block_on(par_map(0..count, |number| number)).into_iter().sum()
}

/// Leaves workers taking and freeing blocks, and recording that, for as long as the process lives.
#[unsafe(no_mangle)]
pub extern "C" fn stay_busy() {
    thread_local!(static RUNTIME: RefCell<Option<Runtime>> = const { RefCell::new(None) });
    fn churn() {
        let ballast = [0_u8; 1500];
        (0..500).for_each(|_| schedule(move || _ = std::hint::black_box(ballast)));
        continuation(churn);
    }
    vgjs::trace::set_memory_cap(1 << 15);
    Runtime::builder().num_threads(4).build_global().unwrap();
    (0..4).for_each(|_| schedule(churn));
    // The calling thread is left with cached blocks, a chunk of the recording and a runtime to drop.
    vgjs::trace::mark("busy");
    let ballast = [0_u8; 1500];
    block_on(vec![move || _ = std::hint::black_box(ballast); 500]);
    RUNTIME.set(Some(Runtime::builder().num_threads(2).build().unwrap()));
}
