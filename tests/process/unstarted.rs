//! A coroutine that a job gives, and that the program drops unstarted, is reported on stderr.
#![allow(clippy::redundant_closure, clippy::async_yields_async, reason = "these are the mistakes")]

use std::future::pending;

use crate::isolate::isolated_with;
use crate::support::*;

#[coro]
async fn save() -> u32 {
    7
}

#[coro]
async fn load(id: &u32) -> u32 {
    *id
}

/// The lines that vgjs prints while `test` runs in a process of its own.
fn reports(test: fn()) -> Vec<String> {
    let stderr = isolated_with(&[("VGJS_NUM_THREADS", "2")], test);
    stderr.lines().filter(|line| line.starts_with("vgjs:")).map(String::from).collect()
}

/// Defines tests whose mistake must be reported once, however often it is made, with this text and the remedy.
macro_rules! reported {
    ($($name:ident: $mistake:expr => $text:literal;)+) => {$(
        #[test]
        fn $name() {
            let reports = reports(|| (0..3).for_each(|_| drop($mistake)));
            let [report] = &reports[..] else { panic!("{reports:#?}") };
            assert!(report.contains($text) && report.contains("write `spawn(save())`"), "{report}");
        }
    )+};
}

#[coro]
async fn forgetful(ids: &[u32]) -> usize {
    par_map(ids, load).await;
    ids.len()
}

reported! {
    dropping_the_handle_of_a_closure_is_reported: spawn(|| save()) => "Coro<u32>` was dropped";
    dropping_the_handle_of_a_future_is_reported: spawn(async { save() }) => "Coro<u32>` was dropped";
    dropping_the_handle_of_a_scheduled_job_is_reported:
        block_on(|| schedule_with_handle(|| save())) => "Coro<u32>` was dropped";
    dropping_what_a_handle_gave_is_reported: spawn(|| save()).wait() => "save`, which was dropped";
    dropping_what_a_loop_gave_is_reported: block_on(par_map(&[1; 1000], load)) => "load` gave the coroutine";
    dropping_what_a_body_awaited_is_reported: vec![block_on(forgetful(&[1, 2]))] => "load` gave the coroutine";
    dropping_a_member_of_a_tuple_is_reported: block_on((|| 1, || save())) => "save`, which was dropped";
    dropping_the_members_of_a_vector_is_reported: block_on(vec![|| save(); 100]) => "save`, which was dropped";
    other_work_in_the_closure_hides_nothing:
        block_on(|| (block_on((save(), || ())), save()).1) => "save`, which was dropped";
    dropping_what_a_future_gave_is_reported: block_on(async { Some(save()) }) => "save`, which was dropped";
    dropping_what_a_join_gave_is_reported:
        block_on(|| vgjs::blocking::join(|| save(), || ())) => "save`, which was dropped";
    dropping_what_a_local_closure_gave_is_reported:
        Runtime::builder().use_current_thread().build().unwrap().block_on(local(|| save())) => "save`, which was dropped";
}

#[test]
fn a_program_that_starts_what_it_is_given_hears_nothing() {
    fn generic<T: Send + 'static>(make: fn() -> T) -> T {
        spawn(make).wait().unwrap()
    }
    let reports = reports(|| {
        assert_eq!(block_on(generic(save)), 7);
        assert_eq!(futures::executor::block_on(block_on(|| save())), 7);
        assert_eq!(block_on(block_on(par_map(&[1, 2], load))), [1, 2]);
        assert_eq!(block_on(block_on(par_map(&[1, 2, 3], load)).pop()), Some(3));
        assert_eq!(block_on(block_on(|| vec![save(), save()]).pop()), Some(7));
    });
    assert_eq!(reports, [""; 0]);
}

#[test]
fn a_coroutine_that_no_job_gave_may_be_dropped() {
    let reports = reports(|| {
        drop(save());
        block_on(|| drop(save()));
        let chosen = block_on(|| [save(), save()].into_iter().next());
        assert_eq!(block_on(chosen), Some(7));
        let late = block_on(async {
            let spare = save();
            yield_now().await;
            drop(spare);
            save()
        });
        assert_eq!(block_on(late), 7);
    });
    assert_eq!(reports, [""; 0]);
}

#[test]
fn cancelling_drops_what_was_given_without_a_report() {
    #[coro]
    async fn hold(holding: Counter) {
        let held = ((|| save()).await, par_map(&[1, 2], load).await, spawn(|| save()));
        holding.add();
        pending::<()>().await;
        drop(held);
    }
    let reports = reports(|| {
        let [holding] = counters();
        let holder = spawn(hold(holding));
        holding.wait_for(1);
        holder.cancel();
        assert_cancelled(holder);

        let finished = spawn(|| save());
        spin_until(|| finished.is_finished());
        finished.cancel();
        drop(finished);
        spawn(|| save()).cancel();
    });
    assert_eq!(reports, [""; 0]);
}

#[test]
fn a_panic_drops_what_was_given_without_a_report() {
    let reports = reports(|| {
        assert_eq!(panic_of(|| block_on((|| save(), || fail("sibling")))), "sibling");
        assert_eq!(panic_of(|| (block_on(|| save()), spawn(|| save()), fail("caller"))), "caller");
        assert_eq!(panic_of(|| block_on(par_map(0..100, |n| (save(), assert!(n != 50, "item"))))), "item");
    });
    assert_eq!(reports, [""; 0]);
}
