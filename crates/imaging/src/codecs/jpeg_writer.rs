//! Encodes grey or YCbCr planes as a baseline JPEG.

use std::{mem, ptr};

use mozjpeg_sys::*;

use super::jpeg_errors::{Errors, guarded};
use crate::plane::Plane;
use crate::raster::{Chroma, Model, Raster};
use crate::stop::Pace;
use crate::{Effort, Error, Stop};

/// Huffman codes fitted to the picture save about 3% of the bytes, and double the encoder's time.
/// Up to this size, they save more, since the standard codes take 400 bytes to state.
const MAX_PIXELS_FOR_OWN_CODES: u64 = 65_536;

/// `tables` holds the quantisation steps of luma and of chroma.
pub fn encode(
    raster: &Raster,
    tables: &[[u32; 64]; 2],
    effort: Effort,
    icc: Option<&[u8]>,
    stop: Stop<'_>,
) -> Result<Vec<u8>, Error> {
    let (colour_space, components) =
        if raster.model == Model::Grey { (JCS_GRAYSCALE, 1) } else { (JCS_YCbCr, 3) };
    assert_eq!(raster.planes.len(), components as usize);
    let luma_blocks = if raster.chroma() == Chroma::Half { 2 } else { 1 };
    let size = raster.size();
    let groups = (size.width as usize).div_ceil(luma_blocks * DCTSIZE);
    let mut bands: Vec<Band> = raster
        .planes
        .iter()
        .zip([luma_blocks, 1, 1])
        .map(|(plane, blocks)| Band::new(plane, blocks, groups))
        .collect();

    let mut output = Output::new();
    // SAFETY: libjpeg expects a zeroed struct, and zero is valid for each of its fields.
    let mut compressor = Compressor(unsafe { mem::zeroed() });
    let jpeg = &mut compressor.0;
    jpeg.common.err = Errors::allocate();

    // SAFETY: the calls are in libjpeg's order, and `output` outlives them. Each call for raw data
    // reads one row of blocks of each component, which is what a `Band` holds.
    guarded(|| unsafe {
        jpeg_create_compress(jpeg);
        jpeg.dest = (&raw mut output).cast();
        (jpeg.image_width, jpeg.image_height) = (size.width, size.height);
        (jpeg.in_color_space, jpeg.input_components) = (colour_space, components);
        // This profile is plain libjpeg-turbo, without mozjpeg's slow searches.
        jpeg_c_set_int_param(jpeg, JINT_COMPRESS_PROFILE, JCP_FASTEST as c_int);
        jpeg_set_defaults(jpeg);
        for (slot, table) in (0..).zip(tables) {
            jpeg_add_quant_table(jpeg, slot, table.as_ptr(), 100, 1);
        }
        let luma = &mut *jpeg.comp_info;
        (luma.h_samp_factor, luma.v_samp_factor) = (luma_blocks as c_int, luma_blocks as c_int);
        jpeg.raw_data_in = 1;
        jpeg.optimize_coding = (effort == Effort::Small || size.pixels() <= MAX_PIXELS_FOR_OWN_CODES).into();

        jpeg_start_compress(jpeg, 1);
        if let Some(icc) = icc {
            jpeg_write_icc_profile(jpeg, icc.as_ptr(), icc.len() as c_uint);
        }
        let lines = luma_blocks * DCTSIZE;
        let mut pace = Pace::new(stop);
        for index in 0..(size.height as usize).div_ceil(lines) {
            let rows: Vec<Vec<*const u8>> = bands.iter_mut().map(|band| band.load(index)).collect();
            let planes: Vec<_> = rows.iter().map(Vec::as_ptr).collect();
            jpeg_write_raw_data(jpeg, planes.as_ptr(), lines as JDIMENSION);
            pace.advance(size.width as usize * lines)?;
        }
        jpeg_finish_compress(jpeg);
        Ok(())
    })
    .map_err(|failure| Error::Encoder(failure.message))??;
    Ok(output.into_bytes())
}

struct Compressor(jpeg_compress_struct);

impl Drop for Compressor {
    fn drop(&mut self) {
        // SAFETY: `encode` set the manager before anything could fail.
        unsafe { Errors::free(&mut self.0.common) }
    }
}

/// One row of blocks of a plane, with its edges repeated to fill the last ones.
struct Band<'a> {
    plane: &'a Plane,
    buffer: Vec<u8>,
    stride: usize,
}

impl<'a> Band<'a> {
    /// A row is `groups` squares, each of `blocks` blocks a side.
    fn new(plane: &'a Plane, blocks: usize, groups: usize) -> Self {
        let side = blocks * DCTSIZE;
        Self { plane, buffer: vec![0; groups * side * side], stride: groups * side }
    }

    fn load(&mut self, index: usize) -> Vec<*const u8> {
        let rows = self.buffer.chunks_exact_mut(self.stride);
        let top = index * rows.len();
        let load_row = |(y, target): (usize, &mut [u8])| {
            let row = self.plane.row(y);
            target[..row.len()].copy_from_slice(row);
            target[row.len()..].fill(row[row.len() - 1]);
            target.as_ptr()
        };
        (top..).zip(rows).map(load_row).collect()
    }
}

/// A libjpeg destination that grows a `Vec`, which is freed even if the encoder fails.
#[repr(C)]
struct Output {
    manager: jpeg_destination_mgr,
    bytes: Vec<u8>,
}

impl Output {
    const STEP_BYTES: usize = 64 << 10;

    fn new() -> Self {
        unsafe extern "C-unwind" fn start(jpeg: &mut jpeg_compress_struct) {
            // SAFETY: `jpeg` is as libjpeg passed it.
            unsafe { grow(jpeg) };
        }
        unsafe extern "C-unwind" fn grow(jpeg: &mut jpeg_compress_struct) -> boolean {
            // SAFETY: `dest` points at an `Output`, whose first field is the manager.
            let output = unsafe { &mut *jpeg.dest.cast::<Output>() };
            let written = output.bytes.len();
            output.bytes.resize(written + Output::STEP_BYTES, 0);
            output.manager.next_output_byte = output.bytes[written..].as_mut_ptr();
            output.manager.free_in_buffer = Output::STEP_BYTES;
            1
        }
        extern "C-unwind" fn finish(_: &mut jpeg_compress_struct) {}

        let manager = jpeg_destination_mgr {
            next_output_byte: ptr::null_mut(),
            free_in_buffer: 0,
            init_destination: Some(start),
            empty_output_buffer: Some(grow),
            term_destination: Some(finish),
        };
        Self { manager, bytes: Vec::new() }
    }

    fn into_bytes(mut self) -> Vec<u8> {
        self.bytes.truncate(self.bytes.len() - self.manager.free_in_buffer);
        self.bytes
    }
}
