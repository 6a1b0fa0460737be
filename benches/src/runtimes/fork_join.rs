//! The runtimes that have a blocking `join`.

use super::{Chili, Forte, Micropool, Rayon, Serial, Vgjs};

pub trait ForkJoin {
    /// What the runtime wants passed down through a recursion.
    type Worker<'w>;

    /// Starts the runtime, and calls `root` on one of its workers.
    fn enter<T: Send>(threads: usize, root: impl FnOnce(&mut Self::Worker<'_>) -> T + Send) -> T;

    fn join<A: Send, B: Send>(
        worker: &mut Self::Worker<'_>,
        a: impl FnOnce(&mut Self::Worker<'_>) -> A + Send,
        b: impl FnOnce(&mut Self::Worker<'_>) -> B + Send,
    ) -> (A, B);
}

macro_rules! fork_join {
    (
        $runtime:ty, $worker:ty,
        |$threads:pat_param, $root:ident| $enter:expr,
        |$on:pat_param, $a:ident, $b:ident| $join:expr
    ) => {
        impl ForkJoin for $runtime {
            type Worker<'w> = $worker;

            fn enter<T: Send>($threads: usize, $root: impl FnOnce(&mut Self::Worker<'_>) -> T + Send) -> T {
                $enter
            }

            #[inline(always)]
            fn join<A: Send, B: Send>(
                $on: &mut Self::Worker<'_>,
                $a: impl FnOnce(&mut Self::Worker<'_>) -> A + Send,
                $b: impl FnOnce(&mut Self::Worker<'_>) -> B + Send,
            ) -> (A, B) {
                $join
            }
        }
    };
}

fork_join! {
    Vgjs, (),
    |threads, root| Self::run(threads, || root(&mut ())),
    |_, a, b| vgjs::blocking::join(|| a(&mut ()), || b(&mut ()))
}

fork_join! {
    Rayon, (),
    |threads, root| Self::pool(threads).install(|| root(&mut ())),
    |_, a, b| rayon::join(|| a(&mut ()), || b(&mut ()))
}

fork_join! {
    Chili, chili::Scope<'w>,
    |threads, root| root(&mut Self::pool(threads).scope()),
    |scope, a, b| scope.join(a, b)
}

fork_join! {
    Micropool, (),
    |threads, root| {
        Self::builder(threads).build_global();
        root(&mut ())
    },
    |_, a, b| micropool::join(|| a(&mut ()), || b(&mut ()))
}

fork_join! {
    Forte, &'w forte::Worker,
    |threads, root| Self::run(threads, |mut worker| root(&mut worker)),
    |worker, a, b| worker.join(|mut worker| a(&mut worker), |mut worker| b(&mut worker))
}

fork_join! {
    Serial, (),
    |_, root| root(&mut ()),
    |worker, a, b| (a(worker), b(worker))
}
