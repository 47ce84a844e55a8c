//! Thin wrappers over the C codecs. All of this crate's `unsafe` is here.
//!
//! Each codec is linked statically, picks its SIMD at run time, and starts no thread.

#![allow(unsafe_code)]

pub mod avif;
mod avif_content;
pub mod avif_reader;
pub mod avif_tuning;
mod jpeg_coefficients;
pub mod jpeg_component;
mod jpeg_errors;
pub mod jpeg_reader;
pub mod jpeg_writer;
pub mod webp;
pub mod webp_reader;

use std::ptr::NonNull;

use crate::Error;

/// An object that a C library allocated, with the function that frees it.
struct Owned<T> {
    pointer: NonNull<T>,
    free: unsafe extern "C" fn(*mut T),
}

impl<T> Owned<T> {
    /// # Safety
    ///
    /// `pointer` must be null, or else valid, owned by nothing else, and fit to pass to `free`.
    unsafe fn new(pointer: *mut T, free: unsafe extern "C" fn(*mut T)) -> Result<Self, Error> {
        let pointer =
            NonNull::new(pointer).ok_or_else(|| Error::encoder("the codec could not make an object"))?;
        Ok(Self { pointer, free })
    }

    fn as_ptr(&self) -> *mut T {
        self.pointer.as_ptr()
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        // SAFETY: promised to `new`, and this is the only call.
        unsafe { (self.free)(self.as_ptr()) }
    }
}
