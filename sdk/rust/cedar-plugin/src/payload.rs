use crate::Element;
use std::any::Any;
use std::cell::Cell;
use std::ptr::NonNull;

thread_local!(static LENT: Cell<usize> = const { Cell::new(0) });

/// Bytes that are either ours, or lent by the host for one sample.
///
/// A loan has no lifetime, which keeps operators' signatures plain. Instead loans are counted, and
/// an instance that still has one after the sample ends before the host reuses the bytes.
pub struct Payload {
    start: NonNull<u8>,
    len: usize,
    owner: Option<Box<dyn Any>>,
}

impl Payload {
    /// # Safety
    /// The bytes must be valid, and used by nothing else, for as long as the payload lives.
    pub(crate) unsafe fn lent(start: *mut u8, len: usize) -> Self {
        LENT.set(LENT.get() + 1);
        let start = NonNull::new(start).filter(|_| len > 0);
        let start = start.unwrap_or(NonNull::<u64>::dangling().cast());
        Self {
            start,
            len,
            owner: None,
        }
    }

    pub(crate) fn loans() -> usize {
        LENT.get()
    }

    pub(crate) fn owned<T: Element>(mut elements: Vec<T>) -> Self {
        let len = size_of_val(&elements[..]);
        let start = NonNull::new(elements.as_mut_ptr()).expect("a Vec's pointer is never null");
        Self {
            start: start.cast(),
            len,
            owner: Some(Box::new(elements)),
        }
    }

    /// Copies bytes to where they are aligned for any element.
    pub(crate) fn aligned(bytes: &[u8]) -> Self {
        let mut copy = Self::owned(vec![0_u64; bytes.len().div_ceil(8)]);
        copy.len = bytes.len();
        copy.elements_mut().copy_from_slice(bytes);
        copy
    }

    /// Ends a loan, or returns what keeps our own bytes in place.
    pub(crate) fn into_owner(mut self) -> Option<Box<dyn Any>> {
        let owner = self.owner.take();
        if owner.is_some() {
            std::mem::forget(self);
        }
        owner
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        self.elements()
    }

    pub(crate) fn elements<T: Element>(&self) -> &[T] {
        // SAFETY: the bytes are valid and aligned, and any bits make an Element.
        unsafe { self.slice().as_ref() }
    }

    pub(crate) fn elements_mut<T: Element>(&mut self) -> &mut [T] {
        // SAFETY: as above, and nothing else uses the bytes.
        unsafe { self.slice().as_mut() }
    }

    fn slice<T>(&self) -> NonNull<[T]> {
        assert!(self.start.cast::<T>().is_aligned());
        NonNull::slice_from_raw_parts(self.start.cast(), self.len / size_of::<T>())
    }
}

impl Drop for Payload {
    fn drop(&mut self) {
        if self.owner.is_none() {
            LENT.set(LENT.get() - 1);
        }
    }
}

impl Clone for Payload {
    fn clone(&self) -> Self {
        Self::aligned(self.bytes())
    }
}
