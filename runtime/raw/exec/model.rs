//! loom models of the parts that the public API reaches only in long schedules.

use loom::thread;

use super::live::Lifecycle;
use super::{Owner, Registry};
use crate::config::Config;
use crate::pool::Priority;
use crate::raw::job::{Header, JobRef, Kind, RawJob, ScopeRef, Status, Trailer, Vtable};
use crate::sys::alloc;
use crate::sys::model::{Cells, model};
use crate::sys::unwind::{Panic, PanicSink};

fn runtime_without_threads() -> Owner {
    let config = Config { num_threads: Some(1), use_current_thread: true, ..Config::default() };
    Registry::start(Config { stack_size: Some(1 << 15), ..config }).unwrap()
}

/// A refusal panics, and loom cannot switch threads during that, so this takes the steps before it.
#[test]
fn a_blocking_call_that_races_with_the_runtimes_end_is_refused_or_waited_for() {
    model(3, || {
        let (runtime, written) = (runtime_without_threads(), Cells::new(1));
        let (shared, ended) = (runtime.arc(), runtime.arc());
        let theirs = written.clone();
        let caller = thread::spawn(move || {
            let _keep_alive = shared.shutdown.register_blocking_call();
            if shared.shutdown.lifecycle() < Lifecycle::Closed {
                theirs.touch(0);
            }
        });
        drop(runtime);
        written.touch(0);
        assert!(ended.shutdown.lifecycle() == Lifecycle::Ended);
        caller.join().unwrap();
    });
}

#[test]
fn a_slot_hands_over_what_its_last_owner_wrote() {
    model(3, || {
        let (runtime, written) = (runtime_without_threads(), Cells::new(1));
        let shared = runtime.arc();
        let claim = move || shared.pool.slots()[0].claim().inspect(|_| written.touch(0)).is_some();
        let other = thread::spawn(claim.clone());
        claim();
        other.join().unwrap();
        assert!(claim());
    });
}

#[test]
fn a_worker_is_whole_by_the_time_that_it_is_counted() {
    model(1, || {
        let runtime = runtime_without_threads();
        let shared = runtime.arc();
        let looking = thread::spawn(move || shared.pool.has_stealable_work(Priority::Normal));
        runtime.set_num_threads(2).unwrap();
        assert!(!looking.join().unwrap());
        drop(runtime);
    });
}

#[test]
fn a_running_parent_that_takes_a_childs_panic_sees_the_payload() {
    model(3, || {
        let (boxed, written) = (Trailer::boxed(), Cells::new(1));
        // SAFETY: it is freed after the join.
        let trailer = unsafe { boxed.as_ref() };
        let payload = written.clone();
        let parent = thread::spawn(move || trailer.take_panic().map(|panic| (payload.touch(0), panic)));
        written.touch(0);
        trailer.set_panic(Panic::new(Box::new(()), &PanicSink::default()));
        let taken = parent.join().unwrap().map(|((), panic)| panic).or_else(|| trailer.take_panic());
        assert!(taken.unwrap().into_payload().is::<()>());
        // SAFETY: nothing refers to it any more.
        unsafe { alloc::drop_boxed(boxed) };
    });
}

#[test]
fn a_job_finishes_after_its_scope_has_been_read_or_refuses_that() {
    static VTABLE: Vtable = Vtable {
        poll: |_| Status::Returned,
        class: 0,
        layout: std::alloc::Layout::new::<Header>(),
        drop_body: |_| (),
        drop_output: None,
        type_name: || "",
    };
    model(3, || {
        let (job, scope) = (RawJob(alloc::boxed(|| Header::new(&VTABLE, Kind::Closure))), Cells::new(1));
        // SAFETY: the job never starts, and has nothing to drop. Its scope is not looked into.
        let counted = unsafe {
            job.adopt(None, ScopeRef::NONE);
            (JobRef::new(job), job.release()).0
        };
        let (theirs, read) = (counted.clone(), scope.clone());
        let reader = thread::spawn(move || theirs.with_scope_locked(|_| read.touch(0)));
        counted.state().finish();
        scope.touch(0);
        reader.join().unwrap();
        assert!(counted.with_scope_locked(|_| ()).is_none());
    });
}
