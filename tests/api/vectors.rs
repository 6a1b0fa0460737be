//! Vectors and arrays of children, whose members take different paths at different places and sizes.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::support::*;

const LEN: usize = 600;
/// At the start, inside and at the end of the runs in which a long vector is worked off.
const PLACES: [usize; 7] = [0, 1, 70, 159, 160, 400, LEN - 1];

#[test]
#[cfg_attr(all(emulated, unix), ignore = "under qemu it outlasts a time slice, after which other jobs get a turn")]
fn one_worker_starts_members_in_order_whatever_one_of_them_does() {
    SOLE.run(|rt| {
        for (place, oddity) in PLACES.into_iter().flat_map(|place| (0..4).map(move |oddity| (place, oddity))) {
            let (started, [ended]) = (log(), counters());
            let member = |index| {
                let is_odd = move |kind| (index, kind) == (place, oddity);
                let member = Coro::new(async move {
                    started.push(index);
                    if is_odd(0) {
                        ended.reaches(LEN - 1).await;
                    } else if is_odd(1) {
                        schedule(|| ());
                    } else if is_odd(2) {
                        block_on(join_all((0..100).map(|_| || ())));
                    }
                    ended.add();
                    index
                });
                if is_odd(3) { member.with_name("odd") } else { member }
            };
            assert!(rt.block_on(join_all((0..LEN).map(member))).into_iter().eq(0..LEN));
            assert!(started.take().into_iter().eq(0..LEN));
        }
    });
}

#[test]
fn a_late_worker_runs_all_that_come_after_a_stuck_member() {
    Setups(&[2, 8], &[true]).run(|rt| {
        for place in PLACES {
            let (release, [ended]) = (rt.occupy(1..rt.setup.threads), counters());
            let member = |index| {
                move || {
                    if index == place {
                        release.add();
                        ended.wait_for(LEN - 1);
                    }
                    ended.add();
                    index
                }
            };
            assert!(rt.block_on(join_all((0..LEN).map(member))).into_iter().eq(0..LEN));
        }
    });
}

#[test]
fn a_members_panic_waits_for_all_the_others_and_drops_their_values() {
    ALL.run(|rt| {
        for place in PLACES {
            let [dropped] = counters();
            let member = |index| {
                move || {
                    if index == place {
                        fail("member");
                    }
                    dropped.token()
                }
            };
            assert_eq!(panic_of(|| rt.block_on(join_all((0..LEN).map(member)))), "member");
            assert_eq!(dropped.get(), LEN - 1);
        }
    });
}

#[test]
fn a_value_whose_destructor_panics_after_a_members_panic_is_reported() {
    ALL.run(|rt| {
        let member = |index| {
            move || {
                if index == 5 {
                    fail("member");
                }
                (index == 2).then(|| OnDrop(|| fail("destructor")))
            }
        };
        let first = panic_of(|| rt.block_on(join_all((0..LEN).map(member))));
        let mut panics = [vec![first], rt.setup.strays.take()].concat();
        panics.sort();
        assert_eq!(panics, ["destructor", "member"]);
    });
}

#[test]
fn a_cancel_drops_the_later_members_unrun_and_the_earlier_values() {
    SOLE.drive(|rt| {
        for place in PLACES {
            let [ran, dropped] = counters();
            let member = |index| {
                let token = dropped.token();
                move || {
                    ran.add();
                    spin_until(|| index != place || vgjs::is_cancelled());
                    token
                }
            };
            let handle = rt.spawn((0..LEN).map(member).collect::<Vec<_>>());
            ran.wait_for(place + 1);
            handle.cancel();
            drop(handle.wait());
            assert_eq!((ran.get(), dropped.get()), (place + 1, LEN));
        }
    });
}

#[test]
fn each_member_counts_as_one_job() {
    SOLE.run(|rt| {
        let jobs = || rt.stats().workers.iter().map(|worker| worker.jobs_run).sum::<u64>();
        let before = jobs();
        rt.block_on(join_all((0..LEN).map(|_| || ())));
        assert_eq!(jobs() - before, LEN as u64);
        rt.block_on(join_all((0..LEN).map(|_| (|| (), async {}))));
        assert_eq!(jobs() - before, 3 * LEN as u64);
    });
}

#[test]
fn members_and_values_of_any_size_keep_their_places() {
    fn check<const IN: usize, T: Send + PartialEq + std::fmt::Debug>(rt: &Rig, make: fn(usize) -> T) {
        let member = |index| {
            let held = [index; IN];
            move || make(held.first().copied().unwrap_or(0))
        };
        let expected = |len| (0..len).map(|index| make(index * IN.min(1))).collect::<Vec<_>>();
        for len in [0, 1, 5, 16, 17, 200] {
            let mut members = Vec::with_capacity(len + 3);
            members.extend((0..len).map(member));
            let mut values = rt.block_on(members);
            // Growing frees the memory with the size that the vector believes it has.
            values.reserve(1000);
            assert_eq!(values, expected(len));
        }
        assert_eq!(rt.block_on([0, 1, 2].map(member)).as_slice(), expected(3));
    }
    ALL.run(|rt| {
        check::<0, _>(rt, |_| ());
        check::<1, _>(rt, |index| index as u8);
        check::<1, _>(rt, |index| index);
        check::<2, _>(rt, |index| index.to_string());
        check::<5, _>(rt, Box::new);
        check::<1, _>(rt, |index| index as u128);
    });
}

#[test]
fn members_that_are_never_started_are_dropped_once() {
    static DROPPED: AtomicUsize = AtomicUsize::new(0);
    let member = |_| {
        let guard = OnDrop(|| _ = DROPPED.fetch_add(1, Relaxed));
        move || drop(guard)
    };
    drop((parallel([(); 3].map(member)), join_all([(); 5].map(member)), join_all([(); 50].map(member))));
    assert_eq!(DROPPED.load(Relaxed), 58);
}

#[test]
fn each_member_of_an_array_keeps_its_place_whatever_its_type_and_the_length() {
    #[coro]
    async fn check<const N: usize>() {
        let alike = std::array::from_fn::<_, N, _>(|index| move || index.to_string()).await;
        assert!(alike.iter().cloned().eq((0..N).map(|index| index.to_string())));
        // A small job's memory must not come back as a large one's.
        for every in [3, 1, 2, 1] {
            let mixed = std::array::from_fn::<_, N, _>(|index| {
                let ballast = [index; 40];
                let large = move || ballast.iter().all(|&it| it == index).then(|| index.to_string()).unwrap();
                if index % every == 0 { parallel(large) } else { parallel(move || index.to_string()) }
            });
            assert_eq!(mixed.await, alike);
        }
    }
    // The longest are more than a deque has room for at first.
    ALL.run(|rt| _ = rt.block_on((check::<1>(), check::<2>(), check::<10>(), check::<300>(), check::<600>())));
}
