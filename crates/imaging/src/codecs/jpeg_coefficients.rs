//! The memory in which libjpeg collects the coefficients of a file with several scans.
//!
//! libjpeg's own takes 128 bytes for each block, even where nothing but the block's mean will be read.

use std::ffi::c_int;

use mozjpeg_sys::*;

/// The coefficients of all components.
pub struct Coefficients {
    /// For each component, whether no scan holds more than its blocks' means.
    means_only: Vec<bool>,
    arrays: Vec<Array>,
}

struct Array {
    _blocks: Vec<JCOEF>,
    rows: Vec<JBLOCKROW>,
}

impl Coefficients {
    pub fn new(means_only: Vec<bool>) -> Box<Self> {
        Box::new(Self { means_only, arrays: Vec::new() })
    }

    /// # Safety
    ///
    /// Decompression must not have started, and `self` must stay untouched for as long as it goes on.
    pub unsafe fn install(&mut self, common: &mut jpeg_common_struct) {
        common.client_data = (&raw mut *self).cast();
        // SAFETY: a decompressor has a memory manager of its own, whose methods may be replaced.
        let manager = unsafe { &mut *common.mem };
        manager.request_virt_barray = Some(request);
        manager.access_virt_barray = Some(access);
    }
}

impl Array {
    /// A row's blocks must be 64 coefficients apart, but 64 rows of means can fill each other's gaps.
    fn new(width: usize, height: usize, means_only: bool) -> Self {
        let (stride, together) = (width * DCTSIZE2, if means_only { DCTSIZE2 } else { 1 });
        // The vector instructions need blocks that are aligned, and the last one must be whole.
        let mut blocks = vec![0; stride * height.div_ceil(together) + 2 * DCTSIZE2];
        let first = blocks.as_mut_ptr();
        let first = first.wrapping_add(first.align_offset(size_of::<JBLOCK>()));
        let rows =
            (0..height).map(|y| first.wrapping_add(y / together * stride + y % together).cast()).collect();
        Self { _blocks: blocks, rows }
    }
}

/// libjpeg asks once for each component, in order. What it gets back is opaque to it.
unsafe extern "C-unwind" fn request(
    common: &mut jpeg_common_struct,
    _pool: c_int,
    _is_zeroed: boolean,
    width: JDIMENSION,
    height: JDIMENSION,
    _most_rows: JDIMENSION,
) -> *mut jvirt_barray_control {
    // SAFETY: `install` put it there.
    let own = unsafe { &mut *common.client_data.cast::<Coefficients>() };
    let mut array = Array::new(width as usize, height as usize, own.means_only[own.arrays.len()]);
    let rows = array.rows.as_mut_ptr();
    own.arrays.push(array);
    rows.cast()
}

unsafe extern "C-unwind" fn access(
    _: &mut jpeg_common_struct,
    rows: *mut jvirt_barray_control,
    first: JDIMENSION,
    _count: JDIMENSION,
    _is_written: boolean,
) -> JBLOCKARRAY {
    rows.cast::<JBLOCKROW>().wrapping_add(first as usize)
}
