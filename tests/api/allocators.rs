//! Where a job's memory comes from, and how long it lasts.

use std::alloc::{GlobalAlloc, Layout, System};
use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Mutex;
use std::task::Poll;
use std::thread;

use vgjs::with_allocator;

use crate::support::*;

/// Records each block, and any that comes back with another layout or from elsewhere.
#[derive(Default)]
struct Ledger(Mutex<Books>);

#[derive(Default)]
struct Books {
    live: HashMap<usize, Layout>,
    made: usize,
    mismatched: usize,
}

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for Ledger {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let block = unsafe { System.alloc(layout) };
        let mut books = self.0.lock().unwrap();
        books.live.insert(block.addr(), layout);
        books.made += 1;
        block
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        let mut books = self.0.lock().unwrap();
        books.mismatched += usize::from(books.live.remove(&block.addr()) != Some(layout));
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

impl Ledger {
    fn new() -> &'static Self {
        keep(Self::default())
    }

    fn made(&self) -> usize {
        self.0.lock().unwrap().made
    }

    fn live(&self) -> usize {
        let books = self.0.lock().unwrap();
        assert_eq!(books.mismatched, 0);
        books.live.len()
    }
}

#[coro]
async fn nodes(depth: u32) -> usize {
    if depth == 0 { 1 } else { 1 + [nodes(depth - 1), nodes(depth - 1)].await.iter().sum::<usize>() }
}

#[test]
fn a_runtimes_allocator_serves_its_jobs_and_gets_everything_back() {
    ALL.each(|setup| {
        let (ledger, [started]) = (Ledger::new(), counters());
        let rt = setup.builder().allocator(ledger).build().unwrap();
        let assert_makes = |jobs: usize, work: &dyn Fn()| {
            let before = ledger.made();
            work();
            assert!(ledger.made() - before >= jobs, "{} blocks for {jobs} jobs", ledger.made() - before);
        };
        assert_makes(62, &|| assert_eq!(rt.block_on(nodes(5)), 63));
        assert_makes(41, &|| rt.block_on(|| (0..20).for_each(|_| (schedule(|| ()), continuation(async {})).1)));
        assert_makes(20, &|| drop(rt.block_on(vec![|| (); 20])));
        assert_makes(2, &|| (rt.schedule(|| ()), drop(rt.spawn(hang(started, ())))).1);
        assert_eq!(panic_of(|| rt.block_on((|| fail("job"), nodes(2)))), "job");
        drop(rt);
        assert_eq!(ledger.live(), 0);
    });
}

#[test]
fn with_allocator_covers_only_the_jobs_made_in_its_closure() {
    ALL.each(|setup| {
        let (outer, inner, runtimes) = (Ledger::new(), Ledger::new(), Ledger::new());
        let rt = setup.builder().allocator(runtimes).build().unwrap();
        let made = rt.block_on(|| {
            assert_eq!(panic_of(|| with_allocator(inner, || fail("inside"))), "inside");
            (with_allocator(outer, || (nodes(3), with_allocator(inner, || nodes(3)), nodes(3))), nodes(3))
        });
        assert_eq!((outer.live(), inner.live()), (2, 1));
        assert_eq!(rt.block_on(made), ((15, 15, 15), 15));
        assert_eq!((outer.made(), inner.made()), (2, 1));
        assert_eq!(with_allocator(inner, || rt.block_on(|| block_on(nodes(3)))), 15);
        assert_eq!(inner.made(), 2);
        drop(rt);
        assert_eq!((outer.live(), inner.live(), runtimes.live()), (0, 0, 0));
    });
}

#[test]
fn jobs_and_their_outputs_honour_their_alignment() {
    macro_rules! check {
        ($rt:expr, $($align:literal),+) => {$({
            #[derive(Clone, Copy)]
            #[repr(align($align))]
            struct Aligned(u8);
            let job = || {
                let value = Aligned(7);
                poll_fn(move |_| Poll::Ready((std::hint::black_box(&raw const value).addr() % $align, value)))
            };
            let (few, many, spawned) = $rt.block_on(([job(), job()], join_all((0..20).map(|_| job())), $rt.spawn(job())));
            assert!(few.iter().chain(&many).chain(&spawned).all(|(offset, value)| (*offset, value.0) == (0, 7)));
        })+};
    }
    ALL.each(|setup| {
        for rt in [setup.builder(), setup.builder().allocator(Ledger::new())] {
            let rt = rt.build().unwrap();
            check!(rt, 16, 64, 128, 256, 4096);
        }
    });
}

#[test]
fn jobs_of_every_size_keep_their_contents() {
    fn check<const SIZE: usize>(rt: &Rig) {
        let job = |n: u8| {
            let bytes = [n; SIZE];
            (move || bytes, async move { (yield_now().await, bytes).1 }, move || [n; SIZE])
        };
        let outputs = rt.block_on(join_all((0..12).map(job)));
        assert!(outputs.into_iter().eq((0..12).map(|n| ([n; SIZE], [n; SIZE], [n; SIZE]))));
    }
    ALL.run(|rt| {
        for check in [check::<0>, check::<17>, check::<64>, check::<200>, check::<450>, check::<1000>, check::<2100>] {
            check(rt);
        }
    });
}

#[test]
fn a_vector_of_large_jobs_fits_a_workers_stack() {
    ALL.run(|rt| {
        let job = |n: u8| async move {
            let buffer = [n; 32 << 10];
            yield_now().await;
            buffer[usize::from(n)]
        };
        assert!(rt.block_on(join_all((0..40).map(job))).into_iter().eq(0..40));
    });
}

#[test]
fn a_jobs_memory_outlives_the_thread_and_the_runtime_that_made_it() {
    ALL.each(|setup| {
        let ledger = Ledger::new();
        let maker = thread::spawn(move || {
            let rt = setup.builder().allocator(ledger).build().unwrap();
            let waker = rt.block_on(poll_fn(|context| Poll::Ready(context.waker().clone())));
            (rt.block_on(|| [nodes(2), nodes(2)]), waker, (0..500).map(|_| nodes(0)).collect::<Vec<_>>())
        });
        let ([to_run, to_drop], waker, pooled) = maker.join().unwrap();
        assert!(ledger.live() >= 3);
        assert_eq!(setup.build().block_on((to_run, pooled)), (7, vec![1; 500]));
        drop(to_drop);
        waker.wake();
        assert_eq!(ledger.live(), 0);
    });
}
