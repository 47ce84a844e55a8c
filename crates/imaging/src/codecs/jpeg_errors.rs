//! Turns libjpeg's errors and warnings into results.
//!
//! libjpeg's error handler must not return. This one unwinds, through C that is built with
//! `-fexceptions`, as far as [`guarded`] and no further.

use std::ffi::{CStr, c_int};
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use mozjpeg_sys::*;

use crate::container::jpeg::{MAX_SCANS, MAX_SEGMENTS};

/// libjpeg's `JMSG_LENGTH_MAX`.
const MESSAGE_BYTES: usize = 200;

/// The marker codes of the sequential, Huffman-coded frames.
const SEQUENTIAL_HUFFMAN: [u32; 2] = [0xC0, 0xC1];

const PROGRESSIVE: [u32; 2] = [0xC2, 0xCA];

const FIRST_ARITHMETIC: u32 = 0xC9;

/// What made libjpeg stop.
pub struct Failure {
    pub code: J_MESSAGE_CODE,
    pub message: String,
}

/// libjpeg's error manager, followed by what its callbacks need to judge a warning.
#[repr(C)]
pub struct Errors {
    manager: jpeg_error_mgr,
    frame_marker: u32,
    scans: usize,
    metadata_segments: usize,
    /// Set once the header has been read. Warnings before that concern only metadata.
    pub decoding: bool,
    pub single_scan: bool,
}

impl Errors {
    /// Allocates a manager for the `err` field of a libjpeg object. [`Errors::free`] releases it.
    pub fn allocate() -> *mut jpeg_error_mgr {
        // SAFETY: all fields are integers, booleans or nullable pointers, for which zero is valid.
        let mut errors: Box<Self> = Box::new(unsafe { mem::zeroed() });
        // SAFETY: this only fills in the struct.
        unsafe { jpeg_std_error(&mut errors.manager) };
        errors.manager.error_exit = Some(fail);
        errors.manager.emit_message = Some(judge);
        Box::into_raw(errors).cast()
    }

    /// # Safety
    ///
    /// `common.err` must come from [`Errors::allocate`].
    pub unsafe fn of(common: &mut jpeg_common_struct) -> &mut Self {
        // SAFETY: the manager is the first field of a `repr(C)` struct that this object owns.
        unsafe { &mut *common.err.cast() }
    }

    /// Destroys a libjpeg object together with its manager.
    ///
    /// # Safety
    ///
    /// `common.err` must come from [`Errors::allocate`], and the object must not be used again.
    pub unsafe fn free(common: &mut jpeg_common_struct) {
        // SAFETY: `jpeg_destroy` cannot fail, and takes an object in any state, even a zeroed one.
        unsafe {
            jpeg_destroy(common);
            drop(Box::from_raw(common.err.cast::<Self>()));
        }
    }

    /// Once the header has been read.
    pub fn is_arithmetic(&self) -> bool {
        self.frame_marker >= FIRST_ARITHMETIC
    }

    /// Once the header has been read.
    pub fn is_progressive(&self) -> bool {
        PROGRESSIVE.contains(&self.frame_marker)
    }

    /// Whether a warning leaves the pixels right. After the others, libjpeg goes on with grey.
    fn is_harmless(&self, code: J_MESSAGE_CODE) -> bool {
        match code {
            JWRN_EXTRANEOUS_DATA | JWRN_NOT_SEQUENTIAL | JWRN_BOGUS_PROGRESSION => true,
            // Some cameras omit the end marker. If data is missing as well, this kind of frame
            // says so in a second warning; the other kinds do not.
            JWRN_JPEG_EOF => self.single_scan && SEQUENTIAL_HUFFMAN.contains(&self.frame_marker),
            _ => !self.decoding,
        }
    }
}

/// Runs calls into libjpeg, and catches its failure.
pub fn guarded<T>(calls: impl FnOnce() -> T) -> Result<T, Failure> {
    catch_unwind(AssertUnwindSafe(calls)).map_err(|payload| match payload.downcast() {
        Ok(failure) => *failure,
        Err(panic) => resume_unwind(panic),
    })
}

unsafe extern "C-unwind" fn fail(common: &mut jpeg_common_struct) {
    type FormatMessage = unsafe extern "C-unwind" fn(&mut jpeg_common_struct, *mut u8);
    let mut buffer = [0; MESSAGE_BYTES];
    // SAFETY: libjpeg calls this with the object that owns the manager. The bindings declare the
    // buffer too short and read-only; `FormatMessage` is the signature in the C header.
    let code = unsafe {
        let format = (*common.err)
            .format_message
            .map(|format| mem::transmute::<*const (), FormatMessage>(format as _));
        if let Some(format) = format {
            format(common, buffer.as_mut_ptr());
        }
        (*common.err).msg_code as J_MESSAGE_CODE
    };
    let message = CStr::from_bytes_until_nul(&buffer).unwrap_or_default().to_string_lossy().into_owned();
    // Unlike `panic!`, this does not run the panic hook.
    resume_unwind(Box::new(Failure { code, message }))
}

/// Receives warnings, which have a negative level, and traces of the markers read.
unsafe extern "C-unwind" fn judge(common: &mut jpeg_common_struct, level: c_int) {
    // SAFETY: this callback is installed only by `Errors::allocate`.
    let errors = unsafe { Errors::of(common) };
    match errors.manager.msg_code as J_MESSAGE_CODE {
        // SAFETY: `common` is as libjpeg passed it.
        code if level < 0 && !errors.is_harmless(code) => unsafe { fail(common) },
        JTRC_SOF => errors.frame_marker = errors.manager.msg_parm._bindgen_data_[0],
        JTRC_SOS => count(&mut errors.scans, MAX_SCANS, "scans"),
        // libjpeg walks through all that it has saved to add one more.
        JTRC_MISC_MARKER => count(&mut errors.metadata_segments, MAX_SEGMENTS, "segments of metadata"),
        _ => {}
    }
}

/// Fails at one more than `most`.
fn count(so_far: &mut usize, most: usize, what: &str) {
    *so_far += 1;
    if *so_far > most {
        resume_unwind(Box::new(Failure { code: JMSG_NOMESSAGE, message: format!("over {most} {what}") }))
    }
}
