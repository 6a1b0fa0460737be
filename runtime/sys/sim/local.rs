//! Thread-locals of virtual threads, with the methods that loom's have too.

use std::any::Any;
use std::rc::Rc;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::machine::{try_with, with};

#[derive(Clone, Default)]
enum Slot {
    #[default]
    Unused,
    Live(Rc<dyn Any>),
    Dropped,
}

/// One thread's values.
#[derive(Default)]
pub(super) struct Locals {
    /// By [`LocalKey::index`].
    slots: Vec<Slot>,
    /// Those that have a destructor, in the order of first use.
    to_drop: Vec<usize>,
}

pub(crate) struct LocalKey<T> {
    index: OnceLock<usize>,
    initial: fn() -> T,
}

/// The value has been dropped, or the caller is no virtual thread.
#[derive(Debug)]
pub(crate) struct AccessError;

impl<T: 'static> LocalKey<T> {
    pub(crate) const fn new(initial: fn() -> T) -> Self {
        Self { index: OnceLock::new(), initial }
    }

    #[inline]
    pub(crate) fn try_with<R>(&self, call: impl FnOnce(&T) -> R) -> Result<R, AccessError> {
        let value = self.value().ok_or(AccessError)?;
        Ok(call(value.downcast_ref().expect("each key has its own index")))
    }

    #[inline]
    pub(crate) fn with<R>(&self, call: impl FnOnce(&T) -> R) -> R {
        self.try_with(call).expect("under `--cfg sim`, a thread-local works only in a living thread of `Sim::run`")
    }

    #[inline(never)]
    fn value(&self) -> Option<Rc<dyn Any>> {
        static KEYS: AtomicUsize = AtomicUsize::new(0);
        let index = *self.index.get_or_init(|| KEYS.fetch_add(1, Relaxed));
        match try_with(|machine| machine.core().locals.slots.get(index).cloned())?.unwrap_or_default() {
            Slot::Live(value) => Some(value),
            Slot::Dropped => None,
            Slot::Unused => {
                let value = Rc::new((self.initial)());
                with(|machine| {
                    let locals = &mut machine.core().locals;
                    locals.slots.resize(locals.slots.len().max(index + 1), Slot::Unused);
                    locals.slots[index] = Slot::Live(value.clone());
                    locals.to_drop.extend(std::mem::needs_drop::<T>().then_some(index));
                });
                Some(value)
            }
        }
    }
}

/// Runs the calling thread's destructors, which may use the runtime and other thread-locals.
pub(super) fn drop_all() {
    let take =
        |locals: &mut Locals| locals.to_drop.pop().map(|it| std::mem::replace(&mut locals.slots[it], Slot::Dropped));
    while let Some(value) = with(|machine| take(&mut machine.core().locals)) {
        drop(value);
    }
}
