//! Decodes a JPEG to the planes that it stores, with no upsampling or colour conversion.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::{iter, mem, ptr, slice};

use mozjpeg_sys::*;

use super::jpeg_coefficients::Coefficients;
use super::jpeg_component::{Band, Component};
use super::jpeg_errors::{Errors, Failure, guarded};
use crate::decode::Decoded;
use crate::geometry::Size;

use crate::raster::{Model, Raster};
use crate::stop::Pace;
use crate::{Error, Stop};

const APP1: u8 = 0xE1;
const APP2: u8 = 0xE2;

/// `jpeg_component_info`, with the fields that the bindings hide.
#[repr(C)]
struct Hidden {
    before: [c_int; 9],
    block_side: c_int,
    size_and_use: [c_int; 3],
    mcu_blocks_across: c_int,
    mcu_blocks: [c_int; 2],
    mcu_samples: c_int,
    edges: [c_int; 2],
    tables: [*mut c_void; 2],
}

const _: () = assert!(
    size_of::<Hidden>() == size_of::<jpeg_component_info>()
        && offset_of!(Hidden, block_side)
            == offset_of!(jpeg_component_info, height_in_blocks) + size_of::<JDIMENSION>()
        && offset_of!(Hidden, tables) == offset_of!(jpeg_component_info, quant_table)
);

/// `jpeg_decompress_struct` ends with `idct`, `upsample`, `cconvert` and `cquantize`. Each starts with its `start_pass`.
const MODULES_FROM_IDCT: usize = 4;
type StartPass = unsafe extern "C-unwind" fn(*mut jpeg_decompress_struct);

/// A JPEG whose header has been read.
pub struct Reader<'a> {
    jpeg: Box<jpeg_decompress_struct>,
    coefficients: Option<Box<Coefficients>>,
    /// Whether the scans that a block of one sample does not show have been taken out of the file.
    pub is_thinned: bool,
    pub has_several_scans: bool,
    pub is_progressive: bool,
    pub is_arithmetic: bool,
    source: PhantomData<&'a [u8]>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a [u8]) -> Result<Self, Error> {
        // SAFETY: libjpeg expects a zeroed struct, and zero is valid for each of its fields.
        let jpeg = Box::new(unsafe { mem::zeroed() });
        let mut reader = Self {
            jpeg,
            coefficients: None,
            is_thinned: false,
            has_several_scans: false,
            is_progressive: false,
            is_arithmetic: false,
            source: PhantomData,
        };
        let jpeg = &mut *reader.jpeg;
        jpeg.common.err = Errors::allocate();
        // SAFETY: the calls are in libjpeg's order, and `source` outlives the reader.
        (reader.has_several_scans, reader.is_progressive, reader.is_arithmetic) = guarded(|| unsafe {
            jpeg_create_decompress(jpeg);
            jpeg_mem_src(jpeg, source.as_ptr(), source.len() as c_ulong);
            jpeg_save_markers(jpeg, APP1.into(), 0xFFFF);
            jpeg_save_markers(jpeg, APP2.into(), 0xFFFF);
            jpeg_read_header(jpeg, 1);
            let has_several_scans = jpeg_has_multiple_scans(jpeg) != 0;
            let errors = Errors::of(&mut jpeg.common);
            (has_several_scans, errors.is_progressive(), errors.is_arithmetic())
        })
        .map_err(refusal)?;
        Ok(reader)
    }

    pub fn size(&self) -> Size {
        Size::new(self.jpeg.image_width, self.jpeg.image_height)
    }

    /// The segments that hold EXIF and XMP.
    pub fn app1_segments(&self) -> impl Iterator<Item = &[u8]> {
        // SAFETY: the list and its data belong to the decompressor, which `self` keeps unchanged.
        unsafe {
            iter::successors(self.jpeg.marker_list.as_ref(), |segment| segment.next.as_ref())
                .filter(|segment| segment.marker == APP1)
                .map(|segment| slice::from_raw_parts(segment.data, segment.data_length as usize))
        }
    }

    pub fn icc_profile(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let (mut data, mut length) = (ptr::null_mut(), 0);
        // SAFETY: the header has been read. On success `data` is `length` bytes from `malloc`.
        guarded(|| unsafe {
            (jpeg_read_icc_profile(&mut self.jpeg, &mut data, &mut length) != 0).then(|| {
                let profile = slice::from_raw_parts(data, length as usize).to_vec();
                libc::free(data.cast());
                profile
            })
        })
        .map_err(refusal)
    }

    pub fn model(&self) -> Option<Model> {
        match self.jpeg.jpeg_color_space {
            JCS_GRAYSCALE => Some(Model::Grey),
            JCS_YCbCr => Some(Model::YCbCr),
            JCS_RGB => Some(Model::Rgb),
            JCS_CMYK => Some(Model::Cmyk),
            JCS_YCCK => Some(Model::Ycck),
            _ => None,
        }
    }

    pub fn components(&self) -> impl Iterator<Item = Component> {
        // SAFETY: the header has been read, so `comp_info` has `num_components` entries.
        let all = unsafe { slice::from_raw_parts(self.jpeg.comp_info, self.jpeg.num_components as usize) };
        all.iter().map(|info| {
            let table = self.jpeg.quant_tbl_ptrs.get(info.quant_tbl_no as usize);
            // SAFETY: a table is null, or belongs to the decompressor.
            let steps = table.and_then(|table| unsafe { table.as_ref() }).map(|table| table.quantval);
            Component::new(&self.jpeg, info, steps.unwrap_or([u16::MAX; DCTSIZE2]))
        })
    }

    /// Decodes at least the first `rows` of the picture. Each component's blocks get their one of `sides`,
    /// which is at most its [largest](Component::largest_side) for `eighths`.
    pub fn read_planes(
        &mut self,
        eighths: u32,
        sides: &[u32],
        rows: u32,
        stop: Stop<'_>,
    ) -> Result<Decoded, Error> {
        assert!((1..=8).contains(&eighths) && self.coefficients.is_none());
        let model = self.model().ok_or(Error::Unsupported("a JPEG with unknown channels"))?;
        (self.jpeg.scale_num, self.jpeg.scale_denom, self.jpeg.raw_data_out) = (eighths, 8, 1);
        // Smoothing would invent the detail of scans that were left out on purpose.
        self.jpeg.do_block_smoothing = 0;
        let means_only = sides.iter().map(|&side| self.is_thinned && side == 1).collect();
        // SAFETY: decompression starts below, and the reader keeps the box until it is dropped.
        unsafe { self.coefficients.insert(Coefficients::new(means_only)).install(&mut self.jpeg.common) };
        let mut pace = Pace::new(stop);
        self.start(&mut pace)?;
        self.set_block_sides(sides)?;
        let mut bands: Vec<Band> =
            self.components().zip(sides).map(|(component, &side)| Band::new(&component, side)).collect();

        let jpeg = &mut *self.jpeg;
        let lines = jpeg.max_v_samp_factor as u32 * eighths;
        for _ in 0..rows.min(jpeg.image_height).div_ceil(jpeg.max_v_samp_factor as u32 * 8) {
            let mut rows: Vec<Vec<*mut u8>> = bands.iter_mut().map(Band::row_pointers).collect();
            let mut planes: Vec<_> = rows.iter_mut().map(|rows| rows.as_mut_ptr()).collect();
            // SAFETY: this writes one row of blocks of each component, and every `Band` has room for
            // that at the largest block size.
            let read = guarded(|| unsafe { jpeg_read_raw_data(jpeg, planes.as_mut_ptr(), lines) })
                .map_err(refusal)?;
            assert!(read > 0, "a source in memory never suspends");
            bands.iter_mut().for_each(Band::keep);
            pace.advance(pixels_in_block_row(jpeg))?;
        }
        let (planes, scales) = bands.into_iter().map(Band::finish).unzip();
        Ok(Decoded { raster: Raster { model, planes, alpha: None }, scales })
    }

    /// libjpeg decodes chroma as large as luma where it can, which only suits RGB. Like its own TurboJPEG
    /// interface, this corrects the sizes once decompression has started.
    fn set_block_sides(&mut self, sides: &[u32]) -> Result<(), Error> {
        assert_eq!(sides.len(), self.jpeg.num_components as usize);
        let jpeg = &raw mut *self.jpeg;
        // SAFETY: the hidden fields are where `jpeglib.h` has them, which the assertion beside `Hidden` and
        // the one here check. Blocks only get smaller, and `start_pass` picks the transforms that suit them.
        guarded(|| unsafe {
            for (index, &side) in sides.iter().enumerate() {
                let hidden = &mut *(*jpeg).comp_info.add(index).cast::<Hidden>();
                assert!((1..=hidden.block_side).contains(&(side as c_int)));
                (hidden.block_side, hidden.mcu_samples) =
                    (side as c_int, hidden.mcu_blocks_across * side as c_int);
            }
            let idct = jpeg.add(1).cast::<*const StartPass>().sub(MODULES_FROM_IDCT).read();
            (*idct)(jpeg);
        })
        .map_err(refusal)
    }

    /// Decodes the picture at `eighths`/8 of its size as packed pixels, each with a sample
    /// of every component, in the file's own model.
    pub fn read_packed(&mut self, eighths: u32, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
        (self.jpeg.scale_num, self.jpeg.scale_denom) = (eighths, 8);
        self.jpeg.out_color_space = self.jpeg.jpeg_color_space;
        let mut pace = Pace::new(stop);
        self.start(&mut pace)?;
        let jpeg = &mut *self.jpeg;
        let stride = jpeg.output_width as usize * jpeg.output_components as usize;
        let mut pixels = vec![0; stride * jpeg.output_height as usize];
        for row in pixels.chunks_exact_mut(stride) {
            // SAFETY: decompression has started, and `row` has room for one line.
            guarded(|| unsafe { jpeg_read_scanlines(jpeg, &mut row.as_mut_ptr(), 1) }).map_err(refusal)?;
            pace.advance(jpeg.output_width as usize)?;
        }
        Ok(pixels)
    }

    /// Starts decompression. Several scans must all be read before the first row can be made.
    fn start(&mut self, pace: &mut Pace<'_>) -> Result<(), Error> {
        let (jpeg, has_several_scans) = (&mut *self.jpeg, self.has_several_scans);
        // In this mode libjpeg leaves the reading of scans to its caller, who can then stop.
        jpeg.buffered_image = has_several_scans.into();
        // SAFETY: the header has been read, `new` set the manager, and the calls are in libjpeg's order.
        guarded(|| unsafe {
            let errors = Errors::of(&mut jpeg.common);
            (errors.decoding, errors.single_scan) = (true, !has_several_scans);
            jpeg_start_decompress(jpeg);
            if has_several_scans {
                while jpeg_input_complete(jpeg) == 0 {
                    jpeg_consume_input(jpeg);
                    pace.advance(pixels_in_block_row(jpeg))?;
                }
                // One that no scan has named has no pixels, and fields that libjpeg never set.
                let components = slice::from_raw_parts(jpeg.comp_info, jpeg.num_components as usize);
                if components.iter().any(|component| component.quant_table.is_null()) {
                    return Err(Error::broken("a component is in no scan"));
                }
                let last_scan = jpeg.input_scan_number;
                jpeg_start_output(jpeg, last_scan);
            }
            Ok(())
        })
        .map_err(refusal)?
    }
}

fn pixels_in_block_row(jpeg: &jpeg_decompress_struct) -> usize {
    jpeg.image_width as usize * jpeg.max_v_samp_factor as usize * DCTSIZE
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` set the manager before anything could fail.
        unsafe { Errors::free(&mut self.jpeg.common) }
    }
}

fn refusal(failure: Failure) -> Error {
    match failure.code {
        JERR_BAD_PRECISION => Error::Unsupported("a JPEG of more than 8 bits"),
        JERR_SOF_UNSUPPORTED => Error::Unsupported("a lossless or hierarchical JPEG"),
        _ => Error::Broken(failure.message),
    }
}
