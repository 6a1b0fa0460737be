//! Lending resources, without a lock, to borrowers that have said beforehand what they read and write.
//!
//! A borrower follows the last earlier one that writes a resource which it uses. One that writes follows the readers
//! since that writer instead, if there are any. So any two that conflict are joined by a path, and there are at most
//! two edges for each access.
//!
//! A [`Round`] gives a borrower its [`Loan`] once, and only after the loans of those that it follows have ended. So no
//! two loans that conflict exist at once, whatever the caller does: one that asks too early gets a panic.

use std::any::TypeId;
use std::cell::UnsafeCell;
use std::marker::PhantomData;

use super::sync::atomic::AtomicU64;
use super::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A use of the resource with some number.
#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub(crate) resource: u32,
    pub(crate) writes: bool,
}

impl Access {
    pub(crate) fn conflicts_with(self, other: Self) -> bool {
        self.resource == other.resource && (self.writes || other.writes)
    }
}

/// An earlier borrower that a later one follows, and why.
#[derive(Clone, Copy)]
pub(crate) struct Edge {
    pub(crate) earlier: u32,
    pub(crate) resource: u32,
}

struct Borrower<S> {
    /// Its own data, which is lent along with the resources.
    state: UnsafeCell<S>,
    arguments: Box<[Access]>,
    after: Vec<Edge>,
    /// [`Lender::round`] while it has its loan, one more once that has ended, and less before.
    stamp: AtomicU64,
}

/// Who has used a resource last.
#[derive(Default)]
struct Users {
    writer: Option<u32>,
    readers_since: Vec<u32>,
}

/// A resource of the present round.
#[derive(Clone, Copy)]
struct Given {
    type_id: TypeId,
    /// The address of the reference to it, which is thin even where the reference is not.
    reference: *const (),
    is_exclusive: bool,
}

/// Borrowers in order, each with an `S` of its own.
pub(crate) struct Lender<S> {
    borrowers: Vec<Borrower<S>>,
    users: Vec<Users>,
    given: Vec<Option<Given>>,
    /// Two for each round so far.
    round: u64,
}

// SAFETY: `given` is read only through a `Round`, which takes only references that are `Send`.
unsafe impl<S: Send> Send for Lender<S> {}
// SAFETY: as above, and one loan at a time has a borrower's `S`.
unsafe impl<S: Send> Sync for Lender<S> {}

impl<S> Lender<S> {
    pub(crate) fn new() -> Self {
        Self { borrowers: Vec::new(), users: Vec::new(), given: Vec::new(), round: 0 }
    }

    /// Adds a borrower. Panics if its arguments conflict with each other.
    pub(crate) fn add(&mut self, state: S, arguments: &[Access]) {
        let is_free = |(index, it): (usize, &Access)| !arguments[..index].iter().any(|other| it.conflicts_with(*other));
        assert!(arguments.iter().enumerate().all(is_free) && u32::try_from(self.borrowers.len()).is_ok());
        let (state, stamp) = (UnsafeCell::new(state), AtomicU64::new(0));
        self.borrowers.push(Borrower { state, arguments: Box::new([]), after: Vec::new(), stamp });
        arguments.iter().for_each(|&access| self.order_last(access));
        // Last, so that a panic above leaves no argument without its edges.
        self.borrowers.last_mut().expect("one has been added").arguments = arguments.into();
    }

    /// Orders the last borrower as if it had this argument too.
    pub(crate) fn order_last(&mut self, Access { resource, writes }: Access) {
        if self.users.len() <= resource as usize {
            self.users.resize_with(resource as usize + 1, Users::default);
        }
        let (last, users) = (self.borrowers.len() - 1, &mut self.users[resource as usize]);
        let (after, last) = (&mut self.borrowers[last].after, last as u32);
        let earlier = match &users.readers_since[..] {
            readers @ [_, ..] if writes => readers,
            _ => users.writer.as_slice(),
        };
        after.extend(earlier.iter().filter(|&&it| it != last).map(|&earlier| Edge { earlier, resource }));
        if writes {
            users.writer = Some(last);
            users.readers_since.clear();
        } else {
            users.readers_since.push(last);
        }
    }

    pub(crate) fn edges_to(&self, borrower: usize) -> &[Edge] {
        &self.borrowers[borrower].after
    }

    pub(crate) fn arguments(&self, borrower: usize) -> &[Access] {
        &self.borrowers[borrower].arguments
    }

    /// Begins a round, which has no resources yet.
    pub(crate) fn round(&mut self) -> Round<'_, S> {
        self.round += 2;
        self.given.clear();
        self.given.resize(self.users.len(), None);
        Round(self)
    }
}

/// One turn for each borrower, with resources that are borrowed for `'r`.
pub(crate) struct Round<'r, S>(&'r mut Lender<S>);

impl<'r, S> Round<'r, S> {
    pub(crate) fn give_shared<T: Sync + ?Sized + 'static>(&mut self, resource: u32, reference: &'r &T) {
        self.give(resource, TypeId::of::<T>(), reference as *const &T as *const (), false);
    }

    pub(crate) fn give_exclusive<T: Send + ?Sized + 'static>(&mut self, resource: u32, reference: &'r mut &mut T) {
        self.give(resource, TypeId::of::<T>(), reference as *mut &mut T as *const (), true);
    }

    /// One that no borrower uses is ignored.
    fn give(&mut self, resource: u32, type_id: TypeId, reference: *const (), is_exclusive: bool) {
        if let Some(given) = self.0.given.get_mut(resource as usize) {
            *given = Some(Given { type_id, reference, is_exclusive });
        }
    }

    /// Panics if the borrower has had its loan in this round, or follows one whose loan has not ended.
    #[inline]
    pub(crate) fn lend(&self, borrower: usize) -> Loan<'_, S> {
        let Lender { borrowers, round, .. } = &*self.0;
        let borrower = &borrowers[borrower];
        // Pairs with the store that ends a loan.
        let has_ended = |edge: &Edge| borrowers[edge.earlier as usize].stamp.load(Acquire) == round + 1;
        let before = borrower.stamp.load(Relaxed);
        let is_first = || before < *round && borrower.stamp.compare_exchange(before, *round, Relaxed, Relaxed).is_ok();
        assert!(borrower.after.iter().all(has_ended) && is_first(), "a system was started out of turn");
        Loan { lender: self.0, borrower }
    }
}

/// A borrower's turn, which ends when this is dropped.
pub(crate) struct Loan<'a, S> {
    lender: &'a Lender<S>,
    borrower: &'a Borrower<S>,
}

// SAFETY: it is the only way to the borrower's `S`, and the rest of `Borrower` is `Sync`.
unsafe impl<S: Send> Send for Loan<'_, S> {}

impl<S> Loan<'_, S> {
    #[inline]
    pub(crate) fn open(&mut self) -> (&mut S, Arguments<'_>) {
        let arguments = Arguments { rest: &self.borrower.arguments, given: &self.lender.given, loan: PhantomData };
        // SAFETY: a borrower has one loan a round, the last round's are gone, and the result borrows this one.
        (unsafe { &mut *self.borrower.state.get() }, arguments)
    }
}

impl<S> Drop for Loan<'_, S> {
    #[inline]
    fn drop(&mut self) {
        self.borrower.stamp.store(self.lender.round + 1, Release);
    }
}

/// The arguments of a [`Loan`], to be taken in order. Each call panics unless the next one is of that type and kind,
/// and the round was given it so.
pub struct Arguments<'a> {
    rest: &'a [Access],
    given: &'a [Option<Given>],
    loan: PhantomData<&'a mut ()>,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub(crate) fn shared<T: Sync + ?Sized + 'static>(&mut self) -> &'a T {
        let reference = self.next(TypeId::of::<T>(), false) as *const *const T;
        // SAFETY: it points to a `&T` or `&mut T` that the round has borrowed, and each is laid out as a pointer. No
        // other argument or loan writes the resource while this loan lasts, and other threads may read it.
        unsafe { &**reference }
    }

    #[inline]
    pub(crate) fn exclusive<T: Send + ?Sized + 'static>(&mut self) -> &'a mut T {
        let reference = self.next(TypeId::of::<T>(), true) as *const *mut T;
        // SAFETY: it points to a `&mut T` that the round has borrowed exclusively. No other argument or loan uses the
        // resource while this loan lasts, and this argument is not taken again.
        unsafe { &mut **reference }
    }

    #[inline]
    fn next(&mut self, type_id: TypeId, writes: bool) -> *const () {
        let access = self.rest.split_off_first().filter(|access| access.writes == writes);
        let given = access.and_then(|access| self.given[access.resource as usize].as_ref());
        let fits = |given: &&Given| given.type_id == type_id && (given.is_exclusive || !writes);
        given.filter(fits).expect("a system asked for a resource that it was not lent").reference
    }
}

#[cfg(all(test, not(any(loom, sim))))]
mod tests {
    use std::panic::{AssertUnwindSafe, catch_unwind};

    use super::{Access, Lender};

    const READ: Access = Access { resource: 0, writes: false };
    const WRITE: Access = Access { resource: 0, writes: true };

    fn is_refused<T>(call: impl FnOnce() -> T) -> bool {
        catch_unwind(AssertUnwindSafe(call)).is_err()
    }

    #[test]
    fn a_loan_out_of_turn_or_a_second_one_is_refused() {
        let mut lender = Lender::new();
        [WRITE, READ, READ, WRITE].iter().for_each(|&access| lender.add((), &[access]));
        for _ in 0..2 {
            let round = lender.round();
            let writer = round.lend(0);
            assert!((0..4).all(|borrower| is_refused(|| round.lend(borrower))));
            drop(writer);
            let (first, second) = (round.lend(1), round.lend(2));
            drop(second);
            assert!((0..4).all(|borrower| is_refused(|| round.lend(borrower))));
            drop(first);
            std::mem::forget(round.lend(3));
        }
    }

    #[test]
    fn an_argument_must_be_declared_and_given_as_it_is_taken() {
        let mut lender = Lender::new();
        assert!(is_refused(|| lender.add((), &[READ, WRITE])));
        lender.add((), &[READ]);
        lender.add((), &[WRITE]);
        let (mut round, number) = (lender.round(), &7_u8);
        round.give_shared(0, &number);
        let mut reader = round.lend(0);
        assert!(is_refused(|| *reader.open().1.shared::<i8>()) && is_refused(|| *reader.open().1.exclusive::<u8>()));
        let mut arguments = reader.open().1;
        assert_eq!(*arguments.shared::<u8>(), 7);
        assert!(is_refused(|| *arguments.shared::<u8>()));
        drop(reader);
        assert!(is_refused(|| *round.lend(1).open().1.exclusive::<u8>()));
        assert!(is_refused(|| *lender.round().lend(0).open().1.shared::<u8>()));
    }
}
