//! The parent of the children of a blocking call. It lives on the caller's stack.

use std::alloc::Layout;
use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr::NonNull;

use super::cancel_scope::{CancelScope, ScopeRef};
use super::header::{Header, JobView, RawJob, Vtable};
use super::state::{Kind, State};
use crate::sys::park::Unparker;

static VTABLE: Vtable = Vtable {
    poll: |_| unreachable!("a latch is never polled"),
    class: 0,
    layout: Layout::new::<Latch<'_>>(),
    drop_body: |_| {},
    drop_output: None,
    type_name: || "blocking call",
};

/// It looks like a job to its children. It can also stand for a closure that the caller runs
/// directly: what that schedules are then its scheduled children, and it is its own awaited child.
#[repr(C)]
pub struct Latch<'outer> {
    header: Header,
    /// Written before the outstanding children are added to the join counter, and taken by the last of them.
    unparker: UnsafeCell<MaybeUninit<Unparker>>,
    shield: CancelScope,
    outer: PhantomData<ScopeRef<'outer>>,
}

impl<'outer> Latch<'outer> {
    /// `outer` is the scope of the job that blocks, or [`ScopeRef::NONE`].
    #[inline(always)]
    pub fn new(outer: ScopeRef<'outer>, registry: *const ()) -> Self {
        // SAFETY: the type keeps the lifetime.
        let shield = unsafe { CancelScope::shield(outer, registry) };
        let unparker = UnsafeCell::new(MaybeUninit::uninit());
        Self { header: Header::new(&VTABLE, Kind::Latch), unparker, shield, outer: PhantomData }
    }

    /// The latch as a parent. Whoever gives it children waits for them while this borrow lasts.
    #[inline(always)]
    pub fn start(&mut self) -> JobView<'_> {
        let this = NonNull::from(self);
        // SAFETY: the header comes first, and the scope is a field. Its parent is read only after it has been closed.
        unsafe {
            let job = RawJob(this.cast());
            job.set_scope(ScopeRef::of_shield(&raw const (*this.as_ptr()).shield));
            job.view()
        }
    }

    /// Leaves `latch` to its `outstanding` children, the last of which uses `unparker`.
    ///
    /// # Safety
    /// It is a latch, and this is called once.
    pub unsafe fn register(latch: JobView<'_>, outstanding: i32, unparker: Unparker) {
        // SAFETY: no child reads the field before the counter has been raised. If none is left, this is the last.
        unsafe {
            (*latch.raw().0.cast::<Self>().as_ref().unparker.get()).write(unparker);
            if latch.raw().begin_join(outstanding) {
                drop(Self::set(latch.raw()));
            }
        }
    }

    /// Tells the thread that the children have finished, and returns what wakes it. The latch may be gone at once.
    ///
    /// # Safety
    /// It is a latch, and the caller has brought its join counter to zero.
    pub unsafe fn set(latch: RawJob) -> Unparker {
        let this = latch.0.cast::<Self>().as_ptr();
        // SAFETY: its thread wrote the unparker before it let the counter reach zero, and waits for the state.
        unsafe {
            let unparker = (*(*this).unparker.get()).assume_init_read();
            State::complete_latch(&raw const (*this).header.state);
            unparker
        }
    }
}
