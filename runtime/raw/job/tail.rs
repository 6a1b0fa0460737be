//! Where a job's options are kept. A `#[coro]` job has room for a name and a 32-bit id at the end of its memory, so
//! that naming it does not take it off the fast path. All else is in the trailer.

use super::header::{JobView, RawJob};
use crate::options::Options;

/// The last bytes of a job of [`Kind::Coroutine`](super::Kind). Its state tells which fields have been written.
pub struct Tail {
    name: *const u8,
    name_len: u32,
    id: u32,
}

impl JobView<'_> {
    /// Any thread may ask.
    pub fn tail_name(self) -> Option<&'static str> {
        // SAFETY: the job has started.
        unsafe { self.raw().tail_name() }
    }
}

impl RawJob {
    #[inline(always)]
    unsafe fn tail(self) -> *mut Tail {
        // SAFETY: the callers know that the job is allocated, and has a tail.
        unsafe { self.0.byte_add(self.header().vtable.layout.size()).cast::<Tail>().sub(1).as_ptr() }
    }

    /// Unlike the trailer, the tail does not change once the job has started.
    #[inline]
    unsafe fn tail_name(self) -> Option<&'static str> {
        // SAFETY: the callers know that the job is allocated, and the state says that a name has been written.
        unsafe {
            let bytes = || std::slice::from_raw_parts((*self.tail()).name, (*self.tail()).name_len as usize);
            self.header().state().has_name().then(|| str::from_utf8_unchecked(bytes()))
        }
    }

    /// # Safety
    /// As for [`Self::options`].
    #[inline]
    pub(crate) unsafe fn given_name(self) -> Option<&'static str> {
        // SAFETY: the caller's promise.
        unsafe { self.tail_name().or_else(|| self.header().trailer()?.options.get().name) }
    }

    /// # Safety
    /// The job is allocated, and nothing is changing its options.
    #[inline]
    pub(crate) unsafe fn options(self) -> Options {
        // SAFETY: the caller's promise, and only what has been written is read.
        unsafe {
            let (state, rest) = (self.header().state(), self.header().trailer().map(|it| it.options.get()));
            let name = self.tail_name();
            let id = state.has_id().then(|| (*self.tail()).id.into());
            Options { name, id, ..Options::default() }.or(rest.unwrap_or_default())
        }
    }

    /// Sets the options that `options` has.
    ///
    /// # Safety
    /// The caller owns the job, which has not started.
    #[inline(always)]
    pub(crate) unsafe fn set_options(self, mut options: Options) {
        // SAFETY: the caller's promise, and a job of that kind has a tail.
        unsafe {
            if self.header().state().is_named() {
                let name = options.name.take_if(|name| u32::try_from(name.len()).is_ok());
                let id = options.id.take_if(|id| u32::try_from(*id).is_ok());
                let is_written = |fits: bool, rest: bool| (fits || rest).then_some(fits);
                let has_name = is_written(name.is_some(), options.name.is_some());
                self.header().state.init_tail(has_name, is_written(id.is_some(), options.id.is_some()));
                name.inspect(|it| ((*self.tail()).name, (*self.tail()).name_len) = (it.as_ptr(), it.len() as u32));
                id.inspect(|&id| (*self.tail()).id = id as u32);
            }
            if !options.is_empty() || options.even_if_blocked {
                self.header().ensure_trailer().options.update(|old| options.or(old));
            }
        }
    }
}
