//! Work that is held for later.

use vgjs::Phase;

use crate::support::*;

#[test]
fn it_holds_work_until_each_release() {
    ALL.run(|rt| {
        let (phase, [ran]) = (Phase::new(), counters());
        for (round, kind) in KINDS.into_iter().enumerate() {
            phase.defer(kind.job(move || schedule(move || ran.add())));
            phase.defer((move || ran.add(), vec![async move { ran.add() }]));
            rt.block_on(yield_now());
            assert_eq!((ran.get(), phase.len(), phase.is_empty()), (3 * round, 2, false));
            assert_eq!((rt.block_on(phase.release()), ran.get()), (2, 3 * round + 3));
            assert_eq!((rt.block_on(phase.release()), phase.is_empty()), (0, true));
        }
    });
}

#[test]
fn what_is_deferred_during_a_release_waits_for_the_next() {
    fn again(phase: &'static Phase, ran: Counter) {
        phase.defer(move || (ran.add(), again(phase, ran)).1);
    }
    ALL.run(|rt| {
        let (phase, [ran]) = (keep(Phase::new()), counters());
        again(phase, ran);
        (1..=5).for_each(|round| assert_eq!((rt.block_on(phase.release()), ran.get()), (1, round)));
    });
}

#[test]
fn filling_and_releasing_from_many_threads_runs_each_job_once() {
    ALL.run(|rt| {
        let (phase, ran) = (Phase::new(), log());
        let fill = par_for_each(0..2000, |n| phase.defer(move || ran.push(n)));
        let releases = || [(); 4].map(|()| phase.release());
        let (before, (), after) = rt.block_on((releases(), fill, releases()));
        assert_eq!(before.iter().chain(&after).sum::<usize>() + rt.block_on(phase.release()), 2000);
        assert!(ran.take_sorted().into_iter().eq(0..2000));
    });
}

#[test]
fn held_jobs_run_in_parallel_and_keep_their_thread() {
    PARALLEL.run(|rt| {
        let (phase, [both], places) = (Phase::new(), counters(), log());
        phase.defer(move || both.meet(2));
        phase.defer(move || both.meet(2));
        assert_eq!(rt.block_on(phase.release()), 2);
        let note = move || places.push(here());
        phase.defer(note.on_thread(0));
        phase.defer([note; 2]);
        rt.block_on(phase.release().on_thread(1));
        assert_eq!(places.take_sorted(), [0, 1, 1]);
    });
}

#[test]
fn a_panic_reaches_the_releaser_and_the_phase_stays_usable() {
    ALL.run(|rt| {
        let (phase, [ran]) = (Phase::new(), counters());
        phase.defer(|| fail("held"));
        (0..20).for_each(|_| phase.defer(move || ran.add()));
        assert_eq!((&*panic_of(|| rt.block_on(phase.release())), ran.get()), ("held", 20));
        phase.defer(move || ran.add());
        assert_eq!(rt.block_on(phase.release()), 1);
    });
}

#[test]
fn dropping_it_drops_what_it_holds() {
    let (phase, [dropped]) = (Phase::new(), counters());
    phase.defer((dropped.unrun(), vec![dropped.unrun()]));
    drop(phase.release());
    assert_eq!(dropped.get(), 0);
    drop(phase);
    assert_eq!(dropped.get(), 2);
}

#[test]
fn a_bad_option_fails_only_the_work_that_has_it() {
    ALL.run(|rt| {
        let (phase, [ran]) = (vgjs::Phase::new(), counters());
        (0..10).for_each(|_| phase.defer(move || ran.add()));
        phase.defer((|| ()).on_thread(99));
        assert_panics("no worker 99", || rt.block_on(phase.release()));
        assert_eq!(ran.get(), 10);
    });
}
